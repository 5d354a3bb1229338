"""From learned points to whole ones of a byte each."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

from ironsketch.model.points import Points
from ironsketch.model.weights import untied
from ironsketch.scorecard.bins import Column, step_starts

_TOP_LEVEL = 127
_LEAST_SCALE = 2.0**-10  # so that the bias, in points, keeps its fraction in a float32


def rounded(columns: Sequence[Column], points: np.ndarray, weights: np.ndarray) -> Points:
    """The stored scorecard. The bias makes up for the mean change that rounding brings.

    Args:
        points: by step and output, with the bias as a last step.
        weights: of the rows in `columns`.
    """
    *parts, (bias,) = np.split(points, step_starts(columns)[1:])
    origins = [own[0] * column.is_number for column, own in zip(columns, parts, strict=True)]
    parts, bias = [own - origin for own, origin in zip(parts, origins, strict=True)], bias + sum(origins)
    top = max((np.abs(own).max() for own in parts), default=0.0)
    scale = float(np.float32(max(top / _TOP_LEVEL, _LEAST_SCALE)))
    numbers, gap_steps, edges, levels, categories = [], [], [], [], {}
    for column, own in zip(columns, parts, strict=True):
        whole, rows = _whole_points(column, own / scale), column.by_step(weights)
        bias = bias + rows @ (own - whole * scale) / rows.sum()
        if not column.is_number:
            # Two columns' categories can share a short id, and then they share their points.
            categories |= {key: each for key, each in zip(column.marks.tolist(), whole, strict=False) if each.any()}
        elif whole.any():
            kept = np.diff(whole[:-1], axis=0).any(axis=1)
            steps = whole[np.r_[True, kept, False]]
            alike = np.flatnonzero((steps == whole[-1]).all(axis=1))
            numbers.append(column.key)
            gap_steps.append(alike[0] if len(alike) else len(steps))
            edges.append(column.marks[kept])
            levels += [*steps[1:], *whole[-1:][: 1 - len(alike[:1])]]
    keys, by_output = sorted(categories), partial(_by_output, outputs=len(bias))
    return Points(
        np.array(numbers, np.uint64),
        np.array(list(map(len, edges)), np.uint8),
        np.array(gap_steps, np.uint8),
        np.concatenate([np.zeros(0, np.float32), *edges]),
        by_output(levels),
        np.array(keys, np.uint64),
        by_output([categories[key] for key in keys]),
        untied(bias / scale).astype(np.float32),
        scale,
    )


def _whole_points(column: Column, points: np.ndarray) -> np.ndarray:
    whole = np.round(points)
    if column.free_way and points.shape[1] > 1:  # a class that gains least from a jump must do so once rounded too
        whole[1:-1] = np.cumsum(np.trunc(np.diff(points[:-1], axis=0)), axis=0)
        whole[-1] = whole[-1] if (points[-1] != points[column.usual]).any() else whole[column.usual]
    return np.clip(whole, -_TOP_LEVEL, _TOP_LEVEL)


def _by_output(levels: list[np.ndarray], outputs: int) -> np.ndarray:
    return np.ascontiguousarray(np.array(levels, np.int8).reshape(-1, outputs).T)
