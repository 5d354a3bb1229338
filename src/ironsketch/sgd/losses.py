"""Losses, as their negative gradients by the scores. They run once a row, so one compiled loop serves all."""

import math

import numpy as np

from ironsketch.jit import Integer, inline

LOGISTIC, SMOOTHED_HINGE, SQUARED_HINGE = range(3)
LOSSES = {"logistic": LOGISTIC, "smoothed_hinge": SMOOTHED_HINGE, "squared_hinge": SQUARED_HINGE}
# The largest second derivative of each loss, which tells how long a step can be without overshooting.
CURVATURES = (0.25, 1.0, 2.0)


@inline()
def _descent(loss: int, margin: float) -> float:
    """Minus the loss's derivative."""
    if loss == LOGISTIC:
        return 1 / (1 + math.exp(min(margin, 700.0)))
    shortfall = max(1 - margin, 0.0)
    return min(shortfall, 1.0) if loss == SMOOTHED_HINGE else 2 * shortfall


@inline()
def fill_negative_gradient(loss: int, scores: np.ndarray, code: int, gradient: np.ndarray) -> None:
    """Write minus the gradient of the loss by each score. A single score speaks for the second of two classes."""
    outputs = len(scores)
    if loss == LOGISTIC and outputs > 1:
        top, total = scores[predicted_class(scores)], 0.0
        for output in range(outputs):
            gradient[output] = math.exp(scores[output] - top)
            total += gradient[output]
        for output in range(outputs):
            gradient[output] = (output == code) - gradient[output] / total
        return
    for output in range(outputs):
        sign = 1.0 if code == (output if outputs > 1 else 1) else -1.0
        gradient[output] = sign * _descent(loss, sign * scores[output])


@inline()
def predicted_class(scores: np.ndarray) -> Integer:
    if len(scores) == 1:
        return np.int64(scores[0] > 0)
    best = 0
    for output in range(1, len(scores)):
        if scores[output] > scores[best]:
            best = output
    return best
