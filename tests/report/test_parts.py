"""The parts of pages, without a browser."""

import re

import matplotlib
import numpy as np
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import ironsketch as isk
from ironsketch.report.charts import chart, picture
from ironsketch.studies.audit.changes import text_change
from tests.samples import messages


def test_the_users_matplotlib_style_changes_no_page():
    def drawn():
        return chart(lambda panels: panels[0].plot([0, 1], label="line")), picture(np.arange(64.0), 0, 64)

    expected = drawn()
    with matplotlib.rc_context({"text.usetex": True, "text.color": "white", "image.origin": "lower"}):
        assert drawn() == expected
        assert matplotlib.rcParams["text.color"] == "white"


def test_whole_words_are_marked():
    assert text_change("free freedom, free", " freedom,  free2").text == (
        ("removed", "free"),
        ("same", " freedom, "),
        ("removed", "free"),
        ("added", " free2"),
    )


def test_words_added_to_a_long_text_are_shown(tmp_path):
    texts, y = messages(60)
    model, padded = isk.OnlineLinear(random_state=0).fit(texts, y), [text + " filler" * 4000 for text in texts[:6]]
    threat = isk.Words(add=7)
    isk.audit(model, padded, y[:6], threat).to_html(tmp_path / "a.html")
    shown = re.findall("<ins>(.*?)</ins>", (tmp_path / "a.html").read_text())
    attacked = isk.attack(model, padded, y[:6], threat).X
    assert sorted(shown) == sorted(after.removeprefix(before) for before, after in zip(padded, attacked, strict=True))


def test_removed_words_are_marked_where_a_vectorizer_rewrites_the_text(tmp_path):
    texts, y = messages(60)
    texts = [f"Café {text}" for text in texts]
    model = make_pipeline(CountVectorizer(strip_accents="unicode"), LogisticRegression()).fit(texts, y)
    isk.audit(model, texts, y, isk.Words(add=2, remove=2)).to_html(tmp_path / "a.html")
    removed = re.findall("<del>(.*?)</del>", (tmp_path / "a.html").read_text())
    assert removed and set(removed) <= set(model[0].vocabulary_)
