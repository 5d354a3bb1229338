"""An adversary that sees predicted labels and nothing else."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ironsketch.auditing.adversaries import Adversary, Strategy, class_means, following
from ironsketch.auditing.problem import AuditProblem
from ironsketch.errors import UnsupportedError
from ironsketch.features.inputs import Matrix
from ironsketch.features.labels import Labels
from ironsketch.features.matrices import take, to_dense
from ironsketch.model.linear import LinearScore
from ironsketch.model.weights import Listed
from ironsketch.readers.rows import DenseRows
from ironsketch.threats.moves import LINF
from ironsketch.threats.solver import ClassPair, Plan
from ironsketch.threats.threat import Limits
from ironsketch.validation import check_count

MOST_FEATURES = 2**13
BISECTIONS = 40
_SIZE_ROUNDS = 10  # each halves the uncertainty in a weight's logarithm, to under 2% in the end
_SIZE_OCTAVES = 24
_TRIES = 8
_SIDES = Labels.of_values(np.array([0, 1]))


@dataclass(frozen=True)
class LabelQuery(Adversary):
    """Finds the decision boundary by bisection, then nudges each feature from it to read off its weight.

    Under Linf the signs are enough: one query a feature. Other threats take eleven. Queries stay within the threat's
    bounds, and all rows share them.

    It serves linear models of numeric columns, and any model on an array that has no proof. Finding the boundary takes
    about 40 queries. With more than two classes it reads one boundary for each class, so it can fall well short of
    white box.

    Args:
        max_queries: the most queries in all. With too few, the attack works from what it has learned.

    Examples:
        >>> attack(model, X, y, Linf(1), LabelQuery()).accuracy
        0.0
    """

    max_queries: int = 100_000
    name, knows = "label-query", "only the labels that the model predicts for its queries"

    def __post_init__(self) -> None:
        check_count("max_queries", self.max_queries, 0)

    def strategy(self, problem: AuditProblem) -> Strategy:
        score, width = problem.score, _query_width(problem)
        is_array = isinstance(problem.inputs, Matrix) and not np.isnan(problem.rows.values).any()
        may_be_linear = score.is_linear or (problem.no_proof and is_array)
        if not may_be_linear or width is None or width > MOST_FEATURES:
            raise UnsupportedError(
                f"LabelQuery reads the weights of a linear model of up to {MOST_FEATURES:,} numeric columns."
            )
        ids = np.arange(width, dtype=np.uint64)
        prober = _Prober(problem, problem.threat.limits(score.features, ids, {}), width)
        classes, plans = np.unique(problem.codes[problem.attacking]).tolist(), []
        # Two classes share one boundary.
        groups = [classes] if len(score.labels) == 2 and classes else [[code] for code in classes]
        for done, group in enumerate(groups):
            prober.allowed = prober.queries + (self.max_queries - prober.queries) // (len(groups) - done)
            if (margin := prober.read_margin(group[0])) is not None:
                belief = LinearScore(score.features, _SIDES, Listed(ids, margin[0][None], np.array([margin[1]])))
                sides = {code: int(code == group[0]) for code in group}
                plans += [
                    Plan(np.flatnonzero(problem.codes == code), ClassPair(belief, side, 1 - side))
                    for code, side in sides.items()
                ]
        return following(plans, prober.queries)


def _query_width(problem: AuditProblem) -> int | None:
    """The columns of a query. With open-ended ids, they reach the largest id in the rows."""
    features, rows = problem.score.features, problem.rows
    if features.has_open_ids:
        return rows.values.shape[1] if isinstance(rows, DenseRows) else int(rows.ids.max(initial=0)) + 1
    return features.width


class _Prober:
    def __init__(self, problem: AuditProblem, limits: Limits, width: int) -> None:
        self.problem, self.limits, self.width = problem, limits, width
        self.queries = self.allowed = 0
        self.means = class_means(problem.rows, problem.codes, len(problem.score.labels) + 1, width)  # and unseen labels
        some = to_dense(take(problem.rows, slice(0, 2000)), width)
        spans = np.where(np.isfinite(limits.upper - limits.lower), limits.upper - limits.lower, np.ptp(some, axis=0))
        self.spans = np.where(spans > 0, spans, spans.max() or 1.0)
        movable = np.flatnonzero(((limits.up > 0) | (limits.down > 0)) & (limits.upper > limits.lower))
        self.features = movable[np.argsort(-some[:, movable].std(axis=0) / self.spans[movable], kind="stable")]

    def says(self, points: np.ndarray, code: int) -> np.ndarray:
        self.queries += len(points)
        inside = np.clip(points, self.limits.lower, self.limits.upper)
        return self.problem.score.predict(Matrix(DenseRows(inside), self.width)) == code

    def read_margin(self, code: int) -> tuple[np.ndarray, float] | None:
        """Weights and a bias that are positive on the class's side of one boundary."""
        codes, nearness = self.problem.codes, np.linalg.norm(self.means - self.means[code], axis=1)
        own, others = np.flatnonzero(codes == code), np.flatnonzero(codes != code)
        others = others[np.argsort(nearness[codes[others]], kind="stable")]
        inside = self._first(np.r_[own[:_TRIES], others[:_TRIES], own[_TRIES:]], code, True)
        outside = self._first(np.r_[others, own], code, False)
        if inside is None or outside is None:
            return None
        along, near, far = inside - outside, 1.0, 0.0
        for _ in range(min(BISECTIONS, (self.allowed - self.queries) // 2)):
            middle = (near + far) / 2
            near, far = (middle, far) if self.says((outside + middle * along)[None], code)[0] else (near, middle)
        point, leeway = outside + near * along, min(near, max(1 - near, 2.0**-20), 0.25)

        features = self.features[: self.allowed - self.queries]
        ways = np.where(self.limits.upper - point >= point - self.limits.lower, 1.0, -1.0)[features]
        nudges = ways * self.spans[features] * leeway / 100
        stays = self._nudged(point, along, np.zeros(len(features)), features, nudges, code)
        # The boundary lies back along the line if the nudge helped the class, and onward if it hurt.
        signs, low, high = (
            np.where(stays, 1.0, -1.0),
            np.full(len(features), -float(_SIZE_OCTAVES)),
            np.zeros(len(features)),
        )
        rounds = min(_SIZE_ROUNDS, (self.allowed - self.queries) // max(len(features), 1))
        for _ in range(0 if self.limits.norm == LINF else rounds):
            octave = (low + high) / 2
            further = self._nudged(point, along, -signs * leeway * 2**octave, features, nudges, code) == stays
            low, high = np.where(further, octave, low), np.where(further, high, octave)
        weights = np.zeros(self.width)
        weights[features] = signs * leeway * 2 ** ((low + high) / 2) / nudges
        return weights, float(-weights @ point)

    def _first(self, rows: np.ndarray, code: int, wanted: bool) -> np.ndarray | None:
        """The first of the rows that is, or is not, given the label."""
        for row in rows[: min(self.allowed - self.queries, 100 * _TRIES)].tolist():
            point = to_dense(take(self.problem.rows, slice(row, row + 1)), self.width).astype(np.float64)
            if self.says(point, code)[0] == wanted:
                return np.clip(point[0], self.limits.lower, self.limits.upper)
        return None

    def _nudged(
        self,
        point: np.ndarray,
        along: np.ndarray,
        shifts: np.ndarray,
        features: np.ndarray,
        nudges: np.ndarray,
        code: int,
    ) -> np.ndarray:
        answers = np.zeros(len(features), bool)
        for first in range(0, len(features), 512):
            block = slice(first, first + 512)
            points = point + shifts[block, None] * along
            points[np.arange(len(points)), features[block]] += nudges[block]
            answers[block] = self.says(points, code)
        return answers
