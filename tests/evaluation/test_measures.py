"""Every measure against scikit-learn's."""

import json
import tracemalloc

import numpy as np
import pytest
from sklearn import metrics
from sklearn.calibration import calibration_curve
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC

import ironsketch as isk
from ironsketch.evaluation.tally import Answers, Tally
from ironsketch.features.labels import Labels
from tests.samples import linear_model

MODELS = {
    "ours": lambda: isk.OnlineLinear(random_state=0),
    "scores and probabilities": LogisticRegression,
    "scores only": LinearSVC,
    "probabilities only, with ties": lambda: RandomForestClassifier(5, max_depth=3, random_state=0),
}


def noisy(shares, seed, rows=600):
    rng = np.random.default_rng(seed)
    codes = rng.choice(len(shares), rows, p=shares)
    return rng.normal(size=(rows, 4)) + 1.5 * np.eye(4)[codes], np.array(["a", "b", "c"])[codes]


def scores_of(model, X):
    if hasattr(model, "predict_proba"):
        return model.predict_proba(X)
    scores = model.decision_function(X)
    return np.column_stack([-scores, scores]) if scores.ndim == 1 else scores


@pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)
@pytest.mark.parametrize("shares", [(0.8, 0.2), (0.15, 0.85), (0.5, 0.3, 0.2)])
def test_measures_equal_scikit_learns(make, shares):
    model, (X, y) = make().fit(*noisy(shares, 0)), noisy(shares, 1)
    found, said, scores = isk.evaluate(model, X, y), model.predict(X), scores_of(model, X)
    assert found.accuracy == metrics.accuracy_score(y, said)
    np.testing.assert_array_equal(found.confusion, metrics.confusion_matrix(y, said))
    by_label = [list(shares.values()) for shares in (found.precision, found.recall, found.f1)]
    np.testing.assert_allclose(by_label, metrics.precision_recall_fscore_support(y, said)[:3])
    assert found.to_dict()["macro"]["f1"] == pytest.approx(metrics.f1_score(y, said, average="macro"))
    truth = y[:, None] == model.classes_
    if len(shares) == 2:
        assert found.positive == model.classes_[np.argmin(shares)]
        truth, scores = truth[:, np.argmin(shares)], scores[:, np.argmin(shares)]
    assert found.auc == pytest.approx(metrics.roc_auc_score(truth, scores))
    assert found.average_precision == pytest.approx(metrics.average_precision_score(truth, scores))
    if not hasattr(model, "predict_proba"):
        assert found.calibration is None
        return
    if len(shares) > 2:
        truth, scores = said == y, scores.max(axis=1)
    bins = [[part[name] for part in found.calibration["bins"]] for name in ("true_rate", "mean_probability")]
    np.testing.assert_allclose(bins, calibration_curve(truth, scores, n_bins=10))
    assert found.calibration["brier_score"] == pytest.approx(metrics.brier_score_loss(truth, scores))


@pytest.mark.parametrize("positive", ["a", "b"])
def test_each_threshold_is_the_best_within_its_limit(positive):
    model, (X, y) = LogisticRegression().fit(*noisy((0.8, 0.2), 0)), noisy((0.8, 0.2), 1)
    scores = model.decision_function(X.round()) * (1 if positive == "b" else -1)
    rates, recalls, _ = metrics.roc_curve(y == positive, scores, drop_intermediate=False)
    table = isk.evaluate(model, X.round(), y, positive).thresholds
    assert len(table) > 3
    for row in table:
        flagged = scores >= row["threshold"]
        assert row["recall"] == flagged[y == positive].mean() == recalls[rates <= row["max_false_alarms"]].max()
        assert row["false_alarm_rate"] == flagged[y != positive].mean()
        assert row["precision"] == (y[flagged] == positive).mean()


def test_one_of_many_classes_can_be_the_positive_one():
    X, y = noisy((0.5, 0.3, 0.2), 0)
    model = LogisticRegression().fit(X, y)
    assert isk.evaluate(model, X, y, "b").auc == pytest.approx(
        metrics.roc_auc_score(y == "b", model.predict_proba(X)[:, 1])
    )
    with pytest.raises(isk.InputError, match="'d' is not one of the classes"):
        isk.evaluate(model, X, y, "d")


def test_labels_that_training_never_saw_are_errors():
    model, (X, y) = LogisticRegression().fit(*noisy((0.8, 0.2), 0)), noisy((0.7, 0.2, 0.1), 1)
    found = isk.evaluate(model, X, y[:, None])
    assert (found.unseen, found.positive, found.recall["c"]) == ({"c": (y == "c").sum()}, "b", 0)
    np.testing.assert_array_equal(found.confusion, metrics.confusion_matrix(y, model.predict(X)))
    assert found.auc == pytest.approx(metrics.roc_auc_score(y == "b", model.decision_function(X)))
    assert "training never saw" in " ".join(found.to_dict()["findings"])
    with pytest.raises(isk.InputError, match="nor is any other"):
        isk.evaluate(model, X, ["z"] * len(X))


def test_what_cannot_be_measured_is_none(tmp_path):
    class Rule:
        def predict(self, X):
            return ["spam" if "free" in text else "ham" for text in X]

    X, y = noisy((0.5, 0.3, 0.2), 0)
    unscored = isk.evaluate(Rule(), ["free", "free lunch", "hi"], ["spam", "ham", "ham"])
    one_class = isk.evaluate(linear_model([1.0], 0), [[-1.0], [2.0]], [0, 0])
    by_pairs = isk.evaluate(SVC(decision_function_shape="ovo").fit(X, y), X, y)
    assert (unscored.precision["spam"], one_class.false_alarm_rate[1]) == (0.5, 0.5)
    for found in (unscored, one_class, by_pairs):
        assert (found.auc, found.average_precision) == (None, None)
        json.dumps(found.to_dict(), allow_nan=False)
    one_class.to_html(tmp_path / "page.html")
    assert "recall is unknown" in (tmp_path / "page.html").read_text()


def test_bad_arguments_are_refused():
    X, y = noisy((0.8, 0.2), 0)
    with pytest.raises(isk.InputError, match="600 rows, but y has 599"):
        isk.evaluate(LogisticRegression().fit(X, y), X, y[1:])
    with pytest.raises(isk.InputError, match="whole pipeline"):
        isk.evaluate(LogisticRegression().fit(X, y), ["free prize"], ["a"])
    with pytest.raises(isk.InputError, match="no rows"):
        isk.evaluate(isk.OnlineLinear().fit(X, y), [], [])
    with pytest.raises(isk.InputError, match="not a classifier"):
        isk.evaluate(LinearRegression().fit(X, y == "a"), X, y)
    with pytest.raises(isk.InputError, match="not a fitted classifier"):
        isk.evaluate(isk.WMSketch(), X, y)


def test_a_step_that_works_in_place_leaves_the_rows_alone():
    X, y = noisy((0.8, 0.2), 0)
    model, before = make_pipeline(StandardScaler(copy=False), LogisticRegression()).fit(X.copy(), y), X.copy()
    isk.evaluate(model, X, y)
    np.testing.assert_array_equal(X, before)


def add_rows(tally, y, scores):
    tally.add(y, Answers((scores > 0).astype(int), np.column_stack([-scores, scores]), None))


@pytest.mark.parametrize("shape", ["plain", "rising", "rare", "crowded", "tied"])
def test_estimates_stay_within_a_thousandth(shape, monkeypatch):
    monkeypatch.setattr("ironsketch.evaluation.tally._POINTS", 0)  # the coarsest summary, as for 32 classes or more
    rng = np.random.default_rng(0)
    y = (rng.random(200_000) < (0.001 if shape == "rare" else 0.3)).astype(int)
    scores, usual = rng.normal(y * (3 if shape == "rare" else 1)), rng.random(len(y)) < 0.8
    scores = {"crowded": np.where(usual, 1 + scores * 1e-9, scores), "tied": scores * ~usual}.get(shape, scores)
    tally = Tally(Labels.of_values(np.arange(2)), 1)
    for rows in np.array_split(np.argsort(scores) if shape == "rising" else np.arange(len(y)), 100):
        add_rows(tally, y[rows], scores[rows])
    found = tally.result()
    assert not found.exact
    assert found.auc == pytest.approx(metrics.roc_auc_score(y, scores), abs=1e-3)
    assert found.average_precision == pytest.approx(metrics.average_precision_score(y, scores), abs=1e-3)


def test_memory_does_not_grow_with_the_rows(monkeypatch):
    monkeypatch.setattr("ironsketch.evaluation.tally._POINTS", 0)

    def peak(batches):
        rng, tally = np.random.default_rng(0), Tally(Labels.of_values(np.arange(2)))
        tracemalloc.start()
        for _ in range(batches):
            add_rows(tally, rng.integers(2, size=5000), rng.normal(size=5000))
        tally.result()
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    assert peak(200) < 1.2 * peak(20)
