"""`ScoreQuery` against the exact figure, against brute force, and against ART's attacks that need no gradient."""

import itertools
import warnings
from collections.abc import Callable, Iterator
from types import SimpleNamespace

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingClassifier
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import ironsketch as isk
from benchmarks import corpora
from benchmarks.harness import duration, once, print_header, print_row

_UNIT = {"bounds": (0, 1)}
_SPAM = {"attackers": ["spam"]}
_RULES = {
    "age": isk.Rule(down=3, up=3, step=1),
    "hours": isk.Rule(down=10, up=10, step=5, min=1),
    "education_num": isk.Rule(down=1, up=1, step=1),
    "occupation": isk.Rule(to="any"),
    "sex": isk.Rule(to="any"),
}


def main(rows: int = 500) -> None:
    hidden_linear(rows)
    brute_force(rows)


def hidden_linear(rows: int) -> None:
    print_header("Accuracy of a linear model, hidden", ["Data", "Threat", "Certified", "WhiteBox", "ScoreQuery"])
    for name, model, X, y, threats in _linear_cases(rows):
        hidden = SimpleNamespace(predict=model.predict, predict_proba=model.predict_proba, classes_=model.classes_)
        for threat in threats:
            left = [isk.certify(model, X, y, threat), isk.attack(model, X, y, threat), isk.attack(hidden, X, y, threat)]
            print_row(name, threat.describe()[:50], *(f"{each.accuracy:.1%}" for each in left))


def _linear_cases(rows: int) -> Iterator[tuple]:
    X, y, X_test, y_test = scaled_spambase()
    norms = [isk.Linf(0.02, **_UNIT), isk.L2(0.1, **_UNIT), isk.L1(0.2, **_UNIT), isk.L0(1, **_UNIT)]
    yield "spambase", LogisticRegression().fit(X, y), X_test[:rows], y_test[:rows], norms
    X, y, X_test, y_test = corpora.mnist()
    norms = [isk.Linf(0.03, **_UNIT), isk.L0(3, **_UNIT)]
    yield "MNIST", isk.OnlineLinear(random_state=0).fit(X, y), X_test[: rows // 2], y_test[: rows // 2], norms
    X, y, X_test, y_test = corpora.labelled_table("adult")
    categories = OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_exclude="number")
    model = make_pipeline(make_column_transformer(categories, remainder=StandardScaler()), LogisticRegression())
    yield "adult", model.fit(X, y), X_test[:rows], y_test[:rows], [isk.Columns(_RULES), isk.Columns(_RULES, at_most=2)]
    X, y, X_test, y_test = corpora.sms()
    words = [isk.Words(add=3, **_SPAM), isk.Words(remove=3, **_SPAM), isk.Words(add=2, remove=2, **_SPAM)]
    X_test, y_test = X_test[: 3 * rows], y_test[: 3 * rows]
    yield "sms, tf-idf", make_pipeline(TfidfVectorizer(), LogisticRegression(C=30)).fit(X, y), X_test, y_test, words
    yield "sms, words", isk.OnlineLinear(random_state=0).fit(X, y), X_test, y_test, [isk.Typos(3, **_SPAM)]
    X, y, X_test, y_test = corpora.reviews()
    model = make_pipeline(CountVectorizer(binary=True), LogisticRegression(C=0.05)).fit(X[: 10 * rows], y[: 10 * rows])
    yield "reviews", model, X_test[: rows // 2], y_test[: rows // 2], [isk.Words(add=3), isk.Words(remove=3)]


def brute_force(rows: int) -> None:
    print_header("Accuracy of boosting on adult", ["Columns changed", "Clean", "Brute force", "ScoreQuery"])
    X, y, X_test, y_test = corpora.labelled_table("adult")
    types = {name: pd.CategoricalDtype(X[name].unique()) for name in X.select_dtypes(exclude="number")}
    model = HistGradientBoostingClassifier(random_state=0).fit(X.astype(types), y)
    X, y = X_test[:rows].astype(types), y_test[:rows]
    fewest = _fewest_changes(model, X, y)
    for at_most in (2, len(_RULES)):
        left = isk.attack(model, X, y, isk.Columns(_RULES, at_most=at_most)).accuracy
        print_row(at_most, *(f"{share:.1%}" for share in (np.mean(fewest > 0), np.mean(fewest > at_most), left)))


def _fewest_changes(model: HistGradientBoostingClassifier, X: pd.DataFrame, y: np.ndarray) -> np.ndarray:
    """For each row, the fewest columns in a move under `_RULES` that flips it; inf if there is none."""
    fewest, categories = np.full(len(y), np.inf), list(itertools.product(X.occupation.unique(), X.sex.unique()))
    rows = np.repeat(np.arange(len(y)), len(categories))
    old, (occupation, sex) = X.iloc[rows], np.tile(categories, (len(y), 1)).T
    for age, hours, years in itertools.product(range(-3, 4), range(-10, 11, 5), (-1, 0, 1)):
        changed = {"age": old.age + age, "hours": old.hours + hours, "education_num": old.education_num + years}
        new = old.assign(**changed, occupation=occupation, sex=sex).astype(X.dtypes)
        changes = (new[list(_RULES)] != old[list(_RULES)]).sum(axis=1).to_numpy()
        tried = (new.hours >= 1).to_numpy() & (changes < fewest[rows])
        flips = np.flatnonzero(tried)[model.predict(new[tried]) != y[rows[tried]]]
        np.minimum.at(fewest, rows[flips], changes[flips])
    return fewest


def against_art(rows: int = 30) -> None:
    print_header(f"Attacking boosting on {rows} rows of spambase", ["Threat", "Attack", "Accuracy left", "Time"])
    X, y, X_test, y_test = scaled_spambase()
    model = GradientBoostingClassifier(random_state=0).fit(X, y)
    X, y = X_test[:rows], y_test[:rows]
    isk.attack(model, X[:2], y[:2], isk.L2(0.1))  # it may compile
    for threat, order in ((isk.Linf(0.02, **_UNIT), np.inf), (isk.L2(0.05, **_UNIT), 2)):
        attacks = {"ScoreQuery": lambda threat=threat: isk.attack(model, X, y, threat).X} | art_attacks(
            model, X, y, order
        )
        for name, attack in attacks.items():
            found = []
            seconds = once(lambda attack=attack, found=found: found.append(attack())).seconds
            change = found[0] - X  # ART seeks the nearest flip whatever the budget, so its moves are cut to size
            if order == np.inf:
                change = change.clip(-threat.eps, threat.eps)
            change *= np.minimum(1, threat.eps / np.linalg.norm(change, order, axis=1, keepdims=True).clip(1e-12))
            left = np.mean((model.predict(X + change) == y) & (model.predict(X) == y))
            print_row(threat.describe(), name, f"{left:.1%}", duration(seconds))


def art_attacks(model: GradientBoostingClassifier, X: np.ndarray, y: np.ndarray, order: float) -> dict[str, Callable]:
    with warnings.catch_warnings(action="ignore"):  # that PyTorch is missing
        from art.attacks.evasion import HopSkipJump, ZooAttack
        from art.estimators.classification import SklearnClassifier

    np.random.seed(0)  # ART draws from it
    wrapped = SklearnClassifier(model, clip_values=(0, 1))
    attacks = {"HopSkipJump": HopSkipJump(wrapped, batch_size=4096, norm=order, verbose=False)}
    if order == 2:
        settings = {"max_iter": 50, "binary_search_steps": 3, "initial_const": 1.0, "nb_parallel": 28}
        attacks["ZOO"] = ZooAttack(wrapped, use_resize=False, use_importance=False, verbose=False, **settings)
    return {f"ART's {name}": lambda attack=attack: attack.generate(X) for name, attack in attacks.items()}


def scaled_spambase() -> tuple:
    """With each column's logarithm scaled to [0, 1], and the test rows shuffled."""
    X, y, X_test, y_test = corpora.spambase()
    X, X_test, order = np.log1p(X), np.log1p(X_test), np.random.default_rng(0).permutation(len(y_test))
    return X / X.max(axis=0), y, (X_test / X.max(axis=0)).clip(0, 1)[order], y_test[order]
