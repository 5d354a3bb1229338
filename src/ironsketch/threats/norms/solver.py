"""A norm threat applied to a batch of rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from ironsketch.errors import InputError, UnsupportedError
from ironsketch.features.edits import with_numbers
from ironsketch.features.featurizer import Featurizer
from ironsketch.features.index import select_features
from ironsketch.features.inputs import Inputs, Matrix
from ironsketch.features.matrices import row_count, row_lengths, rows_per_block, stack, summed, take, to_dense
from ironsketch.model.linear import LinearScore
from ironsketch.readers.rows import DenseRows, Rows, SparseRows
from ironsketch.threads import map_blocks, ordered_map
from ironsketch.threats.cells import given_numbers
from ironsketch.threats.encoded import Encoded
from ironsketch.threats.moves import GRID_TOLERANCE, L0, L1, L2, LINF, Items, empty_items
from ironsketch.threats.norms.rivals import Rivals, fill_nearest, fill_paces, least_radii, pair_plans
from ironsketch.threats.norms.tables import NormTables, fill_moved, fill_radii, norm_tables
from ironsketch.threats.norms.threat import Norm, Region
from ironsketch.threats.solver import SAMPLE_ENTRIES, SAMPLE_ROWS, LinearSolver, Plan

MOST_MOVED_ENTRIES = 2**28
_FLOAT32_ROUNDING = 2.0**-23


class NormSolver(LinearSolver[Norm]):
    def __init__(self, score: LinearScore, threat: Norm, encoded: Encoded, codes: np.ndarray) -> None:
        super().__init__(score, threat, encoded, codes)
        features, rows, region = score.features, self.rows, threat.region(score)
        self.norm, self.eps, self.step, self.region = threat.code, float(threat.eps), float(threat.step or 0), region
        self.bounded = bool(np.isfinite(region.lower).any() or np.isfinite(region.upper).any())
        if isinstance(rows, DenseRows) and region.ids.max(initial=0) >= rows.values.shape[1]:
            raise InputError(f"The model has features up to id {region.ids.max()}, but X has fewer columns.")
        self.movable = rows if len(region.ids) == features.width else select_features(rows, region.ids)
        if not isinstance(self.inputs, Matrix):
            self.movable = DenseRows(to_dense(self.movable, len(region.ids)))
        self._looked_up: tuple[LinearScore, np.ndarray] | None = None
        self.gaps: np.ndarray | None = None  # of a model that keeps them, where linear moves leave them alone
        if features.keeps_gaps and np.isnan(self.movable.values).any():
            self.gaps = np.isnan(to_dense(self.movable, len(region.ids)))
            self.movable = self._without_gaps(self.movable)
        if self.bounded:
            self.movable = summed(self.movable, len(region.ids))
            check_inside(region, self.movable, features)

    @property
    def exact(self) -> bool:
        # The best L2 move on a grid is a knapsack problem; the radius is that of free moves, rounded up to the grid.
        return not (self.norm == L2 and self.step) and not self._fills_freely.any()

    @cached_property
    def _fills_freely(self) -> np.ndarray:
        """The rows in which L0 may fill a gap. That need not be whole steps away from the model's own fill."""
        if not (self.norm == L0 and self.step and self.features.types):
            return np.zeros(len(self.codes), bool)
        return np.isnan(given_numbers(self.features, self.inputs, self.region.ids)).any(axis=1)

    @property
    def sample_rows(self) -> int:
        filled = len(self.region.ids) if self.norm in (LINF, L2) else 1  # an attack fills in sparse rows
        return min(SAMPLE_ROWS, max(SAMPLE_ENTRIES // max(filled, 1), 10))

    def pair_radii(self, plan: Plan, margins: np.ndarray) -> np.ndarray:
        rows = self._limiting
        tables, unit = self._tables(plan, rows)
        radii, margins = np.empty(len(margins)), margins / unit

        def solve(block: slice) -> None:
            fill_radii(tables, rows, plan.rows[block], margins[block], *self._scratch(tables, rows), radii[block])

        map_blocks(solve, len(margins), rows_per_block(rows, max(2**18, len(tables.gains))))
        return self._on_grid(radii)

    def radii(self, chosen: np.ndarray) -> np.ndarray:
        radii = self._stepped_radii(chosen)
        if (loose := chosen & self._fills_freely).any():
            gridless = NormSolver(self.score, replace(self.threat, step=None), self.encoded, self.codes)
            radii[loose[chosen]] = gridless.radii(loose)
        return radii

    def _stepped_radii(self, chosen: np.ndarray) -> np.ndarray:
        if len(self.score.labels) == 2:
            return super().radii(chosen)
        sizes, share = self.score.rounding(self.rows)
        sizes, margins = sizes[chosen], self._margins(self.scores, chosen)
        own_sizes = np.take_along_axis(sizes, self.codes[chosen, None], axis=1)
        margins -= share * (own_sizes + sizes + np.abs(margins))  # what rounding may use up
        return self._nearest(self.score, chosen, margins)[0]

    def plans(self, chosen: np.ndarray, belief: LinearScore | None = None) -> list[Plan]:
        if len(self.score.labels) == 2:
            return super().plans(chosen, belief)
        belief = belief or self.score
        rivals = self._nearest(belief, chosen, self._margins(belief.values(self.rows), chosen))[1]
        return pair_plans(belief, np.flatnonzero(chosen), self.codes[chosen], rivals)

    @cached_property
    def _limiting(self) -> Rows:
        """Without bounds a row's values do not matter, so every row may as well be empty."""
        nothing = SparseRows(np.zeros(row_count(self.rows) + 1, np.int64), np.zeros(0, np.uint32), np.zeros(0))
        return self.movable if self.bounded else nothing

    def _weights(self, score: LinearScore) -> np.ndarray:
        """By output and movable feature. Looking them up for each pair of classes would take cubic time."""
        if self._looked_up is None or self._looked_up[0] is not score:
            self._looked_up = score, np.ascontiguousarray(score.weights.weights(self.region.ids))
        return self._looked_up[1]

    def _margins(self, scores: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        return np.take_along_axis(scores[chosen], self.codes[chosen, None], axis=1) - scores[chosen]

    def _nearest(self, score: LinearScore, chosen: np.ndarray, margins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each chosen row's least radius, and the rival that gives it."""
        which, codes = np.flatnonzero(chosen), self.codes[chosen].astype(np.int64)
        margins[np.arange(len(which)), codes] = np.inf
        search = self._nearest_by_row if isinstance(self.movable, DenseRows) else self._nearest_by_pair
        return search(score, which, codes, margins)

    def _nearest_by_pair(
        self, score: LinearScore, which: np.ndarray, codes: np.ndarray, margins: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Sparse rows share a pair's tables. Each tries its likeliest rival, then those that a bound leaves open."""
        floors, places = self._floors(score, which, codes, margins), np.arange(len(which))
        radii, nearest = np.full(len(which), np.inf), codes.copy()

        def is_nearer(at: np.ndarray, rival: int, found: np.ndarray) -> np.ndarray:
            return (found < radii[at]) | ((found == radii[at]) & (margins[at, rival] < margins[at, nearest[at]]))

        def attempt(at: np.ndarray, rivals: np.ndarray | int) -> None:
            for part, pair in pair_plans(score, at, codes[at], rivals):
                leads = margins[part, pair.rival]
                found = np.where(leads > 0, self.pair_radii(Plan(which[part], pair), np.maximum(leads, 1e-300)), 0)
                better = is_nearer(part, pair.rival, found)
                radii[part[better]], nearest[part[better]] = found[better], pair.rival

        likeliest = np.where(floors == floors.min(axis=1, keepdims=True), margins, np.inf).argmin(axis=1)
        attempt(places, likeliest)
        for rival in range(len(score.labels)):
            attempt(np.flatnonzero(is_nearer(places, rival, floors[:, rival]) & (likeliest != rival)), rival)
        return radii, nearest

    def _floors(self, score: LinearScore, which: np.ndarray, codes: np.ndarray, margins: np.ndarray) -> np.ndarray:
        """By row and class, a bound from below on the radius."""
        weights, rows, paces = self._weights(score), self._limiting, np.empty(margins.shape)

        def fill(own: int) -> None:
            part = np.empty((np.count_nonzero(codes == own), len(weights)))
            fill_paces(self.norm, weights, self.region, own, rows, which[codes == own], part)
            part[:, own] = 1
            paces[codes == own] = part

        list(ordered_map(fill, np.unique(codes).tolist()))
        return self._on_grid(least_radii(self.norm, margins, paces))

    def _nearest_by_row(
        self, score: LinearScore, which: np.ndarray, codes: np.ndarray, margins: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        (_, lower, upper), weights = self.region, self._weights(score)
        radii, nearest = np.empty(len(which)), np.empty(len(which), np.int64)

        def solve(block: slice) -> None:
            tables = norm_tables(self.norm, self.step, weights[0], lower, upper, sparse=False)[0]
            rivals = Rivals(weights, lower, upper, margins[block], np.argsort(margins[block], axis=1, kind="stable"))
            scratch = self._scratch(tables, self.movable)
            fill_nearest(
                tables, rivals, self.movable, which[block], codes[block], *scratch, radii[block], nearest[block]
            )

        map_blocks(solve, len(which), 2**20 // max(weights.size, 1))
        return self._on_grid(radii), nearest

    def _on_grid(self, radii: np.ndarray) -> np.ndarray:
        if self.norm == L0 or not self.step:
            return radii
        steps = np.sqrt(np.ceil((radii / self.step) ** 2)) if self.norm == L2 else np.ceil(radii / self.step)
        return steps * self.step * (1 - 2 * GRID_TOLERANCE)

    def attacked(self, plans: Sequence[Plan]) -> Inputs:
        rows = summed(self.movable, len(self.region.ids))
        parts = [self._moved(plan, rows) for plan in plans]
        if isinstance(rows, DenseRows):
            moved = DenseRows(rows.values.copy())
            for plan, part in zip(plans, parts, strict=True):
                moved.values[plan.rows] = part.values.reshape(len(plan.rows), -1)
            return self.with_movable(moved)
        planned = np.concatenate([np.zeros(0, np.int64), *(plan.rows for plan in plans)])
        others = np.setdiff1d(np.arange(row_count(rows)), planned)
        return self.with_movable(take(stack([*parts, take(rows, others)]), np.argsort(np.r_[planned, others])))

    def distances(self, attacked: Inputs) -> np.ndarray:
        import scipy.sparse

        if not len(self.region.ids):
            return np.zeros(row_count(self.rows))

        def matrix(rows: Rows) -> Any:
            if isinstance(rows, DenseRows):
                return scipy.sparse.csr_array(rows.values, dtype=float)
            parts = rows.values.astype(float), rows.ids.astype(np.int64), rows.indptr
            return scipy.sparse.csr_array(parts, shape=(row_count(rows), len(self.region.ids)))

        moved = select_features(self.features.encode(attacked), self.region.ids)
        change = abs(matrix(moved if self.gaps is None else self._without_gaps(moved)) - matrix(self.movable))
        if self.norm == LINF:
            return change.max(axis=1).toarray().ravel()
        return (
            np.sqrt((change**2).sum(axis=1))
            if self.norm == L2
            else (change > 0 if self.norm == L0 else change).sum(axis=1)
        )

    def with_movable(self, movable: Rows) -> Inputs:
        """The inputs with new values in the features that may move."""
        if self.gaps is not None:
            movable = DenseRows(np.where(self.gaps, np.nan, to_dense(movable, len(self.region.ids))))
        return with_numbers(self.features, self.inputs, self.rows, self.region.ids, movable)

    def _without_gaps(self, movable: Rows) -> DenseRows:
        """With a value within the bounds in each gap."""
        values = to_dense(movable, len(self.region.ids))
        return DenseRows(np.where(np.isnan(values), np.clip(0, self.region.lower, self.region.upper), values))

    def _moved(self, plan: Plan, rows: Rows) -> SparseRows:
        tables, unit = self._tables(plan, rows)
        added = len(tables.order)
        if self.norm in (L0, L1) and added:
            spent = np.arange(added) if self.norm == L0 else np.cumsum(np.sort(tables.absent_rooms[tables.order]))
            added = int(np.searchsorted(spent, self.eps)) + 1
        if added * len(plan.rows) > MOST_MOVED_ENTRIES:
            raise UnsupportedError(
                f"The attack would set {added:,} absent features in each of {len(plan.rows):,} rows. "
                "Attack fewer rows, or use a mask; certify needs no such rows."
            )
        margins = np.zeros(len(plan.rows))
        if self.norm == L0:
            margins = plan.pair.margin(plan.pair.score.values(take(self.rows, plan.rows))) / unit
        lengths = row_lengths(rows)[plan.rows] + added

        def move(block: slice) -> SparseRows:
            which, room = plan.rows[block], int(lengths[block].sum()) + 1
            indptr = np.zeros(len(which) + 1, np.int64)
            moved = SparseRows(indptr, np.empty(room, np.uint32), np.empty(room, rows.values.dtype))
            fill_moved(tables, rows, which, self.eps, margins[block], *self._scratch(tables, rows), moved)
            return SparseRows(indptr, moved.ids[: indptr[-1]], moved.values[: indptr[-1]])

        moved = stack(map_blocks(move, len(plan.rows), 2**20 // int(lengths.max(initial=1) + 1)))
        assert isinstance(moved, SparseRows)
        return moved

    def _tables(self, plan: Plan, rows: Rows) -> tuple[NormTables, float]:
        (_, lower, upper), weights = self.region, plan.pair.margin(self._weights(plan.pair.score).T)
        return norm_tables(self.norm, self.step, weights, lower, upper, sparse=isinstance(rows, SparseRows))

    @staticmethod
    def _scratch(tables: NormTables, rows: Rows) -> tuple[Items, np.ndarray, np.ndarray]:
        width = len(tables.gains)
        return empty_items(width), np.empty(width + 1, np.int64), np.zeros(width, bool)


def check_inside(region: Region, rows: Rows, features: Featurizer) -> None:
    """Refuse rows, whose columns are the region's features, if a value lies outside its bounds."""
    ids, lower, upper = region
    if isinstance(rows, DenseRows):
        columns = np.tile(np.arange(len(ids)), 2)
        values = np.r_[rows.values.min(axis=0), rows.values.max(axis=0)]
    else:
        gaps = np.flatnonzero(np.bincount(rows.ids.astype(np.int64), minlength=len(ids)) < row_count(rows))
        columns, values = np.r_[rows.ids.astype(np.int64), gaps], np.r_[rows.values, np.zeros(len(gaps))]
    # A value that is the bound rounded to float32 is inside.
    low, high = lower - np.abs(lower) * _FLOAT32_ROUNDING, upper + np.abs(upper) * _FLOAT32_ROUNDING
    outside = (values < low[columns]) | (values > high[columns])
    if outside.any():
        column, value = columns[outside.argmax()], values[outside.argmax()]
        name = repr(features.numbers[ids[column]]) if features.numbers else ids[column]
        raise InputError(f"Feature {name} holds {value:g}, outside the bounds [{lower[column]:g}, {upper[column]:g}].")
