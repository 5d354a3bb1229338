"""Averaging models that were trained apart."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from ironsketch.errors import InputError, UnsupportedError
from ironsketch.model.calibration import Calibration
from ironsketch.model.model import Model
from ironsketch.model.names import COMMON, Names, joined_range
from ironsketch.model.usage import Usage
from ironsketch.sgd.learner import Learner, fresh_state
from ironsketch.sgd.loop import TYPICAL_NORM
from ironsketch.training.online import learner_of


def check_no_alarm_limit(max_false_alarms: float | None) -> None:
    if max_false_alarms is not None:
        raise UnsupportedError(
            "An average of models does not keep a limit on false alarms. Train without max_false_alarms, and set the "
            "threshold afterwards, with with_threshold or ironsketch threshold."
        )


def merge_models(models: Sequence[Model], weights: Sequence[float] | None = None) -> Model:
    """The weighted average; by default each model counts by the rows that it learned from."""
    if not models:
        raise InputError("There are no models to merge.")
    first = models[0]
    for number, model in enumerate(models):
        check_no_alarm_limit(model.settings.get("max_false_alarms"))
        for (name, ours), theirs in zip(_traits(first).items(), _traits(model).values(), strict=False):
            if ours != theirs:
                raise InputError(f"The models differ in {name}: model 0 has {ours}, and model {number} has {theirs}.")
    shares = np.array([model.training["rows"] for model in models] if weights is None else weights, np.float64)
    if shares.shape != (len(models),) or not np.isfinite(shares).all() or (shares < 0).any() or not shares.any():
        raise InputError(f"weights must hold {len(models)} finite numbers of at least 0, not all of them 0.")
    learner = average([learner_of(model) for model in models], shares.tolist())
    tally = {name: sum(model.training[name] for model in models) for name in ("rows", "mistakes")}
    if all("confusion" in model.training for model in models):
        tally["confusion"] = np.sum([model.training["confusion"] for model in models], axis=0).tolist()
    names, calibration = _joined_names([model.names for model in models], learner), _mean_calibration(models, shares)
    return replace(first, predictor=learner, names=names, training=tally, calibration=calibration)


def _mean_calibration(models: Sequence[Model], shares: np.ndarray) -> Calibration | None:
    """Exact where the slopes agree, and close where they are alike."""
    usable = [model.calibration for model in models if model.calibration]
    if len(usable) < len(models):
        return None
    offsets = np.array([each.offsets or (0.0,) * models[0].labels.outputs for each in usable])
    slope = float(np.average([each.slope for each in usable], weights=shares))
    return Calibration(slope, tuple(np.average(offsets, axis=0, weights=shares).tolist()))


def _traits(model: Model) -> dict[str, Any]:
    """What must be equal for weights to mean the same."""
    features, learner = model.features, learner_of(model)
    traits = {"kind": model.kind, "classes": model.labels.values.tolist()} | features.traits()
    traits |= {name: model.settings[name] for name in ("loss", "fit_intercept")}
    if not learner.holds_ids:
        traits["size"] = learner.store.sketch.table.shape[1]
        traits |= {name: model.settings[name] for name in ("depth", "mode", "random_state")}
    return traits


def average(learners: Sequence[Learner], weights: Sequence[float]) -> Learner:
    """A learner with the mean of their weights, in the first one's scaling and ready to train on."""
    first, shares = learners[0], np.divide(weights, sum(weights))

    def mean(value_of: Any) -> Any:
        return sum(share * np.asarray(value_of(one), np.float64) for share, one in zip(shares, learners, strict=True))

    state, scaler = fresh_state(len(first.state.intercept)), first.scaler
    state.steps[0] = max(one.steps for one in learners)
    state.scalars[TYPICAL_NORM] = mean(
        lambda one: one.state.scalars[TYPICAL_NORM] * (scaler.gain / one.scaler.gain) ** 2
    )
    if not first.holds_ids:
        _check_same_columns(learners)
        table = mean(lambda one: one.store.sketch.table * np.float64(one.scale / scaler.gain))
        store = first.store.sketch._replace(table=table.astype(np.float32))
    else:
        ids = np.unique(np.concatenate([one.own_ids for one in learners]))
        stored = mean(lambda one: one.weights(ids)) / scaler.of_ids(ids)[1] / scaler.gain
        store = first.store.holding(ids, stored)
    merged = replace(first, store=store, state=state)
    # So far `merged.intercept` holds only what the shifted columns add.
    state.intercept[:] = mean(lambda one: one.intercept) - merged.intercept
    return merged


def _check_same_columns(learners: Sequence[Learner]) -> None:
    first = learners[0].scaler
    for scaler in (one.scaler for one in learners):
        if not (np.array_equal(scaler.ids, first.ids) and np.array_equal(scaler.factors, first.factors)):
            raise InputError(
                'The sketches differ in how learning_rate="auto" rescaled their columns, and shared cells cannot be '
                "rescaled apart. Train with a number as learning_rate, or use fit_distributed."
            )


def joined_without_words(tables: Sequence[Names]) -> Names:
    unlisted = tuple(sorted({column for table in tables for column in table.unlisted}))
    joined = Names(unlisted=unlisted, id_range=joined_range([table.id_range for table in tables]))
    for table in tables:
        for column, values in table.categories.items():
            rare = table.rare.get(column, {})
            joined = joined.with_categories(column, ((value, rare.get(value, COMMON)) for value in values))
    return joined


def _joined_names(tables: Sequence[Names], learner: Learner) -> Names:
    names = replace(joined_without_words(tables), usage=reduce(Usage.plus, (table.usage for table in tables)))
    seen = np.concatenate([table.ids for table in tables])
    if not len(seen):
        return names
    everything = replace(names, ids=seen, counts=np.concatenate([table.counts for table in tables]))
    ids, counts = everything.heaviest(learner, seen[:0])
    distinct, first = np.unique(seen, return_index=True)
    kept, words = first[np.searchsorted(distinct, ids)], [word for table in tables for word in table.words]
    columns = np.concatenate([table.columns for table in tables])[kept]
    return replace(names, ids=ids, counts=counts, columns=columns, words=tuple(words[at] for at in kept))
