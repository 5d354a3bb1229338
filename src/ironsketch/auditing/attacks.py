"""Attacks: the one place where moved rows are replayed through the real predictor."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ironsketch.auditing.adversaries import Adversary, Strategy, WhiteBox
from ironsketch.auditing.certificate import certify_problem
from ironsketch.auditing.problem import AuditProblem, attack_problem
from ironsketch.auditing.score_query import ScoreQuery
from ironsketch.errors import InputError
from ironsketch.features.inputs import Inputs, restore_kind
from ironsketch.features.labelled import check_some_known
from ironsketch.threats.poison.solver import PoisonSolver, Relabelling
from ironsketch.threats.threat import Threat


@dataclass(frozen=True, eq=False)
class Attack:
    """Attacked rows, and what the model makes of them.

    Attributes:
        X: the rows after the attack, of the same kind as those given.
        success: whether the model gets each row wrong. Rows that it had wrong already count.
        queries: how many predictions the adversary asked for in all.
        relabellings: under `Poison`, for each row, the training `rows` and the `label` to give them that flip it, or
            None. Each row has its own, and `X` stays as it was.

    Examples:
        >>> int(attack(model, X, y, Linf(1)).success.sum())
        200
    """

    X: Any
    success: np.ndarray
    queries: int
    _problem: AuditProblem
    _moved: Inputs
    relabellings: list[Relabelling | None] | None = None

    @property
    def accuracy(self) -> float:
        """The accuracy that is left. It is an upper bound on robustness; only `certify` gives a guarantee."""
        return float(np.mean(~self.success))

    @cached_property
    def gap(self) -> float | None:
        """How much more accuracy this attack left than the certificate guarantees. None if there is no proof."""
        return None if self._problem.no_proof else self.accuracy - certify_problem(self._problem).accuracy

    @cached_property
    def distance(self) -> np.ndarray | None:
        """How far each row moved, under a norm threat."""
        return self._problem.solver.distances(self._moved)

    def __repr__(self) -> str:
        return f"Attack(accuracy={self.accuracy:.4f}, queries={self.queries})"


def attack(model: Any, X: Any, y: Any, threat: Threat, adversary: Adversary | None = None) -> Attack:
    """Change each attacking row as far as the threat allows, in the way that the adversary thinks worst.

    Args:
        model: one of ours, or any fitted classifier or pipeline: an object with `predict`.
        X: the rows.
        y: their true labels.
        threat: what the attacker may do.
        adversary: what the attacker knows; by default `WhiteBox()`, or `ScoreQuery()` if the model has no proof.

    Examples:
        >>> attack(model, X, y, Linf(1)).accuracy
        0.0
    """
    if not isinstance(adversary, Adversary | None):
        raise InputError(f"An adversary is an object such as WhiteBox() or LabelQuery(), not {adversary!r}.")
    problem = attack_problem(model, X, y, threat)
    check_some_known(problem.score.labels, problem.unseen, len(problem.codes))
    if isinstance(problem.solver, PoisonSolver):
        if not isinstance(adversary, WhiteBox | None):
            raise InputError("An attacker who poisons is taken to know everything, so give no adversary.")
        relabellings, predicted = problem.solver.relabellings(problem.attacking)
        return Attack(X, predicted != problem.codes, 0, problem, problem.inputs, relabellings)
    strategy = (adversary or (ScoreQuery() if problem.no_proof else WhiteBox())).strategy(problem)
    moved, predicted = replay(problem, strategy)
    return Attack(restore_kind(moved, X), predicted != problem.codes, strategy.queries, problem, moved)


def replay(problem: AuditProblem, strategy: Strategy) -> tuple[Inputs, np.ndarray]:
    """The moved rows, and the classes that the real predictor gives them."""
    moved = strategy.move(problem)
    return moved, problem.score.predict(moved)
