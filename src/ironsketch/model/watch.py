"""Noticing a column that has stopped telling the model anything, as when a feed breaks or changes its codes.

Predicting ten or more rows gives a `DataWarning` if a column is empty in all of them, or holds no category that
training saw.
"""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING

import numpy as np

from ironsketch.errors import DataWarning
from ironsketch.features.featurizer import Featurizer
from ironsketch.features.inputs import Inputs, Matrix
from ironsketch.features.matrices import to_sparse
from ironsketch.model.model import Model
from ironsketch.readers.column_names import listed

if TYPE_CHECKING:
    import pyarrow as pa

_FEWEST_ROWS = 10  # a few rows may all lack a cell by chance


class ColumnWatch:
    """Sees the rows to predict, batch by batch. A column is cleared by its first cell that the model can use."""

    def __init__(self, model: Model) -> None:
        self._features, self._names, self._rows = model.features, model.names, 0
        self._missing = list(model.features.types)
        self._lacks_ids = not model.features.types and len(model.names.ids) > 0
        # Where training saw categories that have no name here, an unknown one proves nothing.
        self._unseen = [column for column in model.names.categories if column not in model.names.unlisted]

    def see(self, inputs: Inputs) -> Inputs:
        """Return the rows to encode, which spares converting their columns twice."""
        features = self._features
        if self._lacks_ids:  # as when a table is given to a model of Vowpal Wabbit's features
            rows = to_sparse(features.encode(inputs))
            self._rows += len(rows.indptr) - 1
            self._lacks_ids = not any(np.isin(ids, self._names.ids).any() for ids in (rows.ids[:1000], rows.ids))
        if isinstance(inputs, Matrix) or not (self._missing or self._unseen):
            return inputs
        table = features.table(inputs)
        self._rows += table.num_rows
        self._missing = [column for column in self._missing if self._is_missing(column, table[column])]
        self._unseen = [column for column in self._unseen if self._is_unseen(features, column, table[column])]
        return table

    def warn(self) -> None:
        if self._lacks_ids and self._rows >= _FEWEST_ROWS:
            message = f"None of the {self._rows:,} rows has any of the model's main features. Is this the right file?"
            warnings.warn(message, DataWarning, stacklevel=2)
        unseen = [column for column in self._unseen if column not in self._missing]
        for columns, fault in (self._missing, "is empty"), (unseen, "has no category that training saw"):
            if columns and self._rows >= _FEWEST_ROWS:
                message = (
                    f"In all {self._rows:,} rows, the column {listed(columns)} {fault}, so predictions may be poor."
                )
                warnings.warn(message, DataWarning, stacklevel=2)

    def _is_missing(self, column: str, cells: pa.ChunkedArray) -> bool:
        if "" in self._names.categories.get(column, ()):  # a gap is one of its categories
            return False
        if cells.null_count == len(cells):
            return True
        return str(cells.type) == "string" and not cells[0].as_py() and not any(cells.unique().to_pylist())

    def _is_unseen(self, features: Featurizer, column: str, cells: pa.ChunkedArray) -> bool:
        known = self._names.categories[column]
        if len(cells) and (cells[0].as_py() or "") in known:
            return False
        known_ids = np.r_[features.category(column).ids(known), self._names.weightless]
        found = [cell or "" for cell in cells.unique().to_pylist()]
        return not np.isin(features.category(column).ids(found), known_ids).any()


def watched(model: Model, inputs: Inputs) -> Inputs:
    """The rows of one call to predict, after a warning for any column that is of no use in all of them."""
    if isinstance(inputs, Matrix) or inputs.num_rows < _FEWEST_ROWS:
        return inputs
    watch = ColumnWatch(model)
    inputs = watch.see(inputs)
    watch.warn()
    return inputs
