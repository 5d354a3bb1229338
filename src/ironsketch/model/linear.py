"""The score `w.x + b`, to which every linear model reduces."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ironsketch.data.rows import DenseRows, Rows, SparseRows
from ironsketch.errors import InputError, UnsupportedError
from ironsketch.features.featurizer import Featurizer, Tabular, number_count
from ironsketch.features.inputs import Checked
from ironsketch.features.labels import Labels
from ironsketch.features.matrices import row_count, row_lengths, rows_per_block, take
from ironsketch.jit import inline, kernel
from ironsketch.learn.vector import dot
from ironsketch.model.names import Names
from ironsketch.model.weights import Weights
from ironsketch.threads import map_blocks

MOST_LISTED_WEIGHTS = 2**27


class Feature(NamedTuple):
    name: str
    weight: float


@dataclass(frozen=True, eq=False)
class LinearScore:
    features: Featurizer
    labels: Labels
    weights: Weights
    names: Names = field(default_factory=Names)

    @cached_property
    def intercept(self) -> np.ndarray:
        return self.weights.intercept

    @cached_property
    def coef(self) -> np.ndarray:
        """The weights of a fixed set of columns, by output and column."""
        width = self.features.width
        if width is None or width * self.labels.outputs > MOST_LISTED_WEIGHTS:
            raise UnsupportedError("This model has too many features to list, or open-ended ones; use top_features.")
        return self.weights.weights(np.arange(width, dtype=np.uint64))

    def values(self, rows: Rows) -> np.ndarray:
        """The scores, by row and output."""
        scores = self.weighted_sums(rows) + self.intercept
        if not np.isfinite(scores).all():
            raise InputError("X holds values so large that the score overflows.")
        return scores

    def weighted_sums(self, rows: Rows, *, absolute: bool = False) -> np.ndarray:
        """`w.x`, or with `absolute` the `|w|.|x|` that bounds its rounding error."""
        sums, width = np.empty((row_count(rows), self.labels.outputs)), self.features.width
        coef = None
        if width is not None and (width <= max(rows.values.size, 2**16) or "coef" in vars(self)):
            coef = self.coef
        elif isinstance(rows, DenseRows):
            coef = self.weights.weights(np.arange(rows.values.shape[1], dtype=np.uint64))

        def add_up(block: slice) -> None:
            part = take(rows, block)
            if coef is not None:
                _add_up(part, coef, absolute, sums[block])
            elif isinstance(part, SparseRows):  # one weight is looked up for each entry
                numbered = part._replace(ids=np.arange(len(part.ids), dtype=np.uint32))
                _add_up(numbered, self.weights.weights(part.ids), absolute, sums[block])

        entries = 2**18 // self.labels.outputs if coef is None else 2**22 // min(self.labels.outputs, 4)
        map_blocks(add_up, len(sums), rows_per_block(rows, entries))
        return sums

    def rounding(self, rows: Rows) -> tuple[np.ndarray, float]:
        """The size of the terms in each score, and a share of it that the predictor's rounding cannot exceed."""
        sizes = self.weighted_sums(rows, absolute=True) + np.abs(self.intercept)
        return sizes, 2.0**-52 * (int(row_lengths(rows).max(initial=0)) + 4096)

    def array_values(self, X: np.ndarray) -> np.ndarray:
        """The scores of a float array in C or Fortran order, unchecked: a bad value shows in its row's scores."""
        if len(X) == 1:
            sums = np.empty((1, len(self.intercept)))
            _add_up(DenseRows(X), self.coef, False, sums)
        elif X.flags.c_contiguous:
            sums = self.weighted_sums(DenseRows(X))
        else:
            by_output = np.zeros((len(self.intercept), len(X)))
            map_blocks(lambda rows: _add_up_columns(X.T, self.coef, rows.start, rows.stop, by_output), len(X), 2048)
            sums = np.ascontiguousarray(by_output.T)
        sums += self.intercept
        return sums

    def predict(self, inputs: Checked) -> np.ndarray:
        return decide(self.values(self.features.encode(inputs)))

    def named_ids(self) -> np.ndarray:
        """The ids worth listing: fixed columns, held features and named ones."""
        features = self.features
        columns = number_count(features) or 0
        named = np.array(list(self.names.by_id(features)), np.uint64)
        fixed = np.arange(columns if columns <= MOST_LISTED_WEIGHTS else 0, dtype=np.uint64)
        return (
            fixed
            if len(fixed) == features.width
            else np.unique(np.r_[fixed, self.weights.own_ids, self.names.ids, named])
        )

    def feature_names(self, ids: np.ndarray) -> list[str]:
        features = self.features
        if not isinstance(features, Tabular):
            return [str(key) for key in ids.tolist()]
        numbers, named = features.numbers, self.names.by_id(features)

        def name(key: int) -> str:
            if key < len(numbers):
                return numbers[key]
            if key not in named:
                return f"(unknown, id {key:#x})"
            column, text = named[key]
            if column not in features.texts:
                return f"{column}={text}"
            return text if len(features.types) == 1 else f"{column}: {text}"

        return [name(key) for key in ids.tolist()]

    def heaviest(self, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The ids with the largest weights, those weights, and the classes that they favour."""
        ids = self.named_ids()
        weights = self.weights.weights(ids)
        if len(weights) == 1:
            chosen, classes = weights[0], (weights[0] > 0).astype(int)
        else:
            chosen, classes = weights.max(axis=0), weights.argmax(axis=0)
        top = np.argsort(-np.abs(chosen), kind="stable")[: max(count, 0)]
        top = top[chosen[top] != 0]
        return ids[top], chosen[top], classes[top]

    def top_features(self, count: int) -> list[Feature]:
        ids, weights, _ = self.heaviest(count)
        return list(map(Feature, self.feature_names(ids), weights.tolist()))


def decide(scores: np.ndarray) -> np.ndarray:
    """The class codes. A tie goes to the earlier class."""
    return (scores[:, 0] > 0).astype(np.intp) if scores.shape[1] == 1 else scores.argmax(axis=1)


def probabilities(scores: np.ndarray) -> np.ndarray:
    logits = np.column_stack([np.zeros(len(scores)), scores]) if scores.shape[1] == 1 else scores
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


@inline(reorder=True)
def _absolute_dot(rows: Rows, start: np.uint64, count: np.uint64, weights: np.ndarray) -> float:
    total = 0.0
    for at in range(count):
        total += abs(weights[rows.id_at(start, at)] * rows.value_at(start, at))
    return total


@kernel()
def _add_up(rows: Rows, weights: np.ndarray, absolute: bool, sums: np.ndarray) -> None:
    for row in range(len(sums)):
        start, count = rows.span(row)
        for output in range(len(weights)):
            if absolute:
                sums[row, output] = _absolute_dot(rows, start, count, weights[output])
            else:
                sums[row, output] = dot(rows, start, count, weights[output])


@kernel(reorder=True)
def _add_up_columns(columns: np.ndarray, weights: np.ndarray, first: int, stop: int, sums: np.ndarray) -> None:
    for column in range(len(columns)):
        values = columns[column, first:stop]
        for output in range(len(weights)):
            weight, part = weights[output, column], sums[output, first:stop]
            for row in range(len(values)):
                part[row] += weight * values[row]
