"""Step functions of numeric columns, and finding the step that a number is on."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ironsketch.jit import inline, kernel

_BLOCK = 256  # rows that are searched side by side, which hides the wait for each comparison


class Steps(NamedTuple):
    """The steps of some numeric columns, numbered in one run.

    A column's steps are its intervals in rising order, then one for a gap. An interval holds its upper end.
    """

    columns: np.ndarray  # uint64, rising: the feature id of each column
    starts: np.ndarray  # int64: column c has the steps from starts[c] to before starts[c + 1]
    uppers: np.ndarray  # float64 by step: the largest number on it; inf for a last interval, NaN for a gap

    @classmethod
    def of(cls, columns: np.ndarray, cuts: list[np.ndarray]) -> Steps:
        """From the upper ends of each column's intervals but the last."""
        starts = np.cumsum([0, *(len(own) + 2 for own in cuts)], dtype=np.int64)
        uppers = np.concatenate([np.zeros(0), *(part for own in cuts for part in (own, [np.inf, np.nan]))])
        return cls(np.asarray(columns, np.uint64), starts, uppers)

    @property
    def gaps(self) -> np.ndarray:
        """By column, the step of a gap."""
        return self.starts[1:] - 1

    def cuts(self, column: int) -> np.ndarray:
        """The numbers just above which the column at this place goes to its next step."""
        return self.uppers[self.starts[column] : self.starts[column + 1] - 2]

    def find(self, values: np.ndarray) -> np.ndarray:
        """The step of each value, by row and column. NaN is a gap."""
        found = np.empty(values.shape[::-1], np.int32)
        for column in range(len(self.columns)):
            self.find_in(column, values[:, column], found[column])
        return found.T

    def find_in(self, column: int, values: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        """The step of each value of the column at this place."""
        out = np.empty(len(values), np.int32) if out is None else out
        _fill_steps(self.uppers, self.starts[column], self.starts[column + 1] - 1, np.array(values, np.float64), out)
        return out


def last_rounding_to(edges: np.ndarray) -> np.ndarray:
    """For each float32, the largest float64 that rounds to it. So `x > this` says `float32(x) > edge`."""
    edges = np.asarray(edges, np.float32)
    halfway = (edges.astype(np.float64) + np.nextafter(edges, np.float32(np.inf))) / 2
    return np.where(halfway.astype(np.float32) == edges, halfway, np.nextafter(halfway, -np.inf))


@inline()
def _search(uppers: np.ndarray, first: int, gap: int, values: np.ndarray, found: np.ndarray) -> None:
    """A binary search without branches, one halving for all values at a time."""
    for at in range(len(values)):
        found[at] = first
    left = gap - first
    while left > 1:
        half = left >> 1
        for at in range(len(values)):
            found[at] += half * (values[at] > uppers[np.uint64(found[at] + half - 1)])
        left -= half
    for at in range(len(values)):
        found[at] = found[at] if values[at] == values[at] else gap


@kernel()
def _fill_steps(uppers: np.ndarray, first: int, gap: int, values: np.ndarray, found: np.ndarray) -> None:
    for start in range(0, len(values), _BLOCK):
        _search(uppers, first, gap, values[start : start + _BLOCK], found[start : start + _BLOCK])


@kernel(allocates=True)
def add_points(
    steps: Steps, points: np.ndarray, values: np.ndarray, places: np.ndarray, first: int, sums: np.ndarray
) -> None:
    """Add the `points` (by step and output) of some columns to `sums` (by row and output).

    Args:
        places: where in `values` the columns of `steps` are, from its column `first` on.
    """
    numbers, found = np.empty(_BLOCK), np.empty(_BLOCK, np.int32)
    for start in range(0, len(values), _BLOCK):
        block = values[start : start + _BLOCK]
        for column in range(first, first + len(places)):
            place = np.uint64(places[column - first])
            for at in range(len(block)):
                numbers[at] = block[at, place]
            _search(steps.uppers, steps.starts[column], steps.starts[column + 1] - 1, numbers[: len(block)], found)
            _add_rows(points, found, sums[start : start + _BLOCK])


@kernel()
def add_looked_up(points: np.ndarray, found: np.ndarray, sums: np.ndarray) -> None:
    """`sums += points[found]`, with no copy."""
    _add_rows(points, found, sums)


@inline()
def _add_rows(points: np.ndarray, found: np.ndarray, sums: np.ndarray) -> None:
    if sums.shape[1] == 1:
        for at in range(len(sums)):
            sums[at, 0] += points[np.uint64(found[at]), 0]
    else:
        for at in range(len(sums)):
            for output in range(sums.shape[1]):
                sums[at, output] += points[np.uint64(found[at]), output]
