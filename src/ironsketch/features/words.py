"""Splitting text into words and hashing words and categories to feature ids."""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ironsketch.features.folding import fold
from ironsketch.features.unicode import CODE_POINTS, FOLD_APPEARANCE, Alphabet, alphabet, decode
from ironsketch.jit import Integer, inline, kernel
from ironsketch.readers.rows import SparseRows

FNV_BASIS = 0xCBF29CE484222325
FNV_PRIME = np.uint64(0x100000001B3)
SPREAD = np.uint64(0x9E3779B97F4A7C15)
FRESH_BLOCK = 26**4  # made-up words come in blocks that share all but their last four letters


class IdSpace(NamedTuple):
    """Where one column's hashes land: among ids of `bits` bits, clear of the first `reserved` (the numeric columns)."""

    basis: np.uint64
    shift: np.uint64
    reserved: np.uint64
    folding: int
    repertoire: np.ndarray


def id_space(column: int, bits: int, reserved: int, folding: int, repertoire: Sequence[int] = ()) -> IdSpace:
    basis = (FNV_BASIS + column * int(SPREAD)) % 2**64
    edges = np.array(repertoire, np.int64)
    return IdSpace(np.uint64(basis), np.uint64(64 - bits), np.uint64(reserved), folding, edges)


class WordList(NamedTuple):
    """Every word of some texts in order, with its byte range in `text`, which is folded."""

    indptr: np.ndarray
    ids: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    text: np.ndarray
    offsets: np.ndarray

    def spelled(self, at: int) -> str:
        return unicodedata.normalize("NFC", self.text[self.starts[at] : self.ends[at]].tobytes().decode())


def utf8_of(strings: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """The bytes and offsets of a few Python strings."""
    encoded = [string.encode() for string in strings]
    return np.frombuffer(b"".join(encoded), np.uint8), np.cumsum([0, *map(len, encoded)], dtype=np.int64)


def folded(text: np.ndarray, offsets: np.ndarray, space: IdSpace) -> tuple[np.ndarray, np.ndarray]:
    return fold(text, offsets, space.repertoire) if space.folding == FOLD_APPEARANCE else (text, offsets)


def word_rows(text: np.ndarray, offsets: np.ndarray, space: IdSpace, *, pairs: bool, counts: bool) -> SparseRows:
    """One row a text, with each distinct word (and adjacent pair) once, valued 1 or by its count."""
    text, offsets = folded(text, offsets, space)
    lengths = np.diff(offsets)
    most_in_row = (int(lengths.max(initial=0)) // 2 + 2) * (1 + pairs)
    most = (int(lengths.sum()) // 2 + len(lengths) + 1) * (1 + pairs)
    rows = SparseRows(np.zeros(len(offsets), np.int64), np.empty(most, np.uint64), np.empty(most, np.float32))
    seen = np.empty(1 << (8 * most_in_row).bit_length(), np.uint32)
    hashes, bounds = np.empty(most_in_row, np.uint64), np.empty((2, most_in_row), np.int64)
    _fill_word_rows(text, offsets, alphabet(space.folding), space, pairs, counts, hashes, bounds, seen, rows)
    return SparseRows(rows.indptr, rows.ids[: rows.indptr[-1]], rows.values[: rows.indptr[-1]])


def list_words(text: np.ndarray, offsets: np.ndarray, space: IdSpace, *, pairs: bool = False) -> WordList:
    """Every word with its place. With `pairs`, every adjacent pair follows its text's words."""
    text, offsets = folded(text, offsets, space)
    most = (int(offsets[-1] - offsets[0]) // 2 + len(offsets) + 1) * (1 + pairs)
    indptr, ids, bounds = np.zeros(len(offsets), np.int64), np.empty(most, np.uint64), np.empty((2, most), np.int64)
    _fill_words(text, offsets, alphabet(space.folding), space, pairs, indptr, ids, bounds)
    return WordList(indptr, ids[: indptr[-1]], bounds[0, : indptr[-1]], bounds[1, : indptr[-1]], text, offsets)


def cell_ids(text: np.ndarray, offsets: np.ndarray, space: IdSpace) -> np.ndarray:
    """One id for each whole string, folded and trimmed."""
    ids = np.empty(len(offsets) - 1, np.uint64)
    _fill_cell_ids(*folded(text, offsets, space), alphabet(space.folding), space, ids)
    return ids


def fresh_word(number: int) -> str:
    """The made-up word of that number: "zq" and six letters."""
    return "zq" + "".join(chr(ord("a") + number // 26**place % 26) for place in range(5, -1, -1))


def fresh_ids(block: int, space: IdSpace) -> np.ndarray:
    """The ids of the made-up words from number `block * FRESH_BLOCK` on."""
    ids = np.empty(FRESH_BLOCK, np.uint64)
    _fill_fresh_ids(np.array([*map(ord, fresh_word(block * FRESH_BLOCK)[:-4])], np.uint64), space, ids)
    return ids


@inline()
def absorb(state: np.uint64, point: int) -> np.uint64:
    return (state ^ np.uint64(point)) * FNV_PRIME


@inline()
def _absorb_folded(state: np.uint64, folded: Integer, letters: Alphabet) -> np.uint64:
    if folded < CODE_POINTS:
        return absorb(state, folded)
    for place in range(3):
        if letters.expansions[folded - CODE_POINTS, place]:
            state = absorb(state, letters.expansions[folded - CODE_POINTS, place])
    return state


@inline()
def _is_blank(byte: int) -> bool:
    return byte == 0x20 or 0x09 <= byte <= 0x0D


@inline()
def finish(state: np.uint64, space: IdSpace) -> np.uint64:
    key = ((state ^ (state >> np.uint64(32))) * SPREAD) >> space.shift
    return key + space.reserved if key < space.reserved else key


@inline()
def _scan(
    text: np.ndarray,
    at: int,
    end: int,
    letters: Alphabet,
    space: IdSpace,
    pairs: bool,
    ids: np.ndarray,
    bounds: np.ndarray,
    first: int,
) -> Integer:
    """Write one text's ids and byte ranges from position `first`, and return the position after them."""
    found, state, inside = np.uint64(first), space.basis, False
    start: Integer = at
    while at < end:
        # Written at every character and kept only when a word ends: no branch to mispredict.
        ids[found], bounds[0, found], bounds[1, found] = state, start, at
        byte = text[np.uint64(at)]
        if byte < 0x80:
            folded = letters.folds[byte]
            following = absorb(state, folded)
            at += 1
        else:
            point, length = decode(text, at, end)
            folded = letters.folds[point]
            following = _absorb_folded(state, folded, letters)
            at += length
        found += np.uint64(inside & (folded == 0))
        inside = folded != 0
        keep = np.uint64(0) - np.uint64(inside)
        state = (following & keep) | (space.basis & ~keep)
        start = (start & np.int64(keep)) | (at & ~np.int64(keep))
    ids[found], bounds[0, found], bounds[1, found] = state, start, at
    stop = np.int64(found) + inside
    if pairs:
        for word in range(first, stop - 1):
            ids[stop] = absorb(ids[word], 0x20) * SPREAD + ids[word + 1]
            bounds[0, stop], bounds[1, stop] = bounds[0, word], bounds[1, word + 1]
            stop += 1
    for word in range(np.uint64(first), np.uint64(stop)):
        ids[word] = finish(ids[word], space)
    return stop


@kernel()
def _fill_words(
    text: np.ndarray,
    offsets: np.ndarray,
    letters: Alphabet,
    space: IdSpace,
    pairs: bool,
    indptr: np.ndarray,
    ids: np.ndarray,
    bounds: np.ndarray,
) -> None:
    for row in range(len(offsets) - 1):
        indptr[row + 1] = _scan(text, offsets[row], offsets[row + 1], letters, space, pairs, ids, bounds, indptr[row])


@kernel()
def _fill_word_rows(
    text: np.ndarray,
    offsets: np.ndarray,
    letters: Alphabet,
    space: IdSpace,
    pairs: bool,
    counts: bool,
    ids: np.ndarray,
    bounds: np.ndarray,
    seen: np.ndarray,
    rows: SparseRows,
) -> None:
    for row in range(len(offsets) - 1):
        found = _scan(text, offsets[row], offsets[row + 1], letters, space, pairs, ids, bounds, 0)
        merge_repeats(ids, found, counts, 8, seen, rows, row)


@inline()
def merge_repeats(
    ids: np.ndarray, found: int, counts: bool, slots: int, seen: np.ndarray, rows: SparseRows, row: int
) -> None:
    """Make a row of the first `found` ids, each once. `seen` is a hash table with room for `slots` times as many."""
    one = np.uint64(1)
    mask = one
    while mask < slots * found:
        mask += mask + one
    for slot in range(mask + one):
        seen[slot] = 0
    # `seen` holds each id's place in the row, from 1. The usual cases, new word or repeat, share one path.
    base, length = np.uint64(rows.indptr[row]) - one, np.uint64(0)
    for word in range(np.uint64(found)):
        key, end = ids[word], length + one
        rows.ids[base + end], rows.values[base + end] = key, 0
        slot = key & mask
        while True:
            place = np.uint64(seen[slot])
            place |= end & (np.uint64(0) - np.uint64(place == 0))
            if rows.ids[base + place] == key:
                break
            slot = (slot + one) & mask
        seen[slot] = place
        rows.values[base + place] = rows.values[base + place] + 1 if counts else 1
        length = max(length, place)
    rows.indptr[row + 1] = rows.indptr[row] + np.int64(length)


@kernel()
def _fill_cell_ids(text: np.ndarray, offsets: np.ndarray, letters: Alphabet, space: IdSpace, ids: np.ndarray) -> None:
    for row in range(len(ids)):
        state, at, end = space.basis, offsets[row], offsets[row + 1]
        while at < end and _is_blank(text[at]):
            at += 1
        while at < end and _is_blank(text[end - 1]):
            end -= 1
        while at < end:
            point, length = decode(text, at, end)
            state = _absorb_folded(state, np.int64(letters.folds[point]) or point, letters)
            at += length
        ids[row] = finish(state, space)


@kernel()
def _fill_fresh_ids(prefix: np.ndarray, space: IdSpace, ids: np.ndarray) -> None:
    stem = space.basis
    for point in prefix:
        stem = absorb(stem, point)
    for start in range(26**3):
        state = absorb(absorb(absorb(stem, 97 + start // 676), 97 + start // 26 % 26), 97 + start % 26)
        for letter in range(26):
            ids[np.uint64(start * 26 + letter)] = finish(absorb(state, 97 + letter), space)
