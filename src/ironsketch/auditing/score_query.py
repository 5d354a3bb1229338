"""An adversary that sees scores and nothing else."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass, replace

import numpy as np

from ironsketch.auditing.adversaries import Adversary, Strategy
from ironsketch.auditing.problem import AuditProblem
from ironsketch.features.inputs import Inputs
from ironsketch.threats.search.local_search import LocalSearch
from ironsketch.threats.search.moves import Oracle
from ironsketch.threats.search.solver import moves_of
from ironsketch.validation import check_count

_CURVE_SHARE = 5  # at a curve's other budgets, it searches with this many times fewer queries


@dataclass(frozen=True)
class ScoreQuery(Adversary):
    """Searches the threat's legal moves for the one that lowers a row's score most. It serves any classifier.

    It reads `decision_function` or `predict_proba`; with `predict` alone it searches blindly, and finds less. The
    words that it adds, and the categories that `to="any"` stands for in another library's model, come from `X`.

    It starts from the move that would be best against a linear model, then tries random changes. Scores are taken in
    the order of `classes_`, or else of the sorted labels. A number moves by any amount, even in a column of integers,
    unless the threat has a `step`. The model must accept every move that the threat allows, such as a blank.

    Args:
        max_queries: the most queries for each row. Those that serve all rows are charged to each in equal parts.
        random_state: decides the moves that it tries.

    Examples:
        >>> attack(model, X, y, Linf(1), ScoreQuery(max_queries=100)).accuracy
        0.0
    """

    max_queries: int = 1000
    _: KW_ONLY
    random_state: int = 0
    name, knows = "score-query", "only the model's answers to its queries: scores, if it gives any"

    def __post_init__(self) -> None:
        check_count("max_queries", self.max_queries, 0)
        check_count("random_state", self.random_state, 0)

    def strategy(self, problem: AuditProblem) -> Strategy:
        chosen = problem.attacking & (problem.predicted == problem.codes)
        moved, queries = self.search(problem, chosen)
        quick = replace(self, max_queries=self.max_queries // _CURVE_SHARE)
        return Strategy(lambda other: moved if other is problem else quick.search(other, chosen)[0], queries)

    def search(self, problem: AuditProblem, chosen: np.ndarray) -> tuple[Inputs, int]:
        """All the rows, with the chosen ones moved, and the queries that this took."""
        oracle, rng = Oracle(problem.score), np.random.default_rng(self.random_state)
        search = LocalSearch(moves_of(problem.solver, problem.model.names), oracle, problem.codes, rng)
        return search.run(chosen, self.max_queries), oracle.queries
