"""The best scorecard that fits a byte budget, with its calibration and threshold."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ironsketch.errors import InputError, UnsupportedError
from ironsketch.features.featurizer import Featurizer
from ironsketch.features.inputs import Inputs, Matrix, take_inputs
from ironsketch.features.labelled import LabelledRows
from ironsketch.model.additive import AdditiveScore
from ironsketch.model.model import Model
from ironsketch.model.names import Names
from ironsketch.model.points import Points
from ironsketch.model.privacy import as_saved
from ironsketch.readers.column_names import listed
from ironsketch.scorecard.pruning import Prices
from ironsketch.scorecard.reach import Source, reaches_of
from ironsketch.scorecard.training import Binned, Recipe, best_strength, fit_points
from ironsketch.sizes import parse_bytes
from ironsketch.threads import ordered_map
from ironsketch.training.columns import choose_features
from ironsketch.training.settings import plain_settings
from ironsketch.training.tuning import KEY_BITS, BudgetSettings, Tuner

_MEAN_ROWS = 4096


def fit_scorecard(settings: BudgetSettings, data: LabelledRows) -> Model:
    """Choose the penalty on four fifths of the rows, train on all, and tune the model on held-out scores."""
    job = _Job(settings, data)
    tuner, rows = job.tuner, job.rows
    used, is_held = tuner.folds_needed(), tuner.folds == 0
    recipe, start = Recipe(0.3, 0.3 * (settings.threat is not None and tuner.limit is None)), None
    if not is_held.any():  # too few rows to hold any out
        return job.finished(replace(job.model(rows, recipe), calibration=None))
    first = rows.rows(np.flatnonzero(~is_held))
    if rows.is_plain:
        strength, start = best_strength(first, rows.rows(np.flatnonzero(is_held)))
        recipe = Recipe(strength)

    def without(fold: int) -> Model:
        own = first if fold == 0 else rows.rows(np.flatnonzero(tuner.folds != fold))
        return job.model(own, recipe, start if fold <= 0 else None)  # `start` has seen the later folds

    final, *by_fold = ordered_map(without, range(-1, used))
    return job.finished(tuner.tuned(final, by_fold, job.scores))


class _Job:
    """What the fits of all recipes and folds share."""

    def __init__(self, settings: BudgetSettings, data: LabelledRows) -> None:
        self.tuner, self.labels, self.threat = Tuner(settings, data), data.labels, settings.threat
        self.settings, self.seed = plain_settings(settings), settings.random_state
        self.budget, self.features = parse_bytes(settings.budget), _features_for(data.inputs, settings)
        self.inputs = data.inputs if isinstance(data.inputs, Matrix) else self.features.table(data.inputs)
        self.names, source = Names().with_rows(self.features, self.inputs), Source(self.features, self.inputs)
        attacking = self.threat.attacking(self.labels) if self.threat else np.zeros(len(self.labels), bool)
        reach = reaches_of(self.threat, self.features, source.ids, self.names)[-1]
        columns = source.binned(reach, attacking[data.codes], finely=self.threat is None and len(self.labels) == 2)
        self.rows = Binned(columns, data.codes, self.tuner.weights, attacking, reach.at_most)
        prices = Prices.of(columns, self.labels.outputs)
        least = prices.base + (prices.column + prices.edge if len(source.ids) else prices.category)
        if self.budget < least:
            raise InputError(f"A budget of {self.budget} bytes is too small: this model needs at least {least}.")

    def model(self, rows: Binned, recipe: Recipe, start: np.ndarray | None = None) -> Model:
        points: Points = fit_points(rows, recipe, self.budget, self.seed, start)
        return Model("scorecard", self.features, self.labels, points, self.settings, self.names)

    def scores(self, model: Model, rows: np.ndarray) -> np.ndarray:
        return model.score.of_inputs(take_inputs(self.inputs, rows))

    def finished(self, model: Model) -> Model:
        score, count = model.score, len(self.rows.codes)
        assert isinstance(score, AdditiveScore)
        some = np.linspace(0, count - 1, min(count, _MEAN_ROWS)).astype(np.intp)
        names = replace(model.names, usage=score.usage_over(self.features.encode(take_inputs(self.inputs, some))))
        return as_saved(replace(model, names=names, training=model.training | {"rows": count}))


def _features_for(inputs: Inputs, settings: BudgetSettings) -> Featurizer:
    features = choose_features(inputs, category=settings.category)
    if features.texts:
        raise UnsupportedError(
            f"A scorecard reads numbers and categories, but the column {listed(features.texts)} holds text. Leave it "
            "out, name it with --category (in Python, category=), or train a compact model."
        )
    return features.with_bits(KEY_BITS).with_gaps_kept()
