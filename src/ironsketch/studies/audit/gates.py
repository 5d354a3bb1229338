"""Limits that an audited model must meet."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ironsketch.auditing.detection import Detection
from ironsketch.errors import InputError
from ironsketch.features.labels import Labels
from ironsketch.studies.audit.verdict import listed


@dataclass(frozen=True, kw_only=True)
class Gates:
    """Each limit holds under attack. In `min_recall`, the label None stands for every attacking class."""

    min_accuracy: float | None = None
    min_recall: Mapping[Any, float] = field(default_factory=dict)
    max_false_alarms: float | None = None

    def __post_init__(self) -> None:
        limits = [("min-accuracy", self.min_accuracy), ("max-false-alarms", self.max_false_alarms)]
        for name, share in [*limits, *(("min-recall", share) for share in self.min_recall.values())]:
            if share is not None and not 0 <= share <= 1:
                raise InputError(f"--{name} is a share between 0 and 1, such as 0.9, not {share:g}.")

    def check_labels(self, labels: Labels) -> None:
        labels.codes_of(label for label in self.min_recall if label is not None)

    def missed(self, found: Detection) -> list[str]:
        """A sentence for each limit that the model misses. A limit that the rows cannot test is refused."""
        is_gated = self.min_recall or self.min_accuracy is not None or self.max_false_alarms is not None
        if is_gated and not found.is_proved:
            return ["nothing is proved about this model under this threat, so it passes no gate."]
        missed = [*self._accuracy(found), *self._recall(found), *self._false_alarms(found)]
        if is_gated and not missed and found.status == "useless":  # one label for all rows can meet any one limit
            return ["the model is useless before any attack, so it passes no gate."]
        return missed

    def _accuracy(self, found: Detection) -> Iterator[str]:
        if self.min_accuracy is None:
            return
        accuracy, watched = found.tally.robust.sum() / found.tally.total, _watched(found)
        lost = watched[found.tally.robust[watched] == 0]
        if accuracy < self.min_accuracy:
            yield f"certified accuracy {accuracy:.2%} is below {self.min_accuracy:.2%}."
        elif len(lost):  # a large class alone can carry the accuracy
            yield f"no row labelled {listed(np.array(found.labels.spellings)[lost])} is certified."

    def _recall(self, found: Detection) -> Iterator[str]:
        for label, least in self.min_recall.items():
            for code in _watched(found) if label is None else found.labels.codes_of([label]):
                name, recall = found.labels.spellings[code], found.certified_recall[code]
                if np.isnan(recall):
                    raise InputError(f"--min-recall cannot be checked: no row is labelled {name}.")
                if recall < least:
                    yield f"certified recall of {name} {recall:.2%} is below {least:.2%}."

    def _false_alarms(self, found: Detection) -> Iterator[str]:
        if self.max_false_alarms is None:
            return
        if not len(found.alarms):
            raise InputError("--max-false-alarms needs --attackers, to say which of the many labels raise an alarm.")
        if (alarms := found.false_alarms) is None:
            raise InputError("--max-false-alarms cannot be checked: every row should raise an alarm.")
        if (rate := alarms.worst / alarms.rows) > self.max_false_alarms:
            when = " under attack" * (alarms.worst > alarms.clean)
            yield f"false alarms{when} {rate:.2%} are above {self.max_false_alarms:.2%}."


def _watched(found: Detection) -> np.ndarray:
    """The attacking classes that have rows, and the only one that raises alarms even if it has none."""
    absent = [code for code in found.alarms if len(found.alarms) == 1 and not found.tally.rows[code]]
    return np.array([*found.attackers, *absent])
