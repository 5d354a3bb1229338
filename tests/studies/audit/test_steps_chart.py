"""The audit page of a scorecard draws its columns."""

import numpy as np
import pandas as pd
import pytest

import ironsketch as isk


@pytest.mark.filterwarnings("error")
def test_each_column_is_drawn_and_its_text_stays_text(tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"$amount$": rng.integers(0, 2, 400) * 100.0, "via": rng.choice(["<b>web", "日本"], 400)})
    y = np.where(X["$amount$"] > 0, "big", np.where(X.via == "日本", "_far", "near"))
    isk.audit(isk.Scorecard(random_state=0).fit(X, y), X, y, isk.Linf(1)).to_html(tmp_path / "page.html")
    figures = (tmp_path / "page.html").read_text("utf-8").partition("What each column adds")[2].partition("<h2>")[0]
    assert figures.count("<svg") == 2
    for text in "$amount$", "missing", "&lt;b&gt;web", "日本", " _far":
        assert f">{text}<" in figures
