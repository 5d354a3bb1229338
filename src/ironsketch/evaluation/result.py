"""The result of an evaluation, as plain data."""

from __future__ import annotations

import copy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ironsketch.atomic import PAGE, check_output, write_atomically
from ironsketch.evaluation.findings import findings, verdict


@dataclass(frozen=True, eq=False, kw_only=True)
class Evaluation:
    """How a classifier did on labelled rows. As in scikit-learn, a share of no rows is 0.

    Scores in `thresholds` are signed so that higher means positive; a classifier with only probabilities has those as
    its scores. `to_dict()` and `--json` give the same figures, with those of each label under `classes`, and a
    `verdict` and `findings` in words.

    A label that training never saw counts as an error, and is listed in `unseen` (`unseen_labels` in JSON). If no label
    is known, the rows are refused.

    Counts and calibration are always exact, and in Python so is the rest. The command merges neighbouring scores once
    it holds too many: past 262,144 rows of a label for two classes, and as few as 16,384 rows for many. `exact` is then
    false. The tests hold `auc` and `average_precision` to within 0.001 of scikit-learn's at the coarsest merging.

    Attributes:
        labels: the classifier's classes, and then the labels that it lacks.
        spellings: the same as text.
        class_count: how many of the labels are classes.
        confusion: rows counted by true label (down) and predicted label (across), in the order of `labels`.
        positive: the label to detect. None for more than two classes, unless one was named.
        auc: the area under the ROC curve of the positive class, or its mean over the classes that have rows.
            None if the classifier has no scores, or the rows hold one class.
        average_precision: the area under the precision-recall curve, likewise.
        calibration: the probability of the positive class, or else of the predicted one, beside how often that class
            was the true one: overall and in ten bins. None if the classifier has no probabilities.
        thresholds: recall and precision under several limits on false alarms. With no positive class, the accuracy
            on the rows of which the classifier is surest.
        curve: points of the positive class's precision-recall curve.
        exact: False if there were so many rows that AUC, average precision, the thresholds and the curve are estimates.

    Examples:
        >>> evaluate(model, X, y).confusion.tolist()
        [[100, 0], [0, 100]]
    """

    labels: tuple[Any, ...]
    spellings: tuple[str, ...] = field(repr=False)
    class_count: int = field(repr=False)
    confusion: np.ndarray = field(repr=False)
    positive: Any
    auc: float | None
    average_precision: float | None
    calibration: dict[str, Any] | None = field(repr=False)
    thresholds: list[dict[str, float]] = field(repr=False)
    curve: dict[str, list[float]] | None = field(repr=False)
    exact: bool

    @property
    def rows(self) -> int:
        return int(self.confusion.sum())

    @property
    def accuracy(self) -> float:
        return int(self.confusion.trace()) / self.rows

    @property
    def recall(self) -> dict[Any, float]:
        """By label, the share of its rows that were given it."""
        return self._shares(self.confusion.diagonal(), self.confusion.sum(axis=1))

    @property
    def precision(self) -> dict[Any, float]:
        """By label, the share of the rows given it that have it."""
        return self._shares(self.confusion.diagonal(), self.confusion.sum(axis=0))

    @property
    def f1(self) -> dict[Any, float]:
        """By label, the harmonic mean of precision and recall."""
        return self._shares(2 * self.confusion.diagonal(), self.confusion.sum(axis=0) + self.confusion.sum(axis=1))

    @property
    def false_alarm_rate(self) -> dict[Any, float]:
        """By label, the share of all other rows that were given it."""
        alarms = self.confusion.sum(axis=0) - self.confusion.diagonal()
        return self._shares(alarms, self.rows - self.confusion.sum(axis=1))

    @property
    def unseen(self) -> dict[Any, int]:
        """The labels that the classifier lacks, and the rows of each. All these rows count as errors."""
        return dict(list(zip(self.labels, self.confusion.sum(axis=1).tolist(), strict=True))[self.class_count :])

    def to_dict(self) -> dict[str, Any]:
        """The figures as JSON values, with labels as text."""
        spelled = dict(zip(self.labels, self.spellings, strict=True))
        measures = {name: getattr(self, name) for name in ("precision", "recall", "f1", "false_alarm_rate")}
        counts = {"rows": self.confusion.sum(axis=1), "predicted": self.confusion.sum(axis=0)}
        classes = {
            spelled[label]: {name: int(count[code]) for name, count in counts.items()}
            | {"correct": int(self.confusion[code, code])}
            | {name: shares[label] for name, shares in measures.items()}
            for code, label in enumerate(self.labels)
        }
        met = [record for record in classes.values() if record["rows"] or record["predicted"]]
        summary = {
            "rows": self.rows,
            "positive": spelled.get(self.positive),
            "accuracy": self.accuracy,
            "majority_accuracy": int(counts["rows"][: self.class_count].max()) / self.rows,
            "auc": self.auc,
            "average_precision": self.average_precision,
            "exact": self.exact,
            "macro": {name: sum(record[name] for record in met) / len(met) for name in ("precision", "recall", "f1")},
            "classes": classes,
            "unseen_labels": {spelled[label]: rows for label, rows in self.unseen.items()},
            "confusion": {"labels": list(self.spellings), "counts": self.confusion.tolist()},
            "calibration": copy.deepcopy(self.calibration),
            "thresholds": copy.deepcopy(self.thresholds),
        }
        return {"verdict": verdict(summary), "findings": findings(summary)} | summary

    def to_html(self, path: str | Path) -> None:
        """Write one offline page, with the precision-recall and calibration plots."""
        check_output(path, PAGE)
        from ironsketch.evaluation.page import evaluation_page  # Matplotlib takes longer than most evaluations

        write_atomically(path, evaluation_page(self.to_dict(), self.curve), PAGE)

    def _shares(self, parts: np.ndarray, wholes: np.ndarray) -> dict[Any, float]:
        return dict(zip(self.labels, (parts / np.maximum(wholes, 1)).tolist(), strict=True))
