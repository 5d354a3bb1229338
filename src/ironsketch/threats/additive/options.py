"""The lower steps that each cell of a row can reach, and at what scale of the threat.

Positions are signed: a move down is a move up of the negated value, so one walk serves both ways.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ironsketch.jit import Integer, inline, kernel, subroutine
from ironsketch.model.steps import Steps
from ironsketch.threats.cells import DOWN, UP, CellRules, reach_of, room_of
from ironsketch.threats.moves import GRID_TOLERANCE

_ROUNDING = 2.0**-50
_FLOAT32_ROUNDING = 2.0**-24
_ONE = np.uint64(1)
_FINEST_EXACT = 1024  # multiples of one over this add up without rounding


class StepMargin(NamedTuple):
    """What each step adds to the margin of one class over a rival."""

    starts: np.ndarray  # as in `Steps`
    points: np.ndarray
    firsts: np.ndarray  # by way and step, the signed position at which a move enters it
    lower: np.ndarray  # by way and step, the nearest step with fewer points, or -1
    entries: np.ndarray  # by way and step, where a move enters that one; inf if the rules forbid it
    units: np.ndarray  # by column and way, the scale of a move of length 1; 0 unless that is the same for every move

    @classmethod
    def of(cls, steps: Steps, rules: CellRules, points: np.ndarray) -> StepMargin:
        shape, units = (2, len(points)), np.zeros((len(rules.ids), 2))
        margin = cls(steps.starts, points, np.empty(shape), np.full(shape, -1, np.int32), np.full(shape, np.inf), units)
        margin.firsts[DOWN], margin.firsts[UP, 1:] = -steps.uppers, np.nextafter(steps.uppers[:-1], np.inf)
        margin.firsts[UP, steps.starts[:-1]] = -np.inf
        _fill_tables(margin, rules)
        return margin


class StepCells(NamedTuple):
    """The cells that may change."""

    rules: CellRules
    values: np.ndarray  # by row and column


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
def _fill_tables(margin: StepMargin, rules: CellRules) -> None:
    for column in range(len(margin.starts) - 1):
        for way in range(2):
            reach, end = rules.reaches[way, column], (2 * way - 1) * rules.ends[way, column]
            if not (rules.steps[column] or rules.is_share[way, column]):
                margin.units[column, way] = 1 / reach if reach else 1.0
            for step in range(margin.starts[column], margin.starts[column + 1] - 1 if reach else 0):
                lower = _next_below(margin, column, way, step, margin.points[step])
                first = margin.firsts[way, lower]
                if lower >= 0 and first <= end:
                    margin.lower[way, step], margin.entries[way, step] = lower, first


@inline()
def step_of(margin: StepMargin, column: Integer, value: float) -> Integer:
    """As `Steps.find`, for one cell. Counting needs no branch, and costs less than storing every cell's step."""
    step, gap = np.uint64(margin.starts[column]), np.uint64(margin.starts[column + _ONE] - 1)
    for above in range(step + _ONE, gap):
        step += np.uint64(value >= margin.firsts[UP, above])
    return step if value == value else gap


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
def _scale(length: float, reach: float) -> float:
    return np.inf if not reach else length / reach if reach < np.inf else 1.0


@subroutine()
def _next_on_grid(
    margin: StepMargin, rules: CellRules, column: int, way: int, value: float, here: int
) -> tuple[int, float, float]:
    sign, step, grid = 2.0 * way - 1, margin.lower[way, here], rules.steps[column]
    end, room = sign * rules.ends[way, column], room_of(rules, column, way, value)
    while step >= 0 and margin.firsts[way, step] <= end:
        length, landing = _on_grid(sign * value, margin.firsts[way, step], -margin.firsts[1 - way, step], end, grid)
        if length > room + grid / 2:
            break
        if landing == landing:
            return step, _scale(length * (1 - 2 * GRID_TOLERANCE), reach_of(rules, column, way, value)), sign * landing
        step = _next_below(margin, column, way, step, margin.points[here])
    return -1, np.inf, np.nan


@inline()
def next_option(
    margin: StepMargin, rules: CellRules, column: Integer, way: Integer, value: float, here: Integer
) -> tuple[Integer, float, float]:
    """The first step below `here` that a cell can reach one way, its scale (inf for none) and the landing."""
    sign, entry, unit = 2.0 * way - 1, margin.entries[way, here], margin.units[column, way]
    length = max(entry - sign * value - _ROUNDING * (abs(entry) + abs(value)), 0.0)
    if unit > 0:
        scale = length * unit
    elif rules.steps[column] > 0:
        return _next_on_grid(margin, rules, int(np.int64(column)), int(np.int64(way)), value, int(np.int64(here)))
    else:
        scale = _scale(length, reach_of(rules, column, way, value))
    return margin.lower[way, here], scale if entry < np.inf else np.inf, sign * entry


@inline()
def _lowest_fill(margin: StepMargin, rules: CellRules, column: int) -> int:
    """The step that a gap is best filled from, which is its own if no other is lower."""
    best = margin.starts[column + 1] - 1
    for step in range(margin.starts[column], best if rules.can_fill[column] else 0):
        low, high = span_within(margin, step, rules.ends[DOWN, column], rules.ends[UP, column])
        best = step if low <= high and margin.points[step] < margin.points[best] else best
    return best


@inline()
def jump_of(margin: StepMargin, rules: CellRules, column: int, value: float) -> int:
    """The step that a cell can take from scale 1, by being blanked or filled; or -1."""
    if value != value:
        return _lowest_fill(margin, rules, column)
    return margin.starts[column + 1] - 1 if rules.can_blank[column] else -1


@subroutine()
def list_options(margin: StepMargin, cells: StepCells, row: int, options: Options) -> int:
    """List the options that a row has at the threat's own scale. Returns how many."""
    rules, count = cells.rules, 0
    for column in range(len(rules.ids)):
        value = cells.values[row, column]
        here: Integer = np.int64(step_of(margin, np.uint64(column), value))
        for way in range(2):
            step = here
            while margin.lower[way, step] >= 0:
                step, scale, landing = next_option(margin, rules, column, way, value, step)
                if scale > rules.scale:
                    break
                _add(options, count, column, step, scale, margin.points[here] - margin.points[step], landing)
                count += 1
        step = jump_of(margin, rules, column, value)
        if step >= 0 and margin.points[step] < margin.points[here] and rules.scale >= 1:
            _add(options, count, column, step, 1.0, margin.points[here] - margin.points[step], np.nan)
            count += 1
    return count
