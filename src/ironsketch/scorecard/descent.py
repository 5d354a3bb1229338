"""The points for any number of classes and any attacker: Adam on the jumps between steps, with a group lasso."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ironsketch.jit import inline, kernel
from ironsketch.scorecard.bins import Column, step_starts
from ironsketch.scorecard.penalty import RIDGE, penalties, reweighted
from ironsketch.scorecard.worst_case import add_gradient, empty_tables, numbered_states

_MOMENTUM, _MEMORY = 0.9, 0.99
_RATE = 0.05
_BATCHES, _LEAST_BATCH, _MOST_BATCH = 32, 256, 2048


class _Tree(NamedTuple):
    """A step's points are its parent's plus a jump. The parent is its neighbour towards the column's usual step."""

    order: np.ndarray  # the steps that have a jump, each after its parent
    parents: np.ndarray
    costs: np.ndarray  # of a jump, for each point
    ridges: np.ndarray
    rates: np.ndarray
    ways: np.ndarray  # 1 if an attacker can always go from the parent to the step, -1 if the other way


def descend(
    columns: Sequence[Column],
    codes: np.ndarray,
    weights: np.ndarray,
    attacking: np.ndarray,
    points: np.ndarray,
    *,
    strength: float,
    updates: int,
    taper: float,
    at_most: int,
    price: float,
    knee: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Better points, by step and class, with the bias as a last step."""
    states, rows = numbered_states(columns, codes, weights, attacking, at_most, price)
    tree, tables = _tree_of(columns, strength * penalties(columns, weights), strength), empty_tables(states)
    points = points.astype(np.float32)
    jumps = points - np.where(tree.parents[:, None] < 0, 0, points[tree.parents])
    gradient, means, squares = np.zeros_like(points), np.zeros_like(points), np.zeros(len(points), np.float32)
    size = min(max(len(codes) // _BATCHES, _LEAST_BATCH), _MOST_BATCH)
    batches: list[np.ndarray] = []
    for update in range(1, updates + 1):
        batches = batches or np.array_split(rng.permutation(len(codes)), max(len(codes) // size, 1))
        batch = batches.pop()
        add_gradient(states, rows, batch, points, taper, tables, gradient)
        gradient *= len(codes) / len(batch)
        now = _RATE * min(update / 10, 1) * (1 - (update - 1) / updates)
        _update(tree, attacking, gradient, means, squares, update, now, knee, jumps, points)
    return points.astype(np.float64)


def _tree_of(columns: Sequence[Column], costs: np.ndarray, strength: float) -> _Tree:
    starts = step_starts(columns)
    count, order = starts[-1] + 1, list[int]()
    parents, ways, rates = np.full(count, -1), np.zeros(count, np.int64), np.ones(count)
    costs, ridges = np.append(costs, 0), np.full(count, strength * RIDGE)
    ridges[-1] = 0
    for column, first, end in zip(columns, starts.tolist(), starts[1:].tolist(), strict=False):
        if not column.is_number:
            order += range(first, end - 1)
            continue
        usual = first + column.usual
        below, above = np.arange(usual - 1, first - 1, -1), np.arange(usual + 1, end - 1)
        order += [*below.tolist(), *above.tolist(), end - 1]
        parents[below], parents[above], costs[above] = below + 1, above - 1, costs[above - 1]
        ways[below], ways[above] = -column.free_way, column.free_way
        rates[first : end - 1], ridges[first : end - 1] = max(len(column.marks), 1) ** -0.5, 0
    return _Tree(np.array([*order, count - 1]), parents, costs, ridges, rates, ways)


@kernel(reorder=True)
def _update(
    tree: _Tree,
    attacking: np.ndarray,
    gradient: np.ndarray,
    means: np.ndarray,
    squares: np.ndarray,
    update: int,
    rate: float,
    knee: float,
    jumps: np.ndarray,
    points: np.ndarray,
) -> None:
    """One step of Adam and the penalties. It clears the gradient. A jump's classes share one step size."""
    classes = points.shape[1]
    mean_weight, square_weight = 1 - _MOMENTUM**update, 1 - _MEMORY**update
    for step in tree.order[::-1]:
        if tree.parents[step] >= 0:
            for code in range(classes):
                gradient[tree.parents[step], code] += gradient[step, code]
    for step in tree.order:
        square = height = 0.0
        for code in range(classes):
            means[step, code] += (1 - _MOMENTUM) * (gradient[step, code] - means[step, code])
            square += gradient[step, code] ** 2
            height += jumps[step, code] ** 2
        squares[step] += (1 - _MEMORY) * (square / classes - squares[step])
        height, cost, pace = np.sqrt(2 * height), tree.costs[step], tree.rates[step]
        if knee and not tree.ridges[step]:  # an edge; a high one moves faster, to take over from its neighbours
            cost, pace = reweighted(cost, height, knee), max(pace, min(height, 1.0))
        size = rate * pace / (np.sqrt(squares[step] / square_weight) + 0.1)
        for code in range(classes):
            jumps[step, code] -= size * means[step, code] / mean_weight
        if tree.ways[step]:
            _favour_no_attacker(jumps[step], attacking, tree.ways[step])
        length = 0.0
        for code in range(classes):
            length += jumps[step, code] ** 2
        # Scaled so that for two classes the penalties are those on the difference of their points.
        kept = max(1 - size * cost * np.sqrt(2 / (length + 1e-30)), 0) / (1 + 2 * size * tree.ridges[step])
        for code in range(classes):
            jumps[step, code] *= kept
            points[step, code] = jumps[step, code] + (
                points[tree.parents[step], code] if tree.parents[step] >= 0 else 0
            )
    gradient[:] = 0


@inline()
def _favour_no_attacker(jump: np.ndarray, attacking: np.ndarray, way: int) -> None:
    """Make the jump, taken the free way, add at least as much to each attacking class as to any other."""
    total = count = 0.0
    for code in range(len(jump)):
        total, count = total + way * jump[code] * attacking[code], count + attacking[code]
    level = total / count
    for code in range(len(jump)):
        if not attacking[code] and way * jump[code] > level:
            total, count = total + way * jump[code], count + 1
    level = total / count
    for code in range(len(jump)):
        jump[code] = way * (level if attacking[code] else min(way * jump[code], level))
