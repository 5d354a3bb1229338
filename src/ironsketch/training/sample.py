"""Reading files for the models that train in memory."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ironsketch.data.dataset import Dataset
from ironsketch.data.rows import DenseRows, SparseRows
from ironsketch.errors import UnsupportedError
from ironsketch.features.inputs import Checked, Matrix, input_count
from ironsketch.features.labels import Labels
from ironsketch.features.matrices import to_dense
from ironsketch.training.reservoir import Reservoir
from ironsketch.training.stream import Stream

MOST_ROWS = 2**18
MOST_ENTRIES = 2**26
_MOST_DENSE_WIDTH = 2**16


class Sample(NamedTuple):
    inputs: Checked
    labels: Labels
    codes: np.ndarray
    total: int  # the rows in the whole data


def read_sample(dataset: Dataset, *, most_rows: int = MOST_ROWS, most_entries: int = MOST_ENTRIES) -> Sample:
    """All the rows if they fit the limits; else a uniform sample."""
    stream, reservoir = Stream(dataset), Reservoir(most_rows, most_entries)
    for inputs, arrivals in stream.batches():
        reservoir.offer(inputs, arrivals)
    (inputs, arrivals), labels = reservoir.sample(), stream.labels()
    return Sample(inputs, labels, labels.positions(stream.spellings)[arrivals], reservoir.seen)


def with_fixed_width(inputs: Checked) -> Checked:
    """LIBSVM rows as a dense matrix with a column for every id up to the largest; other inputs as they are."""
    if not isinstance(inputs, Matrix) or inputs.width is not None:
        return inputs
    assert isinstance(inputs.rows, SparseRows)
    width = int(inputs.rows.ids.max(initial=0)) + 1
    if width > _MOST_DENSE_WIDTH or width * input_count(inputs) > 8 * MOST_ENTRIES:
        raise UnsupportedError(f"This needs a fixed set of columns, and the feature ids go up to {width - 1:,}.")
    return Matrix(DenseRows(to_dense(inputs.rows, width)), width)
