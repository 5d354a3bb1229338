"""How far spectral features can move when every row moves, and how far any feature must.

The questions are those of Garg, Sharan, Zhang and Valiant (NeurIPS 2018).

A missed eigenvalue would overstate a gap, so the solver is dense and in float64. Each bound has `vacuous` and `covers`.

`upper` bounds the Frobenius distance, up to rotation, between k orthonormal features F before and after. Let L- and L+
be the Laplacians with every distance lengthened and shortened by 2 eps, with eigenvalues `l-` and `l+`. Any moved
Laplacian lies between them. The bound is the least of:

- `eigengap`: `2 sqrt(k (l+[k+1] - l-[2]) / (l-[k+2] - l-[2]))`.
- `trace`: `chord((trace(F' L+ F) - l-[2] - ... - l-[k+1]) / (l-[k+2] - l-[k+1]))`.
- `residual`: `chord(R^2 / (l-[k+2] - l[k+1])^2)`, where R bounds the norm of `(moved L - L) F` entry by entry.

Here `chord(s)` is `sqrt(2 - 2 sqrt(1 - s))` up to s = 1 and `sqrt(2 s)` beyond. From `sqrt(2k)` on the bound is
vacuous, as it soon is on images: treat it as a diagnostic. It covers threshold and Gaussian graphs, not the neighbour
graph. With `laplacian="normalized"` it covers frozen degrees only: the moved graph keeps the clean graph's.

`lower` is a movement that no zero-mean unit feature can avoid, even up to sign, if it ignores the order of the rows.
Let G(r) join rows within r, with second eigenvalue `l2(r)` and largest degree `d(r)`. Swapping neighbours gives
`min(sqrt(2 l2(eps) / (d(eps) + 1)), 0.5176)`, and merging them gives `min(sqrt(l2(2 eps) / (2 d(2 eps) + 2)), 0.2611)`.
It is 0, and vacuous, while G(2 eps) is disconnected.

`recovery`: if any feature moves by at most delta < 0.5176 at `eps`, the second eigenvector of G(2 eps / 3) moves by at
most `delta * sqrt(2 (d(eps) + 1) / gap)` at `eps / 6`. The gap lies between eigenvalues 2 and 3 of G(eps / 3).
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree

from ironsketch.errors import InputError, UnsupportedError
from ironsketch.rbf.checks import checked_rows
from ironsketch.spectral.distances import METRICS, distances_among
from ironsketch.spectral.eigen import Spectrum, dense_spectrum, laplacian_matrix
from ironsketch.spectral.embedding import node_masses
from ironsketch.spectral.settings import LAPLACIANS
from ironsketch.threads import map_blocks
from ironsketch.validation import check_amount, check_choice, check_count

# An iterative solver can miss an eigenvalue and so overstate a gap. The dense one takes n^3 time.
MAX_ROWS = 4000
_SWAP_CAP = float(2 * np.sin(np.radians(15)))
_MERGE_CAP = float(2 * np.sin(np.radians(7.5)))
_DISTANCE_ROUNDING = 1e-12
_BLOCK_CELLS = 2**16  # stay in the cache


@dataclass(frozen=True)
class UpperBound:
    """The features, as orthonormal columns and up to rotation, move by at most `value` in Frobenius norm.

    `value` is the least of the three bounds. It is `vacuous` from sqrt(2 * n_components) on, which no move exceeds.
    """

    value: float
    vacuous: bool
    covers: str
    eigengap: float
    trace: float
    residual: float

    def __float__(self) -> float:
        return self.value


@dataclass(frozen=True)
class LowerBound:
    """Some move shifts any zero-mean unit feature by at least `value`, even up to sign. `vacuous` means 0."""

    value: float
    vacuous: bool
    covers: str
    swap: float
    merge: float

    def __float__(self) -> float:
        return self.value


@dataclass(frozen=True)
class Recovery:
    """If any feature moves by at most delta < `max_delta` at eps, the spectral one is nearly as robust.

    The second eigenvector of the unnormalised graph with this `threshold` then moves by at most `factor * delta`
    at budget `radius`. It is `vacuous` if no delta that the lower bound allows brings that below sqrt(2).
    """

    factor: float
    vacuous: bool
    covers: str
    threshold: float
    radius: float
    max_delta: float = _SWAP_CAP
    graph: str = "threshold"


@dataclass(frozen=True)
class FeatureBounds:
    """The three bounds at `eps`. `upper` is about the `graph` with this `threshold` or `gamma`, `laplacian`,
    `metric` and `n_components`.

    Attributes:
        upper: how far the features can move.
        lower: how far some move shifts any feature.
        recovery: how nearly the spectral feature matches the most robust one.

    Examples:
        >>> feature_bounds([[0.0], [1.0], [2.0]], eps=0.01).upper.vacuous
        False
    """

    upper: UpperBound
    lower: LowerBound
    recovery: Recovery
    eps: float
    graph: str
    threshold: float | None
    gamma: float | None
    laplacian: str
    metric: str
    n_components: int


def feature_bounds(
    X: np.ndarray,
    eps: float,
    threshold: float | None = None,
    gamma: float | None = None,
    n_components: int = 1,
    metric: str = "l2",
    laplacian: str = "unnormalized",
) -> FeatureBounds:
    """Bound how features of at most 4,000 rows respond when each row moves by at most `eps`.

    Give `threshold` for a threshold graph or `gamma` for a Gaussian one. With neither, the threshold is the least
    that keeps the graph connected under every move, and the result names it. No bound covers the neighbour graph.
    "normalized" means frozen degrees: the moved graph is normalised by the degrees of the clean one.

    Args:
        X: the rows.
        eps: how far each may move.
        threshold: the largest distance that a threshold graph joins.
        gamma: a Gaussian graph's weights are `exp(-gamma * distance^2)`.
        n_components: how many eigenvectors.
        metric: "l2", "linf" or "l1".
        laplacian: "unnormalized" or "normalized".

    Examples:
        >>> feature_bounds([[0.0], [1.0], [2.0]], eps=0.01).graph
        'threshold'
    """
    return Distances(X, metric).bounds(eps, threshold, gamma, n_components, laplacian)


class _Connectivity(NamedTuple):
    second: float  # a lower bound on the second eigenvalue
    gap: float  # and on its distance to the third
    most_neighbours: float


class Distances:
    """All pairwise distances of a small data set, from which bounds follow for any budget."""

    def __init__(self, X: np.ndarray, metric: str) -> None:
        check_choice("metric", metric, METRICS)
        X = checked_rows(X)
        if not 3 <= len(X) <= MAX_ROWS:
            raise UnsupportedError(
                f"The bounds need exact eigenvalues and take 3 to {MAX_ROWS:,} rows, not {len(X):,}; pass a sample."
            )
        self.metric = metric
        self.matrix = distances_among(X, metric)

    def connecting_threshold(self) -> float:
        """The least threshold whose graph is connected."""
        unit = self.matrix.max() or 1.0
        # SciPy reads a tiny entry as no edge, so every edge is lengthened alike.
        return float(self.matrix[minimum_spanning_tree(self.matrix / unit + 1).nonzero()].max())

    def bounds(
        self, eps: float, threshold: float | None, gamma: float | None, n_components: int, laplacian: str
    ) -> FeatureBounds:
        check_amount("eps", eps)
        check_choice("laplacian", laplacian, LAPLACIANS)
        check_count("n_components", n_components, 1)
        if n_components > len(self.matrix) - 2:
            raise InputError(f"n_components must be at most {len(self.matrix) - 2}, two less than the number of rows.")
        if threshold is not None and gamma is not None:
            raise InputError("Give threshold or gamma, not both.")
        if threshold is None and gamma is None:
            threshold = (self.connecting_threshold() + 2 * eps) * (1 + 1e-9) or 1.0
        name, scale = ("threshold", threshold) if gamma is None else ("gamma", gamma)
        check_amount(name, scale, zero=False)
        graph = "threshold" if gamma is None else "gaussian"
        frozen = ", normalised by the clean graph's degrees (frozen degrees)" if laplacian == "normalized" else ""
        covers = f"the {graph} graph with {name} {scale:.6g}{frozen}; not the neighbour graph"
        three = self._upper_bounds(eps, threshold, gamma, n_components, laplacian)
        upper = UpperBound(min(three), bool(min(three) >= np.sqrt(2 * n_components)), covers, *three)
        lower = self._lower_bound(eps)
        recovery = self._recovery(eps, lower.value)
        return FeatureBounds(upper, lower, recovery, eps, graph, threshold, gamma, laplacian, self.metric, n_components)

    def _upper_bounds(
        self, eps: float, threshold: float | None, gamma: float | None, k: int, laplacian: str
    ) -> tuple[float, float, float]:
        least, clean, most = np.empty((3, *self.matrix.shape))

        def weigh(rows: slice) -> None:
            near = self.matrix[rows]
            margin = 2 * eps + (_DISTANCE_ROUNDING * (near + 2 * eps) if eps else 0)
            for weights, distances in ((least, near + margin), (clean, near), (most, np.maximum(near - margin, 0))):
                weights[rows] = _weights(distances, threshold, gamma, rows.start)

        map_blocks(weigh, len(clean), _BLOCK_CELLS // len(clean))
        masses = node_masses(clean.sum(axis=1), laplacian)
        low, _ = _solve(least, masses, k + 1)
        values, vectors = _solve(clean, masses, k)
        heaviest = laplacian_matrix(most, masses)
        high, _ = dense_spectrum(heaviest, np.sqrt(masses), k)
        # Each denominator gives up the solver's error, so that a gap of mere rounding never counts as one.
        error = _solver_error(most, masses)

        eigengap = 2 * np.sqrt(k * _ratio(high[-1] - low[0] + error, low[k] - low[0] - error))
        energy = np.sum(vectors * (heaviest @ vectors))
        trace = _chord(_ratio(energy - low[:k].sum() + k * error, low[k] - low[k - 1] - error))
        squares = 0.0
        for feature in vectors.T / np.sqrt(masses):
            worst = _most_pulled(feature, least, clean, most)
            squares += (np.linalg.norm(worst / np.sqrt(masses)) + error) ** 2
        residual = _chord(_ratio(squares, max(low[k] - values[-1] - error, 0) ** 2))
        return float(eigengap), trace, residual

    def _neighbour_counts(self, threshold: float) -> np.ndarray:
        return np.count_nonzero(self.matrix <= threshold, axis=1) - 1

    def _connectivity(self, threshold: float) -> _Connectivity:
        neighbours = self._neighbour_counts(threshold)
        most_neighbours = float(neighbours.max())
        if np.sum(neighbours == 0) > 2 or connected_components(self.matrix <= threshold, directed=False)[0] > 2:
            return _Connectivity(0.0, 0.0, most_neighbours)
        weights, masses = _weights(self.matrix, threshold, None), np.ones(len(self.matrix))
        (second, third), error = _solve(weights, masses, 2).values, _solver_error(weights, masses)
        return _Connectivity(max(second - error, 0), max(third - second - error, 0), most_neighbours)

    def _lower_bound(self, eps: float) -> LowerBound:
        """Swap neighbours within eps, or merge those within 2 eps. The caps allow for features without a sign."""
        near, far = self._connectivity(eps), self._connectivity(2 * eps)
        swap = min(float(np.sqrt(2 * near.second / (near.most_neighbours + 1))), _SWAP_CAP)
        merge = min(float(np.sqrt(far.second / (2 * (far.most_neighbours + 1)))), _MERGE_CAP)
        covers = "every feature that ignores the order of the rows, whatever graph it uses; moves without bounds"
        return LowerBound(max(swap, merge), max(swap, merge) == 0, covers, swap, merge)

    def _recovery(self, eps: float, least_delta: float) -> Recovery:
        most_neighbours = self._neighbour_counts(eps).max()
        factor = float(np.sqrt(_ratio(2 * (most_neighbours + 1), self._connectivity(eps / 3).gap)))
        vacuous = bool(factor == np.inf or least_delta >= _SWAP_CAP or factor * least_delta >= np.sqrt(2))
        covers = f"the threshold graph with threshold {2 * eps / 3:.6g}, unnormalised; not the neighbour graph"
        return Recovery(factor, vacuous, covers, 2 * eps / 3, eps / 6)


def _weights(distances: np.ndarray, threshold: float | None, gamma: float | None, first_row: int = 0) -> np.ndarray:
    weights = np.where(distances <= np.float64(threshold), 1.0, 0.0) if gamma is None else np.exp(-gamma * distances**2)
    np.fill_diagonal(weights[:, first_row:], 0)
    return weights


def _most_pulled(feature: np.ndarray, least: np.ndarray, clean: np.ndarray, most: np.ndarray) -> np.ndarray:
    """By row, the most that weights between `least` and `most` change the Laplacian's product with a feature."""

    def pulled(rows: slice) -> np.ndarray:
        differences = feature[rows, None] - feature
        gained, lost = (most[rows] - clean[rows]) * differences, (least[rows] - clean[rows]) * differences
        return np.maximum(np.maximum(gained, lost).sum(axis=1), -np.minimum(gained, lost).sum(axis=1))

    return np.concatenate(map_blocks(pulled, len(feature), _BLOCK_CELLS // len(feature)))


def _solve(weights: np.ndarray, masses: np.ndarray, count: int) -> Spectrum:
    return dense_spectrum(laplacian_matrix(weights, masses), np.sqrt(masses), count)


def _solver_error(weights: np.ndarray, masses: np.ndarray) -> float:
    """Bounds the error in a difference of two computed eigenvalues."""
    return float(16 * len(masses) * np.finfo(float).eps * (weights.sum(axis=1) / masses).max()) + 1e-150


def _ratio(numerator: float, denominator: float) -> float:
    return max(numerator, 0) / denominator if denominator > 0 else np.inf


def _chord(squared_sines: float) -> float:
    """The largest distance between subspaces whose principal angles have this sum of squared sines."""
    return float(np.sqrt(2 * squared_sines / (1 + np.sqrt(max(1 - squared_sines, 0)))))
