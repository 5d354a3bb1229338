"""Certificates of random pipelines against their real predictions. Set IRONSKETCH_PIPELINES for a longer run."""

import os
import re
import warnings

import numpy as np
import pytest

import ironsketch as isk
from tests.interop.random_pipelines import legal_moves, pick, random_pipeline, random_table, random_threat

TRAINED, AUDITED = 160, 40
REFUSALS = "rounding picks|one class for every row|PCA has no proof|after a vectorizer or a spline|Imputer.* the NaN"


def check(seed):
    """The number of moved rows that were replayed, and the certificate. None if no pipeline came about."""
    rng = np.random.default_rng(seed)
    np.random.seed(seed)
    classes = pick(rng, 2, 2, 3)
    frame, y = random_table(rng, TRAINED + AUDITED, classes)
    trained, frame, model = frame[:TRAINED], frame[TRAINED:], random_pipeline(rng, frame, classes)
    threat = random_threat(rng)
    budget = threat.budget * (2 if isinstance(threat, isk.L0) else pick(rng, 0.5, 1.5))
    moves = [legal_moves(frame, trained, one, rng) for one in (threat, threat.with_budget(budget))]
    try:
        model.fit(trained, y[:TRAINED])
        y, predicted = y[TRAINED:], [model.predict(moved).reshape(-1, AUDITED) for moved in moves]
    except (ValueError, TypeError):  # the steps do not fit together, or fail on some move
        return None
    try:
        certificate = isk.certify(model, frame, y, threat)
    except isk.UnsupportedError as error:
        if not re.search(REFUSALS, str(error)):
            raise
        return None
    for size, classes in zip((threat.budget, budget), predicted, strict=True):
        assert (classes == y)[:, certificate.radius > size].all()
    survived = model.predict(isk.attack(model, frame, y, threat).X) == y
    assert survived[certificate.robust].all()
    if certificate.exact:  # a tie is never certified, though no attack need win it
        assert (survived & ~certificate.robust).sum() <= 1
    return sum(map(len, moves)), certificate


@pytest.mark.parametrize("seed", range(int(os.environ.get("IRONSKETCH_PIPELINES", "6"))))
def test_no_legal_move_flips_a_certified_row(seed):
    with warnings.catch_warnings(action="ignore"):
        while check(seed) is None:
            seed += 1_000_003
