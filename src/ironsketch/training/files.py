"""Training an online model on files and pipes, in flat memory.

Rows are shuffled within windows of about 2.5 million entries, so files with the same rows give the same model whatever
their format or compression. If the mix of labels drifts between windows, or a new label appears, training starts again
through a shuffle on disk.

With no checkpoint, a resumed run starts from the beginning. A checkpoint of other files or settings is refused.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ironsketch.errors import InputError
from ironsketch.features.labels import Labels
from ironsketch.model.model import Model
from ironsketch.model.privacy import as_saved
from ironsketch.readers.dataset import Dataset
from ironsketch.readers.spare import Spare
from ironsketch.sgd.loop import Examples
from ironsketch.training.checkpoint import Checkpoints, ResumeState
from ironsketch.training.label_checks import check_classes
from ironsketch.training.online import (
    adversarial_step_of,
    learn_passes,
    learner_of,
    with_held_out_calibration,
    with_settings,
)
from ironsketch.training.settings import OnlineSettings
from ironsketch.training.start import start_model
from ironsketch.training.stream import Window
from ironsketch.training.tally import rows_by_class, with_last_pass, with_tally
from ironsketch.training.window_source import WindowSource


class _UnmixedError(Exception):
    """The windows so far do not show the data's labels as they are."""


class _Run(NamedTuple):
    source: WindowSource
    settings: OnlineSettings
    labels: Labels | None  # None if the data must show them
    base: Model | None
    checkpoints: Checkpoints | None
    on_rows: Callable[[int], None]
    spare: Spare  # for a window's scaled rows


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
    model, state = saved or (None, ResumeState(surveyed=False))
    settings = replace(settings, random_state=model.settings["random_state"]) if model else settings
    labels = base.labels if base else Labels.of_spellings(classes) if classes else None
    run = _Run(WindowSource(dataset, settings, base), settings, labels, base, checkpoints, on_rows, Spare(1))
    if not state.surveyed:
        try:
            return _train(run, model, state)
        except _UnmixedError as cause:
            if not dataset.rereadable:
                raise InputError(
                    f"The input is ordered by label, or some labels are rare: {cause}. A pipe cannot be read again to "
                    "shuffle it. Train from a file, shuffle the rows first, or list rare labels with --classes."
                ) from None
        model, state = None, ResumeState(surveyed=True)
    with ExitStack() as cleanup:
        # Beside the model, since the system's temporary folder may live in memory.
        run.source.survey(cleanup, checkpoints.path.parent if checkpoints else None)
        return _train(run, model, state)


def continue_files(dataset: Dataset, base: Model, given: dict[str, Any], **run: Any) -> Model:
    """A copy of `base` learns on under the given settings, in one pass unless they say otherwise."""
    model = with_settings(base, given)
    settings = OnlineSettings.from_dict(model.settings | {"epochs": given.get("epochs", 1)})
    return fit_files(dataset, settings, base=model, **run)


def _train(run: _Run, model: Model | None, state: ResumeState) -> Model:
    """Pass over the windows until the last step, skipping those that a resumed model has learned."""
    source, earlier = run.source, learner_of(run.base).steps if run.base else 0
    taken = learner_of(model).steps - earlier if model else 0
    position = taken - taken % state.rows if state.rows else 0
    while not state.rows or position < state.last_step:
        with closing(source.one_pass()) as parts:
            for window in parts:
                position += len(window.arrivals)
                if position <= taken:
                    continue
                model = _learn(run, model or _start(run, window, state), window, state, position)
                run.on_rows(len(window.arrivals))
                if run.checkpoints and position != state.last_step:
                    run.checkpoints.offer(model, state)
    assert model is not None and source.finder is not None
    learner_of(model).trim()
    names, training = source.finder.names(learner_of(model)), model.training | {"epochs": state.last_step // state.rows}
    model = as_saved(replace(model, names=names, layout=source.stream.dataset.layout, training=training))
    return source.held_out.thresholded(model, source.stream.spellings) if source.held_out else model


def _start(run: _Run, window: Window, state: ResumeState) -> Model:
    stream, present = run.source.stream, np.unique(window.arrivals).tolist()
    if not run.source.can_repeat and run.settings.epochs not in ("auto", 1):
        raise InputError("A pipe this long can be read only once; use --epochs 1, or train from a file.")
    if run.base:
        return replace(run.base, predictor=copy.deepcopy(run.base.predictor))
    if len(present) == 1 and not (window.is_last or run.labels or state.surveyed):
        label = stream.spellings[present[0]]
        raise _UnmixedError(f"the first {len(window.arrivals):,} rows all have the label {label!r}")
    labels = run.labels or stream.labels(None if state.surveyed else present)
    if not run.labels:
        check_classes(labels, np.bincount(window.arrivals))
    return start_model(run.settings, run.source.features, labels, window.rows)


def _learn(run: _Run, model: Model, window: Window, state: ResumeState, position: int) -> Model:
    settings, labels, spellings, is_first_pass = run.settings, model.labels, run.source.stream.spellings, not state.rows
    codes = labels.positions(list(spellings))[window.arrivals]
    if codes.min() < 0:
        stranger = spellings[window.arrivals[codes.argmin()]]
        if run.labels or state.surveyed:
            raise InputError(f"The label {stranger!r} is not one of the classes: {labels}")
        raise _UnmixedError(f"the label {stranger!r} is not in the first rows")
    counts = np.bincount(codes, minlength=len(labels))
    state.counts = state.counts or counts.tolist()
    if is_first_pass and settings.shuffle and not state.surveyed:
        _check_mixed(np.array(state.counts), counts, labels, position)
    if is_first_pass and window.is_last:
        state.rows = position
        state.last_step = position * (settings.epochs_for(position) if run.source.can_repeat else 1)
    state.totals = state.totals or np.bincount(codes, window.weights, len(labels)).tolist()
    totals = np.array(state.totals) + (rows_by_class(run.base) if run.base else 0)
    if window.is_last and len(codes) == position and not totals.any():
        raise InputError("Every row has the weight 0, so there is nothing to learn from.")
    by_class = settings.class_weights(labels, totals)
    model = replace(model, calibration=settings.calibration(by_class))
    examples = Examples(window.rows, codes, by_class[codes] * window.weights)
    last_step, adversary = 0 if run.base else state.last_step, adversarial_step_of(model, settings)
    (tally,) = learn_passes(
        learner_of(model), settings, examples, len(labels), spare=run.spare, last_step=last_step, adversary=adversary
    )
    model = (with_tally if is_first_pass else with_last_pass)(model, tally)
    if position == state.last_step and len(codes) == state.rows and not run.base:  # the last pass over one window
        return with_held_out_calibration(model, settings, examples, window.weights)
    return model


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
