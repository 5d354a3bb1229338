"""Column rules against a linear score, on a batch of rows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ironsketch.features.edits import gap_value
from ironsketch.features.index import select_features
from ironsketch.features.inputs import Inputs, Matrix
from ironsketch.features.matrices import take, to_dense
from ironsketch.jit import inline, kernel
from ironsketch.model.linear import LinearScore
from ironsketch.threads import map_blocks
from ironsketch.threats.cells import (
    DOWN,
    UP,
    CellRules,
    among_largest,
    given_numbers,
    reach_of,
    room_of,
    scaled_reach,
    sum_of_largest,
)
from ironsketch.threats.columns.swapping import Swapper
from ironsketch.threats.columns.threat import Columns
from ironsketch.threats.encoded import Encoded
from ironsketch.threats.solver import Contest, LinearSolver, Nearest, Plan

_ANY_SCALE = 1e30


class Numbers(NamedTuple):
    """The cells that may change."""

    rules: CellRules
    values: np.ndarray  # by row and column, as the model reads them
    missing: np.ndarray
    blanks: np.ndarray  # by column, what a blanked cell reads as; NaN if it cannot be blanked


class Rivals(NamedTuple):
    """Those of one class, for some of its rows."""

    weights: np.ndarray  # by rival and number
    swaps: np.ndarray  # by rival, row and column, the loss from a change of category
    margins: np.ndarray  # by row and rival
    order: np.ndarray  # by row: the rivals from the least margin up


class Options(NamedTuple):
    """What the attacker can do to one row, by column, in the way that costs it margin."""

    gains: np.ndarray
    reaches: np.ndarray
    rooms: np.ndarray
    jumps: np.ndarray  # the loss from a change with no size; the categories and groups follow the numbers
    losses: np.ndarray  # scratch
    heap: np.ndarray  # scratch


class ColumnSolver(LinearSolver[Columns]):
    def __init__(self, score: LinearScore, threat: Columns, encoded: Encoded, codes: np.ndarray) -> None:
        super().__init__(score, threat, encoded, codes)
        inputs, rows, self.swapper = self.inputs, self.rows, Swapper.of(threat, score, encoded)
        features, rules = score.features, threat.cell_rules(score.features)
        values = to_dense(select_features(rows, rules.ids), len(rules.ids)).astype(np.float64)
        missing, blanks = np.isnan(given_numbers(features, inputs, rules.ids)), np.full(len(rules.ids), np.nan)
        blanks[rules.can_blank] = [gap_value(features, key) for key in rules.ids[rules.can_blank].tolist()]
        self.numbers = Numbers(rules, values, missing, blanks)

    @property
    def exact(self) -> bool:
        return self.swapper.exact

    def pair_radii(self, plan: Plan, margins: np.ndarray) -> np.ndarray:
        score, own, rival = plan.pair
        return self.nearest(Contest(score, own, np.array([rival]), plan.rows, margins[:, None])).radii

    def nearest(self, contest: Contest) -> Nearest:
        weights, found = np.ascontiguousarray(contest.weights(self.numbers.rules.ids)), Nearest.unknown(contest)

        def solve(block: slice) -> None:
            rows, margins = contest.rows[block], np.ascontiguousarray(contest.margins[block])
            swaps, order = self.swapper.best(rows, contest.weights).losses, margins.argsort(axis=1, kind="stable")
            size = weights.shape[1] + swaps.shape[2]
            reaches, rooms, jumps, losses = np.zeros((4, size))
            options = Options(np.zeros(weights.shape[1]), reaches, rooms, jumps, losses, np.zeros(size, np.uint32))
            rivals = Rivals(weights, swaps, margins, order)
            _fill_nearest(self.numbers, rivals, rows, options, found.radii[block], found.places[block])

        map_blocks(solve, len(contest.rows), min(2**13, 2**17 // len(contest.rivals)))
        return found

    def attacked(self, plans: Sequence[Plan]) -> Inputs:
        rules, values, targets = self.numbers.rules, self.numbers.values.copy(), self.swapper.unchanged()
        for plan in plans:
            new, losses = self._worst_numbers(plan)
            swaps = self.swapper.best(plan.rows, plan.pair.weights, written=True)
            chosen = among_largest(np.hstack([losses, swaps.losses * (rules.scale >= 1)]), rules.at_most)
            values[plan.rows] = np.where(chosen[:, : len(rules.ids)], new, values[plan.rows])
            targets[plan.rows] = np.where(chosen[:, len(rules.ids) :], swaps.targets, -1)
        return self.swapper.written(rules.ids, values, targets)

    def _worst_numbers(self, plan: Plan) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's worst value, NaN for a blank, and the margin that it takes."""
        rules, values, missing, blanks = self.numbers
        weights, old = plan.pair.weights(rules.ids), values[plan.rows]
        low, high, can_blank = rules.intervals(np.where(missing[plan.rows], np.nan, old))
        new = np.where(weights == 0, old, np.where(weights > 0, low, high))
        if np.isinf(new).any():  # any value is allowed, so go well past the boundary
            margins = plan.pair.margin(plan.pair.score.values(take(self.rows, plan.rows)))
            enough = 2 * np.abs(margins)[:, None] / np.where(weights != 0, np.abs(weights), 1) + np.abs(old) + 1
            grid = np.where(rules.steps > 0, rules.steps, 1)
            far = np.clip(old - np.sign(weights) * np.ceil(enough / grid) * grid, low, high)
            new = np.where(np.isinf(new), far, new)
        losses, blanked = np.nan_to_num(weights * (old - new)), weights * (old - blanks)
        is_blanked = can_blank & (blanked > losses)
        # An array that may hold no gap gets the value that a gap reads as.
        written = blanks if isinstance(self.inputs, Matrix) and not self.score.takes_gaps else np.nan
        return np.where(is_blanked, written, new), np.where(is_blanked, blanked, losses)


@inline()
def _find_options(numbers: Numbers, weights: np.ndarray, row: int, options: Options) -> None:
    rules = numbers.rules
    for column in range(len(weights)):
        weight, value = weights[column], numbers.values[row, column]
        way, reach, room, jump = DOWN if weight > 0 else UP, 0.0, 0.0, 0.0
        if weight != 0 and numbers.missing[row, column]:
            jump = weight * (value - rules.ends[way, column]) if rules.can_fill[column] else 0.0
        elif weight != 0:
            reach, room = reach_of(rules, column, way, value), room_of(rules, column, way, value)
            jump = weight * (value - numbers.blanks[column])
        options.gains[column] = abs(weight)
        options.reaches[column], options.rooms[column], options.jumps[column] = reach, room, jump if jump > 0 else 0.0


@inline()
def _loss(rules: CellRules, options: Options, scale: float) -> float:
    for column in range(len(options.jumps)):
        options.losses[column] = options.jumps[column] if scale >= 1 else 0.0
    for column in range(len(options.gains)):
        move = min(scaled_reach(options.reaches[column], rules.steps[column], scale), options.rooms[column])
        options.losses[column] = max(options.losses[column], options.gains[column] * move)
    return sum_of_largest(options.losses, len(options.jumps), rules.at_most, options.heap)


@inline()
def _radius(rules: CellRules, options: Options, margin: float) -> float:
    """Bisect the loss, a rising staircase of the scale. Powers of two bracket it, so scale 1 is decided exactly."""
    safe, flips = 0.0, 1.0
    while _loss(rules, options, flips) < margin:
        safe, flips = flips, 2 * flips
    for _ in range(40):
        middle = (safe + flips) / 2
        safe, flips = (middle, flips) if _loss(rules, options, middle) < margin else (safe, middle)
    return np.nextafter(safe, np.inf)


@kernel()
def _fill_nearest(
    numbers: Numbers, rivals: Rivals, rows: np.ndarray, options: Options, radii: np.ndarray, places: np.ndarray
) -> None:
    """Lower each radius. One loss rules out a rival that is no nearer than the best so far."""
    for at in range(len(rows)):
        for place in rivals.order[at]:
            weights, margin = rivals.weights[place], rivals.margins[at, place]
            _find_options(numbers, weights, rows[at], options)
            for column in range(rivals.swaps.shape[2]):
                options.jumps[len(weights) + column] = rivals.swaps[place, at, column]
            if _loss(numbers.rules, options, min(radii[at], _ANY_SCALE)) < margin:
                continue
            radius = _radius(numbers.rules, options, margin)
            if radius < radii[at]:
                radii[at], places[at] = radius, place
