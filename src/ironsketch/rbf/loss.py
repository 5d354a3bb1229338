"""The loss that trains prototypes on their certificate, and its optimiser. Lengths are in units where gamma is 1.

A row's violation M is the log of the certificate's sum of shares (see `proof`), taken over the opponents of all
rivals at once and with the box. The loss is softplus(M / softness) - softplus((M - cap) / softness): rows far beyond
the cap are given up, so that they do not drag prototypes away from rows that can be saved.
"""

from typing import NamedTuple

import numpy as np

from ironsketch.jit import kernel, subroutine
from ironsketch.rbf.ball import furthest_move

_SUPPORTERS = 12
_OPPONENTS = 24
_NEGLIGIBLE_LOG = 5.0  # terms this far below the largest are left out, which only training may do


class Loss(NamedTuple):
    eps: float
    euclidean: bool
    lower: np.ndarray
    upper: np.ndarray
    free: np.ndarray
    softness: float
    cap: float
    factors: np.ndarray  # by column, the length here of a unit of `eps`. `lower` and `upper` are in the lengths here


class Prototypes(NamedTuple):
    """Prototypes or their gradient. Prototype i has log-weight `biases[i] - |x - centres[i]|^2`."""

    centres: np.ndarray
    biases: np.ndarray


@subroutine()
def _pick_largest(logs: np.ndarray, classes: np.ndarray, code: int, own: np.bool_, picked: np.ndarray) -> int:
    """Fill `picked` with the heaviest prototypes of the class, or of all others, in order. Return how many."""
    count, floor = 0, -np.inf
    for i in range(len(logs)):
        if logs[i] > floor and (classes[i] == code) == own:
            count = min(count + 1, len(picked))
            place = count - 1
            while place > 0 and logs[picked[place - 1]] < logs[i]:
                picked[place] = picked[place - 1]
                place -= 1
            picked[place] = i
            if count == len(picked):
                floor = logs[picked[-1]]
    return count


@subroutine()
def _softmax(logs: np.ndarray, count: int) -> float:
    """Turn the first `count` logs into shares, and return the log of their total."""
    top, total = -np.inf, 0.0
    for i in range(count):
        top = max(top, logs[i])
    for i in range(count):
        logs[i] = np.exp(logs[i] - top)
        total += logs[i]
    for i in range(count):
        logs[i] /= total
    return top + np.log(total)


@kernel(allocates=True, reorder=True)
def add_gradient(
    rows: np.ndarray,
    codes: np.ndarray,
    logs: np.ndarray,
    centres: np.ndarray,
    classes: np.ndarray,
    loss: Loss,
    gradient: Prototypes,
) -> None:
    """Add the gradient of the loss on float32 `rows`, whose log-weights are `logs`, to `gradient`."""
    width = rows.shape[1]
    own, others = np.empty(_SUPPORTERS, np.int64), np.empty(_OPPONENTS, np.int64)
    support, shares = np.empty(_SUPPORTERS, np.float32), np.empty(_OPPONENTS, np.float32)
    moves, vectors = np.empty((_OPPONENTS, width), np.float32), np.empty((6, width), np.float32)
    mean, direction, mean_gradient, down, up = vectors[0], vectors[1], vectors[2], vectors[3], vectors[4]
    zero, factors, shrinks = np.float32(0), loss.factors, vectors[5]
    for k in range(width):
        shrinks[k] = 1 / factors[k]
    for row in range(len(rows)):
        x, log = rows[row], logs[row]
        n_own = _pick_largest(log, classes, codes[row], np.bool_(True), own)
        n_near = _pick_largest(log, classes, codes[row], np.bool_(False), others)
        if n_own == 0 or n_near == 0:
            continue
        while log[own[n_own - 1]] < log[own[0]] - _NEGLIGIBLE_LOG:
            n_own -= 1
        for i in range(n_own):
            support[i] = log[own[i]]
        log_support = _softmax(support, n_own)
        for k in range(width):
            mean[k] = mean_gradient[k] = zero
            down[k] = min(loss.lower[k] - x[k], zero) * shrinks[k] if loss.free[k] else zero
            up[k] = max(loss.upper[k] - x[k], zero) * shrinks[k] if loss.free[k] else zero
        for i in range(n_own):
            centre, share = centres[own[i]], support[i]
            for k in range(width):
                mean[k] += share * centre[k]

        n_others, worst, longest_push = 0, -np.inf, 0.0
        for j in range(n_near):
            if log[others[j]] + 1.2 * longest_push < worst - _NEGLIGIBLE_LOG:
                break
            centre = centres[others[j]]
            for k in range(width):
                direction[k] = (centre[k] - mean[k]) * factors[k]
            push = 2 * furthest_move(direction, down, up, loss.eps, loss.euclidean, moves[j])
            shares[j] = log[others[j]] + push
            worst, longest_push = max(worst, shares[j]), max(longest_push, push)
            n_others += 1
        violation = _softmax(shares, n_others) - log_support
        slope = 1 / (1 + np.exp(-violation / loss.softness)) - 1 / (1 + np.exp((loss.cap - violation) / loss.softness))

        for j in range(n_others):
            if shares[j] > 1e-3:
                centre, move, target = centres[others[j]], moves[j], gradient.centres[others[j]]
                factor = np.float32(2 * slope * shares[j])
                gradient.biases[others[j]] += factor / 2
                for k in range(width):
                    target[k] += factor * (x[k] + move[k] * factors[k] - centre[k])
                    mean_gradient[k] -= factor * move[k] * factors[k]
        for i in range(n_own):
            centre, target, share = centres[own[i]], gradient.centres[own[i]], support[i]
            along = zero
            for k in range(width):
                along += (centre[k] - mean[k]) * mean_gradient[k]
            factor = np.float32(2 * share * (along - slope))
            gradient.biases[own[i]] += factor / 2
            for k in range(width):
                target[k] += share * mean_gradient[k] + factor * (x[k] - centre[k])


@kernel(reorder=True)
def adam_step(values: np.ndarray, halves: tuple[np.ndarray, ...], moments: np.ndarray, rate: float, step: int) -> None:
    """Take Adam's step number `step` (from 1) on flat float32 arrays, and clear the gradient's two halves."""
    real = np.float32
    size = real(rate * np.sqrt(1 - 0.99**step) / (1 - 0.9**step))
    first, second, one, other = moments[0], moments[1], halves[0], halves[1]
    for k in range(len(values)):
        # The tiny constants keep idle moments from decaying into slow denormal numbers.
        slope = one[k] + other[k] + real(1e-15)
        first[k] = real(0.9) * first[k] + real(0.1) * slope
        second[k] = real(0.99) * second[k] + real(0.01) * slope * slope
        values[k] -= size * first[k] / (np.sqrt(second[k]) + real(1e-3))
        one[k] = other[k] = 0
