"""The RBF score, to which the spectral and prototype classifiers reduce."""

from dataclasses import dataclass, field

import numpy as np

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
