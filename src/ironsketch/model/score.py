"""What every model predicts by."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from ironsketch.features.featurizer import Featurizer
from ironsketch.features.inputs import Inputs
from ironsketch.features.labels import Labels
from ironsketch.readers.rows import Rows


class RankedFeature(NamedTuple):
    name: str
    weight: float
    effect: float | None  # the standard deviation, over the training rows, of what it adds to the score
    favours: str


@dataclass(frozen=True, eq=False)
class Score(ABC):
    features: Featurizer
    labels: Labels
    is_linear: ClassVar[bool] = False
    is_log_odds: ClassVar[bool] = True  # once calibrated; else it gives no probabilities

    @abstractmethod
    def values(self, rows: Rows) -> np.ndarray:
        """The scores, by row and output. Two classes share one."""

    def of_inputs(self, inputs: Inputs) -> np.ndarray:
        """The same for rows that are not yet encoded."""
        return self.values(self.features.encode(inputs))

    def predict(self, inputs: Inputs, values: np.ndarray | None = None) -> np.ndarray:
        """The classes that the real predictor gives. `values` saves scoring the rows again."""
        return decide(self.of_inputs(inputs) if values is None else values)

    def depends_on(self, ids: np.ndarray) -> np.ndarray:
        """Whether each feature may move the score. A saved model drops the names of the others."""
        return np.ones(len(ids), bool)

    def ranked_features(self, count: int) -> list[RankedFeature]:
        """The features that move the score most, if it can tell."""
        return []


def decide(scores: np.ndarray) -> np.ndarray:
    """The class codes. A tie goes to the earlier class."""
    return (scores[:, 0] > 0).astype(np.intp) if scores.shape[1] == 1 else scores.argmax(axis=1)
