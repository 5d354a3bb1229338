"""How well a score ranks one class above the others, in bounded memory."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

FALSE_ALARM_LIMITS = (0.0001, 0.001, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5)
_HELD_PER_POINT = 4  # a summary grows to this many times its size before it is cut back


class ScoreSummary:
    """Scores and their counts. Past a bound, neighbours are merged: least at the ends, where thresholds are set."""

    def __init__(self, points: int) -> None:
        self.exact = True
        self._points, self._held = points, 0
        self._scores, self._counts = np.zeros(0), np.zeros(0)
        self._recent: list[np.ndarray] = []

    def add(self, scores: np.ndarray) -> None:
        if self._held > _HELD_PER_POINT * self._points:  # before adding, so that a single batch stays exact
            self._cut_back()
        self._recent.append(scores)
        self._held += len(scores)

    def distinct(self) -> tuple[np.ndarray, np.ndarray]:
        """The scores in rising order, and the rows at each."""
        recent = np.sort(np.concatenate([np.zeros(0), *self._recent]))
        scores, counts = np.r_[self._scores, recent], np.r_[self._counts, np.ones(len(recent))]
        order = np.argsort(scores, kind="stable")  # merges two sorted runs in one pass
        scores, counts = scores[order], counts[order]
        starts = _run_starts(scores)
        return scores[starts], np.add.reduceat(counts, starts)

    def _cut_back(self) -> None:
        scores, counts = self.distinct()
        if len(scores) > self._points:
            upto = np.cumsum(counts)
            middles = upto - counts / 2
            log_odds = np.log(middles / (upto[-1] - middles))  # equal steps give small groups at both ends
            starts = _run_starts(np.floor(log_odds * (self._points / np.ptp(log_odds))))
            counts = np.add.reduceat(counts, starts)
            scores = scores[np.searchsorted(upto, np.cumsum(counts) - counts / 2)]  # each group's median
            self.exact = False
        self._scores, self._counts, self._recent, self._held = scores, counts, [], len(scores)


class Ranking(NamedTuple):
    """At each score of a positive row, from the highest down: the rows that score at least as much."""

    thresholds: np.ndarray
    hits: np.ndarray
    false_alarms: np.ndarray
    ties: np.ndarray  # negative rows with that very score
    negatives: float

    @property
    def recall(self) -> np.ndarray:
        return self.hits / self.hits[-1]

    @property
    def precision(self) -> np.ndarray:
        return self.hits / (self.hits + self.false_alarms)

    @property
    def auc(self) -> float:
        """The chance that a positive row scores above a negative one. A tie counts half."""
        return self._mean(1 - (self.false_alarms - self.ties / 2) / self.negatives)

    @property
    def average_precision(self) -> float:
        return self._mean(self.precision)

    def table(self) -> list[dict[str, float]]:
        """For each limit on false alarms that the rows can measure, the threshold that catches most within it."""
        rates, recall, precision = self.false_alarms / self.negatives, self.recall, self.precision
        limits: dict[int, float] = {}
        for limit in FALSE_ALARM_LIMITS:
            if limit * self.negatives >= 1 and (at := int(np.searchsorted(rates, limit, "right")) - 1) >= 0:
                limits.setdefault(at, limit)
        return [
            {
                "max_false_alarms": limit,
                "threshold": float(self.thresholds[at]),
                "false_alarm_rate": float(rates[at]),
                "recall": float(recall[at]),
                "precision": float(precision[at]),
            }
            for at, limit in limits.items()
        ]

    def curve(self, points: int = 200) -> dict[str, list[float]]:
        """Precision and recall at evenly spaced recalls."""
        at = np.unique(np.searchsorted(self.recall, np.linspace(0, 1, points + 1)))
        return {"recall": self.recall[at].tolist(), "precision": self.precision[at].tolist()}

    def _mean(self, values: np.ndarray) -> float:
        """Over the positive rows."""
        return float(np.average(values, weights=np.diff(self.hits, prepend=0)))


def ranking_of(positives: ScoreSummary, negatives: ScoreSummary) -> Ranking | None:
    """None unless there are rows of both kinds."""
    (scores, counts), (others, other_counts) = positives.distinct(), negatives.distinct()
    if not len(scores) or not len(others):
        return None
    upto = np.r_[0, np.cumsum(other_counts)]
    below, at_most = (upto[np.searchsorted(others, scores, side)][::-1] for side in ("left", "right"))
    return Ranking(scores[::-1], np.cumsum(counts[::-1]), upto[-1] - below, at_most - below, upto[-1])


def _run_starts(ordered: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.r_[len(ordered) > 0, ordered[1:] != ordered[:-1]])
