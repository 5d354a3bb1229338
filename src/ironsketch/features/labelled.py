"""Rows with their classes, and labels that a model may never have seen."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ironsketch.errors import InputError
from ironsketch.features.inputs import Inputs, input_count, take_inputs
from ironsketch.features.labels import Labels, distinct_labels
from ironsketch.readers.batch import LabelColumn


@dataclass(frozen=True, eq=False)
class LabelledRows:
    inputs: Inputs
    labels: Labels
    codes: np.ndarray  # each row's class
    weights: np.ndarray | None = None  # None if all are 1
    unseen: tuple[str, ...] = ()  # in test rows, labels that are no class; they are numbered after the classes

    def __post_init__(self) -> None:
        check_label_count(input_count(self.inputs), self.codes)

    @property
    def y(self) -> LabelColumn:
        return LabelColumn(self.codes, [*self.labels.spellings, *self.unseen])

    def take(self, rows: np.ndarray) -> LabelledRows:
        weights = None if self.weights is None else self.weights[rows]
        return LabelledRows(take_inputs(self.inputs, rows), self.labels, self.codes[rows], weights, self.unseen)


def check_label_count(rows: int, codes: np.ndarray, suffix: str = "") -> None:
    if len(codes) != rows:
        raise InputError(f"X{suffix} has {rows} rows, but y{suffix} has {len(codes)} labels.")


def given_labels(y: Any) -> tuple[list[Any], np.ndarray]:
    """The distinct labels of a file, a vector or one column, and each row's position among them."""
    if isinstance(y, LabelColumn):
        return y.spellings, y.codes
    y = np.asarray(y)
    values, places = distinct_labels(y[:, 0] if y.shape[1:] == (1,) else y)
    return values.tolist(), places


def extended_codes(labels: Labels, y: Any) -> tuple[np.ndarray, list[Any]]:
    """Each row's class, and the labels that are no class. Those are numbered after the classes."""
    given, places = given_labels(y)
    codes = labels.positions(given)
    unseen = np.flatnonzero(codes < 0)
    codes[unseen] = len(labels) + np.arange(len(unseen))
    return codes[places], [given[at] for at in unseen]


def rows_for_testing(inputs: Inputs, labels: Labels, y: Any) -> LabelledRows:
    """Rows to measure a model on, which may have some labels that training never saw."""
    codes, unseen = extended_codes(labels, y)
    check_some_known(labels, true_codes(labels, y)[1], len(codes))
    return LabelledRows(inputs, labels, codes, unseen=tuple(map(str, unseen)))


def true_codes(labels: Labels, y: Any) -> tuple[np.ndarray, dict[Any, int]]:
    """Each row's class, or `len(labels)` if the model has no such class; and the rows of each label that it lacks."""
    codes, unseen = extended_codes(labels, y)
    counts = zip(unseen, np.bincount(codes)[len(labels) :].tolist(), strict=False)
    return np.minimum(codes, len(labels)), {label: rows for label, rows in counts if rows}


def check_some_known(labels: Labels, unseen: dict[Any, int], rows: int) -> None:
    """A few labels that the model lacks are errors of the model. If it lacks all, they are the wrong labels."""
    if sum(unseen.values()) == rows:
        raise InputError(f"The label {next(iter(unseen))!r} is not one of the classes, nor is any other: {labels}")
