"""Norm attacks on whole batches. What absent features offer is summed once, so a sparse row costs only its entries."""

import math
from typing import NamedTuple

import numpy as np

from ironsketch.jit import Integer, inline, kernel
from ironsketch.readers.rows import Rows, SparseRows
from ironsketch.threats.moves import (
    L0,
    L1,
    L2,
    LINF,
    ROOM_TOLERANCE,
    Items,
    fill_worst_amounts,
    greedy_radius,
    on_grid,
    stretched,
)


class NormTables(NamedTuple):
    """One class pair's view of the features that may move."""

    norm: int
    step: float
    gains: np.ndarray  # scaled so that the largest is 1
    ways: np.ndarray  # the harmful direction, +1 or -1
    limits: np.ndarray  # the bound that lies that way
    absent_rooms: np.ndarray  # the room at value 0; all zero for dense rows
    order: np.ndarray  # features worth moving when absent: best first (L1, L0), or first to stop (Linf, L2)
    stops: np.ndarray  # in that order, the stretch at which each stops
    losses: np.ndarray  # running sums over those that have stopped
    squares: np.ndarray
    paces: np.ndarray  # running sums over those still free


def norm_tables(
    norm: int, step: float, weights: np.ndarray, lower: np.ndarray, upper: np.ndarray, *, sparse: bool
) -> tuple[NormTables, float]:
    """The tables, and the factor by which their gains were divided."""
    unit = float(np.abs(weights).max(initial=0)) or 1.0
    gains, ways = np.abs(weights) / unit, np.where(weights > 0, -1.0, 1.0)
    limits = np.where(weights > 0, lower, upper)
    rooms = on_grid(np.maximum(limits * ways, 0), step, ROOM_TOLERANCE) if sparse else np.zeros(len(gains))
    useful = np.flatnonzero((gains > 0) & (rooms > 0))
    gain, room = gains[useful], rooms[useful]
    speed = gain if norm == L2 else np.ones(len(gain))
    keys = -gain if norm == L1 else -gain * room if norm == L0 else room / speed
    order = np.argsort(keys) if keys.min(initial=np.inf) < keys.max(initial=-np.inf) else np.arange(len(keys))
    gain, room, speed = gain[order], room[order], speed[order]
    losses, squares = (np.cumulative_sum(part * room, include_initial=True) for part in (gain, room))
    paces = np.cumulative_sum((gain * speed)[::-1], include_initial=True)[::-1].copy()
    return NormTables(norm, step, gains, ways, limits, rooms, useful[order], keys[order], losses, squares, paces), unit


@inline()
def _load_present(tables: NormTables, rows: Rows, row: int, items: Items) -> Integer:
    start, count = rows.span(row)
    for at in range(count):
        feature = rows.id_at(start, at)
        room = (tables.limits[feature] - rows.value_at(start, at)) * tables.ways[feature]
        items.gains[at], items.rooms[at] = tables.gains[feature], room if room > 0 else 0.0
    if tables.step:
        for at in range(count):
            items.rooms[at] = on_grid(items.rooms[at], tables.step, ROOM_TOLERANCE)
    return np.int64(count)


@inline()
def _mark_present(rows: Rows, row: int, marks: np.ndarray, mark: bool) -> None:
    start, count = rows.span(row)
    for at in range(count):
        marks[rows.id_at(start, at)] = mark


@inline()
def _load_absent(
    tables: NormTables,
    rows: Rows,
    row: int,
    margin: float,
    budget: float,
    items: Items,
    features: np.ndarray,
    marks: np.ndarray,
) -> Integer:
    """Append absent features, best first, until they alone would cost `margin` or use up `budget`."""
    count = np.int64(rows.span(row)[1])
    if not len(tables.order):
        return count
    _mark_present(rows, row, marks, True)
    for feature in tables.order:
        if margin <= 0 or budget <= 0:
            break
        if not marks[feature]:
            items.gains[count], items.rooms[count] = tables.gains[feature], tables.absent_rooms[feature]
            features[count] = feature
            margin -= items.gains[count] * items.rooms[count] if margin < np.inf else 0.0
            budget -= 1.0 if tables.norm == L0 else items.rooms[count] if tables.norm == L1 else 0.0
            count += 1
    _mark_present(rows, row, marks, False)
    return count


@inline()
def _absent_pace(tables: NormTables, rows: Rows, row: int, stopped: int, surplus: float, marks: np.ndarray) -> float:
    """The pace of the free absent features, never understated. The running sum holds `surplus` for present ones."""
    pace = tables.paces[stopped] - surplus
    if pace >= surplus / 1024:
        return pace + surplus * len(tables.stops) * 2.0**-52
    pace = 0.0  # the difference has cancelled, so add up the rest
    _mark_present(rows, row, marks, True)
    for feature in tables.order[stopped:]:
        pace += 0.0 if marks[feature] else tables.gains[feature] * (tables.gains[feature] if tables.norm == L2 else 1.0)
    _mark_present(rows, row, marks, False)
    return pace


@inline()
def _spread_radius(
    tables: NormTables, rows: Rows, row: int, margin: float, items: Items, count: int, marks: np.ndarray
) -> float:
    """Newton's method on a concave, piecewise linear loss: it rises to the root and ends there exactly."""
    start, _ = rows.span(row)
    replaced = count if len(tables.order) else 0  # the running sums took these features for absent
    for at in range(replaced):
        items.amounts[at] = tables.absent_rooms[rows.id_at(start, at)]
    stretch, were_free, radius = 0.0, -1.0, 0.0
    while True:
        loss, squares, pace, free = stretched(tables.norm, stretch, items.gains, items.rooms, count)
        surplus = stretched(tables.norm, stretch, items.gains, items.amounts, replaced)
        stopped, end = 0, len(tables.stops)
        while stopped < end:
            middle = (stopped + end) // 2
            stopped, end = (middle + 1, end) if tables.stops[middle] <= stretch else (stopped, middle)
        loss += tables.losses[stopped] - surplus[0]
        squares += tables.squares[stopped] - surplus[1]
        pace += _absent_pace(tables, rows, row, stopped, surplus[2], marks)
        free += len(tables.stops) - stopped - surplus[3]
        if free == 0:
            return radius if loss >= margin * (1 - 1e-12) else np.inf
        if free == were_free or pace <= 0:
            return radius
        stretch, were_free = max(stretch, (margin - loss) / pace), free
        radius = stretch if tables.norm == LINF else math.sqrt(max(squares, 0.0) + stretch * stretch * pace)


@inline()
def row_radius(
    tables: NormTables, rows: Rows, row: int, margin: float, items: Items, features: np.ndarray, marks: np.ndarray
) -> float:
    count = _load_present(tables, rows, row, items)
    if tables.norm <= L2:
        return _spread_radius(tables, rows, row, margin, items, count, marks)
    count = _load_absent(tables, rows, row, margin, np.inf, items, features, marks)
    return greedy_radius(tables.norm, margin, items, count)


@kernel()
def fill_radii(
    tables: NormTables,
    rows: Rows,
    which: np.ndarray,
    margins: np.ndarray,
    items: Items,
    features: np.ndarray,
    marks: np.ndarray,
    radii: np.ndarray,
) -> None:
    for place in range(len(which)):
        radii[place] = row_radius(tables, rows, which[place], margins[place], items, features, marks)


@kernel()
def fill_moved(
    tables: NormTables,
    rows: Rows,
    which: np.ndarray,
    budget: float,
    margins: np.ndarray,
    items: Items,
    features: np.ndarray,
    marks: np.ndarray,
    moved: SparseRows,
) -> None:
    """Write the moved rows. `margins` say how far is far enough for a feature that L0 may move without bound."""
    end: Integer = 0
    real = moved.values.dtype.type
    for place in range(len(which)):
        start, present = rows.span(which[place])
        _load_present(tables, rows, which[place], items)
        count = _load_absent(tables, rows, which[place], np.inf, budget, items, features, marks)
        if tables.norm == L0:
            for at in range(count):
                if items.rooms[at] == np.inf and items.gains[at] > 0:
                    items.rooms[at] = on_grid(2 * abs(margins[place]) + 1, tables.step, 1.0) + tables.step
                    items.gains[at] *= 1e100  # these come before any bounded feature, and in the order of their gains
        fill_worst_amounts(tables.norm, budget, tables.step, items, count)
        for at in range(count):
            is_present = at < np.int64(present)
            feature = np.int64(rows.id_at(start, at)) if is_present else features[at]
            old, amount = rows.value_at(start, at) if is_present else real(0), items.amounts[at]
            if items.gains[at] > 1 and amount > 0:
                amount = on_grid(amount / tables.gains[feature] + abs(old), tables.step, 1.0)
            wanted, limit = old + tables.ways[feature] * amount, tables.limits[feature]
            if amount > 0 and (wanted - limit) * tables.ways[feature] > 0:
                wanted = limit
            new = real(wanted)
            if not tables.step and (new - wanted) * tables.ways[feature] > 0:  # rounding must not overspend
                new = np.nextafter(new, real(old))
            moved.ids[end], moved.values[end] = feature, new
            end += is_present or new != 0
        moved.indptr[place + 1] = end
