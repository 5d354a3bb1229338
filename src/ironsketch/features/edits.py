"""Writing changed features back into the inputs that they came from."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING

import numpy as np

from ironsketch.errors import InputError
from ironsketch.features.featurizer import Featurizer, Tabular
from ironsketch.features.index import build_index, find_slots, select_features
from ironsketch.features.inputs import Inputs, Matrix
from ironsketch.features.matrices import keep_entries, side_by_side, to_dense, to_sparse
from ironsketch.readers.cells import well_formed
from ironsketch.readers.column_names import NameIndex
from ironsketch.readers.rows import DenseRows, Rows, SparseRows

if TYPE_CHECKING:
    import pyarrow as pa

_MICROSECONDS_A_DAY = 86_400 * 10**6


def with_numbers(features: Featurizer, inputs: Inputs, rows: Rows, ids: np.ndarray, values: Rows) -> Inputs:
    """The inputs, where column j of `values` replaces the numeric feature `ids[j]`. `rows` are the inputs encoded."""
    if not isinstance(inputs, Matrix):
        new, old = to_dense(values, len(ids)), to_dense(select_features(rows, ids), len(ids))
        changed = (new != old) & ~(np.isnan(new) & np.isnan(old))
        places = np.flatnonzero(changed.any(axis=0))
        keys, edited = ids[places].tolist(), {}
        positions = _positions(inputs, [features.numbers[key] for key in keys]) if features.types else keys
        for place, key, at in zip(places, keys, positions, strict=True):
            cells = _parsed(features, inputs[at], features.numbers[key]) if features.types else inputs[at]
            column = _numbers_like(cells, new[:, place], changed[:, place])
            edited[at] = inputs.field(at).with_type(column.type), column
        return _with_columns(inputs, edited)
    original = inputs.rows
    if features.types and not features.strings and np.isnan(original.values).any():  # an untouched gap stays one
        filled, given = (to_dense(select_features(each, ids), len(ids)) for each in (rows, original))
        new = to_dense(values, len(ids))
        values = DenseRows(np.where(new == filled, given, new))
    if isinstance(original, DenseRows):
        new = to_dense(values, len(ids))
        if not features.types and np.array_equal(ids, np.arange(original.values.shape[1])):
            return Matrix(DenseRows(new), inputs.width)
        dense = original.values.astype(np.result_type(original.values, new))
        is_number = [kind != "string" for kind in features.types.values()]
        dense[:, np.flatnonzero(is_number)[ids] if features.strings else ids] = new
        return Matrix(DenseRows(dense), inputs.width)
    changed = to_sparse(values)
    renamed = SparseRows(changed.indptr, ids[changed.ids], changed.values)
    frozen = keep_entries(original, find_slots(build_index(ids), original.ids) == 0)
    return Matrix(side_by_side([renamed, frozen]) if len(frozen.ids) else renamed, inputs.width)


def with_strings(features: Featurizer, inputs: Inputs, changes: Mapping[str, Mapping[int, str]]) -> Inputs:
    """The inputs with new text or categories, given by column and row."""
    if not (changes := {column: cells for column, cells in changes.items() if cells}):
        return inputs
    if isinstance(inputs, Matrix):  # a pipeline that one-hot encodes columns of an array
        dense = inputs.rows.values.copy()
        for at, cells in zip(NameIndex(list(features.types)).require(changes), changes.values(), strict=True):
            dense[list(cells), at] = [float(cell or "nan") for cell in cells.values()]
        return Matrix(DenseRows(dense), inputs.width)
    edited = {
        at: (inputs.field(at).name, _strings_like(features, inputs[at], column, changes[column]))
        for column, at in zip(changes, _positions(inputs, changes), strict=True)
    }
    return _with_columns(inputs, edited)


def _strings_like(features: Featurizer, old: pa.ChunkedArray, column: str, cells: Mapping[int, str]) -> pa.Array:
    """The column with some new cells, in its old type where that holds them."""
    import pyarrow as pa

    from ironsketch.readers.frames import declared_type, exact_codes

    kind = old.type.value_type if pa.types.is_dictionary(old.type) else old.type
    kind = pa.string() if pa.types.is_null(kind) else kind
    blank = None if features.readings[column].blank_is_missing else ""
    spelled = list(cells.values())
    if features.plain_categories and column not in features.texts and declared_type(pa.field(column, kind)) != "string":
        spelled = features.category(column).spellings(spelled)  # a column of integers cannot parse "1.0"
    try:
        written = pa.array([well_formed(cell) or blank for cell in spelled], pa.string()).cast(kind)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        if features.plain_categories:
            return _strings_like(features, exact_codes(old.cast(kind), column).cast(pa.string()), column, cells)
        raise InputError(f"The column {column!r} cannot hold a category that its rule names: {error}") from None
    values = old.to_pylist()
    for row, value in zip(cells, written.to_pylist(), strict=True):
        values[row] = value
    return pa.array(values, kind)


def _positions(table: pa.Table, columns: Collection[str]) -> list[int]:
    return [0] * len(columns) if table.num_columns == 1 else NameIndex(table.column_names).require(columns)


def _with_columns(table: pa.Table, edited: Mapping[int, tuple[pa.Field | str, pa.Array]]) -> pa.Table:
    """In one step, since `set_column` takes time in the number of columns."""
    import pyarrow as pa

    fields, columns = list(table.schema), table.columns
    for at, (field, column) in edited.items():
        fields[at], columns[at] = pa.field(field, column.type) if isinstance(field, str) else field, column
    return pa.Table.from_arrays(columns, schema=pa.schema(fields, table.schema.metadata))


def _parsed(features: Featurizer, cells: pa.ChunkedArray, column: str) -> pa.ChunkedArray:
    """Numbers or dates that are held as strings, in a type of their own. Other cells stay as they are."""
    import pyarrow as pa

    from ironsketch.readers.frames import declared_type

    if declared_type(pa.field(column, cells.type)) != "string":
        return cells
    alone = Tabular({column: features.types[column]}, (), {}, notation=features.notation)
    values = alone.table(pa.table({column: cells}))[0]
    if features.types[column] == "date":  # only their type and their gaps are used
        return values.cast(pa.int64(), safe=False).cast(pa.timestamp("us"))
    return values


def _numbers_like(old: pa.ChunkedArray, new: np.ndarray, changed: np.ndarray) -> pa.Array:
    """The new numbers in the old column's type where that holds them exactly. NaN, or an untouched gap, is a gap."""
    import pyarrow as pa

    gaps = np.asarray(old.is_null(nan_is_null=True)) & ~changed | np.isnan(new)
    new = np.where(gaps, 0, new)
    if pa.types.is_timestamp(old.type) or pa.types.is_date(old.type):
        ticks = np.round(new * _MICROSECONDS_A_DAY).astype(np.int64)
        return pa.array(ticks, pa.timestamp("us", getattr(old.type, "tz", None)), mask=gaps)
    column = pa.array(new, mask=gaps)
    if pa.types.is_integer(old.type) and np.array_equal(new, np.round(new)) and np.abs(new).max() < 2**53:
        return column.cast(pa.int64())
    if pa.types.is_boolean(old.type) and np.isin(new, (0, 1)).all():
        return column.cast(pa.bool_())
    return column


def gap_value(features: Featurizer, key: int) -> float | None:
    """What an empty cell of a numeric feature is encoded as. None if the model cannot read one."""
    if features.keeps_gaps and not features.has_vocabulary:  # a pipeline's `fills` say where it takes a gap
        return np.nan
    return (
        features.fills.get(features.numbers[key], None if features.has_vocabulary else 0.0) if features.types else None
    )
