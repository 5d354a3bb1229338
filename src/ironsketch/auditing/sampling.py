"""The rows that an audit's attacks run on."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ironsketch.auditing.problem import AuditProblem
from ironsketch.features.inputs import Inputs, take_inputs
from ironsketch.features.labels import Labels
from ironsketch.model.model import Model
from ironsketch.threats.solver import SAMPLE_ENTRIES
from ironsketch.threats.threat import Threat
from ironsketch.training.reservoir import Reservoir, join_inputs, join_reservoirs

_FEWEST_ROWS = 10  # of a class that is sampled by itself


class Sampler(NamedTuple):
    """Samples the rows that attack apart from the others, so that a rare attacking class is not crowded out."""

    labels: Labels
    threat: Threat
    strata: np.ndarray  # each class's reservoir, and last that of the labels that the model lacks
    reservoirs: tuple[Reservoir, ...]

    def start_at(self, position: int) -> None:
        for reservoir in self.reservoirs:
            reservoir.seen = position

    def offer(self, inputs: Inputs, codes: np.ndarray) -> None:
        strata = self.strata[codes]
        for stratum, reservoir in enumerate(self.reservoirs):
            reservoir.offer(inputs, codes, among=strata == stratum)

    def drawn(self, model: Model) -> tuple[AuditProblem, np.ndarray]:
        """The sampled rows in their order in the data, and their positions there."""
        filled = [reservoir for reservoir in self.reservoirs if len(reservoir.positions())]
        parts, codes = zip(*(reservoir.sample() for reservoir in filled), strict=True)
        positions = np.concatenate([reservoir.positions() for reservoir in filled])
        order = np.argsort(positions)
        inputs = take_inputs(join_inputs(list(parts)), order)
        rows = model.features.encode(inputs)
        return AuditProblem(model, inputs, rows, np.concatenate(codes)[order], self.threat), positions[order]


def strata_of(problem: AuditProblem) -> np.ndarray:
    """By class, 0 if it does not attack and else 1. With no proof, the sample decides, so each gets its own number."""
    attacking = np.append(problem.threat.attacking(problem.score.labels), False)
    return attacking * (attacking.cumsum() if problem.no_proof else 1)


def sampler_for(problem: AuditProblem) -> Sampler:
    """An empty sampler for rows like these."""
    strata, rows = strata_of(problem), problem.solver.sample_rows
    count = int(strata.max())
    attacking = (Reservoir(max(rows // count, min(rows, _FEWEST_ROWS)), SAMPLE_ENTRIES) for _ in range(count))
    return Sampler(problem.score.labels, problem.threat, strata, (Reservoir(rows, SAMPLE_ENTRIES), *attacking))


def join_samplers(samplers: list[Sampler]) -> Sampler:
    alike = zip(*(sampler.reservoirs for sampler in samplers), strict=True)
    return samplers[0]._replace(reservoirs=tuple(join_reservoirs(list(reservoirs)) for reservoirs in alike))
