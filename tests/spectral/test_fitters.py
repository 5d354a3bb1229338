"""Both fitters, judged by held-out and certified accuracy."""

import subprocess
import sys

import numpy as np
import pytest
from sklearn.datasets import make_moons

from ironsketch.datasets import load_mnist_3v7
from ironsketch.rbf.ball import Ball
from ironsketch.rbf.certificate import certified
from ironsketch.rbf.descent import attack_rows
from ironsketch.rbf.prototypes import fit_prototypes
from ironsketch.spectral.classifier import fit_spectral
from ironsketch.spectral.settings import GraphSettings

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
FITTERS = {
    "prototypes": lambda X, codes, n_classes, ball: fit_prototypes(X, codes, n_classes, ball=ball, seed=0),
    "spectral": lambda X, codes, n_classes, ball: fit_spectral(X, codes, n_classes, graph=GraphSettings(), seed=0),
}


@pytest.fixture(scope="module")
def digits():
    X, y, _, _ = load_mnist_3v7()
    return X[:2000], y[:2000] // 7, X[-300:], y[-300:] // 7


def pixel_ball(norm, eps):
    return Ball(norm, eps, np.zeros(784), np.ones(784))


def accuracy(rbf, X, codes):
    return np.mean(rbf.scores(X).argmax(axis=1) == codes)


def assert_robust(rbf, X, codes, ball, least):
    holds = certified(rbf, X, codes, ball)
    unbroken = rbf.scores(attack_rows(rbf, X, codes, ball, 0)).argmax(axis=1) == codes
    assert unbroken[holds].all()
    assert least <= holds.mean() and unbroken.mean() < holds.mean() + 0.06


@pytest.mark.parametrize(("norm", "eps"), [("l2", 1.58), ("linf", 0.1)])
def test_prototypes_are_small_and_robust_on_digits(digits, norm, eps):
    rbf = fit_prototypes(*digits[:2], 2, n_prototypes=20, ball=pixel_ball(norm, eps), seed=0)
    assert rbf.nbytes <= 20 * 800
    assert_robust(rbf, *digits[2:], pixel_ball(norm, eps), 0.9)


@pytest.mark.parametrize("n_landmarks", [None, 60])
def test_spectral_classifier_is_robust_on_digits(digits, n_landmarks):
    rbf = fit_spectral(*digits[:2], 2, graph=GraphSettings(), n_landmarks=n_landmarks, seed=0)
    assert rbf.centres.shape == (n_landmarks or 2000, 784) and rbf.centres.dtype == np.uint8
    assert_robust(rbf, *digits[2:], pixel_ball("l2", 1.58), 0.85)


@pytest.mark.parametrize("metric", ["l2", "linf"])
def test_unlabelled_rows_carry_two_labels_along_the_moons(metric):
    X, y = make_moons(600, noise=0.05, random_state=0)
    labelled = [y.argmin(), y.argmax()]
    graph = GraphSettings(metric=metric)
    rbf = fit_spectral(X[labelled], y[labelled], 2, X_unlabelled=X[:500], graph=graph, n_components=1, seed=0)
    assert accuracy(rbf, X[500:], y[500:]) == 1


@pytest.mark.parametrize("fitter", FITTERS)
@pytest.mark.parametrize(("scale", "offset"), [(1e-7, 0), (1e7, 0), (1, np.array([1e9, -5]))])
def test_defaults_suit_any_scale(fitter, scale, offset):
    X, y = make_moons(500, noise=0.08, random_state=0)
    X, ball = X * scale + offset, Ball("l2", 0.1 * scale, np.full(2, -np.inf), np.full(2, np.inf))
    assert certified(FITTERS[fitter](X[:300], y[:300], 2, ball), X[300:], y[300:], ball).mean() > 0.93


@pytest.mark.parametrize("fitter", FITTERS)
def test_tiny_data_an_absent_class_and_equal_rows(fitter):
    X, codes = np.array([[0, 0], [0, 1], [1, 0], [9, 9]]), np.array([0, 0, 0, 2])
    first, second = (FITTERS[fitter](X, codes, 3, None) for _ in range(2))
    assert np.array_equal(first.scores(X), second.scores(X))
    assert accuracy(first, X[:3], codes[:3]) == 1 and (fitter == "spectral" or accuracy(first, X, codes) == 1)
    assert np.isfinite(FITTERS[fitter](0 * X, codes, 3, None).scores(X)).all()


def test_imports_stay_light():
    script = (
        "import sys, ironsketch.rbf.model; assert 'scipy.sparse' not in sys.modules;"
        "from ironsketch.spectral import classifier, geometry; from ironsketch.rbf import descent, prototypes;"
        "assert 'sklearn' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
