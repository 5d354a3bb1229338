"""A data set's batches as windows of encoded rows, the same however the files are laid out."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ironsketch.features.featurizer import FIRST_ROWS
from ironsketch.features.inputs import Inputs, check_inputs, input_count
from ironsketch.features.labels import Labels, meaning
from ironsketch.features.matrices import row_lengths, stack, take
from ironsketch.readers.batch import Batch, LabelColumn
from ironsketch.readers.dataset import Dataset
from ironsketch.readers.rows import Rows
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


def windows(batches: Iterable[tuple[Inputs, np.ndarray]], encode: Callable[[Inputs], Rows]) -> Iterator[Window]:
    """Cut where the entries reach the window size. A short tail joins the window before it."""
    held: list[tuple[Rows, np.ndarray, np.ndarray]] = []  # rows, their targets, and their running size
    for inputs, targets in batches:
        rows = encode(inputs)
        held.append((rows, targets, np.cumsum(row_lengths(rows) + _ROW_OVERHEAD)))
        while (size := sum(ends[-1] for _, _, ends in held)) > 1.25 * WINDOW_SIZE:
            taken, room = [], WINDOW_SIZE
            while held[0][2][-1] < room:
                room -= held[0][2][-1]
                taken.append(held.pop(0))
            rows, targets, ends = held[0]
            count = int(np.searchsorted(ends, room)) + 1
            if size - (WINDOW_SIZE - room) - ends[count - 1] <= 0:  # one long row is all that is left
                held = taken + held
                break
            taken.append((take(rows, slice(count)), targets[:count], ends))
            rest = take(rows, slice(count, None)), targets[count:], ends[count:] - ends[count - 1]
            held = [rest] * (count < len(ends)) + held[1:]
            yield _joined(taken, is_last=False)
    yield _joined(held, is_last=True)


def _joined(parts: list[tuple[Rows, np.ndarray, np.ndarray]], *, is_last: bool) -> Window:
    window = Window(stack([rows for rows, _, _ in parts]), np.concatenate([each for _, each, _ in parts]), is_last)
    parts.clear()
    return window
