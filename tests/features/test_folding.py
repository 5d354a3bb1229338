import sys
import unicodedata
from itertools import pairwise

import numpy as np
import pytest

import ironsketch as isk
from ironsketch.features.folding import fold
from ironsketch.features.words import utf8_of
from tests.samples import messages

PIECES = [*"aeoxB1 .ßİéêệ각가ﬃＡ𝐟ﷺ½аеоВжяΝνλςᾴ😀中ก", *"\u0301\u0302\u0323\u0345\u0e38\u0e48\u0327\u200b\ufe0f\xa0"]


def awkward_texts(count):
    rng = np.random.default_rng(0)
    return ["".join(rng.choice(PIECES, rng.integers(12))) for _ in range(count)]


def folded(texts):
    content, offsets = fold(*utf8_of(texts))
    return [content[start:end].tobytes().lower().decode() for start, end in pairwise(offsets.tolist())]


@pytest.mark.parametrize("form", ["NFC", "NFD", "NFKC", "NFKD"])
def test_every_normal_form_folds_alike(form):
    known = [chr(point) for point in range(sys.maxunicode) if unicodedata.ucd_3_2_0.category(chr(point))[0] != "C"]
    texts = awkward_texts(3000) + [letter for letter in known if unicodedata.normalize("NFKD", letter) != letter]
    assert folded([unicodedata.normalize(form, text) for text in texts]) == folded(texts)


def test_folding_twice_changes_only_spaces():
    once = folded(awkward_texts(3000))
    assert [text.split() for text in folded(once)] == [text.split() for text in once]


@pytest.mark.parametrize(
    "disguised",
    ["fr\ufe0fee pri\u200bze", "ｆｒｅｅ\u3000ｐｒｉｚｅ", "𝐟𝐫𝐞𝐞 𝓹𝓻𝓲𝔃𝓮", "frее рrіzе", "FRΕΕ ΡRΙΖΕ", "f\xadree ⓟrize"],
)
def test_what_looks_the_same_scores_the_same(disguised):
    model = isk.OnlineLinear(random_state=0).fit(*messages())
    plain, same, other = model.decision_function(["free prize", disguised, "fre prize"])
    assert plain == same != other


def test_other_scripts_keep_their_words_and_lose_their_case():
    distinct = ["сор", "cop", "вот", "bot", "τον", "tov", "ma", "má", "mà", "mạ", "कल", "काल", "कील", "мой", "мои"]
    assert len(set(folded(distinct))) == len(distinct)
    assert folded(["ВОТ ΤΟΝ ΟΔΟΣ ĐƯỜNG"]) == folded(["вот τον οδος đường"])


def test_each_emoji_is_a_word():
    model = isk.OnlineLinear(random_state=0).fit(["hi💰", "hi❤️"] * 20, ["spam", "ham"] * 20)
    assert model.predict(["💰💰", "you❤", "x💰y"]).tolist() == ["spam", "ham", "spam"]
