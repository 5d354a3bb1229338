"""Cells as the scale of the threat rises: how low each has come, and where it goes next.

Several rows, each in a slot, are worked side by side. Their cells wait in one queue and take a step each in turn, so
no branch depends on a cell, and no step waits for the one before.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ironsketch.jit import Integer, inline
from ironsketch.threats.additive.options import StepCells, StepMargin, jump_of, next_option, step_of
from ironsketch.threats.cells import CellRules

_ONE, _TWO = np.uint64(1), np.uint64(2)


class Front(NamedTuple):
    """Cells are numbered by slot and column, and the two ways of cell i are at 2i and 2i + 1."""

    limits: np.ndarray  # by slot, the scale to advance to
    values: np.ndarray  # by cell
    levels: np.ndarray  # by cell, the fewest points so far
    scales: np.ndarray  # by way, of the next option
    steps: np.ndarray  # the same
    queue: np.ndarray  # of cells
    slots: np.ndarray  # by cell
    columns: np.ndarray

    @classmethod
    def empty(cls, slots: int, columns: int) -> Front:
        cells, by_cell = slots * columns, np.divmod(np.arange(slots * columns, dtype=np.uint32), max(columns, 1))
        ways, queue = (np.empty(2 * cells), np.empty(2 * cells, np.uint32)), np.empty(cells + 1, np.uint32)
        return cls(np.empty(slots), np.empty(cells), np.empty(cells), *ways, queue, *by_cell)


class Drops(NamedTuple):
    """The options taken so far. Each slot has a stretch of its own, where those of a column are in order of scale."""

    scales: np.ndarray
    losses: np.ndarray  # beyond those that the column had before
    columns: np.ndarray
    ends: np.ndarray  # by slot, the place of its next
    totals: np.ndarray  # by slot, of the losses

    @classmethod
    def empty(cls, slots: int, room: int) -> Drops:
        size, by_slot = slots * room, (np.empty(slots, np.uint64), np.empty(slots))
        return cls(np.empty(size), np.empty(size), np.empty(size, np.uint32), *by_slot)


@inline()
def _cells_of(rules: CellRules, slot: Integer) -> range:
    return range(np.uint64(slot * len(rules.ids)), np.uint64((slot + 1) * len(rules.ids)))


@inline()
def _nearest(front: Front, cell: Integer) -> float:
    return min(front.scales[_TWO * cell], front.scales[_TWO * cell + _ONE])


@inline()
def start(margin: StepMargin, cells: StepCells, row: Integer, front: Front, slot: Integer) -> None:
    first = np.uint64(slot * len(cells.rules.ids))
    for column in range(np.uint64(len(cells.rules.ids))):
        cell, value = first + column, cells.values[row, column]
        here = step_of(margin, column, value)
        front.values[cell], front.levels[cell] = value, margin.points[here]
        for way in range(_TWO):
            step, scale, _ = next_option(margin, cells.rules, column, way, value, here)
            front.steps[_TWO * cell + way], front.scales[_TWO * cell + way] = step, scale


@inline()
def enqueue(rules: CellRules, front: Front, slot: Integer, queued: Integer) -> Integer:
    """Add the slot's cells that have a move within its limit. Returns the new length of the queue."""
    limit = front.limits[slot]
    for cell in _cells_of(rules, slot):
        front.queue[queued] = cell
        queued += np.uint64(_nearest(front, cell) <= limit)
    return queued


@inline()
def next_scale(rules: CellRules, front: Front, slot: Integer) -> float:
    least = np.inf
    for cell in _cells_of(rules, slot):
        least = min(least, _nearest(front, cell))
    return least


@inline()
def _drop(drops: Drops, slot: Integer, column: Integer, scale: float, loss: float) -> None:
    at = drops.ends[slot]
    drops.scales[at], drops.losses[at], drops.columns[at] = scale, loss, column
    drops.ends[slot] = at + _ONE
    drops.totals[slot] += loss


@inline()
def _lower(front: Front, cell: Integer, points: float) -> float:
    """Put a cell on a step, unless it has been lower. Returns what that adds to its loss."""
    level = front.levels[cell]
    front.levels[cell] = min(level, points)
    return level - min(level, points)


@inline()
def advance(margin: StepMargin, rules: CellRules, front: Front, queued: Integer, drops: Drops) -> None:
    """Take the queued cells' moves, up to their slots' limits."""
    while queued:
        for at in range(queued):
            cell = front.queue[at]
            way, column = np.uint64(front.scales[_TWO * cell + _ONE] < front.scales[_TWO * cell]), front.columns[cell]
            place = _TWO * cell + way
            here = front.steps[place]
            _drop(drops, front.slots[cell], column, front.scales[place], _lower(front, cell, margin.points[here]))
            front.steps[place], front.scales[place], _ = next_option(
                margin, rules, column, way, front.values[cell], here
            )
        kept = np.uint64(0)
        for at in range(queued):
            cell = front.queue[at]
            front.queue[kept] = cell
            kept += np.uint64(_nearest(front, cell) <= front.limits[front.slots[cell]])
        queued = kept


@inline()
def jump(margin: StepMargin, rules: CellRules, swaps: np.ndarray, front: Front, slot: Integer, drops: Drops) -> None:
    """Take what else is possible from scale 1, where the slot must stand. `swaps` are the losses of further columns."""
    columns = len(rules.ids)
    for column in range(columns):
        cell = slot * columns + column
        step = jump_of(margin, rules, column, front.values[cell])
        if step >= 0:
            _drop(drops, slot, column, 1.0, _lower(front, cell, margin.points[step]))
    for column in range(len(swaps)):
        _drop(drops, slot, columns + column, 1.0, swaps[column])
