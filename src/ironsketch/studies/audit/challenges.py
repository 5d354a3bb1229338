"""Every adversary that applies, run against a sample of rows."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ironsketch.auditing.adversaries import Adversary, LearnerTransfer, MeanTransfer, SketchTransfer, Strategy, WhiteBox
from ironsketch.auditing.attacks import replay
from ironsketch.auditing.certificate import flipping_budgets
from ironsketch.auditing.detection import Group
from ironsketch.auditing.label_query import LabelQuery
from ironsketch.auditing.problem import AuditProblem
from ironsketch.auditing.score_query import ScoreQuery
from ironsketch.errors import UnsupportedError
from ironsketch.features.inputs import take_inputs
from ironsketch.features.matrices import take

_ENSEMBLE = 10
_BOTH = "white-box, then score-query"
_LEAST_GAP = 0.01  # of the attacking rows
_SEARCHED_ENTRIES = 2**12
_SEEN_ROWS = 500  # from which the search takes its words and values


class Line(NamedTuple):
    budgets: list[float]
    recall: dict[str, list[float | None]]  # by group


class RecallCurves(NamedTuple):
    """Recall over budgets, on the sample."""

    unit: str
    budget: float  # the threat's own
    certified: Line | None  # None if there is no proof
    attacks: dict[str, Line]


class Challenges:
    def __init__(self, sample: AuditProblem, train: tuple[Any, Any] | None, *, exact: bool) -> None:
        leader = ScoreQuery() if sample.no_proof else WhiteBox()
        self.leader = leader.name  # the adversary whose moves a report shows
        adversaries: dict[str, Adversary] = {leader.name: leader, "label-query": LabelQuery()}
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
                if name == self.leader:
                    raise
                continue
            self.knows[name] = adversary.knows + f"; it averages {_ENSEMBLE} sketches" * name.endswith("ensemble")
        self.queries = {name: strategy.queries for name, strategy in self.strategies.items()}
        if not exact and not sample.no_proof:
            with suppress(UnsupportedError):
                self._search_the_gap()

    def _search_the_gap(self) -> None:
        """Search some of the rows that are neither certified nor flipped, if they are more than a few."""
        sample, budget = self.sample, self.sample.threat.budget
        left = self.survivors(self.leader, budget).copy()
        undecided = np.flatnonzero(left & ~self.kept & sample.attacking)
        if len(undecided) <= _LEAST_GAP * sample.attacking.sum():
            return
        undecided = undecided[: np.clip(_SEARCHED_ENTRIES * len(left) // (sample.rows.values.size + 1), 10, 100)]
        rows = np.union1d(undecided, np.arange(min(_SEEN_ROWS, len(left))))
        inputs = take_inputs(sample.inputs, rows)
        part = replace(sample, inputs=inputs, known_rows=take(sample.rows, rows), codes=sample.codes[rows])
        moved, self.queries[_BOTH] = ScoreQuery().search(part, np.isin(rows, undecided))
        left[rows] &= sample.score.predict(moved) == part.codes
        self._survivors[_BOTH, budget] = left
        self.knows[_BOTH] = (
            f"the whole model; it searches {len(undecided)} rows that were neither flipped nor certified"
        )

    @cached_property
    def radius(self) -> np.ndarray:
        """Each row's certified radius."""
        return flipping_budgets(self.sample)[0]

    @cached_property
    def kept(self) -> np.ndarray:
        """Whether each row is certified or, with no proof, is right before and after every attack."""
        budget = self.sample.threat.budget
        if not self.sample.no_proof:
            return self.radius > budget
        survivors = [self.survivors(name, budget) for name in self.strategies]
        return np.all([self.sample.predicted == self.sample.codes, *survivors], axis=0)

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
        attacks = {name: line(coarse, self._along(name, coarse)) for name in self.strategies}
        certified = None if self.sample.no_proof else line(fine, [self.radius > budget for budget in fine])
        return RecallCurves(threat.unit, threat.budget, certified, attacks)

    def _along(self, name: str, budgets: list[float]) -> list[np.ndarray]:
        """The survivors at rising budgets. A search may miss, with a larger budget, a move that it has found."""
        right = [self.survivors(name, budget) for budget in budgets]
        for at in range(1, len(budgets)) if name == ScoreQuery.name else ():
            right[at] = right[at] & (right[at - 1] | (budgets[at] <= self.sample.threat.budget))
        return right
