"""Numeric rows as kernels see them. Dense and sparse rows answer the same three calls.

`span(row)` gives a start and a count; `id_at` and `value_at` take that start and a position below the count.
All are unsigned, which spares Numba its check for negative indices and lets loops vectorise.
"""

from typing import NamedTuple, TypeAlias

import numpy as np

from ironsketch.jit import compiled_methods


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


Rows: TypeAlias = DenseRows | SparseRows
