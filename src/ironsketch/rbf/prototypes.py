"""Prototypes trained on their own certificate, after Voracek and Hein (ICML 2022). They use no eigenvectors."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice

import numpy as np

from ironsketch.blas import one_blas_thread
from ironsketch.errors import InputError
from ironsketch.rbf.ball import Ball
from ironsketch.rbf.centres import k_means_by_group, pack, standardised
from ironsketch.rbf.checks import checked_codes, checked_rows
from ironsketch.rbf.loss import Loss, Prototypes, adam_step, add_gradient
from ironsketch.rbf.model import RBFModel, row_blocks, squared_norms
from ironsketch.rbf.space import Space
from ironsketch.threads import core_count
from ironsketch.validation import check_count

# Training runs in units where gamma is 1, so these suit data of any unit.
_TYPICAL_MARGIN = 9.0  # of the nearest prototype's log-weight over the nearest of another class
_TABLE_MARGIN = 3.0  # the classes of a table overlap, so more prototypes should have a say
_STEP_LENGTH = 0.4
_BIAS_RATE = 0.05
_LARGEST_BIAS = 20.0
_SOFTNESS = 2.0
_CAP = 2.0
_BATCH = 512
_LEAST_BATCH = 64
_LEAST_BATCHES = 8  # an epoch: on a small set, larger batches are slower and certify no more
_LEAST_STEPS = 200
_SCALE_ROWS = 4000


def fit_prototypes(
    X: np.ndarray,
    codes: np.ndarray,
    n_classes: int,
    *,
    n_prototypes: int = 500,
    ball: Ball | None,
    seed: int,
    epochs: int = 15,
    space: Space | None = None,
) -> RBFModel:
    """Fit at most `n_prototypes` weighted centres so that as many rows as possible are certified in `ball`.

    `X` and `ball` are in the units of the input, which `space` may scale.
    Classes share the prototypes evenly, and none gets more than it has rows. Small data sets get extra epochs.
    """
    X = checked_rows(X)
    codes = checked_codes(codes, len(X), n_classes)
    if not len(X):
        raise InputError("There are no rows to fit.")
    check_count("n_prototypes", n_prototypes, len(np.unique(codes)))
    check_count("epochs", epochs, 1)
    ball = ball or Ball("l2", 0.0, np.full(X.shape[1], -np.inf), np.full(X.shape[1], np.inf))
    ball.check_inside(X)
    rng = np.random.default_rng(seed)

    space = space or Space()
    rows, unit, origin = standardised(space.scaled(X))
    centres, classes = k_means_by_group(rows, codes, n_prototypes, rng)
    margin = _TABLE_MARGIN if space.is_scaled else _TYPICAL_MARGIN
    zoom = float(np.sqrt(margin / _typical_gap(rows, centres, classes, rng)))
    rows *= zoom
    centres *= zoom
    unit /= zoom
    lower, upper = np.clip((space.scaled(np.array([ball.lower, ball.upper])) - origin) / unit, -1e30, 1e30).astype("f4")
    factors = space.scaled(np.ones(X.shape[1]))
    largest = factors[ball.free].max(initial=0) or 1.0
    factors = np.clip(factors / largest, 1e-8, 1).astype("f4")
    loss = Loss(ball.eps * largest / unit, ball.euclidean, lower, upper, ball.free, _SOFTNESS, _CAP, factors)
    prototypes = Prototypes(centres, np.zeros(len(centres), np.float32))
    _train(prototypes, classes, rows, codes, loss, epochs, rng)

    stored, scale, offset = pack(origin + unit * centres.astype(np.float64), unit**-2)
    compact_classes = classes.astype(np.min_scalar_type(n_classes - 1))
    return RBFModel(stored, np.exp(prototypes.biases), unit**-2, n_classes, compact_classes, scale, offset, space)


def _typical_gap(rows: np.ndarray, centres: np.ndarray, classes: np.ndarray, rng: np.random.Generator) -> float:
    """The median gap in squared distance between a row's nearest centre and its nearest of another class."""
    sample, centres = rows[rng.permutation(len(rows))[:_SCALE_ROWS]].astype(np.float64), centres.astype(np.float64)
    gaps = np.empty(len(sample))
    for block in row_blocks(len(sample), len(centres)):
        logs = 2 * sample[block] @ centres.T - squared_norms(centres)
        others = np.where(classes == classes[logs.argmax(axis=1), None], -np.inf, logs)
        gaps[block] = logs.max(axis=1) - others.max(axis=1)
    gaps = gaps[(gaps > 1e-14) & (gaps < np.inf)]
    return float(np.median(gaps)) if len(gaps) else 1.0


def _batches(n_rows: int, per_epoch: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    while True:
        yield from np.array_split(rng.permutation(n_rows), per_epoch)


def _train(
    prototypes: Prototypes,
    classes: np.ndarray,
    rows: np.ndarray,
    codes: np.ndarray,
    loss: Loss,
    epochs: int,
    rng: np.random.Generator,
) -> None:
    centres, biases = prototypes
    # Each half of a batch has a thread and a gradient, so that sums round alike on any number of cores.
    gradients = [Prototypes(np.zeros_like(centres), np.zeros_like(biases)) for _ in range(2)]
    centre_moments, bias_moments = (np.zeros((2, part.size), np.float32) for part in prototypes)
    # Prototypes gain from leaving the data's range, but a limit keeps them fit for a byte a cell.
    leeway = np.ptp(rows, axis=0).max()
    lowest, highest = rows.min(axis=0) - leeway, rows.max(axis=0) + leeway
    # Many prototypes memorise their rows unless each batch hides some of them.
    hidden_share = np.clip(0.1 * np.log2(np.bincount(classes)[classes] / 25), 0, 0.5)
    per_epoch = -(-len(rows) // min(max(len(rows) // _LEAST_BATCHES, _LEAST_BATCH), _BATCH))
    steps = max(epochs * per_epoch, _LEAST_STEPS)
    rate = _STEP_LENGTH / np.sqrt(max(rows.shape[1], 64))

    def add_half(offsets: np.ndarray, half: np.ndarray, gradient: Prototypes) -> None:
        chosen = rows[half]
        logs = (2 * chosen) @ centres.T
        logs += offsets
        add_gradient(chosen, codes[half], logs, centres, classes, loss, gradient)

    with one_blas_thread(), ThreadPoolExecutor(min(2, core_count())) as pool:
        for step, batch in enumerate(islice(_batches(len(rows), per_epoch, rng), steps), start=1):
            offsets = np.where(rng.random(len(centres)) < hidden_share, -np.inf, biases - squared_norms(centres))
            list(pool.map(partial(add_half, offsets), np.array_split(batch, 2), gradients))
            decay = (1 + np.cos(np.pi * step / (steps + 1))) / 2
            centre_parts, bias_parts = (tuple(part.ravel() for part in parts) for parts in zip(*gradients, strict=True))
            adam_step(centres.ravel(), centre_parts, centre_moments, decay * rate, step)
            adam_step(biases, bias_parts, bias_moments, decay * _BIAS_RATE, step)
            np.minimum(np.maximum(centres, lowest, out=centres), highest, out=centres)
            np.clip(biases, -_LARGEST_BIAS, _LARGEST_BIAS, out=biases)
