"""Unfitted models that several cases share, each with the other side's, and the two jobs that all of them have."""

from collections.abc import Callable
from functools import cache

from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import ironsketch as isk
from benchmarks import corpora
from benchmarks.by_hand import character_hashing, one_pass, stumps, word_hashing
from benchmarks.cases.case import Jobs

SGD, SCALED, ENCODED = "SGDClassifier", "StandardScaler + SGDClassifier", "ColumnTransformer + SGDClassifier"
HASHED, STUMPS, BAGGING = "HashingVectorizer + SGDClassifier", "100 boosted stumps", "BaggingClassifier"
TRAINING_ROWS, MEMBERS = 2000, 21

_ENCODER = OneHotEncoder(handle_unknown="ignore"), ["c0", "c1", "c2"]
NUMBERS = isk.OnlineLinear(epochs=1), one_pass()
TABLE = isk.OnlineLinear(epochs=1), one_pass(make_column_transformer(_ENCODER, remainder=StandardScaler()))
WORDS = isk.WMSketch(epochs=1), one_pass(word_hashing())
PAIRS = isk.WMSketch(epochs=1, word_pairs=True), one_pass(word_hashing(pairs=True))
CHARACTERS = isk.WMSketch(epochs=1, char_ngrams=True), one_pass(character_hashing())
SCORECARD = isk.Scorecard(random_state=0), stumps()
VOTE = isk.Ensemble(isk.WMSketch(budget="8KB", epochs=5), n_members=MEMBERS, random_state=0)
VOTERS = isk.SpectralClassifier(n_voters=50, random_state=0)

PIXELS = isk.Linf(0.05, bounds=(0, 1))
RULES = isk.Columns({f"n{at}": isk.Rule(down=3, up=5, step=1, min=0) for at in range(8)} | {"c0": isk.Rule(to="any")})


@cache
def trained(data: Callable, *models: object) -> list:
    X, y = data(TRAINING_ROWS)
    return [clone(model).fit(X, y) for model in models]


def scorecard_of(columns: int) -> isk.Scorecard:
    return isk.Scorecard(budget=100 * columns, random_state=0).fit(*corpora.numbers(20_000, columns))


def fitting(rows: int, data: Callable, *models: object) -> Jobs:
    X, y = data(rows)
    return [lambda model=model: model.fit(X, y) for model in clone(models)]


def predicting(rows: int, data: Callable, *models: object) -> Jobs:
    X, _ = data(rows)
    return [lambda model=model: model.predict(X) for model in trained(data, *models)]
