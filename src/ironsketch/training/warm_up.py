"""A stream that begins with too few rows to choose a scaler and a featurizer from."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ironsketch.features.featurizer import Featurizer
from ironsketch.features.inputs import Inputs, Matrix, take_inputs
from ironsketch.features.labelled import LabelledRows
from ironsketch.features.matrices import take, to_dense
from ironsketch.model.model import Model
from ironsketch.training.online import ENOUGH_ROWS, fit_online, learner_of
from ironsketch.training.reservoir import join_inputs
from ironsketch.training.settings import OnlineSettings

TOO_FEW_ROWS = 20  # a finished model of fewer is only the start of a stream


@dataclass(frozen=True, eq=False)
class WarmUp:
    """The rows so far. Each time that they double, the model starts again from all of them, until they are enough."""

    rows: LabelledRows | None
    judged: int  # the rows that the model's scaler was chosen from
    lacks_first_rows: bool = False  # the model came from a file, so starting again forgets its few rows

    @staticmethod
    def begin(model: Model, data: LabelledRows) -> WarmUp | None:
        """None if the first rows are enough, or if a fixed rate takes the rows as given."""
        if len(data.codes) >= ENOUGH_ROWS or model.settings["learning_rate"] != "auto":
            return None
        return WarmUp(_joined(model, data), len(data.codes))

    @staticmethod
    def resume(model: Model) -> WarmUp | None:
        """For a model that was saved after too few rows: it starts again once, from enough new ones."""
        if model.training["rows"] >= TOO_FEW_ROWS or model.settings["learning_rate"] != "auto":
            return None
        return WarmUp(None, ENOUGH_ROWS // 2, lacks_first_rows=True)

    def after(self, model: Model, data: LabelledRows) -> tuple[Model, WarmUp | None]:
        """The model and the warm-up to go on with, given the model that has just learned these rows."""
        rows = _joined(model, data, self.rows)
        if (count := len(rows.codes)) < 2 * self.judged:
            return model, replace(self, rows=rows)
        restarted = fit_online(OnlineSettings.from_dict(model.settings), rows, streaming=True)
        if self.lacks_first_rows and not len(learner_of(restarted).scaler.ids):  # no column needs scaling
            return model, None
        return replace(restarted, training=model.training), WarmUp(rows, count) if count < ENOUGH_ROWS else None


def _joined(model: Model, data: LabelledRows, earlier: LabelledRows | None = None) -> LabelledRows:
    inputs, codes = _own_copy(model.features, data.inputs, len(data.codes)), data.codes
    weights = np.ones(len(codes)) if data.weights is None else data.weights
    if earlier:
        inputs = join_inputs([earlier.inputs, inputs])
        codes, weights = np.r_[earlier.codes, codes], np.r_[earlier.weights, weights]
    return LabelledRows(inputs, model.labels, codes, weights)


def _own_copy(features: Featurizer, inputs: Inputs, count: int) -> Inputs:
    """The rows in the one form that the featurizer reads, apart from any buffer that the caller may fill again."""
    every = np.arange(count)
    if not features.types:
        return Matrix(take(features.encode(inputs), every), features.width)
    if isinstance(inputs, Matrix):
        import pyarrow as pa

        inputs = pa.table(dict(zip(features.types, to_dense(inputs.rows, len(features.types)).T, strict=True)))
    return take_inputs(features.table(inputs), every)
