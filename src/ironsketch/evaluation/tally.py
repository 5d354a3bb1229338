"""Counting a classifier's answers, batch by batch, into an `Evaluation`."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ironsketch.errors import InputError
from ironsketch.evaluation.ranking import Ranking, ScoreSummary, ranking_of
from ironsketch.evaluation.result import Evaluation
from ironsketch.features.labelled import check_label_count, check_some_known, extended_codes
from ironsketch.features.labels import Labels, meaning
from ironsketch.readers.batch import MAX_CLASSES

_POINTS, _LEAST_POINTS = 2**16, 2**11  # in the score summaries of all classes together, and of one
_EDGES = np.linspace(0, 1, 11)  # of the bins of probability


class Answers(NamedTuple):
    """What a classifier says of some rows."""

    predicted: np.ndarray  # class codes
    scores: np.ndarray | None  # by row and class, higher for more likely
    probabilities: np.ndarray | None


class _Reliability:
    """Predicted probabilities beside how often the event came true."""

    def __init__(self) -> None:
        self._sums, self._squared_error = np.zeros((3, len(_EDGES) - 1)), 0.0

    def add(self, probabilities: np.ndarray, happened: np.ndarray) -> None:
        probabilities = np.ascontiguousarray(probabilities)
        bins = (probabilities > _EDGES[1:-1, None]).sum(axis=0, dtype=np.uint8).astype(np.intp)  # faster than a search
        self._sums += [np.bincount(bins, weights, len(_EDGES) - 1) for weights in (None, probabilities, happened)]
        self._squared_error += float(np.square(probabilities - happened).sum())

    def summary(self) -> dict[str, Any] | None:
        rows, predicted, happened = self._sums.sum(axis=1).tolist()
        if not rows:
            return None
        bins = zip(_EDGES[:-1].round(9).tolist(), _EDGES[1:].round(9).tolist(), *self._sums.tolist(), strict=True)
        return {
            "mean_probability": predicted / rows,
            "true_rate": happened / rows,
            "error": float(np.abs(self._sums[1] - self._sums[2]).sum() / rows),
            "brier_score": self._squared_error / rows,
            "bins": [
                {
                    "from": low,
                    "to": high,
                    "rows": int(count),
                    "mean_probability": said / count,
                    "true_rate": true / count,
                }
                for low, high, count, said, true in bins
                if count
            ],
        }


class _Detector:
    """One event against its absence: a row's being of one class, or a prediction's being right."""

    def __init__(self, points: int) -> None:
        self.sides, self.reliability = (ScoreSummary(points), ScoreSummary(points)), _Reliability()

    def add(self, happened: np.ndarray, scores: np.ndarray | None, probabilities: np.ndarray | None) -> None:
        if scores is not None:
            self.sides[0].add(scores.compress(happened))
            self.sides[1].add(scores.compress(~happened))
        if probabilities is not None:
            self.reliability.add(probabilities, happened)


class Tally:
    """Its memory depends on the number of classes, and not on the number of rows."""

    def __init__(self, classes: Labels, positive: Any = None) -> None:
        self._classes, self._confusion = classes, np.zeros((len(classes), len(classes)), np.int64)
        self._unseen: dict[Any, tuple[int, Any]] = {}  # by meaning: the code, and the label as first given
        self._positive = None if positive is None else int(classes.codes_of([positive])[0])
        # Which of two classes is the rarer shows only at the end, so both are followed.
        followed = range(len(classes)) if self._positive is None else [self._positive]
        points = max(_POINTS // len(followed), _LEAST_POINTS)
        self._detectors = {code: _Detector(points) for code in followed}
        self._top_choice = _Detector(_POINTS) if len(followed) > 2 else None

    def add(self, y: Any, answers: Answers) -> None:
        codes, (predicted, scores, probabilities) = self._codes(y), answers
        check_label_count(len(predicted), codes)
        if new := len(self._classes) + len(self._unseen) - len(self._confusion):
            self._confusion = np.pad(self._confusion, (0, new))
        cells = np.bincount(codes * len(self._confusion) + predicted, minlength=self._confusion.size)
        self._confusion += cells.reshape(self._confusion.shape)
        for code, detector in self._detectors.items():
            chances = None if probabilities is None or self._top_choice else probabilities[:, code]
            detector.add(codes == code, None if scores is None else scores[:, code], chances)
        if self._top_choice and probabilities is not None:
            confidence = probabilities[np.arange(len(codes)), predicted]
            self._top_choice.add(codes == predicted, confidence, confidence)

    def result(self) -> Evaluation:
        classes, rows, positive = self._classes, self._confusion.sum(axis=1), self._positive
        unseen = [label for _, label in self._unseen.values()]
        if not rows.any():
            raise InputError("There are no rows to evaluate on.")
        check_some_known(classes, dict(zip(unseen, rows[len(classes) :], strict=True)), rows.sum())
        if positive is None and len(classes) == 2:
            positive = int(rows[1] <= rows[0])
        judged = list(self._detectors.values()) if positive is None else [self._detectors[positive]]
        leading = self._top_choice or judged[0]
        ranking = ranking_of(*leading.sides)
        rankings = (ranking if detector is leading else ranking_of(*detector.sides) for detector in judged)
        areas = [(each.auc, each.average_precision) for each in rankings if each]
        auc, average_precision = np.mean(areas, axis=0).tolist() if areas else (None, None)
        labels = (*classes.values.tolist(), *unseen)
        return Evaluation(
            labels=labels,
            spellings=(*classes.spellings, *map(str, unseen)),
            class_count=len(classes),
            confusion=self._confusion,
            positive=None if positive is None else labels[positive],
            auc=auc,
            average_precision=average_precision,
            calibration=leading.reliability.summary(),
            thresholds=[] if ranking is None else _confidence_table(ranking) if positive is None else ranking.table(),
            curve=None if ranking is None or positive is None else ranking.curve(),
            exact=all(side.exact for detector in (*judged, leading) for side in detector.sides),
        )

    def _codes(self, y: Any) -> np.ndarray:
        """Each row's class. Labels that the classifier lacks are numbered after its own."""
        codes, unseen = extended_codes(self._classes, y)
        lasting = list(range(len(self._classes)))
        for label in unseen:
            entry = len(self._classes) + len(self._unseen), label
            lasting.append(self._unseen.setdefault(meaning(label), entry)[0])
        if len(self._unseen) > MAX_CLASSES:
            raise InputError(f"More than {MAX_CLASSES:,} labels are not among the classes; labels must be classes.")
        return np.array(lasting, np.intp)[codes]


def _confidence_table(ranking: Ranking) -> list[dict[str, float]]:
    """What is gained by answering only the rows of which the classifier is surest."""
    answered = (ranking.hits + ranking.false_alarms) / (ranking.hits[-1] + ranking.negatives)
    places = np.searchsorted(answered, [0.25, 0.5, 0.7, 0.8, 0.9, 0.95])
    return [
        {
            "threshold": float(ranking.thresholds[at]),
            "answered": float(answered[at]),
            "accuracy": float(ranking.precision[at]),
        }
        for at in np.unique(places[places < len(answered)])
    ]
