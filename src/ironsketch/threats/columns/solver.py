"""Column rules applied to a batch of rows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ironsketch.features.edits import with_numbers, with_strings
from ironsketch.features.featurizer import number_matrix
from ironsketch.features.index import select_features
from ironsketch.features.inputs import Inputs, Matrix
from ironsketch.features.matrices import take, to_dense
from ironsketch.jit import inline, kernel
from ironsketch.model.linear import LinearScore
from ironsketch.readers.rows import DenseRows, Rows
from ironsketch.threads import map_blocks
from ironsketch.threats.columns.threat import Columns, Swaps
from ironsketch.threats.moves import GRID_TOLERANCE, ROOM_TOLERANCE, on_grid
from ironsketch.threats.solver import LinearSolver, Plan


class Options(NamedTuple):
    """What the attacker can do to the numbers of some rows. Arrays are by column, or by row and column."""

    gains: np.ndarray
    ways: np.ndarray
    reaches: np.ndarray
    steps: np.ndarray
    rooms: np.ndarray
    missing: np.ndarray


class ColumnSolver(LinearSolver[Columns]):
    def __init__(self, score: LinearScore, threat: Columns, inputs: Inputs, rows: Rows, codes: np.ndarray) -> None:
        super().__init__(score, threat, inputs, rows, codes)
        features, swaps, rules = (
            score.features,
            threat.swaps(score.features, score.names),
            threat.number_rules(score.features),
        )
        self.scale, self.rules, self.swaps = float(threat.scale), rules, swaps
        self.values = to_dense(select_features(rows, rules.ids), len(rules.ids)).astype(np.float64)
        self.missing = np.zeros(self.values.shape, bool)
        self.current: dict[str, np.ndarray] = {}
        if features.types and (swaps or not isinstance(inputs, Matrix)):
            table, names = features.table(inputs), features.numbers
            self.missing = np.isnan(number_matrix(table, [names[key] for key in rules.ids]))
            self.current = {column: features.category(column).cell_ids(table[column]) for column, _ in swaps}

    @property
    def exact(self) -> bool:
        return all(len(names) == len(ids) for swap in self.swaps for names, ids in swap.choices.values())

    def pair_radii(self, plan: Plan, margins: np.ndarray) -> np.ndarray:
        options, radii = self._options(plan), np.empty(len(margins))
        jumps = sum((self._best_swaps(plan, swaps)[0] for swaps in self.swaps), np.zeros(len(margins)))
        map_blocks(
            lambda block: _fill_radii(options, jumps, margins, block.start, block.stop, radii), len(margins), 2**13
        )
        return radii

    def attacked(self, plans: Sequence[Plan]) -> Inputs:
        values, cells = self.values.copy(), {column: dict[int, str]() for column, _ in self.swaps}
        for plan in plans:
            options = self._options(plan)
            amounts = np.empty(options.rooms.shape)
            _fill_amounts(options, self.scale, amounts)
            old = self.values[plan.rows]
            if np.isinf(amounts).any():  # any value is allowed, so go well past the boundary
                margins = plan.pair.margin(plan.pair.score.values(take(self.rows, plan.rows)))
                enough = 2 * np.abs(margins)[:, None] / np.where(options.gains > 0, options.gains, 1) + np.abs(old) + 1
                grid = np.where(options.steps > 0, options.steps, 1)
                amounts = np.where(np.isinf(amounts), np.ceil(enough / grid) * grid, amounts)
            new = old + options.ways * amounts
            # A move never passes a limit, even by rounding; a filled gap lies within both.
            lowest = np.where(options.missing, self.rules.lower, np.minimum(self.rules.lower, old))
            highest = np.where(options.missing, self.rules.upper, np.maximum(self.rules.upper, old))
            values[plan.rows] = np.where(amounts > 0, np.clip(new, lowest, highest), old)
            for swaps in self.swaps if self.scale >= 1 else []:
                gains, targets = self._best_swaps(plan, swaps, written=True)
                cells[swaps.column].update(zip(plan.rows[gains > 0].tolist(), targets[gains > 0], strict=True))
        inputs = with_numbers(self.features, self.inputs, self.rows, self.rules.ids, DenseRows(values))
        return with_strings(self.features, inputs, cells)

    def _options(self, plan: Plan) -> Options:
        rules, weights = self.rules, plan.pair.weights(self.rules.ids)
        falls = weights > 0
        ways, limits = np.where(falls, -1.0, 1.0), np.where(falls, rules.lower, rules.upper)
        rooms = np.maximum((limits - self.values[plan.rows]) * ways, 0)
        return Options(
            np.abs(weights), ways, np.where(falls, rules.down, rules.up), rules.step, rooms, self.missing[plan.rows]
        )

    def _best_swaps(self, plan: Plan, swaps: Swaps, *, written: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """For each row, the margin that its best change of category takes, and the new category."""
        current = self.current[swaps.column][plan.rows]
        held = plan.pair.weights(current)
        gains, targets = np.zeros(len(current)), np.empty(len(current), object)
        for source, (names, ids) in swaps.choices.items():
            weights = plan.pair.weights(ids)
            best = int(weights[: len(names)].argmin())
            rows = slice(None) if source is None else current == source
            gains[rows] = np.maximum(held[rows] - (weights[best] if written else weights.min()), 0)
            targets[rows] = names[best]
        return gains, targets


@inline()
def _amount(options: Options, row: int, column: int, scale: float) -> float:
    reach, room = options.reaches[column], options.rooms[row, column]
    if options.gains[column] == 0:
        return 0.0
    if options.missing[row, column]:
        return room if scale >= 1 else 0.0
    reach = reach * scale if reach < np.inf else reach if scale >= 1 else 0.0
    step = options.steps[column]
    return min(on_grid(reach, step, GRID_TOLERANCE), on_grid(room, step, ROOM_TOLERANCE))


@inline()
def _loss(options: Options, row: int, jump: float, scale: float) -> float:
    loss = jump if scale >= 1 else 0.0
    for column in range(len(options.gains)):
        loss += options.gains[column] * _amount(options, row, column, scale)
    return loss


@kernel()
def _fill_amounts(options: Options, scale: float, amounts: np.ndarray) -> None:
    for row in range(amounts.shape[0]):
        for column in range(amounts.shape[1]):
            amounts[row, column] = _amount(options, row, column, scale)


@kernel()
def _fill_radii(
    options: Options, jumps: np.ndarray, margins: np.ndarray, first: int, stop: int, radii: np.ndarray
) -> None:
    """Bisect the loss, a rising staircase of the scale. Powers of two bracket it, so scale 1 is decided exactly."""
    for row in range(first, stop):
        if _loss(options, row, jumps[row], 1e30) < margins[row]:
            radii[row] = np.inf
            continue
        safe, flips = 0.0, 1.0
        while _loss(options, row, jumps[row], flips) < margins[row]:
            safe, flips = flips, 2 * flips
        for _ in range(40):
            middle = (safe + flips) / 2
            safe, flips = (middle, flips) if _loss(options, row, jumps[row], middle) < margins[row] else (safe, middle)
        radii[row] = np.nextafter(safe, np.inf)
