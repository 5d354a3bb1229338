"""Pairwise distances in tiles, so that memory stays bounded."""

import numpy as np

from ironsketch.jit import kernel
from ironsketch.rbf.model import row_blocks, squared_norms
from ironsketch.threads import map_blocks

Tile = tuple[slice, slice]

METRICS = ("l2", "linf", "l1")
TILE_ROWS = 512
# Up to this width, float64 differences cost no more than float32 products, and they have no cancellation.
_NARROW = 16


@kernel(reorder=True)
def _fill_squares(first: np.ndarray, second: np.ndarray, order: int, squares: np.ndarray) -> None:
    """Squared distances in the norm `METRICS[order]`."""
    for j in range(len(second)):
        for i in range(len(first)):
            a, b = first[i], second[j]
            total = a.dtype.type(0)
            if order == 0:
                for k in range(len(a)):
                    total += (a[k] - b[k]) * (a[k] - b[k])
            elif order == 1:
                # Non-negative floats sort like their bits, and only a maximum of integers vectorises.
                bits = np.int64(0)
                for k in range(len(a)):
                    bits = max(bits, np.float64(abs(a[k] - b[k])).view(np.int64))
                total = np.int64(bits).view(np.float64)
            else:
                for k in range(len(a)):
                    total += abs(a[k] - b[k])
            squares[i, j] = total if order == 0 else total * total


def squared_distances(first: np.ndarray, second: np.ndarray, metric: str) -> np.ndarray:
    """Float64 squared distances from differences, so that each has a small relative error."""
    first, second = (np.require(rows, np.float64, ("C", "W")) for rows in (first, second))
    squares = np.empty((len(first), len(second)))
    order = METRICS.index(metric)
    map_blocks(lambda part: _fill_squares(first[part], second, order, squares[part]), len(first), 64)
    return squares


def distances_among(X: np.ndarray, metric: str) -> np.ndarray:
    """The float64 distances between all pairs of rows, each measured once."""
    X, squares = np.require(X, np.float64, ("C", "W")), np.zeros((len(X), len(X)))

    def fill(rows: slice) -> None:
        block = np.empty((rows.stop - rows.start, rows.stop))
        _fill_squares(X[rows], X[: rows.stop], METRICS.index(metric), block)
        squares[rows, : rows.stop], squares[: rows.stop, rows] = block, block.T

    map_blocks(fill, len(X), 32)
    return np.sqrt(squares, out=squares)


def upper_tiles(n_rows: int) -> list[Tile]:
    """Tiles that cover the upper triangle of a square matrix, from the diagonal outwards."""
    blocks = [slice(start, min(start + TILE_ROWS, n_rows)) for start in range(0, n_rows, TILE_ROWS)]
    return [tile for gap in range(len(blocks)) for tile in zip(blocks, blocks[gap:], strict=False)]


class PairwiseDistances:
    """Rows prepared for fast distances among themselves, which come in multiples of `unit`.

    Wide Euclidean rows use float32 products, and their squared distances err by about 1e-6 of the rows' squared
    distance from the mean. With `precise`, or when that could confuse neighbours, the products are float64.
    """

    def __init__(self, X: np.ndarray, metric: str, *, precise: bool = False) -> None:
        spreads = X.max(axis=0).astype(np.float64) - X.min(axis=0)
        columns = np.flatnonzero(spreads)
        self.metric = metric
        self.by_products = metric == "l2" and len(columns) > _NARROW
        # A power of two scales without rounding, so distances that equal a threshold still do.
        self.unit = float(2.0 ** np.frexp(spreads.max())[1])
        origin = X.mean(axis=0, dtype=np.float64)[columns] if self.by_products else np.zeros(1)
        for kind in (np.float32, np.float64) if self.by_products and not precise else (np.float64,):
            self.rows = np.empty((len(X), len(columns)), kind)
            for block in row_blocks(len(X), 64 * X.shape[1]):
                varying = X[block] if len(columns) == X.shape[1] else X[block].take(columns, axis=1)
                np.divide(np.subtract(varying, origin, dtype=np.float64), self.unit, out=self.rows[block])
            self.norms = squared_norms(self.rows)
            if kind is np.float32 and self._resolves_neighbours():
                break

    def __len__(self) -> int:
        return len(self.rows)

    def _resolves_neighbours(self) -> bool:
        sample = slice(0, None, max(len(self) // 32, 1))
        squares = self.squares((sample, slice(None)))
        blurred = (squares < 1e-3 * self.norms[sample, None]).sum(axis=1) > 1
        return bool(blurred.mean() < 0.1)

    def squares(self, tile: tuple[slice | np.ndarray, slice]) -> np.ndarray:
        """The squared distances between some rows and a slice of them."""
        rows, columns = tile
        if not self.by_products:
            return squared_distances(self.rows[rows], self.rows[columns], self.metric)
        return squares_by_products(self.rows, self.norms, tile)


def squares_by_products(points: np.ndarray, norms: np.ndarray, tile: tuple[slice | np.ndarray, slice]) -> np.ndarray:
    rows, columns = tile
    squares = points[rows] @ points[columns].T
    _products_to_squares(squares, np.ascontiguousarray(norms[rows]), norms[columns])
    return squares


@kernel()
def _products_to_squares(products: np.ndarray, row_norms: np.ndarray, column_norms: np.ndarray) -> None:
    zero = products.dtype.type(0)
    for i in range(len(row_norms)):
        line, norm = products[i], row_norms[i]
        for j in range(len(column_norms)):
            line[j] = max((norm + column_norms[j]) - (line[j] + line[j]), zero)
