"""The changes that rules allow to a column of categories, or to a group of dummy columns."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ironsketch.errors import InputError, UnsupportedError
from ironsketch.features.categories import GAPS, plain_spellings
from ironsketch.features.featurizer import Featurizer
from ironsketch.features.labels import as_number
from ironsketch.features.readings import Category
from ironsketch.model.names import Names
from ironsketch.threats.columns.rule import Rule


class Swaps(NamedTuple):
    """A column's allowed changes: from a category's id (None for all) to some values and their ids.

    Any further ids are of values that an attack cannot write, such as None among gaps that are NaN.
    """

    column: str
    choices: dict[int | None, tuple[Sequence[str], np.ndarray]]


class Dummies(NamedTuple):
    """A group's allowed changes. Its state is the place of the column that holds 1, or `len(ids)` if none does."""

    name: str
    ids: np.ndarray
    choices: dict[int | None, np.ndarray]  # from a state (None for all) to some states

    def states(self, values: np.ndarray) -> np.ndarray:
        """From the group's cells, by row and column."""
        is_set = values == 1
        if not (is_set | (values == 0)).all() or (is_set.sum(axis=1) > 1).any():
            raise InputError(
                f"The group {self.name!r} is not of dummy columns: in each row, at most one may hold 1, and the "
                "others must hold 0."
            )
        return np.where(is_set.any(axis=1), is_set.argmax(axis=1), len(self.ids))


def dummies_of(features: Featurizer, name: str, members: Sequence[str | int], rule: Rule) -> Dummies:
    if rule.reach != (0, 0):
        raise InputError(f"{name!r} is a group of dummy columns, so its rule takes `to` or `blank`.")
    ids = features.number_ids(members)
    places = {features.column_named(member): place for place, member in enumerate(members)}

    def state(written: str | None) -> int:
        try:
            return places[features.column_named(written)] if written else len(ids)
        except (KeyError, InputError):
            raise InputError(f"The group {name!r} has no column {written!r}. It has {list(places)[:50]}.") from None

    blank = [len(ids)] * rule.blank
    routes: dict[int | None, list[int]] = {None: blank}
    if isinstance(rule.to, Mapping):
        for old, new in rule.to.items():
            routes.setdefault(state(old), [*blank]).extend(map(state, new))
    elif rule.to is not None:  # "any" takes in no column at all, which is how a dropped first category is written
        routes[None] = list(range(len(ids) + 1)) if rule.to == "any" else [*map(state, rule.to), *blank]
    return Dummies(name, ids, {old: np.array(new) for old, new in routes.items() if new})


def swaps_of(features: Featurizer, column: str, rule: Rule, known: Sequence[str]) -> Swaps:
    """`known` are the column's categories in training."""
    reading, to = features.category(column), rule.to
    blank = _cells(reading, known, [None]) if rule.blank else ()
    routes: dict[int | None, Sequence[str]] = {None: blank}
    if isinstance(to, Mapping):
        for old, new in to.items():
            for key in reading.ids(_cells(reading, known, [old])).tolist():
                routes[key] = (*routes.get(key, blank), *_cells(reading, known, new))
    elif to is not None:
        routes[None] = (*(_cells(reading, known, to) if to != "any" else _variants(reading, known)), *blank)
    seen_only = to == "any" and not rule.blank
    return Swaps(column, {old: (new, _target_ids(reading, new, seen_only)) for old, new in routes.items() if new})


def check_named(features: Featurizer, column: str, rule: Rule, names: Names, in_use: np.ndarray | None) -> None:
    """Refuse a rule that the model's names of categories cannot settle, nor failing those the ids `in_use`."""
    if rule.to == "any" and column in names.unlisted:
        raise UnsupportedError(
            f'{column!r} has too many categories for to="any", or the model does not name them all; '
            "list the ones allowed."
        )
    if not isinstance(rule.to, Mapping) or (column in names.unlisted and in_use is None):
        return
    reading = features.category(column)
    known = {_likeness(reading, category) for category in names.categories.get(column, ())}
    for old in rule.to:  # a misspelt category would silently be frozen
        if _likeness(reading, old) in known or names.is_weightless(features, column, old or ""):
            continue
        if column not in names.unlisted or in_use is None:
            raise InputError(f"{column!r} had no category {old!r} in training. To cover all, make `to` a list.")
        if not np.isin(reading.ids(_cells(reading, (), [old])), in_use).any():
            raise InputError(
                f"{column!r} has no category {old!r} in these rows or among the model's own weights. Check its "
                "spelling, or make `to` a list."
            )


def _cells(reading: Category, known: Sequence[str], written: Iterable[str | None]) -> tuple[str, ...]:
    """The cells that a rule's categories may mean: each as written, and any known one that it spells otherwise."""
    exact, alike = set(known), dict[float | str, list[str]]()
    for value in known:
        alike.setdefault(_likeness(reading, value), []).append(value)
    cells = list(map(reading.cell_for, written))
    respelled = [each for cell in cells if cell not in exact for each in alike.get(_likeness(reading, cell), ())]
    return _variants(reading, [*respelled, *cells])


def _variants(reading: Category, cells: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(each for cell in cells for each in reading.variants(cell)))


def _target_ids(reading: Category, cells: Sequence[str], seen_only: bool) -> np.ndarray:
    gaps = reading.gap_ids(seen_only=seen_only) if "" in cells else []
    return np.r_[reading.ids(cells), np.array(gaps, np.uint64)]


def _likeness(reading: Category, category: str | None) -> float | str:
    """Equal for the spellings that a person would take for one category."""
    return as_number(plain_spellings(reading.spellings([category or ""]), (GAPS, *reading.kept_apart))[0])
