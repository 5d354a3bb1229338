"""The RBF score, to which the spectral and prototype classifiers reduce."""

from dataclasses import dataclass, field

import numpy as np

from ironsketch.features.inputs import Inputs
from ironsketch.model.names import Names
from ironsketch.model.score import Score
from ironsketch.rbf.model import RBFModel
from ironsketch.readers.rows import Rows


@dataclass(frozen=True, eq=False)
class RBFScore(Score):
    rbf: RBFModel
    names: Names = field(default_factory=Names)
    is_log_odds = False

    def values(self, rows: Rows) -> np.ndarray:
        scores = self.rbf.scores(self.rbf.space.columns(rows, self.features))
        return scores[:, 1:] - scores[:, :1] if len(self.labels) == 2 else scores

    def predict(self, inputs: Inputs, values: np.ndarray | None = None) -> np.ndarray:
        if values is not None:
            return super().predict(inputs, values)
        return self.rbf.predict(self.rbf.space.columns(self.features.encode(inputs), self.features))
