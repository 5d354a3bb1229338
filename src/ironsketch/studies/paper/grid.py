"""The experiment of Mahadevan, Merchant, Wang and Mathioudakis (CIKM 2022), one size and depth at a time."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ironsketch.auditing.label_query import BISECTIONS
from ironsketch.jit import kernel
from ironsketch.readers.rows import DenseRows
from ironsketch.sgd.learner import Learner, fresh_state
from ironsketch.sgd.loop import Examples, SGDConfig
from ironsketch.sgd.losses import LOGISTIC
from ironsketch.sgd.scaling import Scaler
from ironsketch.sgd.sketch import cells_and_signs, empty_sketch
from ironsketch.sgd.vector import Vector
from ironsketch.studies.paper.blocks import ColumnBlocks, project

PAPER_CONFIG = SGDConfig(LOGISTIC, rate=0.1, automatic=False, l2=1e-6, fit_intercept=False)
_PROJECTED_ENTRIES = 2**22
ADVERSARIES = ("white-box", "grey-box", "black-box", "grey-box-ensemble", "class-means", "label-query")


class GridCell(NamedTuple):
    size: int
    depth: int  # 0 for the uncompressed learner
    seeds: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Experiment:
    """What every cell needs. Test rows are sorted by class."""

    history: ColumnBlocks
    codes: np.ndarray
    X_test: np.ndarray
    test_codes: np.ndarray
    learner: np.ndarray  # the uncompressed weights
    mean_difference: np.ndarray
    deltas: np.ndarray
    bounds: tuple[float, float] | None


class Outcome(NamedTuple):
    weights: np.ndarray  # by seed
    right: dict[str, np.ndarray]  # for each adversary, the rows still right, by trial, delta and class


def paper_weights(rows: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """One pass over dense rows in order, with the paper's settings."""
    learner = Learner(Vector(np.zeros((1, rows.shape[1]))), fresh_state(1), PAPER_CONFIG, Scaler())
    learner.learn(Examples(DenseRows(rows), codes, np.ones(len(codes))), np.arange(len(codes)))
    return learner.weights(learner.own_ids)[0]


def sketch_weights(experiment: Experiment, cell: GridCell) -> np.ndarray:
    """For each seed, the effective weights `R.T @ z` of `WMSketch(size=size, depth=depth, random_state=seed)`."""
    ids, weights = np.arange(len(experiment.learner)), []
    together = max(1, _PROJECTED_ENTRIES // (len(experiment.codes) * cell.size))
    for first in range(0, len(cell.seeds), together):
        sketches = [
            empty_sketch(1, cell.size, cell.depth, seed, median=False) for seed in cell.seeds[first : first + together]
        ]
        cells, signs = map(np.array, zip(*(cells_and_signs(sketch, ids) for sketch in sketches), strict=True))
        entries = signs.astype(np.float64) / math.sqrt(cell.depth)
        for at, rows in enumerate(project(experiment.history, cells, entries, cell.size)):
            weights.append((paper_weights(rows, experiment.codes)[cells[at]] * entries[at]).sum(axis=0))
    return np.array(weights)


def run_cell(experiment: Experiment, cell: GridCell) -> Outcome:
    weights = sketch_weights(experiment, cell) if cell.depth else experiment.learner[None]
    count, scores = len(weights), weights @ experiment.X_test.T
    each = np.arange(count)
    # For each adversary: its surrogates, and the pairs of target and surrogate.
    attacks: dict[str, tuple[np.ndarray, ...]] = {
        "white-box": (weights, each, each),
        "black-box": (experiment.learner[None], each, each * 0),
        "class-means": (experiment.mean_difference[None], each, each * 0),
        "label-query": (queried_signs(weights, scores), each, each),
    }
    if count > 1:
        unit = weights / np.maximum(np.linalg.norm(weights, axis=1, keepdims=True), 1e-300)
        attacks["grey-box"] = (weights, *np.nonzero(~np.eye(count, dtype=bool)))
        attacks["grey-box-ensemble"] = unit.sum(axis=0) - unit, each, each
    return Outcome(
        weights, {name: rows_right(experiment, weights, scores, *attack) for name, attack in attacks.items()}
    )


def rows_right(
    experiment: Experiment,
    weights: np.ndarray,
    scores: np.ndarray,
    surrogates: np.ndarray,
    targets: np.ndarray,
    used: np.ndarray,
) -> np.ndarray:
    """Count the test rows that each target gets right after `x - delta * sign(y * surrogate)`, by delta and class."""
    signs, deltas, split = np.sign(surrogates), experiment.deltas, int(np.searchsorted(experiment.test_codes, 1))
    right = np.zeros((len(targets), len(deltas), 2), np.int64)
    if experiment.bounds is None:
        # Unclipped, every row's margin falls by the same amount, so no perturbed rows are needed.
        _count_right(scores, split, targets, (weights @ signs.T)[targets, used], deltas, right)
        return right
    ways = np.where(experiment.test_codes, -1.0, 1.0)[:, None]
    for surrogate in np.unique(used):
        pairs, steps = np.flatnonzero(used == surrogate), ways * signs[surrogate]
        for at, delta in enumerate(deltas):
            moved = np.clip(experiment.X_test + delta * steps, *experiment.bounds) @ weights[targets[pairs]].T
            right[pairs, at, 0], right[pairs, at, 1] = (moved[:split] <= 0).sum(axis=0), (moved[split:] > 0).sum(axis=0)
    return right


def queried_signs(weights: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The signs that `LabelQuery` reads from each target. A query's score is linear, so no query row is built."""
    inside, outside = scores.max(axis=1), scores.min(axis=1)
    near, far = inside, outside
    for _ in range(BISECTIONS):
        middle = (near + far) / 2
        near, far = np.where(middle > 0, middle, near), np.where(middle > 0, far, middle)
    signs = np.where(near[:, None] + 0.01 * weights > 0, 1.0, -1.0)
    return signs * ((inside > 0) & (outside <= 0))[:, None]  # a target that only ever says one label gives nothing away


@kernel()
def _count_right(
    scores: np.ndarray, split: int, targets: np.ndarray, falls: np.ndarray, deltas: np.ndarray, right: np.ndarray
) -> None:
    for pair in range(len(targets)):
        negatives, positives = scores[targets[pair], :split], scores[targets[pair], split:]
        for at in range(len(deltas)):
            fall, kept_negative, kept_positive = deltas[at] * falls[pair], 0, 0
            for row in range(len(negatives)):
                kept_negative += negatives[row] <= -fall
            for row in range(len(positives)):
                kept_positive += positives[row] > fall
            right[pair, at, 0], right[pair, at, 1] = kept_negative, kept_positive
