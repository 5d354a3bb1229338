"""Checks of the arrays that kernels index without bounds checks."""

import numpy as np

from ironsketch.errors import InputError


def checked_rows(X: np.ndarray, width: int | None = None) -> np.ndarray:
    """Return `X` as a finite 2-D array of numbers, without copying it."""
    X = np.asarray(X)
    if X.ndim != 2 or X.shape[1] == 0 or X.dtype.kind not in "biuf":
        raise InputError(f"Expected a 2-D array of numbers with at least one column, not {X.dtype} of shape {X.shape}.")
    if width is not None and X.shape[1] != width:
        raise InputError(f"Expected {width} columns, not {X.shape[1]}.")
    if X.size and not (np.isfinite(X.min()) and np.isfinite(X.max())):
        raise InputError("The rows contain NaN or infinity.")
    return X


def checked_codes(codes: np.ndarray, n_rows: int, n_classes: int | None = None) -> np.ndarray:
    """Return one class code a row, as int64."""
    codes = np.asarray(codes)
    if codes.shape != (n_rows,) or (n_rows and codes.dtype.kind not in "biu"):
        raise InputError(f"Expected {n_rows} integer class codes, not {codes.dtype} of shape {codes.shape}.")
    if n_rows and (codes.min() < 0 or (n_classes is not None and codes.max() >= n_classes)):
        raise InputError("Class codes must run from 0 to one less than the number of classes.")
    return codes.astype(np.int64)
