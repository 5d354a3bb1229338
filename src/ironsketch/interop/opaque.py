"""Any object with `predict`, asked about rows of the kind that its user gave."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from ironsketch.errors import DataWarning, InputError
from ironsketch.features.featurizer import FIRST_ROWS, Featurizer, Positional, Tabular
from ironsketch.features.fitting import reads_as_text
from ironsketch.features.inputs import Inputs, Matrix, input_count, matrix_table, restore_kind, take_inputs
from ironsketch.features.labelled import given_labels
from ironsketch.features.labels import Labels, distinct_labels, meaning
from ironsketch.features.readings import Reading, Text
from ironsketch.features.spans import Word
from ironsketch.model.names import Names
from ironsketch.model.opaque import OpaqueModel
from ironsketch.readers.batch import ColumnType
from ironsketch.readers.frames import declared_type
from ironsketch.threats.columns.threat import Columns
from ironsketch.threats.text.threat import TextThreat
from ironsketch.threats.threat import Threat

_SCORING = ("decision_function", "predict_proba")  # in order of merit: a probability rounds to 0 or 1
_LEAST_PROBABILITY = 1e-30
_CHECKED_ROWS = 512


@dataclass(frozen=True, eq=False)
class Estimator:
    estimator: Any
    like: Any  # an example of the kind of input that it takes
    labels: Labels
    scoring: str = "predict"  # the method that gives its scores

    def predict(self, inputs: Inputs) -> np.ndarray:
        return self.labels.codes(_call(self.estimator, "predict", inputs, self.like).ravel())

    def of_inputs(self, inputs: Inputs) -> np.ndarray:
        if self.scoring == "predict":
            scores = (self.predict(inputs)[:, None] == np.arange(len(self.labels))).astype(float)
        else:
            scores = (
                _call(self.estimator, self.scoring, inputs, self.like).astype(float).reshape(input_count(inputs), -1)
            )
        if self.scoring == "predict_proba":
            scores = np.log(
                np.maximum(np.c_[1 - scores, scores] if scores.shape[1] == 1 else scores, _LEAST_PROBABILITY)
            )
        scores = np.nan_to_num(scores, posinf=1e100, neginf=-1e100)
        return np.diff(scores) if scores.shape[1] == len(self.labels) == 2 else scores

    def agrees(self, inputs: Inputs, predicted: np.ndarray) -> bool:
        """Whether there is a score for each class, and it is higher where that class is predicted."""
        scores = self.of_inputs(inputs)
        if scores.shape[1] != self.labels.outputs:
            return False
        scores = np.c_[-scores, scores] if scores.shape[1] == 1 else scores
        leads, codes = scores - scores.mean(axis=1, keepdims=True), np.unique(predicted)
        return len(codes) < 2 or all(leads[predicted == c, c].mean() > leads[predicted != c, c].mean() for c in codes)


def opaque_model(estimator: Any, X: Any, inputs: Inputs, y: Any, threat: Threat, no_proof: str) -> OpaqueModel:
    name = type(estimator).__name__
    if not callable(getattr(estimator, "predict", None)):
        raise InputError(f"A model is one of ours or a fitted classifier with `predict`, and this {name} has none.")
    labels, some = _labels(estimator, X, inputs, y), take_inputs(inputs, slice(0, _CHECKED_ROWS))
    answers = Estimator(estimator, X, labels)
    predicted = answers.predict(some)
    scorers = [replace(answers, scoring=method) for method in _SCORING if hasattr(estimator, method)]
    answers = next((scorer for scorer in scorers if scorer.agrees(some, predicted)), answers)
    if scorers and answers.scoring == "predict":
        warnings.warn(
            f"This {name}'s scores do not match the classes {labels}, in that order, so attacks see only its labels "
            "and will find less. Give it `classes_`, in the order of its scores.",
            DataWarning,
            stacklevel=2,
        )
    features = _features(inputs, threat)
    names = Names(categories={column: _categories(features, inputs, column, threat) for column in features.categories})
    return OpaqueModel("opaque", features, labels, estimator, {}, names, answers=answers, no_proof=no_proof, title=name)


def _call(estimator: Any, method: str, inputs: Inputs, like: Any) -> np.ndarray:
    if isinstance(inputs, Matrix):
        inputs = copy.deepcopy(inputs)  # a step with copy=False would overwrite the rows
    X = restore_kind(inputs, like)
    try:
        answers = np.asarray(getattr(estimator, method)(X))
    except Exception as error:
        raise InputError(
            f"This {type(estimator).__name__}'s {method} failed on these rows, or on a change that the threat allows: "
            f"{error}"
        ) from error
    if answers.shape[:1] != (input_count(inputs),) or (method == "predict" and answers.size != len(answers)):
        raise InputError(f"{method} must give one answer for each row, but gave an array of shape {answers.shape}.")
    return answers


def _labels(estimator: Any, X: Any, inputs: Inputs, y: Any) -> Labels:
    """The estimator's own classes, or else those that it predicts and those of `y`, in sorted order."""
    if (classes := getattr(estimator, "classes_", None)) is not None and np.ndim(classes[0]) == 0:
        return Labels.of_values(np.asarray(classes))
    values = distinct_labels(_call(estimator, "predict", inputs, X).ravel())[0].tolist()
    if any(isinstance(value, float) and not value.is_integer() for value in values):
        raise InputError(f"This {type(estimator).__name__} predicts amounts, not labels, so it is no classifier.")
    meanings, given = set(map(meaning, values)), given_labels(y)[0]
    others = [label for label in given if label not in values and meaning(label) not in meanings]
    if len(others) == len(given) and len(values) > 1:  # which is refused as the wrong labels
        others = []
    values += others
    return Labels.of_values(np.array(sorted(values, key=lambda value: (isinstance(value, str), value)), object))


class _WrittenText(Text):
    def split(self, texts: Sequence[str]) -> Iterator[tuple[str, list[Word]]]:
        """A text that our reading would respell may be another text to this model, so its words stay."""
        for text, (respelled, words) in zip(texts, super().split(texts), strict=True):
            yield text, words if respelled == text else []


@dataclass(frozen=True)
class _Features(Tabular):
    def table(self, inputs: Inputs) -> pa.Table:
        return super().table(matrix_table(inputs))

    def _other_readings(self) -> dict[str, Reading]:
        readings = super()._other_readings()
        return readings | {name: _WrittenText(readings[name].space, pairs=False, counts=False) for name in self.texts}


def _features(inputs: Inputs, threat: Threat) -> Featurizer:
    """Each column is what its type says, unless the threat treats it as a category or as text."""
    rules, groups = (threat.rules, threat.groups or {}) if isinstance(threat, Columns) else ({}, {})
    swapped = [key for key, rule in rules.items() if rule.to is not None and key not in groups]
    if isinstance(inputs, Matrix) and not swapped:
        return Positional(inputs.width, keeps_gaps=True)
    table = matrix_table(inputs)
    types: dict[str, ColumnType] = {}
    for field in table.schema:
        with suppress(InputError):  # a column of lists, say, is passed on and never changed
            types[field.name] = declared_type(field)
    declared = Tabular(types, (), {})
    categories = set(map(declared.column_named, swapped))
    named = set(map(declared.column_named, threat.named_columns if isinstance(threat, TextThreat) else ()))
    first = declared.table(table[:FIRST_ROWS])
    texts = tuple(
        name
        for name in declared.strings
        if name not in categories and (name in named or len(types) == 1 or reads_as_text(name, first[name]))
    )
    types |= dict.fromkeys(categories, "string")
    return _Features(types, texts, {}, plain_categories=True, keeps_gaps=True)


def _categories(features: Featurizer, inputs: Inputs, column: str, threat: Threat) -> tuple[str, ...]:
    """Those of the rows. A rule's mapping may name more, if it is not wholly misspelt."""
    seen = [cell or "" for cell in features.table(inputs)[column].unique().to_pylist()]
    for key, rule in threat.rules.items() if isinstance(threat, Columns) else ():
        if isinstance(rule.to, Mapping) and str(key) == column and rule.to.keys() & set(seen):
            seen += [old or "" for old in rule.to]
    return tuple(dict.fromkeys(seen))
