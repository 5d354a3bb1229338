"""The pages as headless Chromium builds them, with markup in every place that a user's text can reach."""

import json
import os
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import pytest

import ironsketch as isk
from tests.samples import blobs, messages, payments

MARKUP = "<img src=x onerror=alert(1)><script>document.title='x'</script>$\\bad{$"


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def count(self, name):
        return sum(tag == name for tag, _ in self.tags)


def built(path):
    """The page as a browser builds it; where there is none, as it was written."""
    browser = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not browser:
        return path.read_text("utf-8")
    flags = [
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
    ]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [browser, *flags, f"--user-data-dir={path.parent / 'profile'}", "--dump-dom", path.as_uri()]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout


def opened(path):
    page = Page(built(path))
    assert page.count("svg")
    assert not page.count("script")
    for _, attributes in page.tags:
        assert "onerror" not in attributes
        assert all(
            attributes.get(name, "#").startswith(("#", "data:image/png")) for name in ("src", "href", "xlink:href")
        )
    return page


def test_text_audit(tmp_path):
    texts, y = messages(100)
    texts, y = [f"{MARKUP} {text}" for text in texts], np.where(y == "spam", MARKUP, y)
    audit = isk.audit(
        isk.WMSketch(size=64, random_state=0).fit(texts, y), texts, y, isk.Words(add=3, remove=2), train=(texts, y)
    )
    audit.to_html(tmp_path / "a.html")
    page = opened(tmp_path / "a.html")
    assert page.count("ins") and page.count("del")
    assert f"{MARKUP} is now taken for ham" in page.text
    assert "removing words alone" in page.text
    assert "ironsketch train" in page.text
    assert Page(audit._repr_html_()).tags[0][1]["srcdoc"] == (tmp_path / "a.html").read_text()


def test_table_audit(tmp_path):
    frame, y = payments(200)
    frame = frame.rename(columns={"amount": MARKUP}).replace({"shop": MARKUP})
    threat = isk.Columns({MARKUP: isk.Rule(down=50, up=50), "channel": isk.Rule(to=[MARKUP])})
    isk.audit(isk.OnlineLinear(random_state=0).fit(frame, y), frame, y, threat).to_html(tmp_path / "a.html")
    assert f"web → {MARKUP}" in opened(tmp_path / "a.html").text


def test_image_audit(digits, tmp_path):
    X, y, threat = digits[0][:300], digits[1][:300], isk.Linf(0.1, bounds=(0, 1))
    model = isk.WMSketch(size=64, random_state=0).fit(X, y)
    audit, certificate = isk.audit(model, X, y, threat, train=(X, y)), isk.certify(model, X, y, threat)
    audit.to_html(tmp_path / "a.html")
    summary = json.loads(json.dumps(audit.to_dict(), allow_nan=False))
    assert opened(tmp_path / "a.html").count("img") == 19
    assert (summary["certified_accuracy"], summary["clean_accuracy"]) == (
        certificate.accuracy,
        certificate.clean_accuracy,
    )
    assert len(summary["attacks"]) == 6
    assert min(attack["accuracy"] for attack in summary["attacks"].values()) == certificate.accuracy


def test_rbf_audit_shows_the_gap_and_intervals_are_wilsons(tmp_path):
    from scipy.stats import binomtest

    X, y = blobs(100, 3, 3)
    audit = isk.audit(isk.PrototypeClassifier(n_prototypes=9, random_state=0).fit(X, y), X, y, isk.L2(0.5))
    audit.to_html(tmp_path / "a.html")
    assert "The best attack left" in opened(tmp_path / "a.html").text
    wilson = binomtest(round(100 * audit.certified_accuracy), 100).proportion_ci(method="wilson")
    assert audit.to_dict()["certified_accuracy_interval"] == pytest.approx(list(wilson))


def test_reproduction_page(tmp_path):
    isk.reproduce(sizes=[8, 16], depths=[2], n_seeds=3).to_html(tmp_path / "r.html")
    page = opened(tmp_path / "r.html")
    assert (page.count("img"), page.count("svg")) == (7, 5)


def test_geometry_page(cli, tmp_path):
    X, y = blobs(200, 4, 3)
    np.savez("rows.npz", X=X, y=np.array(["a", "b", MARKUP])[y])
    summary = cli("geometry", "rows.npz", "--threat", "l2:0.5", "--report", "g.html", "--json").json
    assert len(summary["pairs"]) == 3
    assert MARKUP in opened(tmp_path / "g.html").text
