"""The rows that an audit's attacks run on."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ironsketch.auditing.problem import AuditProblem, attacking_rows
from ironsketch.features.inputs import Inputs, take_inputs
from ironsketch.features.labels import Labels
from ironsketch.model.model import Model
from ironsketch.threats.solver import SAMPLE_ENTRIES
from ironsketch.threats.threat import Threat
from ironsketch.training.reservoir import Reservoir, join_inputs, join_reservoirs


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

    def drawn(self, model: Model) -> tuple[AuditProblem, np.ndarray]:
        """The sampled rows in their order in the data, and their positions there."""
        filled = [reservoir for reservoir in self.reservoirs if len(reservoir.positions())]
        parts, codes = zip(*(reservoir.sample() for reservoir in filled), strict=True)
        positions = np.concatenate([reservoir.positions() for reservoir in filled])
        order = np.argsort(positions)
        inputs = take_inputs(join_inputs(list(parts)), order)
        rows = model.features.encode(inputs)
        return AuditProblem(model, inputs, rows, np.concatenate(codes)[order], self.threat), positions[order]


def sampler_for(problem: AuditProblem) -> Sampler:
    """An empty sampler for rows like these."""
    reservoirs = tuple(Reservoir(problem.solver.sample_rows, SAMPLE_ENTRIES) for _ in range(2))
    return Sampler(problem.score.labels, problem.threat, reservoirs)


def join_samplers(samplers: list[Sampler]) -> Sampler:
    alike = zip(*(sampler.reservoirs for sampler in samplers), strict=True)
    return samplers[0]._replace(reservoirs=tuple(join_reservoirs(list(reservoirs)) for reservoirs in alike))
