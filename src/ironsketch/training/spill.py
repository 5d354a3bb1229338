"""Shuffling more rows than fit in memory, through a temporary file."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from typing import BinaryIO, NamedTuple

import numpy as np

from ironsketch.errors import InputError
from ironsketch.features.matrices import stack, take
from ironsketch.readers.rows import DenseRows, Rows, SparseRows
from ironsketch.training.stream import Window


class _Stored(NamedTuple):
    offset: int
    dtype: np.dtype
    shape: tuple[int, ...]


class Spill:
    """Writes windows to a file, each one shuffled if given a seed, and knows where they lie in it."""

    def __init__(self, file: BinaryIO, windows: Iterable[Window], seed: int | None) -> None:
        self._windows: list[list[_Stored]] = []
        for number, window in enumerate(windows):
            rng = None if seed is None else np.random.default_rng([seed, number, 1])
            order = rng.permutation(len(window.targets)) if rng else slice(None)
            self._windows.append([_write(file, array) for array in (window.targets[order], *take(window.rows, order))])
        self.lengths = np.array([stored[0].shape[0] for stored in self._windows], np.int64)
        self.entries = sum(math.prod(stored[-1].shape) for stored in self._windows)

    def blocks(self, file: BinaryIO, firsts: np.ndarray, stops: np.ndarray) -> list[tuple[Rows, np.ndarray]]:
        """A span of the rows and targets of each window."""
        return [
            (_read_rows(file, stored[1:], first, stop), _read(file, stored[0], first, stop))
            for stored, first, stop in zip(self._windows, firsts.tolist(), stops.tolist(), strict=True)
        ]

    def targets(self, file: BinaryIO, firsts: np.ndarray, stops: np.ndarray) -> Iterator[np.ndarray]:
        """A span of the targets alone, one window at a time."""
        for stored, first, stop in zip(self._windows, firsts.tolist(), stops.tolist(), strict=True):
            yield _read(file, stored[0], first, stop)

    def mixed_windows(self, file: BinaryIO) -> Iterator[Window]:
        """Window j holds the j-th slice of every stored one."""
        count = min(len(self.lengths), int(self.lengths.max()))
        for number in range(count):
            firsts, stops = (slice_starts(self.lengths, end, count) for end in (number, number + 1))
            yield window_of(self.blocks(file, firsts, stops), is_last=number == count - 1)


def slice_starts(lengths: np.ndarray, number: int, count: int) -> np.ndarray:
    """Where slice `number` of `count` starts in windows of these lengths. Their phases spread the rounding."""
    return (number * lengths + np.arange(len(lengths)) % count) // count


def window_of(blocks: list[tuple[Rows, np.ndarray]], *, is_last: bool) -> Window:
    rows, targets = zip(*blocks, strict=True)
    return Window(stack(rows), np.concatenate(targets), is_last)


def _write(file: BinaryIO, array: np.ndarray) -> _Stored:
    stored = _Stored(file.tell(), array.dtype, array.shape)
    file.write(np.ascontiguousarray(array).data)
    return stored


def _read(file: BinaryIO, stored: _Stored, first: int, stop: int) -> np.ndarray:
    array = np.empty((stop - first, *stored.shape[1:]), stored.dtype)
    if array.size:
        file.seek(stored.offset + first * array.strides[0])
        if file.readinto(array.data) != array.nbytes:  # type: ignore[attr-defined]
            raise InputError("The temporary file of shuffled rows was cut short while training ran.")
    return array


def _read_rows(file: BinaryIO, stored: list[_Stored], first: int, stop: int) -> Rows:
    if len(stored) == 1:
        return DenseRows(_read(file, stored[0], first, stop))
    indptr = _read(file, stored[0], first, stop + 1)
    ids, values = (_read(file, part, int(indptr[0]), int(indptr[-1])) for part in stored[1:])
    return SparseRows(indptr - indptr[0], ids, values)
