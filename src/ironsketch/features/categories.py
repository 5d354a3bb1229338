"""The plain spelling of a category, which is what gets hashed. exporting/templates/categories.h.j2 is its twin in C.

Programs respell cells as they pass them on: pandas reads `02139` as 2139, writes it as `2139.0` once the column has a
gap, reads `NA` as a gap, and gives a date a time of day if another cell has one. The plain spelling stays the same.

These make no difference:

- Outer spaces, letter case and how an accent is encoded: `Genève`, ` GENÈVE`.
- How a number is written: `02139`, `2139`, `2139.0`, `2.139e+03`.
- How a date and time is written: `2024-01-31`, `2024-01-31 00:00:00`, `2024-01-31T00:00:00.000`.
- How a gap is written: an empty cell, `NA`, `n/a`, `NaN`, `null`, `None`, `#N/A`, `<NA>`.

If training shows two spellings of one number, such as `1.1` and `1.10`, the column's numbers and dates stay as written,
and frames, Parquet and JSON must hold them as strings. `train` may stop if one first comes after row 8,192. Likewise
`NA` stays a category of its own if those first rows also have empty cells; read such a file with
`keep_default_na=False` in pandas. An id too long for the float that holds it is refused. `12E3` is a code, not a
number.

`2e5` and `200000` are two categories, as are `True` and `1`. A column that training shows to hold only booleans, or
only numbers with such an exponent among them, is therefore refused if it later comes as numbers. One that was trained
on numbers takes `2e5` and `True` for unseen categories.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import pairwise

import numpy as np

from ironsketch.features.words import utf8_of
from ironsketch.jit import inline, kernel
from ironsketch.readers.cells import all_plain, well_formed

NUMBERS, GAPS = "numbers", "gaps"  # the spellings that a column may keep apart; dates go with numbers
LONGEST_NUMBER = 40  # bytes; anything longer stays as written
LARGEST_EXPONENT = 20
MOST_GROWTH = LARGEST_EXPONENT + 2  # the bytes that writing a number out can add

_GAP_WORDS = ("na", "n/a", "nan", "-nan", "null", "none", "#n/a", "#na", "<na>")  # what pandas reads as missing
_SPACES = [(0x09, 0x0D), (0x1C, 0x20), (0x2000, 0x200A), (0x2028, 0x2029)]  # as `str.strip` has them
_SPACES += [(point, point) for point in (0x85, 0xA0, 0x1680, 0x202F, 0x205F, 0x3000)]


def _key(text: str) -> int:
    return int.from_bytes(b"\1" + text.encode())


# A few bytes as one number, as `_packed` gives it. Spaces are ranges, with both ends included.
GAP_KEYS = tuple(map(_key, _GAP_WORDS))
SPACE_KEYS = tuple((_key(chr(first)), _key(chr(last))) for first, last in _SPACES)
_PLUS, _MINUS, _POINT, _ZERO, _E, _COLON, _SPACE, _T = b"+-.0e: t"


def plain_buffers(text: np.ndarray, offsets: np.ndarray, kept_apart: Collection[str]) -> tuple[np.ndarray, np.ndarray]:
    """The UTF-8 bytes and offsets of some cells in their plain spelling."""
    plain = np.empty(int(offsets[-1] - offsets[0]) + MOST_GROWTH * len(offsets), np.uint8)
    ends = np.zeros(len(offsets), np.int64)
    _fill_plain(text, offsets, NUMBERS not in kept_apart, GAPS not in kept_apart, plain, ends)
    plain.flags.writeable = False  # as Arrow's buffers are, so that the hash compiles once
    return plain[: ends[-1]], ends


def plain_spellings(cells: Sequence[str], kept_apart: Collection[str] = ()) -> list[str]:
    text, offsets = plain_buffers(*utf8_of(list(map(well_formed, cells))), kept_apart)
    content = text.tobytes()
    return [content[start:end].decode() for start, end in pairwise(offsets.tolist())]


def rival_spellings(cells: Sequence[str]) -> dict[str, list[str]]:
    """By kind, some cells that differ only in spelling: `1.1` beside `1.10`, or `NA` beside an empty cell."""
    spellings = defaultdict(set)
    for cell, plain in zip(cells, plain_spellings(cells), strict=True):
        spellings[plain].add(re.sub(r"(?<=\d)\.0$", "", cell.strip().lower()))
    return {NUMBERS if plain else GAPS: sorted(written) for plain, written in spellings.items() if len(written) > 1}


def changes_as_numbers(cells: Sequence[str]) -> bool:
    """Whether programs may turn all the cells into numbers, and some then into other categories."""
    present = {cell.lower() for cell in plain_spellings(cells) if cell}
    is_boolean = bool(present) and present <= {"true", "false"}
    return is_boolean or (all_plain(list(present)) and any(re.search(r"e\d", cell) for cell in present))


@inline()
def _packed(text: np.ndarray, start: int, end: int) -> int:
    """A 1, then the bytes in lower case."""
    key = 1
    for at in range(start, end):
        key = key * 256 + text[at] + (32 if 65 <= text[at] <= 90 else 0)
    return key


@inline()
def _space_bytes(text: np.ndarray, start: int, end: int, leading: bool) -> int:
    """The length of the space that a cell starts or ends with, or 0."""
    if start == end or 0x20 < text[start if leading else end - 1] < 0x80:
        return 0
    for width in range(1, min(3, end - start) + 1):
        key = _packed(text, start, start + width) if leading else _packed(text, end - width, end)
        for first, last in SPACE_KEYS:
            if first <= key <= last:
                return width
    return 0


@inline()
def _trimmed(text: np.ndarray, start: int, end: int) -> tuple[int, int]:
    while True:
        before = _space_bytes(text, start, end, True)
        after = _space_bytes(text, start + before, end, False)
        if before + after == 0:
            return start, end
        start, end = start + before, end - after


@inline()
def _after_digits(text: np.ndarray, at: int, end: int) -> int:
    while at < end and _ZERO <= text[at] <= _ZERO + 9:
        at += 1
    return at


@inline()
def _exponent(text: np.ndarray, at: int, end: int) -> int:
    """The value of an ending such as "e+11", 0 for no ending, or too large a value for anything else."""
    if at == end:
        return 0
    is_exponent = 3 <= end - at <= 4 and text[at] | 32 == _E and (text[at + 1] == _PLUS or text[at + 1] == _MINUS)
    if not is_exponent or _after_digits(text, at + 2, end) < end:
        return LARGEST_EXPONENT + 1
    size = int(text[end - 1]) - _ZERO + (10 * (int(text[end - 2]) - _ZERO) if end - at == 4 else 0)
    return -size if text[at + 1] == _MINUS else size


@inline()
def _write_number(text: np.ndarray, start: int, end: int, plain: np.ndarray, filled: int) -> int:
    """Write a number with no exponent, plus sign or needless zero. Returns where it ends; `filled` for no number."""
    first = start + (1 if text[start] == _PLUS or text[start] == _MINUS else 0)
    whole_end = _after_digits(text, first, end)
    has_point = whole_end < end and text[whole_end] == _POINT
    digits_end = _after_digits(text, whole_end + 1, end) if has_point else whole_end
    whole, count = whole_end - first, digits_end - first - (1 if has_point else 0)
    exponent = _exponent(text, digits_end, end)
    if count == 0 or abs(exponent) > LARGEST_EXPONENT:
        return filled
    low, high = count, 0  # the digits that are not 0 lie from `low` to before `high`
    for place in range(count):
        if text[first + place + (place >= whole)] != _ZERO:
            low, high = min(low, place), place + 1
    point = whole + exponent if high else 1
    if high and text[start] == _MINUS:
        plain[filled] = _MINUS
        filled += 1
    for place in range(min(low, point - 1), max(high, point)):
        if place == point:
            plain[filled] = _POINT
            filled += 1
        plain[filled] = text[first + place + (place >= whole)] if low <= place < high else _ZERO
        filled += 1
    return filled


@inline()
def _write_moment(text: np.ndarray, start: int, end: int, plain: np.ndarray, filled: int) -> int:
    """Write `2024-01-31T10:30:00.500` with a space and no needless zero, and midnight as its date alone."""
    if end - start < 19 or text[start + 4] != _MINUS or text[start + 10] | 32 not in (_SPACE, _T):
        return filled
    if text[start + 13] != _COLON or text[start + 16] != _COLON:
        return filled
    if end - start > 19 and text[start + 19] == _POINT and _after_digits(text, start + 20, end) == end:
        while text[end - 1] == _ZERO:
            end -= 1
        end -= 1 if end - start == 20 else 0
    is_midnight = end - start == 19
    for place in (11, 12, 14, 15, 17, 18):
        is_midnight &= text[start + place] == _ZERO
    length = 10 if is_midnight else end - start
    for place in range(length):
        plain[filled + place] = _SPACE if place == 10 else text[start + place]
    return filled + length


@kernel()
def _fill_plain(
    text: np.ndarray, offsets: np.ndarray, numbers: bool, gaps: bool, plain: np.ndarray, ends: np.ndarray
) -> None:
    for row in range(len(offsets) - 1):
        start, end = _trimmed(text, offsets[row], offsets[row + 1])
        filled = ends[row]
        if gaps and end - start <= 4 and _packed(text, start, end) in GAP_KEYS:
            start = end
        if numbers and 0 < end - start <= LONGEST_NUMBER and text[start] <= _ZERO + 9:
            filled = _write_number(text, start, end, plain, filled)
            if filled == ends[row]:
                filled = _write_moment(text, start, end, plain, filled)
        if filled == ends[row]:
            for at in range(start, end):
                plain[np.uint64(filled + at - start)] = text[np.uint64(at)]  # unsigned, so no wrap-around test
            filled += end - start
        ends[row + 1] = filled
