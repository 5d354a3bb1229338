"""Categories as small whole numbers, so that exported code needs no tokenizer.

In Python, an unseen category takes another's weight if their hashes are equal, which in a scorecard or compact model of
100 categories befalls one string in 170,000. `NAME_OTHER` never does.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ironsketch.errors import UnsupportedError
from ironsketch.exporting.c_syntax import distinct_names
from ironsketch.model.linear import LinearScore
from ironsketch.sgd.learner import array_bytes

_AS_STRINGS = "Export to a .h file that reads strings."


class Codes(NamedTuple):
    """Code 0 stands for any category without a weight. The others are numbered in one run over all columns."""

    ids: np.ndarray  # rising: the feature id of each code from 1
    by_column: dict[str, dict[str, int]]

    def constants(self) -> list[tuple[str, int, str, str]]:
        """For each category: the end of its name in C, its code, its column and its spelling."""
        listed = [(code, column, cell) for column, codes in self.by_column.items() for cell, code in codes.items()]
        names = distinct_names((f"{column} {cell or 'missing'}" for _, column, cell in listed), longest=100)
        return [(name, *entry) for name, entry in zip(names, listed, strict=True)]


def codes_of(score: LinearScore) -> Codes:
    features, weights = score.features, score.weights
    if features.texts:
        raise UnsupportedError(
            f"Enum values and ONNX take numbers and categories, but the column {features.texts[0]!r} holds text. "
            + _AS_STRINGS
        )
    if weights.sketch is not None and array_bytes(weights.sketch):
        raise UnsupportedError(
            f"A sketch gives every string a weight, so no list of categories is whole. {_AS_STRINGS}"
        )
    ids = np.sort(weights.own_ids.astype(np.uint64))
    ids = ids[(ids >= len(features.numbers)) & score.depends_on(ids)]
    code_of, by_column = {key: at + 1 for at, key in enumerate(ids.tolist())}, {}
    for column in features.categories:
        cells = sorted(score.names.categories.get(column, ()))
        keys = features.category(column).ids(cells).tolist()
        by_column[column] = {cell: code_of.get(key, 0) for cell, key in zip(cells, keys, strict=True)}
    if unnamed := set(code_of.values()).difference(*(codes.values() for codes in by_column.values())):
        raise UnsupportedError(
            f"This model gives a weight to {len(unnamed):,} categories that it has no name for, because they were rare "
            f"or it was saved without names. So they cannot be listed. {_AS_STRINGS}"
        )
    return Codes(ids, by_column)
