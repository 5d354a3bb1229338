"""The one measure by which hardening and sweeps choose between models."""

from __future__ import annotations

import numpy as np

from ironsketch.auditing.certificate import flipping_budgets
from ironsketch.auditing.problem import AuditProblem
from ironsketch.features.labelled import LabelledRows
from ironsketch.model.calibration import fit_calibration
from ironsketch.model.model import Model
from ironsketch.model.score import decide
from ironsketch.readers.rows import Rows
from ironsketch.training.operating_point import alarm_level, check_operating_point, silenced
from ironsketch.training.tuning import BudgetSettings

_CLEAN_SHARE = 0.15  # of the merit: enough to part models whose certified figures are close, or all zero


def merit(
    codes: np.ndarray,
    predicted: np.ndarray,
    robust: np.ndarray,
    *,
    positive: int | None = None,
    max_false_alarms: float | None = None,
) -> float:
    """How good a model is on some held-out rows, up to 1. A model that predicts one class gets 0 or less.

    With a limit on false alarms it is the recall of the positive class, or minus the false-alarm rate if that is over
    the limit. Without one it is `paired_recall`. Certified recall makes up most of it, and clean recall the rest.

    Args:
        codes: each row's class.
        predicted: the class that the model gives it.
        robust: whether it is certified. Without a threat, whether it is predicted rightly.
        positive: the class that raises an alarm.
        max_false_alarms: the largest share of other rows that may raise one.
    """
    correct = predicted == codes
    if positive is None or max_false_alarms is None:
        certified, clean = paired_recall(codes, robust), paired_recall(codes, correct)
    else:
        is_positive = codes == positive
        false_alarms = _share(predicted[~is_positive] == positive)
        if false_alarms > max_false_alarms:
            return -false_alarms
        certified, clean = _share(robust[is_positive]), _share(correct[is_positive])
    return (1 - _CLEAN_SHARE) * certified + _CLEAN_SHARE * clean


def held_out_merit(model: Model, held: LabelledRows, aim: BudgetSettings, rows: Rows | None = None) -> float:
    """`merit` on rows that the model never saw. Under a limit, it is first moved to raise all the alarms allowed.

    `rows` saves encoding them again.
    """
    rows, codes, limit = rows or model.features.encode(held.inputs), held.codes, aim.max_false_alarms
    positive, scores = check_operating_point(aim.positive, limit, model.labels), model.score.values(rows)
    if limit is not None and positive is not None and len(others := scores[codes != positive]):
        model = silenced(model, positive, alarm_level(others, positive, int(len(others) * limit)))
        scores = model.score.values(rows)
    predicted = decide(scores)
    robust = predicted == codes
    if aim.threat is not None:
        robust = flipping_budgets(AuditProblem(model, held.inputs, rows, codes, aim.threat))[0] > aim.threat.budget
    return merit(codes, predicted, robust, positive=positive, max_false_alarms=limit)


def calibrated_losses(scores: np.ndarray, codes: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """Each row's weighted log loss, once the scores are calibrated, so that their scale and offset do not count."""
    own = fit_calibration(scores, codes, weights).probabilities(scores)[np.arange(len(codes)), codes]
    return -np.log(np.maximum(own, 1e-6)) * (1.0 if weights is None else weights / (weights.mean() or 1.0))


def paired_recall(codes: np.ndarray, kept: np.ndarray) -> float:
    """The root of the mean product of two different classes' recalls.

    For two classes that is their geometric mean. For many it is close to their plain mean, so one lost class does not
    make it 0. It is 0 when only one class has any recall, however many rows that class holds.
    """
    counts = np.bincount(codes)
    recalls = np.bincount(codes, kept)[counts > 0] / counts[counts > 0]
    products = recalls @ (recalls.sum() - recalls)
    return float(np.sqrt(products / max(len(recalls) * (len(recalls) - 1), 1)))


def _share(flags: np.ndarray) -> float:
    return float(flags.mean()) if len(flags) else 0.0
