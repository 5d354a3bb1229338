"""Weighing rows, and setting a finished model's calibration and threshold from held-out folds."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from ironsketch.errors import InputError
from ironsketch.features.labelled import LabelledRows
from ironsketch.model.calibration import Calibration, fit_calibration
from ironsketch.model.model import Model
from ironsketch.model.score import decide
from ironsketch.threats.threat import Threat
from ironsketch.training.class_weights import ClassWeight, class_weights
from ironsketch.training.operating_point import (
    alarm_level,
    allowed_alarms,
    check_enough_rows,
    check_operating_point,
    shift_between,
    shifted,
    silenced,
)
from ironsketch.training.tally import confusion_of

KEY_BITS = 24  # for words and categories: three bytes a key, and about one stray hit in 10,000 unseen words
FOLDS = 5
_ALARMS_WANTED = 50  # held-out false alarms that pin the threshold down well enough
_MOST_CALIBRATING = 2**15  # rows

Scorer: TypeAlias = Callable[[Model, np.ndarray], np.ndarray]  # a model's scores for the training rows at some places


@dataclass(frozen=True, kw_only=True)
class BudgetSettings:
    """What the models that are fitted to a byte budget share."""

    random_state: int
    budget: int | str = 2048
    threat: Threat | None = None
    positive: Any = None
    max_false_alarms: float | None = None
    class_weight: ClassWeight = None
    category: str | Sequence[str] = ()

    @property
    def effective_class_weight(self) -> ClassWeight:
        """Against an attacker, giving up on a rare class is the cheapest way to a low loss; so classes count alike."""
        is_detector = self.threat is not None or self.max_false_alarms is not None
        return "balanced" if self.class_weight is None and is_detector else self.class_weight


class Tuner:
    """The rows' weights and folds, and what is learned from models that were each kept from one fold."""

    def __init__(self, settings: BudgetSettings, data: LabelledRows) -> None:
        self.codes, self.labels, self.limit = data.codes, data.labels, settings.max_false_alarms
        self.positive = check_operating_point(settings.positive, self.limit, self.labels)
        self.sample_weights = np.ones(len(self.codes)) if data.weights is None else data.weights
        self.is_weighted = settings.effective_class_weight is not None
        totals = np.bincount(self.codes, self.sample_weights, len(self.labels))
        by_class = class_weights(settings.effective_class_weight, self.labels, totals)
        weights = self.sample_weights * by_class[self.codes]
        if not weights.any():
            raise InputError("The class and sample weights leave no row with a weight above zero.")
        self.weights = weights / weights.mean()
        self.folds = stratified_folds(self.codes, settings.random_state)

    def folds_needed(self) -> int:
        """How many folds must be held out in turn to find the threshold."""
        if self.limit is None:
            return 1
        negatives = int(np.sum(self.codes != self.positive))
        check_enough_rows(negatives, self.limit)
        return int(min(np.ceil(_ALARMS_WANTED / (negatives / FOLDS * self.limit)), FOLDS))

    def tuned(self, final: Model, by_fold: Sequence[Model], scorer: Scorer) -> Model:
        """The final model with its calibration and threshold. Each of `by_fold` was trained without that fold."""
        held_out = [np.flatnonzero(self.folds == fold) for fold in range(len(by_fold))]
        stand_ins = [self._aligned(model, self.folds != fold, final, scorer) for fold, model in enumerate(by_fold)]
        rows, scores = np.concatenate(held_out), np.concatenate(list(map(scorer, stand_ins, held_out)))
        codes, is_binary = self.codes[rows], self.labels.outputs == 1
        some = self._calibrating(codes)
        shares = np.bincount(codes)[codes[some]] / np.bincount(codes[some])[codes[some]]
        weights, offsets = self.sample_weights[rows[some]] * shares, is_binary or self.is_weighted
        calibration = fit_calibration(scores[some], codes[some], weights, offsets=offsets)
        moved = model = replace(final, calibration=calibration)
        if self.limit is not None and self.positive is not None:
            # The final model is not quite those that were held out, so it must keep the limit on its own rows too.
            negatives = scores[codes != self.positive], scorer(model, np.flatnonzero(self.codes != self.positive))
            levels = [alarm_level(part, self.positive, allowed_alarms(len(part), self.limit)) for part in negatives]
            moved = silenced(model, self.positive, max(levels))
        elif is_binary and not self.is_weighted and calibration.slope > 0:  # predict the more probable class
            moved = shifted(model, np.array(calibration.offsets) / calibration.slope)
            moved = replace(moved, calibration=Calibration(calibration.slope))
        confusion = confusion_of(codes, decide(scores + shift_between(model, moved)), len(self.labels)).tolist()
        return replace(moved, training=moved.training | {"confusion": confusion})

    def _calibrating(self, codes: np.ndarray) -> np.ndarray:
        """The places of enough rows of each class, evenly spread."""
        most = max(_MOST_CALIBRATING // len(self.labels), 1000)
        by_class = [np.flatnonzero(codes == code) for code in range(len(self.labels))]
        return np.sort(np.concatenate([rows[:: len(rows) // most + 1] for rows in by_class]))

    def _aligned(self, model: Model, learned: np.ndarray, final: Model, scorer: Scorer) -> Model:
        """A fold's model, moved so that on its training rows it reaches the limit at the same score as the final one.

        Intercepts differ from fit to fit by chance, and that says nothing about how either does on new rows.
        """
        if self.limit is None or self.positive is None:
            return model
        positive, limit, is_other = self.positive, self.limit, self.codes != self.positive
        own, target = (
            alarm_level(scorer(each, rows), positive, int(len(rows) * limit))
            for each, rows in ((model, np.flatnonzero(is_other & learned)), (final, np.flatnonzero(is_other)))
        )
        return silenced(model, positive, own - target)


def stratified_folds(codes: np.ndarray, seed: int) -> np.ndarray:
    """Each row's fold. A class's first rows are held out last, so a tiny class still trains."""
    order = np.random.default_rng([seed, 2]).permutation(len(codes))
    order = order[np.argsort(codes.astype(np.uint16)[order], kind="stable")]
    counts, folds = np.bincount(codes), np.empty(len(codes), np.int8)
    folds[order] = (np.arange(len(codes)) - np.repeat(np.cumsum(counts) - counts, counts) + 1) % FOLDS
    return folds
