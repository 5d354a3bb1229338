"""Rounding weights to one byte each, and counting what a compact model costs."""

from __future__ import annotations

import numpy as np

from ironsketch.model.weights import Listed, Quantised, key_bytes, untied

TOP_LEVEL = 127
_MOST_SHIFT = 100


def features_within(budget: int, outputs: int, largest_id: int, width: int | None, *, shifts: bool) -> int:
    """How many features fit. A model that keeps every column needs no keys."""
    room, weight_bytes = budget - 4 * outputs - 4, outputs + shifts
    if width is not None and width * weight_bytes <= room:
        return width
    return max(room // (weight_bytes + key_bytes(largest_id)), 0)


def quantise(exact: Listed, means: np.ndarray, width: int | None, *, shifts: bool, whole: bool) -> Quantised:
    """Round the weights, and let the bias make up for the change at the columns' means.

    Args:
        shifts: give each feature a power of two of its own.
        whole: the inputs are whole numbers, so the bias is set between the sums that they can reach: no ties.
    """
    values, intercept = exact.values, exact.intercept
    if len(values) > 1:  # adding the same to every class changes nothing, so make the range symmetric
        values, intercept = values - (values.max(axis=0) + values.min(axis=0)) / 2, intercept - intercept.mean()
    sizes = np.abs(values).max(axis=0)
    top = float(sizes.max(initial=0)) or 1.0
    powers = np.zeros(len(sizes), np.int32)
    if shifts and sizes.any():
        below_top = np.minimum(np.floor(np.log2(top / np.where(sizes > 0, sizes, top))), _MOST_SHIFT).astype(np.int32)
        powers, top = below_top.max() - below_top, float(np.ldexp(top, -int(below_top.max())))
    scale = float(np.float32(np.clip(top / TOP_LEVEL, 1e-37, 1e37)))
    steps = np.ldexp(scale, powers)
    levels = np.clip(np.round(values / steps), -TOP_LEVEL, TOP_LEVEL)
    bias = (intercept + (values - levels * steps) @ means) / scale
    has_keys = len(sizes) != width
    kept = levels.any(axis=0) if has_keys else np.ones(len(sizes), bool)
    return Quantised(
        exact.own_ids[kept] if has_keys else np.zeros(0, np.uint64),
        np.ascontiguousarray(levels[:, kept], np.int8),
        powers[kept].astype(np.uint8) if shifts else np.zeros(0, np.uint8),
        (untied(bias) if whole else bias).astype(np.float32),
        scale,
    )
