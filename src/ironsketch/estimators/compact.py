"""The compact classifier."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

from ironsketch.estimators.base import LinearClassifier, check_training
from ironsketch.harden.compact import CompactSettings, fit_compact
from ironsketch.threats.threat import Threat
from ironsketch.validation import draw_seed


class CompactClassifier(LinearClassifier):
    """The best linear model that fits `budget` bytes: a few chosen features with one-byte weights.

    It trains on the threat's worst case and tunes itself on a fifth of the rows. The weights that predict, and that
    `certify` sees, are the rounded ones.

    Args:
        budget: bytes, or a size such as "2KB". It covers keys, weights, scales and bias.
        threat: what to withstand. None gives the most accurate model of that size.
        positive: the label that raises an alarm, such as "spam".
        max_false_alarms: the largest share of other rows that may be given the `positive` label.
        text: columns of a frame to read as text, even if they look like categories.
        word_pairs: text also gives adjacent pairs of words. Word attacks on such a model cannot be certified.
        word_counts: a word counts as often as it occurs, not once.
        random_state: the seed. None draws a fresh one, kept in `seed_`.
    """

    kind = "compact"

    def __init__(
        self,
        *,
        budget: int | str = 2048,
        threat: Threat | None = None,
        positive: Any = None,
        max_false_alarms: float | None = None,
        text: Sequence[str] = (),
        word_pairs: bool = False,
        word_counts: bool = False,
        random_state: int | None = None,
    ) -> None:
        self._keep(locals())

    def fit(self, X: Any, y: Any) -> Self:
        settings = CompactSettings(**self.get_params(deep=False) | {"random_state": draw_seed(self.random_state)})
        self.model_ = fit_compact(settings, *check_training(X, y))
        return self
