"""What the columns of a frame, or of a file that declares its types, are meant to hold."""

from collections.abc import Collection, Sequence

import pyarrow as pa

from ironsketch.readers.batch import SAMPLE_ROWS, ColumnType
from ironsketch.readers.cells import Notation, all_plain, cell_type, column_type, find_notation
from ironsketch.readers.column_names import folded
from ironsketch.readers.frames import declared_type, file_notation, holds_undecided_strings, typed, with_exact_codes

_FEW_VALUES = 20


def as_intended(
    table: pa.Table, strings: Collection[str] = (), rows: int | None = None
) -> tuple[pa.Table, dict[str, ColumnType], Notation]:
    """The first rows converted to the types that the columns are meant to have, those types, and the notation."""
    types, notation = intended_types(table, strings)
    table = with_exact_codes(table[:rows], [name for name, kind in types.items() if kind == "string"])
    return typed(table, types, notation), types, notation


def intended_types(table: pa.Table, strings: Collection[str] = ()) -> tuple[dict[str, ColumnType], Notation]:
    """Each column's type, and how its strings write numbers and dates. The columns in `strings` hold strings."""
    types: dict[str, ColumnType] = {
        field.name: "string" if field.name in strings else intended_type(field, table[at])
        for at, field in enumerate(table.schema)
    }
    return types, file_notation(table) or notation_of(table, types)


def intended_type(field: pa.Field, column: pa.ChunkedArray) -> ColumnType:
    """Strings are read as a file's cells are, since one blank cell makes strings of a column of numbers."""
    if not holds_undecided_strings(field) or folded(field.name) == "text":
        return declared_type(field)
    cells = _first_cells(column)
    kind = column_type(cells)
    return "string" if kind == "string" or _are_codes(cells, column) else kind


def notation_of(table: pa.Table, types: dict[str, ColumnType]) -> Notation:
    return find_notation(
        (types[field.name], _first_cells(table[at]))
        for at, field in enumerate(table.schema)
        if types.get(field.name, "string") != "string" and holds_undecided_strings(field)
    )


def with_date_order(notation: Notation, table: pa.Table, types: dict[str, ColumnType]) -> Notation:
    """If training did not show whether days come first, these rows may."""
    dates: dict[str, ColumnType] = {name: kind for name, kind in types.items() if kind == "date"}
    if notation.day_first is not None or not dates:
        return notation
    return notation._replace(day_first=notation_of(table, dates).day_first)


def _first_cells(column: pa.ChunkedArray) -> list[str]:
    return column[:SAMPLE_ROWS].drop_null().to_pylist()


def _are_codes(cells: Sequence[str], column: pa.ChunkedArray) -> bool:
    """Whether cells that look like numbers or dates were made strings on purpose, as `astype(str)` does to codes."""
    distinct = set(cells)
    kinds = set(map(cell_type, distinct))
    is_few = len(distinct) <= _FEW_VALUES
    if kinds <= {None} or (is_few and "string" in kinds):
        return True
    repeats = is_few or (len(distinct) <= len(cells) / 2 and all(map(str.isdecimal, distinct)))
    if not repeats or kinds != {"number"}:
        return False
    everything = column.unique().drop_null().to_pylist()  # the blank that made them strings may be anywhere
    return all(everything) and all_plain(everything)
