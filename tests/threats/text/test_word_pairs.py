"""Word certificates for pairs of words and for several columns, against every allowed edit."""

import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import ironsketch as isk
from ironsketch.features.words import utf8_of
from ironsketch.model.weights import Quantised
from tests.samples import messages

WORDS = ["a", "b", "c", "d", "e"]
THREATS = [(1, 0), (2, 0), (0, 1), (0, 2), (0, 3), (1, 1), (1, 2)]


def random_texts(rng, count, longest):
    return [" ".join(rng.choice(WORDS, rng.integers(0, longest + 1))) for _ in range(count)]


def edits_of(text, add, remove):
    """Every text that removing whole words and then inserting others anywhere can give."""
    words = text.split()
    removals = (gone for size in range(remove + 1) for gone in itertools.combinations(set(words), size))
    found = {tuple(word for word in words if word not in gone) for gone in removals}
    for _ in range(add):
        found |= {(*one[:at], new, *one[at:]) for one in found for at in range(len(one) + 1) for new in [*WORDS, "z"]}
    return [" ".join(one) for one in found]


def model_with_random_weights(rng, counts):
    """A few features weigh much, so that each effect of an edit decides some row by itself."""
    texts = [f"{first} {second}" for first in WORDS for second in WORDS]
    model = isk.OnlineLinear(word_pairs=True, word_counts=counts, random_state=0).fit(texts, np.arange(25) % 2)
    ids = np.sort(model.model_.predictor.own_ids)
    levels = rng.integers(-99, 100, (1, len(ids))) * (rng.random(len(ids)) < rng.choice([0.1, 0.3, 0.8]))
    weights = Quantised(
        ids, levels.astype(np.int8), np.zeros(0, np.uint8), rng.normal(0, 60, 1).astype(np.float32), 1.0
    )
    return replace(model.model_, predictor=weights, calibration=None), model


@pytest.mark.parametrize("counts", [False, True])
def test_no_edit_flips_a_row_within_its_radius(counts):
    rng, certified, flipped, attacked = np.random.default_rng(0), 0, 0, 0
    for _ in range(8):
        weighted, model = model_with_random_weights(rng, counts)
        model.model_, texts = weighted, random_texts(rng, 24, 6)
        y = model.predict(texts)
        for add, remove in THREATS:
            threat, edited = isk.Words(add, remove), [edits_of(text, add, remove) for text in texts]
            owners = np.repeat(np.arange(len(texts)), [len(each) for each in edited])
            flips = np.bincount(owners, model.predict([*itertools.chain(*edited)]) != y[owners]) > 0
            certificate, attack = isk.certify(model, texts, y, threat), isk.attack(model, texts, y, threat)
            assert not certificate.exact and not (certificate.robust & flips).any()
            if not add:  # a radius also holds past the budget that it was worked out for
                assert not (isk.certify(model, texts, y, isk.Words(remove=1)).radius[flips] > remove).any()
            assert all(" ".join(text.split()) in each for text, each in zip(attack.X, edited, strict=True))
            certified, flipped = certified + certificate.robust.sum(), flipped + flips.sum()
            attacked += attack.success.sum()
    assert certified > 0.5 * (8 * 24 * len(THREATS) - flipped)
    assert attacked > 0.75 * flipped


def test_one_word_can_break_a_pair_and_make_three_features():
    weighted, model = model_with_random_weights(np.random.default_rng(0), False)
    reading, weights = weighted.features.text("text"), weighted.predictor
    ids = [reading.listed(*utf8_of([text])).ids[-1] for text in ("a b", "c", "a c", "c b")]
    levels = np.zeros_like(weights.levels)
    levels[0, np.searchsorted(weights.keys, ids)] = 10, -10, -10, -10
    for bias, flips in ((29.5, True), (30.5, False)):
        model.model_ = replace(weighted, predictor=replace(weights, levels=levels, bias=np.float32([bias])))
        assert model.predict(["a b", "a c b"]).tolist() == [1, 1 - flips]
        assert isk.certify(model, ["a b"], [1], isk.Words(add=1)).robust.tolist() == [not flips]


@pytest.mark.parametrize("model", [isk.WMSketch(size=64, l2=0.01), isk.CompactClassifier(budget=200)])
def test_hashed_pairs_are_certified_and_attacked(model):
    texts, y = messages()
    model.set_params(word_pairs=True, random_state=0).fit(texts, y)
    threat = isk.Words(add=1, remove=1)
    certificate, attack = isk.certify(model, texts, y, threat), isk.attack(model, texts, y, threat)
    assert attack.success.any() and not (attack.success & certificate.robust).any()


@pytest.mark.parametrize("pairs", [False, True])
def test_columns_share_one_budget(pairs):
    rng = np.random.default_rng(1)
    frame = pd.DataFrame({"subject": random_texts(rng, 300, 3), "body": random_texts(rng, 300, 4)})
    y = (2 * frame.subject.str.contains("a") + 2 * frame.body.str.contains("b") - frame.body.str.count("c") > 0) * 1
    model = isk.OnlineLinear(text=list(frame), word_pairs=pairs, l2=0.01, random_state=0).fit(frame, y)
    frame, y = frame[:40], y[:40].to_numpy()
    for add, remove in [(1, 0), (2, 0), (0, 2), (1, 1)]:
        splits = list(itertools.product(range(add + 1), range(remove + 1)))
        edited = [
            {
                cells
                for added, removed in splits
                for cells in itertools.product(
                    edits_of(subject, added, removed), edits_of(body, add - added, remove - removed)
                )
            }
            for subject, body in frame.to_numpy()
        ]
        owners = np.repeat(np.arange(len(y)), [len(each) for each in edited])
        predicted = model.predict(pd.DataFrame([*itertools.chain(*edited)], columns=frame.columns))
        flips, threat = np.bincount(owners, predicted != y[owners]) > 0, isk.Words(add, remove)
        robust, attack = isk.certify(model, frame, y, threat).robust, isk.attack(model, frame, y, threat)
        assert not (robust & flips).any()
        for cells, allowed in zip(attack.X.to_numpy(), edited, strict=True):
            assert tuple(" ".join(cell.split()) for cell in cells) in allowed
        if not pairs:
            assert np.array_equal(attack.success, flips)
            assert add or np.array_equal(robust, ~flips)
    assert isk.attack(model, frame, y, isk.Words(add=2, column=["Body"])).X.subject.equals(frame.subject)
    with pytest.raises(isk.InputError, match="column is empty"):
        isk.Words(add=1, column=[])
