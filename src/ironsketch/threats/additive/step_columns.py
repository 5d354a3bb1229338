"""The numeric columns of a batch of rows, as step functions that a threat can move along."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ironsketch.model.additive import AdditiveScore
from ironsketch.model.steps import Steps
from ironsketch.threads import map_blocks
from ironsketch.threats.additive.moves import fill_shared_moves, fill_worst_cells
from ironsketch.threats.additive.options import Options, StepCells, StepMargin
from ironsketch.threats.additive.radii import Search, lower_radii
from ironsketch.threats.additive.rivals import add_most_lost
from ironsketch.threats.cells import CellRules
from ironsketch.threats.moves import L1, L2

_BLOCK = 2**17  # cells that are worth a thread


class Moved(NamedTuple):
    """By row and column."""

    values: np.ndarray  # NaN for a gap
    losses: np.ndarray  # of margin


class StepColumns:
    """All that `AdditiveSolver` knows of numbers. A `mixture` of the score's outputs is the margin under attack.

    Attributes:
        rules: of the columns that may change.
        values: their cells, by row and column.
    """

    def __init__(
        self, score: AdditiveScore, rules: CellRules, norm: int, numbers: Callable[[np.ndarray], np.ndarray]
    ) -> None:
        """`numbers` gives the cells of some ids, by row and column."""
        self.score, self.norm, every = score, norm, score.steps
        is_free = rules.reaches.any(axis=0) | rules.can_blank
        self.rules, sizes = rules.of(rules.ids[is_free]), np.diff(every.starts)
        kept = np.repeat(is_free, sizes)
        self._steps = Steps(self.rules.ids, np.r_[0, np.cumsum(sizes[is_free])], every.uppers[kept])
        self._points, ids = score.points[:, kept], self.rules.ids
        self.values = np.require(numbers(ids), np.float64, ["C", "W"])
        self._cells, self._block = StepCells(self.rules, self.values), _BLOCK // max(len(ids), 1)

    def worst(self, mixture: np.ndarray, rows: np.ndarray) -> Moved:
        """Each cell at its worst value, before `at_most`. Under L1 and L2, as good a move as is found."""
        margin, moved = self._margin(mixture), Moved(self.values[rows], np.zeros((len(rows), len(self.rules.ids))))

        def move(block: slice) -> None:
            options, parts = Options.empty(len(margin.points)), (moved.values[block], moved.losses[block])
            if self.norm in (L1, L2):
                power, taken = 1 if self.norm == L1 else 2, np.zeros(len(self.rules.ids), np.int64)
                fill_shared_moves(power, margin, self._cells, rows[block], options, taken, *parts)
            else:
                fill_worst_cells(margin, self._cells, rows[block], options, *parts)

        map_blocks(move, len(rows), self._block)
        return moved

    def radii(
        self, mixture: np.ndarray, rows: np.ndarray, leads: np.ndarray, swaps: np.ndarray, caps: np.ndarray
    ) -> np.ndarray:
        """The budget, rounded down and at most its cap, that takes each row's lead away.

        Args:
            swaps: by row and further column, a loss that is allowed from scale 1.
        """
        margin, radii = self._margin(mixture), caps.copy()
        search = Search.empty(margin, len(rows), swaps.shape[1])
        lower_radii(self.norm, margin, self._cells, rows, swaps, leads, search, radii)
        return radii

    def most_lost(self, rows: np.ndarray, codes: np.ndarray, caps: np.ndarray) -> np.ndarray:
        """By row and rival, a bound on the lead that budgets below the row's cap take. For three classes or more."""
        lost, points = np.zeros((len(rows), len(self._points))), np.ascontiguousarray(self._points.T)
        rising, falling = (StepMargin.of(self._steps, self.rules, way * np.arange(len(points))) for way in (1.0, -1.0))

        def add(block: slice) -> None:
            parts = rows[block], codes[block], caps[block], np.empty(len(self._points)), lost[block]
            add_most_lost(rising, falling, points, self._cells, *parts)

        map_blocks(add, len(rows), self._block)
        lost[(caps > 1) & (self.rules.can_blank | self.rules.can_fill).any()] = np.inf
        return lost

    def added(self, mixture: np.ndarray, values: np.ndarray) -> np.ndarray:
        """What cells add to the margin, by row and each of the score's columns."""
        return (mixture @ self.score.points)[self.score.steps.find(values)]

    def _margin(self, mixture: np.ndarray) -> StepMargin:
        return StepMargin.of(self._steps, self.rules, mixture @ self._points)
