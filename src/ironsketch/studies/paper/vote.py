"""The paper's closing question: does a vote of small sketches withstand more than one sketch of their total size?"""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from ironsketch.auditing.label_query import BISECTIONS
from ironsketch.studies.paper.grid import Experiment, Outcome

_VOTES_A_DEPTH = 5


class Vote(NamedTuple):
    """Each member has its own hashes and learns from all rows. A tie goes by the sum of their scores."""

    members: int
    size: int  # of each
    accuracy: dict[str, list[float]]  # by adversary and delta, averaged over depths and sets of members


def small_sketches_voting(experiment: Experiment, outcomes: dict[tuple[int, int], Outcome]) -> Vote | None:
    """From the grid's own sketches. None if it has too few small ones for two votes as large as its largest sketch."""
    sketches = {shape: outcome.weights for shape, outcome in outcomes.items() if shape[1]}
    total, seeds = max(size for size, _ in sketches), len(next(iter(sketches.values())))
    fitting = [size for size, _ in sketches if total % size == 0 and 3 <= total // size <= seeds // 2]
    if not fitting:
        return None
    size, found = min(fitting), defaultdict(list)
    for weights in (weights for shape, weights in sketches.items() if shape[0] == size):
        for first in np.unique(np.arange(_VOTES_A_DEPTH) * seeds // _VOTES_A_DEPTH):
            members, others = np.split(np.roll(weights, -first, axis=0), [total // size])
            scores = members @ experiment.X_test.T
            for adversary, surrogate in _surrogates(experiment, members, others, scores).items():
                found[adversary].append(attacked_accuracy(experiment, members, scores, surrogate))
    return Vote(total // size, size, {name: np.mean(curves, axis=0).tolist() for name, curves in found.items()})


def says_positive(scores: np.ndarray) -> np.ndarray:
    """The vote, given scores by member."""
    lead = 2 * np.count_nonzero(scores > 0, axis=0) - len(scores)
    return np.where(lead == 0, scores.sum(axis=0), lead) > 0


def attacked_accuracy(
    experiment: Experiment, members: np.ndarray, scores: np.ndarray, surrogate: np.ndarray
) -> list[float]:
    """At each delta, after `x - delta * sign(y * surrogate)`."""
    ways, signs = np.where(experiment.test_codes, -1.0, 1.0), np.sign(surrogate)

    def moved(delta: float) -> np.ndarray:
        if experiment.bounds is None:
            return scores + np.outer(delta * (members @ signs), ways)
        return members @ np.clip(experiment.X_test + np.outer(delta * ways, signs), *experiment.bounds).T

    return [float(np.mean(says_positive(moved(delta)) == experiment.test_codes)) for delta in experiment.deltas]


def _surrogates(
    experiment: Experiment, members: np.ndarray, others: np.ndarray, scores: np.ndarray
) -> dict[str, np.ndarray]:
    unit = others / np.maximum(np.linalg.norm(others, axis=1, keepdims=True), 1e-300)
    return {
        "white-box": members.sum(axis=0),
        "grey-box": others[: len(members)].sum(axis=0),
        "black-box": experiment.learner,
        "grey-box-ensemble": unit.sum(axis=0),
        "class-means": experiment.mean_difference,
        "label-query": _queried_signs(members, scores),
    }


def _queried_signs(members: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """As `queried_signs` in the grid. At one point of the boundary it reads only the member that decides there."""
    said, totals = says_positive(scores), scores.sum(axis=0)
    if said.all() or not said.any():
        return np.zeros(members.shape[1])
    near, far = scores[:, np.where(said, totals, -np.inf).argmax()], scores[:, np.where(said, np.inf, totals).argmin()]
    for _ in range(BISECTIONS):
        middle = (near + far) / 2
        near, far = (middle, far) if says_positive(middle) else (near, middle)
    return np.where(says_positive(near[:, None] + 0.01 * members), 1.0, -1.0)
