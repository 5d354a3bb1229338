"""The points for two classes and no attacker: Newton steps on one column at a time, with a lasso on the jumps."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ironsketch.jit import inline, kernel
from ironsketch.scorecard.bins import Column, step_starts, summed_points
from ironsketch.scorecard.penalty import RIDGE, penalties, reweighted

_DAMPING = 0.5  # curvature added to each step, so that one with few rows does not overshoot
_LEAST_CURVATURE = 1e-4  # of a row


class _Layout(NamedTuple):
    starts: np.ndarray
    usual: np.ndarray
    is_number: np.ndarray


class Backfitting:
    """Penalised logistic regression on the steps. Each call of `improve` goes on from the points so far."""

    def __init__(self, columns: Sequence[Column], codes: np.ndarray, weights: np.ndarray, points: np.ndarray) -> None:
        """`points` has one column, with a row for each step and the bias last."""
        self._steps = np.array([column.codes for column in columns], np.uint16).reshape(len(columns), len(codes))
        usual, is_number = [column.usual for column in columns], [column.is_number for column in columns]
        self._layout = _Layout(step_starts(columns), np.array(usual, np.int64), np.array(is_number, bool))
        self._is_edge = np.concatenate(
            [np.zeros(0, bool), *(np.arange(each.size) < len(each.marks) * each.is_number for each in columns)]
        )
        self._targets, self._weights = codes.astype(np.float32), weights.astype(np.float32)
        self._costs, self._points = penalties(columns, weights), points[:, 0].copy()
        self._scores = summed_points(columns, points, len(codes))[:, 0].astype(np.float32)

    def improve(self, strength: float, sweeps: int, knee: float = 0.0) -> np.ndarray:
        residuals, curvatures = np.empty((2, len(self._scores)), np.float32)
        costs, ridge = strength * self._costs, strength * RIDGE
        for _ in range(sweeps):
            if knee:
                sizes = np.abs(np.diff(self._points))
                costs = strength * np.where(self._is_edge, reweighted(self._costs, sizes, knee), self._costs)
            odds = np.exp(-self._scores.clip(-60, 60))
            _fill_derivatives(odds, self._targets, self._weights, residuals, curvatures)
            _sweep(self._steps, self._layout, costs, ridge, residuals, curvatures, self._points, self._scores)
        return self._points[:, None].copy()


@kernel()
def _fill_derivatives(
    odds: np.ndarray, targets: np.ndarray, weights: np.ndarray, residuals: np.ndarray, curvatures: np.ndarray
) -> None:
    one = np.float32(1)
    for row in range(len(odds)):
        chance = one / (one + odds[row])
        residuals[row] = weights[row] * (targets[row] - chance)
        curvatures[row] = weights[row] * max(chance * (one - chance), np.float32(_LEAST_CURVATURE))


@kernel(allocates=True, reorder=True)
def _sweep(
    steps: np.ndarray,
    layout: _Layout,
    costs: np.ndarray,
    ridge: float,
    residuals: np.ndarray,
    curvatures: np.ndarray,
    points: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Refit each column in turn to what the others leave of the residuals."""
    changes, changed = np.zeros(layout.starts[min(len(steps), 1)], np.float32), 0
    for column in range(len(steps)):
        first, size = layout.starts[column], layout.starts[column + 1] - layout.starts[column]
        own = points[first : first + size]
        pulls, masses = _histogram(steps[column], size, steps[changed], changes, residuals, curvatures, scores)
        has_gaps = masses[-1] > 0
        for step in range(size):
            masses[step] += _DAMPING
            pulls[step] += masses[step] * own[step]
        new = np.empty(size)
        if layout.is_number[column]:
            _fused_lasso(pulls[:-1], masses[:-1], costs[first:], new)
            level = new[layout.usual[column]]
            apart = _shrunk(pulls[-1] - masses[-1] * level, costs[first + size - 1]) / (masses[-1] + ridge)
            new[-1] = level + apart * has_gaps
        else:
            level = _shrink_categories(pulls, masses, costs[first:], ridge, new)
        changes, changed = np.empty(size, np.float32), column
        for step in range(size):
            changes[step], own[step] = new[step] - own[step], new[step] - level
        points[-1] += level
    for row in range(len(scores) if len(steps) else 0):
        scores[row] += changes[steps[changed, row]]


@inline()
def _shrunk(value: float, amount: float) -> float:
    return value - min(max(value, -amount), amount)


@kernel(allocates=True, reorder=True)
def _histogram(
    steps: np.ndarray,
    size: int,
    earlier: np.ndarray,
    changes: np.ndarray,
    residuals: np.ndarray,
    curvatures: np.ndarray,
    scores: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Sum by step, in the same pass that applies the `changes` to the steps of an `earlier` column.

    Rows take turns among four copies, so that a run on one step need not wait for its own sums.
    """
    sums, pulls, masses = np.zeros(8 * size), np.zeros(size), np.zeros(size)
    for row in range(np.uint64(len(steps))):
        change, curvature = changes[earlier[row]], curvatures[row]
        residuals[row] = residual = residuals[row] - curvature * change
        scores[row] += change
        at = np.uint64(8) * steps[row] + np.uint64(2) * (row & np.uint64(3))
        sums[at] += residual
        sums[at + np.uint64(1)] += curvature
    for at in range(4 * size):
        pulls[at >> 2] += sums[2 * at]
        masses[at >> 2] += sums[2 * at + 1]
    return pulls, masses


@inline()
def _shrink_categories(
    pulls: np.ndarray, masses: np.ndarray, costs: np.ndarray, ridge: float, new: np.ndarray
) -> float:
    """Shrink each category towards a common level, which unknown ones get. Returns that level."""
    level = 0.0
    for _ in range(4):
        slope, curvature = pulls[-1] - masses[-1] * level, masses[-1]
        for step in range(len(new) - 1):
            apart = _shrunk(pulls[step] - masses[step] * level, costs[step]) / (masses[step] + ridge)
            new[step] = level + apart
            slope += pulls[step] - masses[step] * new[step]
            pull_back = ridge + costs[step] / (abs(apart) + 1e-12)  # a quadratic that bounds the penalty
            curvature += masses[step] * pull_back / (masses[step] + pull_back)
        new[-1] = level
        level += slope / curvature
    return new[-1]


@kernel(allocates=True)
def _fused_lasso(pulls: np.ndarray, masses: np.ndarray, costs: np.ndarray, out: np.ndarray) -> None:
    """Minimise the sum of `masses * v**2 / 2 - pulls * v + costs * |next v - v|`, exactly and in linear time.

    The derivative of the best cost so far, by the latest value, is piecewise linear. Its knots are kept in a
    double-ended queue, with the change of slope and offset at each (Johnson, 2013).
    """
    count = len(pulls)
    knots, bounds = np.empty((2 * count + 2, 3)), np.empty((count, 2))
    left, right, before = count + 1, count, 0.0
    for step in range(count):
        cost = costs[step] if step < count - 1 else 0.0
        slope, offset = masses[step], -pulls[step] - before
        while left <= right and slope * knots[left, 0] + offset < -cost:
            slope, offset, left = slope + knots[left, 1], offset + knots[left, 2], left + 1
        top_slope, top_offset = masses[step], before - pulls[step]
        while left <= right and top_slope * knots[right, 0] + top_offset > cost:
            top_slope, top_offset, right = top_slope - knots[right, 1], top_offset - knots[right, 2], right - 1
        bounds[step, 0], bounds[step, 1] = (-cost - offset) / slope, (cost - top_offset) / top_slope
        left, right, before = left - 1, right + 1, cost
        knots[left, 0], knots[left, 1], knots[left, 2] = bounds[step, 0], slope, offset + cost
        knots[right, 0], knots[right, 1], knots[right, 2] = bounds[step, 1], -top_slope, cost - top_offset
    out[count - 1] = bounds[count - 1, 0]
    for step in range(count - 2, -1, -1):
        out[step] = min(max(out[step + 1], bounds[step, 0]), bounds[step, 1])
