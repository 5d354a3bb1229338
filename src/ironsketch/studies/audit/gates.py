"""Limits that an audited model must meet."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ironsketch.auditing.detection import FEWEST_ROWS, Detection
from ironsketch.errors import InputError
from ironsketch.features.labels import Labels
from ironsketch.studies.audit.verdict import listed, noise, too_few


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
        self._named(labels)

    def _named(self, labels: Labels) -> np.ndarray:
        return labels.codes_of(label for label in self.min_recall if label is not None)

    def missed(self, found: Detection) -> list[str]:
        """A sentence for each limit that the model misses. Rows too few to justify a pass are refused."""
        if self == Gates():
            return []
        if not found.is_proved:
            return ["nothing is proved about this model under this threat, so it passes no gate."]
        if missed := [*self._accuracy(found), *self._recall(found), *self._false_alarms(found)]:
            return missed
        if found.status == "useless":  # one label for all rows can meet any one limit
            return ["the model is useless before any attack, so it passes no gate."]
        self._check_rows(found)
        return list(self._ungated(found))

    def _check_rows(self, found: Detection) -> None:
        if len(found.unmeasured):
            raise InputError(f"A gate cannot be checked: {too_few(found)}. Give at least {FEWEST_ROWS} such rows.")
        for code in self._named(found.labels):
            if found.tally.rows[code] < FEWEST_ROWS:
                name = found.labels.spellings[code]
                raise InputError(f"--min-recall cannot be checked: it takes {FEWEST_ROWS} rows labelled {name}.")
        limit, alarms = self.max_false_alarms, found.false_alarms
        if limit and alarms and alarms.rows < (needed := math.ceil(1 / limit)):
            raise InputError(
                f"--max-false-alarms {limit:g} cannot be checked: it takes {needed:,} rows that should raise no alarm, "
                f"and there are {alarms.rows:,}."
            )

    def _ungated(self, found: Detection) -> Iterator[str]:
        """Recall is cheap at the price of false alarms, and the reverse. Only a limit of its own accepts that price."""
        if found.is_noisy and self.max_false_alarms is None:
            yield f"the model meets its limits, but {noise(found)}. To accept that, give --max-false-alarms."
        poor = np.setdiff1d(np.intersect1d(found.alarms, found.missed), self._named(found.labels))
        if len(poor) and None not in self.min_recall:
            code = poor[found.certified_recall[poor].argmin()]
            name, recall = found.labels.spellings[code], found.certified_recall[code]
            yield f"certified recall of {name} is only {recall:.2%}. To accept that, give --min-recall."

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
