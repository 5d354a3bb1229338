"""Whether a scorecard suits a table better than a linear model, for `--model auto`."""

from __future__ import annotations

import warnings
from collections.abc import Callable

import numpy as np

from ironsketch.compact.merit import calibrated_losses, held_out_merit
from ironsketch.errors import DataWarning, InputError
from ironsketch.features.labelled import LabelledRows
from ironsketch.kinds.table import KINDS, Kind
from ironsketch.model.model import Model
from ironsketch.training.tuning import BudgetSettings, stratified_folds

JUDGED_ROWS, JUDGED_ENTRIES = 2**15, 2**22
_FEWEST_ROWS = 500  # with fewer, a fifth of them cannot tell two models apart
_LEAST_LOSS_GAIN, _LEAST_MERIT_GAIN = 0.002, 0.005


def better_kind(linear: Kind, settings_of: Callable[[Kind], object], data: LabelledRows) -> Kind:
    """Train both on four fifths of the rows. The scorecard wins if it is clearly better on the rest.

    It is judged by certified recall under a threat, by recall under a limit on false alarms, and else by log loss.
    """
    scorecard = KINDS["scorecard"]
    if len(data.codes) < _FEWEST_ROWS:
        return linear
    is_held = stratified_folds(data.codes, 0) == 0
    rows, held = data.take(np.flatnonzero(~is_held)), data.take(np.flatnonzero(is_held))
    aim = settings_of(scorecard)
    assert isinstance(aim, BudgetSettings)
    if (ours := _trial(scorecard, aim, rows)) is None:
        return linear
    if (theirs := _trial(linear, settings_of(linear), rows)) is None:
        return scorecard
    if aim.threat is None and aim.max_false_alarms is None:
        scores = (model.score.of_inputs(held.inputs) for model in (theirs, ours))
        gains = np.subtract(*(calibrated_losses(each, held.codes, held.weights) for each in scores))
        is_better = gains.mean() > max(gains.std() / np.sqrt(len(gains)), _LEAST_LOSS_GAIN)
    else:
        is_better = held_out_merit(ours, held, aim) > held_out_merit(theirs, held, aim) + _LEAST_MERIT_GAIN
    return scorecard if is_better else linear


def _trial(kind: Kind, settings: object, rows: LabelledRows) -> Model | None:
    """None if the kind does not suit the rows or settings. The real training gives the warnings and errors."""
    try:
        with warnings.catch_warnings(action="ignore", category=DataWarning):
            return kind.fit(settings, rows)
    except InputError:
        return None
