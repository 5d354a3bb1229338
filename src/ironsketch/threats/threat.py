"""What every threat provides."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Self, TypeVar

import numpy as np

from ironsketch.errors import InputError, UnsupportedError
from ironsketch.features.featurizer import Featurizer
from ironsketch.features.labels import Labels
from ironsketch.threats.cells import CellRules

Entry = TypeVar("Entry")


class Limits(NamedTuple):
    """How far each of some features may move, in the terms that robust training needs."""

    norm: int
    budget: float
    removals: float  # under Words
    lower: np.ndarray
    upper: np.ndarray
    down: np.ndarray
    up: np.ndarray
    group: np.ndarray  # for a category that can change, its column; else -1
    is_target: np.ndarray  # the category can be changed to
    has_unlisted_target: np.ndarray  # by group
    is_share: np.ndarray = np.zeros((2, 0), bool)  # whether `down`, and `up`, is a share of the cell; empty if none is
    blanks: np.ndarray = np.zeros(0)  # what a blanked cell reads as, or NaN if it cannot be blanked; empty if none can
    at_most: int = 0  # the columns that may change in a row; 0 for all


@dataclass(frozen=True)
class Threat(ABC):
    """What an attacker may do: the base of `Linf`, `L2`, `L1`, `L0`, `Columns`, `Words`, `Typos` and `Poison`.

    Args:
        attackers: the labels that attack. None for all.

    Examples:
        >>> Linf(0.1).with_budget(0.2).budget
        0.2
    """

    attackers: Sequence[Any] | None = field(default=None, kw_only=True)
    unit: ClassVar[str]  # what the budget counts
    changes_text: ClassVar[bool] = False
    changes_characters: ClassVar[bool] = False  # and so is best met by reading text as character n-grams
    changes_training: ClassVar[bool] = False  # and leaves the predicted rows as they are
    refusal: ClassVar[str | None] = None  # what to tell the user of a model that has no proof, if it is always the same

    def __post_init__(self) -> None:
        if self.attackers is not None:
            listed = [self.attackers] if np.ndim(self.attackers) == 0 else list(self.attackers)
            if not listed:
                raise InputError("attackers is empty: list the labels that attack, or leave it None for all.")
            object.__setattr__(self, "attackers", tuple(np.asarray(label).item() for label in listed))

    @property
    @abstractmethod
    def budget(self) -> float:
        """The threat's size, in the unit of a certificate's radii."""

    @abstractmethod
    def with_budget(self, budget: float) -> Self:
        """The same threat at another size."""

    @abstractmethod
    def limits(self, features: Featurizer, ids: np.ndarray, categories: dict[str, tuple[str, ...]]) -> Limits: ...

    @abstractmethod
    def describe(self) -> str:
        """What the attacker may do, as a phrase that follows "may"."""

    @abstractmethod
    def free_columns(self, features: Featurizer) -> Collection[str] | None:
        """The names or ids of the columns that may change. None if all may."""

    def cell_rules(self, features: Featurizer, ids: np.ndarray) -> CellRules:
        """How far each of these numeric features can move by itself."""
        raise UnsupportedError(f"{type(self).__name__} changes no numbers.")

    @property
    def moves_from_fills(self) -> bool:
        """Whether a missing number's reach is measured from the value that a model fills in."""
        return False

    @property
    def uses_positions(self) -> bool:
        """Whether it picks columns by their order."""
        return False

    def budgets(self, steps: int = 8) -> np.ndarray:
        """Sizes for a curve, from 0 to twice this threat's and with its own among them."""
        return np.unique(self.budget * (np.arange(steps + 1) / (steps // 2)))

    def attacking(self, labels: Labels) -> np.ndarray:
        """Whether each class attacks."""
        if self.attackers is None:
            return np.ones(len(labels), bool)
        return np.isin(np.arange(len(labels)), labels.codes_of(self.attackers))


def whole_budgets(budget: float, steps: int) -> np.ndarray:
    return np.unique(np.round(max(budget, 1) * np.arange(steps + 1) / (steps // 2)))


def listed_for(threat: Threat, table: Mapping[type[Threat], Entry]) -> Entry | None:
    """The entry of the threat's class, or of the nearest one that it extends."""
    return next((table[kind] for kind in type(threat).__mro__ if kind in table), None)


def check_threat(threat: object) -> None:
    if not isinstance(threat, Threat):
        raise InputError(f"A threat is an object such as Linf(0.1) or Words(add=10), not {threat!r}.")
