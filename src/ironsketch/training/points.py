"""Rows as points in space."""

from __future__ import annotations

import numpy as np

from ironsketch.errors import UnsupportedError
from ironsketch.features.featurizer import Featurizer
from ironsketch.features.fitting import fit_featurizer
from ironsketch.features.inputs import Inputs
from ironsketch.features.matrices import row_count, to_dense

_MOST_DENSE_ENTRIES = 2**30


def points(inputs: Inputs, features: Featurizer | None = None) -> tuple[np.ndarray, Featurizer]:
    """A dense matrix, and the featurizer that reads it."""
    features = features or fit_featurizer(inputs)
    if features.width is None:
        found = f"the column {features.strings[0]!r} holds strings" if features.strings else "the ids are open-ended"
        raise UnsupportedError(f"This needs a fixed set of numeric columns, but {found}.")
    rows = features.encode(inputs)
    if row_count(rows) * features.width > max(_MOST_DENSE_ENTRIES, rows.values.size):
        raise UnsupportedError(f"{row_count(rows):,} rows of {features.width:,} columns are too many to hold densely.")
    return to_dense(rows, features.width), features
