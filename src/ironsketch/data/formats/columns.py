"""How the chosen columns of a table file become a batch."""

import unicodedata
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ironsketch.data.arrow import distinct_strings, single
from ironsketch.data.batch import Batch, ColumnType, LabelColumn, Layout
from ironsketch.data.cells import MISSING, Notation, all_plain
from ironsketch.data.faults import RowError, quoted
from ironsketch.data.frames import convert, table_of

_FIRST_COMBINING_BYTE = 0xCC  # UTF-8 with no byte this high has no separate accents


class Columns(NamedTuple):
    """A layout, and where one file keeps its columns."""

    layout: Layout
    inputs: dict[str, int]  # positions in the file, by the layout's names
    label: int | None  # None if labels are not wanted
    text: tuple[str, ...] = ()

    def types(self) -> dict[int, ColumnType]:
        """The type of each column to read, by its position in the file."""
        types = {self.inputs[name]: kind for name, kind in self.layout.inputs.items()}
        return types if self.label is None else types | {self.label: "string"}

    def batch(self, read: Mapping[int, Any], notation: Notation = Notation()) -> Batch:  # noqa: B008
        """Convert the arrays read from the file, given by position."""
        arrays, types = [], self.layout.inputs
        for name, kind in types.items():
            array = convert(read[self.inputs[name]], name, kind, notation)
            arrays.append(_tidy(single(array)) if kind == "string" else array)
        labels = None if self.label is None else _labels(convert(read[self.label], "label", "string"))
        return Batch(table_of(arrays, types), labels)


def _tidy(strings: pa.Array) -> Any:
    """Trim, and join letters with their accents, so that cells which look the same are the same."""
    strings = pc.utf8_trim_whitespace(strings)
    if pc.any(pc.ends_with(strings, ".0")).as_py():  # pandas writes the category 2 so once its column has a gap
        strings = pc.replace_substring_regex(strings, r"^(-?\d+)\.0$", r"\1")
    content = np.frombuffer(strings.buffers()[2] or b"", np.uint8)
    high = np.flatnonzero(content[:-1] >= _FIRST_COMBINING_BYTE)
    only_punctuation = np.all((content[high] == 0xE2) & (content[high + 1] == 0x80))  # curly quotes and dashes
    return strings if only_punctuation else pc.utf8_normalize(strings, "NFC")  # slow, so seldom


def _labels(column: Any) -> LabelColumn:
    codes, cells = distinct_strings(column)
    spellings: dict[str, int] = {}
    tidied = (unicodedata.normalize("NFC", cell).strip("\0").strip() for cell in cells)
    codes = np.array([spellings.setdefault(cell, len(spellings)) for cell in tidied], np.int32)[codes]
    for spelling, cause in _suspect_labels(list(spellings)):
        raise RowError(int(np.argmax(codes == spellings[spelling])), f"the label {cause}")
    return LabelColumn(codes, list(spellings))


def _suspect_labels(spellings: list[str]) -> Iterator[tuple[str, str]]:
    """Labels that would become classes by mistake."""
    present = [spelling for spelling in spellings if spelling.lower() not in MISSING]
    if "" in spellings:
        yield "", "is empty; fill it in or delete the row"
    if len(present) > 1 and all_plain(present):  # among words, "none" or "NA" may well be a class
        for spelling in sorted(set(spellings).difference(present)):
            yield spelling, f"{quoted(spelling)} is missing; fill it in or delete the row"
    known = set(spellings)
    for spelling in present:
        plain = unicodedata.normalize("NFKC", spelling).removesuffix(".")
        if plain != spelling and plain in known and not all_plain([spelling]):
            yield spelling, f"{quoted(spelling)} looks like {quoted(plain)}; spell them alike, or further apart"
