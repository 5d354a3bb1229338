"""Certificates as counts, which add up over batches."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ironsketch.auditing.certificate import Certificate


class Tally(NamedTuple):
    rows: np.ndarray  # by class
    correct: np.ndarray
    robust: np.ndarray
    budgets: np.ndarray
    curve: np.ndarray  # robust rows, by budget
    exact: bool

    def plus(self, other: Tally | None) -> Tally:
        if other is None:
            return self
        rows, correct, robust = (mine + theirs for mine, theirs in zip(self[:3], other[:3], strict=True))
        return Tally(rows, correct, robust, self.budgets, self.curve + other.curve, self.exact and other.exact)


def tally_of(certificate: Certificate) -> Tally:
    codes, classes, budgets = certificate.codes, len(certificate.labels), certificate.threat.budgets(40)
    rows, correct, robust = (
        np.bincount(chosen, minlength=classes)
        for chosen in (codes, codes[certificate.correct], codes[certificate.robust])
    )
    return Tally(
        rows,
        correct,
        robust,
        budgets,
        np.round(certificate.curve(budgets) * len(codes)).astype(np.int64),
        certificate.exact,
    )
