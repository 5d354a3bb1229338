"""Every adversary that applies, run against a sample of rows."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ironsketch.auditing.adversaries import Adversary, LearnerTransfer, MeanTransfer, SketchTransfer, Strategy, WhiteBox
from ironsketch.auditing.attacks import replay
from ironsketch.auditing.certificate import flipping_budgets
from ironsketch.auditing.detection import Group
from ironsketch.auditing.label_query import LabelQuery
from ironsketch.auditing.problem import AuditProblem
from ironsketch.errors import UnsupportedError

_ENSEMBLE = 10


class Line(NamedTuple):
    budgets: list[float]
    recall: dict[str, list[float | None]]  # by group


class RecallCurves(NamedTuple):
    """Recall over budgets, on the sample."""

    unit: str
    budget: float  # the threat's own
    certified: Line
    attacks: dict[str, Line]


class Challenges:
    def __init__(self, sample: AuditProblem, train: tuple[Any, Any] | None) -> None:
        adversaries: dict[str, Adversary] = {"white-box": WhiteBox(), "label-query": LabelQuery()}
        if train is not None:
            adversaries |= {
                "grey-box": SketchTransfer(*train),
                "grey-box-ensemble": SketchTransfer(*train, n_surrogates=_ENSEMBLE),
                "black-box": LearnerTransfer(*train),
                "class-means": MeanTransfer(*train),
            }
        self.sample = sample
        self.strategies: dict[str, Strategy] = {}
        self.knows: dict[str, str] = {}
        self._survivors: dict[tuple[str, float], np.ndarray] = {}
        for name, adversary in adversaries.items():
            try:
                self.strategies[name] = adversary.strategy(sample)
            except UnsupportedError:
                continue
            self.knows[name] = adversary.knows + f"; it averages {_ENSEMBLE} sketches" * name.endswith("ensemble")

    @cached_property
    def radius(self) -> np.ndarray:
        """Each row's certified radius."""
        return flipping_budgets(self.sample)[0]

    def survivors(self, name: str, budget: float) -> np.ndarray:
        """Whether each row is still classified rightly after an adversary's attack."""
        if (name, budget) not in self._survivors:
            predicted = replay(self.sample.at_budget(budget), self.strategies[name])[1]
            self._survivors[name, budget] = predicted == self.sample.codes
        return self._survivors[name, budget]

    def curves(self, groups: Sequence[Group], certified_at: np.ndarray, *, steps: int) -> RecallCurves:
        threat, codes = self.sample.threat, self.sample.codes

        def line(budgets: list[float], right: list[np.ndarray]) -> Line:
            return Line(budgets, {one.name: [one.recall_among(codes, rows) for rows in right] for one in groups})

        fine, coarse = certified_at.tolist(), threat.budgets(steps).tolist()
        attacks = {name: line(coarse, [self.survivors(name, budget) for budget in coarse]) for name in self.strategies}
        return RecallCurves(threat.unit, threat.budget, line(fine, [self.radius > budget for budget in fine]), attacks)
