"""Certifying and sampling partitions, with the result of one serial pass."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

from ironsketch.auditing.certificate import certify_scene
from ironsketch.auditing.scene import Scene, Target, user_scene
from ironsketch.auditing.tally import Tally, tally_of
from ironsketch.cluster.partitions import Partition, Partitions
from ironsketch.cluster.tasks import folded, result, results, shared, task
from ironsketch.errors import InputError
from ironsketch.features.inputs import check_inputs
from ironsketch.features.labels import Labels
from ironsketch.threats.threat import Threat
from ironsketch.training.reservoir import Reservoir, join_reservoirs


class _Job(NamedTuple):
    model: Any
    threat: Threat
    reservoir_for: Callable[[Scene], Reservoir]


def certify_partitions(
    client: Any, model: Any, partitions: Partitions, threat: Threat, reservoir_for: Callable[[Scene], Reservoir]
) -> tuple[Tally, Scene]:
    """The tally of all rows, and a scene of the sample that a serial audit would draw."""
    job = shared(_Job(model, threat, reservoir_for))
    tallies = results(client, [task(_tally, job, part) for part in partitions.parts])
    total, parts, sizes = None, [], []
    for part, tally in zip(partitions.parts, tallies, strict=True):
        if tally:
            total = tally.plus(total)
            parts.append(part)
            sizes.append(int(tally.rows.sum()))
    if total is None:
        raise InputError("The data has no rows.")

    # Rows are sampled by their position in the whole data, which only the first pass could tell.
    target, empty = result(client, task(_first_look, job, parts[0]))
    labels, blank = shared(target.score.labels), shared(empty)
    starts = itertools.accumulate(sizes, initial=0)
    samples = [task(_sample, labels, blank, part, start) for part, start in zip(parts, starts, strict=False)]
    inputs, codes = result(client, folded(join_reservoirs, samples)).sample()
    return total, Scene(target, inputs, target.score.features.encode(inputs), codes, threat)


def _tally(job: _Job, partition: Partition) -> Tally | None:
    tally = None
    for X, y in partition.batches():
        tally = tally_of(certify_scene(user_scene(job.model, X, y, job.threat))).plus(tally)
    return tally


def _first_look(job: _Job, partition: Partition) -> tuple[Target, Reservoir]:
    scene = user_scene(job.model, *next(partition.batches()), job.threat)
    return scene.target, job.reservoir_for(scene)


def _sample(labels: Labels, blank: Reservoir, partition: Partition, start: int) -> Reservoir:
    reservoir = copy.deepcopy(blank)  # a worker gives the same object to each of its tasks
    reservoir.seen = start
    for X, y in partition.batches():
        reservoir.offer(check_inputs(X), labels.codes(y))
    return join_reservoirs([reservoir])
