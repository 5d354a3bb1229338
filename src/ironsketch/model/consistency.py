"""Checking that a model's parts fit together, since kernels check no bounds."""

import math
from collections.abc import Iterator

from ironsketch.errors import InputError
from ironsketch.model.model import Model
from ironsketch.sgd.learner import all_finite


def check_consistent(model: Model) -> None:
    if not all_finite(model.predictor):
        raise InputError("the model holds numbers that are not finite")
    if not all(_conditions(model)):
        raise InputError("the model's parts do not fit together")


def _conditions(model: Model) -> Iterator[bool]:
    outputs, usage = model.labels.outputs, model.names.usage
    yield len(usage.ids) == len(usage.means) == len(usage.spreads)
    if calibration := model.calibration:
        yield len(calibration.offsets) in (0, outputs)
        yield all(map(math.isfinite, (calibration.slope, *calibration.offsets)))
    yield model.predictor.is_consistent(outputs, model.features.width)
