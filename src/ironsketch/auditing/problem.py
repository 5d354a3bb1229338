"""A model, labelled rows and a threat, brought together."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from ironsketch.auditing.solvers import solver_type
from ironsketch.errors import InputError, UnsupportedError
from ironsketch.features.inputs import Inputs, Matrix, check_inputs, input_count
from ironsketch.features.labelled import check_label_count, true_codes
from ironsketch.features.labels import Labels
from ironsketch.model.linear import LinearScore
from ironsketch.model.model import Model, own_model
from ironsketch.model.opaque import OpaqueModel
from ironsketch.model.score import Score
from ironsketch.readers.rows import Rows
from ironsketch.threats.encoded import Encoded
from ironsketch.threats.search.solver import MOVES
from ironsketch.threats.solver import LinearSolver, Solver
from ironsketch.threats.threat import Threat, check_threat, listed_for


@dataclass(frozen=True, eq=False)
class AuditProblem:
    model: Model
    inputs: Inputs
    known_rows: Rows | None  # the inputs encoded, if they have been
    codes: np.ndarray  # one past the last class for a label that the model does not have
    threat: Threat
    unseen: dict[Any, int] = field(default_factory=dict)  # such labels, and the rows of each

    @property
    def score(self) -> Score:
        return self.model.score

    @cached_property
    def encoded(self) -> Encoded:
        return Encoded(self.model.features, self.inputs, self.known_rows)

    @property
    def rows(self) -> Rows:
        return self.encoded.rows

    @property
    def no_proof(self) -> str | None:
        """Why nothing can be certified; None if something can."""
        return self.solver.no_proof

    @cached_property
    def solver(self) -> Solver[Any, Any]:
        return self._solver_of(self.score)

    @cached_property
    def linear_solver(self) -> LinearSolver[Any]:
        """Moves rows against any linear score, such as an attacker's stand-in for the model."""
        return self.solver.as_linear() or self._solver_of(self.solver.stand_in(self.model.names))

    def _solver_of(self, score: Score) -> Any:
        return solver_type(type(score), self.threat)(score, self.threat, self.encoded, self.codes)

    @cached_property
    def attacking(self) -> np.ndarray:
        """Whether each row attacks."""
        return attacking_rows(self.threat, self.score.labels, self.codes)

    @cached_property
    def predicted(self) -> np.ndarray:
        """The classes that the real predictor gives the untouched rows."""
        return self.score.predict(self.inputs, self.solver.scores)

    def at_budget(self, budget: float) -> AuditProblem:
        return self if budget == self.threat.budget else self.under(self.threat.with_budget(budget))

    def under(self, threat: Threat) -> AuditProblem:
        return replace(self, known_rows=self.rows, threat=threat)


def attacking_rows(threat: Threat, labels: Labels, codes: np.ndarray) -> np.ndarray:
    return np.append(threat.attacking(labels), False)[codes]


def audit_problem(model: Model, inputs: Inputs, y: Any, threat: Threat) -> AuditProblem:
    solver_type(type(model.score), threat)  # a pair with no proof is refused before any work
    features = model.features
    if threat.uses_positions and not isinstance(inputs, Matrix):
        given = [name.strip().casefold() for name in inputs.column_names[: len(features.types)]]
        if given != [name.strip().casefold() for name in features.types]:
            raise InputError(
                "The threat picks columns by position, but X has them in another order than the model. Name them "
                "instead."
            )
    codes, unseen = true_codes(model.labels, y)
    check_label_count(input_count(inputs), codes)
    if not len(codes):
        raise InputError("There are no rows to audit.")
    return AuditProblem(model, inputs, None, codes, threat, unseen)


def user_problem(model: Any, X: Any, y: Any, threat: Threat) -> AuditProblem:
    """The problem for the arguments of `certify`. A pair of model and threat that has no proof is refused."""
    check_threat(threat)
    if ours := own_model(model):
        return audit_problem(ours, check_inputs(X, gaps=ours.features.keeps_gaps), y, threat)
    solver_type(LinearScore, threat)  # no pipeline has a proof that a linear model lacks
    inputs = check_inputs(X, gaps=True)
    from ironsketch.interop.score import foreign_model  # it imports scikit-learn, which the command line never needs

    return audit_problem(foreign_model(model, X, inputs, threat), inputs, y, threat)


def attack_problem(model: Any, X: Any, y: Any, threat: Threat) -> AuditProblem:
    """The problem for the arguments of `attack` and `audit`. Where there is no proof, the model is only queried."""
    try:
        problem = user_problem(model, X, y, threat)
        problem.solver  # noqa: B018  # it may refuse too
        return problem
    except UnsupportedError as refusal:
        if listed_for(threat, MOVES) is None:  # no query can show what other training data would do
            raise
        no_proof = str(refusal)
    try:
        problem = _queried_problem(model, X, y, threat, no_proof)
        problem.solver  # noqa: B018
        return problem
    except UnsupportedError as refusal:  # the first reason is the one that says how to get a proof
        also = "" if str(refusal) == no_proof else f" Nor can it be attacked by queries. {refusal}"
        raise UnsupportedError(no_proof + also) from None


def _queried_problem(model: Any, X: Any, y: Any, threat: Threat, no_proof: str) -> AuditProblem:
    inputs = check_inputs(X, gaps=True)
    if ours := own_model(model):
        return audit_problem(OpaqueModel.hiding(ours, no_proof), inputs, y, threat)
    from ironsketch.interop.opaque import opaque_model

    return audit_problem(opaque_model(model, X, inputs, y, threat, no_proof), inputs, y, threat)
