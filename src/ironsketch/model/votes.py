"""A score that counts votes, and how many of them must change to flip it."""

from abc import abstractmethod

import numpy as np

from ironsketch.model.score import Score
from ironsketch.readers.rows import Rows


class VoteScore(Score):
    """Each class's votes. Two classes share one score: the second's votes less the first's."""

    is_log_odds = False

    @abstractmethod
    def votes(self, rows: Rows) -> np.ndarray:
        """By row and class."""

    @property
    @abstractmethod
    def voter_count(self) -> int: ...

    def values(self, rows: Rows) -> np.ndarray:
        votes = self.votes(rows).astype(np.float64)
        return np.diff(votes, axis=1) if len(self.labels) == 2 else votes


def count_votes(choices: np.ndarray, classes: int) -> np.ndarray:
    """By row and class, given each voter's class by row and voter."""
    if classes == 2:
        second = np.count_nonzero(choices, axis=1)
        return np.column_stack([choices.shape[1] - second, second])
    cells = np.arange(len(choices))[:, None] * classes + choices
    return np.bincount(cells.ravel(), minlength=len(choices) * classes).reshape(-1, classes)


def votes_to_flip(values: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For rows that win their vote, the fewest votes that must change to lose it, and the class that then wins.

    A changed vote closes the gap to a rival by at most 2, and a tie goes to the earlier class.
    """
    votes = np.column_stack([np.zeros(len(values)), values]) if values.shape[1] == 1 else values
    rows, wins_ties = np.arange(len(codes)), np.arange(votes.shape[1]) < codes[:, None]
    needed = (votes[rows, codes][:, None] - votes - wins_ties) // 2 + 1
    needed[rows, codes] = np.inf
    return needed.min(axis=1), needed.argmin(axis=1)
