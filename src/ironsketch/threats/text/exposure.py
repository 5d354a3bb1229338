"""What typos can destroy in some rows: each occurrence of a feature, and the places where an edit reaches it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from ironsketch.features.featurizer import Featurizer
from ironsketch.features.inputs import take_inputs
from ironsketch.features.matrices import indptr_of
from ironsketch.features.ngrams import LONGEST
from ironsketch.features.places import Dependence, dependence
from ironsketch.features.readings import Text, string_buffers
from ironsketch.features.words import WordList
from ironsketch.jit import kernel
from ironsketch.threats.text.coverage import Intervals

if TYPE_CHECKING:
    import pyarrow as pa

_BLOCK_BYTES = 2**16  # of text; its occurrences take 200 times as much
_NGRAMS_OF_A_SYMBOL = LONGEST * (LONGEST + 1) // 2


class Exposure(NamedTuple):
    """Only places at which some interval ends are numbered, since no other place is better."""

    intervals: Intervals
    ids: np.ndarray  # by occurrence
    shares: (
        np.ndarray
    )  # by occurrence: its part of the weight. A feature that counts once goes with its last occurrence
    columns: np.ndarray  # by place, row after row: which of the columns it is in
    positions: np.ndarray  # by place: the position among the cell's characters
    remade: np.ndarray  # by row: features that edits can make from its unsettled characters
    restored: np.ndarray  # by row: characters that folding dropped and edits can bring back


def row_blocks(table: pa.Table, columns: Sequence[str], rows: np.ndarray) -> list[slice]:
    """Slices of `rows` whose texts are few enough to list at once."""
    sizes = np.sum([np.diff(string_buffers(table[column])[1])[rows] + 1 for column in columns], axis=0)
    cuts = np.flatnonzero(np.diff(np.cumsum(sizes) // _BLOCK_BYTES)) + 1
    return list(map(slice, [0, *cuts.tolist()], [*cuts.tolist(), len(rows)]))


def exposure_of(features: Featurizer, table: pa.Table, columns: Sequence[str], rows: np.ndarray) -> Exposure:
    """Some rows of a table. A row's columns are laid end to end, so that they share one budget."""
    chosen = cast("pa.Table", take_inputs(table.select(columns), rows))
    parts = [_of_cells(features.text(column), chosen[column]) for column in columns]
    if len(parts) == 1:
        return parts[0]
    places = np.array([part.intervals.places for part in parts])
    counts = np.array([np.diff(part.intervals.indptr) for part in parts])
    by_occurrence, by_place = (
        np.argsort(np.repeat(np.tile(np.arange(len(rows)), len(parts)), sizes.ravel()), kind="stable")
        for sizes in (counts, places)
    )
    shifts = np.repeat((places.cumsum(axis=0) - places).ravel(), counts.ravel())
    first = np.concatenate([part.intervals.first for part in parts]) + shifts
    last = np.concatenate([part.intervals.last for part in parts]) + shifts
    return Exposure(
        Intervals(indptr_of(counts.sum(axis=0)), first[by_occurrence], last[by_occurrence], places.sum(axis=0)),
        np.concatenate([part.ids for part in parts])[by_occurrence],
        np.concatenate([part.shares for part in parts])[by_occurrence],
        np.repeat(np.arange(len(parts)), places.sum(axis=1))[by_place],
        np.concatenate([part.positions for part in parts])[by_place],
        np.sum([part.remade for part in parts], axis=0),
        np.sum([part.restored for part in parts], axis=0),
    )


def _of_cells(reading: Text, cells: pa.ChunkedArray) -> Exposure:
    text, offsets = string_buffers(cells)
    listed, depends = reading.listed(text, offsets), dependence(text, offsets, reading.space)
    count, sizes = len(listed.ids), np.diff(offsets)
    intervals = Intervals(listed.indptr, np.empty(count, np.int64), np.empty(count, np.int64), np.zeros_like(sizes))
    positions, ranks = np.empty(sizes.sum(), np.int64), np.empty(sizes.max(initial=0) + 1, np.int64)
    _fill_intervals(listed, depends, int(not reading.is_characters), ranks, intervals, positions)
    shares = np.ones(count)
    if not reading.counts:
        slots = 1 << (2 * int(np.diff(listed.indptr).max(initial=0))).bit_length()
        _fill_shares(listed.indptr, listed.ids, np.empty(slots, np.uint64), np.empty(slots, np.int64), shares)
    # Unsettled characters stay within the word that is edited, so they make no further words.
    remade = (LONGEST * depends.marks + _NGRAMS_OF_A_SYMBOL * depends.capitals) * reading.is_characters
    places = int(intervals.places.sum())
    return Exposure(intervals, listed.ids, shares, np.zeros(places, int), positions[:places], remade, depends.dropped)


@kernel()
def _fill_intervals(
    listed: WordList, depends: Dependence, beside: int, ranks: np.ndarray, intervals: Intervals, positions: np.ndarray
) -> None:
    """A feature depends on its own bytes and on `beside` more at each end: a word is lost with a space next to it."""
    origin, numbered = listed.offsets[0], 0
    for row in range(len(intervals.places)):
        start, end = listed.offsets[row], listed.offsets[row + 1]
        occurrences = range(np.uint64(listed.indptr[row]), np.uint64(listed.indptr[row + 1]))
        size = depends.last[end - 1 - origin] + 1 if end > start else 0
        for position in range(size):
            ranks[position] = 0
        for at in occurrences:
            intervals.first[at] = depends.first[np.uint64(max(listed.starts[at] - beside, start) - origin)]
            intervals.last[at] = depends.last[np.uint64(min(listed.ends[at] + beside, end) - 1 - origin)]
            ranks[np.uint64(intervals.last[at])] = 1
        places = 0
        for position in range(size):
            is_end, ranks[position] = ranks[position], places
            if is_end:
                positions[numbered + places] = position
                places += 1
        for at in occurrences:
            intervals.first[at] = ranks[np.uint64(intervals.first[at])]
            intervals.last[at] = ranks[np.uint64(intervals.last[at])]
        intervals.places[row], numbered = places, numbered + places


@kernel()
def _fill_shares(indptr: np.ndarray, ids: np.ndarray, keys: np.ndarray, counts: np.ndarray, shares: np.ndarray) -> None:
    one = np.uint64(1)
    for row in range(len(indptr) - 1):
        mask = np.uint64(0)
        while mask < 2 * (indptr[row + 1] - indptr[row]):
            mask += mask + one
        for slot in range(mask + one):
            counts[slot] = 0
        for at in range(indptr[row], indptr[row + 1]):
            slot = ids[at] & mask
            while counts[slot] and keys[slot] != ids[at]:
                slot = (slot + one) & mask
            keys[slot], shares[at] = ids[at], slot
            counts[slot] += 1
        for at in range(indptr[row], indptr[row + 1]):
            shares[at] = 1 / counts[np.uint64(shares[at])]
