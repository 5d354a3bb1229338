"""The most weight that some edits destroy: choosing places so that the intervals which hold them weigh most."""

from typing import NamedTuple

import numpy as np

from ironsketch.jit import inline, kernel

NEAR = 4  # what two places share is counted once if they are nearer than this; else twice, which errs on the safe side
ROUNDING = 1e-9  # a share of a loss that the errors in adding it up cannot reach


class Intervals(NamedTuple):
    """For each row, features that an edit at any place from `first` to `last` destroys. Places count from 0."""

    indptr: np.ndarray
    first: np.ndarray
    last: np.ndarray
    places: np.ndarray  # by row


@inline()
def fill_shared(intervals: Intervals, row: int, losses: np.ndarray, shared: np.ndarray) -> float:
    """Give `shared[gap, NEAR + place]` the loss that `place` shares with `place - gap`. Return the row's whole loss."""
    end, whole = NEAR + intervals.places[row], 0.0
    for gap in range(NEAR):
        for place in range(end + 1):
            shared[gap, place] = 0
    for at in range(intervals.indptr[row], intervals.indptr[row + 1]):
        loss = losses[at]
        if loss > 0:
            first, stop = NEAR + intervals.first[at], NEAR + intervals.last[at] + 1
            whole += loss
            for gap in range(min(NEAR, stop - first)):
                shared[gap, first + gap] += loss
                shared[gap, stop] -= loss
    for gap in range(NEAR):
        for place in range(NEAR, end):
            shared[gap, place] += shared[gap, place - 1]
    return whole


@inline()
def add_edit(shared: np.ndarray, places: int, before: np.ndarray, after: np.ndarray) -> float:
    """From the best loss by the place of the last edit, the same with one more edit. Return the best of all."""
    far = most = 0.0
    for place in range(np.uint64(NEAR), np.uint64(NEAR + places)):
        far = max(far, before[place - np.uint64(NEAR)])
        best = far
        for gap in range(np.uint64(1), np.uint64(NEAR)):
            best = max(best, before[place - gap] - shared[gap, place])
        after[place] = best + shared[0, place]
        most = max(most, after[place])
    return most


@inline()
def _choose_places(shared: np.ndarray, places: int, best: np.ndarray, chosen: np.ndarray) -> None:
    """Fill `chosen` with the most harmful places, last first, and -1 where no more harm can be done."""
    edits, most = 0, 0.0
    for place in range(NEAR + places):
        best[0, place] = 0
    while edits < len(chosen):
        loss = add_edit(shared, places, best[edits], best[edits + 1])
        if loss <= most * (1 + ROUNDING):
            break
        edits, most = edits + 1, loss
    following = NEAR + places + NEAR
    for edit in range(len(chosen)):
        found, most = -1, 0.0
        for place in range(NEAR, min(following, NEAR + places) if edit < edits else 0):
            loss = best[edits - edit, place]
            if following - place < NEAR:
                loss -= shared[following - place, following]
            if loss > most:
                found, most = place - NEAR, loss
        chosen[edit], following = found, found + NEAR


def workspace(intervals: Intervals, layers: int) -> tuple[np.ndarray, np.ndarray]:
    """Room for `fill_shared`, and for some layers of `add_edit`."""
    width = int(intervals.places.max(initial=0)) + NEAR + 1
    return np.empty((NEAR, width)), np.zeros((layers, width))


def worst_places(intervals: Intervals, losses: np.ndarray, edits: int) -> np.ndarray:
    """For each row, the places at which `edits` edits destroy most, last first and padded with -1."""
    chosen = np.empty((len(intervals.places), edits), np.int64)
    _fill_worst_places(intervals, losses, *workspace(intervals, edits + 1), chosen)
    return chosen


@kernel()
def _fill_worst_places(
    intervals: Intervals, losses: np.ndarray, shared: np.ndarray, best: np.ndarray, chosen: np.ndarray
) -> None:
    for row in range(len(chosen)):
        fill_shared(intervals, row, losses, shared)
        _choose_places(shared, intervals.places[row], best, chosen[row])


@kernel()
def mark_destroyed(intervals: Intervals, chosen: np.ndarray, is_destroyed: np.ndarray) -> None:
    for row in range(len(chosen)):
        for at in range(intervals.indptr[row], intervals.indptr[row + 1]):
            hit = False
            for edit in range(chosen.shape[1]):
                hit |= (intervals.first[at] <= chosen[row, edit]) & (chosen[row, edit] <= intervals.last[at])
            is_destroyed[at] = hit
