"""A scorecard's steps, as the C code searches them."""

from __future__ import annotations

import numpy as np

from ironsketch.exporting.convention import Convention
from ironsketch.exporting.tokenizer import Member
from ironsketch.model.points import Points


def step_members(points: Points, convention: Convention) -> list[Member]:
    """All but the columns' ids and their counts of edges."""
    levels, edges = points.levels.T, points.edges if len(points.edges) else np.zeros(1, np.float32)  # no empty arrays
    if not convention.whole:
        return [
            Member("edges", edges, "column after column; a number above an edge is on the next step"),
            Member("points", levels, "by column, step from 1, and output"),
            Member("gap_steps", points.gap_steps, "the step of a missing number"),
        ]
    least, largest = np.iinfo(convention.dtype).min, np.iinfo(convention.dtype).max
    inputs, places = _last_inputs(edges, convention.scale, least, largest), np.arange(len(points.columns))
    is_passed = inputs[: len(points.edges)] < least
    first_steps = np.bincount(np.repeat(places, points.edge_counts)[is_passed], minlength=len(places))
    return [
        Member("edges", inputs.clip(least).astype(convention.dtype), "column after column; each step's last input"),
        Member("points", _without_gaps(points, levels), "by column, step from 1, and output"),
        Member("first_steps", first_steps.astype(np.uint8), "the step of the least input"),
    ]


def _last_inputs(edges: np.ndarray, scale: int, least: int, largest: int) -> np.ndarray:
    """For each edge, the largest whole input that Python sees as not above it, or `least - 1`."""
    low, high = np.full(len(edges), least - 1, np.int64), np.full(len(edges), largest, np.int64)
    while (low < high).any():
        middle = (low + high + 1) // 2
        is_above = (middle / scale).astype(np.float32) > edges
        low, high = np.where(is_above, low, middle), np.where(is_above, np.maximum(middle - 1, low), high)
    return low


def _without_gaps(points: Points, levels: np.ndarray) -> np.ndarray:
    own_gaps = np.cumsum(points.stored_counts)[points.gap_steps > points.edge_counts] - 1
    kept = np.delete(levels, own_gaps, axis=0)
    return kept if len(kept) else levels[:1]
