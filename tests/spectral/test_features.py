"""Graphs, eigen-solvers and the transformer, against dense solutions."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.linalg import eigh, subspace_angles
from scipy.spatial.distance import cdist
from sklearn.datasets import make_circles
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from ironsketch.datasets import load_mnist_3v7
from ironsketch.errors import InputError
from ironsketch.estimators.spectral_features import SpectralFeatures
from ironsketch.spectral import eigen
from ironsketch.spectral.distances import PairwiseDistances
from ironsketch.spectral.embedding import RepeatedEigenvalueWarning
from ironsketch.spectral.neighbours import nearest_neighbours

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
METRICS = {"l2": "euclidean", "linf": "chebyshev", "l1": "cityblock"}


def reference(X, model):
    distances = cdist(X, X, METRICS[model.metric]) + np.diag(np.full(len(X), np.inf))
    if model.graph == "knn":
        chosen = distances <= np.sort(distances, axis=1)[:, [model.n_neighbors - 2]]
        weights = chosen / 2 + chosen.T / 2
    else:
        weights = np.exp(-model.gamma_ * distances**2) if model.graph == "gaussian" else distances <= model.threshold_
    degrees = np.diag(weights.sum(axis=1).astype(float))
    masses = degrees if model.laplacian == "normalized" else None
    return eigh(degrees - weights, masses, subset_by_index=(0, model.n_components))


def assert_matches_reference(X, model):
    values, vectors = reference(X, model.fit(X))
    np.testing.assert_allclose(model.eigenvalues_, values[1:], rtol=1e-3, atol=1e-6)
    assert subspace_angles(np.c_[np.ones(len(X)), model.embedding_], vectors).max() < 5e-3


@pytest.mark.parametrize("laplacian", ["normalized", "unnormalized"])
@pytest.mark.parametrize(("graph", "metric"), [("knn", "l1"), ("gaussian", "l2"), ("threshold", "linf")])
@pytest.mark.parametrize("n_rows", [100, 700])
def test_features_match_a_dense_solution(graph, metric, laplacian, n_rows):
    X = np.random.default_rng(0).random((n_rows, 3)) * [3, 2, 1]
    settings = {"graph": graph, "metric": metric, "laplacian": laplacian, "threshold": 0.7}
    assert_matches_reference(X, SpectralFeatures(n_components=6, random_state=0, **settings))


@pytest.mark.parametrize("graph", [{"n_neighbors": 5}, {"graph": "gaussian", "gamma": 20}])
def test_a_torus_keeps_its_repeated_eigenvalues(graph):
    angles = np.indices((40, 40)).reshape(2, -1).T * np.pi / 20
    X = np.c_[np.cos(angles), np.sin(angles)]
    model = SpectralFeatures(n_components=8, random_state=0, **graph).fit(X)
    waves = np.array([[1, 0], [0, 1], [1, 1], [1, -1]]) @ angles.T
    assert subspace_angles(model.embedding_, np.r_[np.cos(waves), np.sin(waves)].T).max() < 5e-3
    with pytest.warns(RepeatedEigenvalueWarning):
        model.set_params(n_components=2).fit(X)


@pytest.mark.parametrize("graph", [{}, {"graph": "gaussian", "gamma": 1}, {"graph": "threshold", "threshold": 0.6}])
def test_eight_components_give_seven_zeros_and_the_same_answer_twice(graph):
    X = np.random.default_rng(1).random((800, 2)) + 100 * (np.arange(800) % 8)[:, None]
    model = SpectralFeatures(n_components=10, random_state=0, **graph)
    assert_matches_reference(X, model)
    assert np.count_nonzero(model.eigenvalues_) == 3
    assert np.array_equal(model.embedding_, model.fit(X).embedding_)


def test_a_stalled_solver_is_rescued_or_reported(monkeypatch):
    X, model = np.random.default_rng(4).random((700, 2)), SpectralFeatures(n_components=3, random_state=0)
    monkeypatch.setattr(eigen, "_MOST_ROUNDS", 1)
    assert_matches_reference(X, model)
    monkeypatch.setattr(eigen, "_DENSE_RESCUE_ROWS", 0)
    with pytest.warns(RuntimeWarning, match="converge"):
        model.fit(X)


@pytest.mark.parametrize("offset", [0, 1e7])
def test_screened_neighbours_of_digits_are_exact(offset):
    X = load_mnist_3v7()[0][:2500].astype(np.float64)
    squares = cdist(X[:200], X, "sqeuclidean")
    found = np.take_along_axis(squares, nearest_neighbours(PairwiseDistances(X + offset, "l2"), 9)[:200], axis=1)
    np.testing.assert_allclose(found, np.sort(squares, axis=1)[:, 1:10], rtol=1e-5)


@pytest.mark.filterwarnings("ignore::ironsketch.spectral.embedding.RepeatedEigenvalueWarning")
@pytest.mark.parametrize("graph", ["knn", "gaussian", "threshold"])
@pytest.mark.parametrize("distinct", [1, 30])
def test_duplicates_and_an_outlier(graph, distinct):
    X = np.repeat(np.random.default_rng(2).normal(size=(distinct, 40)), 690 // distinct, axis=0)
    for rows in (X, np.r_[X, np.full((1, 40), 1e3)]):
        features = SpectralFeatures(n_components=3, graph=graph, random_state=0).fit_transform(rows)
        assert np.isfinite(features).all() and np.allclose(features[0], features[1])


@pytest.mark.parametrize("graph", ["knn", "gaussian", "threshold"])
@pytest.mark.parametrize(("scale", "offset"), [(1e-8, 0), (1e8, 0), (1, 1e8)])
def test_a_linear_model_separates_rings_at_any_scale(graph, scale, offset):
    X, y = make_circles(500, noise=0.04, factor=0.4, random_state=0)
    X = X * scale + offset
    model = make_pipeline(SpectralFeatures(n_components=4, graph=graph, random_state=0), LogisticRegression())
    assert model.fit(X[:400], y[:400]).score(X[400:], y[400:]) > 0.97


@pytest.mark.parametrize("metric", METRICS)
def test_transform_is_the_weighted_mean_for_every_kind_of_input(metric):
    X, new = np.random.default_rng(3).random((2, 60, 4))
    for kind in (np.asarray, sparse.csr_array, pd.DataFrame):
        model = SpectralFeatures(n_components=3, metric=metric, extension_gamma=9, random_state=0).fit(kind(X))
        weights = np.exp(-9 * cdist(new, X, METRICS[metric]) ** 2)
        np.testing.assert_allclose(model.transform(kind(new)), weights @ model.embedding_ / weights.sum(1)[:, None])


def test_refusals_name_the_way_out():
    with pytest.raises(InputError, match="graph='knn'"):
        SpectralFeatures(graph="gaussian").fit(np.broadcast_to(0.0, (10**7, 1000)))
    with pytest.raises(InputError, match="raise threshold"):
        SpectralFeatures(graph="threshold", threshold=0.1).fit(np.eye(4))


@pytest.mark.filterwarnings("ignore")
def test_scikit_learn_conventions():
    check_estimator(SpectralFeatures(n_components=2))
