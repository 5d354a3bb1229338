"""The best change of each category and each group of dummies, on a batch of rows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ironsketch.features.by_column import Cells
from ironsketch.features.edits import with_numbers, with_strings
from ironsketch.features.featurizer import Featurizer
from ironsketch.features.index import select_features
from ironsketch.features.inputs import Inputs, input_count
from ironsketch.features.matrices import to_dense
from ironsketch.model.linear import LinearScore
from ironsketch.readers.rows import DenseRows, SparseRows
from ironsketch.threats.columns.categories import Dummies, Swaps
from ironsketch.threats.columns.threat import Columns
from ironsketch.threats.encoded import Encoded

Worth = Callable[[np.ndarray], np.ndarray]  # what some features add to a margin by being 1 and not 0, by [rival and] id


class BestSwaps(NamedTuple):
    """By rival if `Worth` is, and by row and column, with the categories before the groups."""

    losses: np.ndarray  # of margin
    targets: np.ndarray  # a place in `Swapper.spellings`, or a group's state


class Swapper:
    def __init__(
        self, features: Featurizer, encoded: Encoded, swaps: Sequence[Swaps], groups: Sequence[Dummies]
    ) -> None:
        self.features, self.encoded, self.swaps, self.groups = features, encoded, swaps, groups
        self.current: list[np.ndarray] = []  # by column and row: the category's id, or the group's state
        if swaps:
            table = Cells(features, features.table(encoded.inputs))
            self.current = [np.take(*table.category(column)) for column, _ in swaps]
        self.ids = np.concatenate([np.zeros(0, np.uint64), *(group.ids for group in groups)])
        cells = to_dense(select_features(encoded.rows, self.ids), len(self.ids)) if groups else np.zeros((0, 0))
        parts = np.split(cells, np.cumsum([len(group.ids) for group in groups]), axis=1)
        self.current += [group.states(part) for group, part in zip(groups, parts, strict=False)]
        self.spellings = [[name for names, _ in each.choices.values() for name in names] for each in swaps]

    @classmethod
    def of(cls, threat: Columns, score: LinearScore, encoded: Encoded) -> Swapper:
        """`score` has the weights and names of the categories."""
        features, in_use = score.features, None
        if score.names.unlisted and isinstance(rows := encoded.rows, SparseRows):
            in_use = np.r_[score.weights.own_ids, rows.ids].astype(np.uint64)
        return cls(features, encoded, threat.swaps(features, score.names, in_use), threat.dummies(features))

    @property
    def exact(self) -> bool:
        """Whether an attack can write every value that a certificate allows for."""
        return all(len(names) == len(ids) for swap in self.swaps for names, ids in swap.choices.values())

    def unchanged(self) -> np.ndarray:
        """Targets by row and column, of which none is chosen yet."""
        return np.full((input_count(self.encoded.inputs), len(self.current)), -1)

    def best(self, rows: np.ndarray, worth: Worth, *, written: bool = False) -> BestSwaps:
        """For the rows at these positions. With `written`, only among the values that an attack can write."""
        shape = *worth(np.zeros(0, np.uint64)).shape[:-1], len(rows), len(self.current)
        best = BestSwaps(np.zeros(shape), np.zeros(shape, np.int64))
        for column, current in enumerate(self.current):
            current = current[rows]
            held, choices = self._choices(column, current, worth, written)
            for source, least, target in choices:  # a source's own choices take in those of all, and come later
                chosen = slice(None) if source is None else current == source
                best.losses[..., chosen, column] = np.maximum(held[..., chosen] - least[..., None], 0)
                best.targets[..., chosen, column] = target[..., None]
        return best

    def written(self, ids: np.ndarray, values: np.ndarray, targets: np.ndarray) -> Inputs:
        """The inputs with new `values` of the numbers `ids`, and with the targets that are not -1."""
        cells, dummies = {}, []
        for (column, _), names, new in zip(self.swaps, self.spellings, targets.T, strict=False):
            cells[column] = {row: names[new[row]] for row in np.flatnonzero(new >= 0).tolist()}
        for at, group in enumerate(self.groups, len(self.swaps)):
            states = np.where(targets[:, at] >= 0, targets[:, at], self.current[at])
            dummies.append(states[:, None] == np.arange(len(group.ids)))
        others = ~np.isin(ids, self.ids)
        numbers = DenseRows(np.hstack([values[:, others], *dummies]) if dummies else values)
        inputs = with_numbers(
            self.features, self.encoded.inputs, self.encoded.rows, np.r_[ids[others], self.ids], numbers
        )
        return with_strings(self.features, inputs, cells)

    def _choices(
        self, column: int, current: np.ndarray, worth: Worth, written: bool
    ) -> tuple[np.ndarray, list[tuple[int | None, np.ndarray, np.ndarray]]]:
        """The worth of each row's present value; and for each source, the least worth that it can reach and how."""
        if column >= len(self.swaps):
            group = self.groups[column - len(self.swaps)]
            by_state = np.insert(worth(group.ids), len(group.ids), 0, axis=-1)
            reached = ((old, new, by_state[..., new]) for old, new in group.choices.items())
            return by_state[..., current], [(old, each.min(-1), new[each.argmin(-1)]) for old, new, each in reached]
        found, first = [], 0
        for source, (names, ids) in self.swaps[column].choices.items():
            worths = worth(ids)
            named = worths[..., : len(names)]
            found.append((source, (named if written else worths).min(-1), first + named.argmin(-1)))
            first += len(names)
        return worth(current), found
