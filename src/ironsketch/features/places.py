"""Which characters of a text as it was written can change each part of the folded text.

A place is a position among the written characters. An edit there replaces or deletes that character, or inserts one
beside it. Most folded characters depend on one place. Two kinds are unsettled, and depend on more:

- An accent is sorted with its neighbours, so it depends on every place from the letter before to the letter after.
- A few Greek capitals have another Latin twin than their lower case. A word with one depends on all its places, and on
  those beside it.
"""

import functools
from typing import NamedTuple

import numpy as np

from ironsketch.features.folding import (
    LOOKALIKE,
    MARK,
    MOST_GROWTH,
    WORD,
    FoldingTable,
    character_table,
    decompose,
    fold,
    settle_lookalikes,
)
from ironsketch.features.matrices import indptr_of
from ironsketch.features.ngrams import symbol_table
from ironsketch.features.unicode import FOLD_APPEARANCE, decode
from ironsketch.features.words import IdSpace, utf8_of
from ironsketch.jit import inline, kernel


class Dependence(NamedTuple):
    """By byte of the folded texts, the first and last place that it depends on. Both rise within a text."""

    first: np.ndarray
    last: np.ndarray
    marks: np.ndarray  # by text: its accents, with those that folding dropped
    dropped: np.ndarray  # by text: those alone; an edit can bring them back
    capitals: np.ndarray  # by text: its unsettled capitals


def dependence(text: np.ndarray, offsets: np.ndarray, space: IdSpace) -> Dependence:
    """For texts given as UTF-8 bytes and offsets. Bytes count from the first text's first."""
    used, counts = text[offsets[0] : offsets[-1]], np.zeros((3, len(offsets) - 1), np.int64)
    if space.folding != FOLD_APPEARANCE or used.max(initial=0) < 0x80:
        before = indptr_of(used & 0xC0 != 0x80)
        places = before[1:] - 1 - np.repeat(before[offsets[:-1] - offsets[0]], np.diff(offsets))
        return Dependence(places, places, *counts)
    found = Dependence(*np.empty((2, MOST_GROWTH * len(used)), np.int64), *counts)
    points, first, last = np.empty((3, MOST_GROWTH * (int(np.diff(offsets).max()) + 4)), np.int32)
    _fill_dependence(text, offsets, character_table(space.repertoire), symbol_table(), points, first, last, found)
    return found


@functools.cache
def expansions() -> dict[str, str]:
    """Each character that folds to several, and what it becomes. One Hangul syllable stands for them all."""
    table = character_table()
    sizes = table.runs[:, 3] - table.runs[:, 2]
    written = [*map(chr, np.flatnonzero(sizes[table.run_of] > 1).tolist()), "각"]
    text, offsets = fold(*utf8_of(written))
    return {one: text[offsets[at] : offsets[at + 1]].tobytes().decode() for at, one in enumerate(written)}


@kernel()
def _fill_dependence(
    text: np.ndarray,
    offsets: np.ndarray,
    table: FoldingTable,
    symbols: np.ndarray,
    points: np.ndarray,
    first: np.ndarray,
    last: np.ndarray,
    found: Dependence,
) -> None:
    written = 0
    for row in range(len(offsets) - 1):
        at, end, count, place = offsets[row], offsets[row + 1], 0, -1
        while at < end:
            point, size = decode(text, at, end)
            at, place, before = at + size, place + 1, count
            if point >= 0x80:  # folded by itself, it keeps all its accents
                for alone in range(decompose(point, table, points[count:], 0)):
                    found.marks[row] += table.kinds[points[count + alone]] & MARK > 0
            count = decompose(point, table, points, count)
            for new in range(before, count):
                first[new] = last[new] = place
        found.dropped[row] = found.marks[row] - _widen_marks(table, points, count, place, first, last)
        found.capitals[row] = _widen_words(table, symbols, points, count, place, first, last)
        settle_lookalikes(table, points, count)
        for one in range(count):
            for _ in range(1 + (points[one] >= 0x80) + (points[one] >= 0x800) + (points[one] >= 0x10000)):
                found.first[written], found.last[written] = first[one], last[one]
                written += 1


@inline()
def _widen_marks(
    table: FoldingTable, points: np.ndarray, count: int, end: int, first: np.ndarray, last: np.ndarray
) -> int:
    marks = 0
    for at in range(count):
        if table.kinds[points[at]] & MARK:
            first[at], marks = first[at - 1] if at else 0, marks + 1
    for at in range(count - 1, -1, -1):
        if table.kinds[points[at]] & MARK:
            last[at] = last[at + 1] if at + 1 < count else end
    return marks


@inline()
def _widen_words(
    table: FoldingTable,
    symbols: np.ndarray,
    points: np.ndarray,
    count: int,
    end: int,
    first: np.ndarray,
    last: np.ndarray,
) -> int:
    start = capitals = 0
    while start < count:
        stop, before = start, capitals
        while stop < count and table.kinds[points[stop]] & WORD:
            if table.kinds[points[stop]] & LOOKALIKE:
                capitals += symbols[table.lookalikes[points[stop], 0]] != symbols[table.lookalikes[points[stop], 1]]
            stop += 1
        for at in range(start, stop if capitals > before else start):
            first[at], last[at] = first[start - 1] if start else 0, last[stop] if stop < count else end
        start = stop + 1
    return capitals
