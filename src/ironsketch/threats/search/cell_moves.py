"""The legal moves of a norm or of column rules. The slots are the numbers, then the categories and groups."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ironsketch.errors import UnsupportedError
from ironsketch.features.featurizer import Featurizer
from ironsketch.features.index import select_features
from ironsketch.features.inputs import Inputs, take_inputs
from ironsketch.features.matrices import take, to_dense
from ironsketch.jit import kernel
from ironsketch.model.names import Names
from ironsketch.readers.rows import Rows
from ironsketch.threats.cells import CellRules, among_largest, given_numbers
from ironsketch.threats.columns.categories import Dummies, Swaps
from ironsketch.threats.columns.swapping import Swapper
from ironsketch.threats.columns.threat import Columns
from ironsketch.threats.encoded import Encoded
from ironsketch.threats.moves import GRID_TOLERANCE, L1, L2, LINF, Items, empty_items, fill_worst_amounts
from ironsketch.threats.norms.threat import Norm
from ironsketch.threats.search.moves import Moves, Oracle
from ironsketch.threats.solver import Solver

MOST_CELLS = 2**25  # that may change, in all the rows together
_FAR = 1e6  # times a column's range: where a move with no limit stops
_HOSTS = 16
_PROBE_SIZE = 2**22
_UNCHANGED = -1


def movable_ids(threat: Norm, features: Featurizer) -> np.ndarray:
    if features.number_count is None:
        raise UnsupportedError("A search needs a fixed set of columns, and this model's feature ids are open-ended.")
    ids = np.arange(features.number_count, dtype=np.uint64)
    return ids[threat.with_budget(0).limits(features, ids, {}).up > 0]


class CellMoves(Moves):
    restarts = 12

    def __init__(
        self, solver: Solver, rules: CellRules, norm: int, swaps: Sequence[Swaps] = (), groups: Sequence[Dummies] = ()
    ) -> None:
        features, inputs, rows, codes = solver.features, solver.inputs, solver.rows, solver.codes
        self.features, self.inputs, self.codes = features, inputs, codes
        self.rules, self.norm, self.swaps, self.groups = rules, norm, swaps, groups
        ids, self.budget, self.numbers = rules.ids, solver.threat.budget, len(rules.ids)
        if len(ids) * len(codes) > MOST_CELLS:
            raise UnsupportedError(
                f"A search over {len(ids):,} features in each of {len(codes):,} rows is too large. Attack fewer rows, "
                "or use a mask."
            )
        self.rows = select_features(rows, np.arange(len(features.numbers), dtype=np.uint64)) if features.texts else rows
        values = given_numbers(features, inputs, ids)
        self._set_intervals(values)
        self._set_targets(Swapper(features, solver.encoded, self.swaps, self.groups))
        self.start = np.c_[values, np.full(self.first_target.shape, _UNCHANGED)]
        if not self.budget:
            self.start = self.start[:, :0]
        self.slot_turns = np.r_[np.full(len(ids), 2), self.target_count.max(axis=0).clip(1, 64)]
        self.query_size = max(self.start.shape[1], len(features.types), self.rows.values.size // len(codes), 1)
        self.slopes: list[np.ndarray] = []  # estimates, each by class and number

    def _set_intervals(self, values: np.ndarray) -> None:
        """`far` are the ends of each cell's interval, made finite. In `near`, an open end stops where the data do."""
        low, high, self.can_blank = self.rules.intervals(values)
        least, most = (np.nan_to_num(extreme.reduce(values, axis=0)) for extreme in (np.fmin, np.fmax))
        spread = np.where(most > least, most - least, np.abs(most) + 1) + self.rules.steps
        # A grid starts from the cell's value, or for a gap from an end of its interval.
        self.anchors = np.where(
            np.isfinite(values), values, np.where(np.isfinite(low), low, np.nan_to_num(high, posinf=0))
        )
        self.near, self.far = (
            [
                self._on_grid(np.where(np.isinf(end), np.clip(stop, low, high), end))
                for end, stop in zip((low, high), stops, strict=True)
            ]
            for stops in ((least, most), (least - _FAR * spread, most + _FAR * spread))
        )
        self.is_open_ended = bool(np.isinf(low).any() or np.isinf(high).any())

    def _set_targets(self, swapper: Swapper) -> None:
        """A cell's targets are `target_count` entries of `targets`, from `first_target` on."""
        self.first_target, self.target_count = np.zeros((2, len(self.codes), len(swapper.current)), int)
        choices = []
        for swaps in self.swaps:
            ends = np.cumsum([len(names) for names, _ in swaps.choices.values()])
            choices.append(dict(zip(swaps.choices, np.split(np.arange(ends[-1]), ends[:-1]), strict=True)))
        listed = [_UNCHANGED]
        for column, by_source in enumerate([*choices, *(group.choices for group in self.groups)]):
            for source, targets in by_source.items() if self.budget >= 1 else ():
                chosen = slice(None) if source is None else swapper.current[column] == source
                self.first_target[chosen, column], self.target_count[chosen, column] = len(listed), len(targets)
                listed += targets.tolist()
        self.targets = np.array(listed)

    def learn(self, oracle: Oracle, hosts: np.ndarray, allowed: int) -> None:
        """Two estimates of each number's slope: from moving it in a few rows, and from the class means."""
        values, classes = self.start[:, : self.numbers], len(oracle.score.labels)
        rises, runs = np.zeros((self.numbers, classes)), np.zeros(self.numbers)
        count = min(_HOSTS * self.numbers, len(hosts) * self.numbers, allowed * self.numbers // (self.numbers + 1) - 1)
        if count > 0:
            turns, slots = np.divmod(np.arange(count), self.numbers)
            rows, hosts = hosts[turns], hosts[: turns[-1] + 1]
            before = oracle.scores(self.written(hosts, self.start[hosts]))
            down, up = (np.nan_to_num(end[rows, slots] - values[rows, slots]) for end in self.near)
            goes_up = np.where((up != 0) & (down != 0), turns % 2 == 0, up != 0)
            steps, ends = np.where(goes_up, up, down), np.where(goes_up, *(end[rows, slots] for end in self.near[::-1]))
            probes = np.flatnonzero(steps)
            for at in np.array_split(probes, 1 + len(probes) * self.query_size // _PROBE_SIZE) if len(probes) else ():
                moves = self.start[rows[at]]
                moves[np.arange(len(at)), slots[at]] = ends[at]
                change = oracle.scores(self.written(rows[at], moves)) - before[turns[at]]
                np.add.at(rises, slots[at], change * np.sign(steps[at])[:, None])
                np.add.at(runs, slots[at], np.abs(steps[at]))
        if rises.any():
            self.slopes.append(rises.T / np.where(runs > 0, runs, 1))
        if self.numbers:
            centred = self.anchors - self.anchors.mean(axis=0)
            means = [
                centred[self.codes == code].sum(axis=0) / max(np.sum(self.codes == code), 1) for code in range(classes)
            ]
            self.slopes.append(means / np.where(centred.any(axis=0), centred.var(axis=0), 1))

    def guesses(self, rows: np.ndarray, rivals: np.ndarray) -> Iterator[np.ndarray]:
        for slopes in self.slopes:
            gains = slopes[rivals] - slopes[self.codes[rows]]
            for low, high in [self.near, self.far][: 1 + self.is_open_ended]:
                moves = self.start[rows]
                old, ends = moves[:, : self.numbers], np.where(gains > 0, high[rows], low[rows])
                rooms = np.nan_to_num(np.abs(ends - old))
                if self.norm in (L1, L2):
                    step, items = float(self.rules.steps.max()), empty_items(self.numbers)
                    _spend(self.norm, float(self.budget), step, np.abs(gains), rooms, items)
                    old[:] = np.clip(old + np.sign(gains) * rooms, low[rows], high[rows])
                else:
                    old[:] = np.where(among_largest(np.abs(gains) * rooms, self.rules.at_most), ends, old)
                yield moves

    def draw(self, rows: np.ndarray, slots: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        drawn, is_number = np.empty(len(rows)), slots < self.numbers
        drawn[is_number] = self._draw_numbers(rows[is_number], slots[is_number], rng)
        cells = rows[~is_number], slots[~is_number] - self.numbers
        picks = rng.integers(self.target_count[cells] + 1)
        drawn[~is_number] = self.targets[np.where(picks > 0, self.first_target[cells] + picks - 1, 0)]
        return drawn

    def _draw_numbers(self, rows: np.ndarray, slots: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """An end of the interval, a point inside, another row's value, the cell's own, or a blank."""
        cells, (kinds, shares) = (rows, slots), rng.random((2, len(rows)))
        old, anchors, goes_up = self.start[cells], self.anchors[cells], rng.random(len(rows)) < 0.5
        low, high = self.far[0][cells], self.far[1][cells]
        goes_up = np.where((low == old) != (high == old), low == old, goes_up)
        near = np.where(goes_up, self.near[1][cells], self.near[0][cells])
        is_shared = self.norm in (L1, L2)  # then a small move leaves budget for other cells
        inside = anchors + (near - anchors) * (shares**3 if is_shared else shares)
        seen = np.clip(self.anchors[rng.integers(len(self.anchors), size=len(rows)), slots], low, high)
        limits = (0.05, 0.15, 0.75, 0.85) if is_shared else (0.15, 0.45, 0.78, 0.88)
        new = np.select([kinds < limit for limit in limits], [np.where(goes_up, high, low), near, inside, seen], old)
        new = np.clip(self._on_grid(new, cells), low, high)
        new = np.where(kinds >= limits[-1], old, new)
        return np.where(self.can_blank[slots] & (rng.random(len(rows)) < 0.2), np.nan, new)

    def _on_grid(self, values: np.ndarray, cells: tuple = (slice(None), slice(None))) -> np.ndarray:
        """Rounded towards the cell's own value."""
        if not self.rules.steps.any():
            return values
        steps, anchors = self.rules.steps[cells[1]], self.anchors[cells]
        counts = (values - anchors) / np.where(steps > 0, steps, 1)
        whole = np.trunc(counts + np.sign(counts) * GRID_TOLERANCE)
        return np.where((steps > 0) & (np.abs(whole - counts) > GRID_TOLERANCE), anchors + whole * steps, values)

    def within_budget(self, rows: np.ndarray, moves: np.ndarray, priority: np.ndarray) -> np.ndarray:
        start = self.start[rows]
        if self.norm not in (L1, L2):
            if not 0 < self.rules.at_most < moves.shape[1]:
                return moves
            changed = (moves != start) & ~(np.isnan(moves) & np.isnan(start))
            return np.where(among_largest(changed * (priority + 1), self.rules.at_most), moves, start)
        power, change = 1 + (self.norm == L2), np.nan_to_num(moves - start)
        costs, budget = np.abs(change) ** power, self.budget**power
        over = np.flatnonzero(costs.sum(axis=1) > budget)
        # Shrinking every change suits a smooth model, and dropping some suits one with steps.
        shrunk, dropped = over[::2], over[1::2]
        costs[shrunk] *= budget / costs[shrunk].sum(axis=1, keepdims=True)
        order = dropped[:, None], np.argsort(-priority[dropped], axis=1)
        costs[order] = np.diff(np.minimum(costs[order].cumsum(axis=1), budget), axis=1, prepend=0)
        sizes = np.minimum(costs[over] ** (1 / power), np.abs(change[over]))
        cut = self._on_grid(start[over] + np.sign(change[over]) * sizes, (rows[over], slice(None)))
        moves[over] = np.clip(cut, self.far[0][rows[over]], self.far[1][rows[over]])
        return moves

    def written(self, rows: np.ndarray, moves: np.ndarray) -> Inputs:
        inputs = take_inputs(self.inputs, rows)
        if not moves.shape[1]:
            return inputs
        encoded, values = take(self.rows, rows), moves[:, : self.numbers]
        if not self.features.keeps_gaps and (gaps := np.isnan(values)).any():
            values = np.where(gaps & np.isnan(self.start[rows, : self.numbers]), self._filled(encoded), values)
        swapper = Swapper(self.features, Encoded(self.features, inputs, encoded), self.swaps, self.groups)
        return swapper.written(self.rules.ids, values, moves[:, self.numbers :].astype(np.int64))

    def _filled(self, encoded: Rows) -> np.ndarray:
        """The numbers as the model reads them. A gap that is given this value is left as it was."""
        return to_dense(select_features(encoded, self.rules.ids), self.numbers)


class NormMoves(CellMoves):
    def __init__(self, solver: Solver[Any, Norm], names: Names) -> None:
        threat, features = solver.threat, solver.features
        super().__init__(solver, threat.cell_rules(features, movable_ids(threat, features)), threat.code)


class ColumnMoves(CellMoves):
    def __init__(self, solver: Solver[Any, Columns], names: Names) -> None:
        threat, features = solver.threat, solver.features
        rules = threat.cell_rules(features)
        super().__init__(solver, rules, LINF, threat.swaps(features, names), threat.dummies(features))


@kernel()
def _spend(norm: int, budget: float, step: float, gains: np.ndarray, rooms: np.ndarray, items: Items) -> None:
    """Replace each row's rooms by the amounts that cost a linear score most."""
    for row in range(len(gains)):
        for item in range(gains.shape[1]):
            items.gains[item], items.rooms[item] = gains[row, item], rooms[row, item]
        fill_worst_amounts(norm, budget, step, items, gains.shape[1])
        for item in range(gains.shape[1]):
            rooms[row, item] = items.amounts[item]
