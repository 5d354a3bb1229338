"""Certificates as counts, which add up over batches."""

from __future__ import annotations

from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from ironsketch.auditing.certificate import Certificate, certify_problem
from ironsketch.auditing.problem import AuditProblem


class CertifiedCounts(NamedTuple):
    confusion: np.ndarray  # untouched rows, by true and predicted class
    robust: np.ndarray  # by class
    budgets: np.ndarray
    curve: np.ndarray  # robust rows, by class and budget
    exact: bool
    unseen: Counter[Any]  # the rows of each label that the model does not have

    @property
    def rows(self) -> np.ndarray:
        return self.confusion.sum(axis=1)

    @property
    def correct(self) -> np.ndarray:
        return self.confusion.diagonal()

    @property
    def total(self) -> int:
        return int(self.confusion.sum()) + self.unseen.total()

    def plus(self, other: CertifiedCounts | None) -> CertifiedCounts:
        if other is None:
            return self
        return CertifiedCounts(
            self.confusion + other.confusion,
            self.robust + other.robust,
            self.budgets,
            self.curve + other.curve,
            self.exact and other.exact,
            other.unseen + self.unseen,
        )


def tally_of(problem: AuditProblem, certificate: Certificate | None = None) -> CertifiedCounts:
    """With no proof, no row is robust."""
    if problem.no_proof:
        radius, exact = np.zeros(len(problem.codes)), False
    else:
        certificate = certificate or certify_problem(problem)
        radius, exact = certificate.radius, certificate.exact
    classes, budgets = len(problem.score.labels), problem.threat.budgets(40)

    def by_class(columns: np.ndarray, width: int) -> np.ndarray:
        cells = np.bincount(problem.codes.astype(np.int64) * width + columns, minlength=(classes + 1) * width)
        return cells.reshape(-1, width)[:classes]

    withstood = by_class(np.searchsorted(budgets, radius), len(budgets) + 1)  # how many of the budgets
    return CertifiedCounts(
        by_class(problem.predicted, classes),
        by_class(radius > problem.threat.budget, 2)[:, 1],
        budgets,
        withstood[:, :0:-1].cumsum(axis=1)[:, ::-1],
        exact,
        Counter(problem.unseen),
    )
