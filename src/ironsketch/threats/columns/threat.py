"""Threats with a rule for each column of a table."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from ironsketch.errors import InputError, UnsupportedError
from ironsketch.features.categories import GAPS, plain_spellings
from ironsketch.features.featurizer import Featurizer
from ironsketch.features.labels import value_of
from ironsketch.features.readings import Category
from ironsketch.model.names import Names
from ironsketch.threats.moves import GRID_TOLERANCE, LINF, on_grid
from ironsketch.threats.threat import Limits, Threat
from ironsketch.validation import check_amount


@dataclass(frozen=True, kw_only=True)
class Rule:
    """What may happen to one column, in its own units (days for a date).

    Args:
        down: the most that a number may fall. None for no limit.
        up: the most that it may rise. None for no limit.
        step: it moves by whole multiples of this.
        min: it cannot be lowered below this.
        max: it cannot be raised above this.
        to: for a category: the values that it may become, a mapping from each value to those, or "any" for every
            category seen in training.

    Examples:
        >>> Rule(down=50, min=0).up
        0
    """

    down: float | None = 0
    up: float | None = 0
    step: float | None = None
    min: float | None = None
    max: float | None = None
    to: Sequence[Any] | Mapping[Any, Sequence[Any]] | str | None = None

    def __post_init__(self) -> None:
        for name in ("down", "up", "step"):
            if getattr(self, name) is not None:
                check_amount(name, getattr(self, name), infinite=name != "step")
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
        return np.inf if self.down is None else self.down, np.inf if self.up is None else self.up

    @property
    def limits(self) -> tuple[float, float]:
        return -np.inf if self.min is None else self.min, np.inf if self.max is None else self.max

    def describe(self) -> str:
        if isinstance(self.to, Mapping):
            return "; ".join(f"{_any_of([old])} to {_any_of(new)}" for old, new in self.to.items())
        if self.to is not None:
            return "to any category" if self.to == "any" else f"to {_any_of(self.to)}"
        ways = [
            f"{way} {'freely' if np.isinf(most) else f'{most:g}'}"
            for way, most in zip(("down", "up"), self.reach, strict=True)
            if most
        ]
        others = {"in steps of": self.step, "to no less than": self.min, "to no more than": self.max}
        return ", ".join(
            [" or ".join(ways) or "frozen"]
            + [f"{words} {value:g}" for words, value in others.items() if value is not None]
        )


def _spelling(value: object) -> str | None:
    """A category as a table's cell spells it, where 1.0 is "1" and a missing value is None."""
    if isinstance(value, str):
        return value
    return None if str(value) in ("None", "nan", "<NA>", "NaT") else str(value_of(value))


def _strings(values: object) -> tuple[str | None, ...]:
    return tuple(map(_spelling, values if isinstance(values, list | tuple | set | np.ndarray) else [values]))


def _any_of(categories: Iterable[str | None]) -> str:
    return " or ".join("missing" if category is None else category or "blank" for category in categories)


def _cells(reading: Category, known: Sequence[str], written: Iterable[str | None]) -> tuple[str, ...]:
    """The cells that a rule's categories may mean: each as written, and any known one that it spells otherwise."""
    exact, by_value = set(known), {_likeness(reading, value): value for value in known}
    cells = list(map(reading.cell_for, written))
    respelled = [by_value.get(_likeness(reading, cell), cell) for cell in cells if cell not in exact]
    return _variants(reading, [*respelled, *cells])


def _variants(reading: Category, cells: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(each for cell in cells for each in reading.variants(cell)))


def _target_ids(reading: Category, cells: Sequence[str], seen_only: bool) -> np.ndarray:
    gaps = reading.gap_ids(seen_only=seen_only) if "" in cells else []
    return np.r_[reading.ids(cells), np.array(gaps, np.uint64)]


def _likeness(reading: Category, category: str | None) -> float | str:
    """Equal for the spellings that a person would take for one category."""
    return value_of(plain_spellings(reading.spellings([category or ""]), (GAPS, *reading.kept_apart))[0])


class NumberRules(NamedTuple):
    ids: np.ndarray
    down: np.ndarray
    up: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    step: np.ndarray


class Swaps(NamedTuple):
    """A column's allowed changes: from a category's id (None for all) to some values and their ids.

    Any further ids are of values that an attack cannot write, such as None among gaps that are NaN.
    """

    column: str
    choices: dict[int | None, tuple[Sequence[str], np.ndarray]]


@dataclass(frozen=True)
class Columns(Threat):
    """Each named column may change under its own rule, all at once. Other columns are frozen.

    Args:
        rules: a `Rule` for each column, by name or position.
        scale: multiplies every `down` and `up`. Changes with no size (categories, missing cells, moves with no
            limit) are allowed from scale 1. Radii are in this unit.
        attackers: the labels that attack. None for all.

    Examples:
        >>> certify(model, X, y, Columns({0: Rule(down=0.1)})).accuracy
        1.0
    """

    rules: Mapping[Any, Rule]
    _: KW_ONLY
    scale: float = 1.0
    unit = "multiple of the rules' budgets"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_amount("scale", self.scale)
        if (
            not isinstance(self.rules, Mapping)
            or not self.rules
            or not all(isinstance(r, Rule) for r in self.rules.values())
        ):
            raise InputError('Columns needs a Rule for at least one column, as in {"amount": Rule(up=50)}.')
        object.__setattr__(self, "rules", {np.asarray(key).item(): rule for key, rule in self.rules.items()})

    @property
    def budget(self) -> float:
        return self.scale

    def with_budget(self, budget: float) -> Self:
        return replace(self, scale=budget)

    @property
    def uses_positions(self) -> bool:
        return any(isinstance(key, int) for key in self.rules)

    def describe(self) -> str:
        listed = [f"{column} ({rule.describe()})" for column, rule in self.rules.items()]
        more = f" and {len(listed) - 8} more columns" if len(listed) > 8 else ""
        return f"change {', '.join(listed[:8])}{more}" + (f", times {self.scale:g}" if self.scale != 1 else "")

    def free_columns(self, features: Featurizer) -> list[str]:
        keys = [key for key, rule in self.rules.items() if rule.reach != (0, 0) or (rule.to and self.scale >= 1)]
        return list(map(features.column_named, keys))

    def swaps(self, features: Featurizer, names: Names) -> list[Swaps]:
        """The changes of category that the rules allow, refused where the names cannot settle them."""
        for column, to in self._category_rules(features).items():
            if to == "any" and column in names.unlisted:
                raise UnsupportedError(
                    f'{column!r} has too many categories for to="any", or the model does not name them all; '
                    "list the ones allowed."
                )
            likeness = partial(_likeness, features.category(column))
            known = set(map(likeness, names.categories.get(column, ())))
            strangers = [old for old in to if likeness(old) not in known] if isinstance(to, Mapping) else []
            strangers = [old for old in strangers if not names.is_weightless(features, column, old or "")]
            if strangers and column not in names.unlisted:  # a misspelt category would silently be frozen
                raise InputError(
                    f"{column!r} had no category {strangers[0]!r} in training. To cover all, make `to` a list."
                )
        return self._swaps(features, names.categories)

    def limits(self, features: Featurizer, ids: np.ndarray, categories: dict[str, tuple[str, ...]]) -> Limits:
        rules = self.number_rules(features)
        lower, upper, down, up = (np.full(len(ids), start) for start in (-np.inf, np.inf, 0.0, 0.0))
        for place, key in enumerate(rules.ids):
            at = ids == key
            lower[at], upper[at] = rules.lower[place], rules.upper[place]
            down[at], up[at] = (
                on_grid(way[place] * self.scale, rules.step[place], GRID_TOLERANCE) for way in (rules.down, rules.up)
            )
        if (np.isinf(down) & np.isinf(lower)).any() or (np.isinf(up) & np.isinf(upper)).any():
            raise UnsupportedError(
                "No model can use a column that moves without limit: give its rule a min or max, or drop it."
            )
        group, is_target, unlisted = np.full(len(ids), -1), np.zeros(len(ids), bool), list[bool]()
        for swaps in self._swaps(features, categories) if self.scale >= 1 else []:
            targets = np.concatenate([ids for _, ids in swaps.choices.values()])
            known = features.category(swaps.column).ids(categories.get(swaps.column, ()))
            group[np.isin(ids, np.r_[known, targets])] = len(unlisted)
            is_target |= np.isin(ids, targets)
            unlisted.append(not np.isin(targets, ids).all())
        return Limits(LINF, np.inf, 0.0, lower, upper, down, up, group, is_target, np.array(unlisted, bool))

    def number_rules(self, features: Featurizer) -> NumberRules:
        chosen = {key: rule for key, rule in self.rules.items() if rule.reach != (0, 0)}
        for key in self.rules:  # a misspelt column is refused even if its rule freezes it
            features.column_named(key)
        ids = features.number_ids(list(chosen))
        if len(np.unique(ids)) < len(ids):
            raise InputError("Two rules name the same column.")
        table = np.array([(*rule.reach, *rule.limits, rule.step or 0) for rule in chosen.values()], float).reshape(
            -1, 5
        )
        return NumberRules(ids, *np.ascontiguousarray(table.T))

    def _category_rules(self, features: Featurizer) -> dict[str, Sequence[str] | Mapping[str, Sequence[str]]]:
        rules = {features.column_named(key): rule.to for key, rule in self.rules.items() if rule.to is not None}
        if rules and not features.types:
            raise InputError("This model reads numbers only, so no rule can have `to`.")
        if others := rules.keys() - set(features.categories):
            raise InputError(f"The model does not read {min(others)!r} as a category, so its rule cannot have `to`.")
        return rules

    def _swaps(self, features: Featurizer, categories: dict[str, tuple[str, ...]]) -> list[Swaps]:
        found = []
        for column, to in self._category_rules(features).items():
            reading, known = features.category(column), categories.get(column, ())
            routes: dict[int | None, Sequence[str]] = {}
            if isinstance(to, Mapping):
                for old, new in to.items():
                    for key in reading.ids(_cells(reading, known, [old])).tolist():
                        routes[key] = (*routes.get(key, ()), *_cells(reading, known, new))
            else:
                routes[None] = _cells(reading, known, to) if to != "any" else _variants(reading, known)
            choices = {old: (new, _target_ids(reading, new, to == "any")) for old, new in routes.items() if new}
            found += [Swaps(column, choices)] if choices else []
        return found
