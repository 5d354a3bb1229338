"""Moving a model's threshold so that false alarms stay under a rate.

The threshold is folded into the intercept, so the new model is certified, saved and exported like any other. A limit is
for rows as they are, and ignores sample weights. A compact model or scorecard holds out each fifth of the rows in turn,
as far as needed. An online model holds out a quarter, and a smaller share of a long input.
"""

from __future__ import annotations

import math
import numbers
from dataclasses import replace
from typing import Any

import numpy as np

from ironsketch.errors import InputError, UnsupportedError
from ironsketch.features.labels import Labels
from ironsketch.model.calibration import fit_calibration
from ironsketch.model.model import Model
from ironsketch.model.score import decide
from ironsketch.model.weights import Shiftable
from ironsketch.training.tally import confusion_of

_CONFIDENCE = 0.95  # that the true rate is under the limit
_ROUND_LIMITS = (0.01, 0.02, 0.05, 0.1)
_ALARMS_NEEDED = 5  # expected among the training rows, to set a threshold by
_ROUNDING = 1e-5  # rows at the threshold stay silent even if an export adds up in float32


def check_rate(max_false_alarms: Any) -> float:
    if not isinstance(max_false_alarms, numbers.Real) or not 0 < float(max_false_alarms) < 1:
        raise InputError(f"max_false_alarms is a share between 0 and 1, such as 0.005, not {max_false_alarms!r}.")
    return float(max_false_alarms)


def check_operating_point(positive: Any, max_false_alarms: Any, labels: Labels) -> int | None:
    """The class that raises alarms, if one is named."""
    if max_false_alarms is not None:
        check_rate(max_false_alarms)
        if positive is None:
            raise InputError(f"max_false_alarms needs positive, the label that raises an alarm: one of {labels}.")
    return None if positive is None else int(labels.codes_of([positive])[0])


def check_enough_rows(negatives: int, rate: float, advice: str = "") -> None:
    if negatives * rate < 3:  # with fewer, not even a run of no alarms gives that confidence
        raise InputError(
            f"{negatives:,} rows without the positive label are too few to hold false alarms under {rate:g}: "
            f"that takes at least {math.ceil(3 / rate):,}.{advice}"
        )


def round_limit(negatives: float, rate: float | None = None) -> float:
    """A limit to suggest, which so many training rows can hold; 1 or more if there is none.

    It allows the model's present `rate`. Give none for a poor model, whose rate does not show what its user accepts.
    """
    least = max(_ROUND_LIMITS[-1] if rate is None else rate, _ALARMS_NEEDED / max(negatives, 1))
    return next((limit for limit in _ROUND_LIMITS if limit >= least), math.ceil(20 * least) / 20)


def shiftable(model: Model) -> Shiftable:
    if not isinstance(model.predictor, Shiftable):
        raise UnsupportedError(f"This {model.kind} model has no intercept, so its threshold cannot be moved.")
    return model.predictor


def with_threshold(
    model: Model,
    scores: np.ndarray,
    codes: np.ndarray,
    positive: Any,
    max_false_alarms: Any,
    weights: np.ndarray | None = None,
) -> Model:
    """A new model that keeps the limit on unseen rows, and is calibrated anew if every class has rows.

    Args:
        scores: the model's scores, by row and output, for rows that it did not learn from.
        codes: those rows' classes.
        weights: how much each counts in the calibration.
    """
    rate = check_rate(max_false_alarms)
    code = check_operating_point(positive, rate, model.labels)
    assert code is not None
    negatives = scores[codes != code]
    check_enough_rows(len(negatives), rate)
    if len(np.unique(codes)) == len(model.labels):
        model = replace(model, calibration=fit_calibration(scores, codes, weights))
    moved = silenced(model, code, alarm_level(negatives, code, allowed_alarms(len(negatives), rate)))
    confusion = confusion_of(codes, decide(scores + shift_between(model, moved)), len(model.labels)).tolist()
    training = {name: value for name, value in model.training.items() if name != "last_pass"}  # at the old threshold
    return replace(
        moved,
        settings=model.settings | {"positive": model.labels.values.tolist()[code], "max_false_alarms": rate},
        training=training | {"confusion": confusion},
    )


def allowed_alarms(negatives: int, rate: float) -> int:
    """The most alarms among these rows that still show, with 95% confidence, that the true rate is under the limit."""
    from scipy.special import bdtr

    alarms = np.arange(int(negatives * rate) + 1)
    return max(int(np.sum(bdtr(alarms, negatives, rate) <= 1 - _CONFIDENCE)) - 1, 0)


def alarm_level(scores: np.ndarray, positive: int, allowed: int) -> float:
    """A margin of the positive class over its best rival that at most `allowed` of these rows reach."""
    if scores.shape[1] == 1:
        margins = scores[:, 0] * (2 * positive - 1)
    else:
        margins = scores[:, positive] - np.delete(scores, positive, axis=1).max(axis=1)
    highest_silent = -np.partition(-margins, allowed)[allowed]
    return float(highest_silent + _ROUNDING * ((abs(highest_silent) + np.median(np.abs(margins))) or 1.0))


def silenced(model: Model, positive: int, level: float) -> Model:
    """The model that raises an alarm only where this one's margin is over `level`."""
    outputs = model.labels.outputs
    direction = np.array([2.0 * positive - 1]) if outputs == 1 else np.eye(outputs)[positive]
    allowance = 0.0  # for an intercept that is stored rounded
    while True:
        moved = shifted(model, -direction * (level + allowance))
        shortfall = level + direction @ shift_between(model, moved)
        if shortfall <= 0:
            return moved
        allowance = 2 * allowance + shortfall


def shifted(model: Model, change: np.ndarray) -> Model:
    """The model with `change` added to its scores, and the same probabilities."""
    moved = replace(model, predictor=shiftable(model).shifted(change))  # type: ignore[arg-type]
    return replace(moved, calibration=model.calibration and model.calibration.after_shift(shift_between(model, moved)))


def shift_between(model: Model, moved: Model) -> np.ndarray:
    return shiftable(moved).intercept - shiftable(model).intercept
