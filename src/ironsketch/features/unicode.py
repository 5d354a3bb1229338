"""Which characters make words, and how their case folds. Frozen, so that models mean the same everywhere."""

import functools
import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ironsketch.jit import Integer, inline

CODE_POINTS = 0x110000
REPLACEMENT = 0xFFFD
# A model names its folding: letter case alone, as in format 1, or all that `folding.py` does.
FOLD_CASE, FOLD_APPEARANCE = 1, 2


class Alphabet(NamedTuple):
    """`folds[point]` is 0 outside words, else the folded point, or CODE_POINTS + a row of `expansions`."""

    folds: np.ndarray
    expansions: np.ndarray  # folds to two or three points, such as ß to ss, padded with 0


def frozen_table() -> dict[str, Any]:
    """The table as stored: inclusive `word_ranges`, and `folds` as lists of a point and what it becomes."""
    return json.loads((Path(__file__).parent / "unicode.json").read_text())


@functools.cache
def folding_table() -> dict[str, Any]:
    """The table that scripts/freeze_folding.py wrote."""
    return json.loads((Path(__file__).parent / "folding.json").read_text())


@functools.cache
def alphabet(folding: int) -> Alphabet:
    table = frozen_table()
    folds = np.zeros(CODE_POINTS, np.uint32)
    for first, last in table["word_ranges"] + (folding_table()["emoji"] if folding == FOLD_APPEARANCE else []):
        folds[first : last + 1] = np.arange(first, last + 1)
    expansions: list[list[int]] = []
    for point, *folded in table["folds"]:
        if folding == FOLD_APPEARANCE and point >= 0x80:  # the text comes folded
            break
        if len(folded) == 1:
            folds[point] = folded[0]
        else:
            folds[point] = CODE_POINTS + len(expansions)
            expansions.append([*folded, 0][:3])
    return Alphabet(folds, np.array(expansions, np.uint32).reshape(-1, 3))


@inline()
def decode(text: np.ndarray, at: int, end: int) -> tuple[Integer, int]:
    """Return the code point at `at` and its length in bytes. A stray byte reads as U+FFFD, which splits words."""
    lead = np.int64(text[at])
    if lead < 0x80:
        return lead, 1
    length = 2 if lead < 0xE0 else 3 if lead < 0xF0 else 4
    if lead < 0xC2 or lead > 0xF4 or at + length > end:
        return REPLACEMENT, 1
    point = lead & (0x7F >> length)
    for following in range(at + 1, at + length):
        if text[following] & 0xC0 != 0x80:
            return REPLACEMENT, 1
        point = point << 6 | np.int64(text[following] & 0x3F)
    overlong = (length == 3 and point < 0x800) or (length == 4 and point < 0x10000)
    return (REPLACEMENT, 1) if overlong or point >= CODE_POINTS else (point, length)
