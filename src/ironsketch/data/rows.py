"""Numeric rows as kernels see them. Dense and sparse rows answer the same three calls."""

from typing import NamedTuple, TypeAlias

import numpy as np

from ironsketch.jit import compiled_methods


@compiled_methods
class DenseRows(NamedTuple):
    """A C-ordered matrix, in which a feature's id is its column."""

    values: np.ndarray

    def row_values(self, row: int) -> np.ndarray:
        return self.values[row]

    def row_start(self, row: int) -> np.uint64:
        return np.uint64(0)

    def id_at(self, position: np.uint64) -> np.uint64:
        return position


@compiled_methods
class SparseRows(NamedTuple):
    """Compressed rows with no width. An id occurs at most once in a row; ids need not be sorted."""

    indptr: np.ndarray  # int64, from 0
    ids: np.ndarray  # uint32 or uint64, below 2**63
    values: np.ndarray  # float32 or float64, finite

    def row_values(self, row: int) -> np.ndarray:
        return self.values[self.indptr[row] : self.indptr[row + 1]]

    def row_start(self, row: int) -> np.uint64:
        return np.uint64(self.indptr[row])

    def id_at(self, position: np.uint64) -> np.uint64:
        return np.uint64(self.ids[position])


Rows: TypeAlias = DenseRows | SparseRows
