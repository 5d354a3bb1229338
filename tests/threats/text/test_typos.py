"""Typos against every text within one and two edits."""

import functools

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import ironsketch as isk
from ironsketch.features.featurizer import Tabular
from ironsketch.features.labels import Labels
from ironsketch.model.linear import LinearScore
from ironsketch.model.weights import Listed
from ironsketch.threats.encoded import Encoded
from ironsketch.threats.parsing import parse_threat, threat_options
from ironsketch.threats.solver import ClassPair, Plan
from ironsketch.threats.text.typo_solver import TypoSolver
from tests.samples import messages

# Letters, a space, nothing, an emoji, 18 letters, three words, two accents, three accents on a letter, Cyrillic that
# stops look-alikes from turning Latin, and a Greek capital whose lower case has another twin.
ALPHABET = "a~ \u200b😀ﷺ⑴\u0301\u0323ᾂжΗ"
PLAIN = ["", "ab", "ab ba", "aaaaaaa"]
TEXTS = [
    *PLAIN,
    "a😀b½",
    "a\u200b\u200bb\r",
    "Ηааb Ν",
    "ΗΜжΝ",
    "é\u0301a\u0323",
    "a\u0300\u0301\u0302\u0303\u0304\u0306",
    "각ﬃ",
]
READINGS = {
    "counted n-grams": {"characters": ("text",), "word_counts": True},
    "counted n-grams of few characters": {
        "characters": ("text",),
        "word_counts": True,
        "repertoire": (0, 128, 0x301, 0x302),
    },
    "n-grams": {"characters": ("text",)},
    "words": {},
    "counted pairs": {"word_pairs": True, "word_counts": True},
}


def one_edit(text, alphabet=ALPHABET):
    return {
        text[:at] + new + text[at + cut :] for at in range(len(text) + 1) for new in ["", *alphabet] for cut in (0, 1)
    }


@functools.cache
def within(text, edits):
    return pa.table({"text": [text, *(one_edit(text) if edits == 1 else set().union(*map(one_edit, one_edit(text))))]})


def distance(one, other):
    row = list(range(len(other) + 1))
    for letter in one:
        old, row = row, [row[0] + 1]
        for at, theirs in enumerate(other):
            row.append(min(row[-1] + 1, old[at + 1] + 1, old[at] + (letter != theirs)))
    return row[-1]


def radii(features, ids, weights, table, margins):
    """The radii of a table's first row, if it had these margins."""
    score = LinearScore(features, Labels.of_values(np.arange(2)), Listed(ids, weights[None], np.zeros(1)))
    solver = TypoSolver(score, isk.Typos(2), Encoded(features, table[:1]), np.ones(1, int))
    return solver.pair_radii(Plan(np.zeros(len(margins), int), ClassPair(score, 1, 0)), np.array(margins))


def check_text(features, table, edits, rng):
    rows = features.encode(table)
    ids, columns = np.unique(rows.ids, return_inverse=True)
    owners = np.repeat(np.arange(len(table)), np.diff(rows.indptr))
    is_own, is_length, sizes = np.isin(ids, rows.ids[owners == 0]), ids < 6, rng.uniform(0.5, 1, len(ids))
    designs = {
        "destroying": is_own * sizes,
        "destroying a few": is_own * sizes * (rng.random(len(ids)) < 0.2),
        "making": -1.0 * ~is_length * ~is_own,
        "lengthening": -sizes * is_length,
        "anything": rng.normal(size=len(ids)),
    }
    for name, weights in designs.items():
        scores = np.bincount(owners, weights[columns] * rows.values, len(table))
        if (worst := scores[0] - scores.min()) > 1e-9:
            (flipped,) = radii(features, ids, weights, table, [worst])
            assert flipped <= edits, (name, table[:1].to_pylist(), table.slice(scores.argmin(), 1).to_pylist())


@pytest.mark.parametrize("edits", [1, 2])
@pytest.mark.parametrize("name", READINGS)
def test_no_edits_cost_more_than_the_bound(name, edits):
    features, rng = Tabular({"text": "string"}, ("text",), {}, folding=2, **READINGS[name]), np.random.default_rng(0)
    for text in TEXTS:
        check_text(features, within(text, edits), edits, rng)


@pytest.mark.parametrize("text", [*PLAIN[1:], "a😀b½", "ab\u200b\u200bcdefgh"])
def test_it_is_exact_where_no_weight_favours_the_attacker(text):
    features = Tabular({"text": "string"}, ("text",), {}, folding=2, **READINGS["counted n-grams"])
    ids = np.setdiff1d(features.encode(pa.table({"text": [text]})).ids, [0, 1, 2]).astype(np.uint64)
    weights, texts = np.random.default_rng(0).random(len(ids)) ** 3, {text}
    for edits in (1, 2, 3):
        texts = set().union(*(one_edit(each, "~") for each in texts))
        table = pa.table({"text": [text, *texts]})
        score = LinearScore(features, Labels.of_values(np.arange(2)), Listed(ids, weights[None], np.zeros(1)))
        scores = score.values(features.encode(table))[:, 0]
        worst = scores[0] - scores.min()
        flipped, kept = radii(features, ids, weights, table, [worst, worst * 1.0001])
        assert flipped <= edits < kept
        solver = TypoSolver(score, isk.Typos(edits), Encoded(features, table[:1]), np.ones(1, int))
        attacked = solver.worst_case(np.ones(1, bool))
        assert score.values(features.encode(attacked))[0, 0] == pytest.approx(scores.min())


def test_columns_share_one_budget():
    features = Tabular({"a": "string", "b": "string"}, ("a", "b"), {}, folding=2, characters=("a",), word_counts=True)
    once = [(a, "x yz") for a in one_edit("abc", "~x ")] + [("abc", b) for b in one_edit("x yz", "~x ")]
    twice = {
        pair for a, b in once for pair in [*((e, b) for e in one_edit(a, "~x ")), *((a, e) for e in one_edit(b, "~x "))]
    }
    for edits, pairs in enumerate((once, twice), 1):
        table = pa.table(dict(zip("ab", zip(("abc", "x yz"), *pairs, strict=True), strict=True)))
        check_text(features, table, edits, np.random.default_rng(edits))


MODELS = {
    "sketch of n-grams": isk.WMSketch(size=4096, char_ngrams=True, random_state=0),
    "words": isk.OnlineLinear(random_state=0),
    "pairs": isk.OnlineLinear(word_pairs=True, random_state=0),
}


@pytest.mark.parametrize("name", MODELS)
def test_attacks_are_real_strings_within_the_budget_that_spare_certified_rows(name):
    X, y = messages()
    model, X, y = MODELS[name].fit(X, y), [*X[:40], "", "é😀"], [*y[:42]]
    for threat in (isk.Typos(1), isk.Typos(4)):
        found, attacked = isk.certify(model, X, y, threat), isk.attack(model, X, y, threat)
        assert max(map(distance, X, attacked.X)) == threat.edits
        assert not (attacked.success & found.robust).any() and not found.exact
    assert attacked.accuracy < found.clean_accuracy


def test_only_the_named_columns_of_three_classes_change():
    X, y = messages()
    frame, y = (
        pd.DataFrame({"title": X[::-1], "body": X, "hour": np.arange(len(X))}),
        np.where(np.arange(len(y)) % 5, y, "odd"),
    )
    model = isk.OnlineLinear(char_ngrams=True, text=["title", "body"], random_state=0).fit(frame, y)
    frame, y = frame[:30], y[:30]
    both, one = (isk.attack(model, frame, y, isk.Typos(3, column=column)).X for column in (None, "Body"))
    spent = np.array([list(map(distance, frame[column], both[column])) for column in ("title", "body")])
    assert spent.sum(axis=0).max() == 3 and spent.any(axis=1).all()
    assert one.title.equals(frame.title) and not one.body.equals(frame.body)
    with pytest.raises(isk.InputError, match="not among"):
        isk.certify(model, frame, y, isk.Typos(1, column="hour"))


def test_refusals_give_the_reason():
    X, y = messages()
    with pytest.raises(isk.UnsupportedError, match="vectorizer"):
        isk.certify(make_pipeline(CountVectorizer(), LogisticRegression()).fit(X, y), X, y, isk.Typos(1))
    with pytest.raises(isk.UnsupportedError, match="reads none"):
        isk.certify(isk.OnlineLinear().fit([[0], [1]], [0, 1]), [[0]], [0], isk.Typos(1))
    for edits in (-1, 1.5, 257):
        with pytest.raises(isk.InputError):
            isk.Typos(edits)


def test_the_command_line_spelling():
    assert parse_threat("typos:5", attackers=["spam"]) == isk.Typos(5, attackers="spam")
    assert threat_options(isk.Typos(2, column=["a", "b"])) == "--threat typos:2,column=a,column=b"
    assert parse_threat("typos:2,column=a,column=b") == isk.Typos(2, column=["a", "b"])
