"""Training a sketch: rows are projected through it, and its cells are a plain learner's weights on those rows."""

import math
from typing import NamedTuple

import numpy as np

from ironsketch.errors import InputError
from ironsketch.features.matrices import to_sparse
from ironsketch.jit import compiled_methods, kernel
from ironsketch.readers.rows import DenseRows, Rows, SparseRows
from ironsketch.sgd.hashing import cell_and_sign
from ironsketch.sgd.sketch import Sketch, fill_medians
from ironsketch.sgd.vector import Vector
from ironsketch.sgd.workspace import LANES, Workspace, aligned_zeros


@compiled_methods
class Medians(NamedTuple):
    """The store for projected rows in recovery mode. A feature's value scales all its terms, and so their median."""

    plain: Vector
    depth: int

    def read(self, rows: SparseRows, start: np.uint64, count: np.uint64, gain: float, work: Workspace) -> None:
        features = count // np.uint64(self.depth)
        padded = (features + np.uint64(LANES - 1)) & ~np.uint64(LANES - 1)
        for output in range(len(work.scores)):
            table, medians, total = self.plain.weights[output], work.estimates[output], np.float32(0)
            for row in range(np.uint64(self.depth)):
                first, terms = start + row * features, work.terms[row * padded :]
                for at in range(features):
                    terms[at] = table[rows.id_at(first, at)] * rows.value_at(first, at)
            fill_medians(work.terms, self.depth, padded, medians)
            for at in range(features):
                total += medians[at]
            work.scores[output] = total * gain * math.sqrt(self.depth)

    def write(self, rows: SparseRows, start: np.uint64, count: np.uint64, gain: float, work: Workspace) -> None:
        self.plain.write(rows, start, count, gain, work)

    def rescale(self, factor: float) -> None:
        self.plain.rescale(factor)


def projected_store(sketch: Sketch) -> Vector | Medians:
    """A store over the sketch's own cells. The median of one or two terms is their mean."""
    plain, depth = Vector(sketch.table), len(sketch.keys)
    return Medians(plain, depth) if sketch.median and depth > 2 else plain


class Projector:
    """Makes `gain * R x`, with one entry for each feature and row of the sketch.

    It fills two buffers in turn, so a result lasts until the next but one. Fresh pages would cost more than hashing.
    """

    def __init__(self, sketch: Sketch, gain: float, width: int | None) -> None:
        depth = len(sketch.keys)
        self._keys, self._row_cells = sketch.keys, np.uint32(sketch.table.shape[1] // depth)
        self._factor, self._id_limit = gain / math.sqrt(depth), width or 2**63
        self._buffers = [np.zeros(0, np.uint32)] * 2

    def project(self, rows: Rows, order: np.ndarray) -> SparseRows:
        if isinstance(rows, DenseRows):
            rows, order = to_sparse(rows, order), np.arange(len(order))
        entries = int((rows.indptr[order + 1] - rows.indptr[order]).sum()) * len(self._keys)
        self._buffers.reverse()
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
