"""What rows would decide for all members: which columns there are, and how the labels are spelled."""

from __future__ import annotations

import shlex
from collections import Counter
from collections.abc import Callable, Hashable, Iterable

from ironsketch.ensemble.settings import ROWS_DECIDE
from ironsketch.errors import InputError
from ironsketch.features.featurizer import Featurizer
from ironsketch.features.inputs import Inputs, Matrix
from ironsketch.features.labels import meaning
from ironsketch.readers.column_names import folded
from ironsketch.readers.dataset import Dataset
from ironsketch.readers.faults import quoted


class RecordKeys:
    """In JSON or dicts, one row could add a key or reorder the keys, and so move every id. Other rows have no keys."""

    def __init__(self, keys: Iterable[str]) -> None:
        self._keys = sorted(keys, key=folded)
        self._filled = Counter[str]()
        if pair := _two_alike(self._keys, folded):
            raise InputError(f"{ROWS_DECIDE} The keys {pair} differ only in spelling; rename one.")

    def in_fixed_order(self, inputs: Inputs) -> Inputs:
        return inputs if isinstance(inputs, Matrix) or not self._keys else inputs.select(self._keys)

    def see(self, inputs: Inputs) -> None:
        if not isinstance(inputs, Matrix):
            self._filled.update({key: len(inputs) - inputs[key].null_count for key in self._keys})

    def check_are_common(self, features: Featurizer, n_members: int) -> None:
        """As with classes, no key may come or go within a certificate. Those of strings are named by the user."""
        for key in self._keys:
            if key in features.numbers and self._filled[key] <= n_members // 2:
                raise InputError(
                    f"Only {self._filled[key]:,} of the rows have a value for {quoted(key)}, so poisoned rows could "
                    f"have made that key up, which would change every member. Drop it (--ignore {shlex.quote(key)})."
                )


def check_named(dataset: Dataset) -> None:
    if dataset.unnamed:
        raise InputError(f"{ROWS_DECIDE} Give the column {quoted(dataset.unnamed[0])} a name in the header.")


def check_one_spelling(labels: Iterable[str]) -> None:
    """The first spelling is the one that is predicted, and it sets the order of the classes."""
    if pair := _two_alike(sorted(labels), meaning):
        raise InputError(
            f"The labels {pair} are one class, and in an ensemble no row may decide how that is spelled. "
            "Spell them alike, or list all labels with --classes."
        )


def _two_alike(names: Iterable[str], key: Callable[[str], Hashable]) -> str | None:
    firsts: dict[Hashable, str] = {}
    for name in names:
        if (first := firsts.setdefault(key(name), name)) != name:
            return f"{quoted(first)} and {quoted(name)}"
    return None
