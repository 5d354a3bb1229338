"""Words through tf-idf and normalised hashing, against every edit replayed through the pipeline's own predict."""

import itertools
import os
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer, TfidfTransformer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler

import ironsketch as isk
from ironsketch.features.weighted_text import Weighting
from ironsketch.features.words import FRESH_BLOCK, fresh_word
from ironsketch.interop.vectorizers import Vocabulary
from ironsketch.threats.text.knapsack import addition_gain, empty_terms

WORDS = ["win", "cash", "prize", "lunch", "home", "later", "the"]
SEEDS = range(int(os.environ.get("FUZZ_SEEDS", "1")))
TIGHT = {
    "plain": [TfidfVectorizer()],
    "sublinear": [TfidfVectorizer(sublinear_tf=True, stop_words="english")],
    "binary": [TfidfVectorizer(binary=True)],
    "l1": [TfidfVectorizer(norm="l1")],
    "l1 sublinear": [TfidfVectorizer(norm="l1", sublinear_tf=True, use_idf=False)],
    "no norm": [TfidfVectorizer(norm=None, sublinear_tf=True)],
    "float32": [TfidfVectorizer(dtype=np.float32)],
    "transformer": [CountVectorizer(), TfidfTransformer(smooth_idf=False), TruncatedSVD(4, random_state=0)],
    "normalizer": [CountVectorizer(), Normalizer()],
}
HASHED = {
    "default": [HashingVectorizer(n_features=4)],
    "l1": [HashingVectorizer(n_features=4, norm="l1")],
    "binary": [HashingVectorizer(n_features=4, binary=True)],
    "idf": [HashingVectorizer(n_features=4), TfidfTransformer()],
    "sublinear": [
        HashingVectorizer(n_features=8, norm=None, alternate_sign=False),
        TfidfTransformer(sublinear_tf=True),
    ],
}
NGRAMS = {
    "pairs": [TfidfVectorizer(ngram_range=(1, 2), stop_words=["the"])],
    "no words": [TfidfVectorizer(ngram_range=(2, 3), sublinear_tf=True)],
    "counts": [CountVectorizer(ngram_range=(1, 2))],
    "hashed": [HashingVectorizer(n_features=4, ngram_range=(1, 2))],
}


def corpus(rng, rows, classes):
    y = np.arange(rows) % classes
    odds = rng.dirichlet(np.full(len(WORDS), 0.7), classes) * 0.9 + 0.1 / len(WORDS)
    return [" ".join(rng.choice(WORDS, rng.integers(0, 7), p=odds[code])) for code in y], y


def fitted(steps, rng, classes):
    """A pipeline with a random intercept, since its sign decides the kind of proof, and rows that it gets right."""
    model = make_pipeline(*steps, RidgeClassifier(alpha=0.1)).fit(*corpus(rng, 90, classes))
    model[-1].intercept_ = model[-1].intercept_ + rng.normal(0, 0.5, np.shape(model[-1].intercept_))
    texts = corpus(rng, 12, classes)[0]
    return model, texts, model.predict(texts)


def words_to_add(model):
    """The vocabulary and an unknown word; for a hasher, a word for each bucket and sign."""
    if not isinstance(model[0], HashingVectorizer):
        return [*WORDS, "unknown"]
    words = [f"w{number}" for number in range(200)]
    hashed = HashingVectorizer(n_features=model[0].n_features, alternate_sign=model[0].alternate_sign).transform(words)
    return list(dict(zip(zip(hashed.indices, hashed.data, strict=True), words, strict=True)).values())


def edits(text, words, add, remove, *, anywhere=False):
    tokens, found = text.split(), set()
    for count in range(remove + 1):
        for doomed in itertools.combinations(set(tokens), count):
            found.add(tuple(token for token in tokens if token not in doomed))
    for _ in range(add):
        grown = ((*one[:at], word, *one[at:]) for one in found for word in words for at in range(len(one) + 1))
        found |= set(grown) if anywhere else {tuple(sorted((*one, word))) for one in found for word in words}
    return list(map(" ".join, found))


def survivors(predict, texts, y, words, threat, *, anywhere=False):
    variants = [edits(text, words, threat.add, threat.remove, anywhere=anywhere) for text in texts]
    rows = np.repeat(np.arange(len(texts)), list(map(len, variants)))
    wrong = predict(rows, [text for listed in variants for text in listed]) != y[rows]
    return np.bincount(rows, wrong) == 0


def is_legal(before, after, threat):
    old, new = Counter(before.split()), Counter(after.split())
    removed = [word for word in old if new[word] < old[word]]
    added = (new - old).total() + sum(new[word] for word in removed)
    return len(removed) <= threat.remove and added <= threat.add


def compare(steps, seed, threats, *, anywhere=False):
    """How many rows survive every edit, how many of them are certified, and how many survive the attack."""
    counts = np.zeros(3, int)
    for classes, threat in itertools.product((2, 3), threats):
        rng = np.random.default_rng([seed, classes, threat.add, threat.remove])
        model, texts, y = fitted(steps, rng, classes)
        certificate, attack = isk.certify(model, texts, y, threat), isk.attack(model, texts, y, threat)
        for budget in range(threat.budget, 0, -1):
            smaller = threat.with_budget(budget)
            predict, words = (lambda _, variants, model=model: model.predict(variants)), words_to_add(model)
            truth = survivors(predict, texts, y, words, smaller, anywhere=anywhere)
            assert not (certificate.radius > budget)[~truth].any()
            counts += np.array([truth.sum(), certificate.robust.sum(), (~attack.success).sum()]) * (smaller == threat)
        assert all(map(is_legal, texts, attack.X, itertools.repeat(threat)))
        assert not certificate.exact or (attack.success == ~certificate.robust).all()
    return counts


THREATS = [isk.Words(add=1), isk.Words(add=3), isk.Words(remove=2), isk.Words(add=2, remove=1)]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", TIGHT)
def test_the_bound_and_the_attack_meet_brute_force(name, seed):
    true, certified, attacked = compare(TIGHT[name], seed, THREATS)
    assert true - 3 <= certified <= true <= attacked <= true + 3


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", HASHED)
def test_the_bound_holds_where_most_words_collide(name, seed):
    true, certified, attacked = compare(HASHED[name], seed, THREATS)
    assert true / 2 - 3 <= certified <= true <= attacked


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", NGRAMS)
def test_the_bound_on_ngrams_holds_wherever_a_word_lands(name, seed):
    compare(NGRAMS[name], seed, [isk.Words(add=1), isk.Words(remove=1), isk.Words(1, 1)], anywhere=True)


@pytest.mark.parametrize("sublinear", [False, True])
@pytest.mark.parametrize("norm", [1, 2])
def test_the_knapsack_bounds_every_way_to_add_many_words(norm, sublinear):
    rng, adds, terms = np.random.default_rng(0), 14, empty_terms(3)
    plans = np.array([plan for plan in itertools.product(range(adds + 1), repeat=3) if sum(plan) <= adds])
    for _ in range(150):
        weights, idf, counts, price = rng.normal(size=3), 1 + rng.random(3), rng.integers(3, size=3), rng.normal(0, 0.2)
        terms.weights[:3], terms.idf[:3], terms.counts[:3], terms.groups[:], terms.added[:] = weights, idf, counts, 0, 0
        after = counts + plans
        values = idf * (np.where(after > 0, 1 + np.log(after.clip(1)), 0) if sublinear else after)
        costs = values @ weights + price * (values**norm).sum(axis=1)
        gain = addition_gain(Weighting(norm, sublinear, False, False), terms, 3, 0, price, adds, 0)
        assert gain >= costs[0] - costs.min() - 1e-9
        assert (sublinear and price < 0) or gain == pytest.approx(costs[0] - costs.min())


def test_a_rare_word_far_down_the_vocabulary_is_found():
    """It weighs nothing, and works by drowning the text's own words, which leaves the intercept to decide."""
    vocabulary = [f"w{number}" for number in range(3000)]
    model = make_pipeline(TfidfVectorizer(vocabulary=vocabulary), LogisticRegression()).fit(["w0", "w1"], [1, 0])
    model[0].idf_ = np.r_[np.ones(2999), 9.0]
    model[1].coef_, model[1].intercept_ = np.r_[4.0, np.full(2998, -0.01), 0][None], np.array([-1.0])
    assert isk.certify(model, ["w0"], [1], isk.Words(add=1)).radius.tolist() == [1]
    assert isk.attack(model, ["w0"], [1], isk.Words(add=1)).X == ["w0 w2999"]


def test_radii_reach_past_the_budget():
    model = make_pipeline(TfidfVectorizer(use_idf=False), LogisticRegression()).fit(["cash", "home"], [1, 0])
    model[1].coef_, model[1].intercept_ = np.array([[1.0, -0.11]]), np.zeros(1)
    assert isk.certify(model, ["cash", "cash " * 40], [1, 1], isk.Words(add=1)).radius.tolist() == [10, 257]
    assert isk.certify(model, ["cash " * 40], [1], isk.Words(add=300)).radius.tolist() == [364]
    model[1].intercept_ = np.array([0.01])
    assert isk.certify(model, ["cash"], [1], isk.Words(remove=1)).radius.tolist() == [np.inf]


def test_a_text_branch_beside_other_columns(tmp_path):
    rng = np.random.default_rng(1)
    texts, y = corpus(rng, 60, 2)
    X = pd.DataFrame({"body": texts, "subject": texts[2:] + texts[:2], "links": rng.normal(y)})
    branches = [(TfidfVectorizer(), "body"), (CountVectorizer(binary=True), "subject"), (StandardScaler(), ["links"])]
    model = make_pipeline(make_column_transformer(*branches), LogisticRegression(C=10)).fit(X, y)
    threat = isk.Words(add=2, remove=1, column="body")
    truth = survivors(lambda rows, variants: model.predict(X.iloc[rows].assign(body=variants)), texts, y, WORDS, threat)
    assert 0 < truth.sum() < model.score(X, y) * len(y)
    assert (isk.certify(model, X, y, threat).robust == truth).all()
    audit = isk.audit(model, X, y, threat, train=(X, y))
    summary = audit.to_dict()
    assert summary["attacks"]["white-box"]["accuracy"] == pytest.approx(truth.mean())
    assert truth.mean() <= summary["attacks"]["black-box"]["accuracy"] + 1e-9 < summary["clean_accuracy"]
    assert summary["leans_on"][0]["name"] in WORDS
    audit.to_html(tmp_path / "audit.html")


@pytest.mark.parametrize("width", [2**20, 1000])
def test_made_up_words_hash_as_scikit_learn_hashes_them(width):
    words, places = Vocabulary(HashingVectorizer(n_features=width), 5), np.arange(0, FRESH_BLOCK, 997)
    expected = words.ids([fresh_word(3 * FRESH_BLOCK + place) for place in places])
    assert (words.fresh_ids(3)[places] == expected).all()


@pytest.mark.parametrize(
    ("steps", "reason"),
    [
        ([TfidfVectorizer(analyzer="char")], "not words"),
        ([TfidfVectorizer(), Normalizer("max")], "norm='max'"),
        ([TfidfVectorizer(), TfidfTransformer(norm=None)], "normalised already"),
        ([HashingVectorizer(n_features=64, alternate_sign=False), TfidfTransformer(sublinear_tf=True)], "plain counts"),
        ([TfidfVectorizer(), TruncatedSVD(2), Normalizer()], "Normalizer"),
    ],
)
def test_other_weightings_are_refused(steps, reason):
    texts, y = corpus(np.random.default_rng(0), 30, 2)
    with pytest.raises(isk.UnsupportedError, match=reason):
        isk.certify(make_pipeline(*steps, LogisticRegression()).fit(texts, y), texts, y, isk.Words(add=1))
