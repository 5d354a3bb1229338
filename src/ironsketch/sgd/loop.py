"""The one training loop: gradient descent over any rows, store and loss.

Labels are y = -1 or +1. With a numeric rate, step t uses `eta = eta_0 / (1 + eta_0 * l2 * t)` on the loss
`l(y * score) + l2 / 2 * |w|^2`. The intercept is not penalised. The penalty's decay is one float64 factor on all
weights, folded into them when it falls below 10^-6. With more than two classes a cell holds one number a class; the
logistic loss becomes softmax, and the hinges go one against the rest.

- One rate. A rate for each cell would halve the cells that a budget buys. So there is one, divided by the running
  typical squared length of a row, falling as `1 / sqrt(1 + t / 3000)`, and then linearly to zero once the last step is
  known.
- Unlike columns are shifted by their median and scaled by a robust spread, if some column is eight times off the usual
  scale or far from zero. The scaler is frozen from a sample of the first rows and folded into `coef_`. A mostly empty
  column has median 0, so sparse rows stay sparse.
- Outliers shorten the step and never change the input, since prediction must stay linear for certificates to hold. A
  step is divided by `1 + eta * curvature * |x|^2`, so it cannot overshoot.
- Heavy tails. So short a step cannot correct a score that is wrong by thousands. A column whose largest values make its
  spread ten times that of the rest is therefore scaled by them, and its small values then count for little. Up to two
  wild cells are no tail. Replace a code such as 99999 by a gap, or use a scorecard.
- Epochs are as many as make 60,000 steps, from 1 to 100.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ironsketch.jit import compiled_methods, inline, kernel
from ironsketch.readers.prefetch import prefetch
from ironsketch.readers.rows import Rows
from ironsketch.sgd.losses import CURVATURES, fill_negative_gradient, predicted_class
from ironsketch.sgd.workspace import Workspace

DECAY, TYPICAL_NORM = range(2)
_AHEAD = 8  # rows; a shuffled one takes longer to come from memory than a short one to learn
_FOLD_BELOW = 1e-6
_DIVERGED_SCORE = 1e24
_DIVERGED_GRADIENT = 1e6
_LARGEST_GRADIENT = 8.0
# The automatic rate, for rows of typical length 1. Chosen on training rows of text, image and table data.
AUTO_RATE = 8.0
AUTO_HALF_LIFE = 3000.0
AUTO_INTERCEPT = 0.05  # the intercept learns like a feature of this squared size


class SGDConfig(NamedTuple):
    """The settings of a step."""

    loss: int
    rate: float  # eta_0, or a multiple of the automatic rate
    automatic: bool
    l2: float
    fit_intercept: bool


class SGDState(NamedTuple):
    """What the loop keeps besides the store."""

    intercept: np.ndarray
    scalars: np.ndarray  # float64: the lazy L2 decay of all weights, and the typical squared row norm
    steps: np.ndarray  # one int64


class Examples(NamedTuple):
    rows: Rows
    codes: np.ndarray
    weights: np.ndarray


@compiled_methods
class PlainStep(NamedTuple):
    """Training on the rows as they are. An adversarial step trains on an attacker's worst change to them."""

    unused: int = 0

    def worsen(self, store: Any, rows: Rows, row: int, code: int, scale: float, work: Workspace) -> None:
        pass

    def correct(self, store: Any, code: int, gain: float, work: Workspace) -> None:
        pass


@inline(reorder=True)
def _squared_norm(rows: Rows, start: np.uint64, count: np.uint64, gain: float) -> float:
    total = 0.0
    for at in range(count):
        total += (rows.value_at(start, at) * gain) ** 2
    return total


@inline()
def _automatic_rate(config: SGDConfig, state: SGDState, norm: float, last_step: int) -> float:
    step, typical = state.steps[0], state.scalars[TYPICAL_NORM]
    if norm > 0:
        typical += (min(norm, 10 * typical) - typical) / min(step + 10, 1000)
        state.scalars[TYPICAL_NORM] = typical
    remaining = 1 - step / last_step if step < last_step else 1.0
    calm = CURVATURES[0] / CURVATURES[config.loss]
    return config.rate * AUTO_RATE * calm * remaining / (typical * math.sqrt(1 + step / AUTO_HALF_LIFE))


@kernel()
def run_steps(
    examples: Examples,
    order: np.ndarray,
    store: Any,
    adversary: Any,
    config: SGDConfig,
    state: SGDState,
    gain: float,
    last_step: int,
    work: Workspace,
    predicted: np.ndarray,
) -> bool:
    """Learn from the rows in `order`. Return False before a step that would diverge.

    `predicted` gets the class predicted just before each step. The automatic rate falls to zero at `last_step`,
    where that is known.
    """
    rows, scores, steps = examples.rows, work.scores, work.steps
    for visit, row in enumerate(order):
        upcoming = order[min(visit + _AHEAD, len(order) - 1)]
        rows.fetch(upcoming)
        prefetch(examples.codes, upcoming)
        prefetch(examples.weights, upcoming)
        start, count = rows.span(row)
        code, weight, decay = examples.codes[row], examples.weights[row], state.scalars[DECAY]
        store.read(rows, start, count, gain, work)
        for output in range(len(scores)):
            scores[output] = scores[output] * decay + state.intercept[output]
            if not abs(scores[output]) < (np.inf if config.automatic else _DIVERGED_SCORE):
                return False
        predicted[visit] = predicted_class(scores)
        adversary.worsen(store, rows, row, code, decay * gain, work)
        fill_negative_gradient(config.loss, scores, code, steps)

        if config.automatic:
            norm = _squared_norm(rows, start, count, gain)
            rate = _automatic_rate(config, state, norm, last_step)
            intercept_size = AUTO_INTERCEPT * state.scalars[TYPICAL_NORM]
            for output in range(len(steps)):  # only the squared hinge is steeper, and then on an outlier
                steps[output] = min(max(steps[output], -_LARGEST_GRADIENT), _LARGEST_GRADIENT)
            # An implicit step: however long the row or large its weight, the score cannot overshoot.
            step_size = rate * weight / (1 + rate * weight * (norm + intercept_size) * CURVATURES[config.loss])
            decay /= 1 + rate * config.l2
        else:
            rate = config.rate / (1 + config.rate * config.l2 * state.steps[0])
            step_size, intercept_size = rate * weight, 1.0
            decay *= 1 - rate * config.l2
            for output in range(len(steps)):
                if abs(steps[output]) > _DIVERGED_GRADIENT:
                    return False

        for output in range(len(steps)):
            if config.fit_intercept:
                state.intercept[output] += steps[output] * step_size * intercept_size
            steps[output] *= step_size / decay
        store.write(rows, start, count, gain, work)
        adversary.correct(store, code, gain, work)
        if decay < _FOLD_BELOW:
            store.rescale(decay)
            decay = 1.0
        state.scalars[DECAY] = decay
        state.steps[0] += 1
    return True
