"""What every model predicts by."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from ironsketch.features.featurizer import Featurizer
from ironsketch.features.inputs import Inputs
from ironsketch.features.labels import Labels
from ironsketch.readers.rows import Rows


@dataclass(frozen=True, eq=False)
class Score(ABC):
    features: Featurizer
    labels: Labels

    @abstractmethod
    def values(self, rows: Rows) -> np.ndarray:
        """The scores, by row and output. Two classes share one."""

    def predict(self, inputs: Inputs, values: np.ndarray | None = None) -> np.ndarray:
        """The classes that the real predictor gives. `values` saves scoring the rows again."""
        return decide(self.values(self.features.encode(inputs)) if values is None else values)


def decide(scores: np.ndarray) -> np.ndarray:
    """The class codes. A tie goes to the earlier class."""
    return (scores[:, 0] > 0).astype(np.intp) if scores.shape[1] == 1 else scores.argmax(axis=1)
