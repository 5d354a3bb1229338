import numpy as np
import pandas as pd
import pytest

import ironsketch as isk


@pytest.fixture
def rows(tmp_path):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=600)
    texts = [" ".join(f"w{word}" for word in rng.integers(30, size=8) + 20 * label) for label in y]
    frame = pd.DataFrame({"text": texts, "label": np.array(["ham", "spam"])[y]})
    frame[:400].to_csv(tmp_path / "train.csv", index=False)
    frame[400:].to_csv(tmp_path / "test.csv", index=False)
    return frame


def test_an_ensemble_is_trained_learns_on_and_is_audited(cli, rows, tmp_path):
    facts = cli(
        "train", "train.csv", "--members", "9", "--budget", "1KB", "-o", "vote.isk", "--seed", "0", "--json"
    ).json
    assert (facts["model"], facts["members"], facts["member"], facts["rows"]) == ("ensemble", 9, "wm", 400)
    assert cli("train", "test.csv", "--from", "vote.isk", "-o", "later.isk", "--json").json["rows"] == 600
    later = isk.load(tmp_path / "vote.isk").partial_fit(rows[400:][["text"]], rows.label[400:])
    assert np.array_equal(*(each.decision_function(rows.text) for each in (later, isk.load(tmp_path / "later.isk"))))

    words = "audit", "vote.isk", "test.csv", "--threat"
    found = cli(*words, "poison:rows=2", "--train", "train.csv", "--report", "audit.html", "--json").json
    vote, single = isk.load(tmp_path / "vote.isk"), isk.WMSketch(budget="1KB", class_weight="balanced", random_state=0)
    proof = isk.certify(vote, rows.text[400:], rows.label[400:], isk.Poison(rows=2))
    assert (found["status"], found["certified_accuracy"]) == ("holds", proof.accuracy)
    caught = single.fit(rows.text[:400], rows.label[:400]).predict(rows.text[400:][rows.label == "spam"]) == "spam"
    assert found["vote"]["cost"]["spam"] == {
        "rows": len(caught),
        "single": caught.mean(),
        "vote": proof.clean_recall["spam"],
    }
    assert all(words in (tmp_path / "audit.html").read_text() for words in ("What the vote cost", "same seed"))
    assert "--members does not go" in cli("train", "test.csv", "--from", "vote.isk", "--members", 3, "-o", "x.isk").err
    assert "can never be certified against more than 4" in " ".join(cli(*words, "poison:rows=5").out.split())
    evasion = cli(*words, "words:add=1", "--json").json
    assert 0 < evasion["certified_accuracy"] <= evasion["attacks"]["white-box"]["accuracy"]


def test_a_vote_warns_of_later_rows_with_one_label(cli, rows):
    rows[rows.label == "spam"].to_csv("spam.csv", index=False)
    cli("train", "train.csv", "--members", 3, "-o", "vote.isk")
    assert "All these rows are 'spam'" in cli("train", "spam.csv", "--from", "vote.isk", "-o", "later.isk").err
    assert cli("train", "test.csv", "--from", "vote.isk", "-o", "later.isk").err == ""


def test_the_cost_of_a_vote_is_measured_against_a_model_that_weighs_the_classes_as_it_does():
    rng = np.random.default_rng(0)
    y = (rng.random(800) < 0.1).astype(int)
    X = rng.normal(size=(800, 2)) + y[:, None]
    vote = isk.Ensemble(isk.OnlineLinear(), n_members=3, random_state=0).fit(X, y)
    cost = isk.audit(vote, X, y, isk.Poison(rows=1), train=(X, y)).to_dict()["vote"]["cost"]["1"]
    plain, balanced = (
        isk.OnlineLinear(class_weight=weight, random_state=0).fit(X, y).predict(X[y == 1]).mean()
        for weight in (None, "balanced")
    )
    assert cost["single"] == balanced > plain + 0.2


def test_what_has_no_guarantee_is_refused(cli, rows):
    cli("train", "train.csv", "-o", "one.isk")
    assert "--members 201" in cli("audit", "one.isk", "test.csv", "--threat", "poison:rows=1").err
    assert "poison:rows=20" in cli("audit", "one.isk", "test.csv", "--threat", "poison:3").err
    for model in ("auto", "compact", "awm"):
        assert (
            "--members" in cli("train", "train.csv", "--model", model, "--threat", "poison:rows=1", "-o", "x.isk").err
        )
    cli("train", "train.csv", "--members", "5", "-o", "vote.isk")
    assert "one pass" in cli("train", "test.csv", "--from", "vote.isk", "--epochs", "2", "-o", "x.isk").err
    assert "ensemble model" in cli("export", "vote.isk", "-o", "vote.h").err


@pytest.mark.parametrize("cells", [("1,5", "2024-01-02"), ("1.5", "13/01/2024")])
def test_later_rows_cannot_bring_their_own_notation(cli, tmp_path, cells):
    first = pd.DataFrame({"amount": np.arange(40) / 4, "day": "2024-01-02", "label": np.arange(40) // 20})
    later = first.assign(amount=cells[0], day=cells[1])
    first.to_csv(tmp_path / "first.csv", index=False)
    later.to_csv(tmp_path / "later.csv", index=False)
    assert cli("train", "first.csv", "--members", "3", "-o", "vote.isk").status == 0
    for words in (["later.csv", "--from", "vote.isk"], ["first.csv", "later.csv", "--members", "3"]):
        assert "as 1234.5" in cli("train", *words, "-o", "x.isk").err
    with pytest.raises(isk.InputError, match="as 1234"):
        isk.load(tmp_path / "vote.isk").partial_fit(later[["amount", "day"]], later.label)
