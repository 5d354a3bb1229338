"""Spectral features of training rows, and their Nystrom extension to new ones."""

import warnings
from dataclasses import dataclass

import numpy as np

from ironsketch.blas import one_blas_thread
from ironsketch.errors import InputError
from ironsketch.rbf.checks import checked_rows
from ironsketch.rbf.model import ScaledCentres, row_blocks, weighted_means
from ironsketch.spectral.distances import PairwiseDistances, squared_distances
from ironsketch.spectral.eigen import fix_signs, laplacian_spectrum
from ironsketch.spectral.graph import build_graph
from ironsketch.spectral.settings import GraphSettings, Scales, automatic_scales, check_graph_fits
from ironsketch.validation import check_count


class RepeatedEigenvalueWarning(UserWarning):
    """The last feature kept and the first one left out have all but equal eigenvalues, so the choice is arbitrary."""


@dataclass(frozen=True, eq=False)
class Embedding:
    """Features of the training rows.

    Attributes:
        features: (n, k) eigenvectors of the Laplacian from the second on, each scaled to a mean square of 1.
            For the normalised Laplacian they are divided by the root of the degree first.
        eigenvalues: (k,) theirs, rising.
        next_eigenvalue: the first one left out, or inf.
        scales: the threshold and gammas in force.
        pairwise: the rows, as the graph measured them.
    """

    features: np.ndarray
    eigenvalues: np.ndarray
    next_eigenvalue: float
    scales: Scales
    pairwise: PairwiseDistances

    def warn_if_arbitrary(self) -> None:
        if self.eigenvalues[-1] >= self.next_eigenvalue * (1 - 1e-3):
            message = (
                f"n_components={len(self.eigenvalues)} cuts through a repeated eigenvalue ({self.next_eigenvalue:.3g}),"
                " so the last features are one choice among many; change n_components, or connect the graph more"
            )
            warnings.warn(message, RepeatedEigenvalueWarning, stacklevel=3)


@one_blas_thread()
def embed(X: np.ndarray, settings: GraphSettings, n_components: int, seed: int, *, is_table: bool = False) -> Embedding:
    """Compute `n_components` features, or n - 1 if there are too few rows for more. `is_table`: X was scaled."""
    check_count("n_components", n_components, 1)
    check_graph_fits(len(X), settings)
    X = checked_rows(X)
    if len(X) < 2:
        raise InputError(f"A graph needs at least 2 rows, not {len(X)} sample(s).")
    pairwise = PairwiseDistances(X, settings.metric, precise=settings.graph == "threshold")
    automatic = automatic_scales(pairwise, is_table=is_table)
    scales = Scales(
        float(settings.threshold or automatic.threshold),
        automatic.gamma if settings.gamma == "auto" else float(settings.gamma),
        automatic.extension_gamma if settings.extension_gamma == "auto" else float(settings.extension_gamma),
    )
    graph = build_graph(pairwise, settings, scales, join_strays=_is_automatic(settings))
    masses = node_masses(graph.degrees, settings.laplacian)
    values, vectors = laplacian_spectrum(graph, masses, min(n_components + 1, len(X) - 1), np.random.default_rng(seed))
    features = vectors[:, :n_components] / np.sqrt(masses)[:, None]
    features = fix_signs(features / np.sqrt(np.mean(features**2, axis=0)))
    next_eigenvalue = float(np.append(values, np.inf)[features.shape[1]])
    return Embedding(features, values[:n_components], next_eigenvalue, scales, pairwise)


def _is_automatic(settings: GraphSettings) -> bool:
    return settings.threshold is None if settings.graph == "threshold" else settings.gamma == "auto"


def node_masses(degrees: np.ndarray, laplacian: str) -> np.ndarray:
    """What the Laplacian is normalised by."""
    if laplacian == "unnormalized":
        return np.ones(len(degrees))
    if not degrees.all():
        raise InputError(
            f"{np.sum(degrees == 0):,} row(s) have no neighbour, so the normalised Laplacian is undefined;"
            " raise threshold, lower gamma, or use laplacian='unnormalized'."
        )
    return degrees


def extend(rows: np.ndarray, features: np.ndarray, gamma: float, metric: str, X: np.ndarray) -> np.ndarray:
    """Give each row of `X` the mean of the training rows' features, weighted by `exp(-gamma * distance^2)`."""
    X, rows = checked_rows(X, rows.shape[1]), rows.astype(np.float64, order="C")
    if metric == "l2":
        return ScaledCentres(rows, gamma).average(X, features)
    extended = np.empty((len(X), features.shape[1]))
    for block in row_blocks(len(X), len(rows)):
        squares = squared_distances(X[block], rows, metric)
        extended[block] = weighted_means(gamma * (squares.min(axis=1, keepdims=True) - squares), features)
    return extended
