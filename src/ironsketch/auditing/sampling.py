"""The rows that an audit's attacks run on."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ironsketch.auditing.problem import AuditProblem, Target, attacking_rows
from ironsketch.features.inputs import Inputs, take_inputs
from ironsketch.features.labels import Labels
from ironsketch.model.rbf import RBFScore
from ironsketch.threats.norms.solver import NormSolver
from ironsketch.threats.threat import Threat
from ironsketch.training.reservoir import Reservoir, join_inputs, join_reservoirs

SAMPLE_ROWS = 2500
_RBF_SAMPLE_ROWS = 500  # its attack is a search
_SAMPLE_ENTRIES = 2**22


class Sampler(NamedTuple):
    """Samples the rows that attack apart from the others, so that a rare attacking class is not crowded out."""

    labels: Labels
    threat: Threat
    reservoirs: tuple[Reservoir, ...]  # of the attacking rows, and of the others

    def start_at(self, position: int) -> None:
        for reservoir in self.reservoirs:
            reservoir.seen = position

    def offer(self, inputs: Inputs, codes: np.ndarray) -> None:
        attacking = attacking_rows(self.threat, self.labels, codes)
        for reservoir, among in zip(self.reservoirs, (attacking, ~attacking), strict=True):
            reservoir.offer(inputs, codes, among=among)

    def drawn(self, target: Target) -> tuple[AuditProblem, np.ndarray]:
        """The sampled rows in their order in the data, and their positions there."""
        filled = [reservoir for reservoir in self.reservoirs if len(reservoir.positions())]
        parts, codes = zip(*(reservoir.sample() for reservoir in filled), strict=True)
        positions = np.concatenate([reservoir.positions() for reservoir in filled])
        order = np.argsort(positions)
        inputs = take_inputs(join_inputs(list(parts)), order)
        rows = target.score.features.encode(inputs)
        return AuditProblem(target, inputs, rows, np.concatenate(codes)[order], self.threat), positions[order]


def sampler_for(problem: AuditProblem) -> Sampler:
    """An empty sampler for rows like these."""
    reservoirs = tuple(Reservoir(_most_rows(problem), _SAMPLE_ENTRIES) for _ in range(2))
    return Sampler(problem.score.labels, problem.threat, reservoirs)


def join_samplers(samplers: list[Sampler]) -> Sampler:
    alike = zip(*(sampler.reservoirs for sampler in samplers), strict=True)
    return samplers[0]._replace(reservoirs=tuple(join_reservoirs(list(reservoirs)) for reservoirs in alike))


def _most_rows(problem: AuditProblem) -> int:
    if isinstance(problem.score, RBFScore):
        return _RBF_SAMPLE_ROWS
    # An attack on sparse rows may fill in every feature.
    width = (
        len(problem.solver.region.ids) if isinstance(problem.solver, NormSolver) and problem.solver.fills_rows else 1
    )
    return min(SAMPLE_ROWS, max(_SAMPLE_ENTRIES // max(width, 1), 10))
