"""How well a score ranks one class above the others, in bounded memory."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

FALSE_ALARM_LIMITS = (0.0001, 0.001, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5)
_HELD_PER_POINT = 8  # a summary grows to this many times its size before it is cut back


class ScoreSummary:
    """Scores and their counts. Past a bound, neighbours are merged: least at the ends, where thresholds are set."""

    def __init__(self, points: int) -> None:
        self.exact = True
        self._points, self._held = points, 0
        self._scores, self._counts = np.zeros(0), np.zeros(0, np.int64)
        self._recent: list[np.ndarray] = []

    def add(self, scores: np.ndarray) -> None:
        if self._held > _HELD_PER_POINT * self._points:  # before adding, so that a single batch stays exact
            self._cut_back()
        self._recent.append(scores)
        self._held += len(scores)

    def cumulative(self) -> tuple[np.ndarray, np.ndarray]:
        """The distinct scores in rising order, and the rows that score no more than each."""
        scores = np.concatenate([np.zeros(0), *self._recent])
        scores.sort()
        places = np.searchsorted(scores, self._scores)
        upto = np.insert(np.ones(len(scores), np.int64), places, self._counts).cumsum()
        scores = np.insert(scores, places, self._scores)
        is_last = np.append(scores[:-1] != scores[1:], True)
        return (scores, upto) if is_last.all() else (scores[is_last], upto[is_last])

    def _cut_back(self) -> None:
        scores, upto = self.cumulative()
        if len(scores) > self._points:
            total = upto[-1]
            # Ranks at equal steps of their log odds, which leaves the rows at both ends in groups of one.
            ranks = np.append(total / (1 + np.geomspace(total, 1 / total, self._points)), total)
            ends = upto[np.searchsorted(upto, ranks)]
            ends = ends[np.diff(ends, prepend=0) > 0]
            medians = np.searchsorted(upto, ends - np.diff(ends, prepend=0) / 2)
            scores, upto, self.exact = scores[medians], ends, False
        self._scores, self._counts, self._recent, self._held = scores, np.diff(upto, prepend=0), [], len(scores)


class Ranking(NamedTuple):
    """At each score of a positive row, from the highest down: the rows that score at least as much."""

    thresholds: np.ndarray
    hits: np.ndarray
    false_alarms: np.ndarray
    ties: np.ndarray  # negative rows with that very score
    negatives: int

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
    (scores, upto), (others, others_upto) = positives.cumulative(), negatives.cumulative()
    if not len(scores) or not len(others):
        return None
    places, total = np.searchsorted(others, scores), int(others_upto[-1])
    others_below = np.r_[0, others_upto]
    below, at_most = others_below[places], others_below[places + (others.take(places, mode="clip") == scores)]
    hits = upto[-1] - np.r_[0, upto[:-1]]
    return Ranking(scores[::-1], hits[::-1], total - below[::-1], (at_most - below)[::-1], total)
