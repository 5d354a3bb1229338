"""Shuffling more rows than fit in memory, through a temporary file."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import BinaryIO, NamedTuple

import numpy as np

from ironsketch.data.rows import DenseRows, Rows, SparseRows
from ironsketch.features.matrices import stack, take
from ironsketch.training.stream import Window


class _Stored(NamedTuple):
    offset: int
    dtype: np.dtype
    row_shape: tuple[int, ...]
    length: int


class Spill:
    """Stores each window shuffled. Window j of the result is the j-th slice of every stored one."""

    def __init__(self, file: BinaryIO, windows: Iterable[Window], seed: int) -> None:
        self._file = file
        self._windows: list[list[_Stored]] = []
        for number, window in enumerate(windows):
            order = np.random.default_rng([seed, number, 1]).permutation(len(window.arrivals))
            self._windows.append([self._write(array) for array in (window.arrivals[order], *take(window.rows, order))])

    def windows(self) -> Iterator[Window]:
        count = min(len(self._windows), max(stored[0].length for stored in self._windows))
        for number in range(count):
            pieces = []
            for phase, stored in enumerate(self._windows):  # the phase spreads the rounding over the slices
                first, stop = ((end * stored[0].length + phase % count) // count for end in (number, number + 1))
                pieces.append((self._read_rows(stored[1:], first, stop), self._read(stored[0], first, stop)))
            rows, arrivals = zip(*pieces, strict=True)
            yield Window(stack(rows), np.concatenate(arrivals), number == count - 1)

    def _write(self, array: np.ndarray) -> _Stored:
        stored = _Stored(self._file.tell(), array.dtype, array.shape[1:], len(array))
        self._file.write(np.ascontiguousarray(array).data)
        return stored

    def _read(self, stored: _Stored, first: int, stop: int) -> np.ndarray:
        array = np.empty((stop - first, *stored.row_shape), stored.dtype)
        if array.size:
            self._file.seek(stored.offset + first * array.strides[0])
            self._file.readinto(array.data)  # type: ignore[attr-defined]
        return array

    def _read_rows(self, stored: list[_Stored], first: int, stop: int) -> Rows:
        if len(stored) == 1:
            return DenseRows(self._read(stored[0], first, stop))
        indptr = self._read(stored[0], first, stop + 1)
        ids, values = (self._read(part, int(indptr[0]), int(indptr[-1])) for part in stored[1:])
        return SparseRows(indptr - indptr[0], ids, values)
