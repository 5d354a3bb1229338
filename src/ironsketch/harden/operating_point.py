"""Moving the intercept so that false alarms stay under a rate."""

from __future__ import annotations

import numbers
from typing import Any

import numpy as np

from ironsketch.errors import InputError
from ironsketch.features.labels import Labels

_CONFIDENCE = 0.95  # that the true rate is under the limit
_ALARMS_WANTED = 50  # held-out false alarms that pin the threshold down well enough


def check_operating_point(positive: Any, max_false_alarms: Any, labels: Labels) -> int | None:
    """The class that raises alarms, if one is named."""
    if max_false_alarms is not None:
        if not isinstance(max_false_alarms, numbers.Real) or not 0 < float(max_false_alarms) < 1:
            raise InputError(f"max_false_alarms is a share between 0 and 1, such as 0.005, not {max_false_alarms!r}.")
        if positive is None:
            raise InputError(f"max_false_alarms needs positive, the label that raises an alarm: one of {labels}.")
    return None if positive is None else int(labels.codes_of([positive])[0])


def folds_needed(negatives: int, rate: float, folds: int) -> int:
    if negatives * rate < 3:  # with fewer, not even a run of no alarms gives that confidence
        raise InputError(
            f"{negatives:,} rows without the positive label are too few to hold false alarms under {rate:g}: "
            f"that takes at least {np.ceil(3 / rate):,.0f}."
        )
    return int(min(np.ceil(_ALARMS_WANTED / (negatives / folds * rate)), folds))


def alarm_threshold(scores: np.ndarray, positive: int, rate: float) -> np.ndarray:
    """What to add to each output, given the held-out scores of rows that should raise no alarm."""
    from scipy.special import bdtr

    if scores.shape[1] == 1:
        leads, direction = scores[:, 0] * (2 * positive - 1), np.array([2.0 * positive - 1])
    else:
        leads = scores[:, positive] - np.delete(scores, positive, axis=1).max(axis=1)
        direction = np.eye(scores.shape[1])[positive]
    alarms = np.arange(int(len(leads) * rate) + 1)
    allowed = max(int(np.sum(bdtr(alarms, len(leads), rate) <= 1 - _CONFIDENCE)) - 1, 0)
    highest_silent = -np.sort(-leads)[allowed]
    return -direction * (highest_silent + 1e-6 * np.abs(leads).max())
