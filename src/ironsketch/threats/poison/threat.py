"""The threat of poisoned training data."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ironsketch.errors import InputError, UnsupportedError
from ironsketch.features.featurizer import Featurizer
from ironsketch.threats.threat import Limits, Threat, whole_budgets
from ironsketch.validation import check_amount

NEEDS_A_VOTE = (
    "Only a vote can be certified against poisoning. Against rows or labels, train Ensemble(n_members=201) "
    "(ironsketch train --members 201). Against labels alone, SpectralClassifier(n_voters=K) will do too "
    "(--model spectral --n-voters K)."
)


@dataclass(frozen=True, kw_only=True)
class Poison(Threat):
    """The attacker changes the training data, and not the row that is predicted. Give `rows` or `labels`.

    Args:
        rows: this many training rows may be added or removed. Replacing a row counts as two.
        labels: this many training labels may be changed to another of the model's classes.
        attackers: the labels of the rows that the attacker wants misclassified. None for all.

    Examples:
        >>> Poison(rows=20).describe()
        'add or remove up to 20 training rows'
    """

    rows: int | None = None
    labels: int | None = None
    changes_training, refusal = True, NEEDS_A_VOTE

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.rows is None) == (self.labels is None):
            raise InputError("Poison takes either rows or labels, as in Poison(rows=20).")
        object.__setattr__(self, self.counted, check_amount(self.counted, self.budget, whole=True))

    @property
    def counted(self) -> str:
        return "labels" if self.rows is None else "rows"

    @property
    def unit(self) -> str:  # type: ignore[override]
        return "training labels changed" if self.rows is None else "training rows added or removed"

    @property
    def budget(self) -> int:
        return getattr(self, self.counted)

    def with_budget(self, budget: float) -> Self:
        return replace(self, labels=int(budget)) if self.rows is None else replace(self, rows=int(budget))

    def budgets(self, steps: int = 8) -> np.ndarray:
        return whole_budgets(self.budget, steps)

    def describe(self) -> str:
        verb, noun = ("change", "label") if self.rows is None else ("add or remove", "row")
        return f"{verb} up to {self.budget:,} training {noun}{'s' * (self.budget != 1)}"

    def free_columns(self, features: Featurizer) -> None:
        return None

    def limits(self, features: Featurizer, ids: np.ndarray, categories: dict[str, tuple[str, ...]]) -> Limits:
        raise UnsupportedError(f"No model trains against Poison. {NEEDS_A_VOTE}")
