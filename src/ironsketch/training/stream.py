"""A data set's batches as windows of encoded rows, the same however the files are laid out."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ironsketch.features.featurizer import FIRST_ROWS
from ironsketch.features.inputs import Inputs, check_inputs, input_count
from ironsketch.features.labels import Labels, meaning
from ironsketch.features.matrices import indptr_of, row_count, row_lengths, stack, take
from ironsketch.readers.batch import Batch, LabelColumn
from ironsketch.readers.dataset import Dataset
from ironsketch.readers.rows import Rows, SparseRows
from ironsketch.readers.spare import Spare
from ironsketch.training.reservoir import join_inputs

WINDOW_SIZE = 2_500_000  # entries; a row counts for a few more than it holds
_ROW_OVERHEAD = 8
_MOST_FIRST_BYTES = 2**26
_TARGET = np.dtype([("arrival", np.int32), ("weight", np.float64)], align=True)


def targets_of(arrivals: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """Each row's label and weight in one array, so that they are cut, shuffled and stored together."""
    targets = np.zeros(len(arrivals), _TARGET)
    targets["arrival"], targets["weight"] = arrivals, 1.0 if weights is None else weights
    return targets


class Window(NamedTuple):
    rows: Rows
    targets: np.ndarray
    is_last: bool

    @property
    def arrivals(self) -> np.ndarray:
        """Each row's label, numbered in order of first appearance."""
        return self.targets["arrival"]

    @property
    def weights(self) -> np.ndarray:
        return self.targets["weight"]


class Stream:
    """Reads a data set any number of times, and numbers its labels as they come."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        self.spellings: list[str] = []  # the first of each label
        self.all_spellings: set[str] = set()
        self._arrivals: dict[Any, int] = {}
        self._begun: Iterator[tuple[Inputs, np.ndarray]] | None = None

    def first_rows(self) -> Inputs:
        """The rows that a featurizer is frozen from. They are not lost to the next pass, even from a pipe."""
        batches, head = self.batches(), []
        for batch in batches:
            head.append(batch)
            tables = [inputs for inputs, _ in head if not isinstance(inputs, tuple)]
            if (
                not tables
                or sum(map(input_count, tables)) >= FIRST_ROWS
                or sum(table.nbytes for table in tables) > _MOST_FIRST_BYTES
            ):
                break
        self._begun = itertools.chain(_drain(head), batches)
        return join_inputs([inputs for inputs, _ in head])

    def batches(self) -> Iterator[tuple[Inputs, np.ndarray]]:
        """The inputs and targets of one pass."""
        begun, self._begun = self._begun, None
        return begun or map(self.checked, self.dataset.batches())

    def labels(self, arrivals: Iterable[int] | None = None) -> Labels:
        """The classes among some arrivals, or among all labels so far."""
        return Labels.of_spellings(
            list(self.spellings) if arrivals is None else [self.spellings[at] for at in arrivals]
        )

    def checked(self, batch: Batch) -> tuple[Inputs, np.ndarray]:
        assert isinstance(batch.labels, LabelColumn)
        self.all_spellings.update(batch.labels.spellings)
        for spelling in batch.labels.spellings:
            if self._arrivals.setdefault(meaning(spelling), len(self.spellings)) == len(self.spellings):
                self.spellings.append(spelling)
        numbers = np.array([self._arrivals[meaning(spelling)] for spelling in batch.labels.spellings], np.int32)
        return check_inputs(batch.X), targets_of(numbers[batch.labels.codes], batch.labels.weights)


def _drain(items: list[Any]) -> Iterator[Any]:
    while items:
        yield items.pop(0)


def windows(
    batches: Iterable[tuple[Inputs, np.ndarray]], encode: Callable[[Inputs], Iterable[Rows]]
) -> Iterator[Window]:
    """Cut where the entries reach the window size. A short tail joins the window before it."""
    spare = Spare(2)
    piles = [_Pile(spare)]  # a full one waits until the rows after it are more than a tail
    for rows, targets in _encoded(batches, encode):
        while len(targets):
            if piles[-1].size >= WINDOW_SIZE:
                piles.append(_Pile(spare))
            taken = piles[-1].add(rows, targets)
            rows, targets = take(rows, slice(taken, None)), targets[taken:]
            if len(piles) > 1 and piles[0].size + piles[1].size > 1.25 * WINDOW_SIZE:
                yield _joined([piles.pop(0)], is_last=False)
    yield _joined(piles, is_last=True)


def _encoded(
    batches: Iterable[tuple[Inputs, np.ndarray]], encode: Callable[[Inputs], Iterable[Rows]]
) -> Iterator[tuple[Rows, np.ndarray]]:
    for inputs, targets in batches:
        for rows in encode(inputs):
            yield rows, targets[: row_count(rows)]
            targets = targets[row_count(rows) :]


class _Pile:
    """A window that is being filled.

    Sparse rows are copied in as they come, while they are in the processor's cache, which also frees their batch.
    """

    def __init__(self, spare: Spare) -> None:
        self.size, self._spare = 0, spare
        self.targets: list[np.ndarray] = []
        self._parts: list[Rows] = []
        self._lengths: list[np.ndarray] = []  # of the rows in `_ids` and `_values`, which come before `_parts`
        self._ids = self._values = np.empty(0)
        self._entries = 0

    def add(self, rows: Rows, targets: np.ndarray) -> int:
        """Take the first rows, up to the one that fills the window, and say how many."""
        lengths = row_lengths(rows)
        sizes = self.size + np.cumsum(lengths + _ROW_OVERHEAD)
        count = min(int(np.searchsorted(sizes, WINDOW_SIZE)) + 1, len(sizes))
        rows = take(rows, slice(count))
        if isinstance(rows, SparseRows) and not self.size:
            self._ids, self._values = self._spare.entries(WINDOW_SIZE * 9 // 8, rows.ids.dtype, rows.values.dtype)
        if isinstance(rows, SparseRows) and self._has_room_for(rows):
            start, self._entries = self._entries, self._entries + len(rows.ids)
            self._ids[start : self._entries], self._values[start : self._entries] = rows.ids, rows.values
            self._lengths.append(lengths[:count])
        else:
            self._parts.append(rows)
        self.size = int(sizes[count - 1])
        self.targets.append(targets[:count])
        return count

    def parts(self) -> list[Rows]:
        if not self._lengths:
            return self._parts
        indptr = indptr_of(np.concatenate(self._lengths))
        return [SparseRows(indptr, self._ids[: self._entries], self._values[: self._entries]), *self._parts]

    def _has_room_for(self, rows: SparseRows) -> bool:
        is_alike = (rows.ids.dtype, rows.values.dtype) == (self._ids.dtype, self._values.dtype)
        return is_alike and not self._parts and self._entries + len(rows.ids) <= len(self._ids)


def _joined(piles: list[_Pile], *, is_last: bool) -> Window:
    rows = stack([part for pile in piles for part in pile.parts()])
    window = Window(rows, np.concatenate([part for pile in piles for part in pile.targets]), is_last)
    piles.clear()
    return window
