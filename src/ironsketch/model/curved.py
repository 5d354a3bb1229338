"""The additive score whose columns may also have monotone terms, as after a logarithm."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ironsketch.features.inputs import Inputs
from ironsketch.model.additive import AdditiveScore
from ironsketch.model.linear import LinearScore
from ironsketch.model.score import Score
from ironsketch.model.steps import Steps
from ironsketch.readers.rows import Rows


class Curves(NamedTuple):
    """What each of some numeric columns adds to a score: a step function, and any number of monotone terms."""

    steps: Steps
    points: np.ndarray  # by output and step
    terms: Callable[[np.ndarray], np.ndarray]  # from cells by row and column, to values by row and term
    owners: np.ndarray  # by term, the place of its column
    weights: np.ndarray  # by output and term
    weight_sizes: np.ndarray  # likewise; they bound rounding
    domain: np.ndarray  # by way and column, the last number on which the predictor does not fail

    @property
    def is_attained(self) -> bool:
        """Whether each column has one part that varies, so that one value is the worst for all its parts."""
        parts = np.bincount(self.owners, minlength=len(self.steps.columns)) + (np.diff(self.steps.starts) > 2)
        return bool((parts <= 1).all())

    def by_column(self, by_term: np.ndarray) -> np.ndarray:
        sums = np.zeros((len(self.steps.columns), len(by_term)))
        np.add.at(sums, self.owners, by_term.T)
        return sums.T

    def added(self, mixture: np.ndarray, values: np.ndarray) -> np.ndarray:
        """By row and column, what the cells add to a combination of the outputs."""
        stepped = (mixture @ self.points)[self.steps.find(values)]
        return stepped + self.by_column(self.terms(values) * (mixture @ self.weights))


@dataclass(frozen=True, eq=False, kw_only=True)
class CurvedScore(AdditiveScore):
    """`steps` and `points` are those of the first of the `curves`."""

    curves: tuple[Curves, ...]  # for rows in the precision that they came in, and then in float64 if that differs
    rest: LinearScore  # of the other features. It predicts for the whole, and bounds its rounding

    @property
    def is_stepped(self) -> bool:
        """Whether `steps` and `points` say everything."""
        return len(self.curves) == 1 and not len(self.curves[0].owners)

    def values(self, rows: Rows) -> np.ndarray:
        curves, cells = self.curves[0], self.numbers(rows)
        stepped = np.column_stack([points[self.steps.find(cells)].sum(axis=1) for points in self.points])
        return self.rest.values(_without_gaps(rows)) + stepped + curves.terms(cells) @ curves.weights.T

    def of_inputs(self, inputs: Inputs) -> np.ndarray:
        return Score.of_inputs(self, inputs)

    def predict(self, inputs: Inputs, values: np.ndarray | None = None) -> np.ndarray:
        return self.rest.predict(inputs)

    def rounding(self, rows: Rows) -> tuple[np.ndarray, float]:
        """As for a linear score."""
        curves, (sizes, share) = self.curves[0], self.rest.rounding(_without_gaps(rows))
        return sizes + np.abs(curves.terms(self.numbers(rows))) @ curves.weight_sizes.T, share


def _without_gaps(rows: Rows) -> Rows:
    return rows._replace(values=np.nan_to_num(rows.values))
