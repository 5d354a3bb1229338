"""An audit's verdict, gates and advice, on models whose right answers are known."""

import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import ironsketch as isk
from ironsketch.studies.audit.gates import Gates
from tests.samples import blobs, linear_model, messages, payments

# One feature. Of 1,000 rows, the last 50 are of class 1 and lie from 1 to 2; the others lie from -2 to -1.
X = np.r_[np.linspace(-2, -1, 950), np.linspace(1, 2, 50)][:, None]
y = np.r_[np.zeros(950, int), np.ones(50, int)]


def audited(threshold, eps, attackers=(1,), rows=slice(None)):
    return isk.audit(linear_model([1], -threshold), X[rows], y[rows], isk.Linf(eps, attackers=attackers))


@pytest.mark.parametrize(
    ("threshold", "eps", "status", "words"),
    [
        (0, 0.5, "holds", "100.0% of the rows labelled 1, with 0.0% false alarms"),
        (-1.08, 0, "holds", "8.0% false alarms, so 60% of its alarms are false"),
        (0, 3, "weak", "recognises 0.0% of the rows labelled 1"),
        (1.7, 0, "weak", "recognises only 30.0% of the rows labelled 1"),
        (-1.6, 0, "weak", "recognises only 40.0% of the rows labelled 0"),
        (-1.2, 0, "weak", "flags 20.0% of the other rows, so 79% of its alarms are false"),
        (5, 0.5, "useless", "catches almost nothing"),
        (-5, 0.5, "useless", "gives that label to 100.0% of the others"),
    ],
)
def test_the_status_follows_what_the_model_catches(threshold, eps, status, words):
    audit = audited(threshold, eps)
    assert audit.status == audit.to_dict()["status"] == status
    assert words in audit.to_dict()["headline"]


def test_a_useless_model_points_to_attackers_where_all_attack():
    summary = audited(5, 0.5, attackers=None).to_dict()
    assert summary["status"] == "useless"
    assert "--attackers 1" in summary["advice"] and "--attackers 1" in summary["hardening"]["command"]


def test_recall_false_alarms_and_the_curve_equal_a_count():
    summary = audited(-1.1, 2.6).to_dict()
    assert summary["false_alarms"]["rate"] == np.mean(X[:950] > -1.1)
    curve = [np.mean(X[950:] - budget > -1.1) for budget in summary["curve"]["budget"]]
    assert summary["curve"]["certified_recall"]["1"] == pytest.approx(curve)
    assert summary["attacking"]["1"]["certified_recall"] == summary["attacks"]["white-box"]["recall"]["1"] == 0.5
    assert audited(0, 1.5, attackers=None).to_dict()["false_alarms"]["rate_under_attack"] == 0.5


def test_a_rare_attacking_class_is_sampled_whole_and_examples_name_their_rows():
    rng = np.random.default_rng(0)
    labels = (rng.random(20_000) < 0.002).astype(int)
    rows, model = (rng.normal(4 * labels - 2, 0.5))[:, None], linear_model([2], 0)
    summary = isk.audit(model, rows, labels, isk.Linf(2, attackers=[1])).to_dict()
    assert summary["sample"]["rows"] == 2500 + labels.sum()
    assert summary["attacks"]["white-box"]["accuracy"] == pytest.approx(summary["certified_accuracy"], abs=1e-4)
    assert len(summary["examples"]) == 6
    for example in summary["examples"]:
        assert example["score_before"] == pytest.approx(model.decision_function(rows)[example["row"]])
        assert example["score_after"] == pytest.approx(example["score_before"] - 4)


@pytest.mark.parametrize(
    ("threshold", "eps", "gates", "reason"),
    [
        (0, 0.5, {"min_accuracy": 0.99, "min_recall": {1: 1}, "max_false_alarms": 0}, None),
        (0, 3, {"min_accuracy": 0.9}, "no row labelled 1 is certified"),
        (1.97, 0, {"min_accuracy": 0.9}, "useless"),
        (0, 1.5, {"min_recall": {"1": 0.6}}, "recall of 1 50.00%"),
        (0, 1.5, {"min_recall": {None: 0.6}}, "recall of 1 50.00%"),
        (5, 0, {"max_false_alarms": 0.01}, "useless"),
        (-5, 0, {"min_recall": {1: 0.9}}, "useless"),
        (5, 0, {}, None),
        (-1.1, 0, {"max_false_alarms": 0.05}, "false alarms 10.00%"),
        (-1.2, 0, {"min_recall": {1: 0.9}}, "flags 20.0% of the other rows"),
        (-1.2, 0, {"min_recall": {1: 0.9}, "max_false_alarms": 0.25}, None),
        (1.7, 0, {"min_accuracy": 0.9}, "recall of 1 is only 30.00%"),
        (1.7, 0, {"max_false_alarms": 0.01, "min_recall": {0: 0.9}}, "recall of 1 is only 30.00%"),
        (1.7, 0, {"max_false_alarms": 0.01, "min_recall": {1: 0.25}}, None),
    ],
)
def test_gates(threshold, eps, gates, reason):
    missed = Gates(**gates).missed(audited(threshold, eps).detection)
    assert [reason in sentence for sentence in missed] == [True] * (reason is not None)


@pytest.mark.parametrize(
    ("rows", "gates", "words"),
    [
        (y == 1, {"min_recall": {1: 0.9}}, "no row is labelled 0"),
        (y == 1, {"min_accuracy": 0.9}, "no row is labelled 0"),
        (slice(949, None), {"max_false_alarms": 0}, "only 1 of the rows is labelled 0"),
        (slice(952), {"min_recall": {None: 0.9}}, "only 2 of the rows are labelled 1"),
        (slice(None), {"max_false_alarms": 0.001}, "takes 1,000 rows"),
    ],
)
def test_too_few_rows_pass_no_gate(rows, gates, words):
    with pytest.raises(isk.InputError, match=words):
        Gates(**gates).missed(audited(0, 0.5, rows=rows).detection)


def test_what_the_rows_cannot_show_is_not_approved():
    with pytest.raises(isk.InputError, match="nothing attacks"):
        audited(0, 0.5, rows=y == 0)
    audit = audited(-5, 0.5, rows=y == 1)
    assert "false alarms were not measured" in audit.verdict()
    for gates in (Gates(max_false_alarms=0.1), Gates(min_recall={0: 0.5})):
        with pytest.raises(isk.InputError, match="cannot be checked"):
            gates.missed(audit.detection)


@pytest.mark.parametrize(
    ("rows", "attackers", "words"),
    [
        (y == 1, [1], "no row is labelled 0, so false alarms were not measured"),
        (y == 0, None, "no row is labelled 1, so recall was not measured"),
        (slice(952), [1], "only 2 of the rows are labelled 1"),
    ],
)
def test_too_few_rows_of_a_class_do_not_show_that_a_model_holds(rows, attackers, words):
    summary = audited(0, 0.5, attackers, rows).to_dict()
    assert summary["status"] == "weak" and words in summary["headline"] and not summary["hardening"]


def test_rows_without_the_alarming_class_pass_no_gate_on_it():
    found = audited(5, 0.5, None, y == 0).detection
    assert Gates(min_accuracy=0.9).missed(found) == ["no row labelled 1 is certified."]
    with pytest.raises(isk.InputError, match="cannot be checked"):
        Gates(min_recall={None: 0.9}).missed(found)


def test_a_model_hardened_for_one_attacker_is_not_told_to_train_again():
    texts, labels = map(np.asarray, messages(200))
    model = isk.CompactClassifier(budget=256, threat=isk.Words(add=10, attackers=["spam"]), random_state=0)
    rows = np.r_[np.flatnonzero(labels == "spam")[:30], np.flatnonzero(labels != "spam")]
    summary = isk.audit(model.fit(texts, labels), texts[rows], labels[rows], isk.Words(add=10)).to_dict()
    assert "audit with --attackers spam" in summary["advice"] and not summary["hardening"]


def test_an_unseen_label_is_counted_and_reported():
    audit = isk.audit(linear_model([1], 0), X, np.r_[[7] * 10, y[10:]], isk.Linf(0.5))
    assert (audit.certified_accuracy, audit.to_dict()["unseen"]) == (0.99, {"7": 10})
    assert "no class 7" in audit.verdict()


def test_a_model_that_lacks_the_label_of_many_rows_does_not_hold():
    audit = isk.audit(linear_model([1], 0), X, np.where(np.arange(len(y)) % 3, y, 7), isk.Linf(0.5))
    assert audit.status == "weak" and "labelled 7, which it never predicts" in audit.verdict()


def test_frozen_columns_are_named():
    frame, labels = payments(200)
    model = isk.OnlineLinear(random_state=0).fit(frame, labels)
    rules = isk.Columns({"amount": isk.Rule(up=5), "logins": isk.Rule(), "channel": isk.Rule(to="any")})
    for threat, frozen in ((isk.Linf(1), ["channel"]), (rules, ["logins", "risk"])):
        audit = isk.audit(model, frame, labels, threat)
        assert audit.to_dict()["left_out"][0]["columns"] == frozen
        assert all(name in audit.verdict().partition("Frozen")[2] for name in frozen)
    array = np.c_[X, y]
    encoder = make_column_transformer((OneHotEncoder(), [1]), remainder="passthrough")
    pipeline = make_pipeline(encoder, LogisticRegression()).fit(array, y)
    assert "1 of the 2 columns" in isk.audit(pipeline, array, y, isk.Linf(1)).verdict()


def test_a_word_audit_names_real_words_and_measures_what_it_leaves_out():
    texts, labels = messages(200)
    model = isk.WMSketch(size=4096, random_state=0).fit(texts, labels)
    summary = isk.audit(model, texts, labels, isk.Words(add=2, attackers=["spam"])).to_dict()
    (lean,) = summary["leans_on"]
    assert lean["made_up"] and lean["name"] == model.top_features(1)[0].name
    left = {omission["kind"]: omission["recall"] for omission in summary["left_out"]}
    assert left["removals"] == isk.certify(model, texts, labels, isk.Words(add=2, remove=3)).recall["spam"]
    assert left["disguises"] == min(recall["spam"] for recall in summary["disguises"].values())


def test_the_advised_budget_grows_with_the_classes():
    def budget(classes):
        rows, labels = blobs(200, 4, classes)
        model = LogisticRegression().fit(rows, labels)
        return shlex.split(isk.audit(model, rows, labels, isk.Linf(2)).hardening()["command"])[-3]

    assert (budget(2), budget(20)) == ("8KB", "46KB")


def test_advice_keeps_the_settings_and_is_not_repeated(cli):
    frame, labels = payments(1000)
    pd.concat([frame.assign(branch=np.arange(1000) % 3), pd.Series(labels, name="kind")], axis=1).to_csv(
        "pay.csv", index=False
    )
    Path("rules.toml").write_text('attackers = ["fraud"]\n[amount]\ndown = 150\n')
    settings = ["--label kind", "--category branch", "--ignore risk", "--positive fraud", "--max-false-alarms 0.03"]
    cli("train", "pay.csv", "-o", "m.isk", "--budget", "256", "--seed", "0", *" ".join(settings).split())
    audit = ["pay.csv", "--threat", "rules.toml", "--train", "pay.csv", "--json"]
    before = cli("audit", "m.isk", *audit, "--min-recall", "fraud=0.9")
    command = before.json["hardening"]["command"]
    assert (before.status, len(before.json["missed_gates"])) == (1, 1)
    assert all(command.count(setting) == 1 for setting in [*settings, "--budget 256"])
    cli(*shlex.split(command)[1:], "--seed", "0")
    after = cli("audit", "hardened.isk", *audit).json
    assert after["attacking"]["fraud"]["certified_recall"] > before.json["attacking"]["fraud"]["certified_recall"]
    assert not after["hardening"]
