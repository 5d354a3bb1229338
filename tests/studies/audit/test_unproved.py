"""An audit with no proof gives the attacks' figures, and never passes them off as a guarantee."""

import json
from types import SimpleNamespace

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression
from sklearn.tree import DecisionTreeClassifier

import ironsketch as isk
from tests.samples import blobs, messages


@pytest.fixture(scope="module")
def case():
    X, y = blobs(100, 4)
    return DecisionTreeClassifier(max_depth=3, random_state=0).fit(X, y), X, y


def certified_values(plain):
    for key, value in plain.items():
        if key.startswith("certified"):
            yield value
        elif isinstance(value, dict):
            yield from certified_values(value)


@pytest.mark.parametrize(("eps", "status"), [(1e-4, "unproved"), (2, "weak")])
def test_the_status_follows_the_attacks_and_nothing_is_certified(case, eps, status):
    model, X, y = case
    result = isk.audit(model, X, y, isk.Linf(eps), train=(X, y))
    summary = json.loads(json.dumps(result.to_dict()))
    assert (result.status, result.certified_accuracy, result.exact) == (status, None, False)
    assert set(certified_values(summary)) == {None}
    assert list(summary["attacks"]) == ["score-query", "label-query", "black-box", "class-means"]
    assert summary["attacked_accuracy"] == pytest.approx(isk.attack(model, X, y, isk.Linf(eps)).accuracy)
    assert "DecisionTreeClassifier" in result.no_proof
    assert result.no_proof in result.verdict()
    with pytest.raises(isk.UnsupportedError) as refusal:
        isk.certify(model, X, y, isk.Linf(eps))
    assert str(refusal.value) == result.no_proof


def test_a_model_that_catches_nothing_is_useless(case):
    _, X, y = case
    assert isk.audit(DummyClassifier().fit(X, y), X, y, isk.Linf(0.1, attackers=[1])).status == "useless"


def test_a_rare_class_is_attacked_in_full():
    X = np.r_[np.zeros(3000), np.linspace(1.01, 3, 20)][:, None]
    rule = SimpleNamespace(predict=lambda rows: rows[:, 0] > 1)
    classes = isk.audit(rule, X, X[:, 0] > 1, isk.Linf(0.99)).to_dict()["classes"]
    assert [classes[label]["attacked_recall"] for label in ("False", "True")] == [1, 0.5]


def test_no_gate_passes_and_no_output_speaks_of_certified_figures(cli, case, tmp_path):
    model, X, y = case
    joblib.dump(model, "tree.joblib")
    pd.DataFrame(X).add_prefix("x").assign(label=y).to_csv("rows.csv", index=False)
    audit = ["audit", "tree.joblib", "rows.csv", "--trust-pickle", "--threat", "linf:0.0001"]
    ran = cli(*audit, "--report", "audit.html")
    assert ran.status == 0
    for text in (ran.out, (tmp_path / "audit.html").read_text()):
        assert "There is no proof" in text
        assert "certified" not in text.lower().replace("cannot be certified", "")
    for gate in (["--min-accuracy", "0"], ["--min-recall", "0"], ["--max-false-alarms", "1"]):
        gated = cli(*audit, *gate)
        assert (gated.status, "passes no gate" in gated.err) == (1, True)


def test_our_own_model_is_attacked_under_a_threat_that_it_has_no_solver_for():
    texts, y = messages(80)
    model = isk.OnlineLinear(char_ngrams=True, random_state=0).fit(texts, y)
    result = isk.audit(model, texts, y, isk.Words(add=6, attackers=["spam"]), train=(texts, y))
    assert (result.status, result.certified_accuracy, result.hardening()) == ("weak", None, {})
    assert "character n-grams" in result.no_proof
    assert result.to_dict()["examples"][0]["change"].startswith("added")


def test_what_cannot_be_attacked_says_why(case):
    model, X, y = case
    for other, rows, threat, reason in [
        (object(), X, isk.Linf(1), "has none"),
        (LinearRegression().fit(X, y), X, isk.Linf(1), "amounts, not labels"),
        (RandomForestClassifier(), X, isk.Linf(1), "not fitted"),
        (model, X[:, :3], isk.Linf(1), "3 features"),
        (model, X, isk.Words(add=1), "reads none"),
        (model, X, isk.Linf(1, bounds=(0, 1)), "outside the bounds"),
    ]:
        with pytest.raises(isk.InputError, match=reason):
            isk.audit(other, rows, y, threat)
    with pytest.raises(isk.UnsupportedError, match="Try ScoreQuery"):
        isk.attack(model, X, y, isk.Linf(1), isk.WhiteBox())


def test_scores_in_another_order_than_the_labels_are_not_trusted(case):
    model, X, y = case
    backwards = SimpleNamespace(predict=model.predict, predict_proba=lambda rows: model.predict_proba(rows)[:, ::-1])
    with pytest.warns(isk.DataWarning, match="only its labels"):
        assert isk.attack(backwards, X, y, isk.Linf(2)).accuracy < 0.5


def test_a_search_narrows_the_gap_that_a_bound_leaves():
    texts, y = messages(60)
    model = isk.WMSketch(size=32, char_ngrams=True, random_state=0).fit(texts, y)
    summary = isk.audit(model, texts, y, isk.Typos(2)).to_dict()
    alone, both = (summary["attacks"][name]["accuracy"] for name in ("white-box", "white-box, then score-query"))
    assert summary["certified_accuracy"] <= both < alone
    assert summary["gap"] == pytest.approx(both - summary["certified_accuracy"])
