from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import beta
from sklearn.linear_model import LogisticRegression

import ironsketch as isk
from ironsketch.features.inputs import check_inputs
from ironsketch.model.calibration import fit_calibration
from ironsketch.training import held_out
from ironsketch.training.operating_point import allowed_alarms
from ironsketch.training.stream import targets_of
from tests.exporting.compiled import c_predictions
from tests.samples import blobs, payments

KINDS = [isk.OnlineLinear, isk.WMSketch, isk.AWMSketch, isk.CompactClassifier]


def rare(rows, seed):
    """Rows, labels of which about 8% are 1, and each row's true probability."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 3))
    truth = expit(X @ [1.5, -1, 0.5] - 3.5)
    return X, (rng.random(rows) < truth).astype(int), truth


@pytest.mark.parametrize(("negatives", "rate"), [(600, 0.005), (3000, 0.005), (10_000, 0.1)])
def test_allowed_alarms_are_the_most_whose_confidence_interval_is_under_the_rate(negatives, rate):
    allowed = allowed_alarms(negatives, rate)
    assert (
        beta.ppf(0.95, allowed + 1, negatives - allowed) <= rate < beta.ppf(0.95, allowed + 2, negatives - allowed - 1)
    )


def test_calibration_is_logistic_regression_on_the_score():
    X, y, _ = rare(5000, 0)
    weights = np.random.default_rng(0).random(5000)
    found = fit_calibration(40 * X[:, :1] + 7, y, weights).probabilities(40 * X[:, :1] + 7)
    expected = LogisticRegression(C=1e6, tol=1e-8).fit(X[:, :1], y, weights).predict_proba(X[:, :1])
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_scores_that_mislead_give_the_base_rate():
    X, y, _ = rare(2000, 0)
    np.testing.assert_allclose(fit_calibration(-X[:, :1], y).probabilities(X[:, :1])[:, 1], y.mean(), atol=1e-3)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "settings", [{}, {"class_weight": "balanced"}, {"class_weight": {1: 5}}, {"positive": 1, "max_false_alarms": 0.2}]
)
def test_probabilities_are_true_whatever_the_weights_and_threshold(kind, settings):
    (X, y, _), (X_new, _, truth) = rare(8000, 0), rare(20_000, 1)
    model = kind(random_state=0, **settings).fit(X, y)
    assert np.abs(model.predict_proba(X_new)[:, 1] - truth).mean() < 0.015
    assert (model.predict(X_new).mean() > 0.12) == bool(settings)


@pytest.mark.parametrize("kind", [isk.OnlineLinear, isk.CompactClassifier])
def test_the_limit_holds_about_nineteen_times_in_twenty(kind):
    X_new, y_new, _ = rare(50_000, 1000)
    models = (kind(positive=1, max_false_alarms=0.1, random_state=0).fit(*rare(1000, seed)[:2]) for seed in range(40))
    rates = np.array([model.predict(X_new[y_new == 0]).mean() for model in models])
    assert np.sum(rates > 0.1) <= 5  # a method that keeps its word fails more often in 1.4% of such trials
    assert rates.mean() > 0.06


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("classes", "positive"), [(2, 0), (2, 1), (3, 1)])
def test_a_moved_threshold_holds_is_saved_and_is_certified(kind, classes, positive, tmp_path):
    X, y = blobs(30_000, 2, classes, seed=1)
    X, new = np.round(X * 8), slice(8000, None)  # whole numbers, so that rows tie
    model = kind(random_state=0).fit(X[:1000], y[:1000])
    before = model.decision_function(X)
    model.with_threshold(X[1000:8000], y[1000:8000], positive=positive, max_false_alarms=0.02).save(tmp_path / "m.isk")
    np.testing.assert_array_equal(model.decision_function(X), before)
    tuned = isk.load(tmp_path / "m.isk")
    assert (tuned.max_false_alarms, tuned.nbytes_, model.max_false_alarms) == (0.02, model.nbytes_, None)
    assert 0.01 < np.mean(tuned.predict(X[new][y[new] != positive]) == positive) < 0.021
    np.testing.assert_allclose(tuned.predict_proba(X[new]).mean(axis=0), 1 / classes, atol=0.02)
    np.testing.assert_array_equal(isk.certify(tuned, X, y, isk.Linf(0.1)).correct, tuned.predict(X) == y)


@pytest.mark.parametrize("kind", [isk.OnlineLinear, isk.CompactClassifier])
def test_a_header_keeps_a_moved_threshold_on_rows_that_tie(kind, tmp_path):
    X, y = blobs(2000, 2, seed=1)
    X = np.round(X * 2)
    tuned = (
        kind(random_state=0).fit(X[:500], y[:500]).with_threshold(X[500:], y[500:], positive=0, max_false_alarms=0.02)
    )
    np.testing.assert_array_equal(c_predictions(tuned, tmp_path, X), tuned.predict(X))


def test_rows_without_positives_move_the_threshold_and_leave_the_probabilities():
    X, y, _ = rare(4000, 0)
    model = isk.CompactClassifier(random_state=0).fit(X[:2000], y[:2000])
    others = X[2000:][y[2000:] == 0]
    tuned = model.with_threshold(others, np.zeros(len(others), int), positive=1, max_false_alarms=0.3)
    assert tuned.predict(X).mean() > 0.25
    np.testing.assert_allclose(tuned.predict_proba(X), model.predict_proba(X), atol=1e-9)


@pytest.mark.parametrize("model", [isk.OnlineLinear(loss="smoothed_hinge"), isk.AWMSketch(threat=isk.Linf(0.1))])
def test_a_model_that_is_not_calibrated_has_no_probabilities_until_it_is(model):
    (X, y, _), (X_new, y_new, _) = rare(2000, 0), rare(2000, 1)
    assert not hasattr(model, "predict_proba")
    assert not hasattr(model.fit(X, y), "predict_proba")
    tuned = model.with_threshold(X_new, y_new, positive=1, max_false_alarms=0.05)
    assert tuned.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), abs=0.02)


def test_compact_sample_weights_count_as_rows():
    X, y, _ = rare(8000, 0)
    weights = np.where(y, 6.0, 1.0)
    model = isk.CompactClassifier(random_state=0).fit(X, y, weights)
    mean = np.average(model.predict_proba(X)[:, 1], weights=weights)
    assert mean == pytest.approx(np.average(y, weights=weights), abs=0.02)


def test_hardening_keeps_a_rare_class():
    (X, y, _), (X_new, y_new, _) = rare(4000, 0), rare(4000, 1)
    threat = isk.Linf(0.5, attackers=[1])
    model = isk.CompactClassifier(threat=threat, random_state=0).fit(X, y)
    assert min(isk.certify(model, X_new, y_new, threat).recall.values()) > 0.6
    assert np.sum(model.model_.training["confusion"]) == 800


def test_learning_on_never_keeps_a_stale_limit():
    X, y, _ = rare(2000, 0)
    tuned = isk.OnlineLinear(positive=1, max_false_alarms=0.05).fit(X, y)
    with pytest.raises(isk.InputError, match="cannot keep max_false_alarms"):
        tuned.partial_fit(X, y)
    assert tuned.set_params(max_false_alarms=None).partial_fit(X, y).model_.settings["max_false_alarms"] is None


def test_merging_keeps_probabilities_true_and_refuses_a_limit():
    X, y, truth = rare(8000, 0)
    parts = [isk.OnlineLinear(class_weight={1: weight}, random_state=0).fit(X, y) for weight in (1, 9)]
    assert np.abs(isk.merge(parts).predict_proba(X)[:, 1] - truth).mean() < 0.015
    with pytest.raises(isk.UnsupportedError, match="does not keep a limit"):
        isk.merge([parts[0], parts[1].with_threshold(X, y, positive=1, max_false_alarms=0.1)])


def test_a_long_stream_holds_out_a_uniform_sample_that_training_never_sees():
    held, total = held_out.HeldOut(0.5), 400_000
    parts = np.split(np.arange(total), 40)
    batches = ((check_inputs(part[:, None].astype(float)), targets_of(part * 0, None)) for part in parts)
    trained = np.concatenate([inputs.rows.values[:, 0] for inputs, _ in held.others(batches)])
    sample = held._reservoir.positions()
    assert len(trained) > 0.9 * total
    assert not np.isin(sample, trained).any()
    np.testing.assert_allclose(np.bincount(sample * 4 // total), len(sample) / 4, rtol=0.1)


@pytest.fixture
def files(cli):
    for seed, name in enumerate(("train", "tune")):
        frame, y = payments(4000, seed=seed)
        frame.assign(label=y).sort_values("label").to_csv(f"{name}.csv", index=False)
    frame, y = payments(20_000, seed=2)
    return frame[np.asarray(y) != "fraud"]


LIMIT = ("--positive", "fraud", "--max-false-alarms", "0.02")


def test_commands_keep_the_limit(cli, files):
    cli("train", "train.csv", "-o", "plain.isk", "--seed", "0")
    moved = cli("threshold", "plain.isk", "tune.csv", *LIMIT, "-o", "moved.isk", "--json").json
    assert moved["after"]["false_alarms"] < 0.02 < moved["before"]["false_alarms"]
    trained = cli("train", "train.csv", "-o", "own.isk", "--model", "linear", "--seed", "0", *LIMIT, "--json").json
    assert trained["measured_on"] == "the held-out rows that set the threshold"
    assert trained["rows"] + sum(each["rows"] for each in trained["by_class"].values()) == 4000
    cli("train", "tune.csv", "--from", "own.isk", "-o", "later.isk")
    for name in ("moved", "own", "later"):
        assert 0.003 < np.mean(isk.load(f"{name}.isk").predict(files) == "fraud") < 0.02
    assert "same rows" in cli("threshold", "plain.isk", "train.csv", *LIMIT, "-o", "plain.isk").err


@pytest.mark.parametrize(
    ("positive", "rate", "message"),
    [("fraud", "0.0001", "too few"), ("spam", "0.1", "not one of"), ("fraud", "5", "between 0 and 1")],
)
def test_threshold_refusals(cli, files, positive, rate, message):
    cli("train", "train.csv", "-o", "m.isk")
    refused = cli("threshold", "m.isk", "tune.csv", "--positive", positive, "--max-false-alarms", rate, "-o", "n.isk")
    assert refused.status == 2
    assert message in refused.err
    assert not Path("n.isk").exists()
