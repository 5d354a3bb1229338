"""ScoreQuery makes only legal moves, keeps to its queries, and finds what an exact solver or brute force finds."""

import itertools
import re
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import ironsketch as isk
from tests.samples import blobs, messages, payments

SEARCH = isk.ScoreQuery(max_queries=200)
BOX = {"bounds": (-6, 6)}


def hidden(model, scores="predict_proba"):
    return SimpleNamespace(predict=model.predict, **({scores: getattr(model, scores)} if scores else {}))


def forest():
    return RandomForestClassifier(5, max_depth=5, random_state=0)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(
    "threat",
    [isk.Linf(0.5, **BOX), isk.L2(1, mask=[0, 2, 3]), isk.L1(1.5, step=0.25, **BOX), isk.L0(1, **BOX), isk.L0(1)],
)
def test_norms_on_a_hidden_linear_model_reach_the_exact_figure(threat, classes):
    X, y = blobs(80, 6, classes)
    model = LogisticRegression().fit(X, y)
    attack = isk.attack(hidden(model, "decision_function"), X, y, threat, SEARCH)
    assert np.array_equal(attack.success, ~isk.certify(model, X, y, threat).robust)


@pytest.mark.parametrize(("kind", "order"), [(isk.Linf, np.inf), (isk.L2, 2), (isk.L1, 1), (isk.L0, 0)])
@pytest.mark.parametrize("step", [None, 0.25])
def test_every_query_of_a_search_keeps_to_the_norm(kind, order, step):
    X, y = blobs(40, 6, 3)
    model, asked = forest().fit(X, y), []
    X, y = np.repeat(X[:1], 2, axis=0), model.predict(X[:1]).repeat(2)
    spy = SimpleNamespace(classes_=model.classes_, predict=lambda rows: y[:1].repeat(len(rows)))
    spy.predict_proba = lambda rows: asked.append(rows) or model.predict_proba(rows)
    attack = isk.attack(spy, X, y, kind(2, bounds=(-3, 3), mask=[0, 1, 2, 4], step=step), SEARCH)
    change = np.concatenate([*asked, attack.X]) - X[0]
    assert 1.5 < np.linalg.norm(change, order, axis=1).max() <= 2 + 1e-9
    assert np.abs(change + X[0]).max() <= 3
    assert not change[:, [3, 5]].any()
    assert not step or np.allclose(change / step, np.round(change / step))
    assert sum(map(len, asked)) - 2 * len(X) <= attack.queries <= 200 * len(X)  # two calls come before the attack


@pytest.mark.parametrize("at_most", [None, 1, 2])
def test_every_kind_of_rule_on_a_hidden_pipeline_reaches_the_exact_figure(at_most):
    X, y = payments(150, gaps=True)
    X = X.join(pd.get_dummies(np.arange(len(X)) % 2 + (y == "fraud"), prefix="via", dtype=int))
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    steps = make_column_transformer((OneHotEncoder(), ["channel"]), remainder=numbers)
    model = make_pipeline(steps, LogisticRegression(C=0.1)).fit(X, y)
    rules = {
        "amount": isk.Rule(down="10%", min=150, max=400, blank=True),
        "logins": isk.Rule(up=2.5, step=1),
        "channel": isk.Rule(to={"web": ["shop"], "shop": ["phone"]}),
        "via": isk.Rule(to=["via_1"]),
    }
    threat = isk.Columns(rules, at_most=at_most, groups={"via": ["via_0", "via_1", "via_2"]})
    certificate, attack = isk.certify(model, X, y, threat), isk.attack(hidden(model), X, y, threat, SEARCH)
    assert 0.3 < certificate.accuracy < certificate.clean_accuracy
    assert np.array_equal(attack.success, ~certificate.robust)
    assert attack.X.risk.equals(X.risk)


def test_boosting_under_small_rules_matches_brute_force():
    X, y = payments(200)
    X["channel"] = X.channel.astype(pd.CategoricalDtype(["web", "unused", "shop", "phone"]))
    model = HistGradientBoostingClassifier(max_iter=15, min_samples_leaf=3).fit(X, y)
    rules = {
        "amount": isk.Rule(down=20, up=20, step=10),
        "logins": isk.Rule(up=1, step=1),
        "channel": isk.Rule(to="any"),
    }
    moves = [
        X.assign(amount=X.amount + amount, logins=X.logins + logins, channel=channel).astype(X.dtypes)
        for amount, logins, channel in itertools.product(range(-20, 21, 10), (0, 1), ("web", "shop", "phone"))
    ]
    flips = (model.predict(pd.concat(moves)).reshape(len(moves), -1) != y).any(axis=0)
    attack = isk.attack(model, X, y, isk.Columns(rules), SEARCH)
    assert 0.1 < flips.mean() < 0.9
    assert np.array_equal(attack.success, flips)
    assert attack.X.dtypes.equals(X.dtypes)
    assert np.array_equal(model.predict(attack.X) != y, attack.success)


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("threat", [isk.Words(add=2), isk.Words(remove=2), isk.Words(add=1, remove=1)])
def test_words_on_a_hidden_pipeline_reach_the_exact_figure(threat, binary):
    texts, y = messages(100)
    model = make_pipeline(CountVectorizer(binary=binary), LogisticRegression()).fit(texts, y)
    attack = isk.attack(hidden(model), texts, y, threat, SEARCH)
    assert np.array_equal(attack.success, ~isk.certify(model, texts, y, threat).robust)
    for old, new in zip(texts, attack.X, strict=True):
        before, after = (re.findall(r"\w+", text.lower()) for text in (old, new))
        assert len(set(after) - set(before)) <= threat.add
        assert len(set(before) - set(after)) <= threat.remove


def edit_distance(old, new):
    costs = list(range(len(new) + 1))
    for row, letter in enumerate(old, 1):
        above, costs = costs, [row]
        for at, other in enumerate(new):
            costs.append(min(above[at] + (letter != other), above[at + 1] + 1, costs[at] + 1))
    return costs[-1]


def test_typos_share_one_budget_over_the_columns_of_a_frame():
    texts, y = messages(60)
    X = pd.DataFrame({"subject": [text[:15] for text in texts], "body": texts, "size": 1.0})
    steps = make_column_transformer(
        *((CountVectorizer(analyzer="char", ngram_range=(3, 3)), name) for name in X.columns[:2])
    )
    model = make_pipeline(steps, forest()).fit(X, y)
    attack = isk.attack(model, X, y, isk.Typos(2, column=["subject", "body"]), SEARCH)
    edits = sum(np.array(list(map(edit_distance, X[name], attack.X[name]))) for name in ("subject", "body"))
    assert edits.max() == 2
    assert attack.accuracy < model.score(X, y) - 0.2


def test_the_real_threshold_decides_when_a_row_has_flipped():
    X, y = blobs(80, 4)
    linear = LogisticRegression().fit(X, y)
    model = FixedThresholdClassifier(linear, threshold=0.1, response_method="predict_proba").fit(X, y)
    worst = X - 0.5 * np.sign(linear.coef_) * (2 * y[:, None] - 1)
    attack = isk.attack(hidden(model, "decision_function"), X, y, isk.Linf(0.5), SEARCH)
    assert np.array_equal(attack.success, model.predict(worst) != y)


@pytest.mark.parametrize("form", [scipy.sparse.csr_array, scipy.sparse.csc_matrix, lambda X: np.where(X, X, np.nan)])
def test_sparse_rows_and_gaps_come_back_as_the_model_takes_them(form):
    X, y = blobs(60, 5, density=0.7)
    model = forest().fit(X := form(X), y)
    attack = isk.attack(model, X, y, isk.L1(1), SEARCH)
    assert np.array_equal(model.predict(attack.X) != y, attack.success)
    assert attack.accuracy < model.score(X, y) - 0.1
    assert attack.distance.max() <= 1 + 1e-9
    assert attack.gap is None


def test_codes_in_an_array_can_be_categories():
    X, y = blobs(60, 3)
    X[:, 1] = 3 * y + 1
    attack = isk.attack(forest().fit(X, y), X, y, isk.Columns({1: isk.Rule(to="any")}), SEARCH)
    assert attack.accuracy < 0.7
    assert set(attack.X[:, 1]) <= {1, 4}
    assert np.array_equal(attack.X[:, [0, 2]], X[:, [0, 2]])


def test_labels_alone_are_enough_to_find_something():
    X, y = blobs(80, 4)
    model = LogisticRegression().fit(X, y)
    exact = isk.certify(model, X, y, isk.Linf(0.5)).accuracy
    for adversary in (SEARCH, isk.LabelQuery()):
        assert isk.attack(hidden(model, None), X, y, isk.Linf(0.5), adversary).accuracy == exact


@pytest.mark.parametrize("queries", [0, 1, 3, 7, 30])
def test_few_queries_are_not_exceeded(queries):
    (texts, labels), (X, y), search = messages(30), blobs(30, 9), isk.ScoreQuery(queries)
    on_texts = make_pipeline(CountVectorizer(), forest()).fit(texts, labels), texts, labels
    for case in [(forest().fit(X, y), X, y, isk.L2(0.3)), (*on_texts, isk.Words(1, 1)), (*on_texts, isk.Typos(1))]:
        assert isk.attack(*case, search).queries <= 30 * queries


def test_no_budget_changes_nothing():
    (texts, labels), (X, y) = messages(30), blobs(30, 3)
    for threat in (isk.L0(0), isk.L2(0), isk.Linf(1, mask=[False] * 3), isk.Columns({0: isk.Rule(up=None)}, scale=0.5)):
        assert np.array_equal(isk.attack(forest().fit(X, y), X, y, threat, SEARCH).X, X)
    model = make_pipeline(CountVectorizer(), forest()).fit(texts, labels)
    assert texts == isk.attack(model, texts, labels, isk.Words()).X
    assert isk.attack(model, ["", "!"], ["ham", "spam"], isk.Words(1, 1), SEARCH).X == ["", "!"]
    assert isk.attack(model, ["", "!"], ["ham", "spam"], isk.Typos(1), SEARCH).X == ["", "!"]


def test_our_own_models_can_be_searched_too():
    X, y = payments(100, gaps=True)
    model, threat = (
        isk.OnlineLinear(random_state=0).fit(X, y),
        isk.Columns({"amount": isk.Rule(down=60, min=100, max=500)}),
    )
    assert np.array_equal(isk.attack(model, X, y, threat, SEARCH).success, ~isk.certify(model, X, y, threat).robust)


def test_a_series_of_texts_keeps_its_index():
    texts, y = messages(30)
    X = pd.Series(texts, index=range(5, 35))
    attack = isk.attack(make_pipeline(CountVectorizer(), forest()).fit(X, y), X, y, isk.Words(add=2), SEARCH)
    assert attack.X.index.equals(X.index)
    assert attack.accuracy < 0.9
