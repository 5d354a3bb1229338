"""The frozen Unicode table, packed small for C. templates/tokenizer.h.j2 reads it."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ironsketch.features.unicode import alphabet, frozen_table


class PackedUnicode(NamedTuple):
    edges: np.ndarray  # the gaps between the points at which word characters start and stop
    folds: np.ndarray  # for each run: the gap from the last run's start, span, stride, length, and the folded points


@dataclass
class _Run:
    """Evenly spaced points that fold alike: each one's first folded point is as far on as the point itself."""

    first: int
    folded: list[int]
    span: int = 0
    stride: int = 1

    def extend(self, point: int, folded: list[int]) -> bool:
        offset = point - self.first
        stride = offset - self.span
        if folded != [self.folded[0] + offset, *self.folded[1:]] or stride > 2 or (self.span and stride != self.stride):
            return False
        self.span, self.stride = offset, stride
        return True


@functools.cache
def packed_unicode() -> PackedUnicode:
    edges = np.flatnonzero(np.diff(alphabet().folds != 0, prepend=False, append=False))
    runs: list[_Run] = []
    for point, *folded in sorted(frozen_table()["folds"]):
        if not (runs and runs[-1].extend(point, folded)):
            runs.append(_Run(point, folded))
    gaps = np.diff([run.first for run in runs], prepend=0).tolist()
    records = [(gap, run.span, run.stride, len(run.folded), *run.folded) for gap, run in zip(gaps, runs, strict=True)]
    return PackedUnicode(
        _varints(np.diff(edges, prepend=0).tolist()), _varints(number for record in records for number in record)
    )


def _varints(numbers: Iterable[int]) -> np.ndarray:
    """Seven bits a byte, lowest first; the top bit says that more follow."""
    packed = []
    for number in numbers:
        while number >= 0x80:
            packed.append(number & 0x7F | 0x80)
            number >>= 7
        packed.append(number)
    return np.array(packed, np.uint8)
