"""The score that adds up a step function of each number and points for each category."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ironsketch.features.by_column import Cells
from ironsketch.features.featurizer import Featurizer
from ironsketch.features.index import select_features
from ironsketch.features.inputs import Inputs, Matrix
from ironsketch.features.labels import Labels
from ironsketch.features.matrices import row_count, take, to_dense
from ironsketch.model.linear import LinearScore
from ironsketch.model.names import Names
from ironsketch.model.points import Points
from ironsketch.model.score import Score
from ironsketch.model.steps import Steps, add_looked_up, add_points
from ironsketch.model.usage import Usage, usage_of
from ironsketch.model.weights import Weights
from ironsketch.readers.rows import DenseRows, Rows
from ironsketch.threads import map_blocks

_BLOCK = 2**20  # cells that are worth a thread


@dataclass(frozen=True, eq=False)
class AdditiveScore(Score):
    steps: Steps
    points: np.ndarray  # by output and step
    categories: Weights  # and the intercept
    names: Names = field(default_factory=Names)

    @classmethod
    def of_points(cls, features: Featurizer, labels: Labels, points: Points, names: Names) -> AdditiveScore:
        levels = points.step_levels.astype(np.float64)
        return cls(features, labels, points.steps, levels * points.scale, points.categories, names)

    @property
    def intercept(self) -> np.ndarray:
        return self.categories.intercept

    @cached_property
    def linear(self) -> LinearScore:
        """The score of the categories and the intercept alone."""
        return LinearScore(self.features, self.labels, self.categories, self.names)

    @property
    def step_shares(self) -> np.ndarray:
        """The share of the training rows on each step; all 0 if the model does not know them."""
        usage, count = self.names.usage, self.points.shape[1]
        return usage.step_rows / usage.rows if usage.rows and len(usage.step_rows) == count else np.zeros(count)

    def usage_over(self, rows: Rows) -> Usage:
        """How many of up to 65,535 rows are on each step, and have each category."""
        step_rows = np.bincount(self.steps.find(self.numbers(rows)).ravel(), minlength=self.points.shape[1])
        usage = usage_of(rows._replace(values=np.ones(rows.values.shape)))
        usage = usage.only(self.linear.depends_on(usage.ids.astype(np.uint64)))
        return replace(usage, step_rows=step_rows.astype(np.uint16))

    def numbers(self, rows: Rows) -> np.ndarray:
        """The cells of `steps.columns`, by row and column, with NaN in the gaps."""
        columns = self.steps.columns
        return to_dense(select_features(rows, columns), len(columns)).astype(np.float64, copy=False)

    def values(self, rows: Rows) -> np.ndarray:
        sums, columns = np.tile(self.intercept, (row_count(rows), 1)), self.steps.columns

        def add_block(block: slice) -> None:
            part = take(rows, block)
            if isinstance(part, DenseRows):
                add_points(self.steps, self._by_step, part.values, columns.astype(np.int64), 0, sums[block])
            else:
                add_points(self.steps, self._by_step, self.numbers(part), np.arange(len(columns)), 0, sums[block])
            if len(self.categories.own_ids):
                sums[block] += self.linear.weighted_sums(part._replace(values=np.nan_to_num(part.values)))

        map_blocks(add_block, len(sums), _BLOCK // max(len(columns), 1))
        return sums

    def of_inputs(self, inputs: Inputs) -> np.ndarray:
        """A table is scored straight from its columns, and each distinct category is looked up once."""
        if isinstance(inputs, Matrix) or not self.features.types or not inputs.num_rows:
            return super().of_inputs(inputs)
        table, sums = self.features.table(inputs), np.tile(self.intercept, (inputs.num_rows, 1))

        def add_block(block: slice) -> None:
            cells, only = Cells(self.features, table[block]), np.zeros(1, np.int64)
            for place, key in enumerate(self.steps.columns.tolist()):
                add_points(self.steps, self._by_step, cells.number(key)[:, None], only, place, sums[block])
            for column in self.features.categories if len(self.categories.own_ids) else ():
                ids, codes = cells.category(column)
                add_looked_up(np.ascontiguousarray(self.categories.weights(ids).T), codes, sums[block])

        map_blocks(add_block, len(sums), _BLOCK // table.num_columns)
        return sums

    def depends_on(self, ids: np.ndarray) -> np.ndarray:
        return np.isin(ids, self.steps.columns) | self.linear.depends_on(ids)

    @cached_property
    def _by_step(self) -> np.ndarray:
        return np.ascontiguousarray(self.points.T, np.float64)
