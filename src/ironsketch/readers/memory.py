"""Frames, records and strings in memory as Arrow tables, and back again."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from ironsketch.errors import InputError
from ironsketch.readers.arrow import from_strings
from ironsketch.readers.column_names import folded

# Arrow has one kind of gap and pandas two, so an attack that needs the other kind writes one of these strings.
GAP_CELLS = {"None": "\N{WORD JOINER}(None)", "NaN": "\N{WORD JOINER}(NaN)"}
_GAPS = {GAP_CELLS["None"]: None, GAP_CELLS["NaN"]: np.nan}


def as_table(X: Any) -> pa.Table:
    """A frame, an array of objects or a list of dicts as a table. A sequence of strings is one column, "text"."""
    if isinstance(X, pa.Table):
        return X
    if isinstance(X, str | bytes):
        raise InputError("expected a sequence of strings, not one string; put it in a list")
    try:
        return _from_items(X) if isinstance(X, list | tuple | np.ndarray) else _from_library(X)
    except (pa.ArrowException, TypeError, ValueError, OverflowError) as error:
        raise InputError(f"X cannot be read as a table or as strings: {'; '.join(map(str, error.args))}") from None


def table_like(table: pa.Table, like: Any) -> Any:
    """The table as the kind of object that `like` is."""
    if isinstance(like, np.ndarray) and like.ndim == 2:
        return np.column_stack([_objects_like(*pair) for pair in zip(table.columns, like.T, strict=True)])
    if isinstance(like, list | tuple | np.ndarray):
        items = table.to_pylist() if len(like) and isinstance(like[0], Mapping) else table.column(0).to_pylist()
        return np.array(items, object) if isinstance(like, np.ndarray) else items
    import narwhals as nw

    given = nw.from_native(like, allow_series=True, pass_through=True)
    if not isinstance(given, nw.DataFrame | nw.Series):
        return table if hasattr(like, "columns") else table.column(0).to_pylist()
    is_pandas = given.implementation.is_pandas()
    if isinstance(given, nw.DataFrame):
        return (
            _pandas_like(table, like) if is_pandas else nw.from_arrow(table, backend=given.implementation).to_native()
        )
    texts = table.column(0).to_pylist()
    if not is_pandas:
        return texts
    return type(like)(texts, index=like.index if len(like) == len(texts) else None, name=like.name)


def _from_library(X: Any) -> pa.Table:
    import narwhals as nw  # here, since the command line never has a frame

    given = nw.from_native(X, allow_series=True, pass_through=True)
    if isinstance(given, nw.Series):
        return pa.table({"text": _from_series(given)})
    if isinstance(given, nw.DataFrame):
        return pa.Table.from_arrays(list(map(_from_series, given.iter_columns())), list(map(str, given.columns)))
    if isinstance(X, pa.Array):
        return pa.table({"text": X})
    if hasattr(X, "__arrow_c_stream__"):
        return pa.RecordBatchReader.from_stream(X).read_all()
    return _from_items(list(X))


def _from_series(series: Any) -> Any:
    try:
        return series.to_arrow()
    except (pa.ArrowException, UnicodeError):
        return _as_written(series.to_list())


def _from_items(items: Sequence[Any] | np.ndarray) -> pa.Table:
    if isinstance(items, np.ndarray) and items.ndim == 2:
        return pa.table({str(at): _from_cells(cells) for at, cells in enumerate(items.T.tolist())})
    items = items.tolist() if isinstance(items, np.ndarray) else items
    if items and isinstance(items[0], Mapping):
        return _from_records(items)
    try:
        return pa.table({"text": from_strings(items)})
    except TypeError:
        return pa.table({"text": from_strings(["" if is_gap(item) else item for item in items])})


def _from_records(records: Sequence[Mapping[Any, Any]]) -> pa.Table:
    """Keys that differ only in letter case are one column, as in JSON Lines."""
    spellings: dict[str, list[Any]] = {}
    for key in dict.fromkeys(key for record in records for key in record):
        spellings.setdefault(folded(str(key)), []).append(key)
    columns = {}
    for first, *others in spellings.values():
        cells = [record.get(first) for record in records]
        for key in others:
            if any(key in record and cell is not None for record, cell in zip(records, cells, strict=True)):
                raise InputError(f"a record has the key {key!r} in two spellings; rename one")
            cells = [record.get(key, cell) for record, cell in zip(records, cells, strict=True)]
        columns[str(first)] = _from_cells(cells)
    return pa.table(columns)


def _from_cells(cells: Sequence[Any]) -> Any:
    try:
        return pa.array(cells, from_pandas=True)
    except (pa.ArrowException, UnicodeError, OverflowError):
        return _as_written(cells)


def _as_written(cells: Sequence[Any]) -> pa.ChunkedArray:
    """Cells that fit no Arrow type, such as numbers with a blank among them, as a file would hold them."""
    for cell in cells:
        if not np.isscalar(cell) and hasattr(cell, "__len__"):
            raise TypeError(f"a cell holds a {type(cell).__name__}")
    return from_strings(list(map(_written, cells)))


def _written(cell: Any) -> str:
    return "" if is_gap(cell) else str(cell)


def is_gap(cell: Any) -> bool:
    return not isinstance(cell, str) and str(cell) in ("None", "nan", "<NA>", "NaT")


def _pandas_like(table: pa.Table, like: Any) -> Any:
    """scikit-learn tells None from NaN and 1 from "1", so the cells go back to how `like` holds them."""
    frame = table.to_pandas()
    for at, (_, given) in enumerate(like.items()):
        cells = frame.iloc[:, at]
        if given.dtype.name == "category" and (cells.dtype.kind in "Ob" or cells.isin(given.cat.categories).all()):
            known = given.cat.categories  # a model may read the codes, so these keep theirs
            added = [value for value in cells.dropna().unique() if value not in known]
            frame.isetitem(
                at, cells.astype("category").cat.set_categories([*known, *added] if added else known, given.cat.ordered)
            )
        elif given.dtype.name == "boolean" and cells.dtype.kind in "Ob":
            frame.isetitem(at, cells.astype(given.dtype.name))
        elif given.dtype == object and len(given) == len(cells):
            frame.isetitem(at, type(cells)(_objects_like(table[at], given.to_numpy()), dtype=object))
        elif given.dtype == object:
            gap = next(iter(given[given.isna()]), np.nan)
            frame.isetitem(at, cells.astype(object).where(cells.notna(), gap))
        for spelled, kind in _GAPS.items():
            if table[at].type in (pa.string(), pa.large_string()) and table[at].index(spelled).as_py() >= 0:
                objects = np.where(table[at].to_numpy() == spelled, kind, frame.iloc[:, at].to_numpy(object))
                frame.isetitem(at, type(cells)(objects, index=cells.index, dtype=object))
    return frame.set_axis(like.index if len(like) == len(frame) else frame.index).set_axis(like.columns, axis=1)


def _objects_like(column: pa.ChunkedArray, given: np.ndarray) -> np.ndarray:
    """A column's cells as `given` holds them. If they are as many, those that have not changed are its own."""
    gap, cells = next(filter(is_gap, given), np.nan) if column.null_count else np.nan, column.to_pylist()
    if len(given) == len(cells):
        pairs = zip(given, cells, strict=True)
        cells = [old if _written(old) == _written(new) != "" else _gap_like(old, new, gap) for old, new in pairs]
    else:
        cells = [gap if cell is None else cell for cell in cells]
    return np.fromiter((_GAPS.get(cell, cell) if isinstance(cell, str) else cell for cell in cells), object, len(cells))


def _gap_like(old: Any, new: Any, usual: Any) -> Any:
    """A gap that was there before stays as it was, and a new one is like the column's first."""
    return old if is_gap(old) and not _written(new) and new != "" else usual if new is None else new
