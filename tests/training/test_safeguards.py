"""What training reports, refuses and repairs."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ironsketch as isk
from ironsketch.errors import DataWarning
from tests.model import golden
from tests.samples import PAPER, blobs, messages, payments


def write_payments(name, rows=600, seed=0):
    frame, y = payments(rows, seed)
    frame.assign(label=y).to_csv(name, index=False)
    return frame, y


def test_the_confusion_counts_each_prediction_made_before_its_row_was_learned():
    X, y = blobs(60, classes=3)
    stepwise, expected = isk.OnlineLinear(**PAPER), np.zeros((3, 3), int)
    for at in range(60):
        expected[y[at], stepwise.predict(X[at : at + 1])[0] if at else 0] += 1
        stepwise.partial_fit(X[at : at + 1], y[at : at + 1], classes=range(3))
    whole = isk.OnlineLinear(**PAPER).fit(X, y)
    assert whole.model_.training["confusion"] == stepwise.model_.training["confusion"] == expected.tolist()
    assert isk.merge([whole, stepwise]).model_.training["confusion"] == (2 * expected).tolist()


def test_train_reports_recall_and_false_alarms(cli):
    write_payments("pay.csv")
    ran = cli("train", "pay.csv", "-o", "m.isk", "--seed", 0, "--json")
    (caught, missed), (alarms, passed) = isk.load("m.isk").model_.training["confusion"]
    expected = {
        "rows": caught + missed,
        "recall": caught / (caught + missed),
        "false_alarms": alarms / (alarms + passed),
    }
    assert (ran.json["by_class"]["fraud"], ran.err) == (expected, "")
    assert "false alarms" in cli("inspect", "m.isk").out


def test_train_warns_of_a_class_that_is_never_predicted(cli):
    rng = np.random.default_rng(0)
    noise = pd.DataFrame({"x": rng.normal(size=2000), "label": np.where(rng.random(2000) < 0.05, "fraud", "ok")})
    noise.to_csv("noise.csv", index=False)
    ran = cli("train", "noise.csv", "-o", "m.isk", "--seed", 0)
    assert ran.status == 0
    assert "almost never predicts 'fraud'" in ran.err
    assert "--positive fraud --max-false-alarms" in ran.err


def test_train_points_to_attackers_when_both_classes_were_hardened(cli):
    texts, y = messages()
    pd.DataFrame({"text": texts, "label": y}).to_csv("sms.csv", index=False)
    command = "train", "sms.csv", "-o", "m.isk", "--seed", 0, "--threat", "words:add=10"
    assert "--attackers spam" in cli(*command).err
    assert cli(*command, "--attackers", "spam").err == ""


def test_learning_on_from_a_file_is_partial_fit(cli):
    write_payments("old.csv")
    frame, y = write_payments("new.csv", 300, seed=1)
    cli("train", "old.csv", "-o", "old.isk", "--seed", 0)
    assert cli("train", "new.csv", "--from", "old.isk", "-o", "new.isk", "--json").json["rows"] == 900
    expected = isk.load("old.isk").partial_fit(frame, y).decision_function(frame)
    np.testing.assert_allclose(isk.load("new.isk").decision_function(frame), expected, atol=1e-9)
    assert not np.allclose(isk.load("old.isk").decision_function(frame), expected)


def test_learning_on_says_what_it_cannot_do(cli):
    frame, y = write_payments("pay.csv")
    frame.assign(label="other").to_csv("other.csv", index=False)
    frame.assign(label=y, tip=1).to_csv("wider.csv", index=False)
    cli("train", "pay.csv", "-o", "m.isk")
    cli("train", "pay.csv", "-o", "small.isk", "--budget", 64)
    for arguments, cause in [
        (["pay.csv", "--from", "small.isk"], "compact model only predicts"),
        (["pay.csv", "--from", "m.isk", "--budget", 64], "--budget does not go with --from"),
        (["other.csv", "--from", "m.isk"], "not one of the classes"),
        (["wider.csv", "--from", "m.isk"], "new column 'tip'"),
    ]:
        ran = cli("train", *arguments, "-o", "new.isk")
        assert ran.status == 2
        assert cause in ran.err


@pytest.mark.parametrize("decimals", [0, 2])
@pytest.mark.parametrize("options", [[], ["--budget", "8KB"]])
def test_measurements_are_refused_as_labels(cli, decimals, options):
    frame = payments(1000)[0]
    frame.assign(label=frame.pop("amount").round(decimals)).to_csv("pay.csv", index=False)
    ran = cli("train", "pay.csv", "-o", "m.isk", *options)
    assert ran.status == 2
    assert "look like measurements" in ran.err


def test_a_stray_mark_in_another_file_is_refused_with_its_line(cli):
    Path("a.data").write_text("31, clerk, 40, low\n52, manager, 50, high\n24, clerk, 30, low\n")
    Path("b.data").write_text("55, manager, 45, high\n29, clerk, 38, other\n22, clerk, 20, low.\n")
    ran = cli("train", "a.data", "b.data", "--label", -1, "-o", "m.isk")
    assert ran.status == 2
    assert all(part in ran.err for part in ("b.data", "line 3", "'low.' looks like 'low'"))


def test_marks_that_mean_something_keep_labels_apart():
    X = blobs(40)[0]
    assert len(isk.OnlineLinear().fit(X, ["C", "C++", "C#", ".", ","] * 8).classes_) == 5
    with pytest.raises(isk.InputError, match="looks like"):
        isk.OnlineLinear().fit(X, ["low", "high", "low;", "high"] * 10)


@pytest.mark.parametrize("kind", [isk.OnlineLinear, isk.WMSketch])
def test_one_row_a_call_learns_as_well_as_one_call(kind):
    X, y = blobs(1500, 3)
    X = X * [50, 3, 1] + [1000, 2020, 0]
    model, buffer = kind(random_state=0), np.empty((1, 3))
    for at in range(500):
        buffer[0] = X[at]
        model.partial_fit(buffer, y[at : at + 1], classes=[0, 1])
    at_once = kind(random_state=0).partial_fit(X[:500], y[:500])
    assert model.score(X[500:], y[500:]) > at_once.score(X[500:], y[500:]) - 0.02
    assert model.model_.training["rows"] == 500
    assert model._warm_up is None


@pytest.mark.parametrize("is_saved", [False, True])
def test_a_model_of_a_few_rows_does_not_keep_their_scaler(tmp_path, is_saved):
    X = np.random.default_rng(0).normal(size=(1500, 3))
    X, y = X * [50, 3, 1] + [1000, 2020, 0], X.sum(axis=1) > 0
    first, losses = np.unique(y, return_index=True)[1], []
    for seed in range(8):  # the last steps of any one run move it by a point or two
        model = isk.OnlineLinear(random_state=seed).fit(X[first], y[first])
        if is_saved:
            model.save(tmp_path / "m.isk")
            model = isk.load(tmp_path / "m.isk")
        for at in range(0, 500, 20):
            model.partial_fit(X[at : at + 20], y[at : at + 20])
        at_once = isk.OnlineLinear(random_state=seed).partial_fit(X[:500], y[:500])
        losses.append(at_once.score(X[500:], y[500:]) - model.score(X[500:], y[500:]))
    assert np.mean(losses) < 0.02


def test_known_rows_do_not_grow_a_model():
    frame, y = payments()
    model = isk.OnlineLinear().fit(frame, y)
    before = model.nbytes_
    assert model.partial_fit(frame, y).nbytes_ == before
    model.partial_fit(frame.assign(channel="post"), y)
    assert "channel=post" in dict(model.top_features(20))
    assert model.nbytes_ < 2 * before


def test_the_default_model_of_many_classes_is_small(cli):
    texts = [f"about topic{at % 30} and word{at % 7}" for at in range(300)]
    pd.DataFrame({"text": texts, "label": [f"c{at % 30}" for at in range(300)]}).to_csv("rows.csv", index=False)
    cli("train", "rows.csv", "-o", "auto.isk", "--epochs", 2)
    cli("train", "rows.csv", "-o", "exact.isk", "--epochs", 2, "--model", "linear")
    assert Path("auto.isk").stat().st_size <= 2 * Path("exact.isk").stat().st_size


def test_a_new_rate_between_calls_is_honoured():
    X, y = np.ones((1, 1)), [1]
    model = isk.OnlineLinear(l2=0, **PAPER).partial_fit(X, y, classes=[0, 1])
    model.set_params(learning_rate=2.0).partial_fit(X, y)
    assert model.coef_[0, 0] == pytest.approx(0.05 + 2.0 / (1 + np.exp(0.05)))


@pytest.mark.parametrize("change", [{"learning_rate": 0.1}, {"size": 16}, {"loss": "squared_hinge"}, {"budget": 999}])
def test_other_changes_between_calls_are_refused(change):
    X, y = blobs()
    with pytest.raises(isk.InputError, match=f"{next(iter(change))} cannot change"):
        isk.WMSketch().fit(X, y).set_params(**change).partial_fit(X, y)


def test_settings_are_never_ignored_in_silence():
    (X, y), (frame, labels) = blobs(), payments()
    for model in isk.WMSketch(size=2**18, budget="2KB"), isk.AWMSketch(active=8, budget="2KB"):
        with pytest.raises(isk.InputError, match="budget decides"):
            model.fit(X, y)
    with pytest.raises(isk.InputError, match="new column 'tip'"):
        isk.OnlineLinear().fit(frame, labels).partial_fit(frame.assign(tip=1), labels)
    model = isk.OnlineLinear().fit(X, y)
    for fitted in model.coef_, model.intercept_:
        with pytest.raises(ValueError, match="read-only"):
            fitted[0] = 0


def test_a_later_batch_may_weigh_nothing():
    X, y = blobs()
    model = isk.OnlineLinear().partial_fit(X, y)
    before = model.coef_
    assert np.array_equal(model.partial_fit(X, 1 - y, sample_weight=np.zeros(len(y))).coef_, before)


@pytest.mark.parametrize("kind", [isk.OnlineLinear, isk.CompactClassifier])
def test_one_name_may_stand_for_a_list_of_columns(kind):
    features = kind(text="channel", category="logins").fit(*payments(100)).model_.features
    assert (features.texts, features.categories) == (("channel",), ["logins"])


@pytest.mark.parametrize(
    ("broken", "message"),
    [
        ({"amount": np.nan}, "'amount' is empty"),
        ({"channel": None}, "'channel' is empty"),
        ({"channel": "W"}, "'channel' has no category"),
    ],
)
def test_predicting_warns_of_a_column_that_is_of_no_use(cli, broken, message):
    frame, y = payments()
    model = isk.OnlineLinear().fit(frame, y)
    model.save("m.isk")
    frame.assign(**broken).to_csv("rows.csv", index=False)
    assert message in cli("predict", "m.isk", "rows.csv").err
    with pytest.warns(DataWarning, match=message):
        model.predict(frame.assign(**broken))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        model.predict(pd.concat([frame.assign(**broken), frame[:1]]))
        model.predict(frame.assign(**broken)[:1])


@pytest.mark.parametrize("name", ["linear", "vector", "wm", "awm"])
def test_a_model_of_format_1_learns_on(name):
    _, X, y = golden.cases()[name]
    training = isk.load(golden.FOLDER / f"format1-{name}.isk").partial_fit(X, y).model_.training
    assert (training["rows"], np.sum(training["confusion"])) == (120, 60)
