"""Character n-grams against a plain reference, and when a model reads them."""

import unicodedata
from collections import Counter

import numpy as np
import pandas as pd
import pytest

import ironsketch as isk
from ironsketch.features import ngrams, words
from ironsketch.features.folding import fold
from tests.samples import messages

SPACE = words.id_space(1, 63, 5, 2)
TEXTS = ["", "\r", "a", "ab", "Win £900!\tNow\r\nor never", "aaaaaa", "恭喜您中奖了", "ﬁn\u200bé 😀", "Привет, мир"]
TEXTS += ["\0 !~\x7f\x9f¡\uffff"]
CHINESE = ["恭喜您中奖了请点击领取", "今天中午一起吃饭吧"]


def hashed(symbols):
    state = int(SPACE.basis)
    for symbol in symbols:
        state = (state ^ ord(symbol)) * 0x100000001B3 % 2**64
    return (state ^ state >> 32) * 0x9E3779B97F4A7C15 % 2**64 >> 1


def reference(text):
    folded = fold(*words.utf8_of([text]))[0].tobytes().decode().lower().replace("\r", "")
    own = folded.translate(str.maketrans("123456789\t\nрветм", "000000000  pbetm"))
    padded = f" {own} "
    spans = [(at, at + size) for size in range(1, 5) for at in range(len(padded) - size + 1)]
    grams = Counter(hashed(padded[start:end]) for start, end in spans if own and end > 1 and start <= len(own))
    shown = (symbol for symbol in own if symbol not in " \uffff" and unicodedata.category(symbol) != "Cc")
    return grams, Counter(2 + min(len(symbol.encode()), 3) - 1 for symbol in shown)


@pytest.mark.parametrize("counts", [False, True])
def test_rows_and_lists_equal_the_reference(counts):
    arguments = *words.utf8_of(TEXTS), SPACE, 2 if counts else ngrams.NO_LENGTH
    rows, listed = ngrams.ngram_rows(*arguments), ngrams.list_ngrams(*arguments)
    for row, text in enumerate(TEXTS):
        grams, lengths = reference(text)
        span = slice(*rows.indptr[row : row + 2])
        found = sorted(zip(rows.ids[span].tolist(), rows.values[span].tolist(), strict=True))
        assert found == sorted((grams + lengths if counts else dict.fromkeys(grams, 1)).items())
        every = Counter(listed.ids[slice(*listed.indptr[row : row + 2])].tolist())
        assert every == (grams + lengths if counts else grams)


def test_names_show_the_spaces_at_the_ends():
    listed = ngrams.list_ngrams(*words.utf8_of(["A7"]), SPACE, ngrams.NO_LENGTH)
    names = {ngrams.spell_ngram(listed, at, SPACE) for at in range(len(listed.ids))}
    assert names == {"a", "0", " a", "a0", "0 ", " a0", "a0 ", " a0 "}


def test_what_looks_the_same_scores_the_same_and_survives_a_file(tmp_path):
    isk.OnlineLinear(char_ngrams=True, word_counts=True, random_state=0).fit(*messages()).save(tmp_path / "m.isk")
    model = isk.load(tmp_path / "m.isk")
    scores = model.decision_function(["win a prize", "ＷＩＮ a pri\u200bze", "wіn а рrіzе", "win a price"])
    assert scores[0] == scores[1] == scores[2] != scores[3]
    assert all(name[0] in '"(' for name, _ in model.top_features(10))


@pytest.mark.parametrize("texts", [CHINESE, ["ยินดีด้วยคุณได้รับรางวัลกดรับเลย", "เที่ยงนี้ไปกินข้าวด้วยกันไหม"]])
def test_text_without_spaces_gets_characters_also_beside_other_columns(texts):
    rng, y = np.random.default_rng(0), np.arange(200) % 2
    bodies = ["".join(np.roll(list(texts[code]), rng.integers(9))) + rng.choice(list("".join(texts))) for code in y]
    frame = pd.DataFrame(
        {"body": bodies, "city": rng.choice(["北京市", "กรุงเทพมหานคร"], 200), "hour": rng.normal(size=200)}
    )
    model = isk.OnlineLinear(random_state=0).fit(frame, y)
    assert model.model_.features.texts == model.model_.features.characters == ("body",)
    assert model.predict(frame[:2].assign(body=[text[2:-2] for text in texts])).tolist() == [0, 1]
    assert not isk.OnlineLinear(char_ngrams=False).fit(frame, y).model_.features.characters
    assert not isk.OnlineLinear().fit(*messages()).model_.features.characters


def test_a_file_names_no_ngrams_of_one_message(tmp_path):
    X, y = messages()
    isk.OnlineLinear(char_ngrams=True, random_state=0).fit([*X, "qzjxv"], [*y, y[0]]).save(tmp_path / "m.isk")
    names = isk.load(tmp_path / "m.isk").model_.names.words
    assert len(names) > 100 and not {"qzj", "zjxv"} & set(names)


@pytest.mark.parametrize("settings", [{"char_ngrams": "yes"}, {"char_ngrams": True, "word_pairs": True}])
def test_bad_settings_are_refused(settings):
    with pytest.raises(isk.InputError, match="char_ngrams"):
        isk.OnlineLinear(**settings).fit(*messages())


def test_words_are_refused_with_the_reason():
    model = isk.OnlineLinear(random_state=0).fit(CHINESE * 5, ["spam", "ham"] * 5)
    with pytest.raises(isk.UnsupportedError, match=r"any length.*Typos"):
        isk.certify(model, CHINESE, ["spam", "ham"], isk.Words(add=1))
