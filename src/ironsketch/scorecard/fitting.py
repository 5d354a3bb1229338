"""The best scorecard that fits a byte budget, with its calibration and threshold.

Training keeps the steps and categories that the rows give evidence for, and prefers few large steps unless many small
ones do better on held-out rows. If those exceed the budget, it joins the steps and drops the categories that matter
least.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from ironsketch.compact.merit import calibrated_losses, held_out_merit
from ironsketch.errors import InputError, UnsupportedError
from ironsketch.features.featurizer import Featurizer
from ironsketch.features.fitting import reads_as_text
from ironsketch.features.inputs import Inputs, Matrix, take_inputs
from ironsketch.features.labelled import LabelledRows
from ironsketch.model.additive import AdditiveScore
from ironsketch.model.model import Model
from ironsketch.model.names import Names
from ironsketch.model.privacy import as_saved
from ironsketch.readers.column_names import listed
from ironsketch.scorecard.bins import spread_rows
from ironsketch.scorecard.pruning import Prices
from ironsketch.scorecard.reach import Source, reach_of
from ironsketch.scorecard.training import Binned, Recipe, best_strength, fit_points
from ironsketch.sizes import parse_bytes
from ironsketch.threads import ordered_map
from ironsketch.training.columns import choose_features
from ironsketch.training.settings import plain_settings
from ironsketch.training.tuning import FOLDS, KEY_BITS, BudgetSettings, Tuner

_MEAN_ROWS = 4096
# For gradient descent, those that give fewer steps first.
_RECIPES = (Recipe(0.5, knee=0.2), Recipe(2.0, knee=0.2), Recipe(0.5), Recipe(0.15))
_PLAIN_KNEE = 1.0
_NEARLY, _NEGLIGIBLE = 0.01, 0.0005  # fewer steps are worth these shares of the least loss and of a blind guess's
_TAPER = 0.3
_PRICES = (0.0, 1.0, 3.0, 10.0)  # at 0, every column may use the whole budget, which suits a few columns
_ENOUGH_HELD_OUT, _FEWEST_TO_CHOOSE = 4096, 200  # rows
_MOST_READ = 100  # columns; nobody reads a longer table, so there fewer steps are worth no accuracy
_MOST_SEARCHED = 2**23  # rows times columns times classes


def fit_scorecard(settings: BudgetSettings, data: LabelledRows) -> Model:
    """Choose the penalty on held-out rows, train on all, and tune the model on held-out scores."""
    job = _Job(settings, data)
    used, rows = job.tuner.folds_needed(), job.binned()
    if not (job.tuner.folds == 0).any():  # too few rows to hold any out
        return job.finished(replace(job.model(rows, _RECIPES[-1]), calibration=None))
    final, *by_fold = _plain_models(job, rows, used) if rows.is_plain else _descended_models(job, rows, used)
    return job.finished(job.tuner.tuned(final, by_fold, job.scores))


def _plain_models(job: _Job, rows: Binned, used: int) -> list[Model]:
    """The model of all rows, then one without each fold. These fits are cheap, so small tables use every fold."""
    folds = job.tuner.folds
    used = max(used, min(int(np.ceil(_ENOUGH_HELD_OUT / np.sum(folds == 0))), FOLDS))
    splits = [(job.without(rows, fold), rows.rows(np.flatnonzero(folds == fold))) for fold in range(used)]
    strength, starts = best_strength(splits)
    recipes = [Recipe(strength, knee=_PLAIN_KNEE), Recipe(strength)]

    def by_fold(recipe: Recipe) -> list[Model]:
        return [job.model(learned, recipe, start) for (learned, _), start in zip(splits, starts, strict=True)]

    trials = list(ordered_map(by_fold, recipes))
    best = _simplest_of_the_best(job.losses(trials))
    return [job.model(rows, recipes[best], starts[0]), *trials[best]]


def _descended_models(job: _Job, rows: Binned, used: int) -> list[Model]:
    """The same for more classes or a threat. The first fold chooses among a few recipes, where that is affordable."""
    settings, held = job.settings, np.flatnonzero(job.tuner.folds == 0)
    taper = _TAPER * (settings.threat is not None and settings.max_false_alarms is None)
    is_small = len(rows.codes) * len(rows.columns) * len(job.labels) <= _MOST_SEARCHED
    recipes = [recipe._replace(taper=taper) for recipe in _RECIPES]
    if job.reach.power:  # many small steps are what resists a shared budget
        recipes = [recipes[0]._replace(knee=0.0, price=price) for price in _PRICES]
    elif len(held) < _FEWEST_TO_CHOOSE:  # few rows place no edge surely, so many small steps do better
        recipes = [recipes[0]._replace(knee=0.0)]
    elif not is_small:
        recipes = [recipes[0] if len(rows.columns) <= _MOST_READ else recipes[0]._replace(knee=0.0)]
    best, known = 0, {}
    if len(recipes) > 1:
        models = list(ordered_map(partial(job.model, job.without(rows, 0)), recipes))
        if settings.threat is None:
            best = _simplest_of_the_best(job.losses([[model] for model in models]))
        else:
            best = _simplest_of_the_best([1 - held_out_merit(model, job.data.take(held), settings) for model in models])
        known[0] = models[best]

    def without(fold: int) -> Model:
        return known.get(fold) or job.model(job.without(rows, fold), recipes[best])

    return list(ordered_map(without, range(-1, used)))


def _simplest_of_the_best(losses: list[float]) -> int:
    """The first that is nearly as good as any."""
    return next(at for at, loss in enumerate(losses) if loss <= min(losses) * (1 + _NEARLY) + _NEGLIGIBLE)


class _Job:
    """What the fits of all recipes and folds share."""

    def __init__(self, settings: BudgetSettings, data: LabelledRows) -> None:
        self.settings, self.tuner, self.labels = settings, Tuner(settings, data), data.labels
        self.budget, self.features = parse_bytes(settings.budget), _features_for(data.inputs, settings)
        self.inputs = data.inputs if isinstance(data.inputs, Matrix) else self.features.table(data.inputs)
        self.data, self.source = replace(data, inputs=self.inputs), Source(self.features, self.inputs)
        self.names = Names().with_rows(self.features, self.inputs)
        self.reach = reach_of(settings.threat, self.features, self.source.ids, self.names)

    def binned(self) -> Binned:
        threat, codes = self.settings.threat, self.data.codes
        attacking = threat.attacking(self.labels) if threat else np.zeros(len(self.labels), bool)
        columns = self.source.binned(self.reach, codes, attacking)
        prices = Prices.of(columns, self.labels.outputs)
        least = prices.base + (prices.column + prices.edge if len(self.source.ids) else prices.category)
        if self.budget < least:
            raise InputError(f"A budget of {self.budget} bytes is too small: this model needs at least {least}.")
        return Binned(columns, codes, self.tuner.weights, attacking, self.reach.numbers.at_most)

    def without(self, rows: Binned, fold: int) -> Binned:
        return rows.rows(np.flatnonzero(self.tuner.folds != fold))

    def model(self, rows: Binned, recipe: Recipe, start: np.ndarray | None = None) -> Model:
        points = fit_points(rows, recipe, self.budget, self.settings.random_state, start)
        return Model("scorecard", self.features, self.labels, points, plain_settings(self.settings), self.names)

    def losses(self, trials: list[list[Model]]) -> list[float]:
        """Each trial has a model without each fold. Gives its held-out log loss, as a share of a blind guess's."""
        held = [self._some_of(fold) for fold in range(len(trials[0]))]
        inputs, rows = [take_inputs(self.inputs, each) for each in held], np.concatenate(held)
        loss = partial(calibrated_losses, codes=self.data.codes[rows], weights=self.tuner.weights[rows])
        blind = max(loss(np.zeros((len(rows), self.labels.outputs))).sum(), 1e-9)

        def share(by_fold: list[Model]) -> float:
            scores = [model.score.of_inputs(own) for model, own in zip(by_fold, inputs, strict=True)]
            return float(loss(np.concatenate(scores)).sum() / blind)

        return list(map(share, trials))

    def _some_of(self, fold: int) -> np.ndarray:
        rows = np.flatnonzero(self.tuner.folds == fold)
        return rows[spread_rows(len(rows))]

    def scores(self, model: Model, rows: np.ndarray) -> np.ndarray:
        return model.score.of_inputs(take_inputs(self.inputs, rows))

    def finished(self, model: Model) -> Model:
        score, count = model.score, len(self.data.codes)
        assert isinstance(score, AdditiveScore)
        some = np.linspace(0, count - 1, min(count, _MEAN_ROWS)).astype(np.intp)
        names = replace(model.names, usage=score.usage_over(self.features.encode(take_inputs(self.inputs, some))))
        return as_saved(replace(model, names=names, training=model.training | {"rows": count}))


def _features_for(inputs: Inputs, settings: BudgetSettings) -> Featurizer:
    features = choose_features(inputs, category=settings.category)
    if len(features.types) == len(features.texts) == 1:  # other models take any lone column of strings for text
        (column,) = features.texts
        if not reads_as_text(column, features.table(inputs)[column]):
            features = choose_features(inputs, category=column)
    if features.texts:
        raise UnsupportedError(
            f"A scorecard reads numbers and categories, but the column {listed(features.texts)} holds text. Leave it "
            "out, name it with --category (in Python, category=), or train a compact model."
        )
    return features.with_bits(KEY_BITS).with_repertoire_of(inputs).with_gaps_kept()
