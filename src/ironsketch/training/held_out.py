"""Keeping rows from an online learner, so that its threshold can be set on rows that it never saw."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from ironsketch.features.inputs import Inputs, take_inputs
from ironsketch.features.labelled import LabelledRows
from ironsketch.model.model import Model
from ironsketch.training.operating_point import check_enough_rows, with_threshold
from ironsketch.training.reservoir import Reservoir, priorities_of
from ironsketch.training.sample import MOST_ENTRIES

_SHARE = 0.25  # of the first rows; it falls once enough are held
_ALARMS_WANTED = 200
_LEAST_WANTED = 10_000
_ADVICE = " An online model holds out a quarter of its rows for this; a compact model can use them all."


def rows_wanted(max_false_alarms: float) -> int:
    """Rows beyond this many would hardly move the threshold."""
    return max(_LEAST_WANTED, int(_ALARMS_WANTED / max_false_alarms))


def is_held_out(positions: np.ndarray, max_false_alarms: float) -> np.ndarray:
    """It depends on a row's position alone, so every pass holds out the same rows."""
    return priorities_of(positions) < np.minimum(_SHARE, rows_wanted(max_false_alarms) / (positions + 1))


class HeldOut:
    """A uniform sample of a stream, in flat memory, that is taken out of every pass."""

    def __init__(self, max_false_alarms: float) -> None:
        self._rate = max_false_alarms
        self._reservoir: Reservoir | None = None  # set once a pass has reached the end

    def others(self, batches: Iterable[tuple[Inputs, np.ndarray]]) -> Iterator[tuple[Inputs, np.ndarray]]:
        """The rows of one pass that are left for training."""
        # Early rows are held out at a higher share. Those that any position would have held make a uniform sample,
        # and they have the lowest priorities.
        reservoir = Reservoir(rows_wanted(self._rate) * 9 // 10, MOST_ENTRIES)
        for inputs, targets in batches:
            is_held = is_held_out(np.arange(reservoir.seen, reservoir.seen + len(targets)), self._rate)
            reservoir.offer(inputs, targets["arrival"], among=is_held, weights=targets["weight"])
            if len(kept := np.flatnonzero(~is_held)):
                yield take_inputs(inputs, kept), targets[kept]
        self._reservoir = reservoir

    def thresholded(self, model: Model, spellings: list[str]) -> Model:
        """The model at its limit, given the stream's labels in order of arrival."""
        assert self._reservoir is not None
        check_enough_rows(len(self._reservoir.positions()), self._rate, _ADVICE)
        inputs, arrivals = self._reservoir.sample()
        codes = model.labels.positions(spellings)[arrivals]
        known = np.flatnonzero(codes >= 0)  # a label may be so rare that all its rows were held out
        held = LabelledRows(inputs, model.labels, codes, self._reservoir.weights())
        return with_held_out_threshold(model, held.take(known), self._reservoir.seen)


def with_held_out_threshold(model: Model, held: LabelledRows, rows_read: int) -> Model:
    """The model at the limit that its settings ask for. `rows_read` counts both those held and those learned."""
    model = replace(model, training=model.training | {"rows_read": rows_read})
    positive, rate = model.settings["positive"], model.settings["max_false_alarms"]
    check_enough_rows(int(np.sum(held.codes != model.labels.codes_of([positive])[0])), rate, _ADVICE)
    scores = model.score.of_inputs(held.inputs)
    return with_threshold(model, scores, held.codes, positive, rate, held.weights)
