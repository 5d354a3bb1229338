"""A table's columns as a scikit-learn pipeline reads them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ironsketch.errors import InputError
from ironsketch.features.featurizer import Tabular, Word
from ironsketch.features.inputs import Inputs, Matrix
from ironsketch.features.labels import value_of
from ironsketch.interop.vectorizers import IGNORED, Vocabulary
from ironsketch.readers.arrow import distinct_strings
from ironsketch.readers.faults import RowError
from ironsketch.readers.frames import convert
from ironsketch.readers.rows import DenseRows, SparseRows


class Categories(NamedTuple):
    ids: dict[str, int]  # a missing cell is ""
    unknown: int | None  # None if the encoder refuses unknown values
    knows_blank: bool  # "" is a category of its own
    by_value: dict[float | str, int]  # the encoder compares numbers and dates by value, so 1, 1.0 and true are one
    value_of: Callable[[str], float | str]
    gap_is_unknown: bool = False  # it knows one kind of gap, None or NaN, and the rows hold the other

    def find(self, cell: str) -> int | None:
        if not cell and self.gap_is_unknown:
            return self.unknown
        return self.ids[cell] if cell in self.ids else self.by_value.get(self.value_of(cell), self.unknown)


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

    encoders: dict[str, Categories] = field(default_factory=dict)
    vocabularies: dict[str, Vocabulary] = field(default_factory=dict)
    has_vocabulary = True

    def table(self, inputs: Inputs) -> pa.Table:
        if isinstance(inputs, Matrix) and isinstance(inputs.rows, DenseRows) and inputs.width == len(self.types):
            inputs = pa.table(dict(zip(self.types, inputs.rows.values.T, strict=True)))
        return super().table(inputs)

    def category_ids(self, column: str, cells: pa.ChunkedArray) -> np.ndarray:
        codes, values = distinct_strings(cells)
        return self.ids_of_categories(column, values)[codes]

    def ids_of_categories(self, column: str, values: Sequence[str]) -> np.ndarray:
        ids = [self.encoders[column].find(value) if column in self.encoders else IGNORED for value in values]
        if None in ids:
            raise InputError(f"The pipeline refuses the category {values[ids.index(None)]!r} in column {column!r}.")
        return np.array(ids, np.uint64)

    def word_rows(self, column: str, cells: pa.ChunkedArray) -> SparseRows:
        return self.vocabularies[column].rows(cells.to_pylist())

    def split(self, column: str, texts: Sequence[str]) -> Iterator[tuple[str, list[Word]]]:
        return map(self.vocabularies[column].split, texts)

    def merges_words(self, column: str, cells: pa.ChunkedArray, ids: np.ndarray) -> bool:
        vocabulary = self.vocabularies[column]
        return vocabulary.hashed and len(vocabulary.word_by_word(cells.to_pylist()).ids) != len(
            self.word_rows(column, cells).ids
        )

    def unsettled_rows(self, column: str, cells: pa.ChunkedArray) -> np.ndarray:
        return np.flatnonzero([self.vocabularies[column].is_unsettled(text or "") for text in cells.to_pylist()])

    def gap_ids(self, column: str, *, seen_only: bool) -> list[int]:
        known = self.encoders.get(column)
        if not known or "" not in known.ids or known.knows_blank or known.unknown is None:
            return []
        return [known.ids[""]] if known.gap_is_unknown else [] if seen_only else [known.unknown]

    def readings(self, cell: str) -> tuple[str, ...]:
        return (cell,)

    def blank_is_missing(self, column: str) -> bool:
        return column in self.encoders and not self.encoders[column].knows_blank

    def cell_for(self, column: str, category: str | None) -> str:
        known = self.encoders.get(column)
        if not category and known and "" in known.ids and known.knows_blank != (category == ""):
            kind, name = ("blank", '""') if known.knows_blank else ("missing", "None")
            raise InputError(
                f"The pipeline knows {kind} cells in {column!r}, which a rule names with {name}; to it {category!r} "
                "is an unknown category. To allow an unknown one, list any value that it has not seen."
            )
        return category or ""

    def may_be_words(self, column: str, ids: np.ndarray) -> np.ndarray:
        return self.vocabularies[column].can_reach(ids)

    def fresh_ids(self, column: str, block: int) -> np.ndarray:
        return self.vocabularies[column].fresh_ids(block)

    @property
    def tries_to_hit_an_id(self) -> float:
        buckets = [words.vectorizer.n_features for words in self.vocabularies.values() if words.hashed]
        return 2.0 * max(buckets) if buckets else np.inf
