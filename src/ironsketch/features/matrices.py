"""Selecting, joining and converting numeric rows."""

from collections.abc import Sequence

import numpy as np

from ironsketch.errors import InputError
from ironsketch.jit import kernel
from ironsketch.readers.rows import DenseRows, Rows, SparseRows


def row_count(rows: Rows) -> int:
    return len(rows.values) if isinstance(rows, DenseRows) else len(rows.indptr) - 1


def row_lengths(rows: Rows) -> np.ndarray:
    return np.full(len(rows.values), rows.values.shape[1]) if isinstance(rows, DenseRows) else np.diff(rows.indptr)


def entries_in(rows: Rows, which: np.ndarray) -> int:
    """How many entries the chosen rows hold."""
    if isinstance(rows, DenseRows):
        return len(which) * rows.values.shape[1]
    return int((rows.indptr[which + 1] - rows.indptr[which]).sum())


def rows_per_block(rows: Rows, entries: int) -> int:
    """How many rows hold about that many entries."""
    return max(1, entries * row_count(rows) // max(rows.values.size, row_count(rows), 1))


def id_counts(ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct ids in order, and how often each occurs."""
    if ids.max(initial=0) > len(ids):
        return np.unique(ids, return_counts=True)
    counts = np.bincount(ids.astype(np.int64))
    return np.flatnonzero(counts).astype(ids.dtype), counts[counts > 0]


def indptr_of(lengths: np.ndarray) -> np.ndarray:
    indptr = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=indptr[1:])
    return indptr


def take(rows: Rows, which: slice | np.ndarray) -> Rows:
    """The chosen rows: a view for a slice, a copy for positions."""
    return DenseRows(rows.values[which]) if isinstance(rows, DenseRows) else take_sparse(rows, which)


def take_sparse(rows: SparseRows, which: slice | np.ndarray) -> SparseRows:
    if isinstance(which, slice):
        first, stop, _ = which.indices(len(rows.indptr) - 1)
        start, end = rows.indptr[first], rows.indptr[stop]
        return SparseRows(rows.indptr[first : stop + 1] - start, rows.ids[start:end], rows.values[start:end])
    starts = rows.indptr[which]
    lengths = rows.indptr[which + 1] - starts
    indptr = indptr_of(lengths)
    entries = np.repeat(starts - indptr[:-1], lengths) + np.arange(indptr[-1])
    return SparseRows(indptr, rows.ids[entries], rows.values[entries])


def stack(parts: Sequence[Rows]) -> Rows:
    """The parts one below the other."""
    if len(parts) == 1:
        return parts[0]
    if all(isinstance(part, DenseRows) for part in parts):
        return DenseRows(np.concatenate([part.values for part in parts]))
    sparse = [to_sparse(part) for part in parts]
    indptr = indptr_of(np.concatenate([np.diff(part.indptr) for part in sparse]))
    return SparseRows(indptr, np.concatenate([p.ids for p in sparse]), np.concatenate([p.values for p in sparse]))


def side_by_side(parts: Sequence[SparseRows]) -> SparseRows:
    """Rows that hold the entries of each part's row."""
    if len(parts) == 1:
        return parts[0]
    indptr = np.sum([part.indptr for part in parts], axis=0)
    joined = SparseRows(indptr, np.empty(indptr[-1], np.uint64), np.empty(indptr[-1]))
    ends = indptr[:-1].copy()
    for part in parts:
        _append(part, joined, ends)
    return joined


def keep_entries(rows: SparseRows, keep: np.ndarray, ids: np.ndarray | None = None) -> SparseRows:
    """The entries marked in `keep`, optionally under new ids (one for each old entry)."""
    kept = np.flatnonzero(keep)  # positions select several times faster than a mask
    return SparseRows(indptr_of(keep)[rows.indptr], (rows.ids if ids is None else ids)[kept], rows.values[kept])


def summed(rows: Rows, width: int) -> Rows:
    """The rows with each id at most once. SciPy lets a row repeat an id, and means the sum."""
    if isinstance(rows, DenseRows) or not _repeats_an_id(rows, np.full(width, -1)):
        return rows
    import scipy.sparse

    matrix = scipy.sparse.csr_array((rows.values, rows.ids.astype(np.int64), rows.indptr), copy=True)
    matrix.sum_duplicates()
    return SparseRows(matrix.indptr.astype(np.int64), matrix.indices.astype(np.uint64), matrix.data)


def to_sparse(rows: Rows, order: np.ndarray | None = None) -> SparseRows:
    """The rows, or those in `order`, with the zeros of dense ones left out."""
    if isinstance(rows, SparseRows):
        return rows if order is None else take_sparse(rows, order)
    order = np.arange(len(rows.values)) if order is None else order
    room = len(order) * rows.values.shape[1] + 1  # pages that are never written cost nothing
    indptr = np.zeros(len(order) + 1, np.int64)
    sparse = SparseRows(indptr, np.empty(room, np.uint32), np.empty(room, rows.values.dtype))
    _drop_zeros(rows.values, order, sparse)
    return SparseRows(indptr, sparse.ids[: indptr[-1]], sparse.values[: indptr[-1]])


def to_dense(rows: Rows, width: int) -> np.ndarray:
    if isinstance(rows, DenseRows):
        return rows.values
    if rows.ids.max(initial=0) >= max(width, 1):
        raise InputError(f"X has the feature id {rows.ids.max()}, but only {width} columns are expected.")
    dense = np.zeros((row_count(rows), width), rows.values.dtype)
    _scatter(rows, dense)
    return dense


@kernel()
def extremes(ids: np.ndarray) -> tuple[int, int]:
    """The least and the largest of one or more ids, in one pass."""
    least = largest = ids[0]
    for at in range(len(ids)):
        least, largest = min(least, ids[at]), max(largest, ids[at])
    return least, largest


@kernel()
def _drop_zeros(dense: np.ndarray, order: np.ndarray, sparse: SparseRows) -> None:
    kept = np.uint64(0)
    for row in range(len(order)):
        values = dense[order[row]]
        for column in range(np.uint64(len(values))):
            value = values[column]
            sparse.ids[kept], sparse.values[kept] = column, value
            kept += np.uint64(value != 0)
        sparse.indptr[row + 1] = kept


@kernel()
def _append(part: SparseRows, joined: SparseRows, ends: np.ndarray) -> None:
    for row in range(len(ends)):
        start, count = part.span(row)
        end = np.uint64(ends[row])
        for at in range(count):
            joined.ids[end + at], joined.values[end + at] = part.id_at(start, at), part.value_at(start, at)
        ends[row] += np.int64(count)


@kernel()
def _repeats_an_id(rows: SparseRows, last_row: np.ndarray) -> bool:
    for row in range(len(rows.indptr) - 1):
        start, count = rows.span(row)
        for at in range(count):
            if last_row[rows.id_at(start, at)] == row:
                return True
            last_row[rows.id_at(start, at)] = row
    return False


@kernel()
def _scatter(rows: SparseRows, dense: np.ndarray) -> None:
    for row in range(len(dense)):
        start, count = rows.span(row)
        for at in range(count):
            dense[row, rows.id_at(start, at)] += rows.value_at(start, at)
