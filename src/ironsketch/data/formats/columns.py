"""Which columns of a table file are used, and how they become a batch."""

import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ironsketch.data.arrow import distinct_strings, single
from ironsketch.data.batch import Batch, ColumnType, LabelColumn, Layout
from ironsketch.data.cells import MISSING, Notation, all_plain
from ironsketch.data.faults import RowError, quoted
from ironsketch.data.formats.source import Source
from ironsketch.data.frames import convert, table_of
from ironsketch.data.names import NameIndex, listed
from ironsketch.data.options import ReadOptions
from ironsketch.errors import InputError

_FIRST_COMBINING_BYTE = 0xCC  # UTF-8 with no byte this high has no separate accents


class Columns(NamedTuple):
    """A layout, and where one file keeps its columns."""

    layout: Layout
    inputs: dict[str, int]  # positions in the file, by the layout's names
    label: int | None  # None if labels are not wanted
    text: tuple[str, ...] = ()

    def types(self) -> dict[int, ColumnType]:
        """The type of each column to read, by its position in the file."""
        types = {position: self.layout.columns[name] for name, position in self.inputs.items()}
        return types if self.label is None else types | {self.label: "string"}

    def batch(self, read: Mapping[int, Any], notation: Notation = Notation()) -> Batch:  # noqa: B008
        """Convert the arrays read from the file, given by position."""
        arrays = []
        for name, position in self.inputs.items():
            array = convert(read[position], name, self.layout.columns[name], notation)
            arrays.append(_tidy(single(array)) if self.layout.columns[name] == "string" else array)
        labels = None if self.label is None else _labels(convert(read[self.label], "label", "string"))
        return Batch(table_of(arrays, {name: self.layout.columns[name] for name in self.inputs}), labels)


def choose_columns(
    source: Source,
    names: Sequence[str],
    type_at: Callable[[int], ColumnType],
    options: ReadOptions,
    header: bool = True,
) -> Columns:
    """Match a file's columns to the layout in `options`, or else make a layout. Columns named "" are left out."""
    index = NameIndex([unicodedata.normalize("NFC", name).strip() for name in names])
    try:
        if options.layout:
            return _matched(index, options.layout, options, header)
        return _fresh(index, type_at, options, header)
    except InputError as error:
        raise source.error(error) from None


def _fresh(index: NameIndex, type_at: Callable[[int], ColumnType], options: ReadOptions, header: bool) -> Columns:
    label = index.resolve(options.label, "--label") if options.label else index.find("label")
    if label is None and options.labelled:
        lack = "no column is named 'label'" if header else "there is no header"
        raise InputError(f"{lack}; choose the label with --label, by name or position, from {listed(index.names)}")
    text = [index.resolve(column, "--text") for column in options.text]
    strings = text + [index.resolve(column, "--category") for column in options.category]
    if label in strings:
        raise InputError("--text or --category names the label column")
    used = [position for position, name in enumerate(index.names) if name or position == label or position in strings]
    names = {position: index.names[position] or str(position) for position in used}
    NameIndex(list(names.values())).require(names.values())  # refuses repeated names
    inputs = {name: position for position, name in names.items() if position != label}
    if not inputs:
        raise InputError("there is no column besides the label")
    types = {name: "string" if at == label or at in strings else type_at(at) for at, name in names.items()}
    layout = Layout(types, None if label is None else names[label], header)
    return Columns(layout, inputs, label if options.labelled else None, tuple(names[position] for position in text))


def _matched(index: NameIndex, layout: Layout, options: ReadOptions, header: bool) -> Columns:
    names = [name for name in layout.columns if name != layout.label]
    label = index.find(layout.label) if header and layout.header and layout.label else None
    if layout.label is None and (options.label or header):  # a model trained in memory knows no label column
        label = index.resolve(options.label, "--label") if options.label else index.find("label")
    others = [position for position, name in enumerate(index.names) if name and position != label]
    is_bare = layout.label is None and list(layout.columns.values()) == ["string"]
    if is_bare and options.text:
        others = [index.resolve(options.text[0], "--text")]
    if layout.label is None and len(others) == len(names) and (not header or is_bare):
        positions = others  # bare strings had no column name to match
    elif header and layout.header:
        if label is None and all(index.find(name) is None for name in names):
            found = f"the first row is {listed(index.names)} (if that is data, pass --no-header)"
            raise InputError(f"missing column {listed(names)}; {found}")
        positions = index.require(names)
    else:
        positions = [position for position, name in enumerate(index.names) if name]
        if len(positions) not in (len(names), len(layout.columns)):
            raise InputError(
                f"columns are matched by position when a file has no header, but this one has {len(positions)}"
                f" and the model needs {len(names)} besides the label"
            )
        if len(positions) > len(names):
            label = index.find("label") if header else None
            label = positions[list(layout.columns).index(layout.label or "")] if label is None else label
            positions.remove(label)
    if options.labelled and label is None:
        label = index.resolve(options.label, "--label") if options.label else index.find("label")
        if label is None or label in positions:
            raise InputError(f"missing the label column {quoted(layout.label or 'label')} among {listed(index.names)}")
    inputs = dict(zip(names, positions, strict=True))
    known = list(layout.columns)
    text = names if is_bare else [known[NameIndex(known).resolve(column, "--text")] for column in options.text]
    return Columns(layout, inputs, label if options.labelled else None, tuple(text))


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
