"""The numeric columns of a batch of rows, as steps and monotone terms that a threat can move along."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ironsketch.jit import kernel
from ironsketch.model.curved import CurvedScore, Curves
from ironsketch.readers.rows import Rows
from ironsketch.threats.additive.step_columns import Moved
from ironsketch.threats.cells import DOWN, UP, CellRules, among_largest, furthest
from ironsketch.threats.moves import L0

_HALVINGS = 22  # so a radius has about six digits
_GROWTH = (*[2.0] * 4, *[16.0] * 4, *[2.0**20] * 4)  # of the scale, while no move flips a row
_ANY_SCALE = 1e30
_FAR = (1e1, 1e3, 1e6, 1e12)  # times a cell's size; an attack goes no further than it must
_INNER = np.arange(1, 8) / 8


class CurveColumns:
    """As `StepColumns`. A monotone term is least at an end of the interval that its cell can reach."""

    def __init__(self, score: CurvedScore, rules: CellRules, norm: int, rows: Rows, scores: np.ndarray) -> None:
        self.score, self.rules, self.norm, self.scores = score, rules, norm, scores
        self.values = score.numbers(rows)

    def added(self, mixture: np.ndarray, values: np.ndarray) -> np.ndarray:
        return self.score.curves[-1].added(mixture, values)

    def worst(self, mixture: np.ndarray, rows: np.ndarray) -> Moved:
        """The worst values that are found, with losses that no value exceeds."""
        values, scales = self.values[rows], np.full(len(rows), self.rules.scale)
        best, held, gains = values.copy(), self.added(mixture, values), np.zeros(values.shape)
        enough = 2 * np.abs(self.scores[rows] @ mixture)[:, None] + 1
        for tried in self._candidates(mixture, values, scales):
            gain = np.minimum(held - self.added(mixture, tried), enough)
            best, gains = np.where(gain > gains, tried, best), np.maximum(gain, gains)
        return Moved(best, self._losses(mixture, values, self._held(mixture, values), scales))

    def radii(
        self, mixture: np.ndarray, rows: np.ndarray, leads: np.ndarray, swaps: np.ndarray, caps: np.ndarray
    ) -> np.ndarray:
        values = self.values[rows]
        held = self._held(mixture, values)
        if self.norm == L0:
            lost = np.cumsum(-np.sort(-self._losses(mixture, values, held, np.ones(len(rows))), axis=1), axis=1)
            return np.where(lost[:, -1] < leads, np.inf, (lost < leads[:, None]).sum(axis=1) + 1)
        safe, flips = np.zeros(len(rows)), np.full(len(rows), np.inf)

        def attempt(scales: np.ndarray | float) -> None:
            scales = np.broadcast_to(scales, len(rows))
            if len(at := np.flatnonzero((safe < scales) & (scales < flips) & (safe < caps))):
                losses = self._losses(mixture, values[at], held[:, at], scales[at])
                losses = np.hstack([losses, swaps[at] * (scales[at, None] >= 1)])
                holds = losses.sum(axis=1, where=among_largest(losses, self.rules.at_most)) < leads[at]
                safe[at[holds]], flips[at[~holds]] = scales[at[holds]], scales[at[~holds]]

        for scale in (self.rules.scale, 1.0, _ANY_SCALE):  # so that the first two are decided exactly
            attempt(scale)
        for factor in _GROWTH:
            attempt(np.where(flips == _ANY_SCALE, safe * factor, 0))
        for _ in range(_HALVINGS):
            attempt(
                np.where((safe > 0) & (flips > 4 * safe), np.sqrt(safe * np.minimum(flips, 1e60)), (safe + flips) / 2)
            )
        return np.where(safe == _ANY_SCALE, np.inf, np.nextafter(safe, np.inf))

    def most_lost(self, rows: np.ndarray, codes: np.ndarray, caps: np.ndarray) -> np.ndarray:
        return np.full((len(rows), self.scores.shape[1]), np.inf)

    def _held(self, mixture: np.ndarray, values: np.ndarray) -> np.ndarray:
        return np.array([curves.added(mixture, values) for curves in self.score.curves])

    def _losses(self, mixture: np.ndarray, values: np.ndarray, held: np.ndarray, scales: np.ndarray) -> np.ndarray:
        """By row and column, the most margin that a cell can lose, in any precision."""
        losses = np.zeros(values.shape)
        for curves, before in zip(self.score.curves, held, strict=True):
            low, high = self._ends(curves, values, scales)
            terms = curves.terms(np.vstack([low, high])) * (mixture @ curves.weights)
            least = curves.by_column(np.minimum(*np.split(terms, 2)))
            least += self._least_step(curves, mixture, values, low, high)[0]
            if self.rules.can_blank.any():
                blanked = curves.added(mixture, np.where(self.rules.can_blank, np.nan, values[:1]))
                least = np.where(self.rules.can_blank & (scales[:, None] >= 1), np.minimum(least, blanked), least)
            losses = np.maximum(losses, before - least)
        return losses

    def _ends(self, curves: Curves, values: np.ndarray, scales: np.ndarray) -> np.ndarray:
        """By way, row and column, the furthest number that a cell can become and the predictor takes."""
        ends = np.empty((2, *values.shape))
        _fill_ends(self.rules, np.ascontiguousarray(values), np.ascontiguousarray(scales), ends)
        inside = np.clip(ends, *curves.domain)
        on_grid = self._towards(values, inside)
        on_grid += np.sign(np.clip(on_grid, *curves.domain) - on_grid) * self.rules.steps
        return np.where((inside == ends) | np.isnan(ends), ends, np.clip(on_grid, *curves.domain))

    def _towards(self, values: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """The last number that each cell's whole steps reach on their way to a target."""
        steps = self.rules.steps
        with np.errstate(all="ignore"):
            reached = values + np.trunc((targets - values) / steps) * steps
        return np.where(np.isfinite(reached), reached, targets)

    def _least_step(
        self, curves: Curves, mixture: np.ndarray, values: np.ndarray, low: np.ndarray, high: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The points of the worst step that each cell can reach, and a number on it."""
        steps, points = curves.steps, mixture @ curves.points
        least, where = points[steps.find(low)], low.copy()
        for column in np.flatnonzero(np.diff(steps.starts) > 2).tolist():
            cells, grid, cuts = values[:, column, None], self.rules.steps[column], steps.cuts(column)
            first = np.maximum(np.r_[-np.inf, np.nextafter(cuts, np.inf)], low[:, column, None])
            last = np.minimum(np.r_[cuts, np.inf], high[:, column, None])
            near = np.minimum(np.maximum(np.nan_to_num(cells), first), last)
            if grid:
                tried = cells + (np.round((near - cells) / grid) + np.array([0, -1, 1])[:, None, None]) * grid
                tried = np.minimum(np.maximum(tried, low[:, column, None]), high[:, column, None])
                landed = np.take_along_axis(tried, ((first <= tried) & (tried <= last)).argmax(axis=0)[None], 0)[0]
                near = np.where(np.isnan(cells), near, landed)
            worth = np.where(
                (first <= near) & (near <= last), points[steps.starts[column] : steps.gaps[column]], np.inf
            )
            rows = np.flatnonzero(worth.min(axis=1) < least[:, column])
            least[rows, column], where[rows, column] = worth[rows].min(axis=1), near[rows, worth[rows].argmin(axis=1)]
        return least, where

    def _candidates(self, mixture: np.ndarray, values: np.ndarray, scales: np.ndarray) -> Iterator[np.ndarray]:
        """Values to try, with the nearer first."""
        curves = self.score.curves[-1]
        ends = self._ends(curves, values, scales)
        start = np.where(np.isnan(values), np.clip(0, *ends), values)
        for far in _FAR:
            nearer = np.clip(ends, *(start + way * far * (np.abs(start) + 1) for way in (-1, 1)))
            if not (is_far := (nearer != ends) & ~np.isnan(ends)).any():
                break
            yield from np.where(is_far, self._towards(values, nearer), ends)
        yield from ends
        yield self._least_step(curves, mixture, values, *ends)[1]
        for share in () if curves.is_attained else _INNER:
            yield np.clip(self._towards(values, (1 - share) * ends[DOWN] + share * ends[UP]), *ends)
        if self.rules.scale >= 1 and self.rules.can_blank.any():
            yield np.where(self.rules.can_blank, np.nan, values)


@kernel()
def _fill_ends(rules: CellRules, values: np.ndarray, scales: np.ndarray, ends: np.ndarray) -> None:
    """As `CellRules.intervals`, with a scale for each row."""
    for way in (DOWN, UP):
        for row in range(values.shape[0]):
            for column in range(values.shape[1]):
                value = values[row, column]
                if value == value:
                    ends[way, row, column] = furthest(rules, column, way, value, scales[row])
                else:
                    ends[way, row, column] = (
                        rules.ends[way, column] if rules.can_fill[column] and scales[row] >= 1 else np.nan
                    )
