"""Rows as points in space."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ironsketch.errors import InputError, UnsupportedError
from ironsketch.features.featurizer import Featurizer, number_matrix
from ironsketch.features.fitting import fit_featurizer
from ironsketch.features.inputs import Inputs, Matrix
from ironsketch.features.matrices import row_count
from ironsketch.rbf.space import Space, common_categories, with_factors, with_fills
from ironsketch.readers.rows import Rows
from ironsketch.training.columns import choose_features

_MOST_DENSE_ENTRIES = 2**30


class Placed(NamedTuple):
    X: np.ndarray  # the space's columns, in the units of the input
    features: Featurizer
    space: Space


def points(inputs: Inputs, features: Featurizer | None = None) -> tuple[np.ndarray, Featurizer]:
    """A dense matrix of rows that hold only numbers, and the featurizer that reads it."""
    features = features or fit_featurizer(inputs)
    if features.strings:
        raise UnsupportedError(f"This needs numeric columns, but the column {features.strings[0]!r} holds strings.")
    return _columns(_encoded(inputs, features), features, Space()), features


def numbers_of(inputs: Inputs, features: Featurizer) -> np.ndarray:
    """A dense matrix of the numeric columns alone."""
    if features.strings:
        return number_matrix(features.table(inputs), features.numbers)
    return points(inputs, features)[0]


def place(inputs: Inputs, scale_columns: bool | str = "auto", unlabelled: Inputs | None = None) -> Placed:
    """Choose a space for rows of numbers, categories and gaps. `unlabelled` rows count too, and come last."""
    if scale_columns not in ("auto", True, False):
        raise InputError(f'scale_columns is "auto", True or False, not {scale_columns!r}.')
    features, parts = choose_features(inputs), [inputs] if unlabelled is None else [inputs, unlabelled]
    if any(isinstance(part, Matrix) and np.isnan(part.rows.values.min(initial=0)) for part in parts):
        features = features.with_gaps_kept()
    encoded = [_encoded(part, features) for part in parts]
    space = Space(common_categories(encoded[0], features))
    X = _columns(encoded[0], features, space)
    if unlabelled is not None:
        X = np.concatenate([X, _columns(encoded[1], features, space)])
    if features.keeps_gaps:
        space = with_fills(space, X)
        X = np.where(np.isnan(X), space.fills, X)
    return Placed(X, features, with_factors(space, X, always=scale_columns != "auto") if scale_columns else space)


def _encoded(inputs: Inputs, features: Featurizer) -> Rows:
    if features.texts or features.has_open_ids:
        found = f"the column {features.texts[0]!r} holds text" if features.texts else "the ids are open-ended"
        raise UnsupportedError(f"This needs a fixed set of columns of numbers or categories, but {found}.")
    return features.encode(inputs)


def _columns(rows: Rows, features: Featurizer, space: Space) -> np.ndarray:
    width = len(space.ids(features))
    if row_count(rows) * width > max(_MOST_DENSE_ENTRIES, rows.values.size):
        raise UnsupportedError(f"{row_count(rows):,} rows of {width:,} columns are too many to hold densely.")
    return space.columns(rows, features)
