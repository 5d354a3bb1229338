"""The changes that an attack makes to a row's steps."""

from __future__ import annotations

import numpy as np

from ironsketch.jit import inline, kernel
from ironsketch.threats.additive.options import Options, StepCells, StepMargin, list_options, span_within
from ironsketch.threats.cells import DOWN, UP, furthest
from ironsketch.threats.moves import GRID_TOLERANCE

_ROUNDING, _LEAST_COST = 2.0**-51, 1e-200
_NEAR_BEST = 0.85  # a pass of the greedy attack takes options that are worth this share of the best


@inline()
def _well_inside(low: float, high: float) -> float:
    if abs(low) < np.inf and abs(high) < np.inf:
        middle = low / 2 + high / 2
        return np.floor(middle + 0.5) if high - low > 2 else middle
    return np.floor(high) - 1 if high < np.inf else np.ceil(low) + 1 if low > -np.inf else 0.0


@inline()
def _clear_of_edges(margin: StepMargin, step: int, low: float, high: float) -> float:
    """A value on the step that later rounding leaves there: `low` or `high` if it can be, else one well inside."""
    first, last = span_within(margin, step, low, high)
    if first == low and abs(low) < np.inf:
        return low
    if last == high and abs(high) < np.inf:
        return high
    return min(max(_well_inside(first, last), first), last)


@kernel()
def fill_worst_cells(
    margin: StepMargin, cells: StepCells, rows: np.ndarray, options: Options, new: np.ndarray, losses: np.ndarray
) -> None:
    """Move each cell to the lowest step that it can reach by itself. `losses` start at 0, and `new` at the cells."""
    rules = cells.rules
    for at in range(len(rows)):
        for option in range(list_options(margin, cells, rows[at], options)):
            column, step, landing = options.columns[option], options.steps[option], options.landings[option]
            value = cells.values[rows[at], column]
            if options.losses[option] <= losses[at, column]:
                continue
            if value != value:
                landing = _clear_of_edges(margin, step, rules.ends[DOWN, column], rules.ends[UP, column])
            elif landing == landing and not rules.steps[column]:
                end = furthest(rules, column, UP if landing > value else DOWN, value, rules.scale)
                if not min(value, end) <= landing <= max(value, end):  # its scale was rounded down
                    continue
                landing = _clear_of_edges(margin, step, min(value, end), max(value, end))
            new[at, column], losses[at, column] = landing, options.losses[option]


@inline()
def _cost(value: float, landing: float, power: int) -> float:
    """Rounded up, so that a move to just past an edge costs more than one to the edge."""
    move = landing - value
    return max(abs(move) ** power * (1 if value + move == landing else 1 + _ROUNDING), _LEAST_COST)


@inline()
def _less(left: float, cost: float) -> float:
    """The difference, rounded down."""
    rest = left - cost
    return rest if left - rest >= cost else rest * (1 - _ROUNDING)


@inline()
def _buy_greedily(options: Options, count: int, left: float, first: int, taken: np.ndarray) -> float:
    """After the option `first`, take those that add most loss for their cost, which is in `scales`."""
    costs, losses, total, wanted = options.scales, options.losses, 0.0, np.inf
    for column in range(len(taken)):
        taken[column] = -1
    if first >= 0:
        taken[options.columns[first]], left, total = first, _less(left, costs[first]), losses[first]
    while wanted > 0:
        best = 0.0
        for at in range(count):
            old = taken[options.columns[at]]
            cost, loss = (costs[at] - costs[old], losses[at] - losses[old]) if old >= 0 else (costs[at], losses[at])
            if loss > 0 and cost <= left:
                worth = loss / cost if cost > 0 else np.inf
                if worth >= wanted:
                    taken[options.columns[at]], left, total = at, _less(left, cost), total + loss
                else:
                    best = max(best, worth)
        wanted = best * _NEAR_BEST
    return total


@kernel()
def fill_shared_moves(
    power: int,
    margin: StepMargin,
    cells: StepCells,
    rows: np.ndarray,
    options: Options,
    taken: np.ndarray,
    new: np.ndarray,
    losses: np.ndarray,
) -> None:
    """Share a budget of L1 (`power` 1) or L2 (2) among the cells: greedily, with or without the largest loss first."""
    rules = cells.rules
    budget = rules.scale**power * (1 + GRID_TOLERANCE if len(rules.steps) and rules.steps[0] else 1)
    for at in range(len(rows)):
        count, largest = list_options(margin, cells, rows[at], options), -1
        for option in range(count):
            cost = _cost(cells.values[rows[at], options.columns[option]], options.landings[option], power)
            options.scales[option] = cost
            if cost <= budget and (largest < 0 or options.losses[option] > options.losses[largest]):
                largest = option
        if _buy_greedily(options, count, budget, largest, taken) > _buy_greedily(options, count, budget, -1, taken):
            _buy_greedily(options, count, budget, largest, taken)
        for column, option in enumerate(taken):
            if option >= 0:
                new[at, column], losses[at, column] = options.landings[option], options.losses[option]
