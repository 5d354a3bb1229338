"""A white-box attack on RBF scores. It shows how much of the gap below the certificate is real."""

import numpy as np

from ironsketch.jit import kernel
from ironsketch.rbf.ball import Ball, furthest_move
from ironsketch.rbf.certificate import certified
from ironsketch.rbf.checks import checked_codes, checked_rows
from ironsketch.rbf.model import RBFModel

_FIRST_STEPS = 6
_RESTART_STEPS = 12
_RESTART_RIVALS = (0, 1, 2, 0, 1, 0, 3)  # by rank among the other classes


def attack_rows(rbf: RBFModel, X: np.ndarray, codes: np.ndarray, ball: Ball, seed: int) -> np.ndarray:
    """Return float64 rows moved within `ball` so as to be misclassified. Rows already wrong stay where they are.

    Every row gets a short descent, certified or not. Uncertified survivors then get restarts against several rivals.
    """
    X = checked_rows(X, rbf.width)
    codes = checked_codes(codes, len(X), rbf.n_classes)
    ball.check_inside(X)
    moved = X.astype(np.float64)
    if ball.eps == 0 or rbf.n_classes < 2:
        return moved
    attack = _Attack(rbf, X, codes, ball, moved)
    targets = attack.run(np.flatnonzero(attack.margins > 0), 0, _FIRST_STEPS, None)
    targets = targets[~certified(rbf, X[targets], codes[targets], ball)]
    rng = np.random.default_rng(seed)
    for rank in _RESTART_RIVALS:
        targets = attack.run(targets, rank % (rbf.n_classes - 1), _RESTART_STEPS, rng)
    return moved


@kernel()
def _furthest_moves(
    directions: np.ndarray, down: np.ndarray, up: np.ndarray, eps: float, euclidean: bool, moves: np.ndarray
) -> None:
    for row in range(len(directions)):
        furthest_move(directions[row], down[row], up[row], eps, euclidean, moves[row])


class _Attack:
    """Keeps in `moved` the best move found for each row, as judged by the real predictor."""

    def __init__(self, rbf: RBFModel, X: np.ndarray, codes: np.ndarray, ball: Ball, moved: np.ndarray) -> None:
        self.X, self.codes, self.ball, self.moved = X, codes, ball, moved
        self.scaled, self.votes = rbf.scaled_centres(), rbf.votes()
        self.centres, self.norms = self.scaled.centres.astype(np.float32), self.scaled.norms.astype(np.float32)
        self.class_votes = np.ascontiguousarray(self.votes.T / (np.abs(self.votes).max() or 1), np.float32)
        by_rival = self._margins_by_rival(X, codes)
        self.rivals, self.margins = np.argsort(by_rival, axis=1), by_rival.min(axis=1)

    def _margins_by_rival(self, X: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """How far each row's class is ahead of each other class."""
        scores, own = self.scaled.average(X, self.votes), (np.arange(len(X)), codes)
        by_rival = scores[own][:, None] - scores
        by_rival[own] = np.inf
        return by_rival

    def run(self, targets: np.ndarray, rank: int, steps: int, rng: np.random.Generator | None) -> np.ndarray:
        """Attack the target rows towards their rival of this rank, and return those that survive."""
        for block in self.scaled.blocks(len(targets)):
            chosen = targets[block]
            X = self.X[chosen].astype(np.float64)
            by_rival = self.class_votes[self.codes[chosen]] - self.class_votes[self.rivals[chosen, rank]]
            moved = self._apply(X, self._descend(X, by_rival, steps, rng))
            margins = self._margins_by_rival(moved, self.codes[chosen]).min(axis=1)
            better = margins <= self.margins[chosen]
            self.moved[chosen[better]], self.margins[chosen[better]] = moved[better], margins[better]
        return targets[self.margins[targets] >= 0]

    def _descend(self, X: np.ndarray, by_rival: np.ndarray, steps: int, rng: np.random.Generator | None) -> np.ndarray:
        """Frank-Wolfe ascent of log(opposition) - log(support). Each iterate is a mean of allowed moves."""
        down, up = (np.ascontiguousarray(room) for room in self.ball.room(X))

        def towards(directions: np.ndarray) -> np.ndarray:
            moves = np.empty(X.shape)
            _furthest_moves(directions.astype(np.float64), down, up, float(self.ball.eps), self.ball.euclidean, moves)
            return moves

        with np.errstate(divide="ignore"):
            sides = [np.maximum(np.log(np.maximum(side, 0)), -1e30) for side in (-by_rival, by_rival)]
        moves = np.zeros(X.shape) if rng is None else towards(rng.standard_normal(X.shape))
        best_moves, best = moves.copy(), np.full(len(X), -np.inf)
        for step in range(steps + 1):
            logs = (2 * self.scaled.place(X + moves)).astype(np.float32) @ self.centres.T - self.norms
            # Noise in a restart's first choice of opponents sends it to another local optimum.
            noise = 2 * rng.gumbel(size=logs.shape).astype(np.float32) if rng is not None and step == 0 else 0
            opposition, opponents = _softmax(logs + sides[0] + noise)
            support, supporters = _softmax(logs + sides[1])
            if step:
                better = opposition - support > best
                best_moves[better], best[better] = moves[better], (opposition - support)[better]
            if step < steps:
                moves += 2 / (step + 2) * (towards((opponents - supporters) @ self.centres * self.scaled.zooms) - moves)
        return best_moves

    def _apply(self, X: np.ndarray, moves: np.ndarray) -> np.ndarray:
        """Add moves so that rounding cannot carry a row out of the ball or the box."""
        if self.ball.euclidean:
            moves *= self.ball.eps / np.maximum(np.linalg.norm(moves, axis=1, keepdims=True), self.ball.eps)
        moves *= 1 - 1e-12
        moved = X + moves
        moved = np.where(np.abs(moved - X) > np.abs(moves), np.nextafter(moved, X), moved)
        return np.clip(moved, np.minimum(self.ball.lower, X), np.maximum(self.ball.upper, X))


def _softmax(logs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's log of the total weight, and its shares."""
    top = logs.max(axis=1, keepdims=True)
    weights = np.exp(np.maximum(logs - top, -40))
    totals = weights.sum(axis=1, keepdims=True)
    return (top + np.log(totals))[:, 0], weights / totals
