"""A table's columns as a scikit-learn pipeline reads them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa

from ironsketch.errors import InputError
from ironsketch.features.featurizer import Tabular
from ironsketch.features.inputs import Inputs, Matrix, matrix_table
from ironsketch.features.labels import value_of
from ironsketch.features.matrices import side_by_side, to_sparse
from ironsketch.features.readings import Reading, TrimmedCategory
from ironsketch.interop.frozen import Frozen
from ironsketch.interop.vectorizers import IGNORED, Vocabulary
from ironsketch.readers.arrow import distinct_strings
from ironsketch.readers.faults import RowError
from ironsketch.readers.frames import convert
from ironsketch.readers.rows import DenseRows, Rows


@dataclass
class EncodedCategory(TrimmedCategory):
    """A column as an encoder reads it. None in place of an id means that the pipeline fails on such a cell."""

    column: str
    known: dict[str, int]
    unknown: int | None
    by_value: dict[float | str, int]  # the encoder compares numbers and dates by value, so 1, 1.0 and true are one
    value_of: Callable[[str], float | str]
    blank_is_missing: bool = False  # or else "" is a category of its own
    trained: list[str] = field(default_factory=list)  # the cells that to="any" stands for
    gap: int | None = None  # a missing cell, of the kind that the rows hold
    marked_gaps: dict[str, int] = field(default_factory=dict)  # by `GAP_CELLS`, if it tells None from NaN
    holds_marks: bool = False  # an attack can write those cells into the column
    trained_gaps: list[int] = field(default_factory=list)

    def find(self, cell: str) -> int | None:
        if self.blank_is_missing and (not cell or cell in self.marked_gaps):
            return self.marked_gaps.get(cell, self.gap)
        return self.known[cell] if cell in self.known else self.by_value.get(self.value_of(cell), self.unknown)

    def cell_ids(self, cells: pa.ChunkedArray) -> np.ndarray:
        codes, values = distinct_strings(cells)
        return self.ids(values)[codes]

    def ids(self, values: Sequence[str]) -> np.ndarray:
        ids = list(map(self.find, values))
        if None in ids:
            refused = values[ids.index(None)]
            raise InputError(f"The pipeline refuses the category {refused!r} in column {self.column!r}.")
        return np.array(ids, np.uint64)

    def spellings(self, values: Sequence[str]) -> list[str]:
        return super().spellings(["" if value in self.marked_gaps else value for value in values])

    def variants(self, cell: str) -> tuple[str, ...]:
        """A rule does not say which kind of gap it means, nor whether its number is written "1" or "1.0"."""
        if not cell and self.marked_gaps and self.holds_marks:
            return *[cell] * (self.gap is not None), *self.marked_gaps
        return cell, *self._by_number.get(value_of(cell), ())

    @cached_property
    def _by_number(self) -> dict[float | str, list[str]]:
        found = defaultdict(list)
        for cell in self.known:
            found[value_of(cell)].append(cell)
        return {number: cells for number, cells in found.items() if not isinstance(number, str)}

    def gap_ids(self, *, seen_only: bool) -> list[int]:
        ids = self.trained_gaps if seen_only else self.marked_gaps.values()
        return [] if self.holds_marks else [key for key in ids if key != self.gap]

    def cell_for(self, category: str | None) -> str:
        if not category and "" in self.spellings(self.trained) and self.blank_is_missing == (category == ""):
            kind, name = ("missing", "None") if self.blank_is_missing else ("blank", '""')
            raise InputError(
                f"The pipeline knows {kind} cells in {self.column!r}, which a rule names with {name}; to it "
                f"{category!r} is an unknown category. To allow an unknown one, list any value that it has not seen."
            )
        return category or ""


def as_day(cell: str) -> float | str:
    """The date that a cell stands for, in days, or "" for a missing cell."""
    try:
        day = convert(pa.chunked_array([[cell]]), "", "date")[0].as_py()
    except RowError:
        raise InputError(f"{cell!r} is not a date, as the other categories of its column are.") from None
    return "" if day is None else day


@dataclass(frozen=True)
class PipelineFeatures(Tabular):
    """The numbers take the first ids. Then come those of `frozen`, and one for each category or word of the pipeline.

    `frozen` gives what the other columns add to each output, and then the sizes of those terms. No attack moves them.
    """

    encoders: dict[str, EncodedCategory] = field(default_factory=dict)
    vocabularies: dict[str, Vocabulary] = field(default_factory=dict)
    frozen: Frozen | None = None
    unreadable: tuple[str, ...] = ()  # columns of lists or the like, which only the pipeline reads
    has_vocabulary = True

    @property
    def width(self) -> int | None:  # type: ignore[override]
        return super().width if self.frozen is None else None

    def table(self, inputs: Inputs) -> pa.Table:
        if isinstance(inputs, Matrix) and inputs.width == len(self.types):
            inputs = matrix_table(inputs)
        table: pa.Table = inputs
        for column in self.unreadable:
            table = table.set_column(table.column_names.index(column), column, pa.nulls(table.num_rows))
        return super().table(table)

    def encode(self, inputs: Inputs) -> Rows:
        """A vectorizer runs in Python, where blocks on threads gain nothing, and keeps its counts of whole columns."""
        table = self.table(inputs)
        if not table.num_rows or self.width is not None:
            return super().encode(table)
        rows = self._sparse_rows(table)
        if self.frozen is None:
            return rows
        frozen = to_sparse(DenseRows(np.ascontiguousarray(self.frozen(inputs))))
        return side_by_side([rows, frozen._replace(ids=frozen.ids.astype(np.uint64) + np.uint64(len(self.numbers)))])

    def _other_readings(self) -> dict[str, Reading]:
        dropped = {column: EncodedCategory(column, {}, IGNORED, {}, str) for column in self.categories}
        return {**dropped, **self.encoders, **self.vocabularies}

    @property
    def tries_to_hit_an_id(self) -> float:
        buckets = [words.vectorizer.n_features for words in self.vocabularies.values() if words.hashed]
        return 2.0 * max(buckets) if buckets else np.inf
