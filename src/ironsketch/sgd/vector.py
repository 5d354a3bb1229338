"""The uncompressed store: one weight a column.

Every store answers the same calls. `read` puts a row's scores in the workspace; `write` adds the workspace's steps
times that same row; `rescale` multiplies all weights. `gain` multiplies the row's values.
"""

from typing import Literal, NamedTuple

import numpy as np

from ironsketch.jit import compiled_methods, inline
from ironsketch.readers.rows import DenseRows, Rows
from ironsketch.sgd.workspace import Workspace


@inline(reorder=True)
def dot(rows: Rows, start: np.uint64, count: np.uint64, weights: np.ndarray) -> float:
    total = weights.dtype.type(0)
    for at in range(count):
        total += weights[rows.id_at(start, at)] * rows.value_at(start, at)
    return total


@inline()
def multiply(weights: np.ndarray, factor: float) -> None:
    for output in range(weights.shape[0]):
        for at in range(weights.shape[1]):
            weights[output, at] *= factor


def memory_order(rows: Rows) -> Literal["C", "F"]:
    """Dense rows read each output's weights in a run. For sparse rows, a feature's weights share a cache line."""
    return "C" if isinstance(rows, DenseRows) else "F"


@compiled_methods
class Vector(NamedTuple):
    weights: np.ndarray  # by output and column: float64, or a sketch's float32 cells

    def read(self, rows: Rows, start: np.uint64, count: np.uint64, gain: float, work: Workspace) -> None:
        for output in range(len(work.scores)):
            work.scores[output] = gain * dot(rows, start, count, self.weights[output])

    def write(self, rows: Rows, start: np.uint64, count: np.uint64, gain: float, work: Workspace) -> None:
        for output in range(len(work.steps)):
            weights, step = self.weights[output], self.weights.dtype.type(work.steps[output] * gain)
            if step != 0:
                rows.add_to(weights, start, count, step)

    def rescale(self, factor: float) -> None:
        multiply(self.weights, factor)

    def slot_of(self, key: np.uint64) -> np.uint64:
        return key

    def id_in(self, slot: np.uint64) -> np.uint64:
        return slot

    def note_outside_change(self) -> None:
        pass
