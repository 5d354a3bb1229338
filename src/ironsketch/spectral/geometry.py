"""How robust can a model on this data be? Measurements on samples, as plain data for a report."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy import sparse

from ironsketch.rbf.checks import checked_codes, checked_rows
from ironsketch.spectral.bounds import Distances, FeatureBounds
from ironsketch.spectral.distances import METRICS, PairwiseDistances, squared_distances
from ironsketch.spectral.eigen import laplacian_spectrum
from ironsketch.spectral.graph import neighbour_graph
from ironsketch.spectral.settings import automatic_scales
from ironsketch.validation import check_amount, check_choice

_GRAPH_ROWS = 1000
_BOUND_ROWS = 400
_PAIR_ROWS_A_CLASS = 300
_MOST_RANKED_CLASSES = 12
_NEIGHBOURS = 10
_EIGENVALUES = 20


@dataclass(frozen=True)
class PairGeometry:
    """Two classes. The larger the second eigenvalue of their joint neighbour graph, the more fragile they tend to be.

    That is a correlation seen on digits, not a guarantee. `mean_distance`, between the class means, is a second view.
    """

    first: int
    second: int
    second_eigenvalue: float
    mean_distance: float
    n_rows: int


@dataclass(frozen=True, eq=False)
class Geometry:
    """What `measure_geometry` found. Each part describes its own sample of the `n_rows` rows.

    Attributes:
        sample: (s,) indices of the rows in the drawn neighbour graph.
        sample_codes: their classes, or None without labels.
        layout: (s, 2) positions in [0, 1].
        edges: (e, 2) positions in `sample`.
        second_eigenvector: (s,) with a mean square of 1.
        eigenvalues: of that graph's normalised Laplacian, from the second on.
        n_graph_components: more than 1 means that the second eigenvector only tells components apart.
        bounds: at rising budgets, for one Gaussian graph with frozen degrees on `bound_rows` rows.
        pairs: the most fragile first, among the `ranked_classes` largest classes.
    """

    n_rows: int
    norm: str
    eps: float | None
    sample: np.ndarray
    sample_codes: np.ndarray | None
    layout: np.ndarray
    edges: np.ndarray
    second_eigenvector: np.ndarray
    eigenvalues: np.ndarray
    n_graph_components: int
    bound_rows: int
    bounds: tuple[FeatureBounds, ...]
    ranked_classes: int
    pairs: tuple[PairGeometry, ...]


def measure_geometry(X: np.ndarray, codes: np.ndarray | None, norm: str, eps: float | None, seed: int) -> Geometry:
    """Measure samples of the rows. Budgets follow the data's own distances, and include `eps` if it is given."""
    check_choice("metric", norm, METRICS)
    check_amount("eps", eps or 0)
    X = checked_rows(X)
    codes = None if codes is None else checked_codes(codes, len(X))
    rng = np.random.default_rng(seed)
    shuffled = rng.permutation(len(X))
    sample, bound_sample = (np.sort(shuffled[:n]) for n in (_GRAPH_ROWS, _BOUND_ROWS))
    asked = [] if eps is None else [eps]

    distances = Distances(X[bound_sample], norm)
    reach = distances.connecting_threshold() or 1.0
    # The second limit leaves the most remote row a degree to normalise by.
    gamma = min(automatic_scales(PairwiseDistances(X[bound_sample], norm)).gamma, 20 / reach**2)
    # The upper bound says something far below the distance between neighbours, and the lower one from half of it on.
    budgets = np.union1d(np.r_[np.geomspace(1e-4, 0.3, 11) / np.sqrt(gamma), reach * np.linspace(0.5, 1.5, 5)], asked)
    bounds = tuple(distances.bounds(float(budget), None, gamma, 1, "normalized") for budget in budgets)

    graph = neighbour_graph(PairwiseDistances(X[sample], norm), _NEIGHBOURS)
    values, vectors = laplacian_spectrum(graph, graph.degrees, min(_EIGENVALUES, len(sample) - 1), rng)
    features = vectors / np.sqrt(graph.degrees)[:, None]
    features /= np.sqrt(np.mean(features**2, axis=0))
    n_graph_components = int(graph.components().max()) + 1

    pairs, ranked_classes = [], 0
    if codes is not None and codes.min() < codes.max():
        largest = np.argsort(-np.bincount(codes), kind="stable")[: min(_MOST_RANKED_CLASSES, len(np.unique(codes)))]
        members = {int(code): X[shuffled[codes[shuffled] == code][:_PAIR_ROWS_A_CLASS]] for code in np.sort(largest)}
        pairs, ranked_classes = _ranked_pairs(members, norm, rng), len(members)

    return Geometry(
        n_rows=len(X),
        norm=norm,
        eps=eps,
        sample=sample,
        sample_codes=None if codes is None else codes[sample],
        layout=_layout(X[sample], features, n_graph_components),
        edges=np.column_stack(sparse.triu(graph.weights).nonzero()),
        second_eigenvector=features[:, 0],
        eigenvalues=values,
        n_graph_components=n_graph_components,
        bound_rows=len(bound_sample),
        bounds=bounds,
        ranked_classes=ranked_classes,
        pairs=tuple(pairs),
    )


def _layout(rows: np.ndarray, features: np.ndarray, n_graph_components: int) -> np.ndarray:
    """Two eigenvectors; or two principal components, for a plane or where eigenvectors make each component a dot."""
    points = features[:, :2]
    if rows.shape[1] == 2:
        points = rows.astype(np.float64)
    elif n_graph_components > 1 and rows.shape[1] > 2:
        points = np.linalg.svd(rows - rows.mean(axis=0, dtype=np.float64), full_matrices=False)[0][:, :2]
    spans = np.ptp(points, axis=0)
    return (points - points.min(axis=0)) / np.where(spans > 0, spans, 1)


def _ranked_pairs(members: dict[int, np.ndarray], norm: str, rng: np.random.Generator) -> list[PairGeometry]:
    pairs = []
    for first, second in combinations(members, 2):
        rows = np.concatenate([members[first], members[second]])
        graph = neighbour_graph(PairwiseDistances(rows, norm), _NEIGHBOURS)
        value = laplacian_spectrum(graph, graph.degrees, 1, rng).values[0]
        means = [members[code].mean(axis=0, dtype=np.float64, keepdims=True) for code in (first, second)]
        distance = np.sqrt(squared_distances(means[0], means[1], norm)).item()
        pairs.append(PairGeometry(first, second, float(value), distance, len(rows)))
    return sorted(pairs, key=lambda pair: (-pair.second_eigenvalue, pair.mean_distance))
