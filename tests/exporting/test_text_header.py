"""The header reads character n-grams, and a compact model's few characters, as Python does."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import ironsketch as isk
from ironsketch.features.repertoire import all_folds
from ironsketch.features.unicode import folding_table
from ironsketch.threats.text.disguises import RESPELLINGS
from tests.exporting import compiled
from tests.exporting.compiled import c_predictions, needs_gcc, object_file, python_predictions, texts
from tests.features.test_folding import awkward_texts
from tests.samples import messages

pytestmark = needs_gcc
SEEN = "für £5 … 🙂 Жук 한국 日本 ệ ½ \ufffd"


def awkward_cells():
    """Every character that folds, those beside each edge of a class, hard mixtures, and broken UTF-8."""
    table, rng = folding_table(), np.random.default_rng(0)
    edges = np.concatenate([np.ravel(table[name]) for name in ("marks", "latin", "emoji")])
    points = np.r_[np.arange(0x600), np.arange(0x1000, 0x30000, 61), [*all_folds()], edges - 1, edges, edges + 1]
    cells = [f"a{chr(point)}".encode(errors="surrogatepass") for point in np.unique(np.r_[points, 0xFFFF, 0x10FFFF])]
    octets = np.frombuffer(b"a\r\t7\x80\x9f\xa0\xbf\xc2\xc3\xe0\xed\xf0\xff", np.uint8)
    cells += [rng.choice(octets, rng.integers(0, 9)).tobytes() for _ in range(500)]
    return cells + [text.encode() for text in [*awkward_texts(1000), SEEN]]


@pytest.mark.parametrize(
    ("settings", "seen"),
    [({"char_ngrams": True, "word_counts": True}, ""), ({"char_ngrams": True}, SEEN), ({"word_counts": True}, SEEN)],
    ids=["ascii n-grams", "n-grams", "words"],
)
def test_a_trimmed_table_gives_the_same_ids_on_any_input(tmp_path, settings, seen):
    X, y = messages(60)
    model = isk.CompactClassifier(budget=100, random_state=0, **settings).fit([X[0] + seen, *X[1:]], y)
    assert isk.export(model, tmp_path / "model.h").tokenizer_bytes < (9000 if seen else 5500)
    reading, cells = model.model_.features.text("text"), awkward_cells()
    call = f"""model_reader_t reader; model_id_t id; unsigned long long sum = 0;
        for (model_start(&reader, field[0], size[0], {reading.space.basis}u); model_next(&reader, &id);)
            sum += id + 1;
        printf("%llu\\n", sum);"""
    listed = reading.listed(np.frombuffer(b"".join(cells), np.uint8), np.cumsum([0, *map(len, cells)]))
    expected = np.diff(np.r_[0, np.cumsum(listed.ids.astype(np.int64) + 1)][listed.indptr])
    printed = compiled.run_rows(tmp_path, call, [[cell] for cell in cells], ["-O1"]).astype(np.int64)
    assert [cell for cell, differs in zip(cells, printed != expected, strict=True) if differs] == []


@pytest.mark.parametrize(
    "model",
    [
        isk.CompactClassifier(budget=400, threat=isk.Typos(1, attackers=[1])),
        isk.WMSketch(size=512, char_ngrams=True),
    ],
    ids=["compact", "sketch"],
)
def test_predictions_match_on_disguised_rows(tmp_path, model):
    X, y = texts(2)
    model.set_params(random_state=0).fit(X[:300], y[:300])
    X = [*X[300:400], *(respell(text) for text in X[400:460] for respell in RESPELLINGS.values())]
    X += [text + filler * 100 for text in X[:10] for filler in "\0 !~\x7f\x9f¡é\u2800"]
    expected = python_predictions(model, X)
    assert len(set(expected)) == 2
    np.testing.assert_array_equal(c_predictions(model, tmp_path, X), expected)
    assert object_file(tmp_path, "-Os")[1] == []


def test_columns_of_words_and_of_characters_share_a_header(tmp_path):
    X, y = texts(3)
    frame = pd.DataFrame({"size": np.arange(600.0) % 7, "title": X[::-1], "tags": X[1:] + X[:1], "text": X})
    model = isk.OnlineLinear(text=["title", "tags", "text"], word_pairs=True, word_counts=True, random_state=0)
    model.fit(frame[:20], y[:20])
    model.model_ = replace(model.model_, features=replace(model.model_.features, characters=("title", "text")))
    expected = python_predictions(model.partial_fit(frame[:300], y[:300]), frame)
    assert len(set(expected)) == 3
    np.testing.assert_array_equal(c_predictions(model, tmp_path, frame), expected)
