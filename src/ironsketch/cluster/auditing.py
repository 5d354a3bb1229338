"""Certifying and sampling partitions, with the result of one serial pass."""

from __future__ import annotations

import copy
import itertools
from typing import Any, NamedTuple

from ironsketch.auditing.problem import attack_problem
from ironsketch.auditing.sampling import Sampler, join_samplers, sampler_for
from ironsketch.auditing.tally import CertifiedCounts, tally_of
from ironsketch.cluster.partitions import Partition, Partitions
from ironsketch.cluster.tasks import folded, result, results, shared, task
from ironsketch.errors import InputError
from ironsketch.features.inputs import check_inputs
from ironsketch.features.labelled import true_codes
from ironsketch.model.model import Model
from ironsketch.threats.threat import Threat


class _Job(NamedTuple):
    model: Any
    threat: Threat


def certify_partitions(
    client: Any, model: Any, partitions: Partitions, threat: Threat
) -> tuple[CertifiedCounts, Model, Sampler]:
    """The tally of all rows, and the sample that a serial audit would draw."""
    job = shared(_Job(model, threat))
    tallies = results(client, [task(_tally, job, part) for part in partitions.parts])
    total, parts, sizes = None, [], []
    for part, tally in zip(partitions.parts, tallies, strict=True):
        if tally:
            total = tally.plus(total)
            parts.append(part)
            sizes.append(tally.total)
    if total is None:
        raise InputError("The data has no rows.")

    # Rows are sampled by their position in the whole data, which only the first pass could tell.
    audited, blank = result(client, task(_first_look, job, parts[0]))
    empty, starts = shared(blank), itertools.accumulate(sizes, initial=0)
    samples = [task(_sample, empty, part, start) for part, start in zip(parts, starts, strict=False)]
    return total, audited, result(client, folded(join_samplers, samples))


def _tally(job: _Job, partition: Partition) -> CertifiedCounts | None:
    tally = None
    for X, y in partition.batches():
        tally = tally_of(attack_problem(job.model, X, y, job.threat)).plus(tally)
    return tally


def _first_look(job: _Job, partition: Partition) -> tuple[Model, Sampler]:
    problem = attack_problem(job.model, *next(partition.batches()), job.threat)
    return problem.model, sampler_for(problem)


def _sample(blank: Sampler, partition: Partition, start: int) -> Sampler:
    sampler = copy.deepcopy(blank)  # a worker gives the same object to each of its tasks
    sampler.start_at(start)
    for X, y in partition.batches():
        sampler.offer(check_inputs(X, gaps=True), true_codes(sampler.labels, y)[0])
    return join_samplers([sampler])
