"""The frozen Unicode tables, packed small for C. templates/folding.h.j2 reads them."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ironsketch.features.unicode import FOLD_APPEARANCE, alphabet, folding_table, frozen_table

MOST_PARTS = 20  # one character folds to fewer points than this
_RUNS_A_BLOCK = 32


class Member(NamedTuple):
    """An array in a header's one constant struct."""

    name: str
    values: np.ndarray
    comment: str


@functools.cache
def unicode_members(folding: int) -> tuple[Member, ...]:
    word_edges = np.flatnonzero(np.diff(alphabet(folding).folds != 0, prepend=False, append=False))
    members = [_edges("word", word_edges.tolist())]
    if folding != FOLD_APPEARANCE:
        return (*_folds([[point, 0, 1, 0, *folded] for point, *folded in frozen_table()["folds"]]), *members)
    table = folding_table()
    for name in ("marks", "latin", "greek_or_cyrillic"):
        members.append(_edges(name, [edge for first, last in table[name] for edge in (first, last + 1)]))
    twins = Member("lookalikes", np.array(table["lookalikes"], np.uint16).ravel(), "each, as Latin, and in lower case")
    return (*_folds(table["runs"]), twins, *members)


def _edges(name: str, edges: list[int]) -> Member:
    gaps = np.diff(edges, prepend=0).tolist()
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
