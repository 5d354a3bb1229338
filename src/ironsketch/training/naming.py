"""Finding display names for a model's features among its training rows."""

from __future__ import annotations

from ironsketch.errors import InputError
from ironsketch.features.categories import NUMBERS, rival_spellings
from ironsketch.features.featurizer import Featurizer
from ironsketch.features.inputs import Inputs, input_count
from ironsketch.model.names import Names
from ironsketch.model.weights import Weights
from ironsketch.training.reservoir import Reservoir

_USAGE_ROWS = 2048


class NameFinder:
    """Sees the rows batch by batch. Words wait in a sample until the weights say which of them matter."""

    def __init__(self, names: Names, features: Featurizer, *, holds_words: bool) -> None:
        self._names, self._features = names, features
        self._sample = name_sample(features, holds_words=holds_words) or _usage_sample(features)

    def see(self, inputs: Inputs) -> None:
        self._names = self._names.with_rows(self._features, inputs)
        self._sample.offer(inputs)

    def refuse_late_spellings(self) -> None:
        """Stop if two categories so far are one to the model only because its first rows did not hold both."""
        for column, values in self._names.categories.items():
            if column not in self._features.verbatim and (rivals := rival_spellings(values).get(NUMBERS)):
                raise InputError(
                    f"The column {column!r} holds both {rivals[0]!r} and {rivals[1]!r}, but its first rows, which "
                    "decide how it is read, do not. If they are two categories, move a row with each to the top; "
                    "if one, spell them alike."
                )

    def names(self, weights: Weights) -> Names:
        return self._names.with_sample(self._features, weights, self._sample.sample()[0])


def name_sample(features: Featurizer, *, holds_words: bool) -> Reservoir | None:
    """The sample of rows in which to find names. Exactly held words can be rare, so they get a larger one."""
    if not features.texts and not features.has_open_ids:
        return None
    if features.characters and holds_words:  # a byte gives about twenty times as many n-grams as words
        return Reservoir(2**15, 2**17)
    return Reservoir(2**15, 2**23) if features.texts and holds_words else Reservoir(2048, 2**19)


def _usage_sample(features: Featurizer) -> Reservoir:
    """Enough rows to tell how much each feature varies. An array may be very wide, and has no rare categories."""
    if features.types:
        return Reservoir(_USAGE_ROWS, 2**17)
    # Rows this wide are sparse, and counting their ids would take as long as a pass.
    return Reservoir(_USAGE_ROWS // 16 if (features.width or 0) > 2**16 else _USAGE_ROWS // 4, 2**17)


def names_from(names: Names, features: Featurizer, weights: Weights, inputs: Inputs) -> Names:
    """The name table, brought up to date with rows in memory."""
    holds_words = weights.holds_ids
    if names.usage.rows > _USAGE_ROWS > 8 * input_count(inputs) and not name_sample(features, holds_words=holds_words):
        return names.with_rows(features, inputs)  # a few more rows would cost more than they add to the usage
    finder = NameFinder(names, features, holds_words=holds_words)
    finder.see(inputs)
    return finder.names(weights)
