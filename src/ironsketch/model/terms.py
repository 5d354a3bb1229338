"""A score as a sum of one term for each feature, and what each term typically is.

Training is free to move a constant between a column and the intercept, so a term means something only beside its mean
over the training rows: a year's weight times 2020 says nothing about the row.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import singledispatch
from typing import NamedTuple

import numpy as np

from ironsketch.errors import UnsupportedError
from ironsketch.model.additive import AdditiveScore
from ironsketch.model.linear import LinearScore
from ironsketch.model.score import Score


class Terms(NamedTuple):
    columns: np.ndarray  # the ids of the numbers that are measured from their typical term, and so count even at 0
    added_by: Callable[
        [np.ndarray, np.ndarray], np.ndarray
    ]  # their terms, given their cells and an output for each row
    typical: np.ndarray  # by output and column
    linear: LinearScore  # weighs every other feature

    def typical_category(self, column: str) -> np.ndarray:
        """By output, the mean weight of a column's category."""
        names = self.linear.names
        ids = np.unique(self.linear.features.category(column).ids(names.categories.get(column, ())))
        return self.linear.weights.weights(ids) @ names.usage.of_ids(ids)[0]


@singledispatch
def terms_of(score: Score) -> Terms:
    raise UnsupportedError("Only linear models and scorecards have a score that splits among the features.")


@terms_of.register
def _linear_terms(score: LinearScore) -> Terms:
    usage, features = score.names.usage, score.features
    is_number = usage.ids.astype(np.uint64) < np.uint64(len(features.numbers) if features.types else 2**63)
    # Where 0 is an ordinary value, as for a count or a pixel, it adds nothing. So no absent feature is ever listed.
    centred = usage.only(is_number & (np.abs(usage.means) > usage.spreads))
    weights = score.weights.weights(ids := centred.ids.astype(np.uint64))
    return Terms(ids, lambda cells, outputs: cells * weights[outputs], weights * centred.means, score)


@terms_of.register
def _additive_terms(score: AdditiveScore) -> Terms:
    def added_by(cells: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        return score.points[outputs[:, None], score.steps.find(cells)]

    typical = np.zeros((len(score.points), len(score.steps.columns)))
    if typical.size:
        typical = np.add.reduceat(score.points * score.step_shares, score.steps.starts[:-1], axis=1)
    return Terms(score.steps.columns, added_by, typical, score.linear)
