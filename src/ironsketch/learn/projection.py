"""Projecting sparse rows through a sketch. In projection mode, a sketch is a plain learner on these rows."""

import math

import numpy as np

from ironsketch.data.rows import SparseRows
from ironsketch.jit import kernel
from ironsketch.learn.hashing import cell_and_sign
from ironsketch.learn.sketch import Sketch


def projected_rows(sketch: Sketch, rows: SparseRows, order: np.ndarray, gain: float) -> SparseRows:
    """`gain * R x` for the rows in `order`, with one entry for each feature and row of the sketch."""
    entries = int((rows.indptr[order + 1] - rows.indptr[order]).sum()) * len(sketch.keys)
    projected = SparseRows(
        np.zeros(len(order) + 1, np.int64), np.empty(entries, np.uint32), np.empty(entries, np.float32)
    )
    width = np.uint32(sketch.table.shape[1] // len(sketch.keys))
    _project_rows(rows, order, sketch.keys, width, gain / math.sqrt(len(sketch.keys)), projected)
    return projected


@kernel()
def _project_rows(
    rows: SparseRows, order: np.ndarray, keys: np.ndarray, width: np.uint32, factor: float, projected: SparseRows
) -> None:
    end = np.uint64(0)
    for place in range(len(order)):
        start, count = rows.span(order[place])
        for row in range(len(keys)):
            first, second, base = keys[row, 0], keys[row, 1], np.uint32(np.uint32(row) * width)
            for at in range(count):
                cell, sign = cell_and_sign(rows.id_at(start, at), first, second, width)
                projected.ids[end + at] = base + cell
                projected.values[end + at] = sign * np.float32(rows.value_at(start, at) * factor)
            end += count
        projected.indptr[place + 1] = end
