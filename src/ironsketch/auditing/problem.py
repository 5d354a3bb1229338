"""A model, labelled rows and a threat, brought together."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from ironsketch.auditing.solvers import solver_type
from ironsketch.errors import InputError
from ironsketch.features.featurizer import Tabular
from ironsketch.features.inputs import Inputs, Matrix, check_inputs, input_count
from ironsketch.features.labels import Labels, distinct_labels
from ironsketch.model.linear import weightless_score
from ironsketch.model.model import Model, own_model
from ironsketch.model.score import Score
from ironsketch.readers.batch import LabelColumn
from ironsketch.readers.rows import Rows
from ironsketch.threats.solver import LinearSolver, Solver
from ironsketch.threats.threat import Threat


@dataclass(frozen=True, eq=False)
class AuditProblem:
    model: Model
    inputs: Inputs
    rows: Rows
    codes: np.ndarray  # one past the last class for a label that the model does not have
    threat: Threat
    unseen: dict[Any, int] = field(default_factory=dict)  # such labels, and the rows of each

    @property
    def score(self) -> Score:
        return self.model.score

    @cached_property
    def solver(self) -> Solver[Any, Any]:
        return self._solver_of(self.score)

    @cached_property
    def linear_solver(self) -> LinearSolver[Any]:
        """Moves rows against any linear score, such as an attacker's stand-in for the model."""
        if isinstance(self.solver, LinearSolver):
            return self.solver
        return self._solver_of(weightless_score(self.score, self.model.names))

    def _solver_of(self, score: Score) -> Any:
        return solver_type(score, self.threat)(score, self.threat, self.inputs, self.rows, self.codes)

    @cached_property
    def attacking(self) -> np.ndarray:
        """Whether each row attacks."""
        return attacking_rows(self.threat, self.score.labels, self.codes)

    @cached_property
    def predicted(self) -> np.ndarray:
        """The classes that the real predictor gives the untouched rows."""
        return self.score.predict(self.inputs, self.solver.scores)

    def at_budget(self, budget: float) -> AuditProblem:
        return self if budget == self.threat.budget else replace(self, threat=self.threat.with_budget(budget))


def attacking_rows(threat: Threat, labels: Labels, codes: np.ndarray) -> np.ndarray:
    return np.append(threat.attacking(labels), False)[codes]


def audit_problem(model: Model, inputs: Inputs, y: Any, threat: Threat) -> AuditProblem:
    solver_type(model.score, threat)  # a pair with no proof is refused before any work
    features = model.features
    if threat.uses_positions and isinstance(features, Tabular) and not isinstance(inputs, Matrix):
        given = [name.strip().casefold() for name in inputs.column_names[: len(features.types)]]
        if given != [name.strip().casefold() for name in features.types]:
            raise InputError(
                "The threat picks columns by position, but X has them in another order than the model. Name them "
                "instead."
            )
    codes, unseen = true_codes(model.labels, y)
    if len(codes) != input_count(inputs) or not len(codes):
        raise InputError(f"X has {input_count(inputs)} rows, but y has {len(codes)} labels.")
    return AuditProblem(model, inputs, model.features.encode(inputs), codes, threat, unseen)


def flat_labels(y: Any) -> np.ndarray:
    """The labels as a vector, also if they came as one column."""
    y = np.asarray(y)
    return y[:, 0] if y.shape[1:] == (1,) else y


def true_codes(labels: Labels, y: Any) -> tuple[np.ndarray, dict[Any, int]]:
    """Each row's class, or `len(labels)` if the model has no such class; and the rows of each label that it lacks."""
    if isinstance(y, LabelColumn):
        given, places = y.spellings, y.codes
    else:
        values, places = distinct_labels(flat_labels(y))
        given = values.tolist()
    classes, counts = labels.positions(given), np.bincount(places, minlength=len(given))
    unseen = {given[at]: int(counts[at]) for at in np.flatnonzero((classes < 0) & (counts > 0))}
    return np.where(classes < 0, len(labels), classes).astype(np.int32)[places], unseen


def check_some_known(labels: Labels, unseen: dict[Any, int], rows: int) -> None:
    """A few labels that the model lacks are errors of the model. If it lacks all, they are the wrong labels."""
    if sum(unseen.values()) == rows:
        raise InputError(f"The label {next(iter(unseen))!r} is not one of the classes, nor is any other: {labels}")


def user_problem(model: Any, X: Any, y: Any, threat: Threat) -> AuditProblem:
    """The problem for the arguments of `certify`, `attack` and `audit`."""
    inputs = check_inputs(X)
    if ours := own_model(model):
        return audit_problem(ours, inputs, y, threat)
    from ironsketch.interop.score import foreign_model  # it imports scikit-learn, which the command line never needs

    return audit_problem(foreign_model(model, X, inputs), inputs, y, threat)
