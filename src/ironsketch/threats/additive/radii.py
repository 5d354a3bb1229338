"""The smallest budget with which a row's options take away its lead.

A budget allows no option of a greater scale. So options are taken up to a limit, which grows only while they prove the
radius to be beyond the next one. Leaving the others out also tightens the bound under L1 and L2.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ironsketch.jit import inline, kernel
from ironsketch.threats.additive.budgets import (
    Hulls,
    Work,
    extend_hulls,
    fewest_columns,
    least_cost,
    least_scale,
    least_scale_of_few,
)
from ironsketch.threats.additive.front import Drops, Front, advance, enqueue, jump, next_scale, start
from ironsketch.threats.additive.options import StepCells, StepMargin
from ironsketch.threats.cells import CellRules
from ironsketch.threats.moves import L0, L1, L2

_ROUNDED_DOWN = 1 - 2.0**-36  # covers the rounding of sums of costs
_LARGEST = float(np.finfo(np.float64).max)
_SIDE_BY_SIDE = 1024  # cells


class Search(NamedTuple):
    """Scratch. The arrays are by slot."""

    room: int  # for one slot's drops
    places: np.ndarray  # of its row among those given, or -1
    seen: np.ndarray  # where its drops ended at the limit before
    short: np.ndarray  # the lead that those left
    proved: np.ndarray  # the radius is at least this
    jumps: np.ndarray  # 1 while the jumps at that scale are still to come, else inf
    prices: np.ndarray  # under L1 and L2, the last one paid; more options only lower it
    front: Front
    drops: Drops
    hulls: Hulls
    work: Work

    @classmethod
    def empty(cls, margin: StepMargin, rows: int, swaps: int) -> Search:
        columns = len(margin.starts) - 1
        slots, room = min(_SIDE_BY_SIDE // max(columns, 8) + 1, rows), len(margin.points) + swaps + 1
        parts = Front.empty(slots, columns), Drops.empty(slots, room), Hulls.empty(slots, room, columns)
        (places, seen), (short, proved, jumps, prices) = np.full((2, slots), -1), np.empty((4, slots))
        return cls(room, places, seen, short, proved, jumps, prices, *parts, Work.empty(room, columns + swaps))


@inline()
def _open(search: Search, slot: int, at: int, lead: float, has_jumps: bool) -> None:
    search.places[slot], search.short[slot], search.proved[slot], search.prices[slot] = at, lead, 0.0, np.inf
    search.seen[slot] = search.drops.ends[slot] = slot * search.room
    search.drops.totals[slot], search.jumps[slot] = 0.0, 1.0 if has_jumps else np.inf


@inline()
def _budget_needed(norm: int, at_most: int, search: Search, slot: int, lead: float) -> float:
    """With the drops so far alone."""
    drops, work = search.drops, search.work
    first, new, end = slot * search.room, search.seen[slot], int(np.int64(drops.ends[slot]))
    if norm in (L1, L2):
        for column in range(search.hulls.last.shape[1] if new == first else 0):
            search.hulls.last[slot, column] = -1
        extend_hulls(search.hulls, slot, drops, new, end, norm == L2)
    if drops.totals[slot] < lead:
        return np.inf
    if norm in (L1, L2):
        search.prices[slot], cost = least_cost(search.hulls, drops, first, end, lead, search.prices[slot], work)
        return (math.sqrt(cost) if norm == L2 else cost) * _ROUNDED_DOWN
    if norm == L0:
        return fewest_columns(drops, first, end, lead, work)
    if at_most:
        return least_scale_of_few(drops, first, new, end, lead, at_most, work)
    return least_scale(drops, new, end, search.short[slot], search.front.limits[slot])


@inline()
def _settle(norm: int, rules: CellRules, search: Search, slot: int, lead: float, cap: float) -> float:
    """The radius of a row that has reached its limit; or -1, and then the limit is raised."""
    front, lost = search.front, search.drops.totals[slot]
    needed = _budget_needed(norm, rules.at_most, search, slot, lead)
    beyond = needed if needed <= front.limits[slot] else min(next_scale(rules, front, slot), search.jumps[slot])
    if needed <= beyond or beyond >= cap:
        return min(max(search.proved[slot], needed), cap)
    search.seen[slot], search.short[slot], search.proved[slot] = search.drops.ends[slot], lead - lost, beyond
    growth = 2.0 if norm in (L1, L2) or rules.at_most else min(1.05 * lead / lost, 8.0)
    front.limits[slot] = max(growth * front.limits[slot], beyond)
    return -1.0


@kernel()
def lower_radii(
    norm: int,
    margin: StepMargin,
    cells: StepCells,
    rows: np.ndarray,
    swaps: np.ndarray,
    leads: np.ndarray,
    search: Search,
    radii: np.ndarray,
) -> None:
    """Lower each radius to the budget that takes away the row's lead. `swaps` are further losses, from scale 1."""
    rules, front, has_jumps = cells.rules, search.front, swaps.shape[1] > 0
    for column in range(len(rules.ids)):
        has_jumps |= rules.can_blank[column] | rules.can_fill[column]
    pace, started, finished = rules.scale, 0, 0
    while finished < len(rows):
        queued = np.uint64(0)
        for slot in range(len(search.places)):
            at = search.places[slot]
            if at >= 0:
                if front.limits[slot] == search.jumps[slot]:
                    jump(margin, rules, swaps[at], front, slot, search.drops)
                    search.jumps[slot] = np.inf
                radius = _settle(norm, rules, search, slot, leads[at], radii[at])
                if radius >= 0:
                    if radius < np.inf:  # follow the lower quartile of radius over lead
                        pace = pace * (1.03 if radius > pace * leads[at] else 0.92) if pace > 0 else radius / leads[at]
                    radii[at], search.places[slot], finished, at = radius, -1, finished + 1, -1
            if at < 0 and started < len(rows):
                at, started = started, started + 1
                _open(search, slot, at, leads[at], has_jumps)
                start(margin, cells, np.uint64(rows[at]), front, slot)
                # Only under L1 and L2 do the limits change the result, and not just the time taken.
                front.limits[slot] = 1.0 if norm == L0 else rules.scale if norm in (L1, L2) else pace * leads[at]
            if at >= 0:
                front.limits[slot] = min(front.limits[slot], radii[at], search.jumps[slot], _LARGEST)
                queued = enqueue(rules, front, slot, queued)
        advance(margin, rules, front, queued, search.drops)
