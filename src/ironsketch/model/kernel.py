"""The kernel score, to which the spectral and prototype classifiers reduce."""

from dataclasses import dataclass

import numpy as np

from ironsketch.data.rows import Rows
from ironsketch.features.featurizer import Featurizer
from ironsketch.features.inputs import Checked
from ironsketch.features.labels import Labels
from ironsketch.features.matrices import to_dense
from ironsketch.model.linear import decide
from ironsketch.spectral.machine import KernelMachine


@dataclass(frozen=True, eq=False)
class KernelScore:
    features: Featurizer
    labels: Labels
    machine: KernelMachine

    def values(self, rows: Rows) -> np.ndarray:
        """The scores, by row and output. Two classes share one, as in a linear model."""
        scores = self.machine.scores(to_dense(rows, self.machine.width))
        return scores[:, 1:] - scores[:, :1] if len(self.labels) == 2 else scores

    def predict(self, inputs: Checked) -> np.ndarray:
        return decide(self.values(self.features.encode(inputs)))
