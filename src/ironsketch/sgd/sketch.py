"""The WM-Sketch store: weights share cells through a count sketch.

`size` cells z lie in `depth` = s rows. Row j sends feature i to cell h_j(i) with sign sigma_j(i), which defines a
matrix R with entries `sigma / sqrt(s)`. A step is `z <- (1 - eta * l2) z - eta * y * l'(y * score) * R x`. Projection
mode scores with the weights `R^T z`. Recovery mode scores with the median over the rows of
`sqrt(s) * sigma_j(i) * z[j, h_j(i)]`.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from ironsketch.jit import compiled_methods, kernel, subroutine
from ironsketch.readers.rows import Rows, SparseRows
from ironsketch.sgd.hashing import cell_and_sign, row_keys
from ironsketch.sgd.projection import Projector
from ironsketch.sgd.store import Rewrite, Store, uncompiled
from ironsketch.sgd.vector import Vector, multiply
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


class _Fields(NamedTuple):
    table: np.ndarray  # float32, by output and cell; the sketch's rows lie end to end
    keys: np.ndarray  # by row of the sketch
    median: bool  # recovery mode; else projection


@compiled_methods
class Sketch(_Fields, Store):
    holds_ids = False

    @property
    def sketch(self) -> Self:
        return self

    @uncompiled
    def is_consistent(self, outputs: int, width: int | None, least_depth: int = 1) -> bool:
        depth, size = len(self.keys), self.table.shape[1]
        return len(self.table) == outputs and self.keys.shape[1] == 2 and size >= depth >= least_depth

    @uncompiled
    def laid_out_for(self, rows: Rows) -> Self:
        return self._replace(table=np.asfortranarray(self.table))  # projected rows are sparse

    @uncompiled
    def rewrite_for(self, rows: Rows, gain: float, width: int | None) -> Rewrite:
        return Projector(self.keys, self.table.shape[1], gain, width).project

    @uncompiled
    def for_loop(self, gain: float) -> tuple[Vector | Medians, float]:
        """Projected rows hold their gain. The median of one or two terms is their mean."""
        plain, depth = Vector(self.table), len(self.keys)
        return Medians(plain, depth) if self.median and depth > 2 else plain, 1.0

    def locate_id(self, key: np.uint64, row: int) -> tuple[np.uint32, np.float32]:
        width = np.uint32(self.table.shape[1] // len(self.keys))
        cell, sign = cell_and_sign(key, self.keys[row, 0], self.keys[row, 1], width)
        return np.uint32(cell + np.uint32(row) * width), sign

    def locate(self, rows: Rows, start: np.uint64, count: np.uint64, work: Workspace) -> None:
        width = np.uint32(self.table.shape[1] // max(len(self.keys), 1))
        for row in range(len(self.keys)):
            first, second, base = self.keys[row, 0], self.keys[row, 1], np.uint32(np.uint32(row) * width)
            offset = np.uint64(row) * count
            for at in range(count):
                cell, sign = cell_and_sign(rows.id_at(start, at), first, second, width)
                work.cells[offset + at], work.signs[offset + at] = base + cell, sign

    def combine(self, output: int, count: np.uint64, work: Workspace) -> None:
        """Estimate the located features' weights."""
        depth, table, estimates = len(self.keys), self.table[output], work.estimates[output]
        if depth == 1:
            for at in range(count):
                estimates[at] = table[work.cells[at]] * work.signs[at]
            return
        for at in range(np.uint64(depth) * count):
            work.terms[at] = table[work.cells[at]] * work.signs[at]
        if self.median and depth:
            fill_medians(work.terms, depth, count, estimates)
            return
        for at in range(count):
            estimates[at] = 0
        for row in range(np.uint64(depth)):
            for at in range(count):
                estimates[at] += work.terms[row * count + at]
        # Multiplying last leaves nothing to fuse, so every processor and the exported C get the same bits.
        for at in range(count if depth else np.uint64(0)):
            estimates[at] *= np.float32(1 / math.sqrt(depth))

    def estimate(self, rows: Rows, start: np.uint64, count: np.uint64, work: Workspace) -> None:
        self.locate(rows, start, count, work)
        for output in range(len(self.table)):
            self.combine(output, count, work)

    def write(self, rows: Rows, start: np.uint64, count: np.uint64, gain: float, work: Workspace) -> None:
        """Step the located features of an active set's row. A sketch on its own trains in `projection.py`."""
        for row in range(np.uint64(len(self.keys))):
            for at in range(count):
                work.signs[row * count + at] *= work.values[at]
        for output in range(len(self.table)):
            table, step = self.table[output], np.float32(work.steps[output] / math.sqrt(len(self.keys)))
            if step != 0:
                for at in range(np.uint64(len(self.keys)) * count):
                    table[work.cells[at]] += step * work.signs[at]

    def rescale(self, factor: float) -> None:
        multiply(self.table, factor)


def empty_sketch(outputs: int, size: int, depth: int, seed: int, *, median: bool) -> Sketch:
    return Sketch(aligned_zeros((size, outputs), np.float32).T, row_keys(seed, depth if size else 0), median)


def cells_and_signs(sketch: Sketch, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where the ids land, by row of the sketch and id."""
    shape = (len(sketch.keys), len(ids))
    cells, signs = np.empty(shape, np.uint32), np.empty(shape, np.float32)
    _locate_all(sketch, ids.astype(np.uint64), cells, signs)
    return cells, signs


def largest_weight(sketch: Sketch, cells: np.ndarray) -> float:
    """A bound on the size of any id's weight, where `cells` is one output's table or the difference of two."""
    depth = len(sketch.keys)
    if not depth:
        return 0.0
    worst = np.abs(cells).reshape(depth, -1).max(axis=1) * math.sqrt(depth)
    if not sketch.median:
        return float(worst.mean())
    # Two classes' medians may come from different rows, so their difference is bounded only by the worst row.
    return float(np.median(worst) if len(sketch.table) == 1 else worst.max())


@subroutine()
def fill_medians(terms: np.ndarray, depth: int, count: np.uint64, medians: np.ndarray) -> None:
    """Each feature's median term times the root of the depth. It bubbles the larger half up, for all at once."""
    for settled in range(depth // 2 + 1):
        for row in range(np.uint64(max(depth - 1 - settled, 0))):
            lower, upper = terms[row * count :], terms[(row + np.uint64(1)) * count :]
            for at in range(count):
                one, other = lower[at], upper[at]
                # `min` and `max` would compile to masked stores, which take four times as long.
                lower[at], upper[at] = np.minimum(one, other), np.maximum(one, other)
    below, above = np.uint64((depth - 1) // 2) * count, np.uint64(depth // 2) * count
    share = np.float32(math.sqrt(depth) / 2)
    for at in range(count):
        medians[at] = (terms[below + at] + terms[above + at]) * share


@kernel()
def _locate_all(sketch: Sketch, ids: np.ndarray, cells: np.ndarray, signs: np.ndarray) -> None:
    for row in range(len(sketch.keys)):
        for at in range(len(ids)):
            cells[row, at], signs[row, at] = sketch.locate_id(ids[at], row)
