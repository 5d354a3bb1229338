"""Training an online model on files and pipes, in flat memory."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import Any

import numpy as np

from ironsketch.data.dataset import Dataset
from ironsketch.errors import InputError
from ironsketch.features.inputs import Checked
from ironsketch.features.labels import Labels
from ironsketch.learn.loop import Examples
from ironsketch.model.model import Model
from ironsketch.model.names import Names
from ironsketch.threads import read_ahead
from ironsketch.training.checkpoint import Checkpoints
from ironsketch.training.online import (
    learner_of,
    model_guard,
    name_sample,
    online_featurizer,
    visiting_order,
    with_tally,
)
from ironsketch.training.settings import OnlineSettings
from ironsketch.training.spill import Spill
from ironsketch.training.start import start_model
from ironsketch.training.stream import Stream, Window, windows


class _UnmixedError(Exception):
    """The windows so far do not show the data's labels as they are."""


def fit_files(
    dataset: Dataset, settings: OnlineSettings, *, classes: Sequence[str] = (), checkpoints: Checkpoints | None = None,
    resume: bool = False, on_rows: Callable[[int], None] = lambda rows: None,
) -> Model:  # fmt: skip
    """Train on the rows as they come. If they turn out to be ordered by label, start again through a shuffle."""
    saved = checkpoints.load() if checkpoints and resume else None
    model, note = saved or (None, {"surveyed": False})
    settings = replace(settings, random_state=model.settings["random_state"]) if model else settings
    with ExitStack() as cleanup:
        run = _Run(dataset, settings, Labels.of_spellings(classes) if classes else None, checkpoints, on_rows)
        if note["surveyed"]:
            run.survey(cleanup)
        try:
            return run.train(model, note)
        except _UnmixedError as cause:
            if not dataset.rereadable:
                raise InputError(
                    f"The input is ordered by label, or some labels are rare: {cause}. A pipe cannot be read again to "
                    "shuffle it. Train from a file, shuffle the rows first, or list rare labels with --classes."
                ) from None
        run.survey(cleanup)
        return run.train(None, {"surveyed": True})


class _Run:
    def __init__(
        self, dataset: Dataset, settings: OnlineSettings, classes: Labels | None, checkpoints: Checkpoints | None,
        on_rows: Callable[[int], None],
    ) -> None:  # fmt: skip
        self.stream, self.settings, self.classes = Stream(dataset), settings, classes
        self.checkpoints, self.on_rows = checkpoints, on_rows
        self.features = online_featurizer(settings, self.stream.first_rows())
        self.spill: Spill | None = None
        self.only_window: Window | None = None
        self.has_names = False

    def survey(self, cleanup: ExitStack) -> None:
        """Read everything once, to learn the classes and, if shuffling, to mix the rows on disk."""
        if self.settings.shuffle:
            # Beside the model, since the system's temporary folder may live in memory.
            folder = self.checkpoints.path.parent if self.checkpoints else None
            file = cleanup.enter_context(tempfile.TemporaryFile(dir=folder))  # noqa: SIM115
            self.spill = Spill(file, self._windows(), self.settings.random_state)
        else:
            for _ in self._windows():
                pass
        self.classes = self.classes or self.stream.labels()

    def train(self, model: Model | None, note: dict[str, Any]) -> Model:
        """`note` gathers what a resumed run must know: the first window's label counts, and later the row count."""
        taken = learner_of(model).steps if model else 0
        position = taken - taken % note["rows"] if "rows" in note else 0
        while position < note.get("last_step", np.inf):
            with closing(self._windows()) as parts:
                for window in parts:
                    position += len(window.arrivals)
                    if position <= taken:
                        continue
                    model = model or self._start(window)
                    model = self._learn(model, window, note, position)
                    self.on_rows(len(window.arrivals))
                    if self.checkpoints and position != note.get("last_step"):
                        self.checkpoints.offer(model, note)
        assert model is not None
        learner_of(model).trim()
        names = (
            self.names.with_words(self.features, learner_of(model), self.sample.sample()[0])
            if self.sample
            else self.names
        )
        training = model.training | {"epochs": note["last_step"] // note["rows"]}
        return replace(model, names=names, layout=self.stream.dataset.layout, training=training)

    def _windows(self) -> Any:
        if self.only_window:
            return (window for window in [self.only_window])
        return read_ahead(self.spill.windows() if self.spill else windows(self._batches(), self.features.encode))

    def _batches(self) -> Iterator[tuple[Checked, np.ndarray]]:
        """One pass. The first to reach the end also gathers the names."""
        if self.has_names:
            yield from self.stream.batches()
            return
        self.names, self.sample = (
            Names(),
            name_sample(self.features, holds_words=self.settings.kind in ("linear", "awm")),
        )
        for inputs, arrivals in self.stream.batches():
            self.names = self.names.with_categories(self.features, inputs)
            if self.sample:
                self.sample.offer(inputs)
            yield inputs, arrivals
        self.has_names = True

    def _start(self, window: Window) -> Model:
        present = np.unique(window.arrivals).tolist()
        if not window.is_last and not self.stream.dataset.rereadable and self.settings.epochs not in ("auto", 1):
            raise InputError("A pipe this long can be read only once; use --epochs 1, or train from a file.")
        if len(present) == 1 and not window.is_last and not self.classes:
            raise _UnmixedError(
                f"the first {len(window.arrivals):,} rows all have the label {self.stream.spellings[present[0]]!r}"
            )
        return start_model(self.settings, self.features, self.classes or self.stream.labels(present), window.rows)

    def _learn(self, model: Model, window: Window, note: dict[str, Any], position: int) -> Model:
        learner, settings, is_first_pass = learner_of(model), self.settings, "rows" not in note
        codes = self._codes(model.labels, window)
        counts = np.bincount(codes, minlength=len(model.labels))
        first_counts = np.array(note.setdefault("counts", counts.tolist()))
        if (
            is_first_pass
            and settings.shuffle
            and not note["surveyed"]
            and (drifted := drifted_classes(first_counts, counts)).any()
        ):
            code = int(drifted.argmax())
            shares = f"{first_counts[code] / first_counts.sum():.0%} to {counts[code] / counts.sum():.0%}"
            raise _UnmixedError(f"by row {position:,} the share of {model.labels.spellings[code]!r} went from {shares}")
        if window.is_last and len(codes) == note.get("rows", position):
            self.only_window = window
        if is_first_pass and window.is_last:
            can_repeat = self.stream.dataset.rereadable or self.only_window
            note.update(rows=position, last_step=position * (settings.epochs_for(position) if can_repeat else 1))
        examples = Examples(
            learner.scaler.apply(window.rows), codes, settings.class_weights(model.labels, first_counts)[codes]
        )
        order, guard = visiting_order(settings, len(codes), learner.steps), model_guard(model, settings)
        mistakes = learner.learn(examples, order, last_step=note.get("last_step", 0), guard=guard)
        return with_tally(model, len(codes), mistakes) if is_first_pass else model

    def _codes(self, labels: Labels, window: Window) -> np.ndarray:
        codes = labels.positions(list(self.stream.spellings))[window.arrivals]
        if codes.min() < 0:
            stranger = self.stream.spellings[window.arrivals[codes.argmin()]]
            if self.classes:
                raise InputError(f"The label {stranger!r} is not one of the classes: {labels}")
            raise _UnmixedError(f"the label {stranger!r} is not in the first rows")
        return codes


def drifted_classes(first: np.ndarray, later: np.ndarray) -> np.ndarray:
    """The classes whose share has changed a lot, and by more than chance would."""
    before, after = first / first.sum(), later / later.sum()
    pooled = (first + later) / (first.sum() + later.sum())
    noise = np.sqrt(pooled * (1 - pooled) * (1 / first.sum() + 1 / later.sum()))
    change = np.abs(after - before)
    return (change > 5 * noise) & (change > np.minimum(0.12, np.minimum(before, after)))
