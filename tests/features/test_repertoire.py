"""A compact model knows only the characters of its training rows."""

import unicodedata
from dataclasses import replace

import numpy as np
import pytest

import ironsketch as isk
from ironsketch.features.folding import fold
from ironsketch.features.repertoire import repertoire_of
from ironsketch.features.words import utf8_of
from tests.features.test_folding import awkward_texts
from tests.samples import messages


def folded(texts, seen=None):
    repertoire = () if seen is None else repertoire_of([fold(*utf8_of(seen))[0]], reads_words=False)
    content, offsets = fold(*utf8_of(texts), np.array(repertoire, np.int64))
    return [content[offsets[at] : offsets[at + 1]].tobytes().decode() for at in range(len(texts))]


def test_the_texts_that_it_came_from_read_as_before():
    texts = awkward_texts(300)
    for start in range(0, 300, 30):
        seen = texts[start : start + 30]
        assert folded(seen, seen) == folded(seen)


def test_unknown_accents_are_dropped_and_other_unknown_characters_are_one():
    texts = ["für", "café", unicodedata.normalize("NFD", "café"), "søn日", "\uff26r\u200b\u0435e", "£€", "ÜBER"]
    expected = ["fu\u0308r", "cafe", "cafe", "s\uffffn\uffff", "free", "£\uffff", "u\u0308BER"]
    assert folded(texts, ["ü £"]) == expected


def test_it_does_not_show_which_ideographs_were_seen():
    assert len({repertoire_of([utf8_of([text])[0]], reads_words=False) for text in "李村"}) == 1


def test_no_unknown_letter_lets_one_added_word_hold_several():
    model = isk.CompactClassifier(budget=100, random_state=0).fit(*messages(60))
    points = [*range(0x80, 0x3400), *range(0xA000, 0xAC20), *range(0xF900, 0x20020)]
    buffers, trimmed = utf8_of([f"a{chr(point)}b" for point in points]), model.model_.features
    counts = [np.diff(each.text("text").listed(*buffers).indptr) for each in (trimmed, replace(trimmed, repertoire=()))]
    assert (counts[0] <= counts[1]).all()


@pytest.mark.parametrize("char_ngrams", [False, True])
def test_typos_with_unknown_characters_flip_no_certified_row(tmp_path, char_ngrams):
    X, y = messages(200)
    threat = isk.Typos(1, attackers=["spam"])
    model = isk.CompactClassifier(budget=600, threat=threat, char_ngrams=char_ngrams, random_state=0)
    model.fit([f"{X[0]} ü", *X[1:]], y).save(tmp_path / "model.isk")
    model = isk.load(tmp_path / "model.isk")
    assert model.model_.features.repertoire
    spam = [text.replace("e", "é").replace("a", "ø", 1) for text in np.array(X)[y == "spam"][:20].tolist()]
    robust = isk.certify(model, spam, ["spam"] * len(spam), threat).robust
    assert robust.any()
    for text in np.array(spam)[robust].tolist():
        written = ["", *"eéüø\u0301\u0308\ufdfa½각㎯ "]
        edits = [text[:at] + new + text[at + cut :] for at in range(len(text) + 1) for cut in (0, 1) for new in written]
        assert set(model.predict(edits)) == {"spam"}
