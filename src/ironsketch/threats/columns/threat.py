"""Threats with a rule for each column of a table."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np

from ironsketch.errors import InputError
from ironsketch.features.edits import gap_value
from ironsketch.features.featurizer import Featurizer
from ironsketch.features.index import build_index, find_slots
from ironsketch.model.names import Names
from ironsketch.threats.cells import CellRules
from ironsketch.threats.columns.categories import Dummies, Swaps, check_named, dummies_of, swaps_of
from ironsketch.threats.columns.rule import Rule
from ironsketch.threats.moves import GRID_TOLERANCE, LINF
from ironsketch.threats.threat import Limits, Threat
from ironsketch.validation import check_amount, check_count

__all__ = ["Columns", "Rule"]
_MOST_DESCRIBED = 8


@dataclass(frozen=True)
class Columns(Threat):
    """Each named column may change under its own rule. Other columns are frozen.

    In a group's rule, `None` (`""` in TOML) stands for all its columns being 0, which `"any"` and `blank` allow too.

    Args:
        rules: a `Rule` for each column, by name or position.
        scale: multiplies every `down` and `up`. Changes with no size (categories, blanking, missing cells, moves with
            no limit) are allowed from scale 1. Radii are in this unit.
        at_most: how many of the columns may change in one row. None for all at once.
        groups: ready-made dummy columns that stand for one category, as `{"via": ["via_web", "via_shop"]}`. A rule
            then names the group, and its `to` names the columns. A group counts as one column.
        attackers: the labels that attack. None for all.

    Examples:
        >>> certify(model, X, y, Columns({0: Rule(down=0.1)})).accuracy
        1.0
    """

    rules: Mapping[Any, Rule]
    _: KW_ONLY
    scale: float = 1.0
    at_most: int | None = None
    groups: Mapping[str, Sequence[Any]] | None = None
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
        if self.at_most is not None:
            check_count("at_most", self.at_most, 1)
            object.__setattr__(self, "at_most", int(self.at_most))
        object.__setattr__(self, "groups", None if self.groups is None else _checked_groups(self.groups) or None)

    @property
    def budget(self) -> float:
        return self.scale

    def with_budget(self, budget: float) -> Self:
        return replace(self, scale=budget)

    @property
    def uses_positions(self) -> bool:
        return any(isinstance(key, int) for key in [*self.rules, *self._members])

    def describe(self) -> str:
        listed = [f"{column} ({rule.describe()})" for column, rule in self.rules.items()]
        more = f" and {len(listed) - _MOST_DESCRIBED} more columns" * (len(listed) > _MOST_DESCRIBED)
        some = f"at most {self.at_most} of " if self.at_most and self.at_most < len(listed) else ""
        return f"change {some}{', '.join(listed[:_MOST_DESCRIBED])}{more}" + f", times {self.scale:g}" * (
            self.scale != 1
        )

    def free_columns(self, features: Featurizer) -> Collection[str]:
        keys = [
            member
            for key, rule in self.rules.items()
            if rule.reach != (0, 0) or ((rule.to or rule.blank) and self.scale >= 1)
            for member in (self.groups or {}).get(key, [key])
        ]
        return dict.fromkeys(map(features.column_named, keys)).keys()

    def cell_rules(self, features: Featurizer, ids: np.ndarray | None = None) -> CellRules:
        """Without `ids`, those of the numbers that may change."""
        chosen, categories = {}, set(features.categories)
        for column, (key, rule) in self._by_column(features).items():
            if rule.reach != (0, 0) or (rule.blank and column not in categories):
                chosen[key] = rule
        rules = CellRules.frozen(features.number_ids(list(chosen)), self.scale, self.at_most or 0)
        for at, rule in enumerate(chosen.values()):
            rules.reaches[:, at], rules.is_share[:, at], rules.ends[:, at] = rule.reach, rule.is_share, rule.limits
            rules.steps[at], rules.can_blank[at], rules.can_fill[at] = rule.step or 0, rule.blank, rule.reach != (0, 0)
        for key in rules.ids[rules.can_blank].tolist():
            if gap_value(features, key) is None:
                raise InputError(
                    f"The model cannot read a row in which {features.feature_name(key)!r} is empty, so its rule "
                    "cannot have `blank`."
                )
        return rules if ids is None else rules.of(ids)

    def swaps(self, features: Featurizer, names: Names, in_use: np.ndarray | None = None) -> list[Swaps]:
        """The changes of category that the rules allow, refused where names and ids in use cannot settle them."""
        for column, rule in self.category_rules(features).items():
            check_named(features, column, rule, names, in_use)
        return self._swaps(features, names.categories)

    def dummies(self, features: Featurizer) -> list[Dummies]:
        """The changes that the rules allow to groups."""
        groups = (self.groups or {}).items()
        found = [dummies_of(features, name, members, self.rules.get(name, Rule())) for name, members in groups]
        return [group for group in found if group.choices]

    def limits(self, features: Featurizer, ids: np.ndarray, categories: dict[str, tuple[str, ...]]) -> Limits:
        rules, jumps = self.cell_rules(features, ids), self.scale >= 1
        reaches = np.where(np.isinf(rules.reaches), np.inf if jumps else 0, np.nan_to_num(rules.reaches, posinf=0))
        reaches *= np.where(np.isinf(reaches), 1, self.scale)
        has_grid = (rules.steps > 0) & ~rules.is_share
        grid = np.where(has_grid, rules.steps, 1)
        reaches = np.where(has_grid, np.floor(reaches / grid + GRID_TOLERANCE) * grid, reaches)
        blanks = np.full(len(ids), np.nan)
        if jumps:
            blanks[rules.can_blank] = [gap_value(features, key) for key in ids[rules.can_blank].tolist()]
        (lower, upper), (down, up), groups = rules.ends, reaches, self._group_limits(features, ids, categories)
        return Limits(LINF, np.inf, 0.0, lower, upper, down, up, *groups, rules.is_share, blanks, rules.at_most)

    @property
    def _members(self) -> list[Any]:
        return [member for members in (self.groups or {}).values() for member in members]

    def _by_column(self, features: Featurizer) -> dict[str, tuple[Any, Rule]]:
        """The key and rule of each column outside the groups. A misspelt one is refused even if it is frozen."""
        keys = [key for key in self.rules if key not in (self.groups or {})]
        columns = list(map(features.column_named, [*keys, *self._members]))
        if twice := [column for column, count in Counter([*columns, *(self.groups or {})]).items() if count > 1]:
            raise InputError(f"Two rules or groups name the same column, {twice[0]!r}.")
        return {column: (key, self.rules[key]) for column, key in zip(columns, keys, strict=False)}

    def category_rules(self, features: Featurizer) -> dict[str, Rule]:
        categories = set(features.categories)
        rules = {
            column: rule
            for column, (_, rule) in self._by_column(features).items()
            if rule.to is not None or (rule.blank and column in categories)
        }
        if rules and not features.types:
            raise InputError("This model reads numbers only, so only the rule of a group can have `to`.")
        if others := rules.keys() - categories:
            raise InputError(f"The model does not read {min(others)!r} as a category, so its rule cannot have `to`.")
        return rules

    def _swaps(self, features: Featurizer, categories: dict[str, tuple[str, ...]]) -> list[Swaps]:
        rules = self.category_rules(features).items()
        found = [swaps_of(features, column, rule, categories.get(column, ())) for column, rule in rules]
        return [swaps for swaps in found if swaps.choices]

    def _group_limits(
        self, features: Featurizer, ids: np.ndarray, categories: dict[str, tuple[str, ...]]
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """`Limits.group`, `is_target` and `has_unlisted_target`."""
        index, unlisted = build_index(ids), list[bool]()
        group, is_target = np.full(len(ids) + 1, -1), np.zeros(len(ids) + 1, bool)  # by slot; 0 is for unlisted ids

        def add(members: np.ndarray, targets: np.ndarray) -> None:
            group[members] = group[targets] = len(unlisted)
            is_target[targets] = True
            unlisted.append(not targets.all())

        if self.scale >= 1:
            for swaps in self._swaps(features, categories):
                known = features.category(swaps.column).ids(categories.get(swaps.column, ()))
                targets = np.concatenate([ids for _, ids in swaps.choices.values()])
                add(find_slots(index, known), find_slots(index, targets))
            for dummies in self.dummies(features):
                slots = np.append(find_slots(index, dummies.ids), 0)
                add(slots, slots[np.concatenate(list(dummies.choices.values()))])
        return group[1:], is_target[1:], np.array(unlisted, bool)


def _checked_groups(groups: Any) -> dict[str, tuple[Any, ...]]:
    if not isinstance(groups, Mapping) or not all(
        isinstance(name, str) and np.ndim(members) == 1 and len(members) for name, members in groups.items()
    ):
        raise InputError('groups must list the columns of each group, as in {"via": ["via_web", "via_shop"]}.')
    return {name: tuple(np.asarray(member).item() for member in members) for name, members in groups.items()}
