"""The featurizer that a model carries: columns by position, or a table's columns by name."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from ironsketch.errors import InputError
from ironsketch.features import words
from ironsketch.features.categories import NUMBERS, plain_buffers, plain_spellings
from ironsketch.features.inputs import Inputs, Matrix
from ironsketch.features.matrices import side_by_side, stack, to_sparse
from ironsketch.features.spans import Word, split_texts
from ironsketch.features.unicode import FOLD_CASE
from ironsketch.readers.batch import ColumnType
from ironsketch.readers.cells import Notation, tidied, well_formed
from ironsketch.readers.rows import DenseRows, Rows, SparseRows
from ironsketch.threads import map_blocks

if TYPE_CHECKING:
    import pyarrow as pa

FILL_BYTES = 6  # a float32 and its column
FIRST_ROWS = 8192  # what a table's featurizer is frozen from
ID_ADVICE = "LIBSVM ids are never shifted: in Python, read such files with load_svmlight_file(..., zero_based=True)."
BLANKS = " \t\n\r\v\f"  # trimmed from categories
_TEXT_BLOCK_BYTES = 2**20
_SPLIT_TEXTS = 64


@dataclass(frozen=True)
class Positional:
    """Numeric rows as they come. The width is None for open-ended ids."""

    width: int | None
    nbytes = 0
    has_vocabulary = False

    def encode(self, inputs: Inputs) -> Rows:
        if not isinstance(inputs, Matrix):
            if not inputs.num_rows:
                return DenseRows(np.zeros((0, self.width or 0)))
            from ironsketch.readers.inference import as_intended

            table, types, _ = as_intended(inputs)
            if "string" in types.values():
                raise InputError("This model was trained on numbers, but X holds text.")
            inputs = Matrix(DenseRows(number_matrix(table, table.column_names)), table.num_columns)
            if np.isnan(inputs.rows.values).any():
                raise InputError("Input X contains NaN, and a model trained on an array has no values to fill in.")
        return _of_width(inputs, self.width)


@dataclass(frozen=True)
class Tabular:
    """A table's columns. Numbers take ids 0, 1, ... in order; categories and words are hashed above them."""

    types: dict[str, ColumnType]
    texts: tuple[str, ...]  # the string columns that are split into words; the others are categories
    fills: dict[str, float]  # for missing numbers, where not 0
    word_pairs: bool = False
    word_counts: bool = False
    bits: int = 63
    folding: int = FOLD_CASE
    plain_categories: bool = False  # categories are hashed in their plain spelling; in format 1, only trimmed
    kept_apart: dict[str, tuple[str, ...]] = field(default_factory=dict)  # by column, spellings that stay as written
    notation: tuple[str | None, bool | None] = (".", None)  # of numbers and dates that a frame holds as strings
    left_out: tuple[str, ...] = ()  # identifier columns that training dropped

    has_vocabulary = False  # words are looked up or hashed by another library, and come with their names

    @property
    def numbers(self) -> list[str]:
        return [name for name, kind in self.types.items() if kind != "string"]

    @property
    def strings(self) -> list[str]:
        return [name for name, kind in self.types.items() if kind == "string"]

    @property
    def categories(self) -> list[str]:
        return [name for name in self.strings if name not in self.texts]

    @property
    def width(self) -> int | None:
        return None if self.strings else len(self.types)

    @property
    def nbytes(self) -> int:
        return FILL_BYTES * len(self.fills)

    def space(self, column: str) -> words.IdSpace:
        return words.id_space(self.strings.index(column), self.bits, len(self.numbers), self.folding)

    def table(self, inputs: Inputs) -> pa.Table:
        """The model's columns, under its names and types."""
        if isinstance(inputs, Matrix):
            raise InputError(f"This model reads a table or text, with the columns {list(self.types)}.")
        from ironsketch.readers import frames, inference

        if not inputs.num_rows:
            return frames.empty_table(self.types)
        if inputs.num_columns == 1 == len(self.types) and self.texts:  # bare strings have no column name
            inputs = inputs.rename_columns(list(self.types))
        if self.plain_categories:
            verbatim = [column for column, kinds in self.kept_apart.items() if NUMBERS in kinds]
            inputs = frames.with_exact_codes(inputs, self.categories, verbatim)
        return frames.typed(inputs, self.types, inference.with_date_order(Notation(*self.notation), inputs, self.types))

    def encode(self, inputs: Inputs) -> Rows:
        if isinstance(inputs, Matrix) and self.width is not None:
            return _of_width(inputs, self.width)
        table = self.table(inputs)
        if self.width is not None:
            return DenseRows(self.filled_numbers(table))
        if not table.num_rows:
            return to_sparse(DenseRows(np.zeros((0, 0))))
        block = _TEXT_BLOCK_BYTES * table.num_rows // max(table.nbytes, 1)
        return stack(map_blocks(lambda rows: self._sparse_rows(table[rows]), table.num_rows, block))

    def filled_numbers(self, table: pa.Table) -> np.ndarray:
        numbers = self.numbers
        matrix = number_matrix(table, numbers)
        for position, name in enumerate(numbers):
            if table[name].null_count:
                matrix[np.isnan(matrix[:, position]), position] = self.fills.get(name, 0.0)
        return matrix

    def category_ids(self, column: str, cells: pa.ChunkedArray) -> np.ndarray:
        if not self.plain_categories:
            return words.cell_ids(*string_buffers(cells, trim=True), self.space(column))
        plain = plain_buffers(*string_buffers(cells), self.kept_apart.get(column, ()))
        return words.cell_ids(*plain, self.space(column))

    def ids_of_categories(self, column: str, values: Sequence[str]) -> np.ndarray:
        return words.cell_ids(*words.utf8_of(self.plain_spellings(column, values)), self.space(column))

    def plain_spellings(self, column: str, values: Sequence[str]) -> list[str]:
        """Categories as they are hashed."""
        if self.plain_categories:
            return plain_spellings(values, self.kept_apart.get(column, ()))
        return [well_formed(value).strip(BLANKS) for value in values]

    def readings(self, cell: str) -> tuple[str, ...]:
        """What a cell may have become when it gets here. Only format 1 reads files otherwise than frames."""
        return (cell,) if self.plain_categories else (cell, tidied(cell))

    def word_rows(self, column: str, cells: pa.ChunkedArray) -> SparseRows:
        buffers = string_buffers(cells)
        return words.word_rows(*buffers, self.space(column), pairs=self.word_pairs, counts=self.word_counts)

    def split(self, column: str, texts: Sequence[str]) -> Iterator[tuple[str, list[Word]]]:
        """Each text, or one that is the same to the model, and its words."""
        for first in range(0, len(texts), _SPLIT_TEXTS):
            yield from split_texts(texts[first : first + _SPLIT_TEXTS], self.space(column))

    def merges_words(self, column: str, cells: pa.ChunkedArray, ids: np.ndarray) -> bool:
        """Whether some text has two different words that share one of `ids`."""
        if self.bits == 63:
            return False
        space, shift = self.space(column), np.uint64(63 - self.bits)
        keys = replace(self, bits=63).word_rows(column, cells).ids >> shift
        keys = np.where(keys < space.reserved, keys + space.reserved, keys)
        return bool(np.isin(keys, ids).sum() != np.isin(self.word_rows(column, cells).ids, ids).sum())

    def blank_is_missing(self, column: str) -> bool:
        """Whether an empty string in this column stands for a missing cell."""
        return column not in self.texts

    def unsettled_rows(self, column: str, cells: pa.ChunkedArray) -> np.ndarray:
        """The rows in which editing one word may change how another is read."""
        return np.zeros(0, np.int64)

    def gap_ids(self, column: str, *, seen_only: bool) -> list[int]:
        """If a model tells several kinds of missing cell apart, the ids of those that the rows do not use."""
        return []

    def cell_for(self, column: str, category: str | None) -> str:
        """A rule's category as a cell. Here blank and missing are one."""
        return category or ""

    def may_be_words(self, column: str, ids: np.ndarray) -> np.ndarray:
        """Which ids some string in this column could hash to."""
        return ids >= len(self.numbers)

    def fresh_ids(self, column: str, block: int) -> np.ndarray:
        return words.fresh_ids(block, self.space(column))

    @property
    def tries_to_hit_an_id(self) -> float:
        """How many made-up words it takes, on average, to find one with a given id."""
        return 2.0**self.bits

    def _sparse_rows(self, table: pa.Table) -> SparseRows:
        parts = [to_sparse(DenseRows(self.filled_numbers(table)))] if self.numbers else []
        if categories := self.categories:
            ids = np.column_stack([self.category_ids(name, table[name]) for name in categories]).ravel()
            parts.append(SparseRows(np.arange(table.num_rows + 1) * len(categories), ids, np.ones(len(ids))))
        return side_by_side(parts + [self.word_rows(name, table[name]) for name in self.texts])


Featurizer: TypeAlias = Positional | Tabular


def with_fills_within(features: Featurizer, nbytes: int, columns: Iterable[str] | None = None) -> Featurizer:
    """Keep as many fills as `nbytes` holds, of `columns` if given. Other gaps read as 0."""
    if isinstance(features, Positional):
        return features
    wanted = set(features.fills if columns is None else columns)
    kept = [(name, fill) for name, fill in features.fills.items() if name in wanted]
    return replace(features, fills=dict(kept[: nbytes // FILL_BYTES]))


def number_count(features: Featurizer) -> int | None:
    """How many ids stand for numbers; None if any id may."""
    return len(features.numbers) if isinstance(features, Tabular) else features.width


def column_named(features: Tabular, key: str | int) -> str:
    """The column that a name, in any letter case, or a position among the model's columns stands for."""
    columns = list(features.types)
    matches = [key] if key in columns else [name for name in columns if name.casefold() == str(key).strip().casefold()]
    if matches:
        return str(matches[0])
    if str(key).isdecimal() and int(key) < len(columns):
        return columns[int(key)]
    raise InputError(f"The model has no column {key!r}. Its columns are {columns[:50]}.")


def number_ids(features: Featurizer, keys: Sequence[str | int]) -> np.ndarray:
    """The ids of numeric features given by name or position."""
    if isinstance(features, Tabular):
        ids, names = (
            {name: at for at, name in enumerate(features.numbers)},
            [column_named(features, key) for key in keys],
        )
        if strings := [name for name in names if name not in ids]:
            raise InputError(f"The column {strings[0]!r} holds strings, not numbers.")
        return np.array([ids[name] for name in names], np.uint64)
    for key in keys:
        if not str(key).isdecimal() or int(key) >= (features.width or 2**63):
            last = "" if features.width is None else f" to {features.width - 1}"
            raise InputError(f"The model has no feature {key!r}. Its features are numbered from 0{last}.")
    return np.array([int(key) for key in keys], np.uint64)


def number_matrix(table: pa.Table, names: Sequence[str]) -> np.ndarray:
    """Float64 columns as a C-ordered matrix, with NaN in the gaps."""
    if not names or not table.num_rows:
        return np.zeros((table.num_rows, len(names)))
    blocks = [np.asarray(batch.to_tensor(null_to_nan=True)) for batch in table.select(names).to_batches() if len(batch)]
    return np.concatenate(blocks)


def string_buffers(cells: pa.ChunkedArray, *, trim: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """The UTF-8 bytes and offsets of a string column, in which a missing cell is empty."""
    from ironsketch.readers.arrow import from_strings, single

    strings = single(cells)
    if trim or strings.null_count:
        import pyarrow.compute as pc

        strings = pc.coalesce(strings, single(from_strings([""]))[0]) if strings.null_count else strings
        strings = pc.ascii_trim_whitespace(strings) if trim else strings
    return words.utf8_buffers(strings)


def _of_width(inputs: Matrix, width: int | None) -> Rows:
    if width is None or inputs.width == width:
        return inputs.rows
    if inputs.width is not None:
        raise InputError(f"X has {inputs.width} features, but the model is expecting {width} features as input.")
    if isinstance(inputs.rows, SparseRows) and inputs.rows.ids.max(initial=0) >= width:
        raise InputError(
            f"X has the feature id {inputs.rows.ids.max()}, but the model's ids end at {width - 1}. {ID_ADVICE}"
        )
    return inputs.rows
