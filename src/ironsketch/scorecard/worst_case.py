"""The loss of a batch of rows at their worst reachable steps, and its gradient.

Rows share states, so the worst that each state can do for a class against each rival is worked out once a batch.

Under L1 and L2 the columns share a budget. For any price of that budget, an attack gains at most the price plus, in
each column, the most that a move gains beyond its share of the price (the Lagrangian bound). Training fixes a price.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from ironsketch.jit import inline, kernel
from ironsketch.scorecard.bins import Column, step_starts

_NEGLIGIBLE = 1e-3  # a rival's probability below which it gets no gradient


class States(NamedTuple):
    """The states of all columns in one run: each one's steps, its own first."""

    starts: np.ndarray
    steps: np.ndarray
    costs: np.ndarray  # of reaching each of those steps, at the budget's price
    bases: np.ndarray  # by state, the most common state of its column, which rows leave out
    unmoved: np.ndarray  # by state, the one with only its own step; used under `at_most`
    attacking: np.ndarray  # by class
    at_most: int  # the columns that may change in a row; 0 for all
    price: float


class StateRows(NamedTuple):
    """For each row, the states that are not their column's base. Under `at_most`, all of them."""

    indptr: np.ndarray
    states: np.ndarray
    codes: np.ndarray
    weights: np.ndarray


class Tables(NamedTuple):
    """Room to work in for one class, by state and rival."""

    gains: np.ndarray  # the rival's points less the class's own, at the state's worst step
    worst: np.ndarray  # that step
    slopes: np.ndarray  # the loss's derivative by the gain


def numbered_states(
    columns: Sequence[Column], codes: np.ndarray, weights: np.ndarray, attacking: np.ndarray, at_most: int, price: float
) -> tuple[States, StateRows]:
    starts = step_starts(columns).tolist()
    listed = [
        [start + step for step in state]
        for column, start in zip(columns, starts, strict=False)
        for state in column.all_states
    ]
    counts = [len(column.all_states) for column in columns]
    firsts, unmoved = np.cumsum([0, *counts])[:-1], np.array([len(listed) + state[0] for state in listed], np.int64)
    common = np.array([-1 if at_most else np.bincount(each.codes[:4096]).argmax() for each in columns], np.int64)
    listed += [[step] for step in range(starts[-1] if at_most else 0)]
    indptr = np.zeros(len(codes) + 1, np.int64)
    for column, base in zip(columns, common.tolist(), strict=True):
        indptr[1:] += column.codes != base
    np.cumsum(indptr, out=indptr)
    entries, ends = np.empty(indptr[-1], np.uint32), indptr[:-1].copy()
    for column, base, first in zip(columns, common.tolist(), firsts.tolist(), strict=True):
        _append_states(column.codes, base, first, ends, entries)
    steps, bases = np.fromiter(chain.from_iterable(listed), np.int32), np.repeat(firsts + common, counts)
    costs = np.fromiter((cost for column in columns for state in column.all_costs for cost in state), np.float32)
    costs = np.pad(costs * np.float32(price), (0, len(steps) - len(costs)))
    states = States(np.cumsum([0, *map(len, listed)]), steps, costs, bases, unmoved, attacking, at_most, price)
    return states, StateRows(indptr, entries, codes.astype(np.int64), weights.astype(np.float32))


def empty_tables(states: States) -> Tables:
    shape = len(states.starts) - 1, len(states.attacking)
    return Tables(np.zeros(shape, np.float32), np.zeros(shape, np.int32), np.zeros(shape, np.float32))


@kernel()
def _append_states(codes: np.ndarray, base: int, first: int, ends: np.ndarray, entries: np.ndarray) -> None:
    for row in range(len(codes)):
        if codes[row] != base:
            entries[ends[row]] = first + codes[row]
            ends[row] += 1


@inline()
def _fill_gains(states: States, points: np.ndarray, own: int, gains: np.ndarray, worst: np.ndarray) -> None:
    for state in range(len(gains)):
        first = states.starts[state]
        step = np.uint64(states.steps[first])
        for rival in range(np.uint64(gains.shape[1])):
            gains[state, rival], worst[state, rival] = points[step, rival] - points[step, own], step
        for at in range(first + 1, states.starts[state + 1] if states.attacking[own] else 0):
            step = np.uint64(states.steps[at])
            for rival in range(np.uint64(gains.shape[1])):
                gain = points[step, rival] - points[step, own] - states.costs[at]
                is_worse = gain > gains[state, rival]
                gains[state, rival] = gain if is_worse else gains[state, rival]
                worst[state, rival] = step if is_worse else worst[state, rival]


@inline()
def _loss_slopes(logits: np.ndarray, own: int, weight: float, taper: float) -> None:
    """Turn each rival's lead into the loss's derivative by it. With `taper`, hopeless rows count for less."""
    top, total = logits[0], 0.0
    for rival in range(len(logits)):
        top = max(top, logits[rival])
    for rival in range(len(logits)):
        logits[rival] = np.exp(logits[rival] - top)
        total += logits[rival]
    factor = weight * (logits[own] / total) ** taper / total
    for rival in range(len(logits)):
        logits[rival] *= factor if logits[rival] > _NEGLIGIBLE * total else 0.0
    logits[own] = 0


@kernel(allocates=True, reorder=True)
def add_gradient(
    states: States,
    rows: StateRows,
    batch: np.ndarray,
    points: np.ndarray,
    taper: float,
    tables: Tables,
    gradient: np.ndarray,
) -> None:
    """`points` and `gradient` are by step and class, with the bias as a last step."""
    classes = points.shape[1]
    start, logits, total = np.empty(classes, np.float32), np.empty(classes, np.float32), np.empty(classes, np.float32)
    picks, losses = np.empty((classes, states.at_most), np.int64), np.empty(states.at_most, np.float32)
    gains, worst, slopes = tables
    for own in range(classes):
        _fill_gains(states, points, own, gains, worst)
        for rival in range(np.uint64(classes)):
            start[rival], total[rival] = points[-1, rival] - points[-1, own], 0
            start[rival] += states.price * (states.attacking[own] and rival != own)
        if not states.at_most:
            _measure_from_bases(states.bases, gains, start)
        for row in batch:
            if rows.codes[row] != own:
                continue
            entries = rows.states[rows.indptr[row] : rows.indptr[row + 1]]
            for rival in range(np.uint64(classes)):
                lead = start[rival]
                if states.at_most:
                    lead += _gain_of_best_moves(entries, states.unmoved, gains[:, rival], picks[rival], losses)
                else:
                    for state in entries:
                        lead += gains[state, rival]
                logits[rival] = lead
            _loss_slopes(logits, own, rows.weights[row], taper)
            for rival in range(np.uint64(classes)):
                slope = logits[rival]
                if slope > 0:
                    total[rival] += slope
                    for state in entries:
                        slopes[np.uint32(states.unmoved[state]) if states.at_most else state, rival] += slope
                    for pick in picks[rival]:
                        if pick >= 0:
                            slopes[pick, rival] += slope
                            slopes[states.unmoved[pick], rival] -= slope
        if not states.at_most:
            _fill_base_slopes(states.bases, total, slopes)
        _move_to_steps(tables, own, total, gradient)


@inline()
def _move_to_steps(tables: Tables, own: int, total: np.ndarray, gradient: np.ndarray) -> None:
    """Add the slopes to the gradient at the worst steps, and clear them."""
    for state in range(len(tables.slopes)):
        for rival in range(np.uint64(len(total))):
            slope = tables.slopes[state, rival]
            if slope != 0:
                step = np.uint64(tables.worst[state, rival])
                gradient[step, rival] += slope
                gradient[step, own] -= slope
                tables.slopes[state, rival] = 0
    for code in range(len(total)):
        gradient[-1, code] += total[code]
        gradient[-1, own] -= total[code]


@inline()
def _measure_from_bases(bases: np.ndarray, gains: np.ndarray, start: np.ndarray) -> None:
    """Add the bases' gains to `start`, and take them off the other states'."""
    for state in range(len(bases)):
        base = np.uint64(bases[state])
        for rival in range(np.uint64(len(start))):
            if base == state:
                start[rival] += gains[state, rival]
            else:
                gains[state, rival] -= gains[base, rival]


@inline()
def _fill_base_slopes(bases: np.ndarray, total: np.ndarray, slopes: np.ndarray) -> None:
    """A base has the rows that no other state of its column has."""
    for state in range(len(bases)):
        base = np.uint64(bases[state])
        for rival in range(np.uint64(len(total))):
            slopes[base, rival] += total[rival] if base == state else -slopes[state, rival]


@inline(reorder=True)
def _gain_of_best_moves(
    entries: np.ndarray, unmoved: np.ndarray, gains: np.ndarray, picks: np.ndarray, losses: np.ndarray
) -> float:
    """A rival's gain if only the states that add most to it move. Those go to `picks`, which -1 pads."""
    picks[:], losses[:], total = -1, 0, 0.0
    for state in entries:
        still = gains[np.uint64(unmoved[state])]
        total, loss, place = total + still, gains[state] - still, len(picks) - 1
        if loss > losses[place]:
            while place > 0 and loss > losses[place - 1]:
                picks[place], losses[place], place = picks[place - 1], losses[place - 1], place - 1
            picks[place], losses[place] = state, loss
    for loss in losses:
        total += loss
    return total
