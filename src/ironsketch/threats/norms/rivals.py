"""The nearest of many rival classes, row by row. Working through every pair of classes would take quadratic time."""

import math
from typing import NamedTuple

import numpy as np

from ironsketch.jit import inline, kernel
from ironsketch.model.linear import LinearScore
from ironsketch.readers.rows import Rows
from ironsketch.threats.moves import L0, L1, LINF, Items
from ironsketch.threats.norms.tables import NormTables, row_radius
from ironsketch.threats.solver import ClassPair, Plan

_SURE = 1 + 1e-9  # a bound must pass the best radius by more than its own rounding


class Rivals(NamedTuple):
    weights: np.ndarray  # by class and movable feature
    lower: np.ndarray
    upper: np.ndarray
    margins: np.ndarray  # by row and class; infinite for the row's own
    order: np.ndarray  # by row: the classes from the least margin up


def pair_plans(score: LinearScore, rows: np.ndarray, codes: np.ndarray, rivals: np.ndarray | int) -> list[Plan]:
    """The rows, grouped by their class and rival."""
    classes = len(score.labels)
    keys = codes.astype(np.int64) * classes + rivals
    order = np.argsort(keys, kind="stable")
    pairs, starts = np.unique(keys[order], return_index=True)
    groups = zip(pairs.tolist(), np.split(rows[order], starts[1:]), strict=False)
    return [Plan(part, ClassPair(score, *divmod(pair, classes))) for pair, part in groups]


@inline(reorder=True)
def _pace(norm: int, own: np.ndarray, rival: np.ndarray) -> float:
    """The most margin that a unit of budget can take, whatever the bounds."""
    total = 0.0
    if norm == LINF:
        for at in range(np.uint64(len(own))):
            total += abs(own[at] - rival[at])
        return total
    if norm == L1:
        for at in range(np.uint64(len(own))):
            total = max(total, abs(own[at] - rival[at]))
        return total
    for at in range(np.uint64(len(own))):
        total += (own[at] - rival[at]) ** 2
    return math.sqrt(total) if total > 1e-280 else np.inf  # the squares may have underflowed


@inline()
def _aim(tables: NormTables, rivals: Rivals, own: np.ndarray, rival: np.ndarray) -> float:
    """Set the tables to one pair of classes, and return the factor by which the gains were divided."""
    unit = _pace(L1, own, rival) or 1.0
    for at in range(np.uint64(len(own))):
        weight, lower, upper = own[at] - rival[at], rivals.lower[at], rivals.upper[at]
        tables.gains[at], tables.ways[at] = abs(weight) / unit, -1.0 if weight > 0 else 1.0
        tables.limits[at] = lower if weight > 0 else upper
    return unit


@kernel()
def fill_nearest(
    tables: NormTables,
    rivals: Rivals,
    rows: Rows,
    which: np.ndarray,
    codes: np.ndarray,
    items: Items,
    features: np.ndarray,
    marks: np.ndarray,
    radii: np.ndarray,
    nearest: np.ndarray,
) -> None:
    """Each dense row's least radius and the rival that gives it. Most are ruled out by their margin and pace."""
    for place in range(len(which)):
        own, best = rivals.weights[codes[place]], np.inf
        nearest[place] = rivals.order[place, 0]
        for rank in range(len(rivals.weights) - 1):
            code = rivals.order[place, rank]
            margin, rival = rivals.margins[place, code], rivals.weights[code]
            if margin <= 0:
                best = 0.0
                break
            if tables.norm != L0 and margin > best * _pace(tables.norm, own, rival) * _SURE:
                continue
            margin /= _aim(tables, rivals, own, rival)
            radius = row_radius(tables, rows, which[place], margin, items, features, marks)
            if radius < best:
                best, nearest[place] = radius, code
        radii[place] = best
