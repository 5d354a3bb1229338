"""The featurizer that a model carries: columns by position, or a table's columns by name."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np

from ironsketch.errors import InputError
from ironsketch.features import words
from ironsketch.features.categories import NUMBERS
from ironsketch.features.folding import fold
from ironsketch.features.inputs import Inputs, Matrix
from ironsketch.features.matrices import side_by_side, stack, to_sparse
from ironsketch.features.ngrams import LENGTHS, NO_LENGTH
from ironsketch.features.readings import Category, Characters, Number, Reading, Text, TrimmedCategory, string_buffers
from ironsketch.features.repertoire import repertoire_of
from ironsketch.features.unicode import FOLD_CASE
from ironsketch.readers.batch import ColumnType, Layout
from ironsketch.readers.cells import Notation
from ironsketch.readers.column_names import NameIndex
from ironsketch.readers.rows import DenseRows, Rows, SparseRows
from ironsketch.threads import map_blocks, ordered_map

if TYPE_CHECKING:
    import pyarrow as pa

FILL_BYTES = 6  # a float32 and its column
FIRST_ROWS = 8192  # what a table's featurizer is frozen from
ID_ADVICE = "LIBSVM ids are never shifted: in Python, read such files with load_svmlight_file(..., zero_based=True)."
_TEXT_BLOCK_BYTES = 2**20


class Featurizer(ABC):
    """Turns inputs into rows of features. The defaults here are those of one with no named columns."""

    types: dict[str, ColumnType]
    texts: tuple[str, ...]
    characters: tuple[str, ...] = ()
    fills: dict[str, float]
    word_pairs = word_counts = plain_categories = False
    folding = FOLD_CASE
    repertoire: tuple[int, ...] = ()
    notation: tuple[str | None, bool | None] = (".", None)
    left_out: tuple[str, ...] = ()
    verbatim: tuple[str, ...] = ()  # the columns of categories whose numbers stay as written
    width: int | None  # how many ids there are; None if they are hashed or open-ended
    keeps_gaps = False  # a missing number is encoded as NaN, not filled in
    has_vocabulary = False  # words are looked up or hashed by another library, and come with their names

    @cached_property
    def numbers(self) -> list[str]:
        return [name for name, kind in self.types.items() if kind != "string"]

    @cached_property
    def strings(self) -> list[str]:
        return [name for name, kind in self.types.items() if kind == "string"]

    @cached_property
    def categories(self) -> list[str]:
        others = {*self.numbers, *self.texts}
        return [name for name in self.types if name not in others]

    @cached_property
    def readings(self) -> dict[str, Reading]:
        """How each named column is read."""
        return {column: Number(key) for key, column in enumerate(self.numbers)} | self._other_readings()

    def _other_readings(self) -> dict[str, Reading]:
        """Those of the columns that are not `numbers`."""
        return {}

    @property
    def number_count(self) -> int | None:
        """How many ids stand for numbers; None if any id may."""
        return len(self.numbers) if self.types else self.width

    @property
    def tries_to_hit_an_id(self) -> float:
        """How many made-up words it takes, on average, to find one with a given id."""
        return np.inf

    @property
    def reads_words(self) -> bool:
        return len(self.texts) > len(self.characters)

    @property
    def has_open_ids(self) -> bool:
        return self.number_count is None

    @property
    def nbytes(self) -> int:
        return FILL_BYTES * len(self.fills)

    def category(self, column: str) -> Category:
        return cast(Category, self.readings[column])

    def text(self, column: str) -> Text:
        return cast(Text, self.readings[column])

    @abstractmethod
    def encode(self, inputs: Inputs) -> Rows: ...

    def encode_in_parts(self, inputs: Inputs) -> Iterator[Rows]:
        """The rows of `encode`, for a caller that need not hold them all."""
        yield self.encode(inputs)

    def table(self, inputs: Inputs) -> pa.Table:
        """The model's named columns, under its names and types."""
        import pyarrow as pa

        return pa.table({})

    def column_named(self, key: str | int) -> str:
        """The column that a name, in any letter case, or a position among the model's columns stands for."""
        return str(int(key) if str(key).isdecimal() else key)

    def number_ids(self, keys: Sequence[str | int]) -> np.ndarray:
        """The ids of numeric features given by name or position."""
        for key in keys:
            if not str(key).isdecimal() or int(key) >= (self.width or 2**63):
                last = "" if self.width is None else f" to {self.width - 1}"
                raise InputError(f"The model has no feature {key!r}. Its features are numbered from 0{last}.")
        return np.array([int(key) for key in keys], np.uint64)

    def feature_name(self, key: int, seen: tuple[str, str] | None = None) -> str:
        """An id's name for people. `seen` is its column and its word or category, if training kept them."""
        return f"{seen[1]} (id {key})" if seen and seen[1] else str(key)  # masks and rules take the id

    def traits(self) -> dict[str, Any]:
        """What must be equal for two models' weights to mean the same."""
        return {"columns": self.width or "open-ended ids"}

    def file_layout(self, trained_on: Layout | None) -> Layout | None:
        """How to read table files for this featurizer."""
        return trained_on

    def with_fills_within(self, nbytes: int, columns: Iterable[str] | None = None) -> Self:
        """Keep as many fills as `nbytes` holds, of `columns` if given. Other gaps read as 0."""
        wanted = set(self.fills if columns is None else columns)
        kept = [(name, fill) for name, fill in self.fills.items() if name in wanted]
        return self._with(fills=dict(kept[: nbytes // FILL_BYTES]))

    def without(self, identifiers: Sequence[str]) -> Self:
        """With these columns, of numbers or categories, left out."""
        types = {name: kind for name, kind in self.types.items() if name not in identifiers}
        fills = {name: fill for name, fill in self.fills.items() if name not in identifiers}
        return self._with(types=types, fills=fills, left_out=tuple(identifiers))

    def with_bits(self, bits: int) -> Self:
        """With hashed ids cut to this many bits."""
        return self._with(bits=bits)

    def with_repertoire_of(self, inputs: Inputs) -> Self:
        """Knowing only the characters of these rows, which it reads as before."""
        if not self.strings or self.folding == FOLD_CASE:
            return self
        table = self.table(inputs)
        buffers = (fold(*string_buffers(table[column])) for column in self.strings)
        texts = (text[offsets[0] : offsets[-1]] for text, offsets in buffers)
        return self._with(repertoire=repertoire_of(texts, reads_words=self.reads_words))

    def with_gaps_kept(self) -> Self:
        return replace(self._with(fills={}), keeps_gaps=True)  # type: ignore[type-var]

    def _with(self, **fields: Any) -> Self:
        return self


@dataclass(frozen=True)
class Positional(Featurizer):
    """Numeric rows as they come. The width is None for open-ended ids."""

    width: int | None
    keeps_gaps: bool = False
    types, fills, texts = {}, {}, ()

    def encode(self, inputs: Inputs) -> Rows:
        if not isinstance(inputs, Matrix):
            if not inputs.num_rows:
                return DenseRows(np.zeros((0, self.width or 0)))
            from ironsketch.readers.inference import as_intended

            table, types, _ = as_intended(inputs)
            if "string" in types.values():
                raise InputError("This model was trained on numbers, but X holds text.")
            inputs = Matrix(DenseRows(number_matrix(table, table.column_names)), table.num_columns)
            if not self.keeps_gaps and np.isnan(inputs.rows.values).any():
                raise InputError("Input X contains NaN, and a model trained on an array has no values to fill in.")
        return _of_width(inputs, self.width)


@dataclass(frozen=True)
class Tabular(Featurizer):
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
    characters: tuple[str, ...] = ()  # the text columns that are read as character n-grams, not as words
    repertoire: tuple[int, ...] = ()  # the only characters that the model knows; empty for all
    keeps_gaps: bool = False

    def _other_readings(self) -> dict[str, Reading]:
        readings: dict[str, Reading] = {}
        category = Category if self.plain_categories else TrimmedCategory
        counted = self.characters if self.word_counts else ()
        length_ids = {column: len(self.numbers) + len(LENGTHS) * at for at, column in enumerate(counted)}
        reserved = len(self.numbers) + len(LENGTHS) * len(counted)
        for position, column in enumerate(self.strings):
            space = words.id_space(position, self.bits, reserved, self.folding, self.repertoire)
            if column in self.characters:
                readings[column] = Characters(space, length_ids.get(column, NO_LENGTH))
            elif column in self.texts:
                readings[column] = Text(space, pairs=self.word_pairs, counts=self.word_counts)
            else:
                readings[column] = category(space, self.kept_apart.get(column, ()))
        return readings

    @property
    def width(self) -> int | None:  # type: ignore[override]
        return len(self.types) if len(self.numbers) == len(self.types) else None

    @property
    def tries_to_hit_an_id(self) -> float:
        return 2.0**self.bits

    @cached_property
    def verbatim(self) -> tuple[str, ...]:  # type: ignore[override]
        return tuple(column for column, kinds in self.kept_apart.items() if NUMBERS in kinds)

    @cached_property
    def _index(self) -> NameIndex:
        return NameIndex(list(self.types))

    def table(self, inputs: Inputs) -> pa.Table:
        if isinstance(inputs, Matrix):
            raise InputError(f"This model reads a table or text, with the columns {list(self.types)}.")
        from ironsketch.readers import frames, inference

        if not inputs.num_rows:
            return frames.empty_table(self.types)
        if inputs.num_columns == 1 == len(self.types) and self.texts:  # bare strings have no column name
            inputs = inputs.rename_columns(list(self.types))
        if self.plain_categories:
            inputs = frames.with_exact_codes(inputs, self.categories, self.verbatim)
        return frames.typed(inputs, self.types, inference.with_date_order(Notation(*self.notation), inputs, self.types))

    def encode(self, inputs: Inputs) -> Rows:
        if isinstance(inputs, Matrix) and self.width is not None:
            return _of_width(inputs, self.width)
        table = self.table(inputs)
        if self.width is not None:
            return DenseRows(self._filled_numbers(table))
        if not table.num_rows:
            return to_sparse(DenseRows(np.zeros((0, 0))))
        block = _TEXT_BLOCK_BYTES * table.num_rows // max(table.nbytes, 1)
        return stack(map_blocks(lambda rows: self._sparse_rows(table[rows]), table.num_rows, block))

    def encode_in_parts(self, inputs: Inputs) -> Iterator[Rows]:
        """Parts are small enough for their memory to be used again: fresh pages cost as much as hashing n-grams."""
        if not self.texts:
            return super().encode_in_parts(inputs)
        table = self.table(inputs)
        size = _TEXT_BLOCK_BYTES // (8 if self.characters else 2)
        step = max(size * table.num_rows // max(table.nbytes, 1), 1)
        return ordered_map(self._sparse_rows, (table[at : at + step] for at in range(0, table.num_rows, step)))

    def _filled_numbers(self, table: pa.Table) -> np.ndarray:
        matrix = number_matrix(table, self.numbers)
        for position, name in enumerate(self.numbers):
            if table[name].null_count and not self.keeps_gaps:
                matrix[np.isnan(matrix[:, position]), position] = self.fills.get(name, 0.0)
        return matrix

    def _sparse_rows(self, table: pa.Table) -> SparseRows:
        parts = [to_sparse(DenseRows(self._filled_numbers(table)))] if self.numbers else []
        if categories := self.categories:
            ids = np.column_stack([self.category(name).cell_ids(table[name]) for name in categories]).ravel()
            parts.append(SparseRows(np.arange(table.num_rows + 1) * len(categories), ids, np.ones(len(ids))))
        return side_by_side(parts + [self.text(name).rows(table[name]) for name in self.texts])

    def column_named(self, key: str | int) -> str:
        position = (self._index.locate if str(key).isdecimal() else self._index.find)(str(key))
        if position is None:
            raise InputError(f"The model has no column {key!r}. Its columns are {list(self.types)[:50]}.")
        return self._index.names[position]

    def number_ids(self, keys: Sequence[str | int]) -> np.ndarray:
        names = list(map(self.column_named, keys))
        if strings := [name for name in names if self.types[name] == "string"]:
            raise InputError(f"The column {strings[0]!r} holds strings, not numbers.")
        return np.array([cast(Number, self.readings[name]).id for name in names], np.uint64)

    def feature_name(self, key: int, seen: tuple[str, str] | None = None) -> str:
        if key < len(self.numbers):
            return self.numbers[key]
        if seen is None:
            return f"(unknown, id {key:#x})"
        return self.readings[seen[0]].feature_name(*seen, only_column=len(self.types) == 1)

    def traits(self) -> dict[str, Any]:
        columns = {"columns": list(self.types.items()), "text": list(self.texts), "char_ngrams": list(self.characters)}
        return columns | {"word_pairs": self.word_pairs, "word_counts": self.word_counts}

    def file_layout(self, trained_on: Layout | None) -> Layout:
        layout = trained_on or Layout(self.types, None, header=True)
        left_out = dict.fromkeys(self.left_out if trained_on else ())
        columns = {**layout.columns, **left_out}
        return replace(layout, columns=columns, tidied=not self.plain_categories, verbatim=self.verbatim)

    def _with(self, **fields: Any) -> Self:
        return replace(self, **fields)


def number_matrix(table: pa.Table, names: Sequence[str]) -> np.ndarray:
    """Float64 columns as a C-ordered matrix, with NaN in the gaps."""
    if not names or not table.num_rows:
        return np.zeros((table.num_rows, len(names)))
    blocks = [np.asarray(batch.to_tensor(null_to_nan=True)) for batch in table.select(names).to_batches() if len(batch)]
    return np.concatenate(blocks)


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
