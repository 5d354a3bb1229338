import numpy as np
from scipy.optimize import approx_fprime
from scipy.special import logsumexp

import ironsketch as isk
from ironsketch.compact.added_words import _SMOOTHING, AddedWords


def test_the_gradient_is_that_of_a_plainly_written_loss():
    rng = np.random.default_rng(0)
    X, codes, shares = rng.integers(0, 2, (12, 5)).astype(float), np.arange(12) % 4, rng.random(12)
    attack = AddedWords(2, np.array([0, 1, 1, 1, 1], bool), np.array([1, 1, 0, 1], bool))
    smoothing = _SMOOTHING / 2

    def loss(flat):
        weights, intercept, total = flat.reshape(6, 4)[:-1], flat[-4:], 0
        for row, own, share in zip(X, codes, shares, strict=True):
            scores = row @ weights + intercept
            for rival in set(range(4)) - {own} if attack.attacking[own] else ():
                gains = np.r_[0, weights[1:, rival] - weights[1:, own]]
                scores[rival] += 2 * smoothing * logsumexp(gains / smoothing)
            total += share * (logsumexp(scores) - scores[own])
        return total

    point = rng.normal(0, 0.1, 24)
    found = attack.loss_gradient(point.reshape(6, 4), X, codes, shares)
    np.testing.assert_allclose(found.ravel(), approx_fprime(point, loss), atol=1e-4)


def questions(seed):
    """Each of 12 classes has one word that gives it away, and many that it uses half the time."""
    rng = np.random.default_rng(seed)
    y = np.arange(600) % 12
    names = "abcdefghijkl"
    owners = np.where(rng.random((600, 14)) < 0.5, y[:, None], rng.integers(12, size=(600, 14)))
    often = [[names[code] + end for code, end in zip(row, "mnopqrstuvwxyz", strict=True)] for row in owners]
    return [" ".join([f"key{names[code]}", *words]) for code, words in zip(y, often, strict=True)], y


def test_many_classes_harden_against_added_words():
    threat = isk.Words(add=4, attackers=[0, 1, 2])
    plain, hard = (
        isk.CompactClassifier(budget=4096, threat=one, random_state=0).fit(*questions(0)) for one in (None, threat)
    )
    before, after = (isk.certify(model, *questions(1), threat) for model in (plain, hard))
    assert sum(after.recall[label] - before.recall[label] for label in threat.attackers) / 3 > 0.15
    assert min(after.recall.values()) > 0.4
