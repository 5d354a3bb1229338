"""The uncompressed store: one weight a column."""

from typing import Literal, NamedTuple, Self

import numpy as np

from ironsketch.jit import compiled_methods, inline
from ironsketch.readers.rows import DenseRows, Rows
from ironsketch.sgd.store import Store, uncompiled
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


class _Fields(NamedTuple):
    weights: np.ndarray  # by output and column: float64, or a sketch's float32 cells


@compiled_methods
class Vector(_Fields, Store):
    @property
    def own_ids(self) -> np.ndarray:
        return np.arange(self.weights.shape[1], dtype=np.uint64)

    @uncompiled
    def is_consistent(self, outputs: int, width: int | None) -> bool:
        return self.weights.shape == (outputs, width)

    @uncompiled
    def holding(self, ids: np.ndarray, weights: np.ndarray) -> Self:
        return self._replace(weights=weights)

    @uncompiled
    def look_up(self, ids: np.ndarray, outputs: int, scale: float) -> np.ndarray:
        return self.weights[:, ids] * scale

    @uncompiled
    def laid_out_for(self, rows: Rows) -> Self:
        return self._replace(weights=np.asarray(self.weights, order=memory_order(rows)))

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
