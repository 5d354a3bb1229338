"""The threat of adding and removing words."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ironsketch.errors import InputError, UnsupportedError
from ironsketch.features.featurizer import Featurizer
from ironsketch.threats.moves import WORDS
from ironsketch.threats.text.threat import TextThreat
from ironsketch.threats.threat import Limits, whole_budgets
from ironsketch.validation import check_amount

MOST_WORDS = 100_000


@dataclass(frozen=True)
class Words(TextThreat):
    """Up to `add` words may be inserted anywhere, whether or not the model has seen them, and up to `remove` taken out.

    Removing a word removes every occurrence in one column. Radii count the larger of the two budgets, and the other
    grows in proportion.

    What the certificate is depends on the model:

    - `linear`, `compact`, `CountVectorizer`: exact.
    - A sketch, or `HashingVectorizer(norm=None)`: exact if a search of up to 134 million made-up words finds the
      strings that hit the worst cells; else a lower bound. Depth 1 nearly always succeeds, and deep, wide sketches do
      not.
    - Tf-idf, normalised hashing, a vectorizer's n-grams: a lower bound.
    - Word pairs: a lower bound: an inserted word breaks one pair and makes three features, and a removed word's
      neighbours join. With removals, radii stop just past twice the budget.
    - Character n-grams, custom tokenizers: no proof: one word could change any number of features.

    A certificate is also a lower bound if a word that it needs has no known spelling, or if removals are allowed and
    two words of one text share a bucket of a `HashingVectorizer` or a key of a compact model.

    Args:
        add: the most words that may be added.
        remove: the most that may be taken out.
        column: the text column or columns that may change, under one budget. None for all.
        attackers: the labels that attack. None for all.

    Examples:
        >>> Words(add=3, attackers=["spam"]).budget
        3
    """

    add: int = 0
    remove: int = 0
    unit = "words changed"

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
        columns = super().free_columns(features)
        if spelled := [column for column in columns if column in features.characters]:
            raise UnsupportedError(
                f"Words cannot be certified for {spelled[0]!r}, which is read as character n-grams: one word may be of "
                "any length, and so hold any number of them. Use Typos, or train with char_ngrams=False "
                "(--no-char-ngrams)."
            )
        return columns

    def limits(self, features: Featurizer, ids: np.ndarray, categories: dict[str, tuple[str, ...]]) -> Limits:
        """Training does not see where features lie, so with pairs each edit is taken to remove the heaviest."""
        columns, made = self.free_columns(features), made_by_a_word(features)
        reach = np.where(features.text(columns[0]).can_reach(ids), np.inf, 0)
        upper = np.full(len(ids), np.inf if features.word_counts else float(len(columns)))
        budgets = float(made * self.add), float(made * self.remove + features.word_pairs * self.add)
        no_groups = np.full(len(ids), -1), np.zeros(len(ids), bool), np.zeros(0, bool)
        return Limits(WORDS, *budgets, np.zeros(len(ids)), upper, reach, reach, *no_groups)

    def text_column(self, features: Featurizer) -> str:
        """For a solver that can change only one."""
        if len(columns := self.free_columns(features)) > 1:
            raise InputError(f"For this model, name the one column that Words changes, among {columns}.")
        return columns[0]


def made_by_a_word(features: Featurizer) -> int:
    """How many features an inserted word makes: itself, and with pairs one on each side."""
    return 1 + 2 * features.word_pairs
