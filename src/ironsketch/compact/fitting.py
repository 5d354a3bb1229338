"""The best model that fits a byte budget: select, train on the worst case, quantise, and set the operating point.

It tries four settings of loss and penalty on a fifth of the rows, then trains the best on all. For text with no threat
it tries a fifth (`many_words.py`). The best has the highest certified recall at the limit on false alarms, or without
one the highest geometric mean of the classes' recalls.

Training is exact for the norms, for `Words` and for numeric rules. From eight classes on, it charges each added word as
the worst one, which is much faster; removals are still slow there. It treats a mapping of categories as if every
category could become any of the targets, and ignores `step` except to shorten a budget. Where a ruled column has gaps,
it also tries doing without that column, as it does under a limit on false alarms for a column with a few huge values. A
column that can move one way without limit is made monotone: that way never helps an attacker. `L0` without bounds is
refused, since no linear model resists it.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ironsketch.compact.joined import joined_rows
from ironsketch.compact.merit import held_out_merit
from ironsketch.compact.pruning import Pool, Recipe, column_moments, pruned_weights
from ironsketch.compact.quantising import features_within, quantise
from ironsketch.compact.typos import counts_ngrams_for, typo_weights
from ironsketch.errors import InputError
from ironsketch.features.featurizer import FILL_BYTES, Featurizer
from ironsketch.features.index import select_features
from ironsketch.features.inputs import Inputs, take_inputs
from ironsketch.features.labelled import LabelledRows
from ironsketch.features.matrices import id_counts, stack, summed, take
from ironsketch.model.model import Model
from ironsketch.model.names import Names
from ironsketch.model.privacy import as_saved
from ironsketch.model.weights import Quantised
from ironsketch.readers.rows import DenseRows, Rows
from ironsketch.sgd.losses import LOGISTIC, SMOOTHED_HINGE
from ironsketch.sgd.scaling import Scaler
from ironsketch.sizes import parse_bytes
from ironsketch.threads import ordered_map
from ironsketch.threats.columns.threat import Columns
from ironsketch.training.columns import choose_features
from ironsketch.training.naming import names_from
from ironsketch.training.settings import plain_settings
from ironsketch.training.start import scaler_for
from ironsketch.training.tuning import KEY_BITS, BudgetSettings, Tuner

RECIPES = (
    Recipe(SMOOTHED_HINGE, l2=1e-6),
    Recipe(SMOOTHED_HINGE, l2=3e-5),
    Recipe(LOGISTIC, l2=1e-6, rate=0.25),
    Recipe(LOGISTIC, l2=3e-5, rate=0.25),
)
TEXT_RECIPE = Recipe(SMOOTHED_HINGE, l2=3e-5, rate=0.25, scales_words=True)
_MOST_POOLED = 2**17


@dataclass(frozen=True, kw_only=True)
class CompactSettings(BudgetSettings):
    text: str | Sequence[str] = ()
    word_pairs: bool = False
    word_counts: bool = False
    char_ngrams: bool | str = "auto"


def fit_compact(settings: CompactSettings, data: LabelledRows) -> Model:
    """Try each recipe on four fifths of the rows, train the best on all, and tune it on held-out scores."""
    job = _Job(settings, data)
    folds, used = job.tuner.folds, job.tuner.folds_needed()
    if not (folds == 0).any():  # too few rows to hold any out
        return job.finished(replace(job.model(RECIPES[0], folds != 0), calibration=None))
    recipes = job.recipes()
    trials = list(ordered_map(lambda recipe: job.model(recipe, folds != 0), recipes))
    best = int(np.argmax([job.merit(model, np.flatnonzero(folds == 0)) for model in trials]))
    final, *others = ordered_map(lambda fold: job.model(recipes[best], folds != fold), [-1, *range(1, used)])
    return job.finished(job.tuner.tuned(final, [trials[best], *others], job.scores))


class _Job:
    """What the fits of all recipes and folds share."""

    def __init__(self, settings: CompactSettings, data: LabelledRows) -> None:
        inputs, labels, codes = data.inputs, data.labels, data.codes
        self.tuner = Tuner(settings, data)
        self.positive, self.limit = self.tuner.positive, self.tuner.limit
        self.aim = settings
        self.settings, self.inputs, self.labels, self.codes = plain_settings(settings), inputs, labels, codes
        self.threat, self.budget = settings.threat, parse_bytes(settings.budget)
        features = choose_features(
            inputs,
            text=settings.text,
            category=settings.category,
            word_pairs=settings.word_pairs,
            word_counts=settings.word_counts,
            char_ngrams=settings.char_ngrams,
            threat=settings.threat,
        )
        self.features = features.with_bits(KEY_BITS).with_repertoire_of(inputs)
        self.meets_typos = counts_ngrams_for(self.threat, self.features)
        self.rows = self.features.encode(inputs)
        self.names = Names().with_rows(self.features, inputs)
        self.whole = bool((self.rows.values == np.round(self.rows.values)).all())
        ids, scaler = _pooled_ids(self.rows, self.features), scaler_for(self.rows, self.features, centre=True)
        self.shifts = len(scaler.ids) > 0
        self.means = column_moments(select_features(self.rows, ids), len(ids))[0]
        self.pool = Pool(
            _pooled(self.rows, ids, scaler),
            codes,
            self.tuner.weights,
            ids,
            scaler,
            self.features,
            labels,
            self.names.categories,
            self.threat,
            settings.random_state,
        )
        self.count = self._feature_count(int(ids.max(initial=0)))

    def recipes(self) -> list[Recipe]:
        """Each loss and penalty, also without the columns whose harm training cannot see."""
        if self.pool.trains_in_batches or self.meets_typos:  # these have no loss or penalty to choose
            return [RECIPES[-1]]
        recipes = (*RECIPES, TEXT_RECIPE) if self.threat is None and self.features.texts else RECIPES
        choices = dict.fromkeys([(), self._gappy_ids()])
        return [recipe._replace(avoids=ids) for ids in choices if self._can_avoid(ids) for recipe in recipes]

    def _gappy_ids(self) -> tuple[int, ...]:
        """Ruled columns with gaps, which an attacker may fill at will."""
        if not isinstance(self.threat, Columns) or not self.features.types:
            return ()
        table, numbers = self.features.table(self.inputs), self.features.numbers
        ruled = self.threat.cell_rules(self.features).ids.tolist()
        return tuple(sorted(key for key in ruled if table[numbers[key]].null_count))

    def _can_avoid(self, ids: tuple[int, ...]) -> bool:
        """Some feature must be left, and a model that lacks a column needs room for keys."""
        left, largest = len(self.pool.ids) - len(ids), int(self.pool.ids.max(initial=0))
        keyed = features_within(self.budget, self.labels.outputs, largest, None, shifts=self.shifts)
        return not ids or 0 < min(left, self.count) <= keyed

    def model(self, recipe: Recipe, chosen: np.ndarray) -> Model:
        pool, rows = self._with_long_texts(np.flatnonzero(chosen))
        if self.meets_typos:
            exact = typo_weights(pool, self.inputs, rows, self.count)
        else:
            exact = pruned_weights(pool, rows, recipe, self.count)
        means = self.means[np.searchsorted(self.pool.ids, exact.own_ids)]
        weights = quantise(exact, means, self.features.width, shifts=self.shifts, whole=self.whole)
        return Model("compact", self.features, self.labels, weights, self.settings, self.names)

    def _with_long_texts(self, chosen: np.ndarray) -> tuple[Pool, np.ndarray]:
        """The pool and the rows to train on, with long texts made from those rows alone."""
        pool, data = self.pool, LabelledRows(self.inputs, self.labels, self.codes, self.pool.weights)
        if (joined := joined_rows(data, chosen, self.features, self.threat, pool.seed)) is None:
            return pool, chosen
        rows = stack([pool.rows, _pooled(self.features.encode(joined.inputs), pool.ids, pool.scaler)])
        codes, weights = np.r_[pool.codes, joined.codes], np.r_[pool.weights, joined.weights]
        return replace(pool, rows=rows, codes=codes, weights=weights), np.r_[chosen, len(pool.codes) : len(codes)]

    def scores(self, model: Model, rows: np.ndarray) -> np.ndarray:
        return model.score.values(take(self.rows, rows))

    def merit(self, model: Model, rows: np.ndarray) -> float:
        held = LabelledRows(take_inputs(self.inputs, rows), self.labels, self.codes[rows])
        return held_out_merit(model, held, self.aim, take(self.rows, rows))

    def finished(self, model: Model) -> Model:
        weights, features = model.predictor, self.features
        assert isinstance(weights, Quantised)
        used = [features.numbers[key] for key in weights.own_ids if key < len(features.numbers)]
        features = features.with_fills_within(self.budget - weights.nbytes, used)
        names = names_from(self.names, features, weights, self.inputs)
        training = model.training | {"rows": len(self.codes)}
        return as_saved(replace(model, features=features, names=names, training=training))

    def _feature_count(self, largest_id: int) -> int:
        def within(budget: int) -> int:
            return features_within(budget, self.labels.outputs, largest_id, self.features.width, shifts=self.shifts)

        if not within(self.budget):
            least = next(size for size in range(self.budget, 10**5) if within(size))
            raise InputError(f"A budget of {self.budget} bytes is too small: this model needs at least {least}.")
        # Columns that had gaps in training keep their fills. Others keep theirs if room is left.
        fills = FILL_BYTES * min(_columns_with_gaps(self.features, self.inputs), within(self.budget))
        return within(self.budget - min(fills, self.budget // 2)) or 1


def _columns_with_gaps(features: Featurizer, inputs: Inputs) -> int:
    if not features.fills:
        return 0
    table = features.table(inputs)
    return sum(table[column].null_count > 0 for column in features.fills)


def _pooled(rows: Rows, ids: np.ndarray, scaler: Scaler) -> Rows:
    return summed(select_features(scaler.apply(rows), ids), len(ids))


def _pooled_ids(rows: Rows, features: Featurizer) -> np.ndarray:
    """Every column of a narrow set; else the ids that occur most, and more than once where the rows are many."""
    if isinstance(rows, DenseRows) or (features.width or np.inf) <= 4096:
        return np.arange(features.width or rows.values.shape[1], dtype=np.uint64)
    ids, counts = id_counts(rows.ids)
    least = max(
        1 + (len(rows.indptr) > 1000 and counts.max(initial=0) > 1),
        np.sort(counts)[-_MOST_POOLED:].min(initial=counts.max(initial=0)),
    )
    return ids[counts >= least].astype(np.uint64) if len(ids) else np.zeros(1, np.uint64)
