from pathlib import Path

import numpy as np
import pandas as pd

import ironsketch as isk
from tests.samples import blobs, linear_model, payments


def test_the_command_agrees_with_python_over_several_files(cli):
    model = isk.OnlineLinear(random_state=0).fit(*payments())
    model.save("m.isk")
    frame, y = payments(seed=1)
    y = np.where(np.arange(len(y)) >= 595, "<b>\x1b[2J", y)
    frame.assign(label=y)[:300].to_csv("a.csv", index=False)
    frame.assign(label=y)[300:].to_csv("b.csv", index=False)
    found, expected = cli("evaluate", "m.isk", "a.csv", "b.csv", "--json").json, isk.evaluate(model, frame, y).to_dict()
    assert (found["positive"], found["unseen_labels"]) == ("fraud", {"<b>\x1b[2J": 5})
    for name in ("verdict", "classes", "confusion", "auc", "average_precision"):
        assert found[name] == expected[name]
    ran = cli("evaluate", "m.isk", "a.csv", "b.csv", "--positive", "ok", "--report", "page.html")
    page = Path("page.html").read_text()
    for text in ("rows labelled ok", "training never saw"):
        assert text in ran.out
        assert text in page
    assert "\x1b" not in ran.out
    assert "<b>" not in page
    assert "Calibration" in page


def test_many_classes_list_the_weakest_and_the_commonest_mistakes(cli):
    X, y = blobs(600, classes=15)
    pd.DataFrame(X).add_prefix("x").assign(label=y).to_csv("rows.csv", index=False)
    cli("train", "rows.csv", "-o", "m.isk", "--seed", "0")
    out = cli("evaluate", "m.isk", "rows.csv", "--report", "page.html").out
    assert all(text in out for text in ("and 5 with higher recall", "mistaken for", "rows answered"))
    assert "The other 5" in Path("page.html").read_text()


def test_high_accuracy_does_not_hide_a_model_that_catches_nothing():
    rng = np.random.default_rng(0)
    y = (rng.random(3000) < 0.05).astype(int)
    X = rng.normal(size=(3000, 2)) + np.outer(y, [1, 0])
    ranks, guesses = (isk.evaluate(linear_model(weights, -9), X, y).to_dict() for weights in ([1, 0], [0, 1]))
    assert "catches 0 of" in ranks["verdict"]
    assert "misses all" in ranks["findings"][0]
    assert "lower threshold would help" in ranks["findings"][1]
    assert "no threshold will mend it" in guesses["findings"][1]
    assert "probabilities are too low" in ranks["findings"][2]


def test_a_model_that_flags_at_random_is_called_so():
    rng = np.random.default_rng(0)
    found = isk.evaluate(linear_model([1], -0.1), rng.normal(size=(3000, 1)), (rng.random(3000) < 0.1).astype(int))
    assert all(text in " ".join(found.to_dict()["findings"]) for text in ("chance", "Most of its alarms are false"))


def test_a_column_that_is_empty_in_the_test_file_is_pointed_out(cli):
    frame, y = payments()
    isk.OnlineLinear(random_state=0).fit(frame, y).save("m.isk")
    frame.assign(amount=np.nan, label=y).to_csv("rows.csv", index=False)
    assert "'amount' is empty" in cli("evaluate", "m.isk", "rows.csv").err
