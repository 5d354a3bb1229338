"""The smallest budget with which a row's drops, at the places `first` to before `end`, take away a margin."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ironsketch.jit import inline, subroutine
from ironsketch.threats.additive.front import Drops
from ironsketch.threats.cells import sum_of_largest
from ironsketch.threats.moves import build_heap, pop_largest


class Work(NamedTuple):
    """Scratch for one row: by drop, and by column."""

    keys: np.ndarray
    losses: np.ndarray
    by_column: np.ndarray
    heap: np.ndarray

    @classmethod
    def empty(cls, room: int, columns: int) -> Work:
        return cls(np.empty(room), np.empty(room), np.empty(columns), np.zeros(columns + 1, np.uint32))


class Hulls(NamedTuple):
    """The sides of each column's convex hull of cost against loss, by the drop that ends them."""

    costs: np.ndarray
    before: np.ndarray  # the column's side before this one, or -1
    last: np.ndarray  # by slot and column

    @classmethod
    def empty(cls, slots: int, room: int, columns: int) -> Hulls:
        return cls(np.empty(slots * room), np.empty(slots * room, np.int32), np.empty((slots, columns), np.int32))


@inline()
def extend_hulls(hulls: Hulls, slot: int, drops: Drops, first: int, end: int, squared: bool) -> None:
    """Take in new drops. One that ends no side any more hands its loss on."""
    for at in range(np.uint64(first), np.uint64(end)):
        column, scale, loss = drops.columns[at], drops.scales[at], drops.losses[at]
        if loss <= 0:
            continue
        side = hulls.last[slot, column]
        spent = drops.scales[np.uint64(side if side >= 0 else first)] * (side >= 0)
        cost = scale * scale - spent * spent if squared else scale - spent
        while side >= 0 and cost * drops.losses[np.uint64(side)] <= hulls.costs[np.uint64(side)] * loss:
            old = np.uint64(side)
            cost, loss, side = cost + hulls.costs[old], loss + drops.losses[old], hulls.before[old]
            drops.losses[old] = 0.0
        hulls.costs[at], drops.losses[at], hulls.before[at], hulls.last[slot, column] = cost, loss, side, at


@subroutine(reorder=True)
def _select(keys: np.ndarray, losses: np.ndarray, count: int, margin: float, ceiling: float) -> tuple[float, float]:
    """Take losses by rising key until they reach the margin. Returns the last key, and the sum of key times loss.

    Any loss that is not listed has a key of at least `ceiling`.
    """
    spent = 0.0
    while count:
        pivot, below, level, cost = keys[count // 2], 0.0, 0.0, 0.0
        for at in range(np.uint64(count)):
            loss = losses[at] if keys[at] < pivot else 0.0
            below, cost, level = (
                below + loss,
                cost + loss * keys[at],
                level + (losses[at] if keys[at] == pivot else 0.0),
            )
        if below < margin <= below + level:
            return pivot, spent + cost + pivot * (margin - below)
        side = 1.0 if below < margin else -1.0
        if below < margin:
            margin, spent = margin - below - level, spent + cost + pivot * level
        kept = np.uint64(0)
        for at in range(np.uint64(count)):
            key = keys[at]
            keys[kept], losses[kept] = key, losses[at]
            kept += np.uint64(side * key > side * pivot)
        count = int(np.int64(kept))
        if side < 0 and not count:
            return pivot, spent
    return ceiling, spent + ceiling * margin if margin > 0 else spent


@inline()
def least_scale(drops: Drops, first: int, end: int, margin: float, limit: float) -> float:
    """When every column may change. It uses the drops up."""
    return _select(drops.scales[first:], drops.losses[first:], end - first, margin, limit)[0]


@inline()
def least_cost(
    hulls: Hulls, drops: Drops, first: int, end: int, margin: float, dearest: float, work: Work
) -> tuple[float, float]:
    """The last price paid, which is known to be at most `dearest`, and the whole cost.

    A part of a side may be bought, which gives the Lagrangian bound.
    """
    kept = np.uint64(0)
    for at in range(np.uint64(first), np.uint64(end)):
        price = hulls.costs[at] / drops.losses[at]
        work.keys[kept], work.losses[kept] = price, drops.losses[at]
        kept += np.uint64((drops.losses[at] > 0) & (price <= dearest))
    return _select(work.keys, work.losses, int(np.int64(kept)), margin, dearest)


@inline()
def _fill_by_column(drops: Drops, first: int, end: int, scale: float, by_column: np.ndarray) -> None:
    for column in range(len(by_column)):
        by_column[column] = 0.0
    for at in range(np.uint64(first), np.uint64(end)):
        by_column[drops.columns[at]] += drops.losses[at] if drops.scales[at] <= scale else 0.0


@inline()
def fewest_columns(drops: Drops, first: int, end: int, margin: float, work: Work) -> float:
    _fill_by_column(drops, first, end, np.inf, work.by_column)
    size = build_heap(work.by_column, len(work.by_column), work.heap, 0.0)
    for left in range(size, 0, -1):
        margin -= work.by_column[pop_largest(work.by_column, work.heap, left)]
        if margin <= 0:
            return size - left + 1.0
    return np.inf


@inline()
def least_scale_of_few(drops: Drops, first: int, new: int, end: int, margin: float, at_most: int, work: Work) -> float:
    """When only some columns may change, bisect among the scales of the drops from `new` on."""
    candidates, left, least = work.keys, end - new, np.inf
    for at in range(left):
        candidates[at] = drops.scales[new + at]
    while left:
        pivot, kept = candidates[left // 2], 0
        _fill_by_column(drops, first, end, pivot, work.by_column)
        flips = sum_of_largest(work.by_column, len(work.by_column), at_most, work.heap) >= margin
        for at in range(left):
            candidates[kept] = candidates[at]
            kept += candidates[at] < pivot if flips else candidates[at] > pivot
        left, least = kept, pivot if flips else least
    return least
