"""Training an online model on rows in memory, and the parts of that which files share."""

from __future__ import annotations

import copy
from dataclasses import replace
from typing import Any

import numpy as np

from ironsketch.errors import InputError
from ironsketch.features.featurizer import Featurizer, fit_featurizer
from ironsketch.features.inputs import Checked
from ironsketch.features.labels import Labels
from ironsketch.learn.active import ActiveSet
from ironsketch.learn.learner import Learner
from ironsketch.learn.loop import Examples
from ironsketch.model.model import Model
from ironsketch.training.guard import Guard, guard_for
from ironsketch.training.naming import names_from
from ironsketch.training.settings import OnlineSettings
from ironsketch.training.start import start_model, within_budget


def fit_online(
    settings: OnlineSettings,
    inputs: Checked,
    labels: Labels,
    codes: np.ndarray,
    weights: np.ndarray | None = None,
    *,
    streaming: bool = False,
) -> Model:
    """Train a new model. With `streaming` more rows will follow, so these are taken once and the rate stays up."""
    features = online_featurizer(settings, inputs)
    rows = features.encode(inputs)
    model = start_model(settings, features, labels, rows)
    return _train(
        model, settings, inputs, Examples(rows, codes, row_weights(settings, labels, codes, weights)), streaming
    )


def continue_online(model: Model, inputs: Checked, codes: np.ndarray, weights: np.ndarray | None = None) -> Model:
    """One more pass over more rows. Use only the returned model.

    A fixed rate works on a copy, so a failure changes nothing. The automatic rate keeps the steps before a failure.
    """
    settings, learner = OnlineSettings.from_dict(model.settings), learner_of(model)
    examples = Examples(model.features.encode(inputs), codes, row_weights(settings, model.labels, codes, weights))
    if not learner.update.automatic:  # only a fixed rate can run away
        model = replace(model, predictor=copy.deepcopy(learner))
    return _train(model, settings, inputs, examples, streaming=True)


def online_featurizer(settings: OnlineSettings, inputs: Checked) -> Featurizer:
    features = fit_featurizer(
        inputs, text=settings.text, word_pairs=settings.word_pairs, word_counts=settings.word_counts
    )
    return within_budget(features, settings)


def learner_of(model: Model) -> Learner:
    if not isinstance(model.predictor, Learner):
        raise InputError(f"A {model.kind} model only predicts: it keeps no state to train on from.")
    return model.predictor


def model_guard(model: Model, settings: OnlineSettings) -> Guard | None:
    learner = learner_of(model)
    if settings.threat is None:
        return None
    assert isinstance(learner.store, ActiveSet)
    return guard_for(settings.threat, model.features, model.labels, learner.scaler, learner.store.weights.shape[1])


def visiting_order(settings: OnlineSettings, count: int, steps_taken: int) -> np.ndarray:
    """Seeded by the step count, so a resumed run shuffles as an unbroken one does."""
    if not settings.shuffle:
        return np.arange(count)
    return np.random.default_rng([settings.random_state, steps_taken]).permutation(count)


def with_tally(model: Model, rows: int, mistakes: int, **figures: Any) -> Model:
    """The model, with first-pass rows and mistakes added to its progressive error."""
    rows, mistakes = rows + model.training.get("rows", 0), mistakes + model.training.get("mistakes", 0)
    return replace(model, training=model.training | {"rows": rows, "mistakes": mistakes} | figures)


def row_weights(settings: OnlineSettings, labels: Labels, codes: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    if settings.class_weight is None:
        return np.ones(len(codes)) if weights is None else weights
    by_class = settings.class_weights(labels, np.bincount(codes, weights, len(labels)))
    return by_class[codes] if weights is None else by_class[codes] * weights


def run_epochs(model: Model, settings: OnlineSettings, examples: Examples, *, streaming: bool = False) -> Model:
    """Train the model's learner in place on encoded rows."""
    learner, guard, count = learner_of(model), model_guard(model, settings), len(examples.codes)
    examples = examples._replace(rows=learner.scaler.apply(examples.rows))
    epochs, mistakes = 1 if streaming else settings.epochs_for(count), []
    for _ in range(epochs):
        order = visiting_order(settings, count, learner.steps)
        mistakes.append(
            learner.learn(
                examples, order, last_step=0 if streaming else epochs * count, guard=guard, width=model.features.width
            )
        )
    if not streaming:
        learner.trim()
    return with_tally(model, count, mistakes[0], epochs=epochs)


def _train(model: Model, settings: OnlineSettings, inputs: Checked, examples: Examples, streaming: bool) -> Model:
    model = run_epochs(model, settings, examples, streaming=streaming)
    return replace(model, names=names_from(model.names, model.features, learner_of(model), inputs))
