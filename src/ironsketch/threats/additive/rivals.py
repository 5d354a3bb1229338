"""What a row can lose to every rival at once. Most rivals cannot beat a radius already found, and need no search."""

from __future__ import annotations

import numpy as np

from ironsketch.jit import Integer, inline, kernel
from ironsketch.threats.additive.options import StepCells, StepMargin, next_option, step_of
from ironsketch.threats.cells import DOWN, UP, CellRules


@inline()
def _furthest_step(
    slope: StepMargin, rules: CellRules, column: Integer, way: int, value: float, here: Integer, cap: float
) -> Integer:
    reached: Integer = np.int64(here)
    while True:
        step, scale, _ = next_option(slope, rules, column, way, value, np.uint64(reached))
        if scale >= cap:
            return reached
        reached = step


@kernel()
def add_most_lost(
    rising: StepMargin,
    falling: StepMargin,
    points: np.ndarray,
    cells: StepCells,
    rows: np.ndarray,
    codes: np.ndarray,
    caps: np.ndarray,
    worst: np.ndarray,
    lost: np.ndarray,
) -> None:
    """Add to `lost`, by row and rival, the most that moves of a scale below the row's cap take from its lead.

    Args:
        rising: a margin on which every step down is an option; on `falling`, every step up is.
        points: by step and class.
        worst: scratch by class.
    """
    for at in range(len(rows)):
        row, own, cap = np.uint64(rows[at]), np.uint64(codes[at]), caps[at]
        for column in range(np.uint64(len(cells.rules.ids))):
            value = cells.values[row, column]
            here = step_of(rising, column, value)
            low = _furthest_step(rising, cells.rules, column, DOWN, value, here, cap)
            high = _furthest_step(falling, cells.rules, column, UP, value, here, cap)
            if low == high:
                continue
            for rival in range(len(worst)):
                worst[rival] = np.inf
            for step in range(np.uint64(low), np.uint64(high + 1)):
                for rival in range(len(worst)):
                    worst[rival] = min(worst[rival], points[step, own] - points[step, rival])
            for rival in range(len(worst)):
                lost[at, rival] += points[here, own] - points[here, rival] - worst[rival]
