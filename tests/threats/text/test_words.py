"""Word certificates against a search over real strings, through the real tokenizer."""

import itertools
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import ironsketch as isk
from tests.samples import messages

TEXTS, Y = messages()
VOCABULARY = sorted({word for text in TEXTS for word in re.findall(r"\w+", text.lower())})
STRINGS = VOCABULARY + [f"junk{number}" for number in range(3000)]


def words_of(text):
    return re.findall(r"\w+", text.lower())


def truly_robust(model, text, label, add, remove):
    """Try every removal, each followed by greedy additions, which are the best ones for a sum over words."""
    words, rival_sign = words_of(text), -1 if label == model.classes_[1] else 1
    single = rival_sign * model.decision_function(STRINGS)
    ranked = np.argsort(-single, kind="stable")
    useful = [STRINGS[at] for _, equals in itertools.groupby(ranked, single.round(9).item) for at in list(equals)[:4]][
        :40
    ]
    removals = [set(gone) for size in range(remove + 1) for gone in itertools.combinations(set(words), size)]
    texts = np.array([" ".join(word for word in words if word not in gone) for gone in removals], object)
    for _ in range(add):
        longer = np.array([[f"{text} {word}" for word in ["", *useful]] for text in texts], object)
        best = (rival_sign * model.decision_function(longer.ravel().tolist())).reshape(longer.shape).argmax(axis=1)
        texts = longer[np.arange(len(texts)), best]
    return (model.predict(texts.tolist()) == label).all()


def logistic(vectorizer):
    return make_pipeline(vectorizer, LogisticRegression())


EXACT = {
    "exact": isk.OnlineLinear(l2=0.01, random_state=0),
    "counts": isk.OnlineLinear(l2=0.01, word_counts=True, random_state=0),
    "one cell": isk.WMSketch(size=1, random_state=0),
    "sketch": isk.WMSketch(size=32, l2=0.01, random_state=0),
    "two rows": isk.WMSketch(size=12, depth=2, l2=0.01, random_state=0),
    "median": isk.WMSketch(size=12, depth=3, mode="recovery", l2=0.01, random_state=0),
    "active": isk.AWMSketch(size=8, active=6, l2=0.01, random_state=0),
    "compact": isk.CompactClassifier(budget=56, random_state=0),
    "CountVectorizer": logistic(CountVectorizer()),
    "binary": logistic(CountVectorizer(binary=True, stop_words=["the"])),
}
HASHED = {
    "signed": logistic(HashingVectorizer(n_features=16, norm=None)),
    "buckets": logistic(HashingVectorizer(n_features=16, norm=None, binary=True)),
}


@pytest.mark.parametrize("name", EXACT | HASHED)
def test_certificates_equal_the_search_and_attacks_are_real_text(name):
    model, texts, y = (EXACT | HASHED)[name].fit(TEXTS, Y), TEXTS[:12], Y[:12]
    for add, remove in [(1, 0), (2, 0), (0, 2), (1, 1), (1, 2)]:
        threat = isk.Words(add=add, remove=remove)
        certificate, attack = isk.certify(model, texts, y, threat), isk.attack(model, texts, y, threat)
        truth = np.array([truly_robust(model, text, label, add, remove) for text, label in zip(texts, y, strict=True)])
        assert not (certificate.robust & ~truth).any()
        assert certificate.exact or (name in HASHED and remove)
        if certificate.exact:
            assert np.array_equal(certificate.robust, truth)
            assert np.array_equal(model.predict(attack.X) == y, truth)
        for before, after in zip(map(words_of, texts), map(words_of, attack.X), strict=True):
            gone = set(before) - set(after)
            assert len(gone) <= remove
            assert len(after) - sum(word not in gone for word in before) <= add


@pytest.mark.parametrize("name", ["exact", "sketch", "active"])
@pytest.mark.parametrize("threat", [isk.Words(add=2), isk.Words(remove=1), isk.Words(add=3, remove=2)])
def test_radii_give_the_whole_curve(name, threat):
    model = EXACT[name].fit(TEXTS, Y)
    radius = isk.certify(model, TEXTS, Y, threat).radius
    for budget in range(7):
        assert np.array_equal(radius > budget, ~isk.attack(model, TEXTS, Y, threat.with_budget(budget)).success)


def test_unseen_strings_reach_every_bucket():
    model, threat = isk.WMSketch(size=4096, random_state=0).fit(TEXTS, Y), isk.Words(add=6, attackers=["spam"])
    attack = isk.attack(model, pd.Series(TEXTS), Y, threat)
    assert isinstance(attack.X, pd.Series)
    assert set(words_of(" ".join(attack.X))) - set(VOCABULARY)
    assert attack.gap == 0


def test_three_classes_in_a_table():
    y = np.where(["call" in text for text in TEXTS], "call", Y)
    frame = pd.DataFrame({"size": np.arange(400) % 7, "text": TEXTS})
    model, threat = (
        isk.WMSketch(size=256, l2=0.003, random_state=0).fit(frame, y),
        isk.Words(add=1, remove=1, attackers=["spam"]),
    )
    certificate, attack = isk.certify(model, frame, y, threat), isk.attack(model, frame, y, threat)
    assert certificate.exact
    assert np.array_equal(model.predict(attack.X) == y, certificate.robust)


def test_a_deep_sketch_gets_a_sound_bound():
    model, threat = isk.WMSketch(size=4096, depth=4, l2=0.01, random_state=0).fit(TEXTS, Y), isk.Words(add=2)
    certificate = isk.certify(model, TEXTS, Y, threat)
    assert not certificate.exact
    assert certificate.robust.any()
    assert not (isk.attack(model, TEXTS, Y, threat).success & certificate.robust).any()


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (logistic(TfidfVectorizer(analyzer="char")), "not words"),
        (logistic(CountVectorizer(token_pattern="[^,]+")), "token_pattern"),
    ],
)
def test_no_guarantee_is_given_where_none_holds(model, reason):
    with pytest.raises(isk.UnsupportedError, match=reason):
        isk.certify(model.fit(TEXTS, Y), TEXTS, Y, isk.Words(add=1))


def test_a_word_that_does_not_spell_itself_can_still_be_added():
    bold = "𝐅𝐑𝐄𝐄"
    model = logistic(CountVectorizer(strip_accents="unicode")).fit([f"{bold} {bold}", "hello now"] * 20, [1, 0] * 20)
    assert model.predict([f"hello now {bold} {bold} {bold}"]) == [1]
    assert not isk.certify(model, ["hello now"], [0], isk.Words(add=3)).robust.any()
