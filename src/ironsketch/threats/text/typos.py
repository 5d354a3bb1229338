"""The threat of changing single characters."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Self

import numpy as np

from ironsketch.errors import InputError, UnsupportedError
from ironsketch.features.featurizer import Featurizer
from ironsketch.threats.moves import WORDS
from ironsketch.threats.text.creation import free_features
from ironsketch.threats.threat import Limits, Threat, whole_budgets
from ironsketch.validation import check_amount

MOST_TYPOS = 256


@dataclass(frozen=True)
class Typos(Threat):
    """Up to `edits` characters may be inserted, deleted or replaced, anywhere and with any character.

    Characters are the code points of the text as it is written, before the model folds it. A swap takes two edits.

    Args:
        edits: the most edits in a row, over all its text columns together.
        column: the text column or columns that may change. None for all.
        attackers: the labels that attack. None for all.

    Examples:
        >>> Typos(5, attackers=["spam"]).budget
        5
    """

    edits: int
    _: KW_ONLY
    column: str | Sequence[str] | None = None
    unit = "characters changed"
    changes_text = changes_characters = True

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "edits", check_amount("edits", self.edits, whole=True))
        if self.edits > MOST_TYPOS:
            raise InputError(f"Typos allows up to {MOST_TYPOS} edits.")
        if self.column is not None:
            names = tuple(map(str, [self.column] if np.ndim(self.column) == 0 else self.column))
            if not names:
                raise InputError("column is empty: name the text columns that may change, or leave it None for all.")
            object.__setattr__(self, "column", names[0] if len(names) == 1 else names)

    @property
    def budget(self) -> int:
        return self.edits

    def with_budget(self, budget: float) -> Self:
        return replace(self, edits=int(budget))

    def budgets(self, steps: int = 8) -> np.ndarray:
        return np.unique(np.minimum(whole_budgets(self.edits, steps), MOST_TYPOS))

    def describe(self) -> str:
        return f"insert, delete or replace up to {self.edits} character{'s' * (self.edits != 1)}"

    @property
    def named_columns(self) -> tuple[str, ...]:
        return () if self.column is None else self.column if isinstance(self.column, tuple) else (str(self.column),)

    def free_columns(self, features: Featurizer) -> list[str]:
        if not features.texts:
            raise UnsupportedError("Typos changes text, and this model reads none. Try Linf, L2 or Columns.")
        if features.has_vocabulary:
            raise UnsupportedError(
                "Typos cannot be certified through another library's vectorizer, whose reading of a changed character "
                "is unknown. Try Words, or train CompactClassifier(threat=Typos(...))."
            )
        named = [features.column_named(column) for column in self.named_columns]
        if others := [column for column in named if column not in features.texts]:
            raise InputError(f"Typos changes text, and {others[0]!r} is not among {list(features.texts)}.")
        return [column for column in features.texts if column in named or not named]

    def limits(self, features: Featurizer, ids: np.ndarray, categories: dict[str, tuple[str, ...]]) -> Limits:
        """Online training does not see where features lie, so each edit is taken to remove the heaviest few."""
        readings = [features.text(column) for column in self.free_columns(features)]
        made, lost = (
            max(map(free_features, readings)),
            max(2 + 2 * (one.is_characters or one.pairs) for one in readings),
        )
        is_reached = readings[0].can_reach(ids)
        upper = np.full(len(ids), np.inf if features.word_counts else 1.0)
        moves = np.zeros(len(ids)), upper, is_reached.astype(float), np.where(is_reached, np.inf, 0)
        no_groups = np.full(len(ids), -1), np.zeros(len(ids), bool), np.zeros(0, bool)
        return Limits(WORDS, float(made * self.edits), float(lost * self.edits), *moves, *no_groups)
