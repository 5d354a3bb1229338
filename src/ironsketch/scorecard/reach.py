"""The training rows in bins, with the steps that a threat lets each reach."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ironsketch.features.by_column import Cells
from ironsketch.features.featurizer import Featurizer
from ironsketch.features.index import select_features
from ironsketch.features.inputs import Inputs, Matrix
from ironsketch.features.matrices import id_counts, row_count, to_dense
from ironsketch.model.names import Names
from ironsketch.model.points import MOST_EDGES
from ironsketch.readers.rows import DenseRows, Rows
from ironsketch.scorecard.bins import Column, category_column, dummies_column, number_column
from ironsketch.scorecard.moving import Moves, moving_column, priced_column
from ironsketch.threads import ordered_map
from ironsketch.threats.cells import DOWN, UP, CellRules
from ironsketch.threats.columns.categories import Dummies, Swaps
from ironsketch.threats.columns.threat import Columns
from ironsketch.threats.norms.threat import L1, L2
from ironsketch.threats.threat import Threat

_MOST_SPARSE_CELLS = 2**27
_MOST_SPARSE_COLUMNS = 4096
_EDGES_IN_ALL = 2048  # candidates for gradient descent, whose every update visits them all
_FEWEST_EDGES, _MOST_MOVING_EDGES = 8, 64
_POWERS: dict[type, int] = {L1: 1, L2: 2}


@dataclass(frozen=True)
class Reach:
    """What training takes the attacker to do."""

    numbers: CellRules  # of the source's ids
    swaps: Sequence[Swaps] = ()
    dummies: Sequence[Dummies] = ()
    power: int = 0  # if not 0, the numbers share one budget, which each move's size to this power uses up


class Source:
    """The training inputs, column by column."""

    def __init__(self, features: Featurizer, inputs: Inputs) -> None:
        self.features = features
        self.number: Callable[[int], np.ndarray]
        if isinstance(inputs, Matrix):
            self.ids = _number_ids(inputs.rows)
            matrix = to_dense(select_features(inputs.rows, self.ids), len(self.ids))
            columns = dict(zip(self.ids.tolist(), matrix.T, strict=True))
            self.number = lambda key: np.array(columns.get(key, np.zeros(len(matrix))), np.float64)
        else:
            self.ids, self._cells = np.arange(len(features.numbers), dtype=np.uint64), Cells(features, inputs)
            self.number = self._cells.number

    def binned(self, reach: Reach, codes: np.ndarray, attacking: np.ndarray) -> list[Column]:
        """`codes` has each row's class, and `attacking` a flag for each class."""
        rules, attacks = reach.numbers, attacking[codes]
        share = int(np.clip(_EDGES_IN_ALL // max(len(self.ids), 1), _FEWEST_EDGES, MOST_EDGES))
        few = min(share, _MOST_MOVING_EDGES)
        targets = {swaps.column: {old: new for old, (_, new) in swaps.choices.items()} for swaps in reach.swaps}
        movable = (rules.reaches.any(axis=0) | rules.can_blank) & (rules.scale > 0)
        is_free = np.isinf(rules.reaches) & np.isinf(rules.ends) & (rules.scale >= 1 and not rules.at_most)

        def number(at: int) -> Column:
            values = self.number(key := int(self.ids[at]))
            if not movable[at]:
                return number_column(key, values, MOST_EDGES if len(attacking) == 2 else share)
            low, high, can_blank = rules.of(self.ids[at : at + 1]).intervals(values[:, None])
            moves = Moves(low[:, 0], high[:, 0], bool(can_blank[0]), int(is_free[UP, at]) - int(is_free[DOWN, at]))
            if reach.power:
                return priced_column(key, values, moves, few, rules.scale, reach.power)
            return moving_column(key, values, moves, attacks, few, always=not rules.at_most)

        def category(name: str) -> Column:
            return category_column(*self._cells.category(name), targets.get(name))

        def dummies(group: Dummies) -> Column:
            values = np.column_stack(list(map(self.number, group.ids.tolist())))
            return dummies_column(group.ids, group.states(values), group.choices)

        single = np.flatnonzero(~np.isin(self.ids, [key for group in reach.dummies for key in group.ids]))
        numbers, categories = ordered_map(number, single.tolist()), ordered_map(category, self.features.categories)
        return [*numbers, *categories, *map(dummies, reach.dummies)]


def reach_of(threat: Threat | None, features: Featurizer, ids: np.ndarray, names: Names) -> Reach:
    if threat is None:
        return Reach(CellRules.frozen(ids, 0))
    rules = threat.cell_rules(features, ids)
    if isinstance(threat, Columns) and threat.scale >= 1:
        return Reach(rules, threat.swaps(features, names), threat.dummies(features))
    return Reach(rules, power=_POWERS.get(type(threat), 0))


def _number_ids(rows: Rows) -> np.ndarray:
    """Every column of dense rows; of sparse ones, those that occur most, as many as fit in memory."""
    if isinstance(rows, DenseRows):
        return np.arange(rows.values.shape[1], dtype=np.uint64)
    ids, counts = id_counts(rows.ids)
    most = min(_MOST_SPARSE_COLUMNS, max(_MOST_SPARSE_CELLS // row_count(rows), 64))
    return np.sort(ids[np.argsort(-counts, kind="stable")[:most]]).astype(np.uint64)
