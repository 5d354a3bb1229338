"""From binned rows to stored points: learn, prune in stages with a refit after each, and round."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ironsketch.model.linear import probabilities
from ironsketch.model.points import Points
from ironsketch.scorecard.backfitting import Backfitting
from ironsketch.scorecard.bins import Column, step_starts, summed_points
from ironsketch.scorecard.descent import descend
from ironsketch.scorecard.pruning import Prices, nbytes, pruned
from ironsketch.scorecard.rounding import rounded

STRENGTHS = (8.0, 4.0, 2.0, 1.0, 0.5, 0.25)  # of the penalty, in the order tried
_SWEEP_CELLS, _FEWEST_SWEEPS, _MOST_SWEEPS = 2**21, 3, 12  # small tables can afford to converge further
_UPDATES = (200, 100, 300)  # of gradient descent: at first, between prunings, and at last
_SHRINK = 0.6  # the share of the bytes that a stage keeps
_MOST_STAGES = 5
_LEAST_EVIDENCE = 3.0  # the chi-squared statistic that an edge of a simple scorecard needs
_LEAST_CURVATURE = 0.02  # since a row that is predicted well may owe that to the edge


class Recipe(NamedTuple):
    strength: float
    knee: float = 0.0  # if not 0, jumps below this size cost more and others less, which leaves fewer steps
    taper: float = 0.0  # how much less the rows count that the attacker wins anyway
    price: float = 0.0  # of an L1 or L2 budget, in log odds


@dataclass(frozen=True, eq=False)
class Binned:
    """Labelled rows in bins, and the attacker that their states describe."""

    columns: Sequence[Column]
    codes: np.ndarray
    weights: np.ndarray
    attacking: np.ndarray  # by class
    at_most: int = 0

    @property
    def is_plain(self) -> bool:
        """Two classes and nothing that moves: Newton's method applies."""
        return len(self.attacking) == 2 and not any(column.states for column in self.columns)

    def rows(self, which: np.ndarray) -> Binned:
        if len(which) == len(self.codes):
            return self
        columns = [column.rows(which) for column in self.columns]
        return replace(self, columns=columns, codes=self.codes[which], weights=self.weights[which])

    def blank_points(self) -> np.ndarray:
        """By step and class, or one output if plain. The last step is the bias, which gives the classes' shares."""
        logs = np.log(np.bincount(self.codes, self.weights, len(self.attacking)) + 0.5)
        bias = np.diff(logs) if self.is_plain else logs - logs.mean()
        return np.r_[np.zeros((step_starts(self.columns)[-1], len(bias))), [bias]]

    def plain_loss(self, points: np.ndarray) -> float:
        leads = summed_points(self.columns, points, len(self.codes))[:, 0] * (1 - 2 * self.codes)
        return float(np.sum(self.weights * (np.maximum(leads, 0) + np.log1p(np.exp(-np.abs(leads))))))

    @property
    def sweeps(self) -> int:
        return int(np.clip(_SWEEP_CELLS // (len(self.codes) * len(self.columns) + 1), _FEWEST_SWEEPS, _MOST_SWEEPS))


def best_strength(splits: Sequence[tuple[Binned, Binned]]) -> tuple[float, list[np.ndarray]]:
    """For plain rows, as pairs of training and held-out ones: weaken the penalty while the held-out loss falls.

    Also gives each pair's points at that strength.
    """
    fittings = [Backfitting(rows.columns, rows.codes, rows.weights, rows.blank_points()) for rows, _ in splits]
    least, best = np.inf, (STRENGTHS[0], list[np.ndarray]())
    for strength in STRENGTHS:
        points = [fitting.improve(strength, rows.sweeps) for fitting, (rows, _) in zip(fittings, splits, strict=True)]
        if (loss := sum(held.plain_loss(each) for (_, held), each in zip(splits, points, strict=True))) > least:
            break
        least, best = loss, (strength, points)
    return best


def fit_points(rows: Binned, recipe: Recipe, budget: int, seed: int, start: np.ndarray | None = None) -> Points:
    """`start` are points that were learned with this recipe from these rows, or most of them."""
    rng, classes = np.random.default_rng([seed, 3]), len(rows.attacking)
    prices = Prices.of(rows.columns, 1 if classes == 2 else classes)

    def improved(columns: Sequence[Column], points: np.ndarray, stage: int) -> np.ndarray:
        if rows.is_plain:
            return Backfitting(columns, rows.codes, rows.weights, points).improve(
                recipe.strength, rows.sweeps, recipe.knee
            )
        return descend(
            columns,
            rows.codes,
            rows.weights,
            rows.attacking,
            points,
            strength=recipe.strength,
            updates=_UPDATES[stage],
            taper=recipe.taper * (stage > 0),
            at_most=rows.at_most,
            price=recipe.price,
            knee=recipe.knee * (stage > 0),
            rng=rng,
        )

    columns, points = _first_points(rows, recipe.strength, prices) if start is None else (rows.columns, start)
    points = improved(columns, points, 0)
    if recipe.knee and not rows.attacking.any():  # unmoved rows say little of what an attacked edge is worth
        points = points if rows.is_plain else improved(columns, points, 1)
        curvatures = rows.weights * _curvatures(summed_points(columns, points, len(rows.codes)))
        columns, points = pruned(columns, points, curvatures, prices, np.inf, _LEAST_EVIDENCE)
    *earlier, last = _stages(nbytes(columns, points, prices), budget)
    for target in earlier:
        columns, points = pruned(columns, points, rows.weights, prices, target)
        points = improved(columns, points, 1)
    columns, points = pruned(columns, points, rows.weights, prices, last)
    points = improved(columns, points, 2)
    return rounded(columns, np.diff(points, axis=1) if points.shape[1] == 2 else points, rows.weights)


def _first_points(rows: Binned, strength: float, prices: Prices) -> tuple[Sequence[Column], np.ndarray]:
    """For two classes, Newton's method fits the columns that do not move. It finds finer steps than descent does."""
    if len(rows.attacking) > 2:
        return rows.columns, rows.blank_points()
    still = replace(rows, columns=[column for column in rows.columns if not column.states])
    fitting = Backfitting(still.columns, still.codes, still.weights, still.blank_points())
    *_, points = (
        fitting.improve(each, still.sweeps) for each in sorted({*STRENGTHS, strength})[::-1] if each >= strength
    )
    if rows.is_plain:
        return rows.columns, points
    kept, points = pruned(still.columns, points, still.weights, prices, np.inf)
    moving = [column for column in rows.columns if column.states]
    return [*moving, *kept], np.r_[np.zeros((step_starts(moving)[-1], 1)), points] * [-0.5, 0.5]


def _curvatures(scores: np.ndarray) -> np.ndarray:
    """How sharply each row's loss responds to its scores."""
    chances = probabilities(scores)
    return (1 - np.einsum("ij,ij->i", chances, chances)) / 2 + _LEAST_CURVATURE


def _stages(size: int, budget: int) -> list[float]:
    """Falling sizes that end at the budget. A refit after each lets a column take over from one like it."""
    count = int(np.clip(np.ceil(np.log(budget / size) / np.log(_SHRINK)), 1, _MOST_STAGES))
    return [budget / _SHRINK**stage for stage in reversed(range(count))]
