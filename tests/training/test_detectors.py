"""Training for a rare class: what it warns of, how classes count, and whether the probabilities are right."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ironsketch as isk


def rare(rows, seed=0, share=0.03, shift=1.0):
    rng = np.random.default_rng(seed)
    is_fraud = rng.random(rows) < share
    return pd.DataFrame({"x": rng.normal(shift * is_fraud), "label": np.where(is_fraud, "fraud", "ok")})


def topics(rows, seed, classes=40):
    """Each text has three words of its class's 30, and five of any class's."""
    rng = np.random.default_rng(seed)
    y = rng.integers(classes, size=rows)
    words = np.c_[30 * y[:, None] + rng.integers(30, size=(rows, 3)), rng.integers(30 * classes, size=(rows, 5))]
    return [" ".join(f"w{word}" for word in row) for row in words], np.char.add("topic", y.astype(str))


def test_train_warns_of_many_false_alarms_with_the_limit_that_an_audit_advises(cli):
    rare(3000).to_csv("rows.csv", index=False)
    threat = "--threat", "linf:0.1", "--attackers", "fraud"
    warning = cli("train", "rows.csv", "-o", "m.isk", "--seed", 0, *threat).err
    assert "of its alarms are false" in warning and "--positive fraud --max-false-alarms 0.1" in warning
    assert "--max-false-alarms 0.1" in cli("train", "rows.csv", "-o", "plain.isk", "--seed", 0).err
    assert "--max-false-alarms 0.1" in cli("audit", "plain.isk", "rows.csv", *threat).out


def test_a_limit_that_drowns_the_other_class_is_to_be_lowered(cli):
    rare(1000).to_csv("rows.csv", index=False)
    limit = "--positive", "fraud", "--max-false-alarms", 0.95
    assert "Lower --max-false-alarms" in cli("train", "rows.csv", "-o", "m.isk", "--model", "linear", *limit).err


def test_learning_on_from_another_mix_of_labels_is_pointed_out(cli):
    for name, rows in {"old": rare(2000, shift=4), "same": rare(500, 1, shift=4), "frauds": rare(99, 2, 1, 4)}.items():
        rows.to_csv(f"{name}.csv", index=False)
    cli("train", "old.csv", "-o", "m.isk", "--seed", 0)
    assert cli("train", "same.csv", "--from", "m.isk", "-o", "n.isk").err == ""
    refused = cli("train", "frauds.csv", "--from", "m.isk", "-o", "none.isk")
    assert refused.status == 2 and "'fraud' is 100.0% of these rows" in refused.err and not Path("none.isk").exists()
    mixed = cli("train", "frauds.csv", "same.csv", "--from", "m.isk", "-o", "n.isk", "--json")
    assert mixed.status == 0 and "moves the threshold" in mixed.err
    new = pd.concat(map(pd.read_csv, ["frauds.csv", "same.csv"])).label.value_counts()
    assert {label: each["rows"] for label, each in mixed.json["by_class"].items()} == new.to_dict()


def test_threshold_knows_the_training_rows_of_a_model_that_held_some_out(cli):
    rare(1000, shift=4).to_csv("rows.csv", index=False)
    limit = "--positive", "fraud", "--max-false-alarms", 0.05
    cli("train", "rows.csv", "-o", "m.isk", "--model", "linear", *limit)
    assert "learned from 1,000 rows too" in cli("threshold", "m.isk", "rows.csv", "-o", "m.isk", *limit).err


def test_an_online_model_under_a_threat_counts_its_classes_alike():
    rows, threat = rare(3000, shift=2), isk.Linf(0.3, attackers=["fraud"])

    def recall(**settings):
        model = isk.AWMSketch(budget=512, threat=threat, random_state=0, **settings).fit(rows[["x"]], rows.label)
        return isk.certify(model, rows[["x"]], rows.label, threat).recall["fraud"]

    assert recall() == recall(class_weight="balanced") > 0.6 > recall(class_weight={})


def test_probabilities_for_a_small_set_of_texts_match_how_often_they_are_right(cli):
    (texts, y), (new, truth) = topics(2000, 0), topics(3000, 1)
    pd.DataFrame({"text": texts, "label": y}).to_csv("rows.csv", index=False)
    cli("train", "rows.csv", "-o", "m.isk", "--model", "linear", "--seed", 0)
    for model in isk.OnlineLinear(random_state=0).fit(texts, y), isk.load("m.isk"):
        assert model.predict_proba(new).max(axis=1).mean() == pytest.approx(model.score(new, truth), abs=0.04)
    assert hasattr(isk.merge([model, model]), "predict_proba")


def test_a_sweep_counts_test_labels_that_training_never_saw_as_errors(cli):
    rows, test = rare(400, share=0.3, shift=20), rare(200, 1, 0.3, 20)
    test.loc[:19, "label"] = "other"
    rows.to_csv("rows.csv", index=False), test.to_csv("test.csv", index=False)
    options = "--threat", "linf:0.1", "--budgets", 256, "--models", "wm", "--n-seeds", 1
    assert "20 held-out rows have a label" in cli("sweep", "rows.csv", "--test", "test.csv", *options).out
    found = isk.sweep(rows[["x"]], rows.label, isk.Linf(0.1), budgets=256, models="wm", test=(test[["x"]], test.label))
    assert found.to_dict()["best"]["clean_accuracy"] == 0.9


def test_calibrating_on_texts_keeps_a_rare_label_its_share():
    texts, y = topics(12_000, 0)
    model = isk.OnlineLinear(random_state=0).fit(texts[:8000], y[:8000] == "topic0")
    assert model.predict_proba(texts[8000:])[:, 1].mean() == pytest.approx(np.mean(y[8000:] == "topic0"), rel=0.2)
