"""Predicting, explaining, evaluating, saving and exporting."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

import joblib
import numpy as np
from sklearn.feature_extraction.text import CountVectorizer

import ironsketch as isk
from benchmarks import by_hand, corpora
from benchmarks.cases import rows as data
from benchmarks.cases.case import Jobs, cost, peer
from benchmarks.cases.models import (
    BAGGING,
    CHARACTERS,
    ENCODED,
    HASHED,
    MEMBERS,
    NUMBERS,
    PAIRS,
    SCORECARD,
    SGD,
    STUMPS,
    TABLE,
    TRAINING_ROWS,
    VOTE,
    WORDS,
    predicting,
    scorecard_of,
    trained,
)
from benchmarks.harness import SCRATCH
from benchmarks.peers import one_pass_sgd

_THEIRS = Path(SCRATCH.name, "baseline")


def explaining(rows: int, source: Callable, explain: Callable, *models: object) -> Jobs:
    (ours, theirs), (X, _) = trained(source, *models), source(rows)
    return lambda: ours.explain(X, 3), lambda: explain(theirs, X, 3)


def evaluating(rows: int) -> Jobs:
    (ours, theirs), (X, y) = trained(data.numbers, *NUMBERS), data.numbers(rows)
    return lambda: isk.evaluate(ours, X, y).to_dict(), lambda: by_hand.measures(theirs, X, y)


def thresholding(rows: int) -> Jobs:
    (ours, theirs), (X, y) = trained(data.numbers, *NUMBERS), data.numbers(rows)
    moving = partial(ours.with_threshold, X, y, positive=1, max_false_alarms=0.01)
    return moving, lambda: by_hand.threshold(theirs, X, y, 0.01)


def _write_to_disk(write: Callable) -> None:
    """As we do, it waits for the disk."""
    with _THEIRS.open("wb") as file:
        write(file)
        file.flush()
        os.fsync(file.fileno())


def round_trip(cells: int) -> Jobs:
    (X, y), path = data.sparse(500), Path(SCRATCH.name, "saved.isk")
    ours, dump = isk.WMSketch(size=cells).fit(X, y), partial(joblib.dump, one_pass_sgd().fit(X[:, :cells], y))
    return lambda: ours.save(path) or isk.load(path), lambda: _write_to_disk(dump) or joblib.load(_THEIRS)


def exporting(columns: int, suffix: str) -> Jobs:
    model, path = isk.OnlineLinear(epochs=1).fit(*corpora.numbers(100, columns)), Path(SCRATCH.name, f"model.{suffix}")
    return lambda: isk.export(model, path), lambda: _write_to_disk(partial(np.savetxt, X=model.coef_.T))


def exporting_scorecard(columns: int, suffix: str) -> Jobs:
    model, path = scorecard_of(columns), Path(SCRATCH.name, f"card.{suffix}")
    return lambda: isk.export(model, path), lambda: _write_to_disk(partial(joblib.dump, model))


_LINEAR, _SKETCH = ((kind(), one_pass_sgd()) for kind in (isk.OnlineLinear, isk.WMSketch))
_VOTES = VOTE, by_hand.bagging(MEMBERS, TRAINING_ROWS)
_BY_COLUMN = data.numbers, by_hand.explain_columns, *NUMBERS
_BY_WORD = data.messages, by_hand.explain_words, WORDS[0], by_hand.one_pass(CountVectorizer(binary=True))

CASES = [
    peer("`predict`, float32", SGD, 6000, predicting, data.garments, *_LINEAR),
    peer("`predict`, float64", SGD, 6000, predicting, data.doubles, *_LINEAR),
    peer("`predict`, Fortran order", SGD, 6000, predicting, data.by_column, *_LINEAR),
    peer("`predict`, ten classes", SGD, 6000, predicting, data.ten_garments, *_LINEAR),
    peer("`predict`, sparse", SGD, 2000, predicting, data.sparse, *_SKETCH),
    peer("`predict`, sparse, ten classes", SGD, 2000, predicting, data.ten_sparse, *_SKETCH),
    peer("`predict`, frame with categories", ENCODED, 30_000, predicting, data.mixed, *TABLE),
    peer("`predict`, short texts", HASHED, 10_000, predicting, data.messages, *WORDS),
    peer("`predict`, long texts", HASHED, 100, predicting, data.long_texts, *WORDS),
    peer("`predict`, word pairs", HASHED, 10_000, predicting, data.messages, *PAIRS),
    peer("`predict`, character n-grams", HASHED, 2000, predicting, data.messages, *CHARACTERS),
    peer("`predict`, `Scorecard`", STUMPS, 30_000, predicting, data.typed, *SCORECARD),
    peer("`predict`, `Ensemble`", BAGGING, 1000, predicting, data.reviews, *_VOTES),
    peer("`explain`, numbers", "StandardScaler + a NumPy sort", 10_000, explaining, *_BY_COLUMN),
    peer("`explain`, short texts", "CountVectorizer + a NumPy sort", 5000, explaining, *_BY_WORD),
    peer("`evaluate`", "sklearn.metrics", 100_000, evaluating),
    peer("`with_threshold`", "a NumPy quantile + LogisticRegression", 100_000, thresholding),
    cost("`save` and `load` (n cells)", "joblib", 20_000, round_trip),
    cost("`export`, C (n weights)", "numpy.savetxt", 5000, exporting, "h"),
    cost("`export`, ONNX (n weights)", "numpy.savetxt", 5000, exporting, "onnx"),
    cost("`export`, C, `Scorecard` (n columns)", "joblib", 10, exporting_scorecard, "h"),
    cost("`export`, ONNX, `Scorecard` (n columns)", "joblib", 10, exporting_scorecard, "onnx"),
]
