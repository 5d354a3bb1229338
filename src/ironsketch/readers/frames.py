"""Tables in memory, brought to the three column types: numbers, dates (days since 1970) and strings."""

import json
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from ironsketch.errors import InputError
from ironsketch.readers.arrow import distinct_strings, from_floats, from_strings, single, stored_values, to_numpy
from ironsketch.readers.batch import ColumnType
from ironsketch.readers.cells import Notation, read_cell
from ironsketch.readers.column_names import NameIndex
from ironsketch.readers.faults import RowError, quoted

_TICKS_A_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_MARKS = {"date": {b"ironsketch": b"days"}, "string": {b"ironsketch": b"strings"}}
_NOTATION = b"ironsketch.notation"
_STRING_TYPES = (pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.large_binary(), pa.binary_view())


def table_of(columns: list[Any], types: dict[str, ColumnType], notation: Notation | None = None) -> pa.Table:
    """Converted columns as a table, marked: days look like any number, and strings may look like numbers too.

    The `notation` of the file that they came from goes with them, for a model to read strings alike later.
    """
    marks = map(_MARKS.get, types.values())
    fields = [
        pa.field(name, column.type, metadata=mark) for name, column, mark in zip(types, columns, marks, strict=True)
    ]
    return pa.Table.from_arrays(columns, schema=pa.schema(fields, notation and {_NOTATION: json.dumps(notation)}))


def file_notation(table: pa.Table) -> Notation | None:
    noted = (table.schema.metadata or {}).get(_NOTATION)
    return Notation(*json.loads(noted)) if noted else None


def _holds_days(field: pa.Field) -> bool:
    return field.metadata == _MARKS["date"] and field.type == pa.float64()


def holds_undecided_strings(field: pa.Field) -> bool:
    """Whether a column is plain strings that no reader has typed, so that they may yet be numbers or dates."""
    return field.type in _STRING_TYPES[:3] and field.metadata != _MARKS["string"]


def typed(table: pa.Table, types: dict[str, ColumnType], notation: Notation = Notation()) -> pa.Table:  # noqa: B008
    """The columns named in `types`, each as float64 or string, with nulls for missing cells."""
    columns = []
    for (name, kind), at in zip(types.items(), NameIndex(table.column_names).require(types), strict=True):
        try:
            kind = "number" if kind == "date" and _holds_days(table.field(at)) else kind
            columns.append(convert(table[at], name, kind, notation))
        except RowError as error:
            raise InputError(f"row {error.index}: {error}") from None
    return table_of(columns, types)


def empty_table(types: dict[str, ColumnType]) -> pa.Table:
    return table_of([pa.nulls(0, pa.string() if kind == "string" else pa.float64()) for kind in types.values()], types)


def with_exact_codes(table: pa.Table, categories: Sequence[str], verbatim: Collection[str] = ()) -> pa.Table:
    """The table with categories of other types spelled out. In the `verbatim` columns, numbers are ambiguous."""
    if not categories:
        return table
    index = NameIndex(table.column_names)
    for name in categories:
        at = index.find(name)
        if at is None or table.field(at).type in _STRING_TYPES or table[at].null_count == len(table):
            continue
        try:
            table = table.set_column(at, table.field(at).name, exact_codes(table[at], name, name in verbatim))
        except RowError as error:
            raise InputError(f"row {error.index}: {error}") from None
    return table


def lost_spellings(name: str) -> str:
    return (
        f"column {quoted(name)} holds numbers, but its categories in training had spellings that numbers lose, "
        "such as 1.10 beside 1.1, 2e5 or true; read the column as strings"
    )


def _holds_numbers(field: pa.Field) -> bool:
    return field.type != pa.bool_() and declared_type(field) == "number"


def exact_codes(column: Any, name: str, verbatim: bool = False) -> Any:
    """Categories that arrive as floats or times, as a file spells them. Floats that have lost digits are refused."""
    plain = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    if verbatim and column.null_count < len(column) and _holds_numbers(pa.field(name, plain)):
        raise RowError(0, lost_spellings(name))
    if pa.types.is_timestamp(plain) or pa.types.is_time(plain):
        encoded = single(column.cast(plain)).dictionary_encode(null_encoding="encode")
        cells = ["" if cell is None else str(cell).removesuffix(" 00:00:00") for cell in encoded.dictionary.to_pylist()]
        return from_strings(cells).take(encoded.indices)
    if not pa.types.is_floating(plain):
        return column
    values = to_numpy(single(column.cast(plain).cast(pa.float64())), np.float64, np.nan)
    width = np.dtype(f"f{plain.bit_width // 8}")
    if (is_long := np.abs(values) >= 2 ** (np.finfo(width).nmant + 1)).any():
        raise RowError(
            int(is_long.argmax()),
            f"column {quoted(name)} holds categories as {width}, which has lost the last digits of "
            f"{values[is_long][0]:.0f}; read the column as strings",
        )
    return pa.chunked_array([from_floats(values).cast(plain)]).cast(pa.string())


def declared_type(field: pa.Field) -> ColumnType:
    kind, types = field.type, pa.types
    if kind in _STRING_TYPES or types.is_dictionary(kind):
        return "string"
    if types.is_timestamp(kind) or types.is_date(kind) or _holds_days(field):
        return "date"
    numeric = (
        types.is_floating,
        types.is_integer,
        types.is_boolean,
        types.is_decimal,
        types.is_temporal,
        types.is_null,
    )
    if any(is_kind(kind) for is_kind in numeric):
        return "number"
    raise InputError(f"column {quoted(field.name)} holds {kind}; only numbers, dates and strings can be used")


def convert(column: pa.ChunkedArray, name: str, kind: ColumnType, notation: Notation = Notation()) -> Any:  # noqa: B008
    """One column as `kind`. A RowError names the first cell that is not of that kind."""
    try:
        if pa.types.is_dictionary(column.type):
            plain = pa.string() if column.type.value_type in _STRING_TYPES else column.type.value_type
            column = column.cast(pa.dictionary(pa.int32(), plain)).cast(plain)
        if column.null_count == len(column):
            return pa.nulls(len(column), pa.string() if kind == "string" else pa.float64())
        if column.type == pa.float64() and kind == "number":
            return _finite(single(column), name)
        found = declared_type(pa.field(name, column.type))
        if kind == "string":
            return _strings(column)
        if found == "string":
            return _finite(_parsed(single(_strings(column)), name, kind, notation), name)
        if found != kind and np.isnan(to_numpy(_floats(single(column)), np.float64, np.nan)).all():
            return pa.nulls(len(column), pa.float64())
        if found != kind:
            raise RowError(0, f"column {quoted(name)} holds {found}s, but the model was trained on {kind}s")
        return _finite(_floats(single(column)), name)
    except pa.ArrowException as error:
        raise RowError(0, f"column {quoted(name)} cannot be read as {kind}s ({error})") from None


def _strings(column: pa.ChunkedArray) -> Any:
    if pa.types.is_floating(column.type):
        column = from_floats(to_numpy(single(column.cast(pa.float64())), np.float64, np.nan))
    return column if column.type == pa.string() else column.cast(pa.string())


def _floats(array: pa.Array) -> pa.Array:
    """Numbers as they are, dates in days, and times and durations in seconds."""
    if pa.types.is_date(array.type):
        array = array.cast(pa.timestamp("ms"))
    if not pa.types.is_temporal(array.type):
        return array.cast(pa.float64(), safe=False)
    ticks = array.view(pa.int64() if array.type.bit_width == 64 else pa.int32()).cast(pa.float64(), safe=False)
    unit = _TICKS_A_SECOND[array.type.unit] * (86400 if pa.types.is_timestamp(array.type) else 1)
    return from_floats(to_numpy(ticks, np.float64, np.nan) / unit)


def _parsed(strings: pa.Array, name: str, kind: ColumnType, notation: Notation) -> pa.Array:
    machine_types = [pa.timestamp("us"), pa.timestamp("us", "UTC")] if kind == "date" else [pa.float64()]
    for machine_type in machine_types if kind == "date" or notation.decimal == "." else ():
        with suppress(pa.ArrowInvalid):
            strings[:100].cast(machine_type)  # failing is slow, so fail on a few
            return _floats(strings.cast(machine_type))
    codes, cells = distinct_strings(strings)
    values = np.empty(len(cells))
    for code, cell in enumerate(cells):
        try:
            values[code] = read_cell(cell, kind, notation)
        except ValueError as error:
            raise RowError(int(np.argmax(codes == code)), f"{quoted(cell)} in column {quoted(name)} {error}") from None
    return from_floats(values[codes])


def _finite(array: pa.Array, name: str) -> pa.Array:
    if np.isfinite(stored_values(array, np.float64)).all():
        return array
    values = to_numpy(array, np.float64, np.nan)
    if (infinite := np.isinf(values)).any():
        raise RowError(int(infinite.argmax()), f"column {quoted(name)} is infinite; correct it or leave the cell empty")
    return from_floats(values)
