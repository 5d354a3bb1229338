"""Hardening against typos, and against flagging long messages."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import ironsketch as isk
from ironsketch.compact import typos
from ironsketch.features.ngrams import LENGTHS
from tests.samples import messages

THREAT = isk.Typos(2, attackers=["spam"])


@pytest.fixture
def fewer_steps(monkeypatch):
    monkeypatch.setattr(typos, "_STAGE_STEPS", 15)
    monkeypatch.setattr(typos, "_FINAL_STEPS", 90)


def long_messages(rows=60):
    """Each joins fifteen ordinary ones, some of which hold a word that spam uses."""
    texts, y = messages(seed=5)
    rng = np.random.default_rng(0)
    return [" ".join(rng.choice(np.array(texts)[y == "ham"], 15)) for _ in range(rows)]


def test_a_hardened_filter_is_certified_tightly_and_lets_long_messages_pass(tmp_path):
    X, y = messages(seed=1)
    isk.CompactClassifier(budget=1024, threat=THREAT, random_state=0).fit(*messages()).save(tmp_path / "m.isk")
    model = isk.load(tmp_path / "m.isk")
    plain = isk.CompactClassifier(budget=1024, char_ngrams=True, random_state=0).fit(*messages())
    found, attacked = isk.certify(model, X, y, THREAT), isk.attack(model, X, y, THREAT)
    assert model.nbytes_ <= 1024 and model.threat == THREAT and found.clean_accuracy > 0.95
    assert found.recall["spam"] > 0.85 > isk.certify(plain, X, y, THREAT).recall["spam"]
    assert not (found.robust & attacked.success).any() and attacked.gap < 0.02
    assert {name for name, weight in model.top_features(1024) if weight < 0} <= set(LENGTHS)
    assert (model.predict(long_messages()) == "spam").mean() < 0.05
    for blank in " \n\xa0\x01\u2028\u2800":
        assert (model.predict([text + blank * 2000 for text in X[:60]]) == "spam")[y[:60] == "spam"].mean() > 0.9


def test_a_filter_hardened_against_words_lets_long_messages_pass():
    model = isk.CompactClassifier(threat=isk.Words(add=1, attackers=["spam"]), random_state=0).fit(*messages())
    assert (model.predict(long_messages()) == "spam").mean() < 0.2


@pytest.mark.parametrize("attackers", [None, ["spam"]])
def test_three_classes_and_two_text_columns_beside_others(attackers, fewer_steps):
    texts, y = messages(200)
    hours = np.random.default_rng(0).normal(size=200)
    y = np.where((y == "ham") & (hours > 0.3), "late", y)
    frame = pd.DataFrame(
        {"title": [text[:12] for text in texts], "body": texts, "hour": hours, "via": ["a", "b"] * 100}
    )
    threat = isk.Typos(1, attackers=attackers)
    model = isk.CompactClassifier(budget=1024, threat=threat, text=["title", "body"], random_state=0).fit(frame, y)
    found = isk.certify(model, frame, y, threat)
    plain = clone(model).set_params(threat=None, char_ngrams=True).fit(frame, y)
    assert (
        found.clean_accuracy > 0.9 and found.recall["spam"] > isk.certify(plain, frame, y, threat).recall["spam"] + 0.2
    )
    assert not (found.robust & isk.attack(model, frame, y, threat).success).any()


@pytest.mark.parametrize(
    "model", [isk.AWMSketch(size=256, active=256), isk.CompactClassifier(char_ngrams=False)], ids=["online", "words"]
)
def test_other_models_gain_from_hardening_too(model):
    threat = isk.Typos(1, attackers=["spam"])
    model.set_params(threat=threat, random_state=0).fit(*messages())
    assert isk.certify(model, *messages(seed=1), threat).recall["spam"] > 0.7


def test_the_command_line_trains_and_audits(cli, fewer_steps):
    pd.DataFrame(dict(zip(("text", "label"), messages(150), strict=True))).to_csv("m.csv", index=False)
    threat = "--threat", "typos:1", "--attackers", "spam"
    assert cli("train", "m.csv", "-o", "m.isk", "--budget", "512", *threat, "--json").json["char_ngrams"] == ["text"]
    audit = cli("audit", "m.isk", "m.csv", *threat, "--train", "m.csv", "--report", "m.html", "--json").json
    assert audit["status"] == "holds"
