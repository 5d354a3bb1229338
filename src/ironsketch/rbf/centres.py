"""Choosing centres by k-means, and storing them compactly."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ironsketch.rbf.model import row_blocks, squared_norms

_BYTE_TOLERANCE = 0.03
_LLOYD_STEPS = 8
_ROWS_A_CENTRE = 200  # more rows than this barely move a mean


class Packed(NamedTuple):
    """Points that lie at `offset + scale * stored`."""

    stored: np.ndarray
    scale: float
    offset: np.ndarray


def standardised(X: np.ndarray) -> Packed:
    """Centre and scale rows so that float32 products are accurate whatever the data's offset and unit."""
    origin = X.mean(axis=0, dtype=np.float64)
    unit = float(max((X.max(axis=0) - origin).max(), (origin - X.min(axis=0)).max())) or 1.0
    stored = np.empty(X.shape, np.float32)
    for block in row_blocks(len(X), 8 * X.shape[1]):
        stored[block] = (X[block] - origin) / unit
    return Packed(stored, unit, origin)


def pack(points: np.ndarray, gamma: float) -> Packed:
    """Store centres in a byte a cell, or in float32 if a byte is too coarse for the RBF's width."""
    lowest, highest = points.min(axis=0).astype(np.float64), points.max(axis=0).astype(np.float64)
    # One offset serves all columns unless it would waste the range of a byte.
    offset = lowest if highest.max() - lowest.min() > 1.5 * (highest - lowest).max() else lowest.min(keepdims=True)
    step = float((highest - offset).max()) / 255 or 1.0
    stored, error = np.empty(points.shape, np.float32), 0.0
    for block in row_blocks(*points.shape):
        stored[block] = steps = (points[block] - offset) / step
        error = max(error, step * np.abs(steps - np.rint(steps)).max())
    fine = error * np.sqrt(gamma) <= _BYTE_TOLERANCE
    return Packed(np.rint(stored, out=stored).astype(np.uint8) if fine else stored, step, offset)


def k_means(rows: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Return `count` centres of standardised rows, after a few of Lloyd's steps from random ones."""
    rows = rows[rng.permutation(len(rows))[: count * _ROWS_A_CENTRE]]
    centres = rows[:count].copy()
    for _ in range(_LLOYD_STEPS if count < len(rows) else 0):
        halves = squared_norms(centres) / 2
        blocks = row_blocks(len(rows), count)
        owners = np.concatenate([(rows[block] @ centres.T - halves).argmax(axis=1) for block in blocks])
        sizes, ones = np.bincount(owners, minlength=count), np.ones(len(rows), rows.dtype)
        members = sparse.csc_array((ones, owners, np.arange(len(rows) + 1)), shape=(count, len(rows)))
        centres[sizes > 0] = (members @ rows)[sizes > 0] / sizes[sizes > 0, None]
    return centres


def k_means_by_group(
    rows: np.ndarray, groups: np.ndarray, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return at most `count` centres and the group of each. Groups share them evenly, as far as their rows allow."""
    names, sizes = np.unique(groups, return_counts=True)
    quotas = np.zeros(len(names), np.int64)
    for served, index in enumerate(np.argsort(sizes, kind="stable")):
        quotas[index] = min(sizes[index], (count - quotas.sum()) // (len(names) - served))
    centres = [k_means(rows[groups == name], int(quota), rng) for name, quota in zip(names, quotas, strict=True)]
    return np.concatenate(centres), np.repeat(names, quotas)
