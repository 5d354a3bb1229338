"""Training linear models, scorecards and votes."""

from copy import deepcopy

import numpy as np
from sklearn.linear_model import SGDClassifier
from sklearn.model_selection import GridSearchCV

import ironsketch as isk
from benchmarks.by_hand import bagging, learn_on, stumps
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
    PIXELS,
    RULES,
    SCALED,
    SCORECARD,
    SGD,
    STUMPS,
    TABLE,
    VOTE,
    WORDS,
    fitting,
    trained,
)
from benchmarks.peers import PAPER, one_pass_sgd
from benchmarks.text import TYPOS


def sketching(rows: int, depth: int, mode: str, size: int = 2**18) -> Jobs:
    X, y = data.sparse(rows)
    ours = isk.WMSketch(size=size, depth=depth, mode=mode, **PAPER)
    hashed = (X @ ours.fit(X, y).projection_matrix(X.shape[1]).T).tocsr().sorted_indices()
    return lambda: ours.fit(X, y), lambda: one_pass_sgd().fit(hashed, y)


def in_small_batches(rows: int) -> Jobs:
    batches = list(zip(*(np.split(part, rows // 100) for part in data.garments(rows)), strict=True))
    return [
        lambda model=model: [model.partial_fit(*batch, classes=[0, 1]) for batch in batches]
        for model in (isk.OnlineLinear(), one_pass_sgd())
    ]


def learning_on(rows: int) -> Jobs:
    (ours, theirs), (X, y) = deepcopy(trained(data.messages, *WORDS)), data.messages(rows)
    return lambda: ours.partial_fit(X, y), lambda: learn_on(theirs, X, y)


def voting(rows: int) -> Jobs:
    return fitting(rows, data.reviews, VOTE, bagging(MEMBERS, rows))


def compacting(rows: int, classes: int) -> Jobs:
    (X, y), ours = data.garments(rows, classes), isk.CompactClassifier(budget=128 * classes, threat=PIXELS)
    others = [SGDClassifier(penalty="l1", alpha=alpha, n_jobs=-1) for alpha in (1e-2, 3e-3, 1e-3, 3e-4)]
    return lambda: ours.fit(X, y), lambda: [other.fit(X, y) for other in others]


def sweeping(rows: int) -> Jobs:
    (X, y), alphas = data.garments(rows), np.geomspace(1e-4, 1e-1, 8)  # as many settings as kinds and budgets that fit
    search = GridSearchCV(SGDClassifier(penalty="l1"), {"alpha": alphas}, cv=3, n_jobs=-1)
    return lambda: isk.sweep(X, y, PIXELS, budgets=[256, 1024]), lambda: search.fit(X, y)


_LINEAR, _SKETCH = ((kind(**PAPER), one_pass_sgd()) for kind in (isk.OnlineLinear, isk.WMSketch))
_DEFAULTS = isk.OnlineLinear(), SGDClassifier(n_jobs=-1)
_ACTIVE = isk.AWMSketch(epochs=1), WORDS[1]
_HARD_CARD = isk.Scorecard(threat=RULES, random_state=0), stumps()
_TYPO_FILTER = isk.CompactClassifier(budget="4KB", threat=TYPOS, random_state=0), CHARACTERS[1]
_BEFOREHAND, _PENALTIES = "SGDClassifier, hashed beforehand", "SGDClassifier, four L1 penalties"

CASES = [
    peer("One pass, Fashion-MNIST, float32", SGD, 6000, fitting, data.garments, *_LINEAR),
    peer("One pass, Fashion-MNIST, float64", SGD, 6000, fitting, data.doubles, *_LINEAR),
    peer("One pass, Fashion-MNIST, Fortran order", SGD, 6000, fitting, data.by_column, *_LINEAR),
    peer("One pass, dense rows, `WMSketch`", SGD, 6000, fitting, data.garments, *_SKETCH),
    peer("One pass, ten classes", SGD, 6000, fitting, data.ten_garments, *_LINEAR),
    peer("One pass, ten classes, `WMSketch`", SGD, 6000, fitting, data.ten_garments, *_SKETCH),
    peer("Default fit, ten classes", SGD, 700, fitting, data.ten_garments, *_DEFAULTS),
    peer("One pass, narrow table", SCALED, 100_000, fitting, data.narrow, *NUMBERS),
    peer("One pass, wide table", SCALED, 200, fitting, data.broad, *NUMBERS),
    peer("One pass, frame with categories", ENCODED, 30_000, fitting, data.mixed, *TABLE),
    peer("One sparse pass, ten classes, `OnlineLinear`", SGD, 2000, fitting, data.ten_sparse, *_LINEAR),
    peer("One sparse pass, ten classes, `WMSketch`", SGD, 2000, fitting, data.ten_sparse, *_SKETCH),
    peer("One sparse pass, depth 1", _BEFOREHAND, 2000, sketching, 1, "projection"),
    peer("One sparse pass, depth 8", _BEFOREHAND, 2000, sketching, 8, "projection"),
    cost("One sparse pass, depth 3, recovery", _BEFOREHAND, 2000, sketching, 3, "recovery", 3 * 2**16),
    cost("One sparse pass, depth 8, recovery", _BEFOREHAND, 2000, sketching, 8, "recovery"),
    peer("One pass, short texts", HASHED, 10_000, fitting, data.messages, *WORDS),
    peer("One pass, long texts", HASHED, 100, fitting, data.long_texts, *WORDS),
    peer("One pass, word pairs", HASHED, 10_000, fitting, data.messages, *PAIRS),
    peer("One pass, character n-grams", HASHED, 2000, fitting, data.messages, *CHARACTERS),
    cost("One pass, short texts, `AWMSketch`", HASHED, 10_000, fitting, data.messages, *_ACTIVE),
    peer("`partial_fit`, 100 rows a call", SGD, 2000, in_small_batches),
    peer("`partial_fit`, short texts", HASHED, 10_000, learning_on),
    peer("`Scorecard` fit", STUMPS, 30_000, fitting, data.typed, *SCORECARD),
    cost("`Scorecard` fit, hardened", STUMPS, 10_000, fitting, data.typed, *_HARD_CARD),
    peer(f"`Ensemble` fit, {MEMBERS} members", BAGGING, 2000, voting),
    cost("`CompactClassifier`, 2 classes, hardened", _PENALTIES, 200, compacting, 2),
    cost("`CompactClassifier`, 10 classes, hardened", _PENALTIES, 100, compacting, 10),
    cost("`CompactClassifier`, hardened against `Typos`", HASHED, 380, fitting, data.messages, *_TYPO_FILTER),
    cost("`sweep`, two budgets", "GridSearchCV, as many fits", 100, sweeping),
]
