"""The nearest of many rival classes, row by row. Working through every pair of classes would take quadratic time."""

import math
from typing import NamedTuple

import numpy as np

from ironsketch.jit import inline, kernel
from ironsketch.model.linear import LinearScore
from ironsketch.readers.rows import Rows
from ironsketch.threats.moves import L0, L1, L2, LINF, Items
from ironsketch.threats.norms.tables import NormTables, row_radius
from ironsketch.threats.norms.threat import Region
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
    if norm == L2:
        for at in range(np.uint64(len(own))):
            total += (own[at] - rival[at]) ** 2
        return math.sqrt(total) if total > 1e-280 else np.inf  # the squares may have underflowed
    for at in range(np.uint64(len(own))):
        total = max(total, abs(own[at] - rival[at]))
    return total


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


@inline()
def _worth(norm: int, weight: float, value: float, lower: float, upper: float) -> float:
    """The most margin that a unit of budget takes through one feature."""
    room = value - lower if weight > 0 else upper - value
    return abs(weight) * (room if norm == L0 else 1.0) if (room > 0) & (weight != 0) else 0.0


@kernel(allocates=True)
def fill_paces(
    norm: int, weights: np.ndarray, region: Region, own: int, rows: Rows, which: np.ndarray, paces: np.ndarray
) -> None:
    """By sparse row of one class and by rival, the most margin that a unit of budget can take."""
    lower, upper, width = region.lower, region.upper, len(region.lower)
    worths, zeros = np.empty(width + 1), np.zeros(width + 1)
    for rival in range(len(weights)):
        ours, theirs = weights[own], weights[rival]
        for at in range(np.uint64(width)):
            worths[at] = _worth(norm, ours[at] - theirs[at], 0.0, lower[at], upper[at])
        worths[0] = _pace(norm, worths[:width], zeros)  # as if every feature were absent; the present ones come on top
        for place in range(len(which)):
            start, count = rows.span(which[place])
            for at in range(count):
                key, value = rows.id_at(start, at), rows.value_at(start, at)
                worths[np.int64(at) + 1] = _worth(norm, ours[key] - theirs[key], value, lower[key], upper[key])
            paces[place, rival] = _pace(norm, worths[: np.int64(count) + 1], zeros)


def least_radii(norm: int, margins: np.ndarray, paces: np.ndarray) -> np.ndarray:
    """Bounds from below."""
    with np.errstate(divide="ignore", invalid="ignore"):
        radii = np.where(margins > 0, margins / paces / _SURE, 0)
    return np.maximum(np.ceil(radii), margins > 0) if norm == L0 else radii
