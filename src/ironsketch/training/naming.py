"""Finding display names for a model's features among its training rows."""

from __future__ import annotations

from ironsketch.features.featurizer import Featurizer, Tabular
from ironsketch.features.inputs import Checked
from ironsketch.learn.active import ActiveSet
from ironsketch.learn.learner import Learner
from ironsketch.model.names import Names
from ironsketch.model.weights import Weights
from ironsketch.training.reservoir import Reservoir


class NameFinder:
    """Sees the rows batch by batch. Words wait in a sample until the weights say which of them matter."""

    def __init__(self, names: Names, features: Featurizer, *, holds_words: bool) -> None:
        self._names, self._features = names, features
        self._sample = name_sample(features, holds_words=holds_words)

    def see(self, inputs: Checked) -> None:
        self._names = self._names.with_rows(self._features, inputs)
        if self._sample:
            self._sample.offer(inputs)

    def names(self, weights: Weights) -> Names:
        if self._sample is None:
            return self._names
        return self._names.with_words(self._features, weights, self._sample.sample()[0])


def name_sample(features: Featurizer, *, holds_words: bool) -> Reservoir | None:
    """The sample of rows in which to find names. Exactly held words can be rare, so they get a larger one."""
    has_text = isinstance(features, Tabular) and bool(features.texts)
    if not has_text and (isinstance(features, Tabular) or features.width is not None):
        return None
    return Reservoir(2**15, 2**23) if has_text and holds_words else Reservoir(2048, 2**19)


def names_from(names: Names, features: Featurizer, weights: Weights, inputs: Checked) -> Names:
    """The name table, brought up to date with rows in memory."""
    holds_words = not isinstance(weights, Learner) or isinstance(weights.store, ActiveSet)
    finder = NameFinder(names, features, holds_words=holds_words)
    finder.see(inputs)
    return finder.names(weights)
