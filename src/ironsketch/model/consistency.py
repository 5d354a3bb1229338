"""Checking that a model's parts fit together, since kernels check no bounds."""

import math
from collections.abc import Iterator

from ironsketch.errors import InputError
from ironsketch.model.model import Model
from ironsketch.model.weights import Quantised
from ironsketch.sgd.active import ActiveSet
from ironsketch.sgd.learner import Learner, all_finite
from ironsketch.sgd.losses import LOSSES
from ironsketch.sgd.vector import Vector


def check_consistent(model: Model) -> None:
    if not all_finite(model.predictor):
        raise InputError("the model holds numbers that are not finite")
    if not all(_conditions(model)):
        raise InputError("the model's parts do not fit together")


def _conditions(model: Model) -> Iterator[bool]:
    predictor, outputs, width = model.predictor, model.labels.outputs, model.features.width
    usage = model.names.usage
    yield len(usage.ids) == len(usage.means) == len(usage.spreads)
    if calibration := model.calibration:
        yield len(calibration.offsets) in (0, outputs)
        yield all(map(math.isfinite, (calibration.slope, *calibration.offsets)))
    if isinstance(predictor, Quantised):
        yield predictor.levels.shape == (outputs, len(predictor.own_ids)) and predictor.bias.shape == (outputs,)
        return
    if not isinstance(predictor, Learner):
        yield predictor.width == width
        return
    store, sketch, scaler = predictor.store, predictor.sketch, predictor.scaler
    yield [part.shape for part in predictor.state] == [(outputs,), (2,), (1,)]
    yield predictor.config.loss in LOSSES.values() and len(scaler.ids) == len(scaler.offsets) == len(scaler.factors)
    if isinstance(store, Vector):
        yield store.weights.shape == (outputs, width)
    if sketch is not None:
        yield len(sketch.table) == outputs and sketch.keys.shape[1] == 2 and sketch.table.shape[1] >= len(sketch.keys)
        yield len(sketch.keys) > 0 or sketch is not store
    if isinstance(store, ActiveSet):
        slots = len(store.keys.ids)
        yield store.weights.shape == (outputs, slots) and len(store.floors) == (slots - 1 >> store.block_bits) + 1
        yield store.used.shape == (1,) and store.used[0] < slots
