"""How much each class's rows count in training."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from ironsketch.errors import InputError
from ironsketch.features.labels import Labels
from ironsketch.validation import check_amount

ClassWeight: TypeAlias = Mapping[Any, float] | str | None


def class_weights(class_weight: ClassWeight, labels: Labels, counts: np.ndarray) -> np.ndarray:
    """A weight for each class, given how many rows each has."""
    if class_weight == "balanced":
        return counts.sum() / (np.count_nonzero(counts) * np.where(counts > 0, counts, 1))
    weights = np.ones(len(labels))
    if class_weight is not None:
        if not isinstance(class_weight, Mapping):
            raise InputError('class_weight must be "balanced" or map labels to numbers of at least 0.')
        given = [check_amount("A class_weight", weight) for weight in class_weight.values()]
        weights[labels.codes_of(class_weight)] = given
    return weights


def plain_class_weight(class_weight: ClassWeight) -> ClassWeight:
    """The setting, as a model file can hold it."""
    if not isinstance(class_weight, Mapping):
        return class_weight
    return {np.asarray(label).item(): weight for label, weight in class_weight.items()}
