"""Compiled parsing of Vowpal Wabbit's text. It reads the usual spellings of numbers, and leaves the others to Python.

Positions and constants are unsigned, as in `libsvm_kernels`.
"""

from typing import NamedTuple

import numpy as np
from numpy import uint32, uint64

from ironsketch.jit import inline, kernel
from ironsketch.readers.formats.bits import WINDOW, byte_mask, trailing_zeros, word_at
from ironsketch.readers.formats.decimals import integer_at, value_at
from ironsketch.readers.formats.marks import blanks_at, colons_at, digits_at, spaces_at

MAX_VALUE = 1e100  # leaves room to multiply by a namespace's weight, and to sum a repeated feature

_bars = byte_mask("|", "|")

_0, _1, _4, _8, _WINDOW = uint64(0), uint64(1), uint64(4), uint64(8), uint64(WINDOW)
_TAB, _LF, _CR, _SPACE, _BAR, _COLON, _QUOTE, _PLUS, _MINUS, _POINT, _ZERO, _NINE = b"\t\n\r |:'+-.09"
_NAN, _INF, _INFINITY, _LOWER = (
    uint64(int.from_bytes(word, "little")) for word in (b"nan", b"inf", b"infinity", b" " * 8)
)


class ParsedLines(NamedTuple):
    """The arrays that `parse_lines` fills."""

    labels: np.ndarray  # where each row's label starts and ends
    weights: np.ndarray  # NaN where Python must read what comes before the row's first bar
    indptr: np.ndarray
    ids: np.ndarray
    values: np.ndarray
    left: np.ndarray  # a token's position, and the entry that Python must multiply by its number; at most two an entry
    places: np.ndarray  # where each feature starts, unless this array is empty


@inline()
def _rotated(word: uint32, bits: int) -> uint32:
    return uint32(uint64(word) << uint64(bits) | uint64(word) >> uint64(32 - bits))


@inline()
def _scrambled(block: uint64) -> uint32:
    return uint32(_rotated(uint32(block * uint64(0xCC9E2D51)), 15) * uint64(0x1B873593))


@inline()
def _mixed(state: uint32, block: uint64) -> uint32:
    return uint32(_rotated(uint32(state ^ _scrambled(block)), 13) * uint64(5) + uint64(0xE6546B64))


@inline()
def _name_id(text: np.ndarray, start: uint64, end: uint64, seed: uint64, blind_blocks: int = 0) -> uint64:
    """As Vowpal Wabbit has it: a whole number is added to the seed, and any other name gets 32-bit MurmurHash3."""
    length = end - start
    if trailing_zeros(~digits_at(text, start)) >= length:
        return (integer_at(text, start, length) + seed) & uint64(2**63 - 1)
    state = uint32(seed)
    for _ in range(blind_blocks):  # mixed in with no branch, for words, whose length is a coin toss
        is_whole = _0 - ((start + uint64(3) - end) >> uint64(63))
        state = uint32(state ^ ((state ^ _mixed(state, word_at(text, start))) & is_whole))
        start += _4 & is_whole
    while start + _4 <= end:
        state = _mixed(state, word_at(text, start))
        start += _4
    state = uint32(state ^ _scrambled(word_at(text, start) & ((_1 << _8 * (end - start)) - _1)) ^ length)
    state = uint32((state ^ state >> uint32(16)) * uint64(0x85EBCA6B))
    state = uint32((state ^ state >> uint32(13)) * uint64(0xC2B2AE35))
    return uint64(state ^ state >> uint32(16))


@inline()
def _token(text: np.ndarray, start: uint64) -> tuple[uint64, uint64]:
    """Where a token's name ends, at a colon if it has one, and where the token ends."""
    length = trailing_zeros(blanks_at(text, start) | _bars(text, start))
    if length < _WINDOW:
        return start + min(trailing_zeros(colons_at(text, start)), length), start + length
    end = start + _WINDOW
    while text[end] > _SPACE and text[end] != _BAR:
        end += _1
    while start < end and text[start] != _COLON:
        start += _1
    return start, end


@inline()
def _number(text: np.ndarray, start: uint64, end: uint64) -> float:
    """The number in `text[start:end]`, or NaN."""
    if end - start >= _WINDOW:
        return np.nan
    value = value_at(text, start, _0, end - start, ~digits_at(text, start))
    return value if abs(value) <= MAX_VALUE else np.nan


@inline()
def _is_word(text: np.ndarray, start: uint64, end: uint64) -> bool:
    """Whether a value is a string, which becomes a part of the feature's name."""
    first, length = text[start], end - start
    if length == _0 or (_ZERO <= first <= _NINE) | (first == _MINUS) | (first == _POINT) | (first == _PLUS):
        return False
    word = word_at(text, start) | _LOWER
    if length == uint64(3) and (word & uint64(0xFFFFFF) == _NAN) | (word & uint64(0xFFFFFF) == _INF):
        return False
    return not (length == _8 and word == _INFINITY)


@inline()
def _ends_line(byte: int) -> bool:
    return (byte == _LF) | (byte == _CR)


@inline()
def _read_label(text: np.ndarray, position: uint64, row: uint64, parsed: ParsedLines) -> uint64:
    """Read `label weight tag`, and return the position of the bar after it, or of the line's end."""
    parsed.labels[row, 0] = parsed.labels[row, 1] = position
    weight, fields, after_tab, after_tag = 1.0, 0, False, False
    while text[position] != _BAR and not _ends_line(text[position]):
        if text[position] <= _SPACE:
            after_tab |= text[position] == _TAB
            position += _1
            continue
        end = _token(text, position)[1]
        is_tag = (text[end] == _BAR) | (text[position] == _QUOTE)
        if after_tab or after_tag or (fields > 1 and not is_tag):
            weight = np.nan
        elif fields == 0 and not is_tag:
            parsed.labels[row, 1] = end
        elif not is_tag:
            weight = _number(text, position, end)
        position, fields, after_tag = end, fields + 1, is_tag
    parsed.weights[row] = weight if weight >= 0 and text[position] == _BAR else np.nan
    return position


@inline()
def _leave(parsed: ParsedLines, left: uint64, position: uint64, entry: uint64) -> uint64:
    parsed.left[left, 0], parsed.left[left, 1] = position, entry
    return left + _1


@inline()
def _put(parsed: ParsedLines, entry: uint64, feature: uint64, value: float, position: uint64) -> uint64:
    parsed.ids[entry], parsed.values[entry] = feature, value
    if len(parsed.places):
        parsed.places[entry] = position
    return entry + _1


@inline()
def _read_words(
    text: np.ndarray, position: uint64, seed: uint64, value: float, entry: uint64, parsed: ParsedLines
) -> tuple[uint64, uint64]:
    """Read the names between spaces, a window at a time, until anything else comes. Return the position and entry."""
    while True:
        spaces = spaces_at(text, position)
        others = (blanks_at(text, position) ^ spaces) | _bars(text, position) | colons_at(text, position)
        after_space = spaces << _1 | _1
        starts, ends = ~spaces & after_space, spaces & ~after_space & (others - _1) & ~others
        if not ends:
            return position, entry
        end = position
        while ends:
            start, end = position + trailing_zeros(starts), position + trailing_zeros(ends)
            entry = _put(parsed, entry, _name_id(text, start, end, seed, 2), value, start)
            starts, ends = starts & (starts - _1), ends & (ends - _1)
        position = end


@inline()
def _read_namespace(text: np.ndarray, start: uint64, entry: uint64, left: uint64, parsed: ParsedLines) -> tuple:
    """Read from just after a bar to the next bar or the line's end. Return the next position, entry and left token."""
    colon, position = _token(text, start)
    seed = _name_id(text, start, colon, _0)
    scale, unnamed = 1.0 if colon == position else _number(text, colon + _1, position), _0
    is_scale_left = scale != scale
    scale = 1.0 if is_scale_left else scale
    while True:
        position += uint64(text[position] == _SPACE)
        byte = text[position]
        if (byte <= _SPACE) | (byte == _BAR):
            if (byte == _BAR) | _ends_line(byte):
                break
            position += _1
            continue
        colon, end = _token(text, position)
        feature, value = _name_id(text, position, colon, seed), 1.0
        if colon != end and _is_word(text, colon + _1, end):  # its value is 1, whatever the namespace's weight
            feature = _name_id(text, colon + _1, end, feature)
        else:
            if colon != end:
                value = _number(text, colon + _1, end)
                if value != value:
                    left, value = _leave(parsed, left, position, entry), 1.0
                if colon == position:  # values with no name are numbered
                    feature, unnamed = feature + unnamed, unnamed + _1
            value *= scale
            if is_scale_left:
                left = _leave(parsed, left, start, entry)
        position, entry = end, _put(parsed, entry, feature, value, position)
        if colon == end and not is_scale_left:  # one bare name is usually followed by more
            position, entry = _read_words(text, position, seed, scale, entry, parsed)
    return position, entry, left


@kernel()
def parse_lines(text: np.ndarray, size: int, parsed: ParsedLines) -> tuple[uint64, uint64, uint64]:
    """Parse `text[:size]`, which ends a line. Return the counts of rows, lines and tokens left to Python."""
    position = row = entry = lines = left = _0
    parsed.indptr[0] = 0
    while position < uint64(size):
        byte = text[position]
        if byte <= _SPACE:
            position += _1
            lines += uint64((byte == _LF) | ((byte == _CR) & (text[position] != _LF)))
            continue
        position = _read_label(text, position, row, parsed)
        while text[position] == _BAR:
            position, entry, left = _read_namespace(text, position + _1, entry, left, parsed)
        row += _1
        parsed.indptr[row] = entry
    return row, lines, left
