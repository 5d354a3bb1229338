"""The loss of a batch of rows at their worst reachable steps, and its gradient.

Rows share states, so the worst that each state can do for a class against each rival is worked out once a batch.
Arrays by class are padded to whole vectors.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from ironsketch.jit import inline, kernel
from ironsketch.scorecard.bins import Column, step_starts


class States(NamedTuple):
    """The states of all columns in one run: each one's steps, its own first."""

    starts: np.ndarray
    steps: np.ndarray
    bases: np.ndarray  # by state, the most common state of its column
    attacking: np.ndarray  # by class


class StateRows(NamedTuple):
    """For each row, the states that are not their column's base."""

    indptr: np.ndarray
    states: np.ndarray
    codes: np.ndarray
    weights: np.ndarray


class Tables(NamedTuple):
    """Room to work in, by class, state and rival."""

    gains: np.ndarray  # the rival's points less the class's own, at the state's worst step
    worst: np.ndarray  # that step
    slopes: np.ndarray  # the loss's derivative by the gain


def numbered_states(
    columns: Sequence[Column], codes: np.ndarray, weights: np.ndarray, attacking: np.ndarray
) -> tuple[States, StateRows]:
    listed = [column.all_states for column in columns]
    counts, lengths = list(map(len, listed)), [len(state) for own in listed for state in own]
    firsts = np.cumsum([0, *counts[:-1]])
    steps = np.fromiter(chain.from_iterable(chain.from_iterable(listed)), np.int32)
    steps += np.repeat(np.repeat(step_starts(columns)[:-1], counts), lengths).astype(np.int32)
    common = np.array([np.bincount(column.codes[:4096]).argmax() for column in columns])
    indptr = np.zeros(len(codes) + 1, np.int64)
    for column, base in zip(columns, common.tolist(), strict=True):
        indptr[1:] += column.codes != base
    np.cumsum(indptr, out=indptr)
    entries, ends = np.empty(indptr[-1], np.uint32), indptr[:-1].copy()
    for column, base, first in zip(columns, common.tolist(), firsts.tolist(), strict=True):
        _append_states(column.codes, base, first, ends, entries)
    states = States(np.cumsum([0, *lengths]), steps, np.repeat(firsts + common, counts), attacking)
    return states, StateRows(indptr, entries, codes.astype(np.int64), weights.astype(np.float32))


def empty_tables(states: States) -> Tables:
    shape = len(states.attacking), len(states.bases), len(states.attacking)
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
                gain = points[step, rival] - points[step, own]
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
        logits[rival] *= factor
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
    classes = np.uint64(points.shape[1])
    logits, start, total = np.empty(classes, np.float32), np.empty(classes, np.float32), np.empty(classes, np.float32)
    gains, worst, slopes = tables.gains[0], tables.worst[0], tables.slopes[0]
    for own in range(points.shape[1]):
        _fill_gains(states, points, own, gains, worst)
        for rival in range(classes):
            start[rival], total[rival] = points[-1, rival] - points[-1, own], 0
        for state in range(len(gains)):
            base = states.bases[state]
            for rival in range(classes):
                if base == state:
                    start[rival] += gains[state, rival]
                else:
                    gains[state, rival] -= gains[base, rival]
        for row in batch:
            if rows.codes[row] != own:
                continue
            entries = rows.states[rows.indptr[row] : rows.indptr[row + 1]]
            for rival in range(classes):
                lead = start[rival]
                for state in entries:
                    lead += gains[state, rival]
                logits[rival] = lead
            _loss_slopes(logits, own, rows.weights[row], taper)
            for rival in range(classes):
                slope = logits[rival]
                if slope > 1e-3 * rows.weights[row]:
                    total[rival] += slope
                    for state in entries:
                        slopes[state, rival] += slope
        for state in range(len(gains)):
            base = states.bases[state]
            if base != state:
                for rival in range(classes):
                    slopes[base, rival] -= slopes[state, rival]
        for state in range(len(gains)):
            is_base = states.bases[state] == state
            for rival in range(classes):
                slope = slopes[state, rival] + (total[rival] if is_base else np.float32(0))
                if slope != 0:
                    step = np.uint64(worst[state, rival])
                    gradient[step, rival] += slope
                    gradient[step, own] -= slope
                slopes[state, rival] = 0
        for rival in range(classes):
            gradient[-1, rival] += total[rival]
            gradient[-1, own] -= total[rival]
