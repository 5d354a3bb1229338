"""The smallest budget with which a row's options take away its margin."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ironsketch.jit import inline, kernel, subroutine
from ironsketch.threats.additive.options import Options, StepCells, StepMargin, list_options
from ironsketch.threats.cells import sum_of_largest
from ironsketch.threats.moves import L0, L1, L2, build_heap, pop_largest

_ROUNDED_DOWN = 1 - 2.0**-36  # covers the rounding of sums of costs


class Work(NamedTuple):
    """Scratch: by option, and by column."""

    costs: np.ndarray
    by_column: np.ndarray
    heap: np.ndarray


@inline()
def _sort_columns(options: Options, count: int) -> None:
    """Order each column's options by scale. They come as at most three sorted runs."""
    scales, losses, columns = options.scales, options.losses, options.columns
    for at in range(1, count):
        while at and (columns[at - 1] == columns[at]) & (scales[at - 1] > scales[at]):
            scales[at - 1], scales[at] = scales[at], scales[at - 1]
            losses[at - 1], losses[at] = losses[at], losses[at - 1]
            at -= 1


@inline()
def _to_increments(options: Options, count: int) -> None:
    """Replace each loss by what it adds to those that its column has at smaller scales."""
    most, column = 0.0, -1
    for at in range(np.uint64(count)):
        most, column = most if options.columns[at] == column else 0.0, options.columns[at]
        loss = max(options.losses[at], most)
        options.losses[at], most = loss - most, loss


@inline()
def _to_hulls(options: Options, count: int, squared: bool, costs: np.ndarray) -> int:
    """Replace each column's options by the sides of their convex hull, with `scales` the cost of a unit of loss."""
    prices, losses = options.scales, options.losses
    kept = first = 0
    column, spent, most = -1, 0.0, 0.0
    for at in range(count):
        if options.columns[at] != column:
            column, first, spent, most = options.columns[at], kept, 0.0, 0.0
        whole = prices[at] ** 2 if squared else prices[at]
        cost, loss = whole - spent, losses[at] - most
        if loss <= 0:
            continue
        spent, most = whole, losses[at]
        while kept > first and cost * losses[kept - 1] <= costs[kept - 1] * loss:
            kept -= 1
            cost, loss = cost + costs[kept], loss + losses[kept]
        prices[kept], losses[kept], costs[kept] = cost / loss, loss, cost
        kept += 1
    return kept


@subroutine(reorder=True)
def _select(keys: np.ndarray, losses: np.ndarray, count: int, margin: float) -> tuple[float, float]:
    """Take losses by rising key until they reach the margin. Returns the last key, and the sum of key times loss."""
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
    return np.inf, np.inf


@inline()
def _fill_by_column(options: Options, count: int, scale: float, by_column: np.ndarray) -> None:
    for column in range(len(by_column)):
        by_column[column] = 0.0
    for at in range(np.uint64(count)):
        own = np.uint64(options.columns[at])
        by_column[own] = max(by_column[own], options.losses[at] if options.scales[at] <= scale else 0.0)


@inline()
def _fewest_columns(options: Options, count: int, margin: float, work: Work) -> float:
    _fill_by_column(options, count, np.inf, work.by_column)
    size = build_heap(work.by_column, len(work.by_column), work.heap, 0.0)
    for left in range(size, 0, -1):
        margin -= work.by_column[pop_largest(work.by_column, work.heap, left)]
        if margin <= 0:
            return size - left + 1.0
    return np.inf


@inline()
def _least_scale_of_few(options: Options, count: int, margin: float, at_most: int, work: Work) -> float:
    """Bisect among the options' scales, when only some columns may change."""
    candidates, left, least = work.costs, count, np.inf
    for at in range(count):
        candidates[at] = options.scales[at]
    while left:
        pivot, kept = candidates[left // 2], 0
        _fill_by_column(options, count, pivot, work.by_column)
        flips = sum_of_largest(work.by_column, len(work.by_column), at_most, work.heap) >= margin
        for at in range(left):
            candidates[kept] = candidates[at]
            kept += candidates[at] < pivot if flips else candidates[at] > pivot
        left, least = kept, pivot if flips else least
    return least


@inline(reorder=True)
def _total(losses: np.ndarray, count: int) -> float:
    total = 0.0
    for at in range(np.uint64(count)):
        total += losses[at]
    return total


@inline()
def _budget_needed(norm: int, options: Options, count: int, margin: float, at_most: int, work: Work) -> float:
    """With the listed options alone. L1 and L2 may take a part of an option, which gives the Lagrangian bound."""
    if _total(options.losses, count) < margin:
        return np.inf
    if norm == L0:
        return _fewest_columns(options, count, margin, work)
    if at_most:
        return _least_scale_of_few(options, count, margin, at_most, work)
    _sort_columns(options, count)
    is_shared = norm in (L1, L2)
    if is_shared:
        count = _to_hulls(options, count, norm == L2, work.costs)
    else:
        _to_increments(options, count)
    scale, cost = _select(options.scales, options.losses, count, margin)
    return (math.sqrt(cost) if norm == L2 else cost) * _ROUNDED_DOWN if is_shared else scale


@kernel()
def lower_radii(
    norm: int,
    margin: StepMargin,
    cells: StepCells,
    rows: np.ndarray,
    swaps: np.ndarray,
    leads: np.ndarray,
    options: Options,
    work: Work,
    radii: np.ndarray,
) -> None:
    """Lower each radius to the budget that takes away the row's lead. `swaps` are further losses, from scale 1.

    A budget allows no option of a greater scale. So options are listed up to a limit, which grows only while they
    prove the radius to be beyond the next one. Leaving the others out also tightens the bound under L1 and L2.
    """
    rules, pace = cells.rules, cells.rules.scale
    is_guessed = norm not in (L0, L1, L2)  # where the first limit changes the time taken, and not the result
    for at in range(len(rows)):
        limit = np.inf if norm == L0 else min(pace * leads[at] if is_guessed else rules.scale, radii[at])
        proved = 0.0
        while proved < radii[at]:
            count, beyond = list_options(margin, cells, rows[at], limit, options)
            for column in range(swaps.shape[1]):
                options.scales[count], options.losses[count] = 1.0, swaps[at, column]
                options.columns[count] = len(rules.ids) + column
                count += 1
            needed = _budget_needed(norm, options, count, leads[at], rules.at_most, work)
            if needed <= beyond:
                radii[at] = min(radii[at], max(needed, proved))
                break
            proved, limit = beyond, min(max(2 * limit, beyond), radii[at])
        if radii[at] < np.inf:  # follow the upper quartile of radius over lead
            pace = pace * (1.3 if radii[at] > pace * leads[at] else 0.92) if pace > 0 else radii[at] / leads[at]
