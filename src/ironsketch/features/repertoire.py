"""The characters that a compact model knows, so that its C header needs only their part of the Unicode table.

A repertoire holds the characters of the folded training texts, as the points where their ranges start and stop. ASCII
and the look-alikes are always known. Before folding, every other character is swapped for one stand-in: an unknown
accent for nothing, a letter with such an accent for the letter without it, and anything else for `UNKNOWN`. A model of
words has `UNKNOWN_LETTER` too, or one added word with unknown letters in it could hold any number of known ones.

One character always stands in for one, so a text is no more edits from another than it was. An empty repertoire means
that every character is known.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence

import numpy as np

from ironsketch.features.unicode import CODE_POINTS, FOLD_APPEARANCE, alphabet, folding_table

UNKNOWN = 0xFFFF  # never assigned to a character
UNKNOWN_LETTER = 0xA015  # any rare letter that folds to itself would do
HANGUL, JAMO = range(0xAC00, 0xD7A4), 0x1100  # syllables fold to the letters from JAMO on
_INVISIBLE = 0x200B
_BLOCK = 256
# Known by the block: syllables need all their letters, and single ideographs could spell a name from the training rows.
_BY_BLOCK = ((JAMO, JAMO + _BLOCK), (0x3400, 0xA000), (0x20000, 0x40000))


def repertoire_of(folded_texts: Iterable[np.ndarray], *, reads_words: bool) -> tuple[int, ...]:
    """From the UTF-8 bytes of folded texts."""
    is_seen = np.arange(CODE_POINTS) < 0x80
    is_seen[UNKNOWN_LETTER] |= reads_words
    for text in folded_texts:
        is_seen[np.frombuffer(text[text >= 0x80].tobytes().decode().encode("utf-32-le"), "<u4")] = True
    for start, stop in _BY_BLOCK:
        is_seen[start:stop] = is_seen[start:stop].reshape(-1, _BLOCK).any(axis=1).repeat(_BLOCK)
    return tuple(edges_of(is_seen))


def edges_of(flags: np.ndarray) -> list[int]:
    """The points where the flags start and stop being set."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).tolist()


def flags_of(ranges: Iterable[Sequence[int]]) -> np.ndarray:
    """By code point, whether one of the inclusive ranges holds it."""
    flags = np.zeros(CODE_POINTS, bool)
    for first, last in ranges:
        flags[first : last + 1] = True
    return flags


def known_points(repertoire: Sequence[int]) -> np.ndarray:
    """By code point, whether folded text can hold it."""
    is_known = flags_of((start, stop - 1) for start, stop in zip(repertoire[::2], repertoire[1::2], strict=True))
    is_known[:0x80] = is_known[np.array(folding_table()["lookalikes"]).ravel()] = is_known[UNKNOWN] = True
    return is_known


@functools.cache
def all_folds() -> dict[int, tuple[int, ...]]:
    """What each character becomes, if it changes and is no Hangul syllable."""
    return {
        first + offset: tuple(point + offset * (at == moving) for at, point in enumerate(points))
        for first, span, stride, moving, *points in folding_table()["runs"]
        for offset in range(0, span + 1, stride)
    }


def plain_stand_ins(is_known: np.ndarray) -> np.ndarray:
    """By code point, what is read in place of a character that neither folds nor is an accent."""
    is_letter = (alphabet(FOLD_APPEARANCE).folds != 0) & is_known[UNKNOWN_LETTER]
    return np.where(is_known, np.arange(CODE_POINTS), np.where(is_letter, UNKNOWN_LETTER, UNKNOWN)).astype(np.int32)


def stand_ins(repertoire: Sequence[int]) -> np.ndarray:
    """By code point, the character that is read in its place."""
    is_known, folds = known_points(repertoire), all_folds()
    is_dropped = flags_of(folding_table()["marks"]) & ~is_known
    read, is_letter = plain_stand_ins(is_known), alphabet(FOLD_APPEARANCE).folds != 0
    read[is_dropped] = _INVISIBLE
    if is_known[JAMO]:
        read[HANGUL.start : HANGUL.stop] = HANGUL
    known, dropped = (set(np.flatnonzero(flags).tolist()) for flags in (is_known, is_dropped))
    folding_to = {parts: point for point, parts in folds.items()}
    folding_to |= {(point,): point for point in known - folds.keys()}
    for point, parts in folds.items():
        kept = tuple(part for part in parts if part not in dropped)
        if known.issuperset(kept) and kept in folding_to:
            read[point] = folding_to[kept]
        else:
            read[point] = UNKNOWN_LETTER if UNKNOWN_LETTER in known and all(is_letter[at] for at in kept) else UNKNOWN
    return read
