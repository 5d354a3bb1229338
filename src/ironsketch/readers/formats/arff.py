"""Weka's ARFF files. SciPy's reader takes neither strings nor sparse rows, and holds the whole file."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import pyarrow as pa

from ironsketch.readers.arrow import from_strings, single
from ironsketch.readers.batch import Batch, ColumnType
from ironsketch.readers.faults import RowError, quoted
from ironsketch.readers.formats.matching import choose_columns
from ironsketch.readers.formats.multilabel import MULTI_LABEL
from ironsketch.readers.formats.regular import read_columns
from ironsketch.readers.formats.source import Source, filled_lines, without_lines
from ironsketch.readers.options import ReadOptions

_QUOTED = r"""'(?:\\.|[^'\\])*+'|"(?:\\.|[^"\\])*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(?:\{{(.*)\}}|(\w+))", re.IGNORECASE)
_FIELD = re.compile(rf"""\s*+((?:\d++\s++)?(?:{_QUOTED})|(?!['"])[^,]*+)\s*+,""")
_WHOLE_FIELD = re.compile(rf"""\s*+(?:{_QUOTED}|(?!%)[^'"]*+)\s*+""")  # and no start of a comment
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_TYPES: dict[str, ColumnType] = {"numeric": "number", "real": "number", "integer": "number", "date": "date"}
_MOST_CELLS = 2**20  # in a batch, since a short sparse row may stand for very many


class _Attribute(NamedTuple):
    name: str
    kind: ColumnType
    is_nominal: bool
    default: str  # what a sparse row leaves out


class ArffFile:
    def __init__(self, source: Source, options: ReadOptions) -> None:
        self._attributes: list[_Attribute] = []
        self._data_line = self._read_header(source)
        names = [attribute.name for attribute in self._attributes]
        if options.training and options.layout is None and options.label is None:
            options = replace(options, label=self._usual_label())
        self.columns = choose_columns(source, names, lambda position: self._attributes[position].kind, options)

    def batches(self, source: Source) -> Iterator[Batch]:
        step = max(_MOST_CELLS // len(self._attributes), 1)
        for block, first_line, batch in source.map_blocks(self._with_batch, source.line_blocks()):
            if batch is not None:
                yield batch
                continue
            lines = [each for each in _lines(source.decode(block, first_line), first_line) if each[0] > self._data_line]
            for start in range(0, len(lines), step):
                yield self._batch(source, lines[start : start + step])

    def _with_batch(self, numbered: tuple[bytes, int]) -> tuple[bytes, int, Batch | None]:
        """A block, with its batch if every comma ends a field and every line is a dense row."""
        rows = without_lines(numbered[0], max(self._data_line + 1 - numbered[1], 0))
        if b"{" in rows or len(self._attributes) == 1:
            return *numbered, None
        types = self.columns.types()
        is_number = {at: types.get(at) == "number" for at in range(len(self._attributes))}
        with suppress(pa.ArrowException, RowError):
            read = read_columns(rows, len(is_number), is_number, {"quote_char": False}, null_values=["", "?"])
            read |= {at: _cells(column) for at, column in read.items() if not is_number[at]}
            return *numbered, self.columns.batch(read)
        return *numbered, None

    def _read_header(self, source: Source) -> int:
        for number, line in _lines(source.head_text(), 1):
            if line.lower().startswith("@data") and self._attributes:
                return number
            try:
                if not line.lower().startswith("@relation"):
                    self._attributes.append(_attribute(line))
                elif re.search(r": *-C -?\d", line):  # how MEKA declares several label attributes
                    raise ValueError(f"the relation declares several labels; {MULTI_LABEL}")
            except ValueError as error:
                raise source.error(error, number) from None
        raise source.error("no @data line follows the attributes within the first megabyte")

    def _usual_label(self) -> str | None:
        """The attribute named for the job or else, as in Weka, the last."""
        names, last = {each.name.casefold(): each.name for each in self._attributes}, self._attributes[-1]
        return names.get("label") or names.get("class") or (last.name if last.is_nominal else None)

    def _batch(self, source: Source, lines: list[tuple[int, str]]) -> Batch:
        rows = []
        for number, line in lines:
            try:
                rows.append(self._row(line))
            except ValueError as error:
                raise source.error(error, number) from None
        cells = list(zip(*rows, strict=True))
        with source.locating(lambda at: lines[at][0]):
            return self.columns.batch({position: from_strings(cells[position]) for position in self.columns.types()})

    def _row(self, line: str) -> list[str]:
        if line.endswith("}") and re.search(r",\s*\{[^{}]*\}$", line):
            raise ValueError("the row ends in a weight, which is not read from ARFF; delete it")
        if line.startswith("{") and line.endswith("}"):
            return self._sparse_row(line[1:-1])
        cells = list(map(_cell, _fields(line)))
        if len(cells) != len(self._attributes):
            raise ValueError(f"the row has {len(cells)} values, and the header {len(self._attributes)} attributes")
        return cells

    def _sparse_row(self, entries: str) -> list[str]:
        cells = [attribute.default for attribute in self._attributes]
        for entry in _fields(entries) if entries.strip() else ():
            position, *value = entry.split(maxsplit=1) or [""]
            if not (value and position.isdecimal() and int(position) < len(cells)):
                raise ValueError(f"{quoted(entry)} is not the position of an attribute and then its value")
            cells[int(position)] = _cell(value[0])
        return cells


def _lines(text: str, first_line: int) -> Iterator[tuple[int, str]]:
    return ((number, line.strip()) for number, line in filled_lines(text, first_line) if line.lstrip()[0] != "%")


def _attribute(line: str) -> _Attribute:
    if not (match := _ATTRIBUTE.match(line)):
        raise ValueError(f"{quoted(line)} is not `@attribute name type`, and no @data line comes before it")
    name, values, kind = _cell(match[1]), match[2], (match[3] or "").lower()
    if values is not None:
        return _Attribute(name, "string", True, _cell(_fields(values)[0]))
    if kind not in (*_TYPES, "string"):
        raise ValueError(
            f"the attribute {quoted(name)} is {kind}; only numbers, dates, strings and categories are read"
        )
    return _Attribute(name, _TYPES.get(kind, "string"), False, "0" if _TYPES.get(kind) == "number" else "")


def _fields(line: str) -> list[str]:
    if "'" not in line and '"' not in line:
        return line.split(",")
    fields, at, line = [], 0, line + ","
    while at < len(line):
        if not (match := _FIELD.match(line, at)):
            raise ValueError("a quoted value is not closed, or goes on after its closing quote")
        fields.append(match[1])
        at = match.end()
    return fields


def _cells(fields: pa.ChunkedArray) -> pa.ChunkedArray:
    encoded = single(fields).dictionary_encode()
    distinct = encoded.dictionary.to_pylist()
    if not all(map(_WHOLE_FIELD.fullmatch, distinct)):
        raise RowError(0, "a field may be a part of a quoted value or of a comment")
    return from_strings(list(map(_cell, distinct))).take(encoded.indices)


def _cell(field: str) -> str:
    field = field.strip()
    if field.startswith(("'", '"')):
        return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), field[1:-1])
    return "" if field == "?" else field
