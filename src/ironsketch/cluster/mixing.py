"""Mixing partitions by blocks, through a folder that all workers share."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from ironsketch.atomic import atomic_file
from ironsketch.errors import InputError
from ironsketch.training.spill import Spill, slice_starts, window_of
from ironsketch.training.stream import WINDOW_SIZE, Window


class SharedSpill(Spill):
    """One partition's shuffled windows, in a file that any worker can read and that outlives its writer."""

    def __init__(self, path: Path, windows: Iterable[Window], seed: int) -> None:
        if not path.parent.is_dir():
            raise InputError(
                f"The partitions must be mixed by class, and a worker cannot see {path.parent}. Use a folder that all "
                "workers share: scratch= in Python, or the folder of --output."
            )
        self.path = path
        with atomic_file(path, None) as file:
            super().__init__(file, windows, seed)


@dataclass(frozen=True, eq=False)
class Mixture:
    """All partitions, cut anew into pieces that each hold a block of every stored window."""

    spills: list[SharedSpill]
    pieces: int

    @cached_property
    def windows_a_piece(self) -> int:
        size = sum(spill.entries + int(spill.lengths.sum()) for spill in self.spills)
        return -(-size // (WINDOW_SIZE * self.pieces))

    def rows(self) -> list[int]:
        """By piece."""
        cuts = [self._cut(piece * self.windows_a_piece).sum() for piece in range(self.pieces + 1)]
        return np.diff(cuts).tolist()

    def windows(self, piece: int) -> Iterator[Window]:
        spill_ends = np.cumsum([len(spill.lengths) for spill in self.spills])
        for number in range(piece * self.windows_a_piece, (piece + 1) * self.windows_a_piece):
            firsts, stops = (np.split(self._cut(end), spill_ends[:-1]) for end in (number, number + 1))
            blocks = []
            for spill, *span in zip(self.spills, firsts, stops, strict=True):
                with spill.path.open("rb") as file:
                    blocks += spill.blocks(file, *span)
            if len((window := window_of(blocks, is_last=False)).arrivals):
                yield window

    def _cut(self, number: int) -> np.ndarray:
        """Where a mixed window starts in each stored one."""
        lengths = np.concatenate([spill.lengths for spill in self.spills])
        return slice_starts(lengths, number, self.pieces * self.windows_a_piece)
