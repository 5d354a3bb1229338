"""A model, labelled rows and a threat, brought together. The one place that says which of them go together."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ironsketch.errors import InputError, UnsupportedError
from ironsketch.features.featurizer import Tabular
from ironsketch.features.inputs import Inputs, Matrix, check_inputs, input_count
from ironsketch.features.labels import Labels, distinct_labels
from ironsketch.model.linear import LinearScore, decide
from ironsketch.model.model import Model, Score, own_model
from ironsketch.model.rbf import RBFScore
from ironsketch.readers.batch import LabelColumn
from ironsketch.readers.rows import Rows
from ironsketch.threats.columns.threat import Columns
from ironsketch.threats.norms.threat import L2, Linf, Norm
from ironsketch.threats.text.words import Words
from ironsketch.threats.threat import Solver, Threat

# For each score: the threats that it is certified against, and why no others.
THREATS_OF: dict[type, tuple[tuple[type[Threat], ...], str]] = {
    LinearScore: ((Norm, Columns, Words), "a threat is Linf, L2, L1, L0, Columns or Words"),
    RBFScore: ((L2, Linf), "a spectral or prototype classifier has a proof for L2 and Linf only"),
}


class Target(NamedTuple):
    score: Score
    model: Model | None  # None for scikit-learn's


@dataclass(frozen=True, eq=False)
class AuditProblem:
    target: Target
    inputs: Inputs
    rows: Rows
    codes: np.ndarray  # one past the last class for a label that the model does not have
    threat: Threat
    unseen: dict[Any, int] = field(default_factory=dict)  # such labels, and the rows of each

    @property
    def score(self) -> Score:
        return self.target.score

    @cached_property
    def solver(self) -> Solver:
        return self.threat.solver(self.score, self.inputs, self.rows)

    @cached_property
    def attacking(self) -> np.ndarray:
        """Whether each row attacks."""
        return attacking_rows(self.threat, self.score.labels, self.codes)

    @cached_property
    def values(self) -> np.ndarray:
        """The scores of the untouched rows."""
        return self.score.values(self.rows)

    @cached_property
    def predicted(self) -> np.ndarray:
        """The classes that the real predictor gives the untouched rows."""
        return decide(self.values) if self.target.model else self.score.predict(self.inputs)

    def at_budget(self, budget: float) -> AuditProblem:
        return self if budget == self.threat.budget else replace(self, threat=self.threat.with_budget(budget))


def attacking_rows(threat: Threat, labels: Labels, codes: np.ndarray) -> np.ndarray:
    return np.append(threat.attacking(labels), False)[codes]


def check_threat(score: Score, threat: Threat) -> None:
    threats, reason = next(entry for kind, entry in THREATS_OF.items() if isinstance(score, kind))
    if not isinstance(threat, threats):
        raise UnsupportedError(f"This model cannot be audited under {type(threat).__name__}: {reason}.")
    if isinstance(score, RBFScore) and isinstance(threat, Norm) and threat.step:
        raise UnsupportedError("A spectral or prototype classifier has no proof for moves on a grid; leave out step.")


def audit_problem(target: Target, inputs: Inputs, y: Any, threat: Threat) -> AuditProblem:
    check_threat(target.score, threat)
    features = target.score.features
    if threat.uses_positions and isinstance(features, Tabular) and not isinstance(inputs, Matrix):
        given = [name.strip().casefold() for name in inputs.column_names[: len(features.types)]]
        if given != [name.strip().casefold() for name in features.types]:
            raise InputError(
                "The threat picks columns by position, but X has them in another order than the model. Name them "
                "instead."
            )
    codes, unseen = true_codes(target.score.labels, y)
    if len(codes) != input_count(inputs) or not len(codes):
        raise InputError(f"X has {input_count(inputs)} rows, but y has {len(codes)} labels.")
    return AuditProblem(target, inputs, target.score.features.encode(inputs), codes, threat, unseen)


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
        return audit_problem(Target(ours.score, ours), inputs, y, threat)
    from ironsketch.interop.score import foreign_score  # it imports scikit-learn, which the command line never needs

    return audit_problem(Target(foreign_score(model, X, inputs), None), inputs, y, threat)
