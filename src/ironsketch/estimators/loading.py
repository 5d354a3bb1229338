"""From a model file to an estimator."""

from pathlib import Path

from ironsketch.estimators.base import Classifier
from ironsketch.estimators.compact import CompactClassifier
from ironsketch.estimators.online import AWMSketch, OnlineLinear, WMSketch
from ironsketch.estimators.rbf import PrototypeClassifier, SpectralClassifier
from ironsketch.model.file import load_model
from ironsketch.model.model import Model
from ironsketch.threats.catalogue import threat_from_dict

_BY_KIND = {
    estimator.kind: estimator
    for estimator in (OnlineLinear, WMSketch, AWMSketch, CompactClassifier, SpectralClassifier, PrototypeClassifier)
}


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
    estimator = _BY_KIND[model.kind]()
    settings = model.settings | {"threat": threat_from_dict(model.settings.get("threat"))}
    if settings.get("budget") is not None:  # format 1 kept default sizes beside the budget that overruled them
        settings |= {"size": None, "active": None}
    estimator.set_params(**{name: settings[name] for name in vars(estimator) if settings.get(name) is not None})
    estimator.model_ = model
    return estimator
