"""What may happen to one column."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ironsketch.errors import InputError
from ironsketch.features.labels import value_of
from ironsketch.validation import check_amount


@dataclass(frozen=True, kw_only=True)
class Rule:
    """What may happen to one column, in its own units (days for a date).

    - `min` and `max` stop a move. A value that is past one already may stay, or move back towards it.
    - A share is of the cell's size, so it never moves a 0.
    - A missing cell whose rule allows any move may take any value within `min` and `max`.
    - `"any"` means every category seen in training, and the keys of a mapping must be among those. If the model does
      not name them all, a key must have a weight of its own or occur in the audited rows.
    - A category that spells a known one otherwise, such as `"WEB"` or `"1.0"`, stands for both.

    Args:
        down: the most that a number may fall: an amount, or a share of the cell such as "20%". None for no limit.
        up: the most that it may rise, likewise.
        step: it moves by whole multiples of this.
        min: it cannot be lowered below this.
        max: it cannot be raised above this.
        to: for a category: the values that it may become, a mapping from each value to those, or "any" for every
            category seen in training.
        blank: the cell may be left empty.

    Examples:
        >>> Rule(down="20%", min=0).describe()
        'down 20%, to no less than 0'
    """

    down: float | str | None = 0
    up: float | str | None = 0
    step: float | None = None
    min: float | None = None
    max: float | None = None
    to: Sequence[Any] | Mapping[Any, Sequence[Any]] | str | None = None
    blank: bool = False

    def __post_init__(self) -> None:
        for name in ("down", "up"):
            _amount(name, getattr(self, name))
        if self.step is not None:
            check_amount("step", self.step)
        if not isinstance(self.blank, bool):
            raise InputError(f"blank must be True or False, not {self.blank!r}.")
        if (
            not all(isinstance(limit, int | float | np.number) for limit in self.limits)
            or not self.limits[0] <= self.limits[1]
        ):
            raise InputError(f"A rule needs numbers with min <= max, not {self.min!r} and {self.max!r}.")
        if self.to is not None and (self.reach != (0, 0) or self.limits != (-np.inf, np.inf)):
            raise InputError("A rule is either for a number (down, up, min, max) or for a category (to), not both.")
        if self.reach == (0, 0) and (self.step or self.limits != (-np.inf, np.inf)):
            raise InputError("This rule lets nothing change: give down or up too (None, or inf in TOML, for no limit).")
        if isinstance(self.to, Mapping):
            object.__setattr__(self, "to", {_spelling(old): _strings(new) for old, new in self.to.items()})
        elif self.to is not None and not (isinstance(self.to, str) and self.to == "any"):
            object.__setattr__(self, "to", _strings(self.to))

    @property
    def reach(self) -> tuple[float, float]:
        """Down and up, each an amount or a share."""
        return _amount("down", self.down), _amount("up", self.up)

    @property
    def is_share(self) -> tuple[bool, bool]:
        return isinstance(self.down, str), isinstance(self.up, str)

    @property
    def limits(self) -> tuple[float, float]:
        return -np.inf if self.min is None else self.min, np.inf if self.max is None else self.max

    def describe(self) -> str:
        changes = [self._describe_swaps() if self.to is not None else self._describe_moves(), "left blank" * self.blank]
        return ", or ".join(filter(None, changes)) or "frozen"

    def _describe_swaps(self) -> str:
        if isinstance(self.to, Mapping):
            return "; ".join(f"{_any_of([old])} to {_any_of(new)}" for old, new in self.to.items())
        return "to any category" if self.to == "any" else f"to {_any_of(self.to or ())}"

    def _describe_moves(self) -> str:
        ways = [
            f"{way} {'freely' if np.isinf(most) else f'{100 * most:g}%' if is_share else f'{most:g}'}"
            for way, most, is_share in zip(("down", "up"), self.reach, self.is_share, strict=True)
            if most
        ]
        others = {"in steps of": self.step, "to no less than": self.min, "to no more than": self.max}
        limits = [f"{words} {value:g}" for words, value in others.items() if value is not None]
        return ", ".join([" or ".join(ways), *limits]) if ways else ""


def _amount(name: str, given: float | str | None) -> float:
    if not isinstance(given, str):
        return np.inf if given is None else check_amount(name, given, infinite=True)
    if not (share := re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)\s*%\s*", given)):
        raise InputError(f'{name} must be a number, or a share of the cell such as "20%", not {given!r}.')
    return float(share[1]) / 100


def _spelling(value: object) -> str | None:
    """A category as a table's cell spells it, where 1.0 is "1" and a missing value is None."""
    if isinstance(value, str):
        return value
    if isinstance(value, bytes):
        return value.decode()
    return None if str(value) in ("None", "nan", "<NA>", "NaT") else str(value_of(value))


def _strings(values: object) -> tuple[str | None, ...]:
    return tuple(map(_spelling, values if isinstance(values, list | tuple | set | np.ndarray) else [values]))


def _any_of(categories: Iterable[str | None]) -> str:
    return " or ".join("missing" if category is None else category or "blank" for category in categories)
