"""Certificates for kernel scores: which rows no allowed move can flip, and out to what budget."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ironsketch.spectral.ball import Ball
from ironsketch.spectral.checks import checked_codes, checked_rows
from ironsketch.spectral.machine import KernelMachine, squared_norms, weighted_means
from ironsketch.spectral.proof import Row, Rules, Scratch, proven_radius
from ironsketch.threads import map_blocks

_ROWS_A_TASK = 32


def certified(machine: KernelMachine, X: np.ndarray, codes: np.ndarray, ball: Ball) -> np.ndarray:
    """Say for each row whether its class provably has the strictly largest score under every move in `ball`.

    False means that no proof was found, not that an attack exists.
    """
    return _Certifier(machine, ball).radii(X, codes, search=False) > ball.eps


def certified_radius(machine: KernelMachine, X: np.ndarray, codes: np.ndarray, ball: Ball) -> np.ndarray:
    """Bound from below the smallest budget that flips each row: 0 if misclassified, inf if no budget can.

    The bound exceeds `ball.eps` exactly where `certified` holds. At other budgets it comes from a cheaper proof.
    """
    return _Certifier(machine, ball).radii(X, codes, search=True)


class _Certifier:
    """Does the matrix products for blocks of rows, and hands each row to the compiled proof."""

    def __init__(self, machine: KernelMachine, ball: Ball) -> None:
        ball.check_inside(machine.centres[:0])
        self.machine, self.ball, self.frame = machine, ball, machine.frame()
        self.columns = slice(None) if ball.free.all() else np.flatnonzero(ball.free)
        centres = np.ascontiguousarray(self.frame.centres[:, self.columns])
        self.norms = squared_norms(centres)
        self.lowest, self.highest = centres.min(axis=0), centres.max(axis=0)
        votes = machine.votes()
        self.votes = votes / (np.abs(votes).max() or 1.0)
        # A float64 sum of k terms errs by less than k * 2^-53 of their total size. A proof and a prediction
        # together chain about a dozen sums, so 64 times that for the longest sum covers them all.
        rounding = 64 * (sum(machine.centres.shape) + 16) * 2.0**-53
        handicap = 0.0 if machine.one_hot else rounding  # one-hot scores are sums of positive terms
        self.rules = Rules(centres, np.ascontiguousarray(self.votes.T), ball.euclidean, handicap, rounding)

    def radii(self, X: np.ndarray, codes: np.ndarray, *, search: bool) -> np.ndarray:
        X = checked_rows(X, self.machine.width)
        codes = checked_codes(codes, len(X), self.machine.n_classes)
        self.ball.check_inside(X)
        # Proving slightly more than is asked makes a proven radius exceed eps, whatever the rounding.
        eps = max(self.ball.eps * self.frame.zoom * (1 + 1e-9), 1e-100)
        radii = np.empty(len(X))
        for block in self.frame.blocks(len(X)):
            prove = partial(self._prove, self._rows(X[block], codes[block]), eps, search)
            radii[block] = np.concatenate(map_blocks(prove, block.stop - block.start, _ROWS_A_TASK))
        in_data_units = radii / self.frame.zoom * (1 - 1e-12)
        return np.where(radii >= eps, in_data_units, np.minimum(in_data_units, self.ball.eps))

    def _prove(self, row_at: Callable[[int], Row], eps: float, search: bool, part: slice) -> np.ndarray:
        work = Scratch.allocate(*self.rules.centres.shape)
        rows = map(row_at, range(part.start, part.stop))
        return np.array([proven_radius(self.rules, row, eps, search, work) for row in rows])

    def _rows(self, X: np.ndarray, codes: np.ndarray) -> Callable[[int], Row]:
        logs = self.frame.log_weights(X)
        weights = logs.copy()
        scores = weighted_means(weights, self.votes)
        weights[logs < -500] = 0  # support may be understated, never overstated
        scores[np.arange(len(X)), codes] = np.inf
        rivals = np.ascontiguousarray(np.argsort(-scores, axis=1)[:, 1:])

        # Support against the strongest rival has about the same mean as against any other,
        # so one product serves them all through the triangle inequality.
        strongest = rivals[:, 0] if rivals.size else codes
        support = np.maximum(self.rules.votes[codes] - self.rules.votes[strongest], 0) * weights
        pivots = support @ self.rules.centres / np.maximum(support.sum(axis=1, keepdims=True), 1e-300)
        pivots = np.clip(pivots, self.lowest, self.highest)
        reach = self._euclidean_reach(pivots) if self.ball.euclidean else self._manhattan_reach(pivots)

        down, up = (np.ascontiguousarray(room[:, self.columns]) * self.frame.zoom for room in self.ball.room(X))
        widest = np.maximum(-down, up)
        spans = np.sqrt(squared_norms(widest)) if self.ball.euclidean else widest.max(axis=1, initial=0)
        sizes = np.sqrt(squared_norms(self.frame.place(X))) + np.sqrt(self.frame.norms.max())
        parts = (codes, rivals, logs, weights, pivots, reach, down, up, spans, sizes)
        return lambda index: Row(*(part[index] for part in parts))

    def _euclidean_reach(self, pivots: np.ndarray) -> np.ndarray:
        squares = (-2 * pivots) @ self.rules.centres.T
        squares += self.norms
        # The allowance goes under the root, which would magnify an error near zero.
        squares += ((1 + self.rules.rounding) * squared_norms(pivots) + self.rules.rounding * self.norms.max())[:, None]
        return np.sqrt(squares, out=squares)

    def _manhattan_reach(self, pivots: np.ndarray) -> np.ndarray:
        """Over a column's range, |t - pivot| lies below its chord, which is linear in t."""
        at_lowest, at_highest = pivots - self.lowest, self.highest - pivots
        ranges = self.highest - self.lowest
        slopes = (at_highest - at_lowest) / np.where(ranges > 0, ranges, 1)
        return slopes @ self.rules.centres.T + (at_lowest.sum(axis=1) - slopes @ self.lowest)[:, None]
