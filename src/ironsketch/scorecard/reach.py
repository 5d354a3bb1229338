"""The training rows in bins, with the steps that a threat lets each reach."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ironsketch.errors import UnsupportedError
from ironsketch.features.by_column import Cells
from ironsketch.features.featurizer import Featurizer
from ironsketch.features.index import select_features
from ironsketch.features.inputs import Inputs, Matrix
from ironsketch.features.matrices import id_counts, row_count, to_dense
from ironsketch.model.names import Names
from ironsketch.model.points import MOST_EDGES
from ironsketch.readers.rows import DenseRows, Rows
from ironsketch.scorecard.bins import Column, Moves, category_column, moving_column, number_column
from ironsketch.threads import ordered_map
from ironsketch.threats import moves
from ironsketch.threats.columns.threat import Columns
from ironsketch.threats.norms.threat import Norm
from ironsketch.threats.threat import Threat

_MOST_SPARSE_CELLS = 2**27
_MOST_SPARSE_COLUMNS = 4096
_EDGES_IN_ALL = 2048  # candidates for gradient descent, whose every update visits them all
_FEWEST_EDGES, _MOST_DESCENT_EDGES = 8, 64


class NumberRule(NamedTuple):
    down: float
    up: float
    lower: float
    upper: float
    fills_gaps: bool

    def moves(self, values: np.ndarray) -> Moves:
        low = np.minimum(np.maximum(values - self.down, self.lower), values)
        high = np.maximum(np.minimum(values + self.up, self.upper), values)
        if self.fills_gaps:
            low[np.isnan(values)], high[np.isnan(values)] = self.lower, self.upper
        return Moves(low, high)

    @property
    def free_way(self) -> int:
        return int(self.up == self.upper == np.inf) - int(self.down == -self.lower == np.inf)


@dataclass(frozen=True)
class Reach:
    """What training takes the attacker to do."""

    numbers: dict[int, NumberRule]
    targets: dict[str, dict[int | None, np.ndarray]]
    at_most: int = 0  # the columns that may change in a row; 0 for all


class Source:
    """The training inputs, column by column."""

    def __init__(self, features: Featurizer, inputs: Inputs) -> None:
        self.features = features
        self.number: Callable[[int], np.ndarray]
        if isinstance(inputs, Matrix):
            self.ids = _number_ids(inputs.rows)
            matrix = to_dense(select_features(inputs.rows, self.ids), len(self.ids))
            places = {key: place for place, key in enumerate(self.ids.tolist())}
            self.number = lambda key: matrix[:, places[key]].astype(np.float64)
        else:
            self.ids, self._cells = np.arange(len(features.numbers), dtype=np.uint64), Cells(features, inputs)
            self.number = self._cells.number

    def binned(self, reach: Reach, attacking: np.ndarray, *, finely: bool) -> list[Column]:
        """Numbers first, in the order of their ids. `attacking` has a flag for each row."""
        most = int(np.clip(_EDGES_IN_ALL // max(len(self.ids), 1), _FEWEST_EDGES, _MOST_DESCENT_EDGES))

        def column(key: int | str) -> Column:
            if isinstance(key, str):
                return category_column(*self._cells.category(key), reach.targets.get(key))
            values, rule = self.number(key), reach.numbers.get(key)
            if rule is None:
                return number_column(key, values, MOST_EDGES if finely else most)
            moved = rule.moves(values)._replace(free_way=rule.free_way * (not reach.at_most))
            return moving_column(key, values, moved, attacking, most, always=not reach.at_most)

        return list(ordered_map(column, [*self.ids.tolist(), *self.features.categories]))


def reaches_of(threat: Threat | None, features: Featurizer, ids: np.ndarray, names: Names) -> list[Reach]:
    """One that is exact; or for L1 and L2 several to choose from, which spread the budget over few or many columns."""
    if threat is None:
        return [Reach({}, {})]
    if isinstance(threat, Columns):
        rules, scale = threat.number_rules(features), threat.scale
        numbers = {}
        for key, down, up, lower, upper, step in zip(*(part.tolist() for part in rules), strict=True):
            ways = [
                moves.on_grid(way * scale, step, moves.GRID_TOLERANCE) if way < np.inf else way if scale >= 1 else 0
                for way in (down, up)
            ]
            numbers[key] = NumberRule(ways[0], ways[1], lower, upper, scale >= 1)
        swaps = threat.swaps(features, names) if scale >= 1 else []
        return [Reach(numbers, {each.column: {old: new for old, (_, new) in each.choices.items()} for each in swaps})]
    if not isinstance(threat, Norm):
        raise UnsupportedError(f"A scorecard reads no text, so {type(threat).__name__} cannot attack it.")
    limits = threat.with_budget(0).limits(features, ids, {})
    movable = np.flatnonzero(limits.up > 0) if threat.eps else []

    def reach(size: float, at_most: int) -> Reach:
        size = moves.on_grid(size, threat.step or 0, moves.GRID_TOLERANCE)
        fills = threat.code == moves.L0
        rules = {int(ids[at]): NumberRule(size, size, limits.lower[at], limits.upper[at], fills) for at in movable}
        return Reach(rules, {}, at_most if at_most < len(rules) else 0)

    if threat.code == moves.LINF:
        return [reach(threat.eps, 0)]
    if threat.code == moves.L0:
        return [reach(np.inf, int(threat.eps))]
    power = 1 if threat.code == moves.L1 else 0.5
    return [reach(threat.eps / count**power, 4 * count) for count in (1, 4, 16, 64) if count <= max(len(movable), 1)]


def _number_ids(rows: Rows) -> np.ndarray:
    """Every column of dense rows; of sparse ones, those that occur most, as many as fit in memory."""
    if isinstance(rows, DenseRows):
        return np.arange(rows.values.shape[1], dtype=np.uint64)
    ids, counts = id_counts(rows.ids)
    most = min(_MOST_SPARSE_COLUMNS, max(_MOST_SPARSE_CELLS // row_count(rows), 64))
    return np.sort(ids[np.argsort(-counts, kind="stable")[:most]]).astype(np.uint64)
