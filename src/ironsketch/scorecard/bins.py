"""Training rows as small whole numbers: for each column, the step that a row is on and those that it can reach."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from ironsketch.jit import kernel
from ironsketch.model.steps import Steps, add_looked_up, last_rounding_to
from ironsketch.scorecard.edges import candidate_edges

MOST_CATEGORIES = 4096  # a column; rarer ones count as unknown
_EDGE_ROWS = 2**15  # enough to place the edges

State = tuple[int, ...]  # a row's own step, then the others that an attacker can move it to


@dataclass(frozen=True, eq=False)
class Column:
    """A number has a step for each interval, and a last one for gaps. A category's last step is for unknown values."""

    key: int | None  # a number's feature id; None for categories
    marks: np.ndarray  # a number's edges, or the ids of the categories
    codes: np.ndarray  # uint16 by row: its state
    states: Sequence[State] | None = None  # None if no row moves, and a row's state is its step
    costs: Sequence[tuple[float, ...]] | None = None  # under L1 and L2, the budget's share for each step of a state
    usual: int = 0  # the step that is worth no points in training: a number's median, or the unknown category
    free_way: int = 0
    is_dummies: bool = False  # each category is a numeric column that holds 0 or 1

    @property
    def is_hashed(self) -> bool:
        return not self.is_number and not self.is_dummies

    @property
    def number_ids(self) -> list[int]:
        return [self.key] if self.key is not None else self.marks.tolist() * self.is_dummies

    @property
    def is_number(self) -> bool:
        return self.key is not None

    @property
    def size(self) -> int:
        return len(self.marks) + 1 + self.is_number

    @property
    def all_states(self) -> Sequence[State]:
        return self.states or [(step,) for step in range(self.size)]

    @property
    def all_costs(self) -> Sequence[tuple[float, ...]]:
        return self.costs or [(0.0,) * len(state) for state in self.all_states]

    def rows(self, which: np.ndarray) -> Column:
        return replace(self, codes=self.codes.take(which))

    def by_step(self, weights: np.ndarray) -> np.ndarray:
        """The sum of the weights of the rows on each step."""
        sums = self._by_state(weights)
        return np.bincount([state[0] for state in self.states], sums, self.size) if self.states else sums

    def visits(self, weights: np.ndarray) -> np.ndarray:
        """The same, where a row that can move gives half its weight to the steps that it can reach."""
        if not self.states:
            return self.by_step(weights)
        lengths = np.array(list(map(len, self.states)))
        shares = np.repeat(self._by_state(weights) / lengths, lengths)
        return (self.by_step(weights) + np.bincount(list(chain.from_iterable(self.states)), shares, self.size)) / 2

    def _by_state(self, weights: np.ndarray) -> np.ndarray:
        sums = np.zeros(len(self.states) if self.states else self.size)
        _add_by_code(self.codes, weights, sums)
        return sums

    def keeping(self, kept: np.ndarray) -> tuple[Column, np.ndarray]:
        """The column with only some of its edges or categories, and each old step's new one.

        Args:
            kept: a flag for each mark, and for a number one more: whether gaps keep a step of their own.
        """
        marks = self.marks[kept[: len(self.marks)]]
        if self.is_number:
            new = np.r_[0, np.cumsum(kept[:-1]), len(marks) + 1]
            new[-1] = new[-1] if kept[-1] else new[self.usual]
        else:
            new = np.r_[np.where(kept, np.cumsum(kept) - 1, len(marks)), len(marks)]
        column, recoded = replace(self, marks=marks, usual=int(new[self.usual])), new
        if self.states is not None:
            steps, numbered = new.tolist(), dict[tuple[State, tuple[float, ...]], int]()
            merged = (_merged(state, costs, steps) for state, costs in zip(self.states, self.all_costs, strict=True))
            recoded = np.array([numbered.setdefault(each, len(numbered)) for each in merged])
            states, costs = zip(*numbered, strict=True)
            column = replace(column, states=states, costs=costs)
        return replace(column, codes=recoded.astype(np.uint16).take(self.codes)), new


def number_column(key: int, values: np.ndarray, most_edges: int) -> Column:
    """A number that no attacker moves."""
    sample = present(values[spread_rows(len(values))])
    return on_edges(key, values, candidate_edges(sample, most_edges))


def category_column(ids: np.ndarray, codes: np.ndarray, targets: dict[int | None, np.ndarray] | None = None) -> Column:
    """A column in which row i holds the category `ids[codes[i]]`.

    Args:
        targets: the ids that an attacker can change an id to, or under None any id to.
    """
    distinct, places = np.unique(ids, return_inverse=True)
    counts = np.bincount(places, np.bincount(codes, minlength=len(ids)))
    keys = distinct[np.sort(np.argsort(-counts, kind="stable")[: min(MOST_CATEGORIES, np.count_nonzero(counts))])]

    def steps(wanted: np.ndarray) -> np.ndarray:
        return np.where(np.isin(wanted, keys), np.searchsorted(keys, wanted), len(keys))

    states = None
    if targets:
        reached = {old: steps(new).tolist() for old, new in targets.items()}
        states = [
            state_of(at, reached.get(key, reached.get(None, []))) for at, key in enumerate([*keys.tolist(), None])
        ]
    return Column(None, keys, steps(ids).astype(np.uint16).take(codes), states=states, usual=len(keys))


def dummies_column(ids: np.ndarray, codes: np.ndarray, targets: dict[int | None, np.ndarray]) -> Column:
    """A group in which row i has its 1 in the column `ids[codes[i]]`. `targets` are such places too."""
    states = [state_of(at, list(targets.get(at, targets.get(None, ())))) for at in range(len(ids) + 1)]
    return Column(None, ids, codes.astype(np.uint16), states=states, usual=len(ids), is_dummies=True)


def step_starts(columns: Sequence[Column]) -> np.ndarray:
    """Where each column's steps start, when all are numbered in one run."""
    return np.cumsum([0, *(column.size for column in columns)], dtype=np.int64)


def summed_points(columns: Sequence[Column], points: np.ndarray, count: int) -> np.ndarray:
    """The scores of `count` rows that do not move. `points` is by step and output, with the bias as a last step."""
    sums = np.tile(points[-1], (count, 1))
    for column, start in zip(columns, step_starts(columns).tolist(), strict=False):
        own = points[[start + state[0] for state in column.states]] if column.states else points[start:]
        add_looked_up(own, column.codes, sums)
    return sums


@kernel()
def _add_by_code(codes: np.ndarray, weights: np.ndarray, sums: np.ndarray) -> None:
    for row in range(len(codes)):
        sums[codes[row]] += weights[row]


def on_edges(key: int, values: np.ndarray, edges: np.ndarray) -> Column:
    codes = steps_of(edges).find_in(0, values).astype(np.uint16)
    counts = np.cumsum(np.bincount(codes[spread_rows(len(codes))], minlength=len(edges) + 2)[:-1])
    return Column(key, edges, codes, usual=int(np.searchsorted(counts, counts[-1] / 2)))


def steps_of(edges: np.ndarray) -> Steps:
    return Steps.of(np.zeros(1), [last_rounding_to(edges)])


def state_of(own: int, reached: Iterable[int]) -> State:
    return own, *sorted(set(reached) - {own})


def _merged(state: State, costs: tuple[float, ...], new: list[int]) -> tuple[State, tuple[float, ...]]:
    """The state on new steps, each at the least cost of those that it joins."""
    least: dict[int, float] = {}
    for step, cost in zip(state, costs, strict=True):
        least[new[step]] = min(cost, least.get(new[step], cost))
    state = state_of(new[state[0]], least)
    return state, tuple(least[step] for step in state)


def present(values: np.ndarray) -> np.ndarray:
    return values[~np.isnan(values)]


def spread_rows(count: int) -> np.ndarray | slice:
    """Some rows from all over, which no period in their order can bias."""
    if count <= _EDGE_ROWS:
        return slice(None)
    return ((np.arange(_EDGE_ROWS) + np.arange(_EDGE_ROWS) * 0.6180339887 % 1) * (count / _EDGE_ROWS)).astype(np.intp)
