"""Floors under the word radii against all of a class's rivals at once, so that few pairs of classes need solving."""

from __future__ import annotations

import numpy as np

from ironsketch.features.matrices import row_lengths, take_sparse
from ironsketch.model.linear import LinearScore
from ironsketch.readers.rows import SparseRows
from ironsketch.threats.solver import Contest
from ironsketch.threats.text.words import Words, made_by_a_word

_LISTED = 64  # of each class's highest weights, and of its lowest
_BITS = 10  # of a finite floor
_ANY_BUDGET = 2**40
_SURE = 1 + 1e-9  # covers the rounding of a sum that the solver adds in another order
_BLOCK_LOSSES = 2**20


class WordFloors:
    """A word that weighs neither much for the rival nor little for the row's class cannot gain much.

    It does not cover the pairs that removals join.
    """

    def __init__(self, score: LinearScore, threat: Words, columns: tuple[str, ...]) -> None:
        self.score, self.add, self.remove = score, threat.add or int(not threat.remove), threat.remove
        weights, classes = score.weights, len(score.labels)
        ids = [weights.own_ids[score.features.text(column).can_reach(weights.own_ids)] for column in columns]
        # Words that weigh nothing fill the lists of a small vocabulary.
        self._weights = np.pad(weights.weights(np.concatenate(ids)), ((0, 0), (0, _LISTED + 1)))
        centred = self._weights - self._weights.mean(axis=0)
        self._highest, self._other_high = _largest(centred)
        self._lowest, self._other_low = _largest(-centred)
        self._is_high = np.zeros(centred.shape, bool)
        np.put_along_axis(self._is_high, self._highest, True, axis=1)
        self._shared = np.array([weights.shared_bound(np.eye(1, classes, code)[0]) for code in range(classes)])

    def under(self, contest: Contest, words: SparseRows) -> np.ndarray:
        """By row and rival, a budget below which the margin holds. `words` are the features of the whole batch."""
        floors, gains = np.empty(contest.margins.shape), self._gains(contest.own, contest.rivals)
        lengths = row_lengths(words)[contest.rows] * bool(self.remove or self.score.features.word_pairs)
        waiting = np.argsort(-lengths)  # a block is padded to its longest row
        while len(waiting):
            size = max(_BLOCK_LOSSES // ((lengths[waiting[0]] + 1) * len(contest.rivals)), 1)
            at, waiting = waiting[:size], waiting[size:]
            losses = np.zeros((len(contest.rivals), len(at), lengths[at[0]]))
            if losses.size:
                part, is_real = take_sparse(words, contest.rows[at]), np.arange(losses.shape[2]) < lengths[at, None]
                losses[:, is_real] = np.maximum(contest.weights(part.ids) * part.values, 0)
            floors[at] = self._least_budgets(contest.margins[at].T, *gains, _totals_of_best(losses)).T
        return floors

    def _least_budgets(self, margins: np.ndarray, gains: np.ndarray, tail: np.ndarray, held: np.ndarray) -> np.ndarray:
        """By rival and row. `held` is the margin that goes with a text's best 0, 1, 2, ... features."""
        features, budget = self.score.features, max(self.add, self.remove)

        def holds(budgets: np.ndarray) -> np.ndarray:
            added, removed = budgets * self.add // budget, budgets * self.remove // budget
            made, broken = added * made_by_a_word(features), removed + added * features.word_pairs
            listed = np.minimum(made, gains.shape[1] - 1)
            gained = np.take_along_axis(gains, listed, axis=1) + (made - listed) * tail
            lost = np.take_along_axis(held, np.minimum(broken, held.shape[2] - 1)[..., None], axis=2)[..., 0]
            return (gained + lost) * _SURE < margins

        safe = np.zeros(margins.shape, np.int64)
        for bit in reversed(range(_BITS)):
            safe += holds(safe + 2**bit) * 2**bit
        runs_out = (tail == 0) | (not self.add)
        return np.where(runs_out & holds(safe + _ANY_BUDGET), np.inf, safe + 1)

    def _gains(self, own: int, rivals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """By rival, bounds on what the best 0, 1, 2, ... words gain, and on what each further one does."""
        high, low, by_rival = self._highest[rivals], self._lowest[own], rivals[:, None]
        of_low = (self._weights[by_rival, low] - self._weights[own, low]) * ~self._is_high[by_rival, low]
        gains = np.hstack([self._weights[by_rival, high] - self._weights[own, high], of_low])
        tail = np.maximum(self._other_high[rivals] + self._other_low[own], self._shared[rivals] + self._shared[own])
        if self.score.features.word_counts:  # the best word can be repeated
            tail = np.maximum(tail, gains.max(axis=1))
        return _totals_of_best(np.maximum(gains, tail[:, None])), tail[:, None]


def _totals_of_best(amounts: np.ndarray) -> np.ndarray:
    """Along the last axis, the sums of the largest 0, 1, 2, ..."""
    return np.cumulative_sum(np.sort(amounts)[..., ::-1], axis=-1, include_initial=True)


def _largest(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """By class, the places of the largest weights, and a bound on the others."""
    places = np.argpartition(-weights, _LISTED, axis=1)
    return places[:, :_LISTED].copy(), np.maximum(weights[np.arange(len(weights)), places[:, _LISTED]], 0)
