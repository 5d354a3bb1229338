import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import ironsketch as isk
from ironsketch.features import edits, words
from ironsketch.features.featurizer import Tabular
from ironsketch.features.readings import Category
from ironsketch.features.unicode import FOLD_APPEARANCE
from tests.samples import messages, payments


def test_tokenizer_fuzz_with_bounds_checks():
    environment = os.environ | {"NUMBA_BOUNDSCHECK": "1"}
    done = subprocess.run(
        [sys.executable, Path(__file__).with_name("word_fuzz.py")], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


def test_made_up_words_hash_as_text_does():
    space, numbers = words.id_space(1, 24, 3, FOLD_APPEARANCE), [0, 1, 27, words.FRESH_BLOCK - 1]
    spelled = " ".join(words.fresh_word(5 * words.FRESH_BLOCK + number) for number in numbers)
    assert np.array_equal(words.list_words(*words.utf8_of([spelled]), space).ids, words.fresh_ids(5, space)[numbers])


def test_text_is_words_present_and_never_syntax():
    model = isk.WMSketch(random_state=0).fit(*messages())
    same = ["free größe", "FREE,GRÖSSE!", "größe free free", "free:größe|", " free\u00a0größe\n"]
    assert np.ptp(model.decision_function(same)) < 1e-12
    assert model.decision_function(["free größe free:-9"])[0] == pytest.approx(model.decision_function(same)[0])
    assert model.decision_function([""])[0] == model.intercept_[0]


def test_pairs_and_counts():
    texts, y = ["good not bad", "bad not good"] * 20, [1, 0] * 20
    assert isk.WMSketch(random_state=0).fit(texts, y).score(texts, y) == 0.5
    paired = isk.WMSketch(word_pairs=True, random_state=0).fit(texts, y)
    assert paired.score(texts, y) == 1
    counted = isk.OnlineLinear(word_counts=True, random_state=0).fit(*messages())
    once, thrice = counted.decision_function(["free", "free Free free"]) - counted.intercept_
    assert thrice == pytest.approx(3 * once)


@pytest.mark.parametrize("kind", [isk.OnlineLinear, isk.WMSketch, isk.AWMSketch, isk.CompactClassifier])
def test_tables_by_name_in_any_library_and_order(kind):
    frame, y = payments(gaps=True)
    model = kind(random_state=0).fit(frame, y)
    expected = model.decision_function(frame)
    assert model.score(*payments(seed=1)) > 0.88
    shuffled = frame[["channel", "risk", "logins", "amount"]].rename(columns=str.upper).assign(extra=1)
    shuffled["CHANNEL"] = (" " + shuffled["CHANNEL"].str.title()).astype("category")
    for same in (shuffled, pl.from_pandas(frame), pa.table(frame)):
        np.testing.assert_allclose(model.decision_function(same), expected)
    assert {name for name, _ in model.top_features(9)} >= {"amount", "logins", "risk", "channel=web"}
    with pytest.raises(ValueError, match="missing column 'risk'"):
        model.predict(frame.drop(columns="risk"))


def test_a_gap_reads_as_the_training_median():
    frame, y = payments(601)
    model = isk.OnlineLinear(random_state=0).fit(frame, y)
    gap, filled = (model.decision_function(frame[:1].assign(amount=value)) for value in (np.nan, frame.amount.median()))
    np.testing.assert_allclose(gap, filled, atol=1e-5)


def test_text_beside_numbers():
    texts, y = messages()
    frame = pd.DataFrame({"length": [1000 * len(text) for text in texts], "body": texts})
    model = isk.WMSketch(random_state=0).fit(frame, y)
    assert model.score(frame, y) > 0.97
    assert "body: prize" in dict(model.top_features(20))


def test_listed_weights_are_those_that_predict_and_predicting_names_nothing():
    model = isk.WMSketch(size=1, random_state=0).partial_fit(["", ""], [0, 1])
    model.predict(["dog"])
    model.partial_fit(["cat"], [1])
    ((name, weight),) = model.top_features(5)
    assert name == "cat"
    assert model.decision_function(["cat"])[0] == pytest.approx(weight + model.intercept_[0])


def test_an_unknown_name_is_said_to_be_unknown():
    model = isk.OnlineLinear(random_state=0).fit(["x" * 500, "short"] * 5, [0, 1] * 5)
    assert sorted(name[:8] for name, _ in model.top_features(2)) == ["(unknown", "short"]


def test_a_new_reading_is_one_class():
    class Bins(Category):
        def cell_ids(self, cells):
            return (1 + np.searchsorted([18, 65], cells.to_numpy())).astype(np.uint64)

    class Binned(Tabular):
        numbers = ("amount",)

        def _other_readings(self):
            return {"age": Bins(None)}

    features = Binned({"age": "number", "amount": "number"}, (), {})
    rows = features.encode(pa.table({"age": [10.0, 70.0], "amount": [5.0, 7.0]}))
    assert (rows.ids.tolist(), rows.values.tolist()) == ([0, 1, 0, 3], [5, 1, 7, 1])
    assert features.feature_name(3, ("age", "over 65")) == "age=over 65"


def test_an_attack_indexes_the_columns_no_more_often_for_a_wider_table(monkeypatch):
    index, counts = edits.NameIndex, []

    def counted(names):
        counts[-1] += 1
        return index(names)

    monkeypatch.setattr(edits, "NameIndex", counted)
    for width in 4, 16:
        rng = np.random.default_rng(0)
        X = pd.DataFrame({f"c{at}": rng.random(60) if at % 2 else rng.choice(["a", "b"], 60) for at in range(width)})
        y = rng.integers(0, 2, 60)
        rules = {name: isk.Rule(up=1, down=1) if at % 2 else isk.Rule(to="any") for at, name in enumerate(X)}
        counts.append(0)
        isk.attack(isk.OnlineLinear().fit(X, y), X, y, isk.Columns(rules))
    assert 0 < counts[0] == counts[1]
