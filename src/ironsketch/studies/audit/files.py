"""Auditing a model on files, here or on a cluster."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from ironsketch.auditing.problem import AuditProblem, attack_problem
from ironsketch.cluster.partitions import file_partitions
from ironsketch.errors import InputError
from ironsketch.interop.files import read_labelled
from ironsketch.model.model import own_model
from ironsketch.readers.dataset import Dataset
from ironsketch.readers.options import ReadOptions
from ironsketch.studies.audit.result import Audit, audit, audit_batches, audit_partitions
from ironsketch.threads import read_ahead
from ironsketch.threats.threat import Threat
from ironsketch.training.sample import read_sample


def columns_of(paths: list[Path], reading: ReadOptions) -> tuple[str, ...]:
    """The columns that training would read from such files. A pipe's cannot be known once it is read."""
    layout = Dataset(paths[:1], reading).layout if paths[0].is_file() else None
    return tuple(layout.inputs) if layout and layout.header else ()


def audit_files(
    classifier: Any,
    paths: list[Path],
    reading: ReadOptions,
    threat: Threat,
    *,
    train: Path | None,
    client: Any,
    on_rows: Callable[[int], None],
) -> Audit:
    if (model := own_model(classifier)) is None:
        if client is not None:
            raise InputError("A scikit-learn model's files are read into memory here; leave --scheduler out.")
        pair = read_labelled(classifier, [train], reading) if train else None
        return audit(classifier, *read_labelled(classifier, paths, reading, on_rows), threat, train=pair)
    reading = replace(reading, layout=model.file_layout, training=False)
    known = read_sample(Dataset([train], reading)) if train else None
    training = (known.inputs, known.y) if known else None
    if client is not None:
        return audit_partitions(client, model, file_partitions(paths, reading), threat, training)

    def problems() -> Iterator[AuditProblem]:
        for batch in read_ahead(Dataset(paths, reading).batches()):
            yield (problem := attack_problem(model, batch.X, batch.labels, threat))
            on_rows(len(problem.codes))

    return audit_batches(problems(), training)
