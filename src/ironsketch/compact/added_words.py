"""Training many classes against added words.

The training loop finds the worst words against every rival for every row, which takes minutes with dozens of classes.
But the best word to add depends on the two classes and hardly on the row. So here it is found once for a whole batch of
rows, as a smooth maximum, which for all pairs of classes is one matrix product.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ironsketch.blas import one_blas_thread
from ironsketch.features.matrices import to_sparse
from ironsketch.model.linear import probabilities
from ironsketch.readers.rows import Rows

_STEPS, _BATCH = 300, 512
_RATE = 0.2  # Adam's first rate against one word; weights must be smaller against more
_SMOOTHING = 0.1  # how far a word's weight may be under the largest and still count as nearly the worst
_MOST_EXPONENT = 300.0


class AddedWords(NamedTuple):
    add: int  # the most words
    addable: np.ndarray  # by column
    attacking: np.ndarray  # by class

    def loss_gradient(self, parameters: np.ndarray, X: np.ndarray, codes: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """The gradient of the log loss on the attacked scores, for weights by column and class, then the intercept.

        Each added word is charged as the worst one, which overstates the attack a little.
        """
        words, smoothing = np.flatnonzero(self.addable), _SMOOTHING / self.add
        centred = parameters[words] - parameters[words].mean(axis=1, keepdims=True)
        rising = np.exp(np.clip(centred / smoothing, -_MOST_EXPONENT, _MOST_EXPONENT))
        falling = 1 / rising
        sums = falling.T @ rising + 1  # by class and rival; the 1 is for adding nothing
        at_risk = self.attacking[:, None] & ~np.eye(len(sums), dtype=bool)
        gains = at_risk * self.add * smoothing * np.log(sums)

        predicted = probabilities(X @ parameters[:-1] + parameters[-1] + gains[codes]) * shares[:, None]
        own = np.eye(len(sums))[codes]
        errors = predicted - own * shares[:, None]
        gradient = np.vstack([X.T @ errors, errors.sum(axis=0)])
        by_pair = at_risk * self.add * (own.T @ predicted) / sums
        gradient[words] += rising * (falling @ by_pair) - falling * (rising @ by_pair.T)
        return gradient

    def fit(
        self, rows: Rows, codes: np.ndarray, weights: np.ndarray, chosen: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """The weights, by class and column, and the intercept that Adam finds on the chosen rows."""
        from scipy.sparse import csr_array

        sparse = to_sparse(rows)
        X = csr_array((sparse.values, sparse.ids.astype(np.int64), sparse.indptr), (len(codes), len(self.addable)))
        parameters, mean, square = np.zeros((3, len(self.addable) + 1, len(self.attacking)))
        with one_blas_thread():
            for step in range(1, _STEPS + 1):
                batch = rng.choice(chosen, _BATCH)
                gradient = self.loss_gradient(parameters, X[batch], codes[batch], weights[batch] / _BATCH)
                mean += 0.1 * (gradient - mean)
                square += 0.01 * (gradient * gradient - square)
                rate = _RATE / self.add * (1 - step / _STEPS) / (1 - 0.9**step)
                parameters -= rate * mean / (np.sqrt(square / (1 - 0.99**step)) + 1e-4)
        return np.ascontiguousarray(parameters[:-1].T), parameters[-1]
