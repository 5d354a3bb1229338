import numpy as np
import pandas as pd
import pytest

from ironsketch.kinds import choice


def write(path, *, bent, rows=1500):
    X = np.random.default_rng(0).normal(size=(rows, 3))
    signal = 1 - 2 * np.abs(X[:, 0]) if bent else X.sum(axis=1)
    labels = signal + np.random.default_rng(1).logistic(size=rows) / 4 > 0
    pd.DataFrame(X, columns=list("abc")).assign(label=labels.astype(int)).sort_values("label").to_csv(path, index=False)


@pytest.mark.parametrize(
    ("bent", "options", "kind"),
    [
        (True, [], "scorecard"),
        (False, [], "linear"),
        (True, ["--threat", "linf:0.05", "--budget", 200], "scorecard"),
        (True, ["--epochs", 2], "linear"),
        (True, ["--model", "compact"], "compact"),
    ],
)
def test_auto_picks_a_scorecard_where_it_validates_better(cli, bent, options, kind):
    write("rows.csv", bent=bent)
    facts = cli("train", "rows.csv", "-o", "model.isk", "--json", "--seed", 0, *options).json
    assert facts["model"] == kind and facts["rows"] >= 1500


def test_a_long_file_sorted_by_label_is_judged_on_a_sample(cli, monkeypatch):
    monkeypatch.setattr(choice, "_JUDGED_ROWS", 600)
    write("rows.csv", bent=True)
    assert cli("train", "rows.csv", "-o", "model.isk", "--json").json["model"] == "scorecard"


def test_no_scorecard_is_tried_on_many_classes(cli, monkeypatch):
    monkeypatch.setattr(choice, "_trial", lambda *_: pytest.fail("a trial was run"))
    X = np.random.default_rng(0).normal(size=(630, 3))
    pd.DataFrame(X, columns=list("abc")).assign(label=np.arange(630) % 21).to_csv("rows.csv", index=False)
    assert cli("train", "rows.csv", "-o", "model.isk", "--json").json["model"] == "linear"
