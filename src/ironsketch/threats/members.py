"""An ensemble under a threat at prediction time: the vote holds while enough members do."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from ironsketch.features.index import select_features
from ironsketch.features.inputs import Inputs
from ironsketch.features.matrices import to_dense
from ironsketch.model.linear import LinearScore
from ironsketch.model.members import EnsembleScore, filled
from ironsketch.model.score import decide
from ironsketch.threats.encoded import Encoded
from ironsketch.threats.solver import LinearSolver, Plan, Solver
from ironsketch.threats.threat import Threat


class MemberSolver(Solver[EnsembleScore, Threat]):
    """It lets each member be attacked by itself, so its radii are lower bounds. Attacks aim at the members' mean."""

    def __init__(self, linear_solver: Callable[..., Any], *problem: Any) -> None:
        super().__init__(*problem)
        self._linear_solver = linear_solver
        self._of_mean  # noqa: B018  # it refuses what a member's solver would

    @property
    def exact(self) -> bool:
        return False

    def radii(self, chosen: np.ndarray) -> np.ndarray:
        count, codes = self.score.voter_count, self.codes[chosen]
        radii = np.sort([self._member_radii(number, chosen) for number in range(count)], axis=0)[::-1]
        needed = count // 2 + 1 - ((count % 2 == 0) & (codes == 0))  # the first class wins a tie
        return np.where(self._moves_from_a_fill()[chosen], 0.0, radii[needed - 1, np.arange(len(codes))])

    def _moves_from_a_fill(self) -> np.ndarray:
        """Such a row has no proof: each member fills its gap differently, so no number is near all their fills."""
        if not (self.threat.moves_from_fills and self.features.keeps_gaps):
            return np.zeros(len(self.codes), bool)
        ids = self.features.number_ids(list(self.threat.free_columns(self.features) or ()))
        return np.isnan(to_dense(select_features(self.rows, ids), len(ids))).any(axis=1)

    def _member_radii(self, number: int, chosen: np.ndarray) -> np.ndarray:
        solver = self._solver_of(self.score.member(number), self.score.members.fills[number])
        radii, right = np.zeros(len(chosen)), chosen & (decide(solver.scores) == self.codes)
        radii[right] = solver.radii(right)
        return radii[chosen]

    def plans(self, chosen: np.ndarray) -> list[Plan]:
        return self._of_mean.plans(chosen)

    def worst_case(self, chosen: np.ndarray) -> Inputs:
        return self._of_mean.worst_case(chosen)

    def distances(self, attacked: Inputs) -> np.ndarray | None:
        return self._of_mean.distances(attacked)

    def as_linear(self) -> LinearSolver[Any]:
        return self._of_mean

    @cached_property
    def _of_mean(self) -> LinearSolver[Any]:
        fills = np.median(self.score.members.fills, axis=0)
        return self._solver_of(self.score.linear(self.score.members.mean, fills), fills)

    def _solver_of(self, score: LinearScore, fills: np.ndarray) -> LinearSolver[Any]:
        encoded = Encoded(score.features, self.inputs, filled(self.rows, fills))
        return self._linear_solver(score, self.threat, encoded, self.codes)
