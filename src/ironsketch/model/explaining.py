"""What each feature of a row adds to its score."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise, repeat
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ironsketch.collector import collector_paused
from ironsketch.features.index import build_index, find_slots, select_features
from ironsketch.features.inputs import Inputs, Matrix
from ironsketch.features.matrices import (
    id_counts,
    keep_entries,
    rows_per_block,
    side_by_side,
    summed,
    take,
    to_dense,
    to_sparse,
)
from ironsketch.features.readings import BLANKS, Text, string_buffers
from ironsketch.model.names import LONGEST_NAME
from ironsketch.model.positive import sign_toward
from ironsketch.model.ranking import largest_first
from ironsketch.model.score import Score, decide
from ironsketch.model.terms import terms_of
from ironsketch.readers.rows import DenseRows, Rows, SparseRows

if TYPE_CHECKING:
    import pyarrow as pa

BASELINE = "(baseline)"
_BLOCK = 2**17  # contributions that are ranked at a time


class Contribution(NamedTuple):
    name: str
    contribution: float


class Explained(NamedTuple):
    """The contributions of some rows, one row after another."""

    indptr: np.ndarray
    names: np.ndarray  # of objects
    amounts: np.ndarray


class _Part(NamedTuple):
    """Some features of some rows."""

    amounts: SparseRows
    names: Callable[[np.ndarray, np.ndarray], np.ndarray | list[str]]  # of chosen rows and ids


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
        explained = []
        with collector_paused():
            for indptr, names, amounts in self.blocks(inputs, count):
                pairs = zip(names.tolist(), amounts.tolist(), strict=True)
                listed = list(map(tuple.__new__, repeat(Contribution), pairs))  # its own constructor is Python code
                explained += [listed[start:end] for start, end in pairwise(indptr.tolist())]
        return explained

    def blocks(self, inputs: Inputs, count: int | None) -> Iterator[Explained]:
        """The same as arrays, for some rows at a time."""
        table = None if isinstance(inputs, Matrix) or not self._features.types else self._features.table(inputs)
        rows = self._features.encode(inputs if table is None else table)
        outputs = decide(self._score.values(rows)) * (self._score.labels.outputs > 1)
        size = min(rows_per_block(rows, _BLOCK), _BLOCK // (len(self._terms.columns) + 1) + 1)
        for start in range(0, len(outputs), size):
            block = slice(start, start + size)
            parts = [*self._numbers(take(rows, block), outputs[block])]
            parts += self._strings(table[block], outputs[block]) if table is not None else ()
            indptr, names, amounts = _largest(parts, self._baseline[outputs[block]], count)
            yield Explained(indptr, names, self._sign * amounts)

    def _numbers(self, rows: Rows, outputs: np.ndarray) -> Iterator[_Part]:
        terms = self._terms
        if len(terms.columns):
            cells = to_dense(select_features(rows, terms.columns), len(terms.columns)).astype(np.float64)
            yield self._columns(terms.columns, terms.added_by(cells, outputs) - terms.typical[outputs])
        if isinstance(rows, DenseRows):
            ids = np.setdiff1d(np.arange(rows.values.shape[1], dtype=np.uint64), terms.columns.astype(np.uint64))
            weights = terms.linear.weights.weights(ids)
            yield self._columns(ids, select_features(rows, ids).values * weights.take(outputs, axis=0))
        elif self._features.numbers or not self._features.types:
            is_number = rows.ids < np.uint64(len(self._features.numbers) if self._features.types else 2**63)
            others = keep_entries(rows, is_number & ~np.isin(rows.ids, terms.columns) & ~np.isnan(rows.values))
            yield _Part(self._weighted(others, outputs), self._number_names)

    def _columns(self, ids: np.ndarray, amounts: np.ndarray) -> _Part:
        indptr = np.arange(len(amounts) + 1) * len(ids)
        return _Part(SparseRows(indptr, np.tile(ids, len(amounts)), amounts.ravel()), self._number_names)

    def _strings(self, table: pa.Table, outputs: np.ndarray) -> Iterator[_Part]:
        for column in self._features.categories:
            ids = self._features.category(column).cell_ids(table[column])
            found = self._weighted(SparseRows(np.arange(len(ids) + 1), ids, np.ones(len(ids))), outputs)
            names = partial(self._category_names, column, table[column])
            yield _Part(found._replace(values=found.values - self._typical[column][outputs]), names)
        for column in self._features.texts:
            found = self._features.text(column).rows(table[column])
            yield _Part(self._weighted(found, outputs), partial(self._text_names, column, table[column]))

    def _weighted(self, rows: SparseRows, outputs: np.ndarray) -> SparseRows:
        """Each feature once, with its weight times its value."""
        ids, places = _numbered(rows.ids)
        numbered = SparseRows(rows.indptr, places.astype(np.uint64), rows.values.astype(np.float64))
        indptr, places, values = to_sparse(summed(numbered, len(ids)))
        weights = self._terms.linear.weights.weights(ids)[np.repeat(outputs, np.diff(indptr)), places]
        return SparseRows(indptr, ids[places], weights * values)

    def _number_names(self, rows: np.ndarray, ids: np.ndarray) -> np.ndarray:
        keys, places = _numbered(ids)
        return np.array([self._features.feature_name(key, self._named.get(key)) for key in keys.tolist()], object)[
            places
        ]

    def _category_names(self, column: str, cells: pa.ChunkedArray, rows: np.ndarray, ids: np.ndarray) -> list[str]:
        written = cells.to_pylist()
        return [self._name(column, (written[row] or "").strip(BLANKS)[:LONGEST_NAME]) for row in rows.tolist()]

    def _text_names(self, column: str, cells: pa.ChunkedArray, rows: np.ndarray, ids: np.ndarray) -> np.ndarray:
        spellings, places = _spellings(self._features.text(column), cells, rows, ids)
        return np.array([self._name(column, each) for each in spellings], object)[places]

    def _name(self, column: str, value: str) -> str:
        return self._features.readings[column].feature_name(column, value, only_column=len(self._features.types) == 1)


def _numbered(ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct ids in order, and the place of each id among them."""
    distinct = id_counts(ids)[0].astype(np.uint64)
    return distinct, find_slots(build_index(distinct), ids).astype(np.intp) - 1


def _spellings(
    reading: Text, cells: pa.ChunkedArray, rows: np.ndarray, ids: np.ndarray
) -> tuple[list[str], np.ndarray]:
    """How each id first appears in its row's text, as some spellings and a place among them."""
    listed = reading.listed(*string_buffers(cells))
    distinct, places = _numbered(ids)
    wanted = (rows * (len(distinct) + 1) + places + 1).astype(np.uint64)
    row_of = np.repeat(np.arange(len(cells)), np.diff(listed.indptr))
    present = row_of * (len(distinct) + 1) + find_slots(build_index(distinct), listed.ids)
    first = np.full(len(ids) + 1, -1)
    first[find_slots(build_index(wanted), present)[::-1]] = np.arange(len(present))[::-1]
    first, text, seen = first[1:], listed.text.tobytes(), dict[tuple[int, bytes], int]()
    spans = zip(
        places.tolist(), listed.starts[first].tolist(), listed.ends[first].tolist(), first.tolist(), strict=True
    )
    alike = [seen.setdefault((place, text[start:end]), at) for place, start, end, at in spans]
    examples, places = _numbered(np.array(alike))
    return [reading.spelled(listed, at)[:LONGEST_NAME] for at in examples.tolist()], places


def _largest(parts: list[_Part], baselines: np.ndarray, count: int | None) -> Explained:
    firsts = np.cumsum([0, *(len(part.amounts.ids) for part in parts)]).tolist()
    spans = list(zip(parts, pairwise(firsts), strict=True))
    joined = side_by_side([part.amounts._replace(ids=np.arange(*span, dtype=np.uint64)) for part, span in spans])
    indptr, chosen, amounts = largest_first(joined, baselines, count)
    rows, names = np.repeat(np.arange(len(baselines)), np.diff(indptr)), np.empty(len(chosen), object)
    names.fill(BASELINE)
    for part, (first, stop) in spans:  # only those that are kept get a name
        if len(own := np.flatnonzero((first <= chosen) & (chosen < stop))):
            names[own] = part.names(rows[own], part.amounts.ids[chosen[own] - first])
    return Explained(indptr, names, amounts)
