"""Threats against an additive score. Columns do not interact, so against one rival each has its own worst value."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ironsketch.features.featurizer import number_matrix
from ironsketch.features.index import build_index, find_slots, select_features
from ironsketch.features.inputs import Inputs
from ironsketch.features.matrices import take, to_dense, to_sparse
from ironsketch.model.additive import AdditiveScore
from ironsketch.model.linear import LinearScore
from ironsketch.model.names import Names
from ironsketch.model.weights import Listed
from ironsketch.readers.rows import Rows
from ironsketch.threads import ordered_map
from ironsketch.threats.additive.step_columns import StepColumns
from ironsketch.threats.cells import CellRules, among_largest
from ironsketch.threats.columns.swapping import BestSwaps, Swapper
from ironsketch.threats.columns.threat import Columns
from ironsketch.threats.encoded import Encoded
from ironsketch.threats.moves import L1, L2, LINF
from ironsketch.threats.norms.rivals import pair_plans
from ironsketch.threats.norms.solver import NormSolver
from ironsketch.threats.norms.threat import Norm
from ironsketch.threats.solver import AnyThreat, Plan, Solver

_BLOCK = 2**18  # cells that are worth a thread
_NEAR = 1 - 1e-6  # a radius this close below the budget may be there by rounding alone
_LEAST_RADIUS = np.nextafter(0, 1)


class _Change(NamedTuple):
    values: np.ndarray  # by row and numeric column
    targets: np.ndarray  # by row and column of `Swapper`
    loss: np.ndarray  # by row


class AdditiveSolver(Solver[AdditiveScore, AnyThreat]):
    norm: int  # how the columns share the budget; LINF if each has its own
    rules: CellRules  # of the score's numeric columns
    swapper: Swapper

    @cached_property
    def columns(self) -> StepColumns:
        return StepColumns(self.score, self.rules, self.norm, self._numbers)

    def _numbers(self, ids: np.ndarray) -> np.ndarray:
        features = self.features
        if features.keeps_gaps and features.categories:  # the sparse rows are then never made
            return number_matrix(features.table(self.inputs), [features.numbers[key] for key in ids.tolist()])
        return to_dense(select_features(self.rows, ids), len(ids))

    @cached_property
    def scores(self) -> np.ndarray:
        return self.score.of_inputs(self.inputs) if self.features.categories else self.score.values(self.rows)

    @cached_property
    def slack(self) -> np.ndarray:
        """By row, how much of a margin rounding may use up, ours or the predictor's. So a tie is never certified."""
        score = self.score
        categories = np.abs(score.categories.weights(score.categories.own_ids)).sum()
        size = np.abs(score.points).sum() + categories + np.abs(score.intercept).sum()
        return np.full(len(self.codes), size * 2.0**-50 * (score.points.shape[1] + len(self.features.types) + 16))

    @property
    def exact(self) -> bool:
        return self.norm not in (L1, L2) and self.swapper.exact

    def radii(self, chosen: np.ndarray) -> np.ndarray:
        classes, radius = len(self.score.labels), np.full(len(chosen), np.inf)
        if classes == 2:
            self._lower(radius, self.every_pair(self.score.linear, chosen))
            return radius[chosen]
        is_open = chosen[:, None] & (np.arange(classes) != self.codes[:, None])
        if self.norm not in (L1, L2):  # their bounds depend a little on the order of the rivals
            rows = np.flatnonzero(chosen)
            rivals = self._runners_up(self.scores)[rows]
            self._lower(radius, pair_plans(self.score.linear, rows, self.codes[rows], rivals))
            is_open[rows, rivals] = False
            is_open[rows] &= self._may_be_nearer(rows, radius[rows])
        for rival in range(classes):
            rows = np.flatnonzero(is_open[:, rival])
            self._lower(radius, pair_plans(self.score.linear, rows, self.codes[rows], rival))
        return radius[chosen]

    def worst_case(self, chosen: np.ndarray) -> Inputs:
        values, targets, least = self.columns.values.copy(), self.swapper.unchanged(), np.full(len(chosen), np.inf)
        for plan in self.every_pair(self.score.linear, chosen):
            change = self._change(plan, written=True)
            left = plan.pair.margin(self.scores[plan.rows]) - change.loss
            better = left < least[plan.rows]
            rows = plan.rows[better]
            least[rows], values[rows], targets[rows] = left[better], change.values[better], change.targets[better]
        return self.swapper.written(self.columns.rules.ids, values, targets)

    def harm(self, moved: Rows, ids: np.ndarray) -> np.ndarray:
        score, harm, index = self.score, np.zeros(len(ids) + 1), build_index(ids)
        rivals = self._runners_up(score.values(moved))
        for rows, pair in self.every_pair(score.linear, self.codes < len(score.labels)):
            for sign, every in ((1, self.rows), (-1, moved)):
                part = take(every, rows[rivals[rows] == pair.rival])
                added = self.columns.added(pair.mixture, score.numbers(part))
                harm[find_slots(index, score.steps.columns)] += sign * added.sum(axis=0)
                if len(own := score.categories.own_ids):
                    counts = np.bincount(to_sparse(select_features(part, own)).ids.astype(np.int64), minlength=len(own))
                    harm[find_slots(index, own)] += sign * counts * pair.weights(own)
        return np.where(np.abs(harm[1:]) > self.slack.sum(), harm[1:], 0)

    def stand_in(self, names: Names) -> LinearScore:
        ids, outputs = np.r_[self.score.steps.columns, self.score.categories.own_ids], self.score.labels.outputs
        nothing = Listed(ids, np.zeros((outputs, len(ids))), np.zeros(outputs))
        return LinearScore(self.features, self.score.labels, nothing, names)

    def _lower(self, radius: np.ndarray, plans: Iterable[Plan]) -> None:
        """Lower the radii to those against the plans' pairs. No row is in two plans."""
        size = max(_BLOCK // max(len(self.columns.rules.ids), 8), 1)
        parts = [Plan(rows[at : at + size], pair) for rows, pair in plans for at in range(0, len(rows), size)]
        scores, slack = self.scores, self.slack

        def solve(plan: Plan) -> None:
            rows, pair = plan
            leads = pair.margin(scores[rows]) - slack[rows]
            radius[rows[leads <= 0]] = 0
            rows, leads = rows[leads > 0], leads[leads > 0]
            radius[rows] = self._pair_radii(Plan(rows, pair), leads, radius[rows])

        is_large = sum(len(part.rows) for part in parts) > size
        list((ordered_map if is_large else map)(solve, parts))

    def _pair_radii(self, plan: Plan, leads: np.ndarray, caps: np.ndarray) -> np.ndarray:
        (rows, pair), budget = plan, self.threat.budget
        swaps = self._swaps(plan).losses
        radii = self.columns.radii(pair.mixture, rows, leads, swaps, caps)
        radii = np.minimum(np.maximum(radii, _LEAST_RADIUS), caps)
        # Whether a move just reaches an edge is settled by making it.
        near = np.flatnonzero((radii <= budget) & (radii >= budget * _NEAR) & (radii < caps) & (self.norm == LINF))
        near = near[(swaps[near] < leads[near, None]).all(axis=1) | (self.rules.scale < 1)]  # a swap has no edge
        holds = near[self._change(Plan(rows[near], pair), written=False).loss < leads[near]] if len(near) else near
        radii[holds] = np.minimum(np.nextafter(budget, np.inf), caps[holds])
        return radii

    def _may_be_nearer(self, rows: np.ndarray, caps: np.ndarray) -> np.ndarray:
        """By row and rival, whether a budget below the row's cap might flip it."""
        codes, scores = self.codes[rows].astype(np.int64), self.scores[rows]
        leads = np.take_along_axis(scores, codes[:, None], axis=1) - scores - self.slack[rows, None]
        can_swap = (caps > 1) & bool(self.swapper.current)
        return (self.columns.most_lost(rows, codes, caps) >= leads) | can_swap[:, None]

    def _runners_up(self, scores: np.ndarray) -> np.ndarray:
        if scores.shape[1] == 1:
            return 1 - self.codes.astype(np.int64)
        return np.where(np.arange(scores.shape[1]) == self.codes[:, None], -np.inf, scores).argmax(axis=1)

    def _change(self, plan: Plan, *, written: bool) -> _Change:
        rules, (new, losses) = self.columns.rules, self.columns.worst(plan.pair.mixture, plan.rows)
        swaps, count = self._swaps(plan, written=written), len(rules.ids)
        losses = np.hstack([losses, swaps.losses * (rules.scale >= 1)])
        chosen = among_largest(losses, rules.at_most)
        values = np.where(chosen[:, :count], new, self.columns.values[plan.rows])
        return _Change(values, np.where(chosen[:, count:], swaps.targets, -1), losses.sum(axis=1, where=chosen))

    def _swaps(self, plan: Plan, *, written: bool = False) -> BestSwaps:
        if not self.swapper.groups:
            return self.swapper.best(plan.rows, plan.pair.weights, written=written)
        zero, one = self.columns.added(plan.pair.mixture, np.repeat([[0.0], [1.0]], len(self.score.steps.columns), 1))
        dummies = Listed(self.score.steps.columns, (one - zero)[None], np.zeros(1))
        return self.swapper.best(
            plan.rows, lambda ids: plan.pair.weights(ids) + dummies.weights(ids)[0], written=written
        )


class AdditiveColumnSolver(AdditiveSolver[Columns]):
    def __init__(self, score: AdditiveScore, threat: Columns, encoded: Encoded, codes: np.ndarray) -> None:
        super().__init__(score, threat, encoded, codes)
        self.norm, self.swapper = LINF, Swapper.of(threat, score.linear, encoded)
        self.rules = threat.cell_rules(score.features, score.steps.columns)


class AdditiveNormSolver(AdditiveSolver[Norm]):
    def __init__(self, score: AdditiveScore, threat: Norm, encoded: Encoded, codes: np.ndarray) -> None:
        super().__init__(score, threat, encoded, codes)
        if threat.bounds is not None:
            self._linear_solver()  # which refuses rows outside them
        self.norm, self.swapper = threat.code, Swapper(score.features, encoded, [], [])
        self.rules = threat.cell_rules(score.features, score.steps.columns)

    def distances(self, attacked: Inputs) -> np.ndarray:
        return self._linear_solver().distances(attacked)

    def _linear_solver(self) -> NormSolver:
        return NormSolver(self.stand_in(self.score.names), self.threat, self.encoded, self.codes)
