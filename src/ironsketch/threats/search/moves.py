"""What a search needs: a model that answers queries, and a threat's legal moves."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from ironsketch.features.inputs import Inputs, input_count
from ironsketch.model.score import Score


class Oracle:
    """Asks the model, and counts the rows that it was asked about."""

    def __init__(self, score: Score) -> None:
        self.score, self.queries = score, 0

    def scores(self, inputs: Inputs) -> np.ndarray:
        """By row and class."""
        self.queries += input_count(inputs)
        values = self.score.of_inputs(inputs)
        return np.c_[np.zeros(len(values)), values] if values.shape[1] == 1 else values

    def predict(self, inputs: Inputs) -> np.ndarray:
        self.queries += input_count(inputs)
        return self.score.predict(inputs)


def margins_of(scores: np.ndarray, codes: np.ndarray | int) -> np.ndarray:
    """Each row's score for its own class, less its best rival's."""
    is_own = np.arange(scores.shape[1]) == np.reshape(codes, (-1, 1))
    return np.where(is_own, scores, 0).sum(axis=1) - np.where(is_own, -np.inf, scores).max(axis=1)


class Moves(ABC):
    """A move gives a number to each of a row's slots: a column's new value, a word to add, or a typo.

    Arrays of moves are by move and slot, and go with `rows`, the position of the row that each one changes.
    """

    start: np.ndarray  # the moves that change nothing
    slot_turns: np.ndarray  # how often a search should try each slot
    query_size: int  # about how many numbers or characters one query holds
    restarts: int  # how often a search that is stuck should begin again

    @abstractmethod
    def learn(self, oracle: Oracle, hosts: np.ndarray, allowed: int) -> None:
        """Spend up to `allowed` queries, on the first few hosts, to learn what serves every row."""

    @abstractmethod
    def guesses(self, rows: np.ndarray, rivals: np.ndarray) -> Iterator[np.ndarray]:
        """Legal moves towards each row's rival class, which are the best ones if the model is linear."""

    @abstractmethod
    def draw(self, rows: np.ndarray, slots: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A random value for one slot of each row, which is legal by itself."""

    def within_budget(self, rows: np.ndarray, moves: np.ndarray, priority: np.ndarray) -> np.ndarray:
        """The moves made legal where slots share a budget, by undoing the slots of least priority."""
        return moves

    @abstractmethod
    def written(self, rows: np.ndarray, moves: np.ndarray) -> Inputs: ...
