"""How the chosen columns of a table file become a batch."""

import unicodedata
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ironsketch.readers.arrow import distinct_strings, from_strings, single
from ironsketch.readers.batch import Batch, ColumnType, LabelColumn, Layout
from ironsketch.readers.cells import MISSING, Notation, all_plain, tidied
from ironsketch.readers.faults import RowError, quoted
from ironsketch.readers.frames import convert, exact_codes, table_of
from ironsketch.readers.stray_marks import find_lookalike, lookalike_cause


class ChosenColumns(NamedTuple):
    """A layout, and where one file keeps its columns."""

    layout: Layout
    inputs: dict[str, int]  # positions in the file, by the layout's names
    label: int | None  # None if labels are not wanted
    text: tuple[str, ...] = ()
    classes: tuple[str, ...] = ()  # labels known from elsewhere

    def types(self) -> dict[int, ColumnType]:
        """The type of each column to read, by its position in the file."""
        types = {self.inputs[name]: kind for name, kind in self.layout.inputs.items()}
        return types if self.label is None else types | {self.label: "string"}

    def batch(self, read: Mapping[int, Any], notation: Notation = Notation()) -> Batch:  # noqa: B008
        """Convert the arrays read from the file, given by position."""
        arrays, types = [], self.layout.inputs
        for name, kind in types.items():
            cells = read[self.inputs[name]]
            arrays.append(self._strings(cells, name) if kind == "string" else convert(cells, name, kind, notation))
        labels = None if self.label is None else _labels(convert(read[self.label], "label", "string"), self.classes)
        return Batch(table_of(arrays, types, notation), labels)

    def _strings(self, cells: Any, name: str) -> pa.Array:
        """As written: the featurizer decides which spellings are one."""
        if not self.layout.tidied:
            return single(convert(exact_codes(cells, name, name in self.layout.verbatim), name, "string"))
        strings = single(convert(cells, name, "string"))
        return single(from_strings([tidied(cell or "") for cell in strings.to_pylist()]))


def _labels(column: Any, classes: tuple[str, ...]) -> LabelColumn:
    codes, cells = distinct_strings(column)
    spellings: dict[str, int] = {}
    trimmed = (unicodedata.normalize("NFC", cell).strip("\0").strip() for cell in cells)
    codes = np.array([spellings.setdefault(cell, len(spellings)) for cell in trimmed], np.int32)[codes]
    for spelling, cause in _suspect_labels(list(spellings), classes):
        raise RowError(int(np.argmax(codes == spellings[spelling])), f"the label {cause}")
    return LabelColumn(codes, list(spellings))


def _suspect_labels(spellings: list[str], classes: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    """Labels that would become classes by mistake."""
    present = [spelling for spelling in spellings if spelling.lower() not in MISSING]
    if "" in spellings:
        yield "", "is empty; fill it in or delete the row"
    if len(present) > 1 and all_plain(present):  # among words, "none" or "NA" may well be a class
        for spelling in sorted(set(spellings).difference(present)):
            yield spelling, f"{quoted(spelling)} is missing; fill it in or delete the row"
    if pair := find_lookalike(present, classes):
        yield pair[0], lookalike_cause(*pair)
