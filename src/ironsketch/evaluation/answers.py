"""Asking a classifier, ours or anyone's, about labelled rows."""

from __future__ import annotations

import copy
from collections.abc import Iterable
from typing import Any

import numpy as np

from ironsketch.errors import InputError
from ironsketch.evaluation.result import Evaluation
from ironsketch.evaluation.tally import Answers, Tally
from ironsketch.features.inputs import check_inputs, is_texts
from ironsketch.features.labelled import given_labels
from ironsketch.features.labels import Labels
from ironsketch.model.model import Model, own_model
from ironsketch.model.positive import positive_class
from ironsketch.model.score import decide
from ironsketch.model.watch import ColumnWatch
from ironsketch.readers.batch import Batch


def evaluate(model: Any, X: Any, y: Any, positive: Any = None) -> Evaluation:
    """Measure what a classifier catches, what it flags wrongly, and whether its probabilities can be believed.

    Args:
        model: any fitted classifier with `predict`. Its `decision_function` or `predict_proba`, if it has one, gives
            the measures that need a score.
        X: rows that it did not learn from, in the form that it takes.
        y: their labels. A label that the model lacks counts as an error.
        positive: the label to detect. By default it is the one that our model was trained to detect, or the rarer of
            two in `y`. With none, AUC and average precision are means over the classes.

    Examples:
        >>> evaluate(model, X, y, positive="spam").recall["spam"]
        1.0
    """
    if ours := own_model(model):
        classes, answers = ours.labels, _own_answers(ours, model.decision_function(X))
        positive = _positive_label(ours, positive)
    else:
        classes, answers = _foreign_answers(model, X, y)
    tally = Tally(classes, positive)
    tally.add(y, answers)
    return tally.result()


def evaluate_batches(model: Model, batches: Iterable[Batch], positive: Any = None) -> Evaluation:
    """`evaluate` for the rows of files, of any size."""
    tally, watch = Tally(model.labels, _positive_label(model, positive)), ColumnWatch(model)
    for batch in batches:
        scores = model.score.of_inputs(watch.see(check_inputs(batch.X)))
        tally.add(batch.labels, _own_answers(model, scores))
    watch.warn()
    return tally.result()


def _positive_label(model: Model, named: Any) -> Any:
    return None if (code := positive_class(model, named)) is None else model.labels.values.tolist()[code]


def _own_answers(model: Model, scores: np.ndarray) -> Answers:
    scores = scores[:, None] if scores.ndim == 1 else scores
    probabilities = model.probabilities(scores)
    return Answers(decide(scores), _by_class(scores, probabilities), probabilities)


def _foreign_answers(model: Any, X: Any, y: Any) -> tuple[Labels, Answers]:
    def ask(method: str) -> np.ndarray | None:
        if not hasattr(model, method):
            return None
        # On a copy: steps with copy=False, and some solvers, write to their input.
        answer = np.asarray(getattr(model, method)(copy.deepcopy(X)), np.float64).reshape(len(places), -1)
        if np.isnan(answer).any():
            raise InputError(f"The {method} of this {type(model).__name__} gives NaN.")
        return answer

    if not hasattr(model, "predict") or getattr(getattr(model, "__sklearn_tags__", object)(), "regressor_tags", None):
        raise InputError(f"This {type(model).__name__} is not a classifier: evaluate needs one that predicts labels.")
    said, places = given_labels(_predictions(model, X))
    listed = getattr(model, "classes_", None)
    classes = Labels.of_values(np.asarray(given_labels([*given_labels(y)[0], *said])[0] if listed is None else listed))
    scores, probabilities = None if _scores_pairs(model) else ask("decision_function"), ask("predict_proba")
    if any(answer is not None and max(answer.shape[1], 2) != len(classes) for answer in (scores, probabilities)):
        raise InputError(f"This {type(model).__name__} needs a classes_ that names the columns of its scores.")
    if probabilities is not None and probabilities.shape[1] == 1:
        probabilities = np.column_stack([1 - probabilities, probabilities])
    return classes, Answers(classes.codes_of(said)[places], _by_class(scores, probabilities), probabilities)


def _predictions(model: Any, X: Any) -> Any:
    try:
        return model.predict(copy.deepcopy(X))
    except ValueError as error:
        if is_texts(X) and hasattr(model, "n_features_in_"):
            raise InputError(
                f"X holds text, but this {type(model).__name__} reads numbers. Pass the whole pipeline, with its "
                "vectorizer."
            ) from error
        raise


def _scores_pairs(model: Any) -> bool:
    """Whether `decision_function` has a column for each pair of classes, which for three looks like one for each."""
    settings = model.get_params() if hasattr(model, "get_params") else {}
    shapes = [value for name, value in settings.items() if name.endswith("decision_function_shape")]
    return "ovo" in shapes and len(model.classes_) > 2


def _by_class(scores: np.ndarray | None, probabilities: np.ndarray | None) -> np.ndarray | None:
    """What to rank rows by. Two classes have one score, which does not round to a tie as probabilities near 1 do."""
    if scores is not None and scores.shape[1] == 1:
        return np.array([-scores[:, 0], scores[:, 0]]).T
    return scores if probabilities is None else probabilities
