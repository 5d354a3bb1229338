"""Saving a long run now and then, so that it can go on after a kill."""

from __future__ import annotations

import hashlib
import time
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from ironsketch.errors import InputError
from ironsketch.model.file import load_model, save_model
from ironsketch.model.model import Model
from ironsketch.readers.dataset import Dataset

_LEAST_SECONDS = 2.0
_WORK_PER_SAVE = 50  # so that saving takes at most a fiftieth of the run


@dataclass
class ResumeState:
    """What a resumed run must know besides the model."""

    surveyed: bool  # the run started again, after reading all the labels
    counts: list[int] = field(default_factory=list)  # of the first window's classes
    totals: list[float] = field(default_factory=list)  # of their weights
    rows: int = 0  # 0 until the first pass ends
    last_step: int = 0


class Checkpoints:
    """A checkpoint is a model file with its resume state."""

    def __init__(self, path: Path, dataset: Dataset, job: object) -> None:
        """`job` is whatever else decides the result; a checkpoint of another job or other files is refused."""
        self.path, self._enabled = path, dataset.rereadable
        files = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in dataset.paths if self._enabled]
        self._fingerprint = hashlib.sha256(repr((files, job)).encode()).hexdigest()
        self._due = time.monotonic() + _LEAST_SECONDS

    def load(self) -> tuple[Model, ResumeState] | None:
        if not self._enabled:
            raise InputError("A run on a pipe cannot be resumed, since its rows cannot be read again.")
        if not self.path.exists():
            return None
        model = load_model(self.path)
        training = dict(model.training)
        note = training.pop("checkpoint", {})
        if note.pop("fingerprint", None) != self._fingerprint:
            raise InputError(
                f"{self.path} is from other data or settings. Run the same command, or leave out --resume."
            )
        return replace(model, training=training), ResumeState(**note)

    def offer(self, model: Model, resume_state: ResumeState) -> None:
        started = time.monotonic()
        if self._enabled and started >= self._due:
            note = asdict(resume_state) | {"fingerprint": self._fingerprint}
            save_model(replace(model, training=model.training | {"checkpoint": note}), self.path)
            self._due = time.monotonic() + max(_LEAST_SECONDS, _WORK_PER_SAVE * (time.monotonic() - started))
