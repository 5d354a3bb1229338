"""Evaluating a classifier on files."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from ironsketch.evaluation.answers import evaluate, evaluate_batches
from ironsketch.evaluation.result import Evaluation
from ironsketch.interop.files import read_labelled
from ironsketch.model.model import own_model
from ironsketch.readers.batch import Batch
from ironsketch.readers.dataset import Dataset
from ironsketch.readers.options import ReadOptions
from ironsketch.threads import read_ahead


def evaluate_files(
    classifier: Any, paths: list[Path], reading: ReadOptions, positive: Any, *, on_rows: Callable[[int], None]
) -> Evaluation:
    if (model := own_model(classifier)) is None:
        return evaluate(classifier, *read_labelled(classifier, paths, reading, on_rows), positive)

    def batches() -> Iterator[Batch]:
        for batch in read_ahead(Dataset(paths, replace(reading, layout=model.file_layout, training=False)).batches()):
            yield batch
            on_rows(len(batch.labels.codes) if batch.labels else 0)

    return evaluate_batches(model, batches(), positive)
