"""The threat of changing single characters."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ironsketch.errors import InputError, UnsupportedError
from ironsketch.features.featurizer import Featurizer
from ironsketch.threats.moves import WORDS
from ironsketch.threats.text.creation import free_features
from ironsketch.threats.text.threat import TextThreat
from ironsketch.threats.threat import Limits, whole_budgets
from ironsketch.validation import check_amount

MOST_TYPOS = 256


@dataclass(frozen=True)
class Typos(TextThreat):
    """Up to `edits` characters may be inserted, deleted or replaced, anywhere and with any character.

    Characters are the code points of the text as it is written, before the model folds it. A swap takes two edits.

    An `AWMSketch` trains on a rough stand-in for this threat: losing its heaviest few features. A model of words
    withstands typos poorly however it is trained.

    Args:
        edits: the most edits in a row, over all its text columns together.
        column: the text column or columns that may change. None for all.
        attackers: the labels that attack. None for all.

    Examples:
        >>> Typos(5, attackers=["spam"]).budget
        5
    """

    edits: int
    unit = "characters changed"
    changes_characters = True

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "edits", check_amount("edits", self.edits, whole=True))
        if self.edits > MOST_TYPOS:
            raise InputError(f"Typos allows up to {MOST_TYPOS} edits.")

    @property
    def budget(self) -> int:
        return self.edits

    def with_budget(self, budget: float) -> Self:
        return replace(self, edits=int(budget))

    def budgets(self, steps: int = 8) -> np.ndarray:
        return np.unique(np.minimum(whole_budgets(self.edits, steps), MOST_TYPOS))

    def describe(self) -> str:
        return f"insert, delete or replace up to {self.edits} character{'s' * (self.edits != 1)}"

    def free_columns(self, features: Featurizer) -> list[str]:
        if features.has_vocabulary:
            raise UnsupportedError(
                "Typos cannot be certified through another library's vectorizer, whose reading of a changed character "
                "is unknown. Try Words, or train CompactClassifier(threat=Typos(...))."
            )
        return super().free_columns(features)

    def limits(self, features: Featurizer, ids: np.ndarray, categories: dict[str, tuple[str, ...]]) -> Limits:
        """Online training does not see where features lie, so each edit is taken to remove the heaviest few."""
        readings = [features.text(column) for column in self.free_columns(features)]
        made = max(map(free_features, readings)) + 1  # a character may fold to a word of its own
        lost = max(4 if reading.is_characters or reading.pairs else 2 for reading in readings)
        is_reached = readings[0].can_reach(ids)
        upper = np.full(len(ids), np.inf if features.word_counts else 1.0)
        moves = np.zeros(len(ids)), upper, is_reached.astype(float), np.where(is_reached, np.inf, 0)
        no_groups = np.full(len(ids), -1), np.zeros(len(ids), bool), np.zeros(0, bool)
        return Limits(WORDS, float(made * self.edits), float(lost * self.edits), *moves, *no_groups)
