"""Labels and bounds as they reach `certify`, `attack` and `error_floor`."""

import numpy as np
import pytest

import ironsketch as isk
from tests.samples import blobs

X, y = blobs(60, 4)
THREAT = isk.Linf(0.2)


@pytest.fixture(scope="module")
def model():
    return isk.OnlineLinear(random_state=0).fit(X, y)


def test_labels_may_come_as_a_column(model):
    assert isk.certify(model, X, y[:, None], THREAT).recall == isk.certify(model, X, y, THREAT).recall


def test_a_label_that_training_never_saw_is_an_error(model):
    labels = np.r_[[7] * 6, y[6:]]
    certificate, others = isk.certify(model, X, labels, THREAT), isk.certify(model, X[6:], y[6:], THREAT)
    assert (certificate.unseen, certificate.recall) == ({7: 6}, others.recall | {7: 0})
    assert certificate.accuracy == pytest.approx(0.9 * others.accuracy)
    assert isk.attack(model, X, labels, THREAT).accuracy == certificate.accuracy
    assert isk.attack(model, X, labels, THREAT, isk.LabelQuery()).success[:6].all()
    with pytest.raises(isk.InputError, match="not one of the classes"):
        isk.certify(model, X, y + 5, THREAT)


def test_the_floor_and_the_certificate_check_bounds_alike(model):
    rows, threat = np.clip(X, 0, 1), isk.Linf(0.1, bounds=(0, 1))
    rows[3, 2] = -1e-8
    for call in (lambda: isk.error_floor(rows, y, threat), lambda: isk.certify(model, rows, y, threat)):
        with pytest.raises(isk.InputError, match="Feature 2 holds -1e-08"):
            call()
