"""The disguises that an audit tries, and how it shows a changed text."""

import numpy as np
import pandas as pd

import ironsketch as isk
from ironsketch.studies.audit.changes import text_change
from ironsketch.threats.text.disguises import RESPELLINGS, padded, pasted
from tests.samples import messages

TEXTS, LABELS = messages(200)
SPAM, HAM = ([text for text, label in zip(TEXTS, LABELS, strict=True) if label == kind] for kind in ("spam", "ham"))


def test_each_recall_is_that_of_the_real_predictor(tmp_path):
    model = isk.OnlineLinear(random_state=0).fit(TEXTS, LABELS)
    audit = isk.audit(model, TEXTS, LABELS, isk.Words(add=1, attackers=["spam"]))
    disguised = {name: list(map(respell, SPAM)) for name, respell in RESPELLINGS.items()}
    disguised |= {"none": SPAM, "padding": list(map(padded, SPAM)), "pasted ordinary text": pasted(SPAM, HAM)}
    expected = {name: np.mean(model.predict(texts) == "spam") for name, texts in disguised.items()}
    assert audit.to_dict()["disguises"] == {name: {"spam": recall} for name, recall in expected.items()}
    assert expected["invisible characters"] == expected["none"] > expected["dots"]
    assert f"leaves a recall of {min(expected.values()):.1%} for spam" in audit.verdict()
    audit.to_html(tmp_path / "page.html")
    assert "These are attacks, not proof." in (tmp_path / "page.html").read_text()


def test_the_verdict_says_that_padding_beats_a_weight_against_length():
    threat = isk.Typos(1, attackers=["spam"])
    model = isk.CompactClassifier(budget=256, threat=threat, random_state=0).fit(TEXTS, LABELS)
    assert "the worst of those tried, padding, leaves" in isk.audit(model, TEXTS, LABELS, threat).verdict()


def test_the_headline_of_a_model_that_holds_says_that_a_disguise_beats_it():
    threat = isk.Words(add=1, attackers=["spam"])
    model = isk.CompactClassifier(budget=256, threat=threat, random_state=0).fit(TEXTS, LABELS)
    summary = isk.audit(model, TEXTS, LABELS, threat).to_dict()
    worst = min(by["spam"] for by in summary["disguises"].values())
    assert summary["status"] == "holds"
    assert summary["headline"].endswith(f"But a disguise outside this threat leaves it only {worst:.1%} of spam.")


def test_only_text_is_disguised_and_only_where_the_threat_reaches():
    frame = pd.DataFrame({"size": np.arange(200) % 7, "note": "see you soon", "text": TEXTS})
    model = isk.OnlineLinear(text=["note", "text"], random_state=0).fit(frame, LABELS)

    def recalls(threat):
        return {name: by["spam"] for name, by in isk.audit(model, frame, LABELS, threat).to_dict()["disguises"].items()}

    assert recalls(isk.Words(add=1, column="note"))["dots"] > recalls(isk.Linf(1))["dots"]
    numbers = isk.OnlineLinear(random_state=0).fit(frame[["size"]], LABELS)
    assert isk.audit(numbers, frame[["size"]], LABELS, isk.Linf(1)).to_dict()["disguises"] == {}


def test_changes_inside_a_text_are_marked_where_they_fall():
    before = "you have won a free prize so call this number now to claim it"
    change = text_change(before, before.replace("free", "fr~e").replace("now", "mum now"))
    assert change.describe() == "removed free; added fr~e mum"
    rng = np.random.default_rng(0)
    for _ in range(200):
        old, new = (" ".join(rng.choice(list("abc"), rng.integers(0, 20))) for _ in range(2))
        pieces = text_change(old, new).text
        assert "".join(text for kind, text in pieces if kind != "added") == old
        assert "".join(text for kind, text in pieces if kind != "removed") == new
