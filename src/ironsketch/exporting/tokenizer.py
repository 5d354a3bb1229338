"""The frozen Unicode tables, packed small for C. templates/folding.h.j2 reads them."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ironsketch.features.repertoire import (
    UNKNOWN_LETTER,
    all_folds,
    edges_of,
    flags_of,
    known_points,
    plain_stand_ins,
    stand_ins,
)
from ironsketch.features.unicode import FOLD_APPEARANCE, alphabet, folding_table, frozen_table

MOST_PARTS = 20  # one character folds to fewer points than this
_RUNS_A_BLOCK, _LONGEST_SPAN = 32, 1023


class Member(NamedTuple):
    """An array in a header's one constant struct."""

    name: str
    values: np.ndarray
    comment: str


@functools.lru_cache(8)
def unicode_members(folding: int, repertoire: tuple[int, ...]) -> tuple[Member, ...]:
    classes = {"word": alphabet(folding).folds != 0}
    if folding != FOLD_APPEARANCE:
        runs = [[point, 0, 1, 0, *folded] for point, *folded in frozen_table()["folds"]]
        return (*_folds(runs), _edges("word", classes["word"]))
    table = folding_table()
    classes |= {name: flags_of(table[name]) for name in ("marks", "latin", "greek_or_cyrillic")}
    runs = table["runs"]
    if repertoire:
        is_known = known_points(repertoire)
        runs, is_dropped = _folds_within(repertoire, is_known)
        whole = ["word"] if is_known[UNKNOWN_LETTER] else []
        classes = {name: flags if name in whole else flags & is_known for name, flags in classes.items()}
        classes |= {"known": is_known, "dropped": is_dropped}
    twins = Member("lookalikes", np.array(table["lookalikes"], np.uint16).ravel(), "each, as Latin, and in lower case")
    return (*_folds(runs), twins, *(_edges(name, flags) for name, flags in classes.items()))


def _folds_within(repertoire: tuple[int, ...], is_known: np.ndarray) -> tuple[list[list[int]], np.ndarray]:
    """The runs that a model needs, and which characters it drops. The code gives others their plain stand-ins."""
    folds, read, plain = all_folds(), stand_ins(repertoire), plain_stand_ins(is_known)
    is_dropped, needed = np.isin(read, [point for point, parts in folds.items() if not parts]), {}
    for point in folds:
        parts = folds.get(stand_in := int(read[point]), (stand_in,))
        if parts and parts != (plain[point],):
            needed[point] = parts
    return fold_runs(needed), is_dropped


def fold_runs(folds: Mapping[int, Sequence[int]]) -> list[list[int]]:
    """[first, span, stride, moving, *points]: the point at place `moving` rises with the character."""
    found: list[list[int]] = []
    for point, points in sorted(folds.items()):
        first, span, stride, moving, *start = found[-1] if found else (-9, 0, 1, 0)
        offset = point - first
        is_next = offset - span in ((stride,) if span else (1, 2)) and offset <= _LONGEST_SPAN
        for place in () if not is_next else [moving] if span else range(len(start) + 1):
            if list(points) == [old + offset * (at == place) for at, old in enumerate(start)]:
                found[-1][1:4] = offset, offset - span, place
                break
        else:
            found.append([point, 0, 1, 0, *points])
    return found


def _edges(name: str, flags: np.ndarray) -> Member:
    gaps = np.diff(edges_of(flags) or [0, 0], prepend=0).tolist()  # C has no empty arrays
    return Member(f"{name}_edges", _varints(gaps), "the gaps between the points where the class starts and stops")


def _folds(runs: Sequence[Sequence[int]]) -> list[Member]:
    """The runs in blocks, so that a search reads only one."""
    blocks = [runs[start : start + _RUNS_A_BLOCK] for start in range(0, len(runs), _RUNS_A_BLOCK)]
    packed = []
    for block in blocks:
        numbers, last = [], block[0][0]
        for first, span, stride, moving, *points in block:
            numbers += [first - last, 2 * span + stride - 1, moving * MOST_PARTS + len(points), *points]
            last = first
        packed.append(_varints(numbers))
    return [
        Member("fold_firsts", np.array([block[0][0] for block in blocks], np.uint32), "each block's first character"),
        Member("fold_starts", np.cumsum([0, *map(len, packed)]).astype(np.uint16), "where each block starts"),
        Member("folds", np.concatenate(packed), "runs that fold alike: gap, span and stride, shape, folded points"),
    ]


def _varints(numbers: Iterable[int]) -> np.ndarray:
    """Seven bits a byte, lowest first; the top bit says that more follow."""
    packed = []
    for number in numbers:
        while number >= 0x80:
            packed.append(number & 0x7F | 0x80)
            number >>= 7
        packed.append(number)
    return np.array(packed, np.uint8)
