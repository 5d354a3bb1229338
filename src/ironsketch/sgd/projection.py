"""Training a sketch: rows are projected through it, and its cells are a plain learner's weights on those rows."""

import math
from collections import deque

import numpy as np

from ironsketch.errors import InputError
from ironsketch.features.matrices import entries_in, to_sparse
from ironsketch.jit import kernel
from ironsketch.readers.rows import DenseRows, Rows, SparseRows
from ironsketch.sgd.hashing import cell_and_sign
from ironsketch.sgd.store import REWRITTEN_AHEAD
from ironsketch.sgd.workspace import aligned_zeros

_AHEAD = 4  # rows


class Projector:
    """Makes `gain * R x`, with one entry for each feature and row of the sketch.

    It fills a few buffers in turn, so a result outlasts `REWRITTEN_AHEAD` more. Fresh pages cost more than hashing.
    """

    def __init__(self, keys: np.ndarray, size: int, gain: float, width: int | None) -> None:
        self._keys, self._row_cells = keys, np.uint32(size // len(keys))
        self._factor, self._id_limit = gain / math.sqrt(len(keys)), width or 2**63
        self._buffers = deque([np.zeros(0, np.uint32)] * (REWRITTEN_AHEAD + 1))

    def project(self, rows: Rows, order: np.ndarray) -> SparseRows:
        if isinstance(rows, DenseRows):
            rows, order = to_sparse(rows, order), np.arange(len(order))
        entries = entries_in(rows, order) * len(self._keys)
        self._buffers.rotate()
        if len(self._buffers[0]) < 2 * entries:
            self._buffers[0] = aligned_zeros((3 * entries,), np.uint32)
        cells, values = self._buffers[0][:entries], self._buffers[0][entries : 2 * entries].view(np.float32)
        projected = SparseRows(np.zeros(len(order) + 1, np.int64), cells, values)
        if _project_rows(rows, order, self._keys, self._row_cells, self._factor, projected) >= self._id_limit:
            raise InputError(f"X has a feature id past {self._id_limit - 1:,}.")
        return projected


@kernel()
def _project_rows(
    rows: SparseRows, order: np.ndarray, keys: np.ndarray, width: np.uint32, factor: float, projected: SparseRows
) -> int:
    """Returns the largest id, which costs nothing here and saves the caller a pass."""
    end, largest = np.uint64(0), rows.ids.dtype.type(0)
    for place in range(len(order)):
        rows.fetch(order[min(place + _AHEAD, len(order) - 1)])
        start, count = rows.span(order[place])
        for at in range(count):
            largest = max(largest, rows.ids[start + at])
        for row in range(len(keys)):
            first, second, base = keys[row, 0], keys[row, 1], np.uint32(np.uint32(row) * width)
            for at in range(count):
                cell, sign = cell_and_sign(rows.id_at(start, at), first, second, width)
                projected.ids[end + at] = base + cell
                projected.values[end + at] = sign * np.float32(rows.value_at(start, at) * factor)
            end += count
        projected.indptr[place + 1] = end
    return largest
