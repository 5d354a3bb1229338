"""Training an online model on files and pipes, in flat memory."""

from __future__ import annotations

import copy
import tempfile
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from ironsketch.atomic import blamed_on
from ironsketch.errors import InputError
from ironsketch.features.inputs import Inputs
from ironsketch.features.labels import Labels
from ironsketch.model.model import Model
from ironsketch.model.names import Names
from ironsketch.model.privacy import as_saved
from ironsketch.readers.dataset import Dataset
from ironsketch.sgd.loop import Examples
from ironsketch.threads import read_ahead
from ironsketch.training.checkpoint import Checkpoints, ResumeState
from ironsketch.training.held_out import HeldOut
from ironsketch.training.label_checks import check_classes
from ironsketch.training.naming import NameFinder
from ironsketch.training.online import (
    adversarial_step_of,
    learner_of,
    online_featurizer,
    visiting_order,
)
from ironsketch.training.settings import OnlineSettings
from ironsketch.training.spill import Spill
from ironsketch.training.start import start_model
from ironsketch.training.stream import Stream, Window, windows
from ironsketch.training.tally import confusion_of, rows_by_class, with_last_pass, with_tally


class _UnmixedError(Exception):
    """The windows so far do not show the data's labels as they are."""


def fit_files(
    dataset: Dataset,
    settings: OnlineSettings,
    *,
    classes: Sequence[str] = (),
    base: Model | None = None,
    checkpoints: Checkpoints | None = None,
    resume: bool = False,
    on_rows: Callable[[int], None] = lambda rows: None,
) -> Model:
    """Train on the rows as they come. If they turn out to be ordered by label, start again through a shuffle.

    Given a `base`, a copy of that model learns on, at a rate that stays up for more rows still.
    """
    saved = checkpoints.load() if checkpoints and resume else None
    model, resume_state = saved or (None, ResumeState(surveyed=False))
    settings = replace(settings, random_state=model.settings["random_state"]) if model else settings
    with ExitStack() as cleanup:
        labels = base.labels if base else Labels.of_spellings(classes) if classes else None
        run = _Run(dataset, settings, labels, base, checkpoints, on_rows)
        if resume_state.surveyed:
            run.survey(cleanup)
        try:
            return run.train(model, resume_state)
        except _UnmixedError as cause:
            if not dataset.rereadable:
                raise InputError(
                    f"The input is ordered by label, or some labels are rare: {cause}. A pipe cannot be read again to "
                    "shuffle it. Train from a file, shuffle the rows first, or list rare labels with --classes."
                ) from None
        run.survey(cleanup)
        return run.train(None, ResumeState(surveyed=True))


def continue_files(
    model: Model,
    dataset: Dataset,
    epochs: int | str = 1,
    *,
    checkpoints: Checkpoints | None = None,
    resume: bool = False,
    on_rows: Callable[[int], None] = lambda rows: None,
) -> Model:
    """The model after it has learned on from more files."""
    settings = OnlineSettings.from_dict(model.settings | {"epochs": epochs})
    learned = fit_files(dataset, settings, base=model, checkpoints=checkpoints, resume=resume, on_rows=on_rows)
    return replace(learned, layout=model.layout)


class _Run:
    def __init__(
        self,
        dataset: Dataset,
        settings: OnlineSettings,
        classes: Labels | None,
        base: Model | None,
        checkpoints: Checkpoints | None,
        on_rows: Callable[[int], None],
    ) -> None:
        self.stream, self.settings, self.classes = Stream(dataset), settings, classes
        self.base, self.checkpoints, self.on_rows = base, checkpoints, on_rows
        self.features = base.features if base else online_featurizer(settings, self.stream.first_rows())
        self.held_out = None if settings.max_false_alarms is None else HeldOut(settings.max_false_alarms)
        self.found_classes = classes is None
        self.one_pass: Callable[[], Iterator[Window]] = lambda: windows(self._batches(), self.features.encode)
        self.only_window: Window | None = None  # data this small is kept for the later passes
        self.finder: NameFinder | None = None  # set once a pass has reached the end

    def survey(self, cleanup: ExitStack) -> None:
        """Read everything once, to learn the classes and, if shuffling, to mix the rows on disk."""
        if self.settings.shuffle:
            # Beside the model, since the system's temporary folder may live in memory.
            folder = self.checkpoints.path.parent if self.checkpoints else None
            cleanup.enter_context(blamed_on(f"a temporary file in {Path(folder or tempfile.gettempdir()).absolute()}"))
            file = cleanup.enter_context(tempfile.TemporaryFile(dir=folder))  # noqa: SIM115
            self.one_pass = partial(Spill(file, self._windows(), self.settings.random_state).mixed_windows, file)
        else:
            for _ in self._windows():
                pass
        self.classes = self.classes or self.stream.labels()

    def train(self, model: Model | None, resume_state: ResumeState) -> Model:
        earlier = learner_of(self.base).steps if self.base else 0
        taken = learner_of(model).steps - earlier if model else 0
        position = taken - taken % resume_state.rows if resume_state.rows else 0
        while not resume_state.rows or position < resume_state.last_step:
            with closing(self._windows()) as parts:
                for window in parts:
                    position += len(window.arrivals)
                    if position <= taken:
                        continue
                    model = self._learn(model or self._start(window), window, resume_state, position)
                    self.on_rows(len(window.arrivals))
                    if self.checkpoints and position != resume_state.last_step:
                        self.checkpoints.offer(model, resume_state)
        assert model is not None and self.finder is not None
        learner_of(model).trim()
        names, epochs = self.finder.names(learner_of(model)), resume_state.last_step // resume_state.rows
        model = as_saved(
            replace(model, names=names, layout=self.stream.dataset.layout, training=model.training | {"epochs": epochs})
        )
        return self.held_out.thresholded(model, self.stream.spellings) if self.held_out else model

    def _windows(self) -> Generator[Window]:
        if self.only_window:
            yield self.only_window
        else:
            yield from read_ahead(self.one_pass())

    def _batches(self) -> Iterator[tuple[Inputs, np.ndarray]]:
        batches = self.held_out.others(self.stream.batches()) if self.held_out else self.stream.batches()
        if self.finder:
            yield from batches
            return
        kind = self.settings.kind
        holds_words = kind in ("linear", "awm") or (kind == "auto" and len(self.stream.spellings) > 2)
        finder = NameFinder(self.base.names if self.base else Names(), self.features, holds_words=holds_words)
        for inputs, targets in batches:
            finder.see(inputs)
            yield inputs, targets
        self.finder = finder

    def _start(self, window: Window) -> Model:
        present = np.unique(window.arrivals).tolist()
        if not window.is_last and not self.stream.dataset.rereadable and self.settings.epochs not in ("auto", 1):
            raise InputError("A pipe this long can be read only once; use --epochs 1, or train from a file.")
        if self.base:
            return replace(self.base, predictor=copy.deepcopy(self.base.predictor))
        if len(present) == 1 and not window.is_last and not self.classes:
            raise _UnmixedError(
                f"the first {len(window.arrivals):,} rows all have the label {self.stream.spellings[present[0]]!r}"
            )
        labels = self.classes or self.stream.labels(present)
        if self.found_classes:
            check_classes(labels, np.bincount(window.arrivals))
        return start_model(self.settings, self.features, labels, window.rows)

    def _learn(self, model: Model, window: Window, resume_state: ResumeState, position: int) -> Model:
        learner, settings, is_first_pass = learner_of(model), self.settings, not resume_state.rows
        codes = self._codes(model.labels, window)
        counts = np.bincount(codes, minlength=len(model.labels))
        resume_state.counts = resume_state.counts or counts.tolist()
        first_counts = np.array(resume_state.counts)
        if is_first_pass and settings.shuffle and not resume_state.surveyed:
            _check_mixed(first_counts, counts, model.labels, position)
        if window.is_last and len(codes) == (resume_state.rows or position):
            self.only_window = window
        if is_first_pass and window.is_last:
            can_repeat = self.stream.dataset.rereadable or self.only_window
            resume_state.rows = position
            resume_state.last_step = position * (settings.epochs_for(position) if can_repeat else 1)
        resume_state.totals = resume_state.totals or np.bincount(codes, window.weights, len(model.labels)).tolist()
        totals = np.array(resume_state.totals) + (rows_by_class(self.base) if self.base else 0)
        if window.is_last and len(codes) == position and not totals.any():
            raise InputError("Every row has the weight 0, so there is nothing to learn from.")
        by_class = settings.class_weights(model.labels, totals)
        model = replace(model, calibration=settings.calibration(by_class))
        examples = Examples(learner.scaler.apply(window.rows), codes, by_class[codes] * window.weights)
        order, adversary = visiting_order(settings, len(codes), learner.steps), adversarial_step_of(model, settings)
        predicted = learner.learn(
            examples, order, last_step=0 if self.base else resume_state.last_step, adversary=adversary
        )
        confusion = confusion_of(codes[order], predicted, len(model.labels))
        return (with_tally if is_first_pass else with_last_pass)(model, confusion)

    def _codes(self, labels: Labels, window: Window) -> np.ndarray:
        codes = labels.positions(list(self.stream.spellings))[window.arrivals]
        if codes.min() < 0:
            stranger = self.stream.spellings[window.arrivals[codes.argmin()]]
            if self.classes:
                raise InputError(f"The label {stranger!r} is not one of the classes: {labels}")
            raise _UnmixedError(f"the label {stranger!r} is not in the first rows")
        return codes


def _check_mixed(first: np.ndarray, later: np.ndarray, labels: Labels, position: int) -> None:
    if (drifted := drifted_classes(first, later)).any():
        code = int(drifted.argmax())
        shares = f"{first[code] / first.sum():.0%} to {later[code] / later.sum():.0%}"
        raise _UnmixedError(f"by row {position:,} the share of {labels.spellings[code]!r} went from {shares}")


def drifted_classes(first: np.ndarray, later: np.ndarray) -> np.ndarray:
    """The classes whose share has changed a lot, and by more than chance would."""
    before, after = first / first.sum(), later / later.sum()
    pooled = (first + later) / (first.sum() + later.sum())
    noise = np.sqrt(pooled * (1 - pooled) * (1 / first.sum() + 1 / later.sum()))
    change = np.abs(after - before)
    return (change > 5 * noise) & (change > np.minimum(0.12, np.minimum(before, after)))
