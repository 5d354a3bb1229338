"""Spectral features, prototypes, and the bounds that come from the rows' graph."""

import numpy as np
import scipy.linalg
import scipy.sparse
from scipy.sparse.csgraph import maximum_bipartite_matching
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression
from sklearn.manifold import SpectralEmbedding
from sklearn.metrics import pairwise_distances
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.semi_supervised import LabelSpreading

import ironsketch as isk
from benchmarks.cases.case import Jobs, cost, peer
from benchmarks.cases.models import VOTERS, fitting, trained
from benchmarks.cases.rows import garments, ten_garments

_EMBEDDING = SpectralEmbedding(20, n_neighbors=10, eigen_solver="lobpcg", n_jobs=-1)
_PROTOTYPES = 500


def with_head(rows: int, *models: object) -> Jobs:
    (X, y), (ours, head, embedding) = ten_garments(rows), clone((*models, _EMBEDDING))
    return lambda: ours.fit(X, y), lambda: head.fit(embedding.fit_transform(X), y)


def extending(rows: int) -> Jobs:
    known, X = garments(2000)[0], garments(rows)[0]
    ours = isk.SpectralFeatures().fit(known)
    theirs = KNeighborsRegressor(10, weights="distance", n_jobs=-1).fit(known, ours.embedding_)
    return lambda: ours.transform(X), lambda: theirs.predict(X)


def nearest(rows: int) -> Jobs:
    """Each side compares a row with as many others."""
    (ours,) = trained(ten_garments, isk.PrototypeClassifier(n_prototypes=_PROTOTYPES, epochs=1))
    theirs, (X, _) = KNeighborsClassifier(1).fit(*ten_garments(_PROTOTYPES)), ten_garments(rows)
    return lambda: ours.predict(X), lambda: theirs.predict(X)


def matching(rows: int) -> Jobs:
    X, y = garments(rows)

    def with_scipy() -> np.ndarray:
        close = pairwise_distances(X[y == 0], X[y == 1], n_jobs=-1) <= 5
        return maximum_bipartite_matching(scipy.sparse.csr_array(close))

    return lambda: isk.error_floor(X, y, isk.L2(2.5)), with_scipy


def bounding(rows: int) -> Jobs:
    X = garments(rows)[0]

    def three_spectra() -> list:
        distances = pairwise_distances(X.astype(float))
        graphs = (np.exp(-0.05 * np.maximum(distances + shift, 0) ** 2) for shift in (-0.02, 0, 0.02))
        return [scipy.linalg.eigh(np.diag(graph.sum(axis=1)) - graph, subset_by_index=(0, 2)) for graph in graphs]

    return lambda: isk.feature_bounds(X, 0.01, gamma=0.05), three_spectra


_LINEAR_HEAD = isk.SpectralClassifier(), make_pipeline(StandardScaler(), LogisticRegression())
_VOTING_HEAD = VOTERS, KNeighborsClassifier(VOTERS.n_voters)
_SPREADING = isk.SpectralClassifier(), LabelSpreading("knn", n_neighbors=10, n_jobs=-1)
_CENTRES = isk.PrototypeClassifier(n_prototypes=_PROTOTYPES, threat=isk.L2(1.0)), KMeans(_PROTOTYPES, n_init=1)

CASES = [
    peer("`SpectralFeatures`", "SpectralEmbedding", 700, fitting, ten_garments, isk.SpectralFeatures(), _EMBEDDING),
    peer("`SpectralFeatures.transform`", "KNeighborsRegressor", 2000, extending),
    peer("`SpectralClassifier`", "SpectralEmbedding + LogisticRegression", 700, with_head, *_LINEAR_HEAD),
    cost("`SpectralClassifier`", "LabelSpreading", 1000, fitting, ten_garments, *_SPREADING),
    peer("`SpectralClassifier(n_voters)`", "SpectralEmbedding + KNeighborsClassifier", 700, with_head, *_VOTING_HEAD),
    cost("`PrototypeClassifier`", f"KMeans, {_PROTOTYPES} centres", 500, fitting, ten_garments, *_CENTRES),
    peer("`predict`, prototypes", "KNeighborsClassifier", 2000, nearest),
    peer("`error_floor`", "pairwise_distances + SciPy's matching", 1000, matching),
    peer("`feature_bounds`", "three spectra by SciPy", 200, bounding),
]
