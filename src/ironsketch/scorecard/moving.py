"""Numeric columns that an attacker moves: where their edges go, and which steps each row can reach."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ironsketch.scorecard.bins import Column, on_edges, present, spread_rows, state_of, steps_of
from ironsketch.scorecard.edges import candidate_edges

_PLACES_A_STEP = 2  # how finely the rows' distances to the edges are told apart


class Moves(NamedTuple):
    """What an attacker can make of a numeric column."""

    low: np.ndarray  # by row, the least number; NaN for a gap that stays one
    high: np.ndarray
    can_blank: bool = False
    free_way: int = 0  # 1 if it rises without limit, -1 if it falls so


def moving_column(
    key: int, values: np.ndarray, moves: Moves, attacking: np.ndarray, most_edges: int, *, always: bool
) -> Column:
    """A number whose edges lie just past where many rows can go.

    Args:
        attacking: whether each row moves at all.
        always: every column of a row moves at once, so an edge that any row can cross tells nothing.
    """
    some = spread_rows(len(values))
    low, high = (np.where(attacking[some], end[some], values[some]) for end in moves[:2])
    least, most = present(high).min(initial=np.inf), present(low).max(initial=-np.inf)
    ends = np.clip(np.r_[low, high], least, most) if always else values[some]
    column = on_edges(key, values, candidate_edges(ends[np.isfinite(ends)], most_edges))
    steps, size = steps_of(column.marks), column.size
    first, last = (steps.find_in(0, end) for end in moves[:2])
    distinct, codes = _numbered((column.codes.astype(np.int32) * size + first) * size + last)
    blank = [size - 1] * moves.can_blank
    triples = zip(*(part.tolist() for part in np.unravel_index(distinct, (size,) * 3)), strict=True)
    states = [state_of(own, [*range(start, end + 1), *blank]) for own, start, end in triples]
    return replace(column, codes=codes, states=states, free_way=moves.free_way)


def priced_column(key: int, values: np.ndarray, moves: Moves, most_edges: int, budget: float, power: int) -> Column:
    """A number that shares a budget with the other columns: a move costs `(distance / budget) ** power` of it.

    Rows that lie close together share a state, with the distances and the reach of their mean.
    """
    some = spread_rows(len(values))
    sample = present(values[some])
    halfway = present(np.r_[moves.low[some] + values[some], moves.high[some] + values[some]] / 2)
    column = on_edges(key, values, candidate_edges(np.r_[sample, halfway], most_edges))
    places = steps_of(np.union1d(column.marks, candidate_edges(sample, _PLACES_A_STEP * most_edges))).find_in(0, values)
    codes, steps = _numbered(places)[1], steps_of(column.marks)
    means = [np.bincount(codes, each) / np.bincount(codes) for each in (values, moves.low, moves.high)]
    cuts, states, costs = steps.cuts(0).tolist(), [], []
    for value, own, start, end in zip(
        means[0].tolist(), *(steps.find_in(0, each).tolist() for each in means), strict=True
    ):
        states.append(state_of(own, range(start, end + 1)))
        distances = (abs(cuts[step - (step > own)] - value) for step in states[-1][1:])
        costs.append((0.0, *((distance / budget) ** power for distance in distances)))
    return replace(column, codes=codes, states=states, costs=costs)


def _numbered(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values of some small whole numbers, and the place of each among them."""
    is_used = np.bincount(keys) > 0
    return np.flatnonzero(is_used), (np.cumsum(is_used) - 1).astype(np.uint16).take(keys)
