"""The classes of a model, and labels as positions among them."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ironsketch.errors import InputError
from ironsketch.readers.batch import MAX_CLASSES, LabelColumn
from ironsketch.readers.column_names import folded

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.ASCII)
_NEEDLESS_ZERO = re.compile(r"[+-]?(0\d+|\d*\.\d*[1-9]0+)")


def value_of(cell: object) -> int | float | str:
    """The number that a label or cell spells, or else its text in lower case."""
    text = folded(str(cell))
    if not _NUMBER.fullmatch(text) or not math.isfinite(number := float(text)):
        return text
    return int(text) if text.lstrip("+-").isdecimal() else int(number) if number.is_integer() else number


def as_number(cell: object) -> float | str:
    """The same, with true and false as 1 and 0."""
    value = value_of(cell)
    return int(value == "true") if value in ("true", "false") else value


def meaning(label: object) -> int | float | str:
    """What tells classes apart: "+1", "1.0" and "1" are one, as are "Spam" and "spam"; "1.1" and "1.10" are two."""
    text = str(label).strip()
    return text if _NEEDLESS_ZERO.fullmatch(text) else value_of(text)


@dataclass(frozen=True, eq=False)
class Labels:
    """Two or more classes in sorted order."""

    values: np.ndarray
    spellings: tuple[str, ...]  # as the training data wrote them

    def __post_init__(self) -> None:
        if not len(self.values):
            raise InputError("There are no rows to learn from.")
        if len(self.values) < 2:
            raise InputError(f"Training needs at least two classes, but the labels hold one class: {self}")
        if len(self.values) > MAX_CLASSES:
            raise InputError(f"The labels hold {len(self.values):,} classes, and the limit is {MAX_CLASSES:,}.")

    def __len__(self) -> int:
        return len(self.values)

    def __str__(self) -> str:
        return ", ".join(self.spellings[:10]) + (", ..." if len(self.spellings) > 10 else "")

    @property
    def outputs(self) -> int:
        """The scores that a linear model computes: two classes share one."""
        return 1 if len(self) == 2 else len(self)

    @staticmethod
    def of_values(values: np.ndarray) -> Labels:
        """From distinct values, in the order given."""
        return Labels(values, tuple(map(str, values.tolist())))

    @staticmethod
    def of_spellings(spellings: Iterable[str]) -> Labels:
        """From a file's labels. Each class keeps its first spelling, and is a number if all are."""
        first: dict[Any, str] = {}
        for spelling in spellings:
            first.setdefault(meaning(spelling), spelling)
        by_value = {value_of(spelling): spelling for spelling in first.values()}
        if len(by_value) == len(first) and not any(isinstance(value, str) for value in by_value):
            numbers = sorted(by_value)
            return Labels(np.array(numbers), tuple(by_value[number] for number in numbers))
        ordered = tuple(sorted(first.values(), key=str.casefold))
        return Labels(
            np.array([False, True]) if first.keys() == {"false", "true"} else np.array(ordered, object), ordered
        )

    def positions(self, labels: Iterable[Any]) -> np.ndarray:
        """Each label's class, or -1. "01" may stand for the class 1, unless "1" is among the labels too."""
        listed = list(labels)
        exact = {value: code for code, value in enumerate(self.values.tolist())}
        if all(label in exact for label in listed):  # as in nearly every call of partial_fit
            return np.array([exact[label] for label in listed], np.int32)
        by_meaning = {meaning(spelling): code for code, spelling in enumerate(self.spellings)}
        codes = [exact.get(label, by_meaning.get(meaning(label), -1)) for label in listed]
        values, taken = [value_of(spelling) for spelling in self.spellings], set(codes)
        counts = Counter(values)
        free = {value: code for code, value in enumerate(values) if code not in taken and counts[value] == 1}
        found = [
            code if code >= 0 else free.pop(value_of(label), -1) for label, code in zip(listed, codes, strict=True)
        ]
        return np.array(found, np.int32)

    def codes_of(self, labels: Iterable[Any]) -> np.ndarray:
        """The classes of a few labels. A label that is no class is refused."""
        listed = list(labels)
        codes = self.positions(listed)
        if len(codes) and codes.min() < 0:
            raise InputError(f"The label {listed[codes.argmin()]!r} is not one of the classes: {self}")
        return codes

    def codes(self, y: Any) -> np.ndarray:
        """Each row's class. A label that is no class is refused."""
        if isinstance(y, LabelColumn):
            return self.codes_of(y.spellings)[y.codes]
        values, inverse = distinct_labels(y)
        return self.codes_of(values.tolist())[inverse]


def distinct_labels(y: Any) -> tuple[np.ndarray, np.ndarray]:
    """The sorted distinct labels, and each row's position among them."""
    y = np.asarray(y)
    if y.ndim != 1:
        raise InputError(f"y should be a 1d array of labels, not an array of shape {y.shape}.")
    if y.dtype.kind in "OT":
        seen: dict[Any, int] = {}
        arrival = np.array([seen.setdefault(label, len(seen)) for label in y.tolist()], np.int32)
        try:
            values, order = np.unique(np.fromiter(seen, object, len(seen)), return_inverse=True)
        except TypeError:
            raise InputError("y has missing labels, or labels of mixed types.") from None
        inverse = order[arrival]
    elif y.dtype.kind == "i" and len(y) and int(y.max()) - int(least := y.min()) < MAX_CLASSES:  # no sorting or hashing
        above = np.subtract(y, least, dtype=np.intp)
        is_present = np.bincount(above) > 0
        values = (np.flatnonzero(is_present) + least).astype(y.dtype)
        inverse = np.cumsum(is_present, dtype=np.int32).take(above) - 1
    else:
        values = np.unique(y)
        inverse = np.searchsorted(values, y)
    if any(label is None or (isinstance(label, float) and not math.isfinite(label)) for label in values.tolist()):
        raise InputError("Input y contains NaN, infinity or a missing label.")
    return values, inverse.astype(np.int32)
