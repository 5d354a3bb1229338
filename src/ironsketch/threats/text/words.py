"""The threat of adding and removing words."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass, replace
from typing import Self

import numpy as np

from ironsketch.errors import InputError, UnsupportedError
from ironsketch.features.featurizer import Featurizer
from ironsketch.threats.moves import WORDS
from ironsketch.threats.threat import Limits, Threat, whole_budgets
from ironsketch.validation import check_amount

MOST_WORDS = 100_000


@dataclass(frozen=True)
class Words(Threat):
    """Up to `add` words may be added, whether or not the model has seen them, and up to `remove` taken out.

    Removing a word removes every occurrence. Radii count the larger of the two, and the other grows in proportion.

    Args:
        add: the most words that may be added.
        remove: the most that may be taken out.
        column: the text column, where there are several.
        attackers: the labels that attack. None for all.

    Examples:
        >>> Words(add=3, attackers=["spam"]).budget
        3
    """

    add: int = 0
    remove: int = 0
    _: KW_ONLY
    column: str | None = None
    unit = "words changed"
    changes_text = True

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("add", "remove"):
            object.__setattr__(self, name, check_amount(name, getattr(self, name), whole=True))
        if self.budget > MOST_WORDS:
            raise InputError(f"Words allows budgets of up to {MOST_WORDS:,}.")

    @property
    def budget(self) -> int:
        return max(self.add, self.remove)

    def with_budget(self, budget: float) -> Self:
        if not self.budget:
            return replace(self, add=int(budget))
        return replace(self, add=int(budget) * self.add // self.budget, remove=int(budget) * self.remove // self.budget)

    def budgets(self, steps: int = 8) -> np.ndarray:
        return np.unique(np.minimum(whole_budgets(self.budget, steps), MOST_WORDS))

    def describe(self) -> str:
        parts = [
            f"{verb} up to {count} word{'s' * (count != 1)}"
            for verb, count in (("add", self.add), ("remove", self.remove))
            if count
        ]
        return " and ".join(parts) or "change no word"

    def free_columns(self, features: Featurizer) -> list[str]:
        return [self.text_column(features)]

    def limits(self, features: Featurizer, ids: np.ndarray, categories: dict[str, tuple[str, ...]]) -> Limits:
        column = self.text_column(features)
        reach = np.where(features.text(column).can_reach(ids), np.inf, 0)
        upper = np.full(len(ids), np.inf if features.word_counts else 1.0)
        no_groups = np.full(len(ids), -1), np.zeros(len(ids), bool), np.zeros(0, bool)
        return Limits(WORDS, float(self.add), float(self.remove), np.zeros(len(ids)), upper, reach, reach, *no_groups)

    def text_column(self, features: Featurizer) -> str:
        if not features.texts:
            raise UnsupportedError("Words changes text, and this model reads none. Try Linf, L2 or Columns.")
        if features.word_pairs:
            raise UnsupportedError(
                "Words cannot be certified for a model with word pairs: one edit makes and breaks pairs wherever it "
                "lands, so the score is not a sum over words. Train without word pairs."
            )
        column = features.texts[0] if self.column is None else features.column_named(self.column)
        if column not in features.texts or (self.column is None and len(features.texts) > 1):
            raise InputError(f"Name the column that Words changes, one of {list(features.texts)}.")
        if column in features.characters:
            raise UnsupportedError(
                "Words cannot be certified for text that is read as character n-grams: one word may be of any length, "
                "and so hold any number of them. Use Typos, or train with char_ngrams=False (--no-char-ngrams)."
            )
        return column
