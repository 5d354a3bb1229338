"""The lower steps that each cell of a row can reach, and at what scale of the threat.

Positions are signed: a move down is a move up of the negated value, so one walk serves both ways.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ironsketch.jit import inline, kernel, subroutine
from ironsketch.model.steps import Steps
from ironsketch.threats.cells import DOWN, UP, CellRules, reach_of, room_of
from ironsketch.threats.moves import GRID_TOLERANCE

_ROUNDING = 2.0**-50
_FLOAT32_ROUNDING = 2.0**-24
_FINEST_EXACT = 1024  # multiples of one over this add up without rounding


class StepMargin(NamedTuple):
    """What each step adds to the margin of one class over a rival."""

    starts: np.ndarray  # as in `Steps`
    points: np.ndarray
    firsts: np.ndarray  # by way and step, the signed position at which a move enters it
    lower: np.ndarray  # by way and step, the nearest step with fewer points, or -1

    @classmethod
    def of(cls, steps: Steps, points: np.ndarray) -> StepMargin:
        lowest = np.nextafter(np.roll(steps.uppers, 1), np.inf)
        lowest[steps.starts[:-1]] = -np.inf
        margin = cls(steps.starts, points, np.array([-steps.uppers, lowest]), np.full((2, len(points)), -1))
        _link_lower(margin)
        return margin


class StepCells(NamedTuple):
    """The cells that may change."""

    rules: CellRules
    values: np.ndarray  # by row and column
    steps: np.ndarray  # by column and row


class Options(NamedTuple):
    """Scratch for one row's possible changes. Those of a column lie together."""

    scales: np.ndarray  # the least that allows it, rounded down
    losses: np.ndarray
    landings: np.ndarray  # the nearest such value; NaN for blanking a cell or filling a gap
    steps: np.ndarray
    columns: np.ndarray

    @classmethod
    def empty(cls, size: int) -> Options:
        return cls(np.zeros(size), np.zeros(size), np.zeros(size), np.zeros(size, np.int64), np.zeros(size, np.int64))


@inline()
def _next_below(margin: StepMargin, column: int, way: int, step: int, level: float) -> int:
    """The nearest step beyond this one with fewer points than `level`, or -1."""
    stride = 1 if way == UP else -1
    step += stride
    while margin.starts[column] <= step < margin.starts[column + 1] - 1:
        if margin.points[step] < level:
            return step
        step += stride
    return -1


@kernel()
def _link_lower(margin: StepMargin) -> None:
    for column in range(len(margin.starts) - 1):
        for step in range(margin.starts[column], margin.starts[column + 1] - 1):
            for way in range(2):
                margin.lower[way, step] = _next_below(margin, column, way, step, margin.points[step])


@inline()
def span_within(margin: StepMargin, step: int, low: float, high: float) -> tuple[float, float]:
    """The part of a step from `low` to `high`. There is none if the first is above the second."""
    return max(margin.firsts[UP, step], low), min(-margin.firsts[DOWN, step], high)


@inline()
def _is_exact(number: float) -> bool:
    return np.floor(number * _FINEST_EXACT) == number * _FINEST_EXACT


@inline()
def _on_grid(start: float, first: float, last: float, end: float, grid: float) -> tuple[float, float]:
    """The shortest move of whole grid steps into `first..last`, and where it lands; NaN if the grid jumps over.

    A point that misses only by rounding, of the sum or of a float32 cell, may be written on either side.
    """
    slack = 0.0
    if not _is_exact(grid):
        slack = _ROUNDING * (abs(start) + abs(first))
        slack += _FLOAT32_ROUNDING * abs(start) * (np.float32(start) == start and not _is_exact(start))
    count = max(np.floor((first - slack - start) / grid), 1.0)
    count += start + count * grid + slack < first
    point = min(start + count * grid, end)
    return count * grid, min(max(point, first), last) if point - slack <= last else np.nan


@inline()
def _add(options: Options, at: int, column: int, step: int, scale: float, loss: float, landing: float) -> None:
    place = np.uint64(at)
    options.scales[place], options.losses[place], options.landings[place] = scale, loss, landing
    options.steps[place], options.columns[place] = step, column


@inline()
def _walk(
    margin: StepMargin, rules: CellRules, column: int, way: int, value: float, here: int, limit: float,
    options: Options, count: int,
) -> tuple[int, float]:  # fmt: skip
    """List the ever lower steps one way, up to the scale `limit`. Returns the new count, and the next one's scale."""
    step, reach, grid = margin.lower[way, here], reach_of(rules, column, way, value), rules.steps[column]
    sign = 1.0 if way == UP else -1.0
    start, end, held = sign * value, sign * rules.ends[way, column], margin.points[here]
    level, unit = held, 1 / reach
    while step >= 0 and reach > 0 and margin.firsts[way, np.uint64(step)] <= end:
        landing = margin.firsts[way, np.uint64(step)]
        length = max(landing - start - _ROUNDING * (abs(landing) + abs(start)), 0.0)
        if grid > 0:
            length, landing = _on_grid(start, landing, -margin.firsts[1 - way, step], end, grid)
            if length > room_of(rules, column, way, value) + grid / 2:
                break
            if landing != landing:
                step = _next_below(margin, column, way, step, level)
                continue
            length *= 1 - 2 * GRID_TOLERANCE
        scale = length * unit if reach < np.inf else 1.0
        if scale > limit:
            return count, scale
        level = margin.points[np.uint64(step)]
        _add(options, count, column, step, scale, held - level, sign * landing)
        count, step = count + 1, margin.lower[way, np.uint64(step)]
    return count, np.inf


@inline()
def _lowest_fill(margin: StepMargin, rules: CellRules, column: int) -> int:
    """The step that a gap is best filled from, which is its own if no other is lower."""
    best = margin.starts[column + 1] - 1
    for step in range(margin.starts[column], best if rules.can_fill[column] else 0):
        low, high = span_within(margin, step, rules.ends[DOWN, column], rules.ends[UP, column])
        best = step if low <= high and margin.points[step] < margin.points[best] else best
    return best


@subroutine()
def list_options(margin: StepMargin, cells: StepCells, row: int, limit: float, options: Options) -> tuple[int, float]:
    """List a row's options up to the scale `limit`. Returns how many, and the least scale of those left out."""
    rules, count, beyond = cells.rules, 0, np.inf
    for column in range(len(rules.ids)):
        value, here = cells.values[row, column], int(cells.steps[column, row])
        if value == value:
            for way in range(2):
                if margin.lower[way, here] >= 0:
                    count, scale = _walk(margin, rules, column, way, value, here, limit, options, count)
                    beyond = min(beyond, scale)
            if not rules.can_blank[column]:
                continue
        step = margin.starts[column + 1] - 1 if value == value else _lowest_fill(margin, rules, column)
        loss = margin.points[here] - margin.points[step]
        if loss > 0 and limit >= 1:
            _add(options, count, column, step, 1.0, loss, np.nan)
            count += 1
        elif loss > 0:
            beyond = min(beyond, 1.0)
    return count, beyond
