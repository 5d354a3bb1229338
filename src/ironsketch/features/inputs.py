"""Checking what users pass as X, and handing results back in the same kind."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from ironsketch.errors import InputError
from ironsketch.features.matrices import row_count, take, to_dense
from ironsketch.jit import kernel
from ironsketch.readers.rows import DenseRows, Rows, SparseRows
from ironsketch.threads import map_blocks

if TYPE_CHECKING:
    import pyarrow as pa

_CHECK_BLOCK = 2**20


class Matrix(NamedTuple):
    """Checked numeric rows. The width is None for open-ended ids."""

    rows: Rows
    width: int | None


Inputs: TypeAlias = "Matrix | pa.Table"


def is_sparse(X: Any) -> bool:
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(X)


def is_frame(X: Any) -> bool:
    return hasattr(X, "columns") and hasattr(X, "shape")


def is_texts(X: Any) -> bool:
    """Whether X is a sequence of strings or of records, or an empty one."""
    if isinstance(X, list | tuple):
        return not X or any(isinstance(item, str | Mapping) for item in X[:100])
    if is_sparse(X) or not hasattr(X, "__array__") or len(getattr(X, "shape", (0,))) != 1 or not hasattr(X, "__len__"):
        return False
    return is_texts(np.asarray(X[:100]).tolist())


def is_mixed(X: Any) -> bool:
    """Whether X is an array of objects in rows and columns, some of them strings that are not numbers."""
    if not isinstance(X, np.ndarray) or X.dtype != object or X.ndim != 2:
        return False
    try:
        X.astype(np.float64)
    except (ValueError, TypeError):
        return any(isinstance(cell, str) for cell in X.flat)
    return False


def check_inputs(X: Any, *, finite: bool = True, ids: bool = True, gaps: bool = False) -> Inputs:
    """Bring an array, a sparse matrix, a frame, or a sequence of strings or dicts to one of two checked forms.

    A caller that would notice NaN and infinity by itself can save a pass over the values with `finite=False`.
    Likewise `ids=False` is for one that refuses a sparse index past the width before it uses it.
    With `gaps`, NaN is a missing number and no fault.
    """
    if isinstance(X, Matrix):
        return X
    if isinstance(X, SparseRows):  # from a reader, which has checked them
        return Matrix(X, None)
    if isinstance(X, str | bytes):
        raise InputError("X must be a sequence of strings, not one string: pass [text].")
    if isinstance(X, dict) and not is_sparse(X):
        raise InputError("X must be a list of dicts, one a row, not one dict: pass [row].")
    if is_frame(X) or is_texts(X) or is_mixed(X):
        from ironsketch.readers.memory import as_table

        return as_table(X)
    matrix = _check_sparse(X, ids) if is_sparse(X) else _check_dense(X)
    if finite:
        check_finite(matrix.rows.values, gaps=gaps)
    return matrix


def input_count(inputs: Inputs) -> int:
    return row_count(inputs.rows) if isinstance(inputs, Matrix) else inputs.num_rows


def take_inputs(inputs: Inputs, which: slice | np.ndarray) -> Inputs:
    if isinstance(inputs, Matrix):
        return Matrix(take(inputs.rows, which), inputs.width)
    if isinstance(which, slice):
        return inputs[which]
    import pyarrow as pa

    # By its buffer, since `pa.array` would import pandas, which takes longer than a small job.
    positions = pa.py_buffer(np.ascontiguousarray(which, np.int64))
    return inputs.take(pa.Array.from_buffers(pa.int64(), len(which), [None, positions]))


def matrix_table(inputs: Inputs) -> pa.Table:
    """A matrix as a table, whose columns are named by position. A table stays as it is."""
    if not isinstance(inputs, Matrix):
        return inputs
    import pyarrow as pa

    dense = to_dense(inputs.rows, inputs.width or 0)
    return pa.table(list(dense.T), names=list(map(str, range(dense.shape[1]))))


def restore_kind(inputs: Inputs, like: Any) -> Any:
    """Turn checked inputs back into the kind of object that `like` is."""
    if isinstance(inputs, Matrix):
        rows = inputs.rows
        if isinstance(like, Matrix):
            return inputs
        if isinstance(rows, DenseRows):
            return rows.values
        if not is_sparse(like):
            return rows
        import scipy.sparse

        csr = scipy.sparse.csr_array if isinstance(like, scipy.sparse.sparray) else scipy.sparse.csr_matrix
        shape = (row_count(rows), inputs.width)
        index = np.int32 if max(len(rows.ids), inputs.width or 0) < 2**31 else np.int64  # trees take no other
        # A copy, since the values may be the caller's own, and SciPy sorts a matrix's entries in place.
        return csr((rows.values.copy(), rows.ids.astype(index), rows.indptr.astype(index)), shape=shape).asformat(
            like.format
        )
    from ironsketch.readers.memory import table_like

    return table_like(inputs, like)


def check_finite(values: np.ndarray, *, gaps: bool = False) -> None:
    flat = values.reshape(-1)
    if any(map_blocks(lambda block: _has_non_finite(flat[block]), len(flat), _CHECK_BLOCK)):
        if not gaps and np.isnan(flat).any():
            raise InputError("Input X contains NaN.")
        if np.isinf(flat).any():
            raise InputError("Input X contains infinity.")


def _floats(values: np.ndarray) -> np.ndarray:
    """As float32 or float64, C-ordered and writable: any other layout would compile every kernel again."""
    if values.dtype.kind not in "biufO":
        raise InputError("Complex data not supported." if values.dtype.kind == "c" else "X must hold numbers.")
    fits_single = values.dtype == np.float32 or values.dtype.itemsize <= 2
    try:
        values = np.ascontiguousarray(values, np.float32 if fits_single else np.float64)
    except ValueError as error:
        raise InputError(f"An array must hold numbers ({error}); pass mixed columns as a data frame.") from None
    return values if values.flags.writeable else values.copy()


def _check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise InputError(f"X must have two dimensions, not {len(shape)}. Reshape your data: one row is X[None].")
    for size, noun in zip(shape, ("sample", "feature"), strict=True):
        if size == 0:
            raise InputError(f"X has 0 {noun}(s) (shape={shape}) while a minimum of 1 is required.")


def _check_dense(X: Any) -> Matrix:
    values = np.asarray(X)
    _check_shape(values.shape)
    return Matrix(DenseRows(_floats(values)), values.shape[1])


def _check_sparse(X: Any, check_ids: bool) -> Matrix:
    _check_shape(X.shape)
    if X.format == "csc":  # SciPy's conversion trusts the indices
        _check_structure(X.indptr, X.indices, len(X.data), X.shape[::-1], True)
    X = X.tocsr()
    indptr, ids = _check_structure(X.indptr, X.indices, len(X.data), X.shape, check_ids)
    return Matrix(SparseRows(indptr, ids, _floats(X.data[: len(ids)])), X.shape[1])


def _check_structure(
    indptr: np.ndarray, indices: np.ndarray, entries: int, shape: tuple[int, int], check_ids: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Kernels check no bounds, and SciPy builds matrices whose indices point anywhere."""
    indptr = indptr.astype(np.int64)
    if len(indptr) != shape[0] + 1 or indptr[0] != 0 or (np.diff(indptr) < 0).any():
        raise InputError("X is a malformed sparse matrix: indptr must rise from 0, with one entry a row and one more.")
    if indptr[-1] > min(entries, len(indices)):
        raise InputError("X is a malformed sparse matrix: indptr points past its indices or data.")
    ids = np.require(indices[: indptr[-1]], requirements=["C", "W"]).view(f"u{indices.dtype.itemsize}")
    limit = min(shape[1], np.iinfo(indices.dtype).max + 1)  # a negative index reads as a huge one
    if (
        (check_ids or limit < shape[1])
        and len(ids)
        and max(map_blocks(lambda block: int(ids[block].max()), len(ids), _CHECK_BLOCK)) >= limit
    ):
        raise InputError(f"X is a malformed sparse matrix: an index lies outside 0 to {shape[1] - 1}.")
    return indptr, ids


@kernel()
def _has_non_finite(values: np.ndarray) -> bool:
    found = False
    for at in range(len(values)):
        found |= not np.isfinite(values[at])
    return found
