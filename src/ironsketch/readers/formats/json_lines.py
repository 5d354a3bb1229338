"""JSON Lines: one flat object a line. pyarrow reads the blocks that keep to the first rows' types, Python the rest.

In training, a JSON key that first has a value later, or in a later file, is refused with its line: move a row that has
it to the top, or `--ignore` it.
"""

import json
import math
import shlex
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.json

from ironsketch.errors import InputError
from ironsketch.readers.arrow import arrow_stream, from_strings
from ironsketch.readers.batch import SAMPLE_ROWS, Batch, ColumnType
from ironsketch.readers.cells import column_type, find_notation, well_formed
from ironsketch.readers.column_names import NameIndex, folded
from ironsketch.readers.faults import RowError, quoted
from ironsketch.readers.formats.columns import ChosenColumns
from ironsketch.readers.formats.matching import TypeAt, choose_columns
from ironsketch.readers.formats.multilabel import several_labels
from ironsketch.readers.formats.source import Source, filled_lines
from ironsketch.readers.frames import lost_spellings
from ironsketch.readers.options import ReadOptions

Record = dict[str, Any]
_MOST_DEPTH = 8


class JsonLinesFile:
    """`keys_met` has the folded keys of the first rows and, in training, the ignored keys of the rows read since."""

    def __init__(self, source: Source, options: ReadOptions) -> None:
        sample = source.first_rows(lambda head: [row for _, row in islice(_records(source, head, 1), SAMPLE_ROWS)])
        self._keys = _distinct_keys(sample, options.layout.columns if options.layout else ())
        self._exact, self._by_folded = set(self._keys), {folded(key): key for key in reversed(self._keys)}
        sample = list(map(self._respelled, sample))
        if any(key != _cell(key) for key in self._keys):
            raise source.error("a key holds half of a surrogate pair")
        values = [[record[key] for record in sample if record.get(key) is not None] for key in self._keys]

        def type_at(position: int) -> ColumnType:
            if any(isinstance(value, list | dict) for value in values[position]):
                raise InputError(f"{quoted(self._keys[position])} is nested; flatten it, or name it with --text")
            return column_type([_cell(value) for value in values[position]])

        self.columns = _columns(source, self._keys, type_at, options)
        for name in self.columns.layout.verbatim:
            if (cells := values[self.columns.inputs[name]]) and all(type(cell) in (int, float) for cell in cells):
                raise source.error(lost_spellings(name))
        self.keys_met = set(map(folded, self._keys))
        self._training, self._ignored = options.training, set(map(folded, self.columns.layout.ignored))
        types = self.columns.types()
        read = [(self._keys[at], _stored_type(values[at], kind)) for at, kind in types.items()]
        others = [
            (key, _any_type(values[at]))
            for at, key in enumerate(self._keys)
            if at not in types and (not self._training or folded(key) in self._ignored)
        ]
        # Told of every key, pyarrow gives up at any other, and Python looks into it. Told only of those that are read,
        # it is faster, but it takes a key that is spelled otherwise for a gap.
        self._every_key = pyarrow.json.ParseOptions(pa.schema(read + others), unexpected_field_behavior="error")
        self._read_keys = pyarrow.json.ParseOptions(pa.schema(read), unexpected_field_behavior="ignore")
        self._expects_gaps = any(len(values[at]) < len(sample) for at in types)
        notation = find_notation((kind, [_cell(value) for value in values[at]]) for at, kind in types.items())
        # JSON's own numbers have a point, so a decimal comma in strings cannot hold for the whole file.
        self._notation = notation._replace(decimal="." if notation.decimal == "." else None)

    def batches(self, source: Source) -> Iterator[Batch]:
        return source.map_blocks(lambda block: self._batch(source, *block), source.line_blocks())

    def _batch(self, source: Source, block: bytes, first_line: int) -> Batch:
        positions = self.columns.types()
        with suppress(pa.ArrowException, RowError):
            columns = self._parsed(block)
            for column in columns:
                column.validate(full=True)  # older versions of pyarrow let invalid UTF-8 through
            return self.columns.batch(dict(zip(positions, columns, strict=False)), self._notation)
        text = source.decode(block, first_line)
        records = [(line, self._respelled(record)) for line, record in _records(source, text, first_line)]
        if self.columns.label is not None:
            _refuse_several_labels(source, records, self._keys[self.columns.label])
        if self._training:
            self._check_keys(source, records)
        with source.locating(lambda at: records[at][0]):
            read = {at: from_strings([_cell(record.get(self._keys[at])) for _, record in records]) for at in positions}
            return self.columns.batch(read, self._notation)

    def _parsed(self, block: bytes) -> list[pa.ChunkedArray]:
        """The columns as pyarrow reads them, with those of `self.columns` first."""
        whole = pyarrow.json.ReadOptions(use_threads=False, block_size=len(block) + 1)
        if not self._training and not self._expects_gaps:
            columns = pyarrow.json.read_json(arrow_stream(block), whole, self._read_keys).columns
            if not any(column.null_count for column in columns):
                return columns
        return pyarrow.json.read_json(arrow_stream(block), whole, self._every_key).columns

    def _respelled(self, record: Record) -> Record:
        """The record with its keys spelled as in the first rows. An exact match wins, as among column names."""
        if record.keys() <= self._exact:
            return record
        exact = {key: value for key, value in record.items() if key in self._exact}
        return {self._by_folded.get(folded(key), key): record[key] for key in record if key not in exact} | exact

    def _check_keys(self, source: Source, records: list[tuple[int, Record]]) -> None:
        """Refuse a value that training would lose."""
        known = {self._keys[at] for at in self.columns.types()}
        for line, record in records:
            for key in record.keys() - known:
                if folded(key) in self._ignored:
                    self.keys_met.add(folded(key))
                    known.add(key)
            if lost := [key for key, value in record.items() if key not in known and key.strip() and value is not None]:
                raise source.error(
                    f"the key {quoted(lost[0])} is not in the first rows of the training data, which decide the"
                    f" columns; move a row that has it to the top, or pass --ignore {shlex.quote(lost[0])}",
                    line,
                )


def _distinct_keys(sample: list[Record], columns: Collection[str]) -> list[str]:
    """One spelling of each key. Keys that differ only in case are two if the model, or else a record, has both."""
    shapes, known = list(dict.fromkeys(map(tuple, sample))), Counter(map(folded, columns))
    repeated = {name for shape in shapes for name, count in Counter(map(folded, shape)).items() if count > 1}
    apart = (repeated - set(known)) | {name for name, count in known.items() if count > 1}
    keys: dict[str, str] = {}
    for key in dict.fromkeys(key for shape in shapes for key in shape):
        name = key if folded(key) in apart else folded(key)
        if name not in keys or key in columns:
            keys[name] = key
    return list(keys.values())


def _refuse_several_labels(source: Source, records: list[tuple[int, Record]], key: str) -> None:
    for line, record in records:
        if isinstance(label := record.get(key), list | dict):
            raise source.error(several_labels(_cell(label)), line)


def _columns(source: Source, keys: list[str], type_at: TypeAt, options: ReadOptions) -> ChosenColumns:
    """A new layout also lists the ignored keys that the first rows lack, since they may come later."""
    if options.layout:
        return choose_columns(source, keys, type_at, options)
    index = NameIndex(keys)
    late = [column for column in options.ignore if index.locate(column) is None]
    early = tuple(column for column in options.ignore if column not in late)
    columns = choose_columns(source, keys, type_at, replace(options, ignore=early))
    distinct = {folded(key): key for key in late}.values()
    return columns._replace(
        layout=replace(columns.layout, columns={**columns.layout.columns, **dict.fromkeys(distinct)})
    )


def _records(source: Source, text: str, first_line: int) -> Iterator[tuple[int, Record]]:
    for number, line in filled_lines(text, first_line):
        try:
            record = json.loads(line)
        except (ValueError, RecursionError) as error:
            fault = "not one JSON object a line" if source.unit == "line" else "the JSON is not valid"
            raise source.error(f"{fault} ({getattr(error, 'msg', error)})", number) from None
        if not isinstance(record, dict):
            raise source.error(f"{quoted(line)} is not a JSON object", number)
        yield number, record


def _cell(value: Any) -> str:
    if type(value) is int or (type(value) is float and math.isfinite(value)):
        return repr(value)  # as `json.dumps` has it, in a fraction of the time
    text = "" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text if text.isascii() else well_formed(text)  # JSON can escape half of a pair, as cut-off emoji leave


def _any_type(values: list[Any], depth: int = 0) -> pa.DataType:
    """A type that holds the values of a key that is not read."""
    found = {type(value) for value in values} - {type(None)}
    values = [value for value in values if value is not None]
    if found == {list} and depth < _MOST_DEPTH:
        return pa.list_(_any_type([item for value in values for item in value], depth + 1))
    if found == {dict} and depth < _MOST_DEPTH:
        members: dict[str, list[Any]] = {}
        for key, item in (pair for value in values for pair in value.items()):
            members.setdefault(_cell(key), []).append(item)
        return pa.struct([(key, _any_type(items, depth + 1)) for key, items in members.items()])
    return _stored_type(values, "number")


def _stored_type(values: list[Any], kind: ColumnType) -> pa.DataType:
    found = {type(value) for value in values}
    if found == {bool}:
        return pa.bool_()
    if found == {int} and kind == "string":
        return pa.int64()
    return pa.float64() if found <= {int, float} and kind == "number" else pa.string()
