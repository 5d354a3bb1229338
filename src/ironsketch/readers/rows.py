"""Numeric rows as kernels see them. Dense and sparse rows answer the same calls.

`span(row)` gives a start and a count; `id_at` and `value_at` take that start and a position below the count.
All are unsigned, which spares Numba its check for negative indices and lets loops vectorise.
`fetch(row)` starts to load a row that will soon be read.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ironsketch.jit import Integer, compiled_methods, inline
from ironsketch.readers.prefetch import prefetch

_LINE = np.uint64(8)  # entries in a cache line
_FETCHED = np.uint64(64)  # the most of a row to fetch; the processor follows on by itself


@inline()
def _four(array: np.ndarray, at: Integer) -> tuple[Any, Any, Any, Any]:
    return array[at], array[at + np.uint64(1)], array[at + np.uint64(2)], array[at + np.uint64(3)]


@compiled_methods
class DenseRows(NamedTuple):
    """A C-ordered matrix, in which a feature's id is its column."""

    values: np.ndarray

    def span(self, row: int) -> tuple[np.uint64, np.uint64]:
        return np.uint64(row), np.uint64(self.values.shape[1])

    def id_at(self, start: np.uint64, position: int) -> np.uint64:
        return np.uint64(position)

    def value_at(self, start: np.uint64, position: int) -> float:
        return self.values[start, position]

    def fetch(self, row: int) -> None:
        width = np.uint64(self.values.shape[1])
        for at in range(np.uint64(0), min(width + _LINE, _FETCHED), _LINE):
            prefetch(self.values, np.uint64(row) * width + at)

    def add_to(self, weights: np.ndarray, start: np.uint64, count: np.uint64, factor: float) -> None:
        for at in range(count):
            weights[at] += factor * self.values[start, at]


@compiled_methods
class SparseRows(NamedTuple):
    """Compressed rows with no width. Ids need not be sorted, and an id that a row repeats stands for the sum."""

    indptr: np.ndarray  # int64, from 0
    ids: np.ndarray  # uint32 or uint64, below 2**63
    values: np.ndarray  # float32 or float64, finite

    def span(self, row: int) -> tuple[np.uint64, np.uint64]:
        return np.uint64(self.indptr[row]), np.uint64(self.indptr[row + 1] - self.indptr[row])

    def id_at(self, start: np.uint64, position: int) -> np.uint64:
        return np.uint64(self.ids[start + np.uint64(position)])

    def value_at(self, start: np.uint64, position: int) -> float:
        return self.values[start + np.uint64(position)]

    def fetch(self, row: int) -> None:
        start = np.uint64(self.indptr[row])
        for at in range(start, min(np.uint64(self.indptr[row + 1]) + _LINE, start + _FETCHED), _LINE):
            prefetch(self.ids, at)
            prefetch(self.values, at)

    def add_to(self, weights: np.ndarray, start: np.uint64, count: np.uint64, factor: float) -> None:
        ids, values, whole = self.ids[start:], self.values[start:], count & ~np.uint64(3)
        # Reading four entries ahead of their writes saves a fifth of a pass. The compiler fears that they overlap.
        for at in range(np.uint64(0), whole, np.uint64(4)):
            four_ids, four_values = _four(ids, at), _four(values, at)
            for lane in range(4):
                weights[four_ids[lane]] += factor * four_values[lane]
        for at in range(whole, count):
            weights[ids[at]] += factor * values[at]


Rows: TypeAlias = DenseRows | SparseRows
