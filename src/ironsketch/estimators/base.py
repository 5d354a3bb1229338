"""What all the classifiers share."""

from __future__ import annotations

import math
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, column_or_1d
from sklearn.utils.metaestimators import available_if

from ironsketch.errors import InputError
from ironsketch.features.featurizer import ID_ADVICE
from ironsketch.features.inputs import Inputs, Matrix, check_inputs, input_count, is_sparse
from ironsketch.features.labelled import LabelledRows
from ironsketch.features.labels import Labels, distinct_labels
from ironsketch.kinds.table import KINDS
from ironsketch.model.explaining import Contribution, Explainer
from ironsketch.model.file import save_model
from ironsketch.model.linear import Feature, LinearScore
from ironsketch.model.model import Model
from ironsketch.model.positive import positive_class
from ironsketch.model.score import decide
from ironsketch.model.watch import watched
from ironsketch.readers.rows import DenseRows
from ironsketch.training.label_checks import check_classes
from ironsketch.training.operating_point import with_threshold
from ironsketch.validation import check_count

_PLAIN_FLOATS = (np.dtype(np.float32), np.dtype(np.float64))


class Classifier(ClassifierMixin, BaseEstimator):
    """A scikit-learn face for a model. X is an array, a sparse matrix, a data frame or a sequence of strings.

    Estimators are dataclasses. To add a parameter, give a subclass the same decorator and one more field.
    """

    kind: ClassVar[str]
    random_state: int | None
    model_: Model

    @classmethod
    def _of_settings(cls, settings: dict[str, Any]) -> Self:
        """An unfitted estimator with those of a model's settings that it takes."""
        new = cls()
        return new.set_params(**{name: settings[name] for name in vars(new) if settings.get(name) is not None})

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    @property
    def _model(self) -> Model:
        try:
            return self.model_
        except AttributeError:
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet; call fit first.") from None

    @property
    def classes_(self) -> np.ndarray:
        """The labels, sorted."""
        return self._model.labels.values

    @property
    def nbytes_(self) -> int:
        """The model's size: all state that training keeps, or for a finished model every number that predicts."""
        return self._model.nbytes

    @property
    def seed_(self) -> int:
        """The seed that was used. As `random_state`, it gives this model again."""
        return self._model.settings["random_state"]

    @property
    def n_features_in_(self) -> int:
        """The number of columns."""
        features = self._model.features
        count = len(features.types) or features.width
        if count is None:
            raise AttributeError("A model of open-ended ids has no number of features.")
        return count

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The names of the columns, for a model trained on a frame."""
        features = self._model.features
        if not features.types:
            raise AttributeError("The model was not trained on named columns.")
        return np.array(list(features.types), object)

    def decision_function(self, X: Any) -> np.ndarray:
        """The scores: one a row for two classes, where above 0 means the second; else one a row and class."""
        scores = self._scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Any) -> np.ndarray:
        """The label of each row."""
        return self._model.labels.values[decide(self._scores(X))]

    def save(self, path: str | Path, *, names: bool = True) -> None:
        """Write the model to one checksummed file, which `ironsketch.load` and the command line read.

        Args:
            path: the file to write.
            names: whether to name the words and categories that predict. Without them the model scores the same, but
                lists its features as unknown, and `Rule(to="any")` is refused.
        """
        save_model(self._model, path, names=names)

    def _scores(self, X: Any) -> np.ndarray:
        return self._model.score.of_inputs(self._inputs(X))

    def _inputs(self, X: Any) -> Inputs:
        model = self._model
        return watched(model, self._of_model_width(check_inputs(X, gaps=model.features.keeps_gaps)))

    def _of_model_width(self, inputs: Inputs) -> Inputs:
        width = self._model.features.width
        if isinstance(inputs, Matrix) and width is not None and inputs.width not in (None, width):
            raise InputError(
                f"X has {inputs.width} features, but {type(self).__name__} is expecting {width} features as input."
            )
        if width is None and isinstance(inputs, Matrix) and self._model.names.id_range[:1] == (1,):
            rows = inputs.rows
            if (rows.values[:, 0] if isinstance(rows, DenseRows) else rows.values[rows.ids == 0]).any():
                raise InputError(f"X has values in column 0, but the model's ids start at 1. {ID_ADVICE}")
        return inputs

    def _fit(self, data: LabelledRows, **more: Any) -> Self:
        kind = KINDS[self.kind]
        self.model_ = kind.fit(kind.settings(vars(self) | more), data)
        return self

    def _refresh(self) -> None:
        """Forget the weights that were worked out before the store changed."""
        self.model_ = replace(self.model_)


class AdditiveClassifier(Classifier):
    """A classifier whose score is a sum over features plus an intercept, and so has a threshold to move."""

    @property
    def names_nbytes_(self) -> int:
        """The size of the display names, which `nbytes_` leaves out."""
        return self._model.names.nbytes

    def explain(self, X: Any, n: int | None = 5, *, positive: Any = None) -> list[list[Contribution]]:
        """For each row, the `n` features that move its score most, as `(name, contribution)`, largest in size first.

        After a row's last feature comes `("(baseline)", value)`, and the whole list adds up to the score. With two
        classes, above 0 points to `positive`, so the sum is minus `decision_function` if that is the first class. With
        more, it is the predicted class's score.

        A column's contribution is measured from its mean over the training rows. A word, or a number for which 0 is an
        ordinary value, gives its weight times its value. Words and categories are named from the row itself.

        A model saved without names, or in format 1, knows no means and measures from 0. In a sketch, a word that
        training never saw can have the weight of another that shares its cells.

        Args:
            X: the rows.
            n: the longest list. None gives all that are not 0.
            positive: by default the model's own, or the only class that attacked in training, or else the second.
        """
        if n is not None:
            check_count("n", n, 1)
        return Explainer(self._model.score, positive_class(self._model, positive)).explain(self._inputs(X), n)

    def _has_probabilities(self) -> bool:
        if not (self.model_.has_probabilities if hasattr(self, "model_") else self._will_be_calibrated()):
            raise AttributeError("This model's scores are not calibrated. with_threshold calibrates them.")
        return True

    def _will_be_calibrated(self) -> bool:
        return True

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each class, whatever the threshold and class weights.

        So the predicted class need not be the most probable. A model that is not calibrated lacks this method.
        """
        probabilities = self._model.probabilities(self._scores(X))
        assert probabilities is not None
        return probabilities

    def with_threshold(self, X: Any, y: Any, *, positive: Any, max_false_alarms: float) -> Self:
        """A new model that catches as much as it can under a limit on false alarms. This one stays as it is.

        The limit holds on unseen rows with 95% confidence. If every class has rows, they also calibrate the new model.

        Args:
            X: rows that the model did not learn from, at least `3 / max_false_alarms` without the positive label.
            y: their labels.
            positive: the label that raises an alarm.
            max_false_alarms: the largest share of other rows that may be given that label.
        """
        codes = check_training(X, y, self._model.labels, finite=False).codes
        tuned = clone(self).set_params(positive=positive, max_false_alarms=max_false_alarms)
        tuned.model_ = with_threshold(self._model, self._scores(X), codes, positive, max_false_alarms)
        return tuned


class LinearClassifier(AdditiveClassifier):
    @property
    def _score(self) -> LinearScore:
        score = self._model.score
        assert isinstance(score, LinearScore)
        return score

    @property
    def coef_(self) -> np.ndarray:
        """The weights in the input's own units, by class (one row for two classes) and column."""
        if self._model.features.width is None:
            raise AttributeError("A model of words, categories or open-ended ids has no coef_; use top_features.")
        return _read_only(self._score.coef)

    @property
    def intercept_(self) -> np.ndarray:
        """The intercept for each row of `coef_`."""
        return _read_only(self._score.intercept)

    def top_features(self, n: int = 10) -> list[Feature]:
        """The `n` features that move the score most over the training rows, as `(name, weight)`, in that order.

        A model that was saved without names, or in format 1, ranks them by weight, which depends on their units.
        With more than two classes, a feature's weight is that of the class that it favours most.
        """
        return self._score.top_features(n)

    def _scores(self, X: Any) -> np.ndarray:
        score = self._score
        is_plain = type(X) is np.ndarray and X.shape[1:] == (score.features.width,) and X.dtype in _PLAIN_FLOATS
        if is_plain and len(X) and X.flags.forc and X.flags.writeable:
            scores = score.array_values(X)
            if math.isfinite(scores.item(0) if len(X) == 1 else scores.sum()):  # else let the checks name the cause
                return scores
        try:  # NaN and infinity show in the scores, which saves a pass over the values
            return super()._scores(check_inputs(X, finite=False) if is_sparse(X) else X)
        except InputError:
            check_inputs(X)
            raise


def _read_only(values: np.ndarray) -> np.ndarray:
    """A copy that refuses writes, since they could not reach the model."""
    values = values.copy()
    values.flags.writeable = False
    return values


def check_training(
    X: Any,
    y: Any,
    labels: Labels | None = None,
    weights: Any = None,
    *,
    finite: bool = True,
    ids: bool = True,
    gaps: bool = False,
) -> LabelledRows:
    if y is None:
        raise InputError("Training requires y to be passed, but the target y is None.")
    inputs, y = check_inputs(X, finite=finite, ids=ids, gaps=gaps), np.asarray(y)
    if y.ndim == 2 and y.shape[1] == 1:
        y = column_or_1d(y, warn=True)
    if labels is None:
        values, codes = distinct_labels(y)
        if values.dtype.kind == "f" and len(values) > 4 and (values != np.round(values)).any():
            raise InputError("Unknown label type: continuous. The labels must be classes.")
        labels = Labels.of_values(values)
        check_classes(labels, np.bincount(codes))
    else:
        codes = labels.codes(y)
    return LabelledRows(inputs, labels, codes, check_sample_weight(weights, input_count(inputs)))


def check_sample_weight(sample_weight: Any, count: int) -> np.ndarray | None:
    if sample_weight is None:
        return None
    weights = np.array(sample_weight, np.float64)
    weights = np.full(count, weights) if weights.ndim == 0 else weights
    if weights.shape != (count,) or not np.isfinite(weights).all() or (weights < 0).any():
        raise InputError(f"sample_weight must hold {count} finite numbers of at least 0, one a row.")
    if not weights.any():
        raise InputError("sample_weight must hold at least one weight that is not zero.")
    return weights
