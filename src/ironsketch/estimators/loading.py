"""From a model file to an estimator."""

from pathlib import Path

import ironsketch
from ironsketch.estimators.base import Classifier
from ironsketch.kinds.table import KINDS
from ironsketch.model.file import load_model
from ironsketch.model.model import Model
from ironsketch.threats.catalogue import threat_from_dict


def load(path: str | Path) -> Classifier:
    """Read a model that `save` or `ironsketch train` wrote. A damaged file is refused, and no code is run.

    Args:
        path: the model file. One saved by a subclass opens as the estimator that it extends.

    Examples:
        >>> model.save("model.isk")
        >>> load("model.isk").classes_.tolist()
        ['ham', 'spam']
    """
    return estimator_for(load_model(path))


def estimator_for(model: Model) -> Classifier:
    settings = model.settings | {"threat": threat_from_dict(model.settings.get("threat"))}
    if settings.get("budget") is not None:  # format 1 kept default sizes beside the budget that overruled them
        settings |= {"size": None, "active": None}
    estimator = getattr(ironsketch, KINDS[model.kind].estimator)._of_settings(settings)
    estimator.model_ = model
    return estimator
