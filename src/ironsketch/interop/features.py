"""A table's columns as a scikit-learn pipeline reads them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from ironsketch.errors import InputError
from ironsketch.features.featurizer import Tabular
from ironsketch.features.inputs import Inputs, Matrix
from ironsketch.features.labels import value_of
from ironsketch.features.readings import Reading, TrimmedCategory
from ironsketch.interop.vectorizers import IGNORED, Vocabulary
from ironsketch.readers.arrow import distinct_strings
from ironsketch.readers.faults import RowError
from ironsketch.readers.frames import convert
from ironsketch.readers.rows import DenseRows, Rows


@dataclass
class EncodedCategory(TrimmedCategory):
    """A column as a one-hot encoder reads it."""

    column: str
    known: dict[str, int]  # a missing cell is ""
    unknown: int | None  # None if the encoder refuses unknown values
    by_value: dict[float | str, int]  # the encoder compares numbers and dates by value, so 1, 1.0 and true are one
    value_of: Callable[[str], float | str]
    blank_is_missing: bool = False  # or else "" is a category of its own
    gap_is_unknown: bool = False  # it knows one kind of gap, None or NaN, and the rows hold the other

    def find(self, cell: str) -> int | None:
        if not cell and self.gap_is_unknown:
            return self.unknown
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

    def variants(self, cell: str) -> tuple[str, ...]:
        return (cell,)

    def gap_ids(self, *, seen_only: bool) -> list[int]:
        if "" not in self.known or not self.blank_is_missing or self.unknown is None:
            return []
        return [self.known[""]] if self.gap_is_unknown else [] if seen_only else [self.unknown]

    def cell_for(self, category: str | None) -> str:
        if not category and "" in self.known and self.blank_is_missing == (category == ""):
            kind, name = ("missing", "None") if self.blank_is_missing else ("blank", '""')
            raise InputError(
                f"The pipeline knows {kind} cells in {self.column!r}, which a rule names with {name}; to it "
                f"{category!r} is an unknown category. To allow an unknown one, list any value that it has not seen."
            )
        return category or ""


def as_number(cell: object) -> float | str:
    """The number that a cell stands for, or else its text."""
    value = value_of(cell)
    return int(value == "true") if value in ("true", "false") else value


def as_day(cell: str) -> float | str:
    """The date that a cell stands for, in days, or "" for a missing cell."""
    try:
        day = convert(pa.chunked_array([[cell]]), "", "date")[0].as_py()
    except RowError:
        raise InputError(f"{cell!r} is not a date, as the other categories of its column are.") from None
    return "" if day is None else day


@dataclass(frozen=True)
class PipelineFeatures(Tabular):
    """Categories and words take the ids after the numbers, one for each that the pipeline tells apart."""

    encoders: dict[str, EncodedCategory] = field(default_factory=dict)
    vocabularies: dict[str, Vocabulary] = field(default_factory=dict)
    has_vocabulary = True

    def table(self, inputs: Inputs) -> pa.Table:
        if isinstance(inputs, Matrix) and isinstance(inputs.rows, DenseRows) and inputs.width == len(self.types):
            inputs = pa.table(dict(zip(self.types, inputs.rows.values.T, strict=True)))
        return super().table(inputs)

    def encode(self, inputs: Inputs) -> Rows:
        """A vectorizer runs in Python, where blocks on threads gain nothing, and keeps its counts of whole columns."""
        table = self.table(inputs) if self.vocabularies else None
        return self._sparse_rows(table) if table is not None and table.num_rows else super().encode(inputs)

    def _other_readings(self) -> dict[str, Reading]:
        dropped = {column: EncodedCategory(column, {}, IGNORED, {}, str) for column in self.categories}
        return {**dropped, **self.encoders, **self.vocabularies}

    @property
    def tries_to_hit_an_id(self) -> float:
        buckets = [words.vectorizer.n_features for words in self.vocabularies.values() if words.hashed]
        return 2.0 * max(buckets) if buckets else np.inf
