"""Certificates: which rows no allowed change can flip."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ironsketch.auditing.problem import AuditProblem, user_problem
from ironsketch.features.labelled import check_some_known
from ironsketch.features.labels import Labels
from ironsketch.threats.threat import Threat


@dataclass(frozen=True, eq=False)
class Certificate:
    """What a threat can do to a model on some rows.

    Attributes:
        radius: for each row, the smallest budget that flips it: 0 if it is misclassified, inf if none does.
            It is rounded down, never up.
        correct: whether the model gets each untouched row right.
        codes: each row's true class, as a position in `labels`.
        labels: the classes.
        threat: what the attacker may do.
        exact: an attack flips every row that is not robust. If False, the figures are lower bounds.
        unseen: the labels that the model does not have, with the rows of each. Those rows count as errors.

    Examples:
        >>> certify(model, X, y, Linf(0.1)).radius.shape
        (200,)
    """

    radius: np.ndarray = field(repr=False)
    correct: np.ndarray = field(repr=False)
    codes: np.ndarray = field(repr=False)
    labels: Labels = field(repr=False)
    threat: Threat
    exact: bool
    unseen: dict[Any, int]

    @property
    def robust(self) -> np.ndarray:
        """Whether each row keeps its true label under every allowed change."""
        return self.radius > self.threat.budget

    @property
    def accuracy(self) -> float:
        """The share of rows that are robust."""
        return float(self.robust.mean())

    @property
    def clean_accuracy(self) -> float:
        return float(self.correct.mean())

    @property
    def recall(self) -> dict[Any, float]:
        """The share of each label's rows that are robust."""
        return self._by_label(self.robust)

    @property
    def clean_recall(self) -> dict[Any, float]:
        return self._by_label(self.correct)

    def curve(self, budgets: Any) -> np.ndarray:
        """The certified accuracy at each of several budgets."""
        return (len(self.radius) - np.searchsorted(np.sort(self.radius), budgets, side="right")) / len(self.radius)

    def __repr__(self) -> str:
        shares = f"accuracy={self.accuracy:.4f}, clean_accuracy={self.clean_accuracy:.4f}"
        return f"Certificate({shares}, exact={self.exact}{f', unseen={self.unseen}' if self.unseen else ''})"

    def _by_label(self, flags: np.ndarray) -> dict[Any, float]:
        values = self.labels.values.tolist()
        known = [code for code in np.unique(self.codes) if code < len(values)]
        shares = {values[code]: float(flags[self.codes == code].mean()) for code in known}
        return shares | dict.fromkeys(self.unseen, 0.0)


def certify(model: Any, X: Any, y: Any, threat: Threat) -> Certificate:
    """Prove which rows keep their true label whatever the attacker does within the threat.

    A row whose worst-case lead is within the predictor's worst-case rounding error is not certified, even if no attack
    flips it. That margin is about 10^-12 of the size of the score's terms in float64. For a scikit-learn model that
    computes in float32 it is 6e-8 for each feature.

    Args:
        model: one of ours, or a fitted scikit-learn linear classifier or pipeline.
        X: the rows.
        y: their true labels.
        threat: what the attacker may do.

    Raises:
        UnsupportedError: no sound answer exists for this model and threat.

    Examples:
        >>> certify(model, X, y, Linf(0.1)).accuracy
        1.0
    """
    problem = user_problem(model, X, y, threat)
    check_some_known(problem.score.labels, problem.unseen, len(problem.codes))
    return certify_problem(problem)


def certify_problem(problem: AuditProblem) -> Certificate:
    radius, correct = flipping_budgets(problem)
    exact = problem.solver.exact and not problem.model.is_bounded_only
    return Certificate(radius, correct, problem.codes, problem.score.labels, problem.threat, exact, problem.unseen)


def flipping_budgets(problem: AuditProblem) -> tuple[np.ndarray, np.ndarray]:
    """Each row's radius, and whether it is classified rightly as it stands."""
    correct = problem.predicted == problem.codes
    radius, at_risk = np.where(correct, np.inf, 0.0), correct & problem.attacking
    members = [replace(problem, model=one, known_rows=None) for one in problem.model.other_members]
    radius[at_risk] = np.min([one.solver.radii(at_risk) for one in (problem, *members)], axis=0)
    return radius, correct
