"""Merging steps and dropping categories until a scorecard fits its bytes."""

from __future__ import annotations

import heapq
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ironsketch.jit import kernel
from ironsketch.model.points import EDGE_BYTES
from ironsketch.model.weights import key_bytes
from ironsketch.scorecard.bins import Column, step_starts

_NO_JUMP = 1e-6


class Prices(NamedTuple):
    """The bytes that each part of a scorecard takes."""

    base: int
    column: int
    edge: int
    gap: int
    category: int

    @classmethod
    def of(cls, columns: Sequence[Column], outputs: int) -> Prices:
        numbers = max((key for column in columns for key in column.number_ids), default=0)
        categories = max((int(each.marks.max(initial=0)) for each in columns if each.is_hashed), default=0)
        return cls(
            4 * outputs + 4, key_bytes(numbers) + 2, EDGE_BYTES + outputs, outputs, key_bytes(categories) + outputs
        )

    def of_category(self, column: Column) -> int:
        return self.category if column.is_hashed else self.column + self.edge

    def of_column(self, column: Column, kept: np.ndarray) -> int:
        count = int(np.count_nonzero(kept))
        if not column.is_number:
            return self.of_category(column) * count
        return self.column + self.edge * count + (self.gap - self.edge) * int(kept[-1]) if count else 0


def nbytes(columns: Sequence[Column], points: np.ndarray, prices: Prices) -> int:
    parts = zip(columns, np.split(points, step_starts(columns)[1:]), strict=False)
    return prices.base + sum(prices.of_column(column, _in_use(column, own)) for column, own in parts)


def pruned(
    columns: Sequence[Column],
    points: np.ndarray,
    weights: np.ndarray,
    prices: Prices,
    budget: float,
    least: float = 0.0,
) -> tuple[list[Column], np.ndarray]:
    """Drop what has no points, then what changes the rows' scores least for its bytes.

    Args:
        points: by step and class, with the bias as a last step.
        weights: how much each row's score matters.
        least: the weighted squared change that an edge's bytes must prevent, even within the budget.
    """
    *parts, bias = np.split(points, step_starts(columns)[1:])
    masses = [column.visits(weights) + 1e-9 for column in columns]
    kept = [_in_use(column, own) for column, own in zip(columns, parts, strict=True)]
    excess = prices.base + sum(map(prices.of_column, columns, kept)) - budget
    if excess > 0 or least:
        by_column = zip(columns, parts, masses, kept, strict=True)
        removals = [[(harm, at, mark) for harm, mark in _removals(*each, prices)] for at, each in enumerate(by_column)]
        for harm, at, mark in heapq.merge(*removals):
            if excess <= 0 and harm * prices.edge >= least:
                break
            before, kept[at][mark] = prices.of_column(columns[at], kept[at]), False
            excess += prices.of_column(columns[at], kept[at]) - before
    smaller, merged = [], []
    for column, own, mass, flags in zip(columns, parts, masses, kept, strict=True):
        means = np.average(own, axis=0, weights=mass)[None]
        if flags.any():
            column, new = column.keeping(flags)
            sums, totals = np.zeros((column.size, own.shape[1])), np.bincount(new, mass, column.size)[:, None]
            np.add.at(sums, new, own * mass[:, None])
            means = sums / np.maximum(totals, 1e-300)
            smaller.append(column)
            merged.append(np.where(totals > 0, means - means[column.usual], 0))
        bias = bias + means[column.usual if flags.any() else 0]
    return smaller, np.concatenate([*merged, bias])


def _in_use(column: Column, points: np.ndarray) -> np.ndarray:
    """For each edge and the gap, or for each category, whether it makes a difference."""
    changes = np.r_[np.diff(points[:-1], axis=0), points[-1:]] if column.is_number else points[:-1]
    return np.abs(changes).max(axis=1) > _NO_JUMP


def _removals(
    column: Column, points: np.ndarray, masses: np.ndarray, kept: np.ndarray, prices: Prices
) -> list[tuple[float, int]]:
    """The column's marks in the order in which to remove them, each with the squared change for a byte saved."""
    harms = masses * (1 - masses / masses.sum()) * (points**2).sum(axis=1)
    if not column.is_number:
        return sorted((harms[mark] / prices.of_category(column), mark) for mark in np.flatnonzero(kept).tolist())
    edges = np.flatnonzero(kept[:-1])
    firsts, order, merging = np.r_[0, edges + 1], np.empty(len(edges), np.int64), np.empty(len(edges))
    _fill_merges(np.add.reduceat(masses[:-1], firsts), points[firsts], order, merging)
    saved = prices.edge + prices.column * (np.arange(len(edges)) == len(edges) - 1)
    rising = zip(np.maximum.accumulate(merging / saved).tolist(), edges[order].tolist(), strict=True)
    return list(heapq.merge(rising, [(harms[-1] / prices.gap, len(kept) - 1)] * bool(kept[-1])))


@kernel()
def _fill_merges(masses: np.ndarray, means: np.ndarray, order: np.ndarray, harms: np.ndarray) -> None:
    """Join the two neighbouring steps whose mean changes their rows least, until one is left.

    A joined step takes the place of the upper one, so a step's place is that of the edge above it.
    """
    for merge in range(len(order)):
        least, lower, upper, below = np.inf, 0, 0, -1
        for step in range(len(masses)):
            if masses[step] > 0:
                if below >= 0:
                    harm = 0.0
                    for output in range(means.shape[1]):
                        harm += (means[step, output] - means[below, output]) ** 2
                    harm *= masses[step] * masses[below] / (masses[step] + masses[below])
                    if harm < least:
                        least, lower, upper = harm, below, step
                below = step
        share = masses[lower] / (masses[lower] + masses[upper])
        for output in range(means.shape[1]):
            means[upper, output] += share * (means[lower, output] - means[upper, output])
        masses[upper] += masses[lower]
        masses[lower], order[merge], harms[merge] = 0.0, lower, least
