"""Certificates, attacks and audits."""

from collections.abc import Callable

import numpy as np
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression

import ironsketch as isk
from benchmarks import queries, tfidf
from benchmarks.by_hand import one_pass
from benchmarks.cases import rows as data
from benchmarks.cases.case import Case, Jobs, cost, peer
from benchmarks.cases.models import PIXELS, RULES, SCORECARD, TABLE, VOTE, VOTERS, WORDS, trained
from benchmarks.peers import art_attack, art_queries
from benchmarks.text import TYPOS


def audit(*arguments: object, **options: object) -> dict:
    """An audit runs its attacks only when their figures are read."""
    return isk.audit(*arguments, **options).to_dict()


def _logistic(classes: int = 2) -> LogisticRegression:
    return LogisticRegression().fit(*data.garments(1000, classes))


def against_art(rows: int, call: Callable, threat: isk.Threat, order: float, classes: int = 2) -> Jobs:
    model, (X, y) = _logistic(classes), data.garments(rows, classes)
    return lambda: call(model, X, y, threat), lambda: art_attack(model, X, y, order, threat.eps, steps=10)


def sparse_radii(rows: int) -> Jobs:
    model, (X, y) = _logistic(), data.garments(rows)

    def by_sorting() -> np.ndarray:
        weights = np.where(y[:, None], model.coef_, -model.coef_)
        harms = np.sort(np.where(weights > 0, weights * X, weights * (X - 1)))[:, ::-1]
        return (harms.cumsum(axis=1) < (model.decision_function(X) * (2 * y - 1))[:, None]).sum(axis=1) + 1

    return lambda: isk.certify(model, X, y, isk.L0(3, bounds=(0, 1))), by_sorting


def beside_predicting(rows: int, call: Callable, source: Callable, threat: isk.Threat, *models: object) -> Jobs:
    """The first model is judged, and the last predicts the same rows once."""
    fitted, (X, y) = trained(source, *models), source(rows)
    return lambda: call(fitted[0], X, y, threat), lambda: fitted[-1].predict(X)


def querying_labels(rows: int) -> Jobs:
    model, (X, y) = _logistic(), data.garments(rows)
    return lambda: isk.attack(model, X, y, PIXELS, isk.LabelQuery()), lambda: art_queries(model, X)


def querying_scores(rows: int) -> Jobs:
    X, y, X_test, y_test = queries.scaled_spambase()
    model, X, y = GradientBoostingClassifier(random_state=0).fit(X, y), X_test[:rows], y_test[:rows]
    zoo = queries.art_attacks(model, X, y, 2)["ART's ZOO"]
    return lambda: isk.attack(model, X, y, isk.L2(0.05, bounds=(0, 1)), isk.ScoreQuery()), zoo


def auditing(rows: int) -> Jobs:
    train, (X, y) = data.garments(2000), data.garments(rows)
    model = LogisticRegression().fit(*train)
    return lambda: audit(model, X, y, PIXELS, train=train), lambda: art_attack(model, X, y, np.inf, PIXELS.eps)


def _beside(call: Callable, job: str, baseline: str, rows: int, *settings: object) -> Case:
    return cost(f"`{call.__name__}`, {job}", baseline, rows, beside_predicting, call, *settings)


_PGD, _OURS, _THEIRS = "ART's PGD, 10 steps", "our `predict`", "scikit-learn's `predict`"
_NORMS = {"Linf": (PIXELS, np.inf), "L2": (isk.L2(1.0, bounds=(0, 1)), 2), "L1": (isk.L1(5.0, bounds=(0, 1)), 1)}
_WORDS = data.messages, isk.Words(add=5, remove=2), isk.AWMSketch(), one_pass(CountVectorizer())
_TYPOS = data.messages, TYPOS, isk.CompactClassifier(budget="4KB", threat=TYPOS, random_state=0)
_ADDED, _TFIDF = isk.Words(add=10), tfidf.pipelines()["Tf-idf, logistic"]
_BALL, _ = _NORMS["L2"]
_PROTOTYPES = data.ten_garments, _BALL, isk.PrototypeClassifier(n_prototypes=100, threat=_BALL, epochs=2)

CASES = [
    *(peer(f"`certify`, `{name}`", _PGD, 300, against_art, isk.certify, *norm) for name, norm in _NORMS.items()),
    *(peer(f"`attack`, `{name}`", _PGD, 300, against_art, isk.attack, *norm) for name, norm in _NORMS.items()),
    peer("`certify`, `Linf`, ten classes", _PGD, 300, against_art, isk.certify, *_NORMS["Linf"], 10),
    peer("`certify`, `L0`", "radii by a NumPy sort", 1000, sparse_radii),
    peer("`attack`, `LabelQuery`", "ART's HopSkipJump, 2 steps", 10, querying_labels),
    peer("`attack`, `ScoreQuery`, boosting", "ART's ZOO", 20, querying_scores),
    cost("`audit`, every adversary", "ART's default PGD", 100, auditing),
    _beside(isk.certify, "`Columns`", _THEIRS, 10_000, data.mixed, RULES, *TABLE),
    _beside(isk.certify, "`Columns`, `Scorecard`", _OURS, 30_000, data.typed, RULES, SCORECARD[0]),
    _beside(isk.certify, "`L2`, `Scorecard`", _OURS, 30_000, data.numbers, isk.L2(0.3), SCORECARD[0]),
    _beside(isk.certify, "`Words`, add and remove", _THEIRS, 2000, *_WORDS),
    _beside(isk.attack, "`Words`, add and remove", _THEIRS, 2000, *_WORDS),
    _beside(audit, "`Words`", _THEIRS, 2000, data.messages, _ADDED, *WORDS),
    _beside(isk.certify, "`Typos`", _OURS, 5000, *_TYPOS),
    _beside(isk.attack, "`Typos`", _OURS, 500, *_TYPOS),
    _beside(audit, "`Typos`", _OURS, 500, *_TYPOS),
    _beside(isk.certify, "`Words`, tf-idf pipeline", _THEIRS, 500, data.reviews, _ADDED, _TFIDF),
    _beside(isk.certify, "`Poison`, `Ensemble`", _OURS, 2000, data.reviews, isk.Poison(rows=3), VOTE),
    _beside(isk.certify, "`Poison`, `n_voters`", _OURS, 500, data.ten_garments, isk.Poison(labels=10), VOTERS),
    _beside(isk.certify, "prototypes", _OURS, 200, *_PROTOTYPES),
]
