"""The score `w.x + b`, to which every linear model reduces."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ironsketch.errors import InputError, UnsupportedError
from ironsketch.features.matrices import row_count, row_lengths, rows_per_block, take
from ironsketch.model.names import Names
from ironsketch.model.score import RankedFeature, Score
from ironsketch.model.sums import add_up, add_up_columns
from ironsketch.model.weights import Listed, Weights
from ironsketch.readers.rows import DenseRows, Rows, SparseRows
from ironsketch.threads import map_blocks

MOST_LISTED_WEIGHTS = 2**27
_DENSE_BYTES, _SPARSE_BLOCK, _COLUMN_ROWS = 2**25, 2**18, 8192  # bytes, entries and rows that are worth a thread


class Feature(NamedTuple):
    name: str
    weight: float


@dataclass(frozen=True, eq=False)
class LinearScore(Score):
    weights: Weights
    names: Names = field(default_factory=Names)
    takes_gaps: bool = False  # it is part of a model that reads NaN in an array, though it fills gaps in itself
    is_linear = True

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
        scores = self.weighted_sums(rows) + self.intercept
        if not np.isfinite(scores).all():
            raise InputError("X holds values so large that the score overflows.")
        return scores

    def depends_on(self, ids: np.ndarray) -> np.ndarray:
        return np.count_nonzero(self.weights.weights(ids), axis=0) > 0

    def weighted_sums(self, rows: Rows, *, absolute: bool = False) -> np.ndarray:
        """`w.x`, or with `absolute` the `|w|.|x|` that bounds its rounding error."""
        sums, coef = np.empty((row_count(rows), self.labels.outputs)), self._listed_for(rows)

        def add_block(block: slice) -> None:
            part = take(rows, block)
            if coef is not None:
                add_up(part, coef, sums[block], absolute=absolute)
            elif isinstance(part, SparseRows):  # one weight is looked up for each entry
                numbered = part._replace(ids=np.arange(len(part.ids), dtype=np.uint32))
                add_up(numbered, self.weights.weights(part.ids), sums[block], absolute=absolute)

        entries = _DENSE_BYTES // rows.values.itemsize if isinstance(rows, DenseRows) else _SPARSE_BLOCK
        map_blocks(add_block, len(sums), rows_per_block(rows, entries // min(self.labels.outputs, 4)))
        return sums

    def _listed_for(self, rows: Rows) -> np.ndarray | None:
        """The weights of all columns, unless looking up those of the entries is less work."""
        width = self.features.width
        if width is not None and (width <= max(rows.values.size, 2**16) or "coef" in vars(self)):
            return self.coef if isinstance(rows, DenseRows) else self._coef_by_feature
        if isinstance(rows, DenseRows):
            return self.weights.weights(np.arange(rows.values.shape[1], dtype=np.uint64))
        return None

    @cached_property
    def _coef_by_feature(self) -> np.ndarray:
        """`coef` with a feature's weights on one cache line, for sparse rows."""
        return np.asfortranarray(self.coef)

    def rounding(self, rows: Rows) -> tuple[np.ndarray, float]:
        """The size of the terms in each score, and a share of it that the predictor's rounding cannot exceed."""
        sizes = self.weighted_sums(rows, absolute=True) + np.abs(self.intercept)
        return sizes, 2.0**-52 * (int(row_lengths(rows).max(initial=0)) + 4096)

    def weight_sizes(self, ids: np.ndarray) -> np.ndarray:
        """By output and id, what a feature of value 1 adds to the sizes of `rounding`."""
        return np.abs(self.weights.weights(ids))

    def array_values(self, X: np.ndarray) -> np.ndarray:
        """The scores of a float array in C or Fortran order, unchecked: a bad value shows in its row's scores."""
        if len(X) == 1:
            sums = np.empty((1, len(self.intercept)))
            add_up(DenseRows(X), self.coef, sums)
        elif X.flags.c_contiguous:
            sums = self.weighted_sums(DenseRows(X))
        else:
            by_output = np.zeros((len(self.intercept), len(X)))
            size = _COLUMN_ROWS // min(len(by_output), 4)
            map_blocks(lambda rows: add_up_columns(X.T, self.coef, rows.start, rows.stop, by_output), len(X), size)
            sums = np.ascontiguousarray(by_output.T)
        sums += self.intercept
        return sums

    def named_ids(self) -> np.ndarray:
        """The ids worth listing: fixed columns, held features and named ones."""
        count = self.features.number_count or 0
        fixed = np.arange(count if count <= MOST_LISTED_WEIGHTS else 0, dtype=np.uint64)
        if len(fixed) == self.features.width:
            return fixed
        named = np.array(list(self.names.by_id(self.features)), np.uint64)
        return np.unique(np.r_[fixed, self.weights.own_ids, named])

    def feature_names(self, ids: np.ndarray) -> list[str]:
        named = self.names.by_id(self.features)
        return [self.features.feature_name(key, named.get(key)) for key in ids.tolist()]

    def ranked_features(self, count: int) -> list[RankedFeature]:
        """The features that move the score most over the training rows. Ties, and unknown effects, go by weight."""
        ids = self.named_ids()
        weights, spreads = self.weights.weights(ids), self.names.spreads(ids)
        if len(weights) == 1:
            chosen, classes = weights[0], (weights[0] > 0).astype(int)
        else:
            chosen, classes = weights.max(axis=0), weights.argmax(axis=0)
        effects = np.abs(chosen) * (1 if spreads is None else spreads)
        top = np.lexsort((-np.abs(chosen), -effects))
        top = top[chosen[top] != 0][: max(count, 0)]
        known = [None] * len(top) if spreads is None else effects[top].tolist()
        favoured = [self.labels.spellings[code] for code in classes[top]]
        return list(map(RankedFeature, self.feature_names(ids[top]), chosen[top].tolist(), known, favoured))

    def top_features(self, count: int) -> list[Feature]:
        return [Feature(feature.name, feature.weight) for feature in self.ranked_features(count)]


def probabilities(scores: np.ndarray) -> np.ndarray:
    if scores.shape[1] == 1:  # NumPy is slow to reduce rows of two
        with np.errstate(over="ignore"):
            return 1 / (1 + np.exp(np.column_stack([scores, -scores])))
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def weightless_score(score: Score, names: Names | None = None) -> LinearScore:
    """A linear score that reads rows as `score` does. It lets linear attacks and names serve any model."""
    outputs = score.labels.outputs
    nothing = Listed(np.zeros(0, np.uint64), np.zeros((outputs, 0)), np.zeros(outputs))
    return LinearScore(score.features, score.labels, nothing, names or Names())
