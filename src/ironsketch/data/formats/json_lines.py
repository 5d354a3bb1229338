"""JSON Lines: one flat object a line. pyarrow reads the blocks that keep to the first rows' types, Python the rest."""

import json
import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.json

from ironsketch.data.arrow import arrow_stream, from_strings
from ironsketch.data.batch import Batch, ColumnType
from ironsketch.data.cells import column_type, find_notation
from ironsketch.data.faults import RowError, quoted
from ironsketch.data.formats.columns import Columns
from ironsketch.data.formats.matching import TypeAt, choose_columns
from ironsketch.data.formats.source import SAMPLE_ROWS, Source
from ironsketch.data.names import NameIndex, folded
from ironsketch.data.options import ReadOptions
from ironsketch.errors import InputError
from ironsketch.threads import core_count, ordered_map


class JsonLinesFile:
    """`keys_met` has the folded keys of the first rows and, in training, the ignored keys of the rows read since."""

    def __init__(self, source: Source, options: ReadOptions) -> None:
        sample = [record for _, record in islice(_records(source, source.head_text(), 1), SAMPLE_ROWS)]
        if not sample:
            raise source.error("no rows")
        self._keys = list(dict.fromkeys(key for record in sample for key in record))
        if any(key != _cell(key) for key in self._keys):
            raise source.error("a key holds half of a surrogate pair")
        values = [[record[key] for record in sample if record.get(key) is not None] for key in self._keys]

        def type_at(position: int) -> ColumnType:
            if any(isinstance(value, list | dict) for value in values[position]):
                raise InputError(f"{quoted(self._keys[position])} is nested; flatten it, or name it with --text")
            return column_type([_cell(value) for value in values[position]])

        self.columns = _columns(source, self._keys, type_at, options)
        self.keys_met = set(map(folded, self._keys))
        self._training, self._ignored = options.training, set(map(folded, self.columns.layout.ignored))
        types = self.columns.types()
        fields = [(self._keys[at], _stored_type(values[at], kind)) for at, kind in types.items()]
        if self._training:  # pyarrow then gives up at any other key, and Python looks into it
            fields += [
                (key, _stored_type(values[at], "number"))
                for at, key in enumerate(self._keys)
                if folded(key) in self._ignored
            ]
        self._schema = pa.schema(fields)
        notation = find_notation((kind, [_cell(value) for value in values[at]]) for at, kind in types.items())
        # JSON's own numbers have a point, so a decimal comma in strings cannot hold for the whole file.
        self._notation = notation._replace(decimal="." if notation.decimal == "." else None)

    def batches(self, source: Source) -> Iterator[Batch]:
        return ordered_map(lambda block: self._batch(source, *block), source.line_blocks(), min(core_count(), 4))

    def _batch(self, source: Source, block: bytes, first_line: int) -> Batch:
        positions = self.columns.types()
        with suppress(pa.ArrowException, RowError):
            table = pyarrow.json.read_json(
                arrow_stream(block),
                pyarrow.json.ReadOptions(use_threads=False, block_size=len(block) + 1),
                pyarrow.json.ParseOptions(
                    explicit_schema=self._schema, unexpected_field_behavior="error" if self._training else "ignore"
                ),
            )
            return self.columns.batch(
                dict(zip(positions, table.columns[: len(positions)], strict=True)), self._notation
            )
        records = list(_records(source, source.decode(block, first_line), first_line))
        if self._training:
            self._check_keys(source, records)
        try:
            read = {at: from_strings([_cell(record.get(self._keys[at])) for _, record in records]) for at in positions}
            return self.columns.batch(read, self._notation)
        except RowError as error:
            raise source.error(error, records[error.index][0]) from None

    def _check_keys(self, source: Source, records: list[tuple[int, dict[str, Any]]]) -> None:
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


def _columns(source: Source, keys: list[str], type_at: TypeAt, options: ReadOptions) -> Columns:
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


def _records(source: Source, text: str, first_line: int) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in enumerate(text.replace("\r\n", "\n").replace("\r", "\n").split("\n"), first_line):
        if not line.strip():
            continue
        if line.lstrip().startswith("["):
            raise source.error("this is a JSON array; write one object a line, as `jq -c '.[]'` does", number)
        try:
            record = json.loads(line)
        except (ValueError, RecursionError) as error:
            raise source.error(f"not one JSON object a line ({getattr(error, 'msg', error)})", number) from None
        if not isinstance(record, dict):
            raise source.error(f"{quoted(line)} is not a JSON object", number)
        yield number, record


def _cell(value: Any) -> str:
    text = "" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text.encode(errors="replace").decode()  # JSON can escape half of a surrogate pair, as cut-off emoji leave


def _stored_type(values: list[Any], kind: ColumnType) -> pa.DataType:
    found = {type(value) for value in values}
    if found == {bool}:
        return pa.bool_()
    if found == {int} and kind == "string":
        return pa.int64()
    return pa.float64() if found <= {int, float} and kind == "number" else pa.string()
