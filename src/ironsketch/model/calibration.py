"""From scores to probabilities that match how often each class occurs.

Compact models, scorecards and models with a threshold fit a slope and offsets to held-out scores (Platt scaling). So
does an online model of text under `epochs="auto"`, given 1,000 to 60,000 rows (from a file, within one shuffling
window): a second model learns four fifths of them to give those scores. Other online models, and any that learn on,
rely on the logistic loss. With another loss, a threat or a class weight of 0 they have no `predict_proba` until a
threshold is set. A sample weight of 2 counts as two rows.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ironsketch.model.linear import probabilities

_NEWTON_STEPS = 50
_LEAST_GAIN = 3.0  # in log likelihood; each fitted number gains about a half by chance
_LEAST_SPAN = 5.0  # in log odds, which is about the scale that training gives the scores
_RIDGE = 0.01  # keeps the fit finite where the scores part the classes fully, or a class has no rows


@dataclass(frozen=True)
class Calibration:
    """The probabilities are the softmax of `slope * scores + offsets`. By default the scores are the log odds."""

    slope: float = 1.0
    offsets: tuple[float, ...] = ()  # by output; empty for all zero

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        """By row and class."""
        return probabilities(self.slope * scores + np.array(self.offsets or 0.0))

    def after_shift(self, shift: np.ndarray) -> Calibration:
        """What gives the same probabilities once `shift` has been added to the scores."""
        return Calibration(self.slope, tuple((np.array(self.offsets or 0.0) - self.slope * shift).tolist()))


def fit_calibration(
    scores: np.ndarray, codes: np.ndarray, weights: np.ndarray | None = None, *, offsets: bool = True
) -> Calibration:
    """The most likely calibration for rows that the model did not learn from (Platt scaling), by Newton's method.

    Args:
        offsets: False fits the slope alone, so that the most probable class stays the predicted one.
    """
    outputs, scores = scores.shape[1], _without_outliers(scores, codes)
    weights = np.ones(len(codes)) if weights is None else weights / (weights.mean() or 1.0)
    centre = scores.mean(axis=0) * offsets
    spread = float(np.sqrt(np.mean((scores - centre) ** 2))) or 1.0
    inputs = (scores - centre) / spread
    targets = np.eye(max(outputs, 2)).take(codes, axis=0)[:, -outputs:]
    places = np.arange(len(codes)) * max(outputs, 2) + codes

    def tried(point: np.ndarray) -> tuple[float, np.ndarray]:
        """The loss, and the probabilities by row and output."""
        predicted = probabilities(point[0] * inputs + point[1:])
        logs = np.log(np.maximum(predicted.take(places), 1e-300))
        return float(_RIDGE * point @ point / 2 - np.sum(weights * logs)), predicted[:, -outputs:]

    def minimum(free: slice) -> np.ndarray:
        point, ridge = np.zeros(outputs + 1), _RIDGE * np.eye(outputs + 1)
        after, predicted = tried(point)
        for _ in range(_NEWTON_STEPS):
            gradient, hessian = _derivatives(inputs, predicted, targets, weights)
            step, before = np.zeros(outputs + 1), after
            step[free] = np.linalg.solve((hessian + ridge)[free, free], (gradient + ridge @ point)[free])
            while (trial := tried(point - step))[0] > before:
                step /= 2
            point, (after, predicted) = point - step, trial
            if before - after < 1e-6:
                break
        return point

    end = outputs + 1 if offsets else 1
    point = minimum(slice(0, end))
    if point[0] < 0:  # the scores tell nothing, so every row gets the classes' shares
        point = minimum(slice(1, end))
    slope = float(point[0]) / spread
    return Calibration(slope, tuple((point[1:] - slope * centre).tolist()))


def refitted(present: Calibration, scores: np.ndarray, codes: np.ndarray, weights: np.ndarray | None) -> Calibration:
    """A calibration fitted to held-out scores, if it suits them better than chance would explain."""
    # Where one class holds most rows, a slope alone would move the others' mean probability.
    offsets = bool(present.offsets or 2 * np.bincount(codes).max() > len(codes))
    fitted = fit_calibration(scores, codes, weights, offsets=offsets)
    new, old = (each.probabilities(scores)[np.arange(len(codes)), codes].clip(1e-300) for each in (fitted, present))
    gains = np.log(new / old) * (1 if weights is None else weights / (weights.mean() or 1.0))
    return fitted if gains.sum() > _LEAST_GAIN + offsets * scores.shape[1] / 2 else present


def _without_outliers(scores: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Scores drawn in to one span beyond the classes' quartiles. A few huge wrong ones would flatten the whole fit."""
    quartiles = np.array([np.quantile(scores[codes == code], [0.25, 0.75], axis=0) for code in np.unique(codes)])
    low, high = quartiles[:, 0].min(axis=0), quartiles[:, 1].max(axis=0)
    span = np.maximum(high - low, _LEAST_SPAN)  # where most scores are alike, the others are the signal
    return np.clip(scores, low - span, high + span)


def _derivatives(
    inputs: np.ndarray, predicted: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The log loss's gradient and Hessian, by the slope and then each offset."""
    errors, weighted = (predicted - targets) * weights[:, None], predicted * weights[:, None]
    by_slope = weighted * (inputs - (predicted * inputs).sum(axis=1, keepdims=True))
    hessian = np.empty((inputs.shape[1] + 1,) * 2)
    hessian[0, 0] = np.sum(by_slope * inputs)
    hessian[0, 1:] = hessian[1:, 0] = by_slope.sum(axis=0)
    # One long dot product would wake the threads of BLAS, which cost more than the product.
    products = np.sum(weighted * predicted) if inputs.shape[1] == 1 else weighted.T @ predicted
    hessian[1:, 1:] = np.diag(weighted.sum(axis=0)) - products
    return np.r_[np.sum(errors * inputs), errors.sum(axis=0)], hessian
