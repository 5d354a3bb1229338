"""How far each numeric cell of a row can move by itself."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ironsketch.features.featurizer import Featurizer, number_matrix
from ironsketch.features.index import build_index, find_slots, select_features
from ironsketch.features.inputs import Inputs, Matrix
from ironsketch.features.matrices import to_dense
from ironsketch.jit import inline, kernel
from ironsketch.threats.moves import GRID_TOLERANCE, ROOM_TOLERANCE, build_heap, on_grid, pop_largest

DOWN, UP = 0, 1


class Intervals(NamedTuple):
    """What each cell can become. A gap has the interval that it can be filled from, or NaN if it stays a gap."""

    low: np.ndarray  # by row and column
    high: np.ndarray
    can_blank: np.ndarray  # by column


class CellRules(NamedTuple):
    """A threat's rules for some numeric features. Arrays are by feature, or by way (`DOWN`, `UP`) and feature."""

    ids: np.ndarray
    reaches: np.ndarray  # the longest move at scale 1. One of inf has no size, and is allowed from scale 1
    is_share: np.ndarray  # the reach is a share of the cell's size
    ends: np.ndarray  # where moves stop
    steps: np.ndarray  # 0 for no grid
    can_blank: np.ndarray  # from scale 1
    can_fill: np.ndarray  # from scale 1, a gap may take any value between the ends
    scale: float
    at_most: int  # the columns that may change in a row; 0 for all

    @classmethod
    def frozen(cls, ids: np.ndarray, scale: float, at_most: int = 0) -> CellRules:
        count = len(ids)
        ends = np.repeat([[-np.inf], [np.inf]], count, axis=1)
        ways, flags = (np.zeros((2, count)), np.zeros((2, count), bool)), (np.zeros(count, bool), np.zeros(count, bool))
        return cls(np.array(ids, np.uint64), *ways, ends, np.zeros(count), *flags, float(scale), at_most)

    def of(self, ids: np.ndarray) -> CellRules:
        """The rules of these features, where one that has none is frozen."""
        rules = CellRules.frozen(ids, self.scale, self.at_most)
        slots = find_slots(build_index(self.ids), ids).astype(np.int64)
        for name in ("reaches", "is_share", "ends", "steps", "can_blank", "can_fill"):
            getattr(rules, name)[..., slots > 0] = getattr(self, name)[..., slots[slots > 0] - 1]
        return rules

    def intervals(self, values: np.ndarray) -> Intervals:
        """For cells by row and feature, with NaN in the gaps."""
        low, high = np.empty(values.shape), np.empty(values.shape)
        _fill_intervals(self, np.ascontiguousarray(values, np.float64), low, high)
        return Intervals(low, high, self.can_blank & (self.scale >= 1))


def given_numbers(features: Featurizer, inputs: Inputs, ids: np.ndarray) -> np.ndarray:
    """Some numeric features by row, with NaN in the gaps, whatever the model fills in."""
    if features.types and (features.has_vocabulary or not isinstance(inputs, Matrix)):
        return number_matrix(features.table(inputs), [features.numbers[key] for key in ids.tolist()])
    return to_dense(select_features(features.encode(inputs), ids), len(ids)).astype(np.float64)


@inline()
def reach_of(rules: CellRules, column: int, way: int, value: float) -> float:
    """The longest move at scale 1, before grid and ends."""
    reach = rules.reaches[way, column]
    return reach * abs(value) if rules.is_share[way, column] else reach


@inline()
def room_of(rules: CellRules, column: int, way: int, value: float) -> float:
    """The longest move at any scale."""
    room = rules.ends[UP, column] - value if way == UP else value - rules.ends[DOWN, column]
    return on_grid(max(room, 0.0), rules.steps[column], ROOM_TOLERANCE)


@inline()
def scaled_reach(reach: float, step: float, scale: float) -> float:
    return on_grid(reach * scale if reach < np.inf else reach if scale >= 1 else 0.0, step, GRID_TOLERANCE)


@inline()
def longest_move(rules: CellRules, column: int, way: int, value: float, scale: float) -> float:
    reach, room = reach_of(rules, column, way, value), room_of(rules, column, way, value)
    return min(scaled_reach(reach, rules.steps[column], scale), room)


@inline()
def furthest(rules: CellRules, column: int, way: int, value: float, scale: float) -> float:
    """Where the longest move lands. Rounding never takes it past an end, nor leaves it short of one that it reaches."""
    end, move = rules.ends[way, column], longest_move(rules, column, way, value, scale)
    if move == 0:
        return value
    if move >= abs(end - value):
        return end
    return min(value + move, end) if way == UP else max(value - move, end)


def among_largest(losses: np.ndarray, at_most: int) -> np.ndarray:
    """By row and column, whether a loss is above 0 and one of the row's `at_most` largest (0 for all)."""
    chosen = losses > 0
    if 0 < at_most < losses.shape[1]:
        np.put_along_axis(chosen, np.argpartition(-losses, at_most, axis=1)[:, at_most:], False, axis=1)
    return chosen


@inline()
def sum_of_largest(losses: np.ndarray, count: int, at_most: int, heap: np.ndarray) -> float:
    total = 0.0
    if not 0 < at_most < count:
        for at in range(np.uint64(count)):
            total += losses[at]
        return total
    size = build_heap(losses, count, heap, 0.0)
    for left in range(size, max(size - at_most, 0), -1):
        total += losses[pop_largest(losses, heap, left)]
    return total


@kernel()
def _fill_intervals(rules: CellRules, values: np.ndarray, low: np.ndarray, high: np.ndarray) -> None:
    for row in range(values.shape[0]):
        for column in range(values.shape[1]):
            value = values[row, column]
            if value == value:
                low[row, column] = furthest(rules, column, DOWN, value, rules.scale)
                high[row, column] = furthest(rules, column, UP, value, rules.scale)
            elif rules.can_fill[column] and rules.scale >= 1:
                low[row, column], high[row, column] = rules.ends[DOWN, column], rules.ends[UP, column]
            else:
                low[row, column] = high[row, column] = np.nan
