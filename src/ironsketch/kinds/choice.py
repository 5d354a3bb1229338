"""Whether a scorecard suits a table better than a linear model, for `--model auto`.

For a table of at least 500 rows, at most 20 classes and no text, `train` fits a scorecard and the linear model that it
would otherwise pick to four fifths of the first 32,768 rows. It takes the scorecard if that is clearly better on the
other fifth: by certified recall under a threat, by recall under a limit on false alarms, and else by log loss. If those
rows are nearly all of one class, it uses a sample of the whole file. An option that only linear models take, such as
`--epochs`, skips the comparison.

Failing that, `train` picks `compact` if given `--budget` or `--threat`, and `wm` if given `--size` or `--depth`.
Otherwise it picks `linear` for fixed columns (LIBSVM ids below 4,096 count as such), and `wm` for text and other ids. A
sketch takes a megabyte for each class, so with more than two classes and under 65,536 ids in the first rows it picks
`linear` too.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ironsketch.compact.merit import calibrated_losses, held_out_merit
from ironsketch.errors import DataWarning, InputError
from ironsketch.features.fitting import fit_featurizer
from ironsketch.features.inputs import check_inputs
from ironsketch.features.labelled import LabelledRows
from ironsketch.kinds.table import KINDS, Kind
from ironsketch.model.model import Model
from ironsketch.readers.dataset import Dataset
from ironsketch.training.sample import MOST_ROWS, read_sample, read_start
from ironsketch.training.tuning import stratified_folds

_JUDGED_ROWS, _JUDGED_CELLS = 2**15, 2**22
_FEWEST_OF_A_CLASS = 50  # among the first rows; else those do not speak for the file
_FEWEST_ROWS = 500  # with fewer, a fifth of them cannot tell two models apart
_MOST_CLASSES = 20  # a scorecard's training time grows with their square
_LEAST_LOSS_GAIN, _LEAST_MERIT_GAIN = 0.002, 0.005


def better_kind(linear: Kind, settings_of: Callable[[Kind], Any], dataset: Dataset) -> Kind:
    """Train both on four fifths of a table's first rows. The scorecard wins if it is clearly better on the rest.

    It is judged by certified recall under a threat, by recall under a limit on false alarms, and else by log loss.
    """
    scorecard = KINDS["scorecard"]
    aim = settings_of(scorecard)
    data = _judged_rows(dataset, aim.category)
    if data is None or len(data.codes) < _FEWEST_ROWS or len(data.labels) > _MOST_CLASSES:
        return linear
    is_held = stratified_folds(data.codes, 0) == 0
    rows, held = data.take(np.flatnonzero(~is_held)), data.take(np.flatnonzero(is_held))
    if (ours := _trial(scorecard, aim, rows)) is None:
        return linear
    if (theirs := _trial(linear, settings_of(linear), rows)) is None:
        return scorecard
    if aim.threat is None and aim.max_false_alarms is None:
        scores = (model.score.of_inputs(held.inputs) for model in (theirs, ours))
        gains = np.subtract(*(calibrated_losses(each, held.codes, held.weights) for each in scores))
        is_better = gains.mean() > max(gains.std() / np.sqrt(len(gains)), _LEAST_LOSS_GAIN)
    else:
        is_better = held_out_merit(ours, held, aim) > held_out_merit(theirs, held, aim) + _LEAST_MERIT_GAIN
    return scorecard if is_better else linear


def _judged_rows(dataset: Dataset, category: Sequence[str]) -> LabelledRows | None:
    """The first rows; or a sample of all, if the file is sorted by label or has a very rare one. None for text."""
    if dataset.layout is None or dataset.text_columns:
        return None
    if fit_featurizer(check_inputs(dataset.first_batches(1)[0].X), category=category).texts:
        return None
    cells = _JUDGED_CELLS // len(dataset.layout.columns)
    first = read_start(dataset, rows := min(_JUDGED_ROWS, cells))
    is_mixed = first and len(first.codes) - np.bincount(first.codes).max() >= _FEWEST_OF_A_CLASS
    if is_mixed or not dataset.rereadable or (first and len(first.codes) < rows):
        return first
    return read_sample(dataset, most_rows=min(MOST_ROWS, cells))


def _trial(kind: Kind, settings: object, rows: LabelledRows) -> Model | None:
    """None if the kind does not suit the rows or settings. The real training gives the warnings and errors."""
    try:
        with warnings.catch_warnings(action="ignore", category=DataWarning):
            return kind.fit(settings, rows)
    except InputError:
        return None
