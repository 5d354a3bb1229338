"""Certificates for RBF scores: which rows no allowed move can flip, and out to what budget.

Both classifiers score class c by the mean of `A[i, c]` over centres i, under weights `exp(-gamma |x - x_i|^2)`. A
spectral model's A is a logistic head on the centres' features; a prototype has one learned weight, for its own class.
`proof.py` has the inequality.

- The proof covers `l2` and `linf`, with bounds and frozen columns. Categories are frozen, and other threats are
  refused.
- With scaled columns, the move stays in the units of the input, and each column of `x_j - mu` is weighted by its scale.
- It runs in float64, with an allowance for the rounding of both proof and predictor. Ties are not certified.
- A row's radius is a lower bound. It gets the full proof at the threat's budget, and the first two stages elsewhere.

The attack is Frank-Wolfe ascent with restarts, and every move is replayed through the predictor.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from ironsketch.rbf.ball import Ball
from ironsketch.rbf.checks import checked_codes, checked_rows
from ironsketch.rbf.model import RBFModel, squared_norms, weighted_means
from ironsketch.rbf.proof import ProofSettings, RowTerms, Scratch, proven_radius
from ironsketch.threads import map_blocks

_ROWS_A_TASK = 32


def certified(rbf: RBFModel, X: np.ndarray, codes: np.ndarray, ball: Ball) -> np.ndarray:
    """Say for each row whether its class provably has the strictly largest score under every move in `ball`.

    False means that no proof was found, not that an attack exists.
    """
    return _Certifier(rbf, ball).radii(X, codes, search=False) > ball.eps


def certified_radius(rbf: RBFModel, X: np.ndarray, codes: np.ndarray, ball: Ball) -> np.ndarray:
    """Bound from below the smallest budget that flips each row: 0 if misclassified, inf if no budget can.

    The bound exceeds `ball.eps` exactly where `certified` holds. At other budgets it comes from a cheaper proof.
    """
    return _Certifier(rbf, ball).radii(X, codes, search=True)


class _Certifier:
    """Does the matrix products for blocks of rows, and hands each row to the compiled proof."""

    def __init__(self, rbf: RBFModel, ball: Ball) -> None:
        ball.check_inside(rbf.centres[:0])
        self.rbf, self.ball, self.scaled = rbf, ball, rbf.scaled_centres()
        self.columns = slice(None) if ball.free.all() else np.flatnonzero(ball.free)
        # A move r multiplies a centre's weight by exp(2 <r * zooms, centre>) and a common factor. With the columns'
        # unequal zooms carried by the centres, the moves stay a ball, and are no shorter than the scaled ones.
        zooms = self.scaled.zooms[self.columns]
        self.zoom = float(zooms.max(initial=0)) or 1.0
        centres = np.ascontiguousarray(self.scaled.centres[:, self.columns])
        if rbf.space.is_scaled:
            centres = centres * (zooms / self.zoom)
        self.norms = squared_norms(centres)
        self.lowest, self.highest = centres.min(axis=0), centres.max(axis=0)
        votes = rbf.votes()
        self.votes = votes / (np.abs(votes).max() or 1.0)
        # A float64 sum of k terms errs by less than k * 2^-53 of their total size. A proof and a prediction
        # together chain about a dozen sums, so 64 times that for the longest sum covers them all.
        rounding = 64 * (sum(rbf.centres.shape) + 16) * 2.0**-53
        handicap = 0.0 if rbf.one_hot else rounding  # one-hot scores are sums of positive terms
        self.settings = ProofSettings(centres, np.ascontiguousarray(self.votes.T), ball.euclidean, handicap, rounding)

    def radii(self, X: np.ndarray, codes: np.ndarray, *, search: bool) -> np.ndarray:
        X = checked_rows(X, self.rbf.width)
        codes = checked_codes(codes, len(X), self.rbf.n_classes)
        self.ball.check_inside(X)
        # Proving slightly more than is asked makes a proven radius exceed eps, whatever the rounding.
        eps = max(self.ball.eps * self.zoom * (1 + 1e-9), 1e-100)
        radii = np.empty(len(X))
        for block in self.scaled.blocks(len(X)):
            prove = partial(self._prove, self._rows(X[block], codes[block]), eps, search)
            radii[block] = np.concatenate(map_blocks(prove, block.stop - block.start, _ROWS_A_TASK))
        in_data_units = radii / self.zoom * (1 - 1e-12)
        return np.where(radii >= eps, in_data_units, np.minimum(in_data_units, self.ball.eps))

    def _prove(self, row_at: Callable[[int], RowTerms], eps: float, search: bool, part: slice) -> np.ndarray:
        work = Scratch.allocate(*self.settings.centres.shape)
        rows = map(row_at, range(part.start, part.stop))
        return np.array([proven_radius(self.settings, row, eps, search, work) for row in rows])

    def _rows(self, X: np.ndarray, codes: np.ndarray) -> Callable[[int], RowTerms]:
        logs = self.scaled.log_weights(X)
        weights = logs.copy()
        scores = weighted_means(weights, self.votes)
        weights[logs < -500] = 0  # support may be understated, never overstated
        scores[np.arange(len(X)), codes] = np.inf
        rivals = np.ascontiguousarray(np.argsort(-scores, axis=1)[:, 1:])

        # Support against the strongest rival has about the same mean as against any other,
        # so one product serves them all through the triangle inequality.
        strongest = rivals[:, 0] if rivals.size else codes
        support = np.maximum(self.settings.votes[codes] - self.settings.votes[strongest], 0) * weights
        pivots = support @ self.settings.centres / np.maximum(support.sum(axis=1, keepdims=True), 1e-300)
        pivots = np.clip(pivots, self.lowest, self.highest)
        reach = self._euclidean_reach(pivots) if self.ball.euclidean else self._manhattan_reach(pivots)

        down, up = (np.ascontiguousarray(room[:, self.columns]) * self.zoom for room in self.ball.room(X))
        widest = np.maximum(-down, up)
        spans = np.sqrt(squared_norms(widest)) if self.ball.euclidean else widest.max(axis=1, initial=0)
        sizes = np.sqrt(squared_norms(self.scaled.place(X))) + np.sqrt(self.scaled.norms.max())
        parts = (codes, rivals, logs, weights, pivots, reach, down, up, spans, sizes)
        return lambda index: RowTerms(*(part[index] for part in parts))

    def _euclidean_reach(self, pivots: np.ndarray) -> np.ndarray:
        squares = (-2 * pivots) @ self.settings.centres.T
        squares += self.norms
        # The allowance goes under the root, which would magnify an error near zero.
        squares += ((1 + self.settings.rounding) * squared_norms(pivots) + self.settings.rounding * self.norms.max())[
            :, None
        ]
        return np.sqrt(squares, out=squares)

    def _manhattan_reach(self, pivots: np.ndarray) -> np.ndarray:
        """Over a column's range, |t - pivot| lies below its chord, which is linear in t."""
        at_lowest, at_highest = pivots - self.lowest, self.highest - pivots
        ranges = self.highest - self.lowest
        slopes = (at_highest - at_lowest) / np.where(ranges > 0, ranges, 1)
        return slopes @ self.settings.centres.T + (at_lowest.sum(axis=1) - slopes @ self.lowest)[:, None]
