"""What each feature of a row adds to its score."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ironsketch.features.index import build_index, find_slots, select_features
from ironsketch.features.inputs import Inputs, Matrix
from ironsketch.features.matrices import keep_entries, row_count, rows_per_block, summed, take, to_dense, to_sparse
from ironsketch.features.readings import BLANKS, Text, string_buffers
from ironsketch.model.names import LONGEST_NAME
from ironsketch.model.positive import sign_toward
from ironsketch.model.score import Score, decide
from ironsketch.model.terms import terms_of
from ironsketch.readers.rows import Rows, SparseRows

if TYPE_CHECKING:
    import pyarrow as pa

BASELINE = "(baseline)"
_BLOCK = 2**17  # contributions that are ranked at a time


class Contribution(NamedTuple):
    name: str
    contribution: float


class _Entries(NamedTuple):
    """Some features of some rows."""

    rows: np.ndarray
    ids: np.ndarray
    amounts: np.ndarray
    names: Callable[[np.ndarray, np.ndarray], list[str]]  # of chosen rows and ids


class Explainer:
    """Splits a score among the row's features.

    Of two classes it is the one score, turned toward `positive`. Of more it is the predicted class's.
    """

    def __init__(self, score: Score, positive: int | None = None) -> None:
        self._score, self._features, self._sign = score, score.features, sign_toward(score.labels, positive)
        self._terms = terms = terms_of(score)
        self._named = terms.linear.names.by_id(self._features)
        self._typical = {column: terms.typical_category(column) for column in self._features.categories}
        self._baseline = terms.linear.intercept + terms.typical.sum(axis=1) + sum(self._typical.values())

    def totals(self, scores: np.ndarray) -> np.ndarray:
        """What each row's contributions add up to, given its scores."""
        return self._sign * scores.max(axis=1)

    def explain(self, inputs: Inputs, count: int | None) -> list[list[Contribution]]:
        """For each row, the first `count` of: its contributions that are not 0, by falling size, then the baseline."""
        table = None if isinstance(inputs, Matrix) or not self._features.types else self._features.table(inputs)
        rows = self._features.encode(inputs if table is None else table)
        outputs = decide(self._score.values(rows)) * (self._score.labels.outputs > 1)
        size = min(rows_per_block(rows, _BLOCK), _BLOCK // (len(self._terms.columns) + 1) + 1)
        explained = []
        for start in range(0, len(outputs), size):
            block = slice(start, start + size)
            parts = [*self._numbers(take(rows, block), outputs[block])]
            parts += self._strings(table[block], outputs[block]) if table is not None else ()
            parts = [part._replace(amounts=self._sign * part.amounts) for part in parts]
            explained += _largest(parts, self._sign * self._baseline[outputs[block]], count)
        return explained

    def _numbers(self, rows: Rows, outputs: np.ndarray) -> Iterator[_Entries]:
        terms = self._terms
        cells = to_dense(select_features(rows, terms.columns), len(terms.columns)).astype(np.float64)
        amounts = terms.added_by(cells, outputs) - terms.typical[outputs]
        at, column = np.nonzero(amounts)
        yield _Entries(at, terms.columns[column], amounts[at, column], self._number_names)
        sparse = to_sparse(rows)
        is_number = sparse.ids < np.uint64(len(self._features.numbers) if self._features.types else 2**63)
        others = keep_entries(sparse, is_number & ~np.isin(sparse.ids, terms.columns) & ~np.isnan(sparse.values))
        yield _Entries(*self._weighted(others, outputs), self._number_names)

    def _strings(self, table: pa.Table, outputs: np.ndarray) -> Iterator[_Entries]:
        for column in self._features.categories:
            ids = self._features.category(column).cell_ids(table[column])
            at, ids, amounts = self._weighted(SparseRows(np.arange(len(ids) + 1), ids, np.ones(len(ids))), outputs)
            names = partial(self._category_names, column, table[column])
            yield _Entries(at, ids, amounts - self._typical[column][outputs], names)
        for column in self._features.texts:
            found = self._features.text(column).rows(table[column])
            yield _Entries(*self._weighted(found, outputs), partial(self._text_names, column, table[column]))

    def _weighted(self, rows: SparseRows, outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The row, id, and weight times value of each feature."""
        ids, places = np.unique(rows.ids.astype(np.uint64), return_inverse=True)
        numbered = SparseRows(rows.indptr, places.astype(np.uint64), rows.values.astype(np.float64))
        once = to_sparse(summed(numbered, len(ids)))
        at = np.repeat(np.arange(row_count(once)), np.diff(once.indptr))
        return at, ids[once.ids], self._terms.linear.weights.weights(ids)[outputs[at], once.ids] * once.values

    def _number_names(self, rows: np.ndarray, ids: np.ndarray) -> list[str]:
        names = {key: self._features.feature_name(key, self._named.get(key)) for key in np.unique(ids).tolist()}
        return [names[key] for key in ids.tolist()]

    def _category_names(self, column: str, cells: pa.ChunkedArray, rows: np.ndarray, ids: np.ndarray) -> list[str]:
        written = cells.to_pylist()
        return [self._name(column, (written[row] or "").strip(BLANKS)[:LONGEST_NAME]) for row in rows.tolist()]

    def _text_names(self, column: str, cells: pa.ChunkedArray, rows: np.ndarray, ids: np.ndarray) -> list[str]:
        return [self._name(column, each) for each in _spellings(self._features.text(column), cells, rows, ids)]

    def _name(self, column: str, value: str) -> str:
        return self._features.readings[column].feature_name(column, value, only_column=len(self._features.types) == 1)


def _spellings(reading: Text, cells: pa.ChunkedArray, rows: np.ndarray, ids: np.ndarray) -> list[str]:
    """How each id first appears in its row's text."""
    listed = reading.listed(*string_buffers(cells))
    distinct, places = np.unique(ids, return_inverse=True)
    wanted = (rows * (len(distinct) + 1) + places + 1).astype(np.uint64)
    row_of = np.repeat(np.arange(len(cells)), np.diff(listed.indptr))
    present = row_of * (len(distinct) + 1) + find_slots(build_index(distinct), listed.ids)
    first = np.full(len(ids) + 1, -1)
    first[find_slots(build_index(wanted), present)[::-1]] = np.arange(len(present))[::-1]
    return [reading.spelled(listed, at)[:LONGEST_NAME] for at in first[1:].tolist()]


def _largest(parts: list[_Entries], baselines: np.ndarray, count: int | None) -> list[list[Contribution]]:
    rows, amounts = np.concatenate([part.rows for part in parts]), np.concatenate([part.amounts for part in parts])
    order = np.flatnonzero(amounts)
    order = order[np.lexsort((-np.abs(amounts[order]), rows[order]))]
    if count is not None:
        order = order[np.arange(len(order)) - np.searchsorted(rows[order], rows[order]) < count]
    names, first = np.empty(len(order), object), 0
    for part in parts:  # only those that are kept get a name
        if (is_own := (first <= order) & (order < first + len(part.rows))).any():
            names[is_own] = part.names(part.rows[order[is_own] - first], part.ids[order[is_own] - first])
        first += len(part.rows)
    listed = list(map(Contribution, names.tolist(), amounts[order].tolist()))
    bounds = pairwise(np.searchsorted(rows[order], np.arange(len(baselines) + 1)).tolist())
    return [
        [*listed[start:end], Contribution(BASELINE, baseline)][:count]
        for (start, end), baseline in zip(bounds, baselines.tolist(), strict=True)
    ]
