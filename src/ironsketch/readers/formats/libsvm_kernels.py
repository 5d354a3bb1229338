"""Compiled parsing of LIBSVM text. It reads the usual spellings exactly, and leaves every other token to Python.

Positions are unsigned, which spares Numba its check for negative indices. Constants are too, because Numba turns a
mix of signed and unsigned integers into floats.
"""

import numpy as np
from numpy import uint64

from ironsketch.jit import inline, kernel
from ironsketch.readers.formats.bits import WINDOW, digit_pair, leading_zeros, trailing_zeros, word_at
from ironsketch.readers.formats.decimals import MAX_DIGITS, TENS, integer_at, padded_digits, short_integer_at, value_at
from ironsketch.readers.formats.marks import blanks_at, digits_at, spaces_at

_0, _1, _8 = uint64(0), uint64(1), uint64(8)
_TAB, _LF, _CR, _SPACE, _HASH, _COLON = b"\t\n\r #:"
_QID = uint64(int.from_bytes(b"qid:", "little"))
_ONE_DIGIT = uint64(int.from_bytes(b":0 ", "little"))


def _shapes() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Tables for values written as one of four openings and then one to eight digits.

    A shape is a bit for each non-digit of its opening. It gives a mask, the opening under that mask, and the
    opening's length; and for each count of digits, the worth of the digit before the point and the divisor.
    """
    shapes = np.array([[0, 1, 0]] * 16, np.uint64)  # matches nothing
    units, divisors = np.zeros((16, 16), np.uint64), np.ones((16, 16))
    for opening in (b":", b":-", b":\0.", b":-\0."):
        shape = sum(1 << position for position, byte in enumerate(opening) if byte)
        mask = bytes(byte and 255 for byte in opening)
        shapes[shape] = int.from_bytes(mask, "little"), int.from_bytes(opening, "little"), len(opening)
        if b"." in opening:
            units[shape] = divisors[shape] = TENS[:16]
        if b"-" in opening:
            divisors[shape] *= -1
    return shapes, units, divisors


_SHAPES, _UNITS, _DIVISORS = _shapes()


@kernel()
def _common_entries(text: np.ndarray, position: uint64, ids: np.ndarray, values: np.ndarray, entry: uint64) -> tuple:
    """Read on while entries have one of the `_SHAPES` and a space after them; return the next position and entry.

    This is a function of its own so that its variables stay in registers.
    """
    while True:
        marks, spaces = ~digits_at(text, position), spaces_at(text, position)
        for _ in range(3):  # each load must wait for the last token's end, so one load serves several
            end, colon = trailing_zeros(spaces | uint64(1 << 62)), trailing_zeros(marks | uint64(1 << 62))
            opening = word_at(text, position + colon)
            if opening & uint64(0xFFF0FF) == _ONE_DIGIT and colon - _1 < _8 and not marks >> colon & uint64(2):
                ids[entry], values[entry] = (
                    short_integer_at(text, position, colon),
                    np.int64(opening >> _8 & uint64(15)),
                )
            else:
                shape = (marks & ((_1 << end) - _1)) >> colon
                if shape > uint64(15) or opening & _SHAPES[shape, 0] != _SHAPES[shape, 1]:
                    return position, entry
                count = end - colon - _SHAPES[shape, 2]
                if (colon - _1) | (count - _1) >= _8:
                    return position, entry
                last = position + end - count
                feature, digits = digit_pair(padded_digits(text, position, colon), padded_digits(text, last, count))
                digits += uint64(text[last - uint64(2)] & 15) * _UNITS[shape, count]
                ids[entry], values[entry] = feature, np.int64(digits) / _DIVISORS[shape, count]
            entry += _1
            position += end + _1
            marks, spaces = marks >> (end + _1), spaces >> (end + _1)


@inline()
def _ends_token(byte: int) -> bool:
    return (byte == _SPACE) | (byte == _LF) | (byte == _CR) | (byte == _TAB) | (byte == _HASH)


@inline()
def _token_end(text: np.ndarray, position: uint64) -> uint64:
    while not _ends_token(text[position]):
        position += _1
    return position


@kernel()
def parse_lines(
    text: np.ndarray, size: int, labels: np.ndarray, indptr: np.ndarray, ids: np.ndarray, values: np.ndarray
) -> tuple[uint64, uint64, bool]:
    """Parse `text[:size]`, which ends a line. `labels[row]` receives the start and the end of the row's label.

    A token left to Python becomes an entry with NaN as its value and its position as its id. If it has no colon it
    is surely wrong, and parsing stops there: so `ids` and `values` need room for one more entry than there are colons.

    Returns:
        The counts of rows and lines, and whether any token was left.
    """
    position = row = entry = lines = _0
    any_left = False
    indptr[0] = 0
    while position < uint64(size):
        byte = text[position]
        if byte == _HASH:
            while text[position] != _LF and text[position] != _CR:
                position += _1
            continue
        if _ends_token(byte):
            position += _1
            lines += uint64((byte == _LF) | ((byte == _CR) & (text[position] != _LF)))
            continue
        start = position
        while not _ends_token(text[position]) and text[position] != _COLON:
            position += _1
        if text[position] == _COLON:  # a row without a label
            position = start
        labels[row, 0], labels[row, 1] = start, position
        position += uint64(text[position] == _SPACE)
        end = _0
        while True:
            if end <= uint64(20):  # after a long entry, the next is likely long too
                position, entry = _common_entries(text, position, ids, values, entry)
            marks, end = ~digits_at(text, position), trailing_zeros(blanks_at(text, position))
            colon = trailing_zeros(marks)
            after = text[position + end]
            if text[position + colon] == _COLON and colon - _1 < MAX_DIGITS and end < uint64(WINDOW):
                feature = integer_at(text, position, colon)
                value = value_at(text, position, colon + _1, end, marks & (marks - _1))
                if value == value and np.int64(feature) >= 0 and (after == _SPACE or _ends_token(after)):
                    ids[entry], values[entry] = feature, value
                    entry += _1
                    position += end
                    if after != _SPACE and after != _TAB:
                        break
                    position += _1
                    continue
            byte = text[position]
            if byte == _SPACE or byte == _TAB:  # noqa: SIM109
                position += _1
                continue
            if _ends_token(byte):
                break
            token, position = position, _token_end(text, position)
            if word_at(text, token) & uint64(0xFFFFFFFF) != _QID:
                ids[entry], values[entry] = token, np.nan
                entry += _1
                any_left = True
                while token < position and text[token] != _COLON:
                    token += _1
                if token == position:
                    position = uint64(size) - _1
                    break
        row += _1
        indptr[row] = entry
    return row, lines, any_left


@kernel()
def merge_entries(indptr: np.ndarray, ids: np.ndarray, values: np.ndarray, slots: np.ndarray) -> None:
    """Sum the values of an id that a row repeats, and drop zeros, in place.

    `slots` is a hash table of zeros, whose size is a power of two above the longest row. A slot holds an entry's
    position plus one, so those of earlier rows read as free and nothing needs clearing.
    """
    start = kept = _0
    for row in range(1, len(indptr)):
        end = uint64(indptr[row])
        unsorted = zeros = _0
        for entry in range(start + _1, end):
            unsorted += uint64(ids[entry] <= ids[entry - _1])
        if unsorted:
            _sum_repeats(ids, values, start, end, slots)
        for entry in range(start, end):
            zeros += uint64(values[entry] == 0)
        if zeros or kept != start:
            for entry in range(start, end):
                value = values[entry]
                ids[kept], values[kept] = ids[entry], value
                kept += uint64(value != 0)
        else:
            kept = end
        start, indptr[row] = end, kept


@inline()
def _sum_repeats(ids: np.ndarray, values: np.ndarray, start: uint64, end: uint64, slots: np.ndarray) -> None:
    last_slot = uint64(len(slots) - 1)
    shift = leading_zeros(last_slot)
    for entry in range(start, end):
        key, value = ids[entry], values[entry]
        slot = key * uint64(0x9E3779B97F4A7C15) >> shift
        while True:  # a new id and a repeat share one path, since in text either is a coin toss
            held = uint64(slots[slot])
            first = entry + ((held - _1 - entry) & (_0 - uint64(held > start)))
            if ids[first] == key:
                break
            slot = (slot + _1) & last_slot
        slots[slot], values[entry] = first + _1, 0.0
        values[first] += value
