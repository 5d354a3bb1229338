"""Feature bounds and the error floor, against fixed oracles and real perturbations."""

import numpy as np
import pytest
from scipy.linalg import null_space, subspace_angles
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from ironsketch.datasets import load_mnist_3v7
from ironsketch.errors import InputError, UnsupportedError
from ironsketch.spectral import floor
from ironsketch.spectral.bounds import feature_bounds
from ironsketch.spectral.floor import error_floor, error_floor_curve
from ironsketch.spectral.geometry import measure_geometry

METRICS = {"l2": ("euclidean", 2), "linf": ("chebyshev", np.inf), "l1": ("cityblock", 1)}
THRESHOLD, GAUSSIAN = {"threshold": 1.055}, {"gamma": 2}


def grids(count):
    return np.array([(i / 10 + 1.9 * grid, j / 10) for grid in range(count) for i in range(10) for j in range(10)])


@pytest.mark.parametrize(
    ("count", "graph", "eps", "expected"),
    [
        (2, THRESHOLD, 0.01, (0.10329, 0.05166, 0.00994)),
        (2, THRESHOLD, 0.05, (0.40340, 0.21051, 0.07734)),
        (2, THRESHOLD, 0.1, (0.65687, 0.36510, 0.24533)),
        (2, GAUSSIAN, 0.01, (0.17543, 0.08783, 0.00878)),
        (2, GAUSSIAN, 0.05, (0.43985, 0.22183, 0.06165)),
        (2, GAUSSIAN, 0.2, (1.66924, 0.97953, 1.63042)),
        (3, THRESHOLD, 0, (0.31021, 0, 0)),
        (3, THRESHOLD, 0.05, (0.70387, 0.30015, 0.11041)),
        (3, GAUSSIAN, 0.05, (0.89750, 0.31969, 0.08912)),
    ],
)
def test_upper_bounds_on_grids(count, graph, eps, expected):
    upper = feature_bounds(grids(count), eps, n_components=count - 1, **graph).upper
    assert (upper.eigengap, upper.trace, upper.residual) == pytest.approx(expected, abs=1e-5)
    assert upper.value == pytest.approx(min(expected), abs=1e-5) and not upper.vacuous


def test_lower_bound_and_recovery_on_grids():
    bounds = feature_bounds(grids(2), 1.055)
    assert (bounds.lower.swap, bounds.lower.merge) == pytest.approx((0.13953, 0.26105), abs=1e-5)
    assert bounds.upper.vacuous and not bounds.lower.vacuous
    near = cdist(grids(2), grids(2)) <= 1.055 / 3
    values = np.linalg.eigvalsh(np.diag(near.sum(axis=1)) - near)
    assert bounds.recovery.factor == pytest.approx(np.sqrt(2 * 107 / (values[2] - values[1])))
    tiny = feature_bounds(grids(2), 0.01)
    assert tiny.lower.vacuous and tiny.recovery.vacuous and tiny.threshold == pytest.approx(1.02)


@pytest.mark.parametrize(("graph", "expected"), [({"threshold": 9}, 0.204), ({"gamma": 0.1}, 0.159)])
def test_frozen_degrees_on_digits(graph, expected):
    upper = feature_bounds(load_mnist_3v7()[2][:1000], 0.03, laplacian="normalized", **graph).upper
    assert upper.value == pytest.approx(expected, abs=1e-3) and "frozen degrees" in upper.covers


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("laplacian", ["unnormalized", "normalized"])
@pytest.mark.parametrize("graph", [{"threshold": 2.0}, {"gamma": 0.7}])
def test_perturbations_never_exceed_the_upper_bound(metric, laplacian, graph):
    rng = np.random.default_rng(0)
    name, order = METRICS[metric]

    def weights(X):
        distances = cdist(X, X, name)
        return (distances <= 2 if "threshold" in graph else np.exp(-0.7 * distances**2)) - np.eye(len(X))

    def features(X, roots, k):
        basis = null_space(roots[None])
        matrix = (np.diag(weights(X).sum(axis=1)) - weights(X)) / np.outer(roots, roots)
        return basis @ np.linalg.eigh(basis.T @ matrix @ basis)[1][:, :k]

    informative = 0
    for k, eps in [(1, 0.01), (1, 0.1), (2, 0.01), (2, 0.05)]:
        X = rng.random((24, 2)) + np.outer(np.arange(24) % (k + 1), [2.2, 0])
        upper = feature_bounds(X, eps, n_components=k, metric=metric, laplacian=laplacian, **graph).upper
        roots = np.sqrt(weights(X).sum(axis=1)) if laplacian == "normalized" else np.ones(24)
        informative += not upper.vacuous
        for moves in [*rng.normal(size=(10, 24, 2)), X - X.mean(axis=0), X.mean(axis=0) - X]:
            moved = X + eps * moves / np.linalg.norm(moves, order, axis=1, keepdims=True)
            angles = subspace_angles(features(X, roots, k), features(moved, roots, k))
            assert np.linalg.norm(2 * np.sin(angles / 2)) <= upper.value + 1e-9
    assert informative


def test_a_repeated_eigenvalue_makes_the_bound_vacuous():
    assert feature_bounds(grids(3), 1e-6, threshold=0.15).upper.vacuous
    assert feature_bounds(grids(1), 0, threshold=0.15).upper.vacuous


def test_bounds_refuse_what_they_cannot_cover():
    with pytest.raises(UnsupportedError, match="pass a sample"):
        feature_bounds(np.zeros((100_000, 2)), 0.1)
    with pytest.raises(InputError, match="not both"):
        feature_bounds(grids(1), 0.1, threshold=1, gamma=1)


@pytest.mark.parametrize(
    ("norm", "expected"),
    [
        ("l2", {0.5: 0, 1.58: 0, 2: 0, 2.5: 3, 2.75: 9, 3: 20, 3.5: 105, 4: 302, 4.5: 680, 5: 952}),
        ("linf", {0.1: 0, 0.49: 0, 0.495: 2, 0.499: 617, 0.5: 1010}),
    ],
)
def test_error_floor_of_digits(norm, expected):
    _, _, X, y = load_mnist_3v7()
    assert error_floor_curve(X, y == 7, norm, list(expected)) == [(count, count / 2038) for count in expected.values()]


@pytest.mark.parametrize("norm", METRICS)
def test_error_floor_is_a_maximum_matching_and_thinning_only_lowers_it(norm, monkeypatch):
    X, codes = np.random.default_rng(1).normal(size=(600, 20)) + 1e6, np.arange(600) % 2
    distances = cdist(X[::2], X[1::2], METRICS[norm][0])
    eps = np.quantile(distances, 0.02) / 2
    close = distances <= 2 * eps
    matched = close[linear_sum_assignment(close, maximize=True)].sum()
    assert error_floor(X, codes, norm, eps).errors == matched
    monkeypatch.setattr(floor, "_MOST_PAIRS", 500)
    assert matched / 2 < error_floor(X, codes, norm, eps).errors <= matched


@pytest.mark.parametrize("sizes", [(1, 1), (700, 3), (3, 700, 1, 40, 70), (5,) * 60])
def test_the_tiles_cover_each_pair_of_different_classes_once(sizes):
    codes = np.repeat(np.arange(len(sizes)), sizes)
    visits, wanted = np.zeros((len(codes), len(codes)), int), codes[:, None] < codes
    for tile in floor._tiles_across(codes):
        visits[tile] += 1
    assert (visits[wanted] == 1).all()


def test_error_floor_counts_copies_with_different_labels():
    X = np.tile(np.random.default_rng(2).normal(size=(5, 40)), (3, 1))
    assert error_floor(X[:10], np.arange(10) // 5, "l2", 0).errors == 5
    assert 5 <= error_floor(X, np.arange(15) // 5, "l2", 0).errors <= 10
    with pytest.raises(UnsupportedError, match="midpoints"):
        error_floor(X, np.arange(15), "l0", 1)


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_geometry_ranks_the_overlapping_classes_first_at_any_scale(scale):
    codes = np.arange(150) % 3
    X = scale * (np.random.default_rng(3).normal(size=(150, 3)) + np.array([0, 1, 6])[codes, None])
    geometry = measure_geometry(X, codes, "l2", 0.25 * scale, seed=0)
    assert (geometry.pairs[0].first, geometry.pairs[0].second) == (0, 1)
    assert not geometry.bounds[0].upper.vacuous and not geometry.bounds[-1].lower.vacuous
    assert geometry.layout.shape == (150, 2) and geometry.edges.max() == 149


def test_geometry_of_a_few_equal_unlabelled_rows():
    geometry = measure_geometry(np.ones((3, 1)), None, "linf", None, seed=0)
    assert np.isfinite(geometry.layout).all() and geometry.pairs == ()


@pytest.mark.parametrize(("count", "width", "eps"), [(300, 40, 1.0), (300, 40, 2.0), (2100, 230, 0.5)])
def test_error_floor_of_wide_rows_keeps_pairs_just_within_the_limit(count, width, eps):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(count, 6)) @ np.linalg.qr(rng.normal(size=(width, 6)))[0].T
    X[::2] *= 1000  # far from the mean, where products round most
    half, moves = count // 2, rng.normal(size=(count // 2, width))
    lengths = 2 * eps * (1 + rng.choice([-1e-9, 1e-9], size=(half, 1)))
    X[half:] = X[:half] + moves / np.linalg.norm(moves, axis=1, keepdims=True) * lengths
    close = cdist(X[:half], X[half:]) <= 2 * eps
    matched = close[linear_sum_assignment(close, maximize=True)].sum()
    assert error_floor(X, np.arange(count) >= half, "l2", eps).errors == matched
