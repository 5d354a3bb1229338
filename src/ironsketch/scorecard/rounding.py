"""From learned points to whole ones of a byte each."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ironsketch.model.points import Points
from ironsketch.model.weights import untied
from ironsketch.scorecard.bins import Column, step_starts

_TOP_LEVEL = 127
_LEAST_SCALE = 2.0**-10  # so that the bias, in points, keeps its fraction in a float32


class _Stored(NamedTuple):
    edges: np.ndarray
    gap_step: int
    levels: list[np.ndarray]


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
    numbers, categories = dict[int, _Stored](), dict[int, np.ndarray]()
    for column, own in zip(columns, parts, strict=True):
        whole, rows = _whole_points(column, own / scale), column.by_step(weights)
        bias = bias + rows @ (own - whole * scale) / rows.sum()
        if column.key is not None:
            numbers |= {column.key: _stored(column.marks, whole)} if whole.any() else {}
            continue
        used = {key: each for key, each in zip(column.marks.tolist(), whole, strict=False) if each.any()}
        if column.is_dummies:
            numbers |= {key: _Stored(np.array([0.5], np.float32), 0, [each]) for key, each in used.items()}
        else:  # if two columns' categories share a short id, they share their points too
            categories |= used
    ids, keys = sorted(numbers), sorted(categories)
    stored = [numbers[key] for key in ids]
    return Points(
        np.array(ids, np.uint64),
        np.array([len(each.edges) for each in stored], np.uint8),
        np.array([each.gap_step for each in stored], np.uint8),
        np.concatenate([np.zeros(0, np.float32), *(each.edges for each in stored)]),
        _by_output([level for each in stored for level in each.levels], len(bias)),
        np.array(keys, np.uint64),
        _by_output([categories[key] for key in keys], len(bias)),
        untied(bias / scale).astype(np.float32),
        scale,
    )


def _stored(edges: np.ndarray, whole: np.ndarray) -> _Stored:
    """Without the edges at which the points stay the same. A gap shares a step that has its points."""
    kept = np.diff(whole[:-1], axis=0).any(axis=1)
    steps = whole[np.r_[True, kept, True]]
    gap_step = int((steps == whole[-1]).all(axis=1).argmax())
    return _Stored(edges[kept], gap_step, list(steps[1 : max(len(steps) - 1, gap_step + 1)]))


def _whole_points(column: Column, points: np.ndarray) -> np.ndarray:
    whole = np.round(points)
    if column.free_way and points.shape[1] > 1:  # a class that gains least from a jump must do so once rounded too
        whole[1:-1] = np.cumsum(np.trunc(np.diff(points[:-1], axis=0)), axis=0)
        whole[-1] = whole[-1] if (points[-1] != points[column.usual]).any() else whole[column.usual]
    return np.clip(whole, -_TOP_LEVEL, _TOP_LEVEL)


def _by_output(levels: list[np.ndarray], outputs: int) -> np.ndarray:
    return np.ascontiguousarray(np.array(levels, np.int8).reshape(-1, outputs).T)
