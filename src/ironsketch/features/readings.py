"""How a column's cells become features. Each way of reading a column is one class.

Text is never normalised by its length, which is what lets edits be certified. N-grams are the default for Chinese,
Japanese, Thai, Lao, Khmer, Burmese and Tibetan, and are always counted under `Typos`.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from ironsketch.features import ngrams, words
from ironsketch.features.categories import plain_buffers, plain_spellings
from ironsketch.features.labels import value_of
from ironsketch.features.spans import Word, split_texts
from ironsketch.readers.cells import tidied, well_formed
from ironsketch.readers.rows import SparseRows

if TYPE_CHECKING:
    import pyarrow as pa

BLANKS = " \t\n\r\v\f"  # trimmed from categories
_SPLIT_TEXTS = 64
_LEAST_SHIFT = np.uint64(1)  # ids have 63 bits at most


class Reading:
    blank_is_missing = True  # whether an empty string stands for a missing cell
    space: words.IdSpace  # where the column's ids lie, if they are hashed
    kept_apart: tuple[str, ...] = ()  # the kinds of spelling that stay as written

    def feature_name(self, column: str, value: str, *, only_column: bool) -> str:
        return f"{column}={value}"


class Number(Reading):
    """One feature, which holds the cell's value."""

    def __init__(self, id: int) -> None:
        self.id = id


class Category(Reading):
    """One feature of value 1 for each cell, with its id hashed from the cell's plain spelling."""

    kept_apart: tuple[str, ...] = ()

    def __init__(self, space: words.IdSpace, kept_apart: tuple[str, ...] = ()) -> None:
        self.space, self.kept_apart = space, kept_apart

    def cell_ids(self, cells: pa.ChunkedArray) -> np.ndarray:
        return words.cell_ids(*plain_buffers(*string_buffers(cells), self.kept_apart), self.space)

    def ids(self, values: Sequence[str]) -> np.ndarray:
        return words.cell_ids(*words.utf8_of(self.spellings(values)), self.space)

    def spellings(self, values: Sequence[str]) -> list[str]:
        """Categories as they are hashed."""
        return plain_spellings(values, self.kept_apart)

    def variants(self, cell: str) -> tuple[str, ...]:
        """What a cell may have become when it gets here. A column of float32 spells 0.20000000298023224 as 0.2."""
        value = value_of(cell)
        if isinstance(value, float) and float(np.float32(value)) == value != float(str(np.float32(value))):
            return cell, str(np.float32(value))
        return (cell,)

    def gap_ids(self, *, seen_only: bool) -> list[int]:
        """If a model tells several kinds of missing cell apart, the ids of those that the rows do not use."""
        return []

    def cell_for(self, category: str | None) -> str:
        """A rule's category as a cell. Here blank and missing are one."""
        return category or ""


class TrimmedCategory(Category):
    """As format 1 reads a category: only trimmed, and tidied in files but not in frames."""

    def cell_ids(self, cells: pa.ChunkedArray) -> np.ndarray:
        return words.cell_ids(*string_buffers(cells, trim=True), self.space)

    def spellings(self, values: Sequence[str]) -> list[str]:
        return [well_formed(value).strip(BLANKS) for value in values]

    def variants(self, cell: str) -> tuple[str, ...]:
        return cell, tidied(cell)


class Text(Reading):
    """One hashed feature for each word."""

    blank_is_missing = is_characters = False
    length_ids = np.zeros(0, np.uint64)

    def __init__(self, space: words.IdSpace, *, pairs: bool, counts: bool) -> None:
        self.space, self.pairs, self.counts = space, pairs, counts

    def feature_name(self, column: str, value: str, *, only_column: bool) -> str:
        return value if only_column else f"{column}: {value}"

    def rows(self, cells: pa.ChunkedArray) -> SparseRows:
        return words.word_rows(*string_buffers(cells), self.space, pairs=self.pairs, counts=self.counts)

    def listed(self, text: np.ndarray, offsets: np.ndarray) -> words.WordList:
        """Every occurrence of a feature in texts that are given as UTF-8 bytes and offsets."""
        return words.list_words(text, offsets, self.space, pairs=self.pairs)

    def spelled(self, listed: words.WordList, at: int) -> str:
        return listed.spelled(at).lower()

    def split(self, texts: Sequence[str]) -> Iterator[tuple[str, list[Word]]]:
        """Each text, or one that is the same to the model, and its words."""
        for first in range(0, len(texts), _SPLIT_TEXTS):
            yield from split_texts(texts[first : first + _SPLIT_TEXTS], self.space)

    def merges_words(self, cells: pa.ChunkedArray, ids: np.ndarray) -> bool:
        """Whether some text has two different words that share one of `ids`."""
        if self.space.shift == _LEAST_SHIFT:
            return False
        whole = self.space._replace(shift=_LEAST_SHIFT)
        keys = Text(whole, pairs=self.pairs, counts=self.counts).rows(cells).ids >> (self.space.shift - _LEAST_SHIFT)
        keys = np.where(keys < self.space.reserved, keys + self.space.reserved, keys)
        return bool(np.isin(keys, ids).sum() != np.isin(self.rows(cells).ids, ids).sum())

    def unsettled_rows(self, cells: pa.ChunkedArray) -> np.ndarray:
        """The rows in which editing one word may change how another is read."""
        return np.zeros(0, np.int64)

    def can_reach(self, ids: np.ndarray) -> np.ndarray:
        """Which ids some string in this column could have."""
        return ids >= self.space.reserved

    def fresh_ids(self, block: int) -> np.ndarray:
        return words.fresh_ids(block, self.space)


class Characters(Text):
    """One hashed feature for each character n-gram. With counts, the text's length too, from `length_id` on."""

    is_characters = True

    def __init__(self, space: words.IdSpace, length_id: int) -> None:
        super().__init__(space, pairs=False, counts=length_id != ngrams.NO_LENGTH)
        self.length_id = length_id
        self.length_ids = np.arange(length_id, length_id + len(ngrams.LENGTHS) * self.counts).astype(np.uint64)

    def feature_name(self, column: str, value: str, *, only_column: bool) -> str:
        shown = value if value in ngrams.LENGTHS else f'"{value}"'  # the quotes show its spaces
        return super().feature_name(column, shown, only_column=only_column)

    def rows(self, cells: pa.ChunkedArray) -> SparseRows:
        return ngrams.ngram_rows(*string_buffers(cells), self.space, self.length_id)

    def listed(self, text: np.ndarray, offsets: np.ndarray) -> words.WordList:
        return ngrams.list_ngrams(text, offsets, self.space, self.length_id)

    def spelled(self, listed: words.WordList, at: int) -> str:
        key = int(listed.ids[at])
        if key < self.space.reserved:
            return ngrams.LENGTHS[key - self.length_id]
        return ngrams.spell_ngram(listed, at, self.space)


def string_buffers(cells: pa.ChunkedArray, *, trim: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """The UTF-8 bytes and offsets of a string column, in which a missing cell is empty."""
    from ironsketch.readers.arrow import from_strings, single

    strings = single(cells)
    if trim or strings.null_count:
        import pyarrow.compute as pc

        strings = pc.coalesce(strings, single(from_strings([""]))[0]) if strings.null_count else strings
        strings = pc.ascii_trim_whitespace(strings) if trim else strings
    _, offsets, text = strings.buffers()
    offset_type = np.int64 if str(strings.type) == "large_string" else np.int32
    bounds = np.frombuffer(offsets, offset_type)[strings.offset : strings.offset + len(strings) + 1]
    return np.frombuffer(memoryview(text or b"").toreadonly(), np.uint8), bounds.astype(np.int64)
