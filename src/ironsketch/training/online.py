"""Training an online model on rows in memory, and the parts of that which files share."""

from __future__ import annotations

import copy
from dataclasses import replace
from typing import Any

import numpy as np

from ironsketch.errors import InputError
from ironsketch.features.featurizer import Featurizer
from ironsketch.features.inputs import Inputs, Matrix
from ironsketch.features.labelled import LabelledRows
from ironsketch.features.matrices import take
from ironsketch.model.calibration import refitted
from ironsketch.model.model import Model
from ironsketch.model.privacy import as_saved
from ironsketch.readers.rows import Rows
from ironsketch.readers.spare import Spare
from ironsketch.sgd.learner import Learner
from ironsketch.sgd.loop import Examples
from ironsketch.training.adversarial import AdversarialStep, adversarial_step_for
from ironsketch.training.columns import FEWEST_TO_JUDGE, check_no_new_columns, choose_features
from ironsketch.training.held_out import is_held_out, with_held_out_threshold
from ironsketch.training.naming import names_from
from ironsketch.training.operating_point import check_operating_point
from ironsketch.training.settings import OnlineSettings, plain_settings
from ironsketch.training.start import start_model, within_budget
from ironsketch.training.tally import confusion_of, rows_by_class, with_last_pass, with_tally

_FEWEST_TO_CALIBRATE = 1000
ENOUGH_ROWS = 100  # of a stream, to choose its scaler and featurizer from
# The other settings gave the stored weights their shape or their meaning.
ADJUSTABLE = ("learning_rate", "l2", "class_weight", "epochs", "shuffle", "positive", "max_false_alarms")


def fit_online(settings: OnlineSettings, data: LabelledRows, *, streaming: bool = False) -> Model:
    """Train a new model. With `streaming` more rows will follow, so these are taken once and the rate stays up."""
    held = None
    if settings.max_false_alarms is not None and not streaming:
        is_held = is_held_out(np.arange(len(data.codes)), settings.max_false_alarms)
        data, held = data.take(np.flatnonzero(~is_held)), data.take(np.flatnonzero(is_held))
    features = online_featurizer(settings, data.inputs, ENOUGH_ROWS if streaming else FEWEST_TO_JUDGE)
    rows = features.encode(data.inputs)
    model = _train(start_model(settings, features, data.labels, rows), settings, data, rows, streaming)
    return with_held_out_threshold(model, held, len(data.codes) + len(held.codes)) if held else model


def continue_online(model: Model, data: LabelledRows) -> Model:
    """One more pass over more rows. Use only the returned model.

    A fixed rate works on a copy, so a failure changes nothing. The automatic rate keeps the steps before a failure.
    """
    settings, learner, inputs = OnlineSettings.from_dict(model.settings), learner_of(model), data.inputs
    if not isinstance(inputs, Matrix):
        check_no_new_columns(model, inputs.column_names)
    rows = model.features.encode(inputs)
    if not learner.config.automatic:  # only a fixed rate can run away
        model = replace(model, predictor=copy.deepcopy(learner))
    return _train(model, settings, data, rows, streaming=True)


def with_settings(model: Model, given: dict[str, Any]) -> Model:
    """The model, set to learn on under settings in their saved form. One that differs and cannot change is refused."""
    learner, earlier = learner_of(model), plain_settings(OnlineSettings.from_dict(model.settings))
    for name, value in given.items():
        if name not in ADJUSTABLE and value != earlier[name]:
            raise InputError(
                f"{name} cannot change from {earlier[name]!r} to {value!r} once a model has learned. Train a new model."
            )
    settings = OnlineSettings.from_dict(earlier | given)
    check_operating_point(settings.positive, settings.max_false_alarms, model.labels)
    if settings.config.automatic != learner.config.automatic:
        raise InputError(
            'learning_rate cannot change between "auto" and a number once a model has learned, since "auto" rescales '
            "the rows. Train a new model."
        )
    config = settings.config_for(model.features, model.labels)
    return replace(model, predictor=replace(learner, config=config), settings=plain_settings(settings))


def online_featurizer(settings: OnlineSettings, inputs: Inputs, fewest_to_judge: int = FEWEST_TO_JUDGE) -> Featurizer:
    features = choose_features(
        inputs,
        text=settings.text,
        category=settings.category,
        word_pairs=settings.word_pairs,
        word_counts=settings.word_counts,
        char_ngrams=settings.char_ngrams,
        threat=settings.threat,
        fewest_to_judge=fewest_to_judge,
    )
    return within_budget(features, settings)


def learner_of(model: Model) -> Learner:
    assert isinstance(model.predictor, Learner)
    return model.predictor


def adversarial_step_of(model: Model, settings: OnlineSettings) -> AdversarialStep | None:
    learner = learner_of(model)
    if settings.threat is None:
        return None
    return adversarial_step_for(
        settings.threat, model.features, model.labels, learner.scaler, learner.store.weights.shape[1]
    )


def visiting_order(settings: OnlineSettings, count: int, steps_taken: int) -> np.ndarray:
    """Seeded by the step count, so a resumed run shuffles as an unbroken one does."""
    if not settings.shuffle:
        return np.arange(count)
    return np.random.default_rng([settings.random_state, steps_taken]).permutation(count)


def learn_passes(
    learner: Learner,
    settings: OnlineSettings,
    examples: Examples,
    classes: int,
    passes: int = 1,
    spare: Spare | None = None,
    **options: Any,
) -> list[np.ndarray]:
    """Scale, shuffle and learn, in place, with the options of `Learner.learn`.

    Returns the confusion matrix of the first pass and, if there are more, of the last.
    """
    examples, confusions = examples._replace(rows=learner.scaler.apply(examples.rows, spare)), []
    for number in range(passes):
        order = visiting_order(settings, len(examples.codes), learner.steps)
        predicted = learner.learn(examples, order, **options)
        if number in (0, passes - 1):
            confusions.append(confusion_of(examples.codes[order], predicted, classes))
    return confusions


def run_epochs(model: Model, settings: OnlineSettings, examples: Examples, *, streaming: bool = False) -> Model:
    """Train the model's learner in place on encoded rows."""
    learner, adversary, count = learner_of(model), adversarial_step_of(model, settings), len(examples.codes)
    epochs = 1 if streaming else settings.epochs_for(count)
    options: dict[str, Any] = {
        "last_step": 0 if streaming else epochs * count,
        "width": model.features.width,
        "frugal": streaming,
    }
    first, *later = learn_passes(learner, settings, examples, len(model.labels), epochs, adversary=adversary, **options)
    model = with_tally(model, first, epochs=epochs)
    if not streaming:
        learner.trim()
    return with_last_pass(model, later[0]) if later else model


def _train(model: Model, settings: OnlineSettings, data: LabelledRows, rows: Rows, streaming: bool) -> Model:
    if streaming and settings.max_false_alarms is not None:
        raise InputError(
            "partial_fit moves the scores, so it cannot keep max_false_alarms. Set that to None, learn, and then call "
            "with_threshold on other rows."
        )
    codes, weights, by_class = data.codes, data.weights, np.ones(len(model.labels))
    if settings.effective_class_weight is not None:
        totals = rows_by_class(model) + np.bincount(codes, weights, len(by_class))
        by_class = settings.class_weights(model.labels, totals)
    examples = Examples(rows, codes, by_class[codes] if weights is None else by_class[codes] * weights)
    model = run_epochs(model, settings, examples, streaming=streaming)
    names = names_from(model.names, model.features, learner_of(model), data.inputs)
    model = replace(model, names=names, calibration=settings.calibration(by_class))
    if streaming:  # what is rare so far may yet become common, so all names stay
        return model
    return as_saved(with_held_out_calibration(model, settings, examples, weights))


def with_held_out_calibration(
    model: Model, settings: OnlineSettings, examples: Examples, sample_weights: np.ndarray | None
) -> Model:
    """A few passes over a small set of texts leave the scores well off the log odds, too high or too low.

    A second model, which learns four fifths of the rows, shows by how much. It is tried only under `epochs="auto"`.
    """
    (rows, codes, weights), epochs = examples, settings.epochs_for(len(examples.codes))
    is_suspect = model.features.texts and settings.epochs == "auto" and epochs > 1 and settings.max_false_alarms is None
    if not is_suspect or model.calibration is None or len(codes) < _FEWEST_TO_CALIBRATE:
        return model
    order = np.random.default_rng([settings.random_state, 5]).permutation(len(codes))
    held, kept = map(np.sort, np.split(order, [len(codes) // 5]))
    settings = replace(settings, kind=model.kind, epochs=epochs)
    stand_in = start_model(settings, model.features, model.labels, rows)
    stand_in = run_epochs(stand_in, settings, Examples(take(rows, kept), codes[kept], weights[kept]))
    scores, counts = stand_in.score.values(take(rows, held)), None if sample_weights is None else sample_weights[held]
    return replace(model, calibration=refitted(model.calibration, scores, codes[held], counts))
