"""Similarity graphs, held sparse or in tiles."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ironsketch.blas import map_tiles
from ironsketch.spectral.distances import PairwiseDistances, Tile, upper_tiles
from ironsketch.spectral.neighbours import nearest_neighbours
from ironsketch.spectral.settings import NEIGHBOUR_GRAPHS, GraphSettings, Scales

_FAINT = 0.02  # a one-sided edge of a mutual graph; with none, remote rows would be cut off
_PRODUCT_SHARES = 8  # fixed, so that sums round alike on any number of cores


class SparseGraph:
    def __init__(self, weights: sparse.csr_array) -> None:
        self.weights = weights
        self.degrees = weights.sum(axis=1)

    def multiply(self, vectors: np.ndarray) -> np.ndarray:
        return self.weights @ vectors

    def dense(self) -> np.ndarray:
        return self.weights.toarray()

    def components(self) -> np.ndarray:
        return connected_components(self.weights, directed=False)[1]

    def restricted(self, nodes: np.ndarray) -> "SparseGraph":
        return SparseGraph(self.weights[nodes][:, nodes])


class TiledGraph:
    """A dense graph, held as the float32 tiles of its upper triangle."""

    def __init__(self, size: int, tiles: list[tuple[Tile, np.ndarray]]) -> None:
        self.size, self.tiles = size, tiles
        self.degrees = self.multiply(np.ones((size, 1)))[:, 0]

    def multiply(self, vectors: np.ndarray) -> np.ndarray:
        vectors = np.ascontiguousarray(vectors, np.float32)

        def partial_product(share: int) -> np.ndarray:
            product = np.zeros_like(vectors)
            for (rows, columns), weights in self.tiles[share::_PRODUCT_SHARES]:
                if rows != columns:
                    product[columns] += (vectors[rows].T @ weights).T
                product[rows] += weights @ vectors[columns]
            return product

        return sum(map_tiles(partial_product, range(min(_PRODUCT_SHARES, len(self.tiles)))), np.zeros(vectors.shape))

    def dense(self) -> np.ndarray:
        matrix = np.zeros((self.size, self.size))
        for (rows, columns), weights in self.tiles:
            matrix[rows, columns], matrix[columns, rows] = weights, weights.T
        return matrix

    def components(self) -> np.ndarray:
        if sum(np.count_nonzero(weights[0]) for (rows, _), weights in self.tiles if rows.start == 0) == self.size - 1:
            return np.zeros(self.size, np.int64)  # the first row is joined to all others
        labels = np.arange(self.size)
        for (rows, columns), weights in self.tiles:
            if (labels[rows] == labels[rows.start]).all() and (labels[columns] == labels[rows.start]).all():
                continue
            # A row with no zero joins all the columns; then one edge for each other row is enough.
            joined = weights > 0
            hub = joined.sum(axis=1).argmax()
            if joined[hub].sum() >= joined.shape[1] - (rows == columns):
                starts = np.flatnonzero(joined.any(axis=1))
                ends = np.r_[joined[starts].argmax(axis=1), np.arange(joined.shape[1])]
                starts = np.r_[starts, np.full(joined.shape[1], hub)]
            else:
                starts, ends = np.nonzero(joined)
            edges = (np.ones(len(starts), bool), (labels[rows][starts], labels[columns][ends]))
            labels = connected_components(sparse.coo_array(edges, shape=(self.size,) * 2), directed=False)[1][labels]
        return np.unique(labels, return_inverse=True)[1]

    def restricted(self, nodes: np.ndarray) -> "TiledGraph":
        def within(block: slice) -> tuple[slice, np.ndarray]:
            kept = slice(*np.searchsorted(nodes, (block.start, block.stop)))
            return kept, nodes[kept] - block.start

        tiles = []
        for (rows, columns), weights in self.tiles:
            (rows, kept_rows), (columns, kept_columns) = within(rows), within(columns)
            if len(kept_rows) and len(kept_columns):
                tiles.append(((rows, columns), weights[np.ix_(kept_rows, kept_columns)]))
        return TiledGraph(len(nodes), tiles)


Graph = SparseGraph | TiledGraph


def neighbour_graph(pairwise: PairwiseDistances, n_neighbors: int, one_sided: float = 0.5) -> SparseGraph:
    """Join each row to its nearest others, counting itself among `n_neighbors`. Mutual neighbours weigh 1."""
    nearest = nearest_neighbours(pairwise, min(n_neighbors, len(pairwise)) - 1)
    starts = np.arange(0, nearest.size + 1, nearest.shape[1])
    halves = sparse.csr_array((np.full(nearest.size, 0.5), nearest.ravel(), starts), shape=(len(pairwise),) * 2)
    weights = (halves + halves.T).tocsr()
    weights.data[weights.data < 1] = one_sided
    return SparseGraph(weights)


def build_graph(
    pairwise: PairwiseDistances, settings: GraphSettings, scales: Scales, *, join_strays: bool = False
) -> Graph:
    """Weigh all pairs. With `join_strays`, a row left without neighbours gets a unit edge to its nearest row."""
    if settings.graph in NEIGHBOUR_GRAPHS:
        return neighbour_graph(pairwise, settings.n_neighbors, _FAINT if settings.graph == "mutual" else 0.5)

    def weigh(tile: Tile) -> tuple[Tile, np.ndarray]:
        squares = pairwise.squares(tile)
        if settings.graph == "threshold":
            # The allowance keeps pairs at exactly the threshold joined, whichever way their distance rounds.
            weights = (squares <= (scales.threshold / pairwise.unit) ** 2 * (1 + 1e-12)).astype(np.float32)
        else:
            squares *= -scales.gamma * pairwise.unit**2
            if squares.min() < -60:  # smaller weights would make slow denormal products
                squares[squares < -60] = -np.inf
            weights = np.exp(squares, out=squares).astype(np.float32, copy=False)
        if tile[0] == tile[1]:
            np.fill_diagonal(weights, 0)
        return tile, weights

    graph = TiledGraph(len(pairwise), list(map_tiles(weigh, upper_tiles(len(pairwise)))))
    if join_strays and not graph.degrees.all():
        graph = _with_strays_joined(graph, pairwise)
    if settings.graph == "threshold" and graph.degrees.sum() < len(pairwise) ** 2 / 20:
        return SparseGraph(_sparse_weights(graph))
    return graph


def _with_strays_joined(graph: TiledGraph, pairwise: PairwiseDistances) -> TiledGraph:
    strays = np.flatnonzero(graph.degrees == 0)
    partners = nearest_neighbours(pairwise, 1)[strays, 0]
    starts, ends = np.r_[strays, partners], np.r_[partners, strays]
    for (rows, columns), weights in graph.tiles:
        inside = (rows.start <= starts) & (starts < rows.stop) & (columns.start <= ends) & (ends < columns.stop)
        weights[starts[inside] - rows.start, ends[inside] - columns.start] = 1
    return TiledGraph(graph.size, graph.tiles)


def _sparse_weights(graph: TiledGraph) -> sparse.csr_array:
    edges = [np.argwhere(weights) + np.array([rows.start, columns.start]) for (rows, columns), weights in graph.tiles]
    starts, ends = np.concatenate(edges).T
    upper = sparse.csr_array((np.ones(len(starts)), (starts, ends)), shape=(graph.size,) * 2)
    return upper.maximum(upper.T).tocsr()
