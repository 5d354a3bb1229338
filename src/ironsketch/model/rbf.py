"""The RBF score, to which the spectral and prototype classifiers reduce."""

from dataclasses import dataclass

import numpy as np

from ironsketch.features.featurizer import Featurizer
from ironsketch.features.inputs import Inputs
from ironsketch.features.labels import Labels
from ironsketch.features.matrices import to_dense
from ironsketch.model.linear import decide
from ironsketch.rbf.model import RBFModel
from ironsketch.readers.rows import Rows


@dataclass(frozen=True, eq=False)
class RBFScore:
    features: Featurizer
    labels: Labels
    rbf: RBFModel

    def values(self, rows: Rows) -> np.ndarray:
        """The scores, by row and output. Two classes share one, as in a linear model."""
        scores = self.rbf.scores(to_dense(rows, self.rbf.width))
        return scores[:, 1:] - scores[:, :1] if len(self.labels) == 2 else scores

    def predict(self, inputs: Inputs) -> np.ndarray:
        return decide(self.values(self.features.encode(inputs)))
