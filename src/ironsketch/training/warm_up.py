"""A stream that begins with too few rows to choose a scaler and a featurizer from."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ironsketch.features.featurizer import Featurizer, Tabular
from ironsketch.features.inputs import Inputs, Matrix, take_inputs
from ironsketch.features.matrices import take, to_dense
from ironsketch.model.model import Model
from ironsketch.training.online import ENOUGH_ROWS, fit_online
from ironsketch.training.reservoir import join_inputs
from ironsketch.training.settings import OnlineSettings


@dataclass(frozen=True, eq=False)
class WarmUp:
    """The rows so far. Each time that they double, the model starts again from all of them, until they are enough."""

    inputs: Inputs
    codes: np.ndarray
    weights: np.ndarray
    judged: int  # the rows that the model's scaler was chosen from

    @staticmethod
    def begin(model: Model, inputs: Inputs, codes: np.ndarray, weights: np.ndarray | None) -> WarmUp | None:
        """None if the first rows are enough, or if a fixed rate takes the rows as given."""
        if len(codes) >= ENOUGH_ROWS or model.settings["learning_rate"] != "auto":
            return None
        weights = np.ones(len(codes)) if weights is None else weights
        return WarmUp(_own_copy(model.features, inputs, len(codes)), codes, weights, len(codes))

    def after(
        self, model: Model, inputs: Inputs, codes: np.ndarray, weights: np.ndarray | None
    ) -> tuple[Model, WarmUp | None]:
        """The model and the warm-up to go on with, given the model that has just learned these rows."""
        inputs = join_inputs([self.inputs, _own_copy(model.features, inputs, len(codes))])
        weights = np.r_[self.weights, np.ones(len(codes)) if weights is None else weights]
        codes = np.r_[self.codes, codes]
        if len(codes) < 2 * self.judged:
            return model, WarmUp(inputs, codes, weights, self.judged)
        settings = OnlineSettings.from_dict(model.settings)
        restarted = fit_online(settings, inputs, model.labels, codes, weights, streaming=True)
        remaining = WarmUp(inputs, codes, weights, len(codes)) if len(codes) < ENOUGH_ROWS else None
        return replace(restarted, training=model.training), remaining


def _own_copy(features: Featurizer, inputs: Inputs, count: int) -> Inputs:
    """The rows in the one form that the featurizer reads, apart from any buffer that the caller may fill again."""
    every = np.arange(count)
    if not isinstance(features, Tabular):
        return Matrix(take(features.encode(inputs), every), features.width)
    if isinstance(inputs, Matrix):
        import pyarrow as pa

        inputs = pa.table(dict(zip(features.types, to_dense(inputs.rows, len(features.types)).T, strict=True)))
    return take_inputs(features.table(inputs), every)
