"""Features are ranked by their effect on the score, whatever their units."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import ironsketch as isk
from ironsketch.model.file import save_model


def incomes(rows=1500):
    """The column that matters most has by far the smallest weight, and a rare category the largest."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"gain": rng.normal(0, 1e4, rows), "noise": rng.normal(0, 1e-3, rows)})
    frame["job"] = rng.choice(["clerk", "cook", "judge"], rows, p=[0.49, 0.49, 0.02])
    return frame, (frame.gain / 5e3 + 3 * (frame.job == "judge") + rng.logistic(size=rows) > 0).astype(int)


def test_the_effect_is_the_spread_of_what_a_feature_adds(cli):
    frame, y = incomes()
    frame.assign(label=y).to_csv("rows.csv", index=False)
    cli("train", "rows.csv", "-o", "m.isk", "--seed", "0")
    listed, values = cli("inspect", "m.isk", "--json").json["top_features"], pd.get_dummies(frame, prefix_sep="=")
    assert listed[0]["name"] == "gain"
    assert abs(listed[0]["weight"]) == min(abs(feature["weight"]) for feature in listed)
    for feature in listed:
        assert feature["effect"] == pytest.approx(np.std(feature["weight"] * values[feature["name"]]), rel=1e-5)


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("model", [isk.OnlineLinear(random_state=0), isk.CompactClassifier(budget=256, random_state=0)])
def test_columns_of_an_array(model, form):
    frame, y = incomes()
    assert model.fit(form(frame[["noise", "gain"]].to_numpy()), y).top_features(1)[0].name == "1"


def test_batches_add_up():
    frame, y = incomes()
    frame, model = frame.assign(gain=frame.gain + np.arange(len(y)) * 20), isk.OnlineLinear(random_state=0)
    for first in range(0, len(y), 500):
        model.partial_fit(frame[first : first + 500], y[first : first + 500], classes=[0, 1])
    gain = next(feature for feature in model.model_.score.ranked_features(9) if feature.name == "gain")
    assert gain.effect == pytest.approx(np.std(gain.weight * frame.gain), rel=1e-5)


def test_a_file_without_names_says_that_it_ranks_by_weight(cli):
    frame, y = incomes()
    save_model(isk.OnlineLinear(random_state=0).fit(frame[["gain", "noise"]], y).model_, "m.isk", names=False)
    assert "go by weight" in cli("inspect", "m.isk").out


@pytest.mark.parametrize("kind", ["wm", "awm", "linear"])
def test_words_that_always_come_together_are_all_listed(cli, kind):
    Path("together.csv").write_text("text,label\n" + "free prize,spam\nlunch today,ham\n" * 5)
    cli("train", "together.csv", "-o", "m.isk", "--model", kind, "--seed", "0")
    listed = cli("inspect", "m.isk", "--json").json["top_features"]
    favours = {feature["name"]: feature["favours"] for feature in listed}
    assert favours == {"free": "spam", "prize": "spam", "lunch": "ham", "today": "ham"}
    assert [feature["effect"] for feature in listed] == pytest.approx([abs(each["weight"]) / 2 for each in listed])
