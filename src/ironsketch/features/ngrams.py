"""Hashing the character n-grams of folded text to feature ids.

A text is read as symbols: its folded characters, in lower case, with every digit as 0, every blank as a space, every
Greek or Cyrillic look-alike as its Latin twin, and no carriage returns. A space is put at each end. The n-grams are the
runs of one to four symbols that hold at least one of the text's own.

Where n-grams are counted, so is the length, as three features: symbols of one, two and more bytes. One character may
fold to 18 Arabic ones, and a single weight for length would give an attacker 18 times as much at each edit.
Blanks, control characters and those outside a repertoire add no length. A hardened filter weighs length against the
attacking class, so they would hide a message at no cost to how it looks.
"""

import functools
import itertools
import unicodedata

import numpy as np

from ironsketch.features.folding import character_table, fold
from ironsketch.features.repertoire import UNKNOWN
from ironsketch.features.unicode import decode
from ironsketch.features.words import IdSpace, WordList, absorb, finish, merge_repeats
from ironsketch.jit import Integer, inline, kernel
from ironsketch.readers.rows import SparseRows

LONGEST = 4
LENGTHS = ("(length)", "(length in two-byte characters)", "(length in wider characters)")
NO_LENGTH = -1  # in place of the first length's id, where n-grams are not counted
_SPACE, _RETURN = 0x20, 0x0D
_SLOTS = 4  # for each id, in the table that finds repeats


@functools.cache
def symbol_table() -> np.ndarray:
    """The symbol of each of the first code points. Later ones stand for themselves."""
    twins = character_table().lookalikes
    symbols = np.arange(len(twins), dtype=np.uint32)
    lower = np.flatnonzero((twins[:, 0] > 0) & (twins[:, 1] == symbols))
    only_capitals = np.setdiff1d(np.flatnonzero(twins[:, 0]), lower)
    symbols[twins[only_capitals, 1]] = twins[only_capitals, 0]
    symbols[lower] = twins[lower, 0]
    symbols[ord("A") : ord("Z") + 1] += 32
    symbols[ord("0") : ord("9") + 1] = ord("0")
    symbols[0x09:_RETURN] = _SPACE
    return symbols


def ngram_rows(text: np.ndarray, offsets: np.ndarray, space: IdSpace, length_id: int) -> SparseRows:
    """One row a text, with each distinct n-gram once: valued 1, or by its count if there is a `length_id`."""
    text, offsets = fold(text, offsets, space.repertoire)
    most_in_row = _most_ids(int(np.diff(offsets).max(initial=0)), 1)
    most = _most_ids(int(offsets[-1] - offsets[0]), len(offsets))
    rows = SparseRows(np.zeros(len(offsets), np.int64), np.empty(most, np.uint64), np.empty(most, np.float32))
    seen, ids = np.empty(1 << (_SLOTS * most_in_row).bit_length(), np.uint32), np.empty(most_in_row, np.uint64)
    _fill_rows(text, offsets, symbol_table(), space, length_id, ids, seen, rows)
    return SparseRows(rows.indptr, rows.ids[: rows.indptr[-1]], rows.values[: rows.indptr[-1]])


def list_ngrams(text: np.ndarray, offsets: np.ndarray, space: IdSpace, length_id: int) -> WordList:
    """Every n-gram, and each length feature, with its bytes in the folded text."""
    text, offsets = fold(text, offsets, space.repertoire)
    most = _most_ids(int(offsets[-1] - offsets[0]), len(offsets))
    indptr, ids, bounds = np.zeros(len(offsets), np.int64), np.empty(most, np.uint64), np.empty((2, most), np.int64)
    _fill_list(text, offsets, symbol_table(), space, length_id, indptr, ids, bounds)
    return WordList(indptr, ids[: indptr[-1]], bounds[0, : indptr[-1]], bounds[1, : indptr[-1]], text, offsets)


def spell_ngram(listed: WordList, at: int, space: IdSpace) -> str:
    """An n-gram for people to read: with the spaces that were put at the ends, and with look-alikes as written."""
    written = listed.text[listed.starts[at] : listed.ends[at]].tobytes().decode().replace("\r", "")
    symbols, shown = _translation(len(symbol_table())), _translation(0x80)
    for before, after in itertools.product(("", " "), repeat=2):
        state = space.basis
        with np.errstate(over="ignore"):
            for symbol in before + written.translate(symbols) + after:
                state = absorb(state, ord(symbol))
            if finish(state, space) == listed.ids[at]:
                break
    return unicodedata.normalize("NFC", before + written.translate(shown) + after)


@functools.cache
def _translation(points: int) -> dict[int, int]:
    return dict(enumerate(symbol_table()[:points].tolist()))


def _most_ids(size: int, texts: int) -> int:
    return (LONGEST + 1) * (size + 2 * texts)


@inline()
def _has_length(symbol: Integer) -> Integer:
    return (symbol > _SPACE) & ((symbol < 0x7F) | (symbol > 0x9F)) & (symbol != UNKNOWN)


@inline()
def _scan(
    text: np.ndarray,
    at: Integer,
    end: int,
    symbols: np.ndarray,
    space: IdSpace,
    length_id: int,
    ids: np.ndarray,
    bounds: np.ndarray | None,
    first: Integer,
) -> Integer:
    """Write one text's ids and byte ranges from position `first`, and return the position after them."""
    # The hashes of the last one, two and three symbols, and where they start.
    one = two = three = absorb(space.basis, _SPACE)
    start_one = start_two = start_three = stop = at
    found, length = np.uint64(first), 0
    while at <= end:
        start, point = at, np.int64(text[np.uint64(at)]) if at < end else _SPACE
        at += 1
        if point >= 0x80:
            point, size = decode(text, start, end)
            at = start + size
        if point == _RETURN:
            continue
        is_own = start < end
        if not (is_own or length):
            break
        symbol: Integer = np.int64(symbols[np.uint64(point)]) if point < len(symbols) else point
        one, two, three, four = (
            absorb(space.basis, symbol),
            absorb(one, symbol),
            absorb(two, symbol),
            absorb(three, symbol),
        )
        stop = at if is_own else stop
        is_counted = _has_length(symbol) & (length_id != NO_LENGTH)
        # Each is written, and kept by moving on: no branch to mispredict.
        for key, begin, is_kept in (
            (finish(one, space), start, is_own),
            (finish(two, space), start_one, length >= 0),
            (finish(three, space), start_two, length >= 1),
            (finish(four, space), start_three, length >= 2),
            (np.uint64(length_id + (symbol >= 0x80) + (symbol >= 0x800)), start, is_counted),
        ):
            ids[found] = key
            if bounds is not None:
                bounds[0, found], bounds[1, found] = begin, stop
            found += np.uint64(is_kept)
        start_one, start_two, start_three = start, start_one, start_two
        length += is_own
    return np.int64(found)


@kernel()
def _fill_list(
    text: np.ndarray,
    offsets: np.ndarray,
    symbols: np.ndarray,
    space: IdSpace,
    length_id: int,
    indptr: np.ndarray,
    ids: np.ndarray,
    bounds: np.ndarray,
) -> None:
    for row in range(len(offsets) - 1):
        at, end = offsets[row], offsets[row + 1]
        indptr[row + 1] = _scan(text, at, end, symbols, space, length_id, ids, bounds, indptr[row])


@kernel()
def _fill_rows(
    text: np.ndarray,
    offsets: np.ndarray,
    symbols: np.ndarray,
    space: IdSpace,
    length_id: int,
    ids: np.ndarray,
    seen: np.ndarray,
    rows: SparseRows,
) -> None:
    for row in range(len(offsets) - 1):
        found = _scan(text, offsets[row], offsets[row + 1], symbols, space, length_id, ids, None, 0)
        merge_repeats(ids, found, length_id != NO_LENGTH, _SLOTS, seen, rows, row)
