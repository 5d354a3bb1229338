"""One cell of a sweep: a kind of model at a budget and a seed, trained, certified and kept.

A cell is found by a SHA-256 digest of the rows, labels, split, threat, limit, kind, budget, seed and ironsketch
version, so one from other data or settings is never used. A damaged cell is trained again.

A kind is left out at a budget too small for it, and in these cases. The report gives each reason.

- `hardened-awm`: the threat changes categories, or treats open-ended ids unequally.
- `scorecard`: the data has text.
- `prototypes`: the data has strings, or the threat is not `L2` or `Linf` without a grid. It takes as many prototypes as
  fit, up to 500.
"""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ironsketch import __version__
from ironsketch.auditing.certificate import certify_problem
from ironsketch.auditing.detection import Detection, Group
from ironsketch.auditing.problem import audit_problem
from ironsketch.auditing.tally import tally_of
from ironsketch.compact.merit import merit
from ironsketch.errors import InputError
from ironsketch.features.inputs import Inputs, Matrix
from ironsketch.features.labelled import LabelledRows
from ironsketch.features.labels import Labels
from ironsketch.kinds.table import KINDS
from ironsketch.model.file import load_model, save_model
from ironsketch.model.model import Model
from ironsketch.studies.audit.verdict import headline, listed
from ironsketch.threats.catalogue import threat_to_dict
from ironsketch.threats.threat import Threat
from ironsketch.training.sample import with_fixed_widths

SWEPT = {name: kind for kind in KINDS.values() for name in kind.swept_as}


class SweepCell(NamedTuple):
    kind: str
    budget: int
    seed: int


class Scores(NamedTuple):
    """One model's figures on some rows."""

    clean: float  # accuracy
    certified: float
    clean_recall: float  # of the watched classes
    certified_recall: float
    false_alarms: float | None  # under attack; None if no class raises an alarm
    merit: float
    exact: bool
    status: str
    headline: str


class Trial(NamedTuple):
    model: Model
    validation: Scores
    held_out: Scores


@dataclass(frozen=True, eq=False)
class SweepProblem:
    """All that decides a cell's result, besides the cell."""

    train: LabelledRows
    validation: LabelledRows
    test: LabelledRows
    labels: Labels
    threat: Threat
    text: tuple[str, ...]
    positive: int | None = None
    max_false_alarms: float | None = None
    category: tuple[str, ...] = ()

    @property
    def splits(self) -> tuple[LabelledRows, LabelledRows, LabelledRows]:
        return self.train, self.validation, self.test

    @cached_property
    def watched(self) -> Group:
        """The classes whose recall is reported: the positive one, or else those that attack."""
        attacking = np.flatnonzero(self.threat.attacking(self.labels))
        classes = attacking if self.positive is None else np.array([self.positive])
        names = listed(self.labels.spellings[code] for code in classes)
        return Group("the average class" if len(classes) == len(self.labels) else names, classes)

    @cached_property
    def digest(self) -> str:
        facts = (
            __version__,
            threat_to_dict(self.threat),
            (self.text, self.category),
            self.labels.values,
            self.labels.spellings,
        )
        aim = self.positive, self.max_false_alarms, Scores._fields
        digest = hashlib.sha256(json.dumps([facts, aim], default=lambda value: np.asarray(value).tolist()).encode())
        for inputs, codes in ((split.inputs, split.codes) for split in self.splits):
            arrays = [codes, *inputs.rows] if isinstance(inputs, Matrix) else [codes, _table_bytes(inputs)]
            digest.update(repr((getattr(inputs, "width", None), [(a.dtype.str, a.shape) for a in arrays])).encode())
            for array in arrays:
                digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()


def _table_bytes(table: Inputs) -> np.ndarray:
    import pyarrow as pa

    assert isinstance(table, pa.Table)
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table.combine_chunks())
    return np.frombuffer(sink.getvalue(), np.uint8)


def run_cell(problem: SweepProblem, cell: SweepCell) -> Trial | str:
    """The trial, or the reason why this kind does not suit the data, the threat or the budget."""
    try:
        model = _fit(problem, cell)
        scores = [_scores(problem, model, split) for split in (problem.validation, problem.test)]
    except InputError as reason:
        return str(reason)
    return Trial(replace(model), *scores)  # the copy leaves cached weights behind


def _scores(problem: SweepProblem, model: Model, split: LabelledRows) -> Scores:
    labels, threat = problem.labels, problem.threat
    audited = audit_problem(model, split.inputs, split.y, threat)
    certificate = certify_problem(audited)
    tally, limit = tally_of(audited, certificate), problem.max_false_alarms
    found = Detection(tally, labels, threat.attacking(labels), problem.positive)
    return Scores(
        certificate.clean_accuracy,
        certificate.accuracy,
        float(problem.watched.recall(tally.correct, tally.rows)),
        float(problem.watched.recall(tally.robust, tally.rows)),
        alarms.worst / alarms.rows if (alarms := found.false_alarms) else None,
        merit(audited.codes, audited.predicted, certificate.robust, positive=problem.positive, max_false_alarms=limit),
        certificate.exact,
        found.status,
        headline(found),
    )


def _fit(problem: SweepProblem, cell: SweepCell) -> Model:
    kind, rows = SWEPT[cell.kind], problem.train
    given: dict[str, Any] = {"random_state": cell.seed, "budget": cell.budget}
    given |= {"text": problem.text, "category": problem.category}
    given["threat"] = problem.threat if kind.swept_as[cell.kind] else None
    if problem.positive is not None and problem.max_false_alarms is not None:
        given["positive"] = problem.labels.values.tolist()[problem.positive]
        given["max_false_alarms"] = problem.max_false_alarms
    if kind.is_dense:
        rows = replace(rows, inputs=with_fixed_widths([split.inputs for split in problem.splits])[0])
    return kind.fit_within(given, rows) if kind.fit_within else kind.fit(kind.settings(given), rows)


class KeptCells:
    """Finished cells as model files, named by a digest of everything that decided them."""

    def __init__(self, folder: Path, problem: SweepProblem) -> None:
        self._folder, self._digest = folder, problem.digest
        folder.mkdir(parents=True, exist_ok=True)

    def load(self, cell: SweepCell) -> Trial | None:
        try:
            model = load_model(self._path(cell))
        except (FileNotFoundError, InputError):  # a damaged cell is run again
            return None
        training = dict(model.training)
        key, *scores = training.pop("sweep", [None])
        if key != self._key(cell):
            return None
        return Trial(replace(model, training=training), *(Scores(*split) for split in scores))

    def save(self, cell: SweepCell, trial: Trial) -> None:
        note = {"sweep": [self._key(cell), trial.validation, trial.held_out]}
        self._path(cell).unlink(missing_ok=True)  # a damaged cell would not pass for a model
        save_model(replace(trial.model, training=trial.model.training | note), self._path(cell))

    def _key(self, cell: SweepCell) -> str:
        return hashlib.sha256(repr((self._digest, *cell)).encode()).hexdigest()

    def _path(self, cell: SweepCell) -> Path:
        return self._folder / f"{cell.kind}-{cell.budget}-{self._key(cell)[:24]}.isk"
