"""Merging estimators that were trained apart."""

from collections.abc import Iterable, Sequence

from ironsketch.errors import InputError
from ironsketch.estimators.base import Classifier
from ironsketch.estimators.loading import estimator_for
from ironsketch.kinds.table import KINDS
from ironsketch.training.merging import merge_models


def merge(models: Iterable[Classifier], *, weights: Sequence[float] | None = None) -> Classifier:
    """A new estimator with the average weights of several `OnlineLinear` or `WMSketch` models.

    They need the same columns, classes and loss; sketches also the same size, depth, mode and `random_state`.
    Each should have learned from all classes. Missing cells are filled as the first model fills them.

    They also need the same `fit_intercept`. Sketches are also refused if the automatic rate rescaled their columns
    differently, which happens on columns of unlike scales.

    Args:
        models: the fitted estimators.
        weights: how much each model counts. By default, by the rows that it learned from.

    Raises:
        InputError: the models differ in a setting, which the message names, or their kind cannot be averaged.

    Examples:
        >>> merge([OnlineLinear().fit(X[:100], y[:100]), OnlineLinear().fit(X[100:], y[100:])]).score(X, y)
        1.0
    """
    fitted = []
    for model in [models] if isinstance(models, Classifier) else models:
        if not isinstance(model, Classifier) or not hasattr(model, "model_"):
            raise InputError(f"merge takes fitted ironsketch classifiers, and this {type(model).__name__} is not one.")
        KINDS[model.kind].check_averages()
        fitted.append(model.model_)
    return estimator_for(merge_models(fitted, weights))
