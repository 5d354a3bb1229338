from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import ironsketch as isk
from ironsketch.errors import InputError, UnsupportedError
from ironsketch.model.file import model_bytes


def payments(count, seed=0):
    """Fraud is likely for middling amounts, for a missing age and on the web. Also gives its true probability."""
    rng = np.random.default_rng(seed)
    amount, age = (
        np.exp(rng.normal(4, 3, count)),
        np.where(rng.random(count) < 0.1, np.nan, rng.integers(18, 80, count)),
    )
    via = rng.choice(["web", "shop", "phone"], count)
    odds = np.exp(4 * ((amount > 100) & (amount < 5000)) + 3 * np.isnan(age) + 1.5 * (via == "web") - 4)
    X = pd.DataFrame({"amount": amount, "age": age, "via": via, "noise": rng.normal(size=count)})
    return X, np.where(rng.random(count) < odds / (1 + odds), "fraud", "fine"), odds / (1 + odds)


def blobs(count, classes, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.integers(classes, size=count)
    X = rng.normal(size=(count, 6)) + np.random.default_rng(9).normal(size=(classes, 6))[y] * 1.5
    X[rng.random(X.shape) < 0.05] = np.nan
    return X, y


def stored_scores(points, X):
    """The rule of docs/model-format.md, cell by cell."""
    scores, edge, level = np.tile(points.bias.astype(float), (len(X), 1)), 0, 0
    for column, count, gap in zip(points.columns, points.edge_counts.tolist(), points.gap_steps.tolist(), strict=True):
        for row, value in enumerate(X[:, column].astype(np.float32)):
            step = gap if np.isnan(value) else np.sum(value > points.edges[edge : edge + count])
            scores[row] += points.levels[:, level + step - 1] if step else 0
        edge, level = edge + count, level + max(count, gap)
    return scores * points.scale


@pytest.fixture(scope="module")
def card():
    return isk.Scorecard(random_state=0).fit(*payments(6000)[:2])


def test_it_learns_the_true_probabilities_of_a_bump_a_gap_and_a_category(card):
    X, _, truth = payments(3000, seed=1)
    assert np.abs(card.predict_proba(X)[:, 1] - truth).mean() < 0.025


def test_noise_gets_few_steps_and_a_sharp_boundary_stays_sharp(card):
    assert card.model_.predictor.edge_counts.sum() < 15
    X = np.random.default_rng(0).uniform(0, 1000, (2000, 1))
    assert len(isk.Scorecard(random_state=0).fit(X, np.digitize(X[:, 0], [250, 613])).model_.predictor.edges) <= 6


def test_a_lone_column_of_short_strings_is_a_category():
    X = pd.DataFrame({"via": ["web", "shop"] * 20})
    assert isk.Scorecard().fit(X, [1, 0] * 20).predict(X[:2]).tolist() == [1, 0]


def test_every_way_to_score_agrees(card, tmp_path):
    X = payments(300, seed=1)[0]
    X.loc[0, "via"], X.loc[1, "via"], X.loc[2, "amount"] = "unseen", None, np.nan
    card.save(tmp_path / "card.isk")
    scores, model = card.decision_function(X), card.model_
    for same in (X.astype({"via": "category"}), X.to_dict("records"), X[X.columns[::-1]]):
        assert (isk.load(tmp_path / "card.isk").decision_function(same) == scores).all()
    rows = model.features.encode(isk.features.inputs.check_inputs(X))
    assert (model.score.values(rows)[:, 0] == scores).all()


@pytest.mark.parametrize(("classes", "budget"), [(2, 16), (2, 60), (2, 2048), (4, 40), (4, 300)])
def test_it_keeps_its_budget_and_scores_by_the_stored_rule(classes, budget):
    X, y = blobs(600, classes)
    model = isk.Scorecard(budget=budget, random_state=0).fit(X, y)
    points = model.model_.predictor
    X[: len(points.edges)] = points.edges[:, None]
    assert min(budget, 200) * 0.6 <= model.nbytes_ <= budget
    for same in (X, X.astype(np.float32), np.asfortranarray(X), scipy.sparse.csr_array(X)):
        assert (model.decision_function(same).reshape(len(X), -1) == stored_scores(points, X)).all()
    assert model.score(*blobs(1000, classes, seed=1)) > (0.85 if budget > 200 else 1.3 / classes)


def test_a_gap_that_training_never_saw_scores_as_the_median():
    X, y = blobs(501, 2)
    model = isk.Scorecard(random_state=0).fit(X := np.nan_to_num(X), y)
    assert model.decision_function(np.full((1, 6), np.nan)) == model.decision_function(np.median(X, axis=0)[None])


def test_the_limit_on_false_alarms_holds_on_new_rows():
    model = isk.Scorecard(positive="fraud", max_false_alarms=0.05, random_state=0).fit(*payments(6000)[:2])
    X, y, truth = payments(20000, seed=1)
    assert 0.025 < np.mean(model.predict(X[y == "fine"]) == "fraud") <= 0.05
    assert np.abs(model.predict_proba(X)[:, 1] - truth).mean() < 0.03


def test_weights_decide_between_rows_that_disagree():
    X, y = np.tile([[0.0], [1.0]], (200, 1)), np.tile([0, 1, 1, 0], 100)
    for weights, expected in (([5, 5, 1, 1], [0, 1]), ([0, 0, 1, 1], [1, 0])):
        assert isk.Scorecard(random_state=0).fit(X, y, np.tile(weights, 100)).predict(X[:2]).tolist() == expected


@pytest.mark.parametrize("threat", [isk.Linf(0.1), isk.L2(0.1), isk.L1(0.1)])
def test_hardening_gives_up_a_column_that_the_attacker_can_fake(threat):
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=1500)
    X = np.column_stack([y * 0.05, y + rng.normal(size=1500) * 0.15])
    plain, hardened = (isk.Scorecard(threat=each, random_state=0).fit(X[:700], y[:700]) for each in (None, threat))
    assert isk.certify(plain, X[700:], y[700:], threat).accuracy < 0.8
    assert isk.certify(hardened, X[700:], y[700:], threat).accuracy > 0.96


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("way", ["up", "down"])
def test_a_column_that_moves_one_way_without_limit_is_monotone(classes, way):
    rng = np.random.default_rng(0)
    y, sign = rng.integers(classes, size=800), 1 if way == "up" else -1
    X = (sign * (np.where(y == 1, 2, 4 * (rng.random(800) < 0.1)) + rng.normal(size=800) * 0.5))[:, None]
    model = isk.Scorecard(threat=isk.Columns({0: isk.Rule(**{way: None})}, attackers=[1]), random_state=0).fit(X, y)
    scores = model.decision_function(sign * np.linspace(-3, 7, 500)[:, None])
    margins = scores[:, None] if classes == 2 else scores[:, [1]] - scores
    assert (np.diff(margins, axis=0) >= 0).all()
    assert np.mean(model.predict(X[y == 1]) == 1) > 0.9 and np.mean(model.predict(X[y != 1]) == 1) < 0.2


@pytest.mark.parametrize(
    ("rules", "options"),
    [
        ({"amount": isk.Rule(blank=True)}, {}),
        ({"amount": isk.Rule(down="90%"), "via": isk.Rule(to="any")}, {"at_most": 1}),
        ({"via": isk.Rule(to="any")}, {"groups": {"via": ["via_phone", "via_shop", "via_web"]}}),
    ],
)
def test_it_trains_on_the_worst_case_of_each_rule(rules, options):
    (X, y, _), (X_test, y_test, _) = payments(3000), payments(3000, seed=1)
    if "groups" in options:
        X, X_test = pd.get_dummies(X, dtype=float), pd.get_dummies(X_test, dtype=float)
    threat, aim = isk.Columns(rules, attackers=["fraud"], **options), {"positive": "fraud", "max_false_alarms": 0.1}
    models = [isk.Scorecard(threat=each, random_state=0, **aim).fit(X, y) for each in (None, threat)]
    plain, hardened = (isk.certify(model, X_test, y_test, threat).robust[y_test == "fraud"].mean() for model in models)
    assert hardened > plain + 0.1


def test_tables_with_nothing_to_learn_and_tiny_ones_give_a_model():
    assert set(isk.Scorecard().fit(np.ones((50, 2)), [0] * 10 + [1] * 40).predict([[1, 1], [5, np.nan]])) == {1}
    assert len(isk.Scorecard(threat=isk.Linf(9)).fit(np.eye(3), [0, 1, 2]).predict(np.eye(3))) == 3


def test_bad_input_is_refused(card):
    X, y = blobs(50, 2)
    with pytest.raises(InputError, match="needs at least 16"):
        isk.Scorecard(budget=15).fit(X, y)
    with pytest.raises(InputError, match="infinity"):
        isk.Scorecard().fit(np.where(X > 1, np.inf, X), y)
    with pytest.raises(UnsupportedError, match="holds text"):
        isk.Scorecard().fit(["a few words"] * 50, y)
    points = card.model_.predictor
    for damage in ({"edges": points.edges[::-1]}, {"gap_steps": points.edge_counts + 2}, {"edges": points.edges[1:]}):
        with pytest.raises(InputError, match="do not fit together"):
            model_bytes(replace(card.model_, predictor=replace(points, **damage)))


def test_balancing_a_rare_class_against_an_attacker_gives_noise_few_steps():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((6000, 3)), columns=["amount", "signal", "noise"])
    y = rng.random(6000) < np.where(X.signal > 0.8, 0.1, 0.005)
    threat = isk.Columns({"amount": isk.Rule(down=0.1)}, attackers=[True])
    along_noise = X.assign(amount=0.5, signal=0.5)
    cards = (isk.Scorecard(threat=threat, random_state=seed).fit(X, y) for seed in range(3))
    assert np.mean([len(set(card.decision_function(along_noise))) for card in cards]) < 15
