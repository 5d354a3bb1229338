"""What is shown points to the class that the model detects, wherever that class sorts."""

import io

import numpy as np
import pandas as pd
import pytest

import ironsketch as isk
from ironsketch.cli.options import share


@pytest.fixture
def rows(tmp_path):
    amount = np.random.default_rng(0).normal(size=400)
    frame = pd.DataFrame({"amount": amount, "label": np.where(amount > -0.5, "fraud", "ok")})
    frame.to_csv(tmp_path / "rows.csv", index=False)
    return frame


@pytest.mark.parametrize("naming", [("--positive", "fraud"), ("--threat", "linf:0.01", "--attackers", "fraud")])
def test_points_reasons_and_recall_are_those_of_the_named_class(cli, rows, naming):
    cli("train", "rows.csv", "-o", "m.isk", "--model", "scorecard", "--seed", 0, *naming)
    assert "A total above 0 means fraud" in cli("inspect", "m.isk").out
    for options, sign in ((), 1), (("--positive", "ok"), -1):
        points = cli("inspect", "m.isk", "--json", *options).json["points"]
        lowest, *_, highest, _gap = (points["base"][0] + line["points"][0] for line in points["columns"][0]["lines"])
        assert sign * lowest < 0 < sign * highest

    def predicted(*options):
        ran = cli("predict", "m.isk", "rows.csv", "--scores", "--explain", 1, "--column-names", *options)
        assert "point to fraud" in ran.err
        return pd.read_csv(io.StringIO(ran.out), sep="\t")

    lines, model = predicted(), isk.load("m.isk")
    totals = lines.contribution_1.fillna(0) + lines.contribution_2.fillna(0)
    assert ((totals > 0) == (lines.label == "fraud")).all()
    np.testing.assert_allclose(lines.score, model.decision_function(rows[["amount"]]), atol=1e-6)
    np.testing.assert_allclose(predicted("--positive", "fraud").score, totals, atol=1e-3)
    np.testing.assert_allclose([sum(dict(row).values()) for row in model.explain(rows[["amount"]])], totals, atol=1e-3)
    evaluated = cli("evaluate", "m.isk", "rows.csv", "--json")
    assert evaluated.json["positive"] == "fraud"  # although it is the commoner
    assert "If these are the same rows" in evaluated.err


def test_a_weight_is_turned_too(cli, rows):
    cli("train", "rows.csv", "-o", "m.isk", "--model", "linear", "--positive", "fraud")
    (feature,) = cli("inspect", "m.isk", "--json").json["top_features"]
    assert feature["weight"] == -isk.load("m.isk").coef_[0, 0] > 0 and feature["favours"] == "fraud"


def test_a_percentage_is_the_same_number_as_its_share():
    assert [share(text) for text in ("0.7%", "2 %", "0.02")] == [0.007, 0.02, 0.02]
