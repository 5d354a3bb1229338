"""The compact classifier."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from ironsketch.estimators.base import LinearClassifier, check_training
from ironsketch.threats.threat import Threat


@dataclass(kw_only=True, eq=False, repr=False)
class CompactClassifier(LinearClassifier):
    """The best linear model that fits `budget` bytes: a few chosen features with one-byte weights.

    It trains on the threat's worst case and tunes itself on a fifth of the rows. The weights that predict, and that
    `certify` sees, are the rounded ones.

    From a file it trains on a uniform sample of up to 262,144 rows and 67 million entries. It knows only ASCII and the
    characters of its training rows, which keeps its C header small. It ignores an accent that it never saw, and does
    not tell other unseen characters apart.

    The bytes go to:

    - Each feature's weight: 1, or 1 a class beyond two classes.
    - Its key: 3 for a word or category; else as few as the largest id needs; none if every column is kept.
    - Its power of two, if columns have unlike scales: 1.
    - Bias and scale: 4 for each score, and 4.
    - A value for missing cells: 6 a column; columns that had no gaps in training get one only if room is left.

    Args:
        budget: bytes, or a size such as "2KB". It covers keys, weights, scales and bias.
        threat: what to withstand. None gives the most accurate model of that size.
        positive: the label that raises an alarm, such as "spam".
        max_false_alarms: the largest share of other rows that may be given the `positive` label.
        class_weight: "balanced", or a weight for each label. None is "balanced" under a threat or a limit on false
            alarms, and otherwise counts all rows alike. It moves predictions; probabilities stay calibrated.
        text: columns of a frame to read as text, even if they look like categories.
        category: columns of a frame to read as categories, even if they look like numbers or identifiers.
        word_pairs: text also gives adjacent pairs of words. Under `Words` its certificate is a lower bound.
        word_counts: a word or n-gram counts as often as it occurs, not once.
        char_ngrams: text gives runs of one to four characters in place of words. "auto" does so under a `Typos` threat,
            and for text that is written without spaces.
        random_state: the seed. None draws a fresh one, kept in `seed_`.

    Fitted attributes: `classes_`, `n_features_in_`, `feature_names_in_`, `nbytes_`, `seed_`, `coef_`, `intercept_`,
    `names_nbytes_`.

    Examples:
        >>> CompactClassifier(budget=16).fit([[0.0], [1.0]] * 20, ["ham", "spam"] * 20).predict([[0.9]]).tolist()
        ['spam']
    """

    kind = "compact"

    budget: int | str = 2048
    threat: Threat | None = None
    positive: Any = None
    max_false_alarms: float | None = None
    class_weight: Mapping[Any, float] | str | None = None
    text: str | Sequence[str] = ()
    category: str | Sequence[str] = ()
    word_pairs: bool = False
    word_counts: bool = False
    char_ngrams: bool | str = "auto"
    random_state: int | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train from scratch. A row of weight 2 counts as two rows, except in the limit on false alarms."""
        return self._fit(check_training(X, y, weights=sample_weight))
