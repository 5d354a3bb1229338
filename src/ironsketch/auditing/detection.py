"""A tally read as a detector's record: what it catches, what it flags wrongly, and the status that follows.

If every class attacks, the alarm is the model's `positive` label, or the rarer of two. More than three attacking
classes are averaged. If the other rows attack too, a gate on false alarms counts their worst case.

A class goes undetected if its recall is under 10%, or under 1.5 times the share of other rows that get the label. Rows
are too few to tell if there are under ten that should raise an alarm, or under ten that should not.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from ironsketch.auditing.noise import is_noisy
from ironsketch.auditing.tally import CertifiedCounts
from ironsketch.features.labels import Labels

Status = Literal["holds", "weak", "useless", "unproved"]  # unproved: attacks were run, and there is no certificate

KEPT_SHARE = 0.9  # of its right answers, which each class of a model that holds keeps under attack
LEAST_RECALL = 0.5  # certified, for each class of a model that holds
_USELESS_RECALL = 0.1
_USELESS_LIFT = 1.5  # how much likelier a class's rows must be than others to get its label
FEWEST_ROWS = 10  # that raise an alarm, and that should not, for a model to hold
_MOST_GROUPS = 3


class Group(NamedTuple):
    """Attacking classes whose recall is reported as one figure, the mean."""

    name: str
    classes: np.ndarray

    def recall(self, right: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """From counts by class; `right` may have a further axis. Classes with no rows are passed over."""
        present = self.classes[rows[self.classes] > 0]
        return (right[present].T / rows[present]).mean(axis=-1)

    def recall_among(self, codes: np.ndarray, right: np.ndarray) -> float | None:
        """From each row's class and whether it is right. None if no row is of these classes."""
        counts = (np.bincount(chosen, minlength=self.classes.max() + 1) for chosen in (codes[right], codes))
        return float(self.recall(*counts)) if np.isin(codes, self.classes).any() else None


class FalseAlarms(NamedTuple):
    rows: int  # of the classes that should raise no alarm
    clean: int
    worst: int  # a bound, for when those rows attack too


@dataclass(frozen=True, eq=False)
class Detection:
    tally: CertifiedCounts
    labels: Labels
    attacking: np.ndarray  # whether each class attacks
    positive: int | None = None  # the class that the model was trained to raise an alarm for
    sampled: np.ndarray | None = None  # with no proof, each class's attacked rows; `tally.robust` is then an estimate

    @property
    def is_proved(self) -> bool:
        return self.sampled is None

    def after_attacks(self, codes: np.ndarray, correct: np.ndarray, survives: np.ndarray) -> Detection:
        """With no proof: each class is taken to keep the share of its right answers that a sample's rows kept."""
        classes = len(self.labels)
        rows, right, kept = (
            np.bincount(some, minlength=classes)[:classes] for some in (codes, codes[correct], codes[survives])
        )
        shares = np.where(right > 0, kept / right.clip(1), 1)
        return replace(self, tally=self.tally._replace(robust=self.tally.correct * shares), sampled=rows)

    @cached_property
    def clean_recall(self) -> np.ndarray:
        """By class; NaN for one with no rows."""
        return self.tally.correct / self._rows

    @cached_property
    def certified_recall(self) -> np.ndarray:
        return self.tally.robust / self._rows

    @cached_property
    def attackers(self) -> np.ndarray:
        """The attacking classes that have rows, the weakest under attack first and then the rarest."""
        present = np.flatnonzero(self.attacking & (self.tally.rows > 0))
        return present[np.lexsort((self.tally.rows[present], self.certified_recall[present]))]

    @cached_property
    def groups(self) -> list[Group]:
        """Each attacking class, or all as one if they are many."""
        if len(self.attackers) > _MOST_GROUPS:
            return [Group("the average class", self.attackers)]
        return [Group(self.labels.spellings[code], np.array([code])) for code in self.attackers]

    @cached_property
    def alarms(self) -> np.ndarray:
        """The classes that raise an alarm: the attackers. If all attack, the model's positive, or the rarer of two."""
        if not self.attacking.all():
            return np.flatnonzero(self.attacking)
        if self.positive is not None:
            return np.array([self.positive])
        return np.array([int(self.tally.rows[1] <= self.tally.rows[0])] if len(self.labels) == 2 else [], int)

    @cached_property
    def false_alarms(self) -> FalseAlarms | None:
        """None if no class raises an alarm, or if every row should."""
        tally, quiet = self.tally, ~np.isin(np.arange(len(self.labels)), self.alarms)
        if not len(self.alarms) or not tally.rows[quiet].any():
            return None
        clean = tally.confusion[:, self.alarms].sum(axis=1)
        worst = np.where(self.attacking, np.round(tally.rows - tally.robust), clean)
        return FalseAlarms(*(int(counts[quiet].sum()) for counts in (tally.rows, clean, worst)))

    @cached_property
    def mistaken_for(self) -> np.ndarray:
        """By class, the share of the other classes' untouched rows that get its label."""
        tally = self.tally
        return (tally.confusion.sum(axis=0) - tally.correct) / np.maximum(tally.rows.sum() - tally.rows, 1)

    @cached_property
    def undetected(self) -> np.ndarray:
        """The attacking classes that the model hardly finds, or hardly tells from the rest, before any attack."""
        least = np.maximum(_USELESS_RECALL, _USELESS_LIFT * self.mistaken_for)
        return self.attackers[(self.clean_recall < least)[self.attackers]]

    @cached_property
    def harmed(self) -> np.ndarray:
        """The classes that the threat costs too many of their right answers."""
        return self.attackers[(self.tally.robust < KEPT_SHARE * self.tally.correct)[self.attackers]]

    @cached_property
    def missed(self) -> np.ndarray:
        """The classes, attacking or not, most of whose rows are not certified."""
        return np.flatnonzero(self.certified_recall < LEAST_RECALL)

    @cached_property
    def unmeasured(self) -> np.ndarray:
        """The classes that raise an alarm, or the others, if their rows are too few to show that the model holds."""
        rows = self.tally.rows
        side = np.isin(np.arange(len(rows)), self.alarms if len(self.alarms) else rows.argmax())
        scarcer = side if rows[side].sum() <= rows[~side].sum() else ~side
        return np.flatnonzero(scarcer & (rows[scarcer].sum() < FEWEST_ROWS))

    @property
    def lacks_labels(self) -> bool:
        """Whether too many rows have a label that the model never gives."""
        return self.tally.rows.sum() < KEPT_SHARE * self.tally.total

    @property
    def has_fault(self) -> bool:
        """Whether the rows show a weakness."""
        return bool(len(self.undetected) or len(self.harmed) or len(self.missed) or self.is_noisy)

    @property
    def is_noisy(self) -> bool:
        alarms = self.false_alarms
        return bool(alarms and is_noisy(alarms.clean, alarms.rows, self.tally.correct[self.alarms].sum()))

    @property
    def status(self) -> Status:
        if 2 * len(self.undetected) > len(self.attackers):
            return "useless"
        if not self.is_proved:
            return "weak" if self.has_fault else "unproved"
        return "weak" if self.has_fault or len(self.unmeasured) or self.lacks_labels else "holds"

    @property
    def _rows(self) -> np.ndarray:
        return np.where(self.tally.rows > 0, self.tally.rows, np.nan)
