"""The worst that a threat can do to a score. `auditing/solvers.py` says which solver serves which pair.

Every linear model reduces to `w.x + b` in the input's own units. For a row's class and one rival, let the lead be the
difference of their scores and v that of their weights. Moving feature i the harmful way costs the lead `|v_i|` a unit,
until the feature reaches its bound. The radius is the smallest budget that costs the whole lead, over all rivals.

For each threat, the worst move and how the radius is found:

- `Linf`: Every feature by t, until its bound. Newton's method on a concave, piecewise linear cost, which ends exactly.
- `L2`: Every feature by `t * abs(v_i)`, until its bound. The same.
- `L1`: The largest `abs(v_i)` first. A heap.
- `L0`: The largest `abs(v_i)` times room first. A heap.
- `Columns`: Each column to the end of its rule. Bisection on the scale.
- `Words`: The most harmful absent words in, the most helpful present ones out. Two heaps.
- `Typos`: Edits where they destroy the most weight, plus a bound on what they make. A dynamic programme over the edits
  used and the place of the last.

What the absent features of sparse rows offer is summed once, so a row costs only its own entries.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from ironsketch.features.inputs import Inputs
from ironsketch.model.linear import LinearScore, weightless_score
from ironsketch.model.names import Names
from ironsketch.model.score import Score
from ironsketch.readers.rows import Rows
from ironsketch.threats.encoded import Encoded
from ironsketch.threats.threat import Threat

SAMPLE_ROWS = 2500
SAMPLE_ENTRIES = 2**22
AnyScore = TypeVar("AnyScore", bound=Score)
AnyThreat = TypeVar("AnyThreat", bound=Threat)


class ClassPair(NamedTuple):
    """A linear score's margin for one class over a rival, which the attacker wants to wipe out."""

    score: LinearScore
    own: int
    rival: int

    @property
    def mixture(self) -> np.ndarray:
        """The margin, as a combination of the score's outputs."""
        mixture = np.zeros(len(self.score.labels))
        mixture[self.own], mixture[self.rival] = 1, -1
        return mixture[-self.score.labels.outputs :]

    def weights(self, ids: np.ndarray) -> np.ndarray:
        return self.margin(self.score.weights.weights(ids).T)

    def margin(self, by_output: np.ndarray) -> np.ndarray:
        if by_output.shape[1] == 1:
            return by_output[:, 0] if self.own else -by_output[:, 0]
        return by_output[:, self.own] - by_output[:, self.rival]


class Plan(NamedTuple):
    """Rows to move, and the class pair that the attacker believes in."""

    rows: np.ndarray
    pair: ClassPair


class Contest(NamedTuple):
    """Rows of one class, against all the other classes."""

    score: LinearScore
    own: int
    rivals: np.ndarray
    rows: np.ndarray
    margins: np.ndarray  # by row and rival

    def weights(self, ids: np.ndarray) -> np.ndarray:
        """What each feature adds to the margin, by rival and id."""
        return np.subtract(*_by_class(self.score.weights.weights(ids).T, self.own, self.rivals)).T


class Nearest(NamedTuple):
    """For each row of a contest, the rival of least radius; among equals, of least margin; and then the first."""

    contest: Contest
    radii: np.ndarray
    places: np.ndarray  # among the contest's rivals

    @classmethod
    def unknown(cls, contest: Contest) -> Nearest:
        return cls(contest, np.full(len(contest.rows), np.inf), contest.margins.argmin(axis=1))

    def would_lose(self, at: np.ndarray, places: np.ndarray | int, radii: np.ndarray) -> np.ndarray:
        """Whether, for the rows `at`, rivals with these radii would be nearer than those found so far."""
        held = self.places[at]
        margins, least = self.contest.margins[at, places], self.contest.margins[at, held]
        wins_tie = (margins < least) | ((margins == least) & (places < held))
        return (radii < self.radii[at]) | ((radii == self.radii[at]) & wins_tie)


class Solver(ABC, Generic[AnyScore, AnyThreat]):
    """One score under one threat, on one batch of labelled rows. `chosen` marks the rows that attack."""

    no_proof: str | None = None  # if it gives no radii, the reason

    def __init__(self, score: AnyScore, threat: AnyThreat, encoded: Encoded, codes: np.ndarray) -> None:
        self.score, self.threat, self.encoded, self.codes = score, threat, encoded, codes
        self.features, self.inputs = score.features, encoded.inputs

    @property
    def rows(self) -> Rows:
        return self.encoded.rows

    @property
    @abstractmethod
    def exact(self) -> bool:
        """Whether an attack attains every radius returned so far."""

    @abstractmethod
    def radii(self, chosen: np.ndarray) -> np.ndarray:
        """For each chosen row, a budget below which it keeps its class. They are all classified rightly."""

    @abstractmethod
    def worst_case(self, chosen: np.ndarray) -> Inputs:
        """All the rows, with the chosen ones changed as an attacker who knows the model would."""

    def plans(self, chosen: np.ndarray) -> list[Plan]:
        """The linear margins that the worst case works against, if any. They hold at every budget."""
        return []

    def distances(self, attacked: Inputs) -> np.ndarray | None:
        """How far each row has moved, if the threat measures that."""
        return None

    def harm(self, moved: Rows, ids: np.ndarray) -> np.ndarray | None:
        """The margin that the moved rows have lost to each of these features, if that is known without `plans`."""
        return None

    def as_linear(self) -> LinearSolver[Any] | None:
        """A solver that moves these rows against any linear score, if it has one at hand. Else `stand_in` gets one."""
        return None

    def stand_in(self, names: Names) -> LinearScore:
        """A linear score whose solver makes the same moves as this one."""
        return weightless_score(self.score, names)

    def every_pair(self, score: LinearScore, chosen: np.ndarray) -> Iterator[Plan]:
        """Each class's chosen rows against each rival."""
        for own, rows in self._rows_by_class(chosen):
            yield from (Plan(rows, ClassPair(score, own, rival)) for rival in range(len(score.labels)) if rival != own)

    def _rows_by_class(self, chosen: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        present = np.flatnonzero(np.bincount(self.codes[chosen])).tolist()
        return ((own, np.flatnonzero(chosen & (self.codes == own))) for own in present)

    @property
    def sample_rows(self) -> int:
        """How many rows an audit can afford to attack."""
        return SAMPLE_ROWS

    @cached_property
    def scores(self) -> np.ndarray:
        return self.score.values(self.rows)


class LinearSolver(Solver[LinearScore, AnyThreat]):
    """A linear score is attacked through one pair of classes at a time."""

    @abstractmethod
    def pair_radii(self, plan: Plan, margins: np.ndarray) -> np.ndarray:
        """The smallest budget that takes each row's margin away."""

    @abstractmethod
    def attacked(self, plans: Sequence[Plan]) -> Inputs:
        """All the rows, with those in the plans moved as far against their pair as the threat allows."""

    def nearest(self, contest: Contest) -> Nearest:
        """For rows whose margins are all positive. This solves every pair; a solver may know how to rule some out."""
        found = Nearest.unknown(contest)
        for place in range(len(contest.rivals)):
            self.try_rival(found, np.arange(len(contest.rows)), place)
        return found

    def try_rival(self, found: Nearest, at: np.ndarray, place: int) -> None:
        """Solve the rows `at` these places of a contest against one rival, and keep it where it is the nearest."""
        score, own, rivals, rows, margins = found.contest
        radii = self.pair_radii(Plan(rows[at], ClassPair(score, own, int(rivals[place]))), margins[at, place])
        nearer = found.would_lose(at, place, radii)
        found.radii[at[nearer]], found.places[at[nearer]] = radii[nearer], place

    def as_linear(self) -> LinearSolver[Any]:
        return self

    def radii(self, chosen: np.ndarray) -> np.ndarray:
        radius = np.empty(len(chosen))
        sizes, share = self.score.rounding(self.rows)
        for contest in self._contests(self.score, self.scores, chosen):
            own, rivals = _by_class(sizes[contest.rows], contest.own, contest.rivals)
            # Rounding, ours or the predictor's, may use up this much of a margin. So a tie is never certified.
            slack = share * (own + rivals + np.abs(contest.margins))
            radius[contest.rows] = self._settled(contest._replace(margins=contest.margins - slack)).radii
        return radius[chosen]

    def worst_case(self, chosen: np.ndarray) -> Inputs:
        return self.attacked(self.plans(chosen))

    def plans(self, chosen: np.ndarray, belief: LinearScore | None = None) -> list[Plan]:
        """Send each row towards the rival that the score, or the attacker's `belief`, puts within the least budget."""
        belief = belief or self.score
        if len(belief.labels) == 2:
            return list(self.every_pair(belief, chosen))
        plans = []
        for contest in self._contests(belief, belief.values(self.rows), chosen):
            rivals = contest.rivals[self._settled(contest).places]
            for rival in np.unique(rivals).tolist():
                plans.append(Plan(contest.rows[rivals == rival], ClassPair(belief, contest.own, rival)))
        return plans

    def _contests(self, score: LinearScore, values: np.ndarray, chosen: np.ndarray) -> Iterator[Contest]:
        for own, rows in self._rows_by_class(chosen):
            rivals = np.delete(np.arange(len(score.labels)), own)
            yield Contest(score, own, rivals, rows, np.subtract(*_by_class(values[rows], own, rivals)))

    def _settled(self, contest: Contest) -> Nearest:
        """As `nearest`, for any rows. One that does not lead has a radius of 0."""
        found = Nearest(contest, np.zeros(len(contest.rows)), contest.margins.argmin(axis=1))
        if (leads := (contest.margins > 0).all(axis=1)).any():
            leading = contest._replace(rows=contest.rows[leads], margins=contest.margins[leads])
            _, found.radii[leads], found.places[leads] = self.nearest(leading)
        return found


def _by_class(by_output: np.ndarray, own: int, rivals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The column of one class, and those of its rivals. Of two classes that share an output, the first has 0."""
    if by_output.shape[1] == 1:
        return (by_output, np.zeros((1, 1))) if own else (np.zeros((1, 1)), by_output)
    return by_output[:, own, None], by_output[:, rivals]
