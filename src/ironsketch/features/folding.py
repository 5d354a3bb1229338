"""Folding text to what a reader sees, so that strings which look the same are the same to a model.

1. Each character becomes its compatibility decomposition, in lower case. Invisible characters become nothing, and an
   emoji gets a space on each side, which makes it a word.
2. Accents on one letter are sorted, without repeats. The first four stay.
3. In a word that is otherwise Latin, Greek and Cyrillic look-alikes become Latin letters.

ASCII stays as it is; the tokenizer lowers its case. A model with a repertoire first swaps the characters that it does
not know (`repertoire.py`). templates/folding.h.j2 in `exporting` is the twin in C.
"""

import functools
from typing import NamedTuple

import numpy as np

from ironsketch.features.repertoire import HANGUL, stand_ins
from ironsketch.features.unicode import CODE_POINTS, FOLD_APPEARANCE, alphabet, decode, folding_table
from ironsketch.jit import Integer, inline, kernel

MOST_MARKS = 4
WORD, MARK, LATIN, GREEK_OR_CYRILLIC, LOOKALIKE = 1, 2, 4, 8, 16
MOST_GROWTH = 11  # in bytes: U+FDFA is a whole phrase
_HANGUL_FIRST, _HANGUL_COUNT = HANGUL.start, len(HANGUL)
EVERY_CHARACTER = np.zeros(0, np.int64)  # as a repertoire
_BLOCK = 32


class FoldingTable(NamedTuple):
    kinds: np.ndarray  # by code point: its flags
    run_of: np.ndarray  # by code point: its row in `runs`, or 0 if it stays as it is
    runs: np.ndarray  # the first character, the place that rises with it, and where its points lie in `points`
    points: np.ndarray
    lookalikes: np.ndarray  # by code point: as a Latin letter, and as itself in lower case
    stand_ins: np.ndarray  # by code point: the character that is read in its place. Empty if each is itself


def character_table(repertoire: np.ndarray = EVERY_CHARACTER) -> FoldingTable:
    return _table_within(repertoire.tobytes()) if len(repertoire) else _whole_table()


@functools.lru_cache(8)
def _table_within(repertoire: bytes) -> FoldingTable:
    return _whole_table()._replace(stand_ins=stand_ins(np.frombuffer(repertoire, np.int64).tolist()))


@functools.cache
def _whole_table() -> FoldingTable:
    stored = folding_table()
    kinds, run_of = (alphabet(FOLD_APPEARANCE).folds != 0).astype(np.uint8), np.zeros(CODE_POINTS, np.uint16)
    for name, flag in (("marks", MARK), ("latin", LATIN), ("greek_or_cyrillic", GREEK_OR_CYRILLIC)):
        for first, last in stored[name]:
            kinds[first : last + 1] |= flag
    runs, points = [(0, 0, 0, 0)], list[int]()
    for first, span, stride, moving, *folded in stored["runs"]:
        run_of[first : first + span + 1 : stride] = len(runs)
        runs.append((first, moving, len(points), len(points) + len(folded)))
        points += folded
    twins = np.array(stored["lookalikes"])
    lookalikes = np.zeros((twins[:, 0].max() + 1, 2), np.int32)
    lookalikes[twins[:, 0]], kinds[twins[:, 0]] = twins[:, 1:], WORD | LOOKALIKE
    folds = np.array(runs, np.int32), np.array(points, np.int32)
    return FoldingTable(kinds, run_of, *folds, lookalikes, np.zeros(0, np.int32))


def fold(
    text: np.ndarray, offsets: np.ndarray, repertoire: np.ndarray = EVERY_CHARACTER
) -> tuple[np.ndarray, np.ndarray]:
    """Fold strings that are given, and returned, as UTF-8 bytes and offsets."""
    used = text[offsets[0] : offsets[-1]]
    if used.max(initial=0) < 0x80:
        return text, offsets
    # Pages that are never written cost nothing.
    folded, ends = np.empty(MOST_GROWTH * len(used), np.uint8), np.zeros(len(offsets), np.int64)
    points = np.empty(MOST_GROWTH * int(np.diff(offsets).max()), np.int32)
    _fold_all(text, offsets, character_table(repertoire), points, folded, ends)
    folded.flags.writeable = False  # as Arrow's are, so that one compiled tokenizer serves both
    return folded[: ends[-1]], ends


@inline()
def _append(point: Integer, table: FoldingTable, points: np.ndarray, count: int) -> int:
    """Add a point. A mark takes its sorted place among those before it."""
    place = first = count
    if table.kinds[point] & MARK:
        while first and table.kinds[points[first - 1]] & MARK:
            first -= 1
            if points[first] == point:
                return count
        while place > first and points[place - 1] > point:
            points[place] = points[place - 1]
            place -= 1
    points[place] = point
    return min(count + 1, first + MOST_MARKS)


@inline()
def decompose(written: Integer, table: FoldingTable, points: np.ndarray, count: int) -> int:
    point: Integer = np.int64(table.stand_ins[written] if len(table.stand_ins) else written)
    syllable, run = point - _HANGUL_FIRST, table.run_of[point]
    if 0 <= syllable < _HANGUL_COUNT:
        points[count], points[count + 1] = 0x1100 + syllable // 588, 0x1161 + syllable % 588 // 28
        points[count + 2] = 0x11A7 + syllable % 28
        return count + 2 + (syllable % 28 > 0)
    if not run:
        return _append(point, table, points, count)
    first, moving, start, stop = table.runs[run, 0], table.runs[run, 1], table.runs[run, 2], table.runs[run, 3]
    for at in range(start, stop):
        count = _append(table.points[at] + (point - first) * (at - start == moving), table, points, count)
    return count


@inline()
def settle_lookalikes(table: FoldingTable, points: np.ndarray, count: int) -> None:
    start = 0
    while start < count:
        stop, found = start, 0
        while stop < count and table.kinds[points[stop]] & WORD:
            found |= table.kinds[points[stop]]
            stop += 1
        reading = 0 if found & (LATIN | GREEK_OR_CYRILLIC) == LATIN else 1
        for at in range(start, stop if found & LOOKALIKE else start):
            if table.kinds[points[at]] & LOOKALIKE:
                points[at] = table.lookalikes[points[at], reading]
        start = stop + 1


@inline()
def _encode(point: Integer, folded: np.ndarray, end: int) -> int:
    following = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000)
    folded[end] = (0xFF80 >> following & 0xFF if following else 0) | point >> 6 * following
    for place in range(1, following + 1):
        folded[end + place] = 0x80 | point >> 6 * (following - place) & 0x3F
    return end + following + 1


@inline()
def _ascii_until(text: np.ndarray, at: int, end: int) -> int:
    while at + _BLOCK <= end:
        bits = np.uint8(0)
        for place in range(np.uint64(_BLOCK)):
            bits |= text[np.uint64(at) + place]
        if bits >= 0x80:
            break
        at += _BLOCK
    while at < end and text[at] < 0x80:
        at += 1
    return at


@kernel()
def _fold_all(
    text: np.ndarray, offsets: np.ndarray, table: FoldingTable, points: np.ndarray, folded: np.ndarray, ends: np.ndarray
) -> None:
    """Copy the ASCII, and fold each stretch between its spaces and punctuation that holds anything else."""
    written = 0
    for row in range(len(offsets) - 1):
        at, end = offsets[row], offsets[row + 1]
        while at < end:
            stop = _ascii_until(text, at, end)
            while at < stop < end and table.kinds[text[stop - 1]] & WORD:
                stop -= 1
            for place in range(np.uint64(stop - at)):
                folded[np.uint64(written) + place] = text[np.uint64(at) + place]
            written, at, count = written + stop - at, stop, 0
            while at < end and (text[at] >= 0x80 or table.kinds[text[at]] & WORD):
                point, length = decode(text, at, end)
                at, count = at + length, decompose(point, table, points, count)
            settle_lookalikes(table, points, count)
            for place in range(count):
                written = _encode(points[place], folded, written)
        ends[row + 1] = written
