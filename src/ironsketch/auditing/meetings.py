"""Which pairs of rows an attacker with `Columns` rules can make identical."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Protocol

import numpy as np

from ironsketch.threats.cells import CellRules

_PAIRS_A_BLOCK = 2**18
_ROUNDING = 2.0**-50


class Column(Protocol):
    """One column of all rows, with what its rule allows. The methods take positions of rows, pair by pair."""

    def equal(self, first: np.ndarray, second: np.ndarray) -> np.ndarray: ...

    def reaches(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Whether the first cell can become the second."""

    def meet(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Whether both can become some third value."""


class Numbers:
    """A numeric column. A gap is a value of its own, since a model may tell it from any number."""

    def __init__(self, values: np.ndarray, rules: CellRules) -> None:
        low, high, can_blank = rules.intervals(values[:, None])
        self.values, self.gaps, self.low, self.high = values, np.isnan(values), low[:, 0], high[:, 0]
        self.can_blank, self.step = can_blank[0], rules.steps[0]

    def equal(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return (self.values[first] == self.values[second]) | (self.gaps[first] & self.gaps[second])

    def reaches(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        target = self.values[second]
        within = (self.low[first] <= target) & (target <= self.high[first]) & self._share_a_grid(first, second)
        return within | (self.gaps[second] & self.can_blank)

    def meet(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        overlap = (self.low[first] <= self.high[second]) & (self.low[second] <= self.high[first])
        return (overlap & self._share_a_grid(first, second)) | self.can_blank

    def _share_a_grid(self, first: np.ndarray, second: np.ndarray) -> np.ndarray | bool:
        if not self.step:
            return True
        one, other = self.values[first], self.values[second]
        off = np.abs(one - other - np.round((one - other) / self.step) * self.step)
        return np.isnan(off) | (off <= _ROUNDING * (np.abs(one) + np.abs(other)))  # a gap is filled at will


class States:
    """A column of categories, or a group of dummy columns. `choices` lead from a state (None for all) to others."""

    def __init__(self, states: np.ndarray, choices: Mapping[int | None, np.ndarray]) -> None:
        listed, self.states = np.unique(np.concatenate([states, *choices.values()]), return_inverse=True)
        self.states, self.routes = self.states[: len(states)], np.zeros(len(states), np.int64)
        self.allowed = np.zeros((len(choices) + 1, len(listed)), bool)  # by route and state; route 0 leads nowhere
        for route, source in enumerate(sorted(choices, key=lambda source: source is not None), 1):
            self.routes[slice(None) if source is None else states == source] = route
            self.allowed[route, np.searchsorted(listed, choices[source])] = True
        self.overlaps = self.allowed @ self.allowed.T

    def equal(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return self.states[first] == self.states[second]

    def reaches(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return self.allowed[self.routes[first], self.states[second]]

    def meet(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return self.overlaps[self.routes[first], self.routes[second]]


def meeting_pairs(
    columns: list[Column], changes: np.ndarray, groups: np.ndarray, codes: np.ndarray
) -> Iterator[np.ndarray]:
    """Blocks of (2, n) pairs of one group and different classes that can meet, each row within its `changes`."""
    for pairs in _candidates(groups, codes):
        # The columns that the first row must change, that the second must, and that either may.
        needed = np.zeros((3, pairs.shape[1]), np.int32)
        for column in columns:
            first, second = pairs
            differ = ~column.equal(first, second)
            by_first, by_second = column.reaches(first, second), column.reaches(second, first)
            needed += np.array([~by_second, ~by_first, by_first & by_second]) & differ
            alive = ~differ | by_first | by_second | column.meet(first, second)
            alive &= (needed[0] <= changes[first]) & (needed[1] <= changes[second])
            pairs, needed = pairs[:, alive], needed[:, alive]
        yield pairs[:, needed.sum(axis=0) <= changes[pairs].sum(axis=0)]


def later_rivals(groups: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """An order of the rows; and for each row in it, where its group's later classes start and how many they hold."""
    order = np.lexsort((codes, groups))
    groups, runs = groups[order], (groups * (codes.max(initial=0) + 1) + codes)[order]
    starts = np.searchsorted(runs, runs, side="right")
    return order, starts, np.searchsorted(groups, groups, side="right") - starts


def _candidates(groups: np.ndarray, codes: np.ndarray) -> Iterator[np.ndarray]:
    order, starts, counts = later_rivals(groups, codes)
    cuts = np.flatnonzero(np.diff(np.cumsum(counts) // _PAIRS_A_BLOCK)) + 1
    for rows in np.split(np.arange(len(order)), cuts):
        sizes = counts[rows]
        seconds = np.arange(sizes.sum()) + np.repeat(starts[rows] - np.cumsum(sizes) + sizes, sizes)
        yield order[np.array([np.repeat(rows, sizes), seconds])]
