"""The least budget at which word edits, taken best first, use up a margin."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ironsketch.features.matrices import row_lengths
from ironsketch.jit import inline, kernel
from ironsketch.readers.rows import SparseRows
from ironsketch.threats.moves import Items, build_heap, empty_items, pop_largest


class Amounts(NamedTuple):
    """Some numbers for each row, and room to take a row's in falling order."""

    indptr: np.ndarray
    values: np.ndarray
    items: Items


def amounts_of(rows: SparseRows) -> Amounts:
    return Amounts(rows.indptr, np.asarray(rows.values, float), empty_items(int(row_lengths(rows).max(initial=0))))


@inline()
def _load(amounts: Amounts, row: int, floor: float) -> int:
    """Put the row's amounts that are over `floor` in the heap, and return how many they are."""
    first, count = amounts.indptr[row], amounts.indptr[row + 1] - amounts.indptr[row]
    for at in range(count):
        amounts.items.keys[at] = amounts.values[first + at]
    return build_heap(amounts.items.keys, count, amounts.items.heap, floor)


@inline()
def _pop(amounts: Amounts, count: int) -> float:
    return amounts.items.keys[pop_largest(amounts.items.keys, amounts.items.heap, count)]


@inline()
def _skip_present(present: Amounts, count: int, gains: np.ndarray, listed: int) -> tuple[int, int]:
    """A feature that the text has already adds nothing. Such features are in the list, and known by their gain."""
    while count and listed < len(gains) and present.items.keys[present.items.heap[0]] >= gains[listed]:
        _pop(present, count)
        count, listed = count - 1, listed + 1
    return listed, count


@kernel()
def fill_radii(
    removable: Amounts,
    breakable: Amounts,
    present: Amounts,
    gains: np.ndarray,
    tail: float,
    made: int,
    add: int,
    remove: int,
    margins: np.ndarray,
    radii: np.ndarray,
) -> tuple[int, int]:
    """Each added word breaks one of `breakable`, and makes `made` features: the best of `gains`, then of the tail.

    Returns the most of the listed and of the tail's features that a row needs within the budget.
    """
    budget, most_listed, most_repeated = max(add, remove), 0, 0
    for row in range(len(margins)):
        removals, breaks, presents = _load(removable, row, 0.0), _load(breakable, row, 0.0), _load(present, row, tail)
        margin, added, removed, listed, repeated, radius = margins[row], 0, 0, 0, 0, np.inf
        # Take the edits in the order in which a growing budget allows them.
        while margin > 0:
            listed, presents = _skip_present(present, presents, gains, listed)
            can_add = add > 0 and (listed < len(gains) or tail > 0 or breaks > 0)
            add_at = np.ceil((added + 1) * budget / add) if can_add else np.inf
            remove_at = np.ceil((removed + 1) * budget / remove) if removals else np.inf
            radius = min(add_at, remove_at)
            if radius == np.inf or (radius > budget and margin == np.inf):
                break
            if remove_at < add_at:
                margin, removals, removed = margin - _pop(removable, removals), removals - 1, removed + 1
                continue
            if listed >= len(gains) and added >= add and not removals and not breaks:  # only the tail is left
                radius = np.ceil((added + np.ceil(margin / (made * tail))) * budget / add)
                break
            if breaks:
                margin, breaks = margin - _pop(breakable, breaks), breaks - 1
            for _ in range(made):
                listed, presents = _skip_present(present, presents, gains, listed)
                if listed < len(gains):
                    margin, listed = margin - gains[listed], listed + 1
                elif tail > 0:
                    margin, repeated = margin - tail, repeated + 1
            added += 1
            if added <= add:
                most_listed, most_repeated = max(most_listed, listed), max(most_repeated, repeated)
        radii[row] = radius
    return most_listed, most_repeated
