"""Mixing partitions by blocks, through a folder that all workers share."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from ironsketch.atomic import atomic_file
from ironsketch.data.rows import Rows
from ironsketch.errors import InputError
from ironsketch.features.matrices import stack
from ironsketch.training.spill import Spill
from ironsketch.training.stream import WINDOW_SIZE, Window


class SharedSpill(Spill):
    """One partition's shuffled windows, in a file that any worker can read and that outlives its writer."""

    def __init__(self, path: Path, windows: Iterable[Window], seed: int) -> None:
        if not path.parent.is_dir():
            raise InputError(
                f"The partitions must be mixed by class, and a worker cannot see {path.parent}. Use a folder that all "
                "workers share: scratch= in Python, or the folder of --output."
            )
        with atomic_file(path) as file:
            super().__init__(file, windows, seed)
        del self._file
        self.path = path
        self.lengths = [stored[0].length for stored in self._windows]
        self.entries = sum(stored[-1].length * int(np.prod(stored[-1].row_shape)) for stored in self._windows)

    def blocks(self, spans: np.ndarray) -> list[tuple[Rows, np.ndarray]]:
        """The rows and codes of each window, from `spans[window, 0]` to before `spans[window, 1]`."""
        reader = copy.copy(self)  # a worker's threads share this object
        with self.path.open("rb") as reader._file:
            return [
                (reader._read_rows(stored[1:], *span), reader._read(stored[0], *span))
                for stored, span in zip(self._windows, spans.tolist(), strict=True)
            ]


@dataclass(frozen=True, eq=False)
class Mixture:
    """All partitions, cut anew into pieces that each hold a block of every stored window."""

    spills: list[SharedSpill]
    pieces: int

    @cached_property
    def windows_a_piece(self) -> int:
        size = sum(spill.entries + sum(spill.lengths) for spill in self.spills)
        return -(-size // (WINDOW_SIZE * self.pieces))

    def rows(self) -> list[int]:
        """By piece."""
        cuts = [self._cut(piece * self.windows_a_piece).sum() for piece in range(self.pieces + 1)]
        return np.diff(cuts).tolist()

    def windows(self, piece: int) -> Iterator[Window]:
        spill_ends = np.cumsum([len(spill.lengths) for spill in self.spills])
        for number in range(piece * self.windows_a_piece, (piece + 1) * self.windows_a_piece):
            spans = np.split(np.column_stack([self._cut(number), self._cut(number + 1)]), spill_ends[:-1])
            blocks = [block for spill, own in zip(self.spills, spans, strict=True) for block in spill.blocks(own)]
            rows, codes = zip(*blocks, strict=True)
            if any(map(len, codes)):
                yield Window(stack(rows), np.concatenate(codes), is_last=False)

    def _cut(self, number: int) -> np.ndarray:
        """Where a mixed window starts in each stored one. The phases spread the rounding."""
        lengths, count = np.concatenate([spill.lengths for spill in self.spills]), self.pieces * self.windows_a_piece
        return (number * lengths + np.arange(len(lengths)) % count) // count
