"""Reading files for the models that train in memory."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ironsketch.errors import UnsupportedError
from ironsketch.features.inputs import Inputs, Matrix, check_inputs, take_inputs
from ironsketch.features.labelled import LabelledRows, rows_for_testing
from ironsketch.features.labels import Labels
from ironsketch.readers.batch import LabelColumn
from ironsketch.readers.dataset import Dataset
from ironsketch.readers.options import ReadOptions
from ironsketch.readers.rows import SparseRows
from ironsketch.training.label_checks import check_classes
from ironsketch.training.reservoir import Reservoir
from ironsketch.training.stream import Stream

MOST_ROWS = 2**18
MOST_ENTRIES = 2**26
_MOST_DENSE_WIDTH = 2**16


@dataclass(frozen=True, eq=False, kw_only=True)
class Sample(LabelledRows):
    total: int  # the rows in the whole data

    def refuse_weights(self, job: str) -> None:
        if self.weights is not None:
            raise UnsupportedError(f"These rows have importance weights, which {job} cannot use. Remove them.")


def read_sample(
    dataset: Dataset, labels: Labels | None = None, *, most_rows: int = MOST_ROWS, most_entries: int = MOST_ENTRIES
) -> Sample:
    """All the rows if they fit the limits; else a uniform sample. Held-out files take the training file's `labels`."""
    sample = _sample_of(*_sampled(dataset, most_rows, most_entries), labels)
    if labels is None:
        check_classes(sample.labels, np.bincount(sample.codes))
    return sample


def read_start(dataset: Dataset, rows: int) -> Sample | None:
    """The first rows, which the dataset's next pass still gets. None if they hold one class only."""
    stream, reservoir = Stream(dataset), Reservoir(rows, MOST_ENTRIES)
    for inputs, targets in map(stream.checked, dataset.first_batches(rows)):
        part = slice(0, rows - reservoir.seen)  # so that the size of the batches does not matter
        reservoir.offer(take_inputs(inputs, part), targets["arrival"][part], weights=targets["weight"][part])
    return _sample_of(stream, reservoir) if len(stream.spellings) > 1 else None


def _sample_of(stream: Stream, reservoir: Reservoir, labels: Labels | None = None) -> Sample:
    (inputs, arrivals), labels = reservoir.sample(), labels or stream.labels()
    codes = labels.codes_of(stream.spellings)[arrivals]
    weights = reservoir.weights()
    return Sample(inputs, labels, codes, None if (weights == 1).all() else weights, total=reservoir.seen)


def read_test_sample(dataset: Dataset, labels: Labels) -> LabelledRows:
    """As `read_sample`, for rows that may have labels that training never saw."""
    stream, reservoir = _sampled(dataset, MOST_ROWS, MOST_ENTRIES)
    inputs, arrivals = reservoir.sample()
    return rows_for_testing(inputs, labels, LabelColumn(arrivals, list(stream.spellings)))


def _sampled(dataset: Dataset, most_rows: int, most_entries: int) -> tuple[Stream, Reservoir]:
    stream, reservoir = Stream(dataset), Reservoir(most_rows, most_entries)
    for inputs, targets in stream.batches():
        reservoir.offer(inputs, targets["arrival"], weights=targets["weight"])
    return stream, reservoir


def read_pair(train: Path, test: Path, reading: ReadOptions) -> list[tuple[Inputs, np.ndarray]]:
    """`(X, y)` for all the rows of each file, with the same fixed columns and the first one's labels."""
    first = Dataset([train], reading)
    datasets = first, Dataset([test], replace(reading, layout=first.layout))
    samples = [read_sample(dataset, most_rows=2**62, most_entries=2**62) for dataset in datasets]
    labels, inputs = samples[0].labels, with_fixed_widths([sample.inputs for sample in samples])
    return [(X, labels.values[labels.codes(sample.y)]) for X, sample in zip(inputs, samples, strict=True)]


def read_unlabelled(dataset: Dataset) -> Inputs:
    reservoir = Reservoir(MOST_ROWS, MOST_ENTRIES)
    for batch in dataset.batches():
        reservoir.offer(check_inputs(batch.X))
    return reservoir.sample()[0]


def with_fixed_widths(parts: list[Inputs]) -> list[Inputs]:
    """Give LIBSVM rows a column for every id up to the largest in any part. Other inputs stay as they are."""
    open_ended = [part.rows for part in parts if isinstance(part, Matrix) and isinstance(part.rows, SparseRows)]
    width = max((int(rows.ids.max(initial=0)) + 1 for rows in open_ended), default=0)
    if width > _MOST_DENSE_WIDTH:
        raise UnsupportedError(f"This needs a fixed set of columns, and the feature ids go up to {width - 1:,}.")
    return [part._replace(width=part.width or width) if isinstance(part, Matrix) else part for part in parts]
