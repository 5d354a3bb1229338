"""The first pass over all partitions, which finds what they must share."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ironsketch.cluster.partitions import Partition, Partitions
from ironsketch.cluster.tasks import folded, result, task
from ironsketch.errors import InputError
from ironsketch.features.featurizer import FIRST_ROWS, Featurizer, Positional
from ironsketch.features.inputs import Inputs, Matrix, check_inputs, input_count
from ironsketch.features.labels import Labels, distinct_labels
from ironsketch.model.names import Names
from ironsketch.readers.batch import LabelColumn
from ironsketch.training.files import drifted_classes
from ironsketch.training.merging import joined_without_words
from ironsketch.training.naming import name_sample
from ironsketch.training.online import online_featurizer
from ironsketch.training.reservoir import Reservoir, join_inputs, join_reservoirs
from ironsketch.training.settings import OnlineSettings

_STRETCH_ROWS = 8192
_POSITIONS_A_PARTITION = 2**40
_FEWEST_TO_JUDGE = 64  # rows; in a smaller partition, even a single class could be chance


@dataclass(eq=False)
class Survey:
    features: Featurizer
    rows: list[int]  # by partition
    stretches: list[Counter[Any]]  # the labels of each run of consecutive rows
    names: Names  # without words, which are ranked by their weights
    sample: Reservoir  # for the scaler and the words' names

    def labels(self, *, from_files: bool) -> Labels:
        found = list(dict.fromkeys(label for stretch in self.stretches for label in stretch))
        if from_files:
            return Labels.of_spellings(found)
        is_text = any(isinstance(label, str) for label in found)
        return Labels.of_values(distinct_labels(np.array(found, object if is_text else None))[0])

    def counts(self, labels: Labels) -> np.ndarray:
        """The rows by stretch and class."""
        return np.array(
            [np.bincount(labels.codes_of(seen), list(seen.values()), len(labels)) for seen in self.stretches]
        )

    def is_mixed(self, counts: np.ndarray) -> bool:
        """Whether every stretch of rows shows the classes about as the whole data does."""
        overall = counts.sum(axis=0)
        can_judge = np.median([rows for rows in self.rows if rows]) >= _FEWEST_TO_JUDGE
        return bool(can_judge) and not any(drifted_classes(overall, stretch).any() for stretch in counts)


def survey(client: Any, partitions: Partitions, settings: OnlineSettings) -> Survey:
    for part in partitions.parts:
        if features := result(client, task(partial(_first_featurizer, settings), part)):
            work = partial(_survey_partition, features, settings.holds_words())
            return result(client, folded(_joined, [task(work, *entry) for entry in enumerate(partitions.parts)]))
    raise InputError("The data has no rows.")


def _first_featurizer(settings: OnlineSettings, partition: Partition) -> Featurizer | None:
    head: list[Inputs] = []
    for X, _ in partition.batches():
        head.append(check_inputs(X))
        if isinstance(head[0], Matrix) or sum(map(input_count, head)) >= FIRST_ROWS:
            break
    return online_featurizer(settings, join_inputs(head)) if head else None


def _survey_partition(features: Featurizer, holds_words: bool, number: int, partition: Partition) -> Survey:
    sample = name_sample(features, holds_words=holds_words) or Reservoir(2048, 2**21)
    sample.seen = number * _POSITIONS_A_PARTITION
    rows, names, stretches = 0, Names(), defaultdict[int, Counter[Any]](Counter)
    for X, y in partition.batches():
        inputs = check_inputs(X)
        is_alike = features == Positional(inputs.width) if isinstance(inputs, Matrix) else bool(features.types)
        if not is_alike:
            raise InputError(f"{partition} holds another kind or width of rows than the first file.")
        sample.offer(inputs)
        names = names.with_rows(features, inputs)
        # Stretches run on across batches: a batch of long rows has too few to tell one class from chance.
        values, codes = (np.array(y.spellings, object), y.codes) if isinstance(y, LabelColumn) else distinct_labels(y)
        for first in range(-(rows % _STRETCH_ROWS), len(codes), _STRETCH_ROWS):
            present, counts = np.unique(codes[max(first, 0) : first + _STRETCH_ROWS], return_counts=True)
            seen = dict(zip(values[present].tolist(), counts.tolist(), strict=True))
            stretches[(rows + first) // _STRETCH_ROWS].update(seen)
        rows += len(codes)
    return Survey(features, [rows], list(stretches.values()), names, join_reservoirs([sample]))


def _joined(surveys: list[Survey]) -> Survey:
    return Survey(
        surveys[0].features,
        [rows for part in surveys for rows in part.rows],
        [stretch for part in surveys for stretch in part.stretches],
        joined_without_words([part.names for part in surveys]),
        join_reservoirs([part.sample for part in surveys]),
    )
