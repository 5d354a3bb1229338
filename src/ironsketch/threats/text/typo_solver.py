"""Typos applied to a batch of texts: the weight that they destroy, plus a bound on what they make.

1. What the edits destroy. An edit removes the features that cover its place. A dynamic programme finds the places that
   together cost the most.
2. What they make. Each edit is charged for 22 of the n-grams that help the attacker most, or two such words (six
   features with pairs). It is also charged for the length that one character can add, and for what lies wholly inside a
   character such as U+2474.

Bounds are looser beside accents and the few Greek and Cyrillic capitals that an edit nearby can make fold differently.
Past 32 edits, or twice the budget if that is more, a radius is only a lower bound.

The attack edits the places of step 1, and tries a few dozen characters at each.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ironsketch.features.edits import with_strings
from ironsketch.features.inputs import Inputs, take_inputs
from ironsketch.jit import inline, kernel
from ironsketch.model.linear import LinearScore
from ironsketch.threads import ordered_map
from ironsketch.threats.encoded import Encoded
from ironsketch.threats.solver import LinearSolver, Plan
from ironsketch.threats.text.coverage import NEAR, ROUNDING, Intervals, add_edit, fill_shared, workspace, worst_places
from ironsketch.threats.text.creation import Creation, Creations
from ironsketch.threats.text.exposure import Exposure, exposure_of, row_blocks
from ironsketch.threats.text.typo_attack import mistyped, promising_characters
from ironsketch.threats.text.typos import Typos

_LEAST_SOLVED = 32  # edits that are solved for one by one; each later one counts as much as the first


class TypoSolver(LinearSolver[Typos]):
    def __init__(self, score: LinearScore, threat: Typos, encoded: Encoded, codes: np.ndarray) -> None:
        super().__init__(score, threat, encoded, codes)
        self.columns, self.table = threat.free_columns(score.features), score.features.table(self.inputs)
        self._creations: dict[LinearScore, Creations] = {}
        self._latest: tuple[tuple[LinearScore, bytes], Exposure, np.ndarray] | None = None
        self._is_bound, self._flipped = False, np.zeros(len(codes), bool)

    @property
    def exact(self) -> bool:
        """Only if no weight favours the attacker, and the attack does flip the rows that were not certified."""
        if self._is_bound or not self._flipped.any():
            return not self._is_bound
        rows = np.flatnonzero(self._flipped)
        return bool((self.score.predict(take_inputs(self.worst_case(self._flipped), rows)) != self.codes[rows]).all())

    def pair_radii(self, plan: Plan, margins: np.ndarray) -> np.ndarray:
        creation, radii = self._creations_of(plan).bound(plan.pair), np.empty(len(margins))
        solved = max(_LEAST_SOLVED, 2 * self.threat.edits)

        def solve(block: slice) -> None:
            exposure, losses = self._losses(plan, block)
            extras, scratch = (exposure.remade, exposure.restored), workspace(exposure.intervals, 2)
            _fill_radii(exposure.intervals, losses, *extras, creation, margins[block], solved, *scratch, radii[block])

        list(ordered_map(solve, row_blocks(self.table, self.columns, plan.rows)))
        self._is_bound |= not creation.is_harmless
        return radii

    def radii(self, chosen: np.ndarray) -> np.ndarray:
        radii = super().radii(chosen)
        self._flipped[chosen] = radii <= self.threat.edits
        return radii

    def attacked(self, plans: Sequence[Plan]) -> Inputs:
        readings = [self.features.text(column) for column in self.columns]
        texts = [self.table[column].to_pylist() for column in self.columns]
        edited: dict[str, dict[int, str]] = {column: {} for column in self.columns}
        for plan in plans if self.threat.edits else ():
            characters = promising_characters(plan.pair, self._creations_of(plan))
            for block in row_blocks(self.table, self.columns, plan.rows):
                exposure, losses = self._losses(plan, block)
                places, rows = worst_places(exposure.intervals, losses, self.threat.edits), plan.rows[block].tolist()
                cells = [[column[row] or "" for row in rows] for column in texts]
                for column, old, new in zip(
                    self.columns, cells, mistyped(cells, readings, exposure, places, characters, plan.pair), strict=True
                ):
                    edited[column] |= {row: text for row, was, text in zip(rows, old, new, strict=True) if text != was}
        return with_strings(self.features, self.inputs, edited)

    def _creations_of(self, plan: Plan) -> Creations:
        if plan.pair.score not in self._creations:
            self._creations[plan.pair.score] = Creations(plan.pair.score, self.columns)
        return self._creations[plan.pair.score]

    def _losses(self, plan: Plan, block: slice) -> tuple[Exposure, np.ndarray]:
        """Some rows' occurrences, and the margin that goes with each. The latest serve a class's next rival too."""
        key, latest = (plan.pair.score, plan.rows[block].tobytes()), self._latest
        if latest is None or latest[0] != key:
            exposure = exposure_of(self.features, self.table, self.columns, plan.rows[block])
            self._latest = latest = key, exposure, plan.pair.score.weights.weights(exposure.ids).T
        return latest[1], plan.pair.margin(latest[2]) * latest[1].shares


@inline()
def _gain(creation: Creation, made: int) -> float:
    listed = min(made, len(creation.totals) - 1)
    return creation.totals[listed] + (made - listed) * creation.tail


@kernel()
def _fill_radii(
    intervals: Intervals,
    losses: np.ndarray,
    remade: np.ndarray,
    restored: np.ndarray,
    creation: Creation,
    margins: np.ndarray,
    solved: int,
    shared: np.ndarray,
    best: np.ndarray,
    radii: np.ndarray,
) -> None:
    for row in range(len(margins)):
        places, whole = intervals.places[row], fill_shared(intervals, row, losses, shared)
        for place in range(NEAR + places):
            best[0, place] = 0
        margin = margins[row] * (1 - ROUNDING) - restored[row] * creation.by_character
        edits, made, destroyed, by_one = 0, remade[row], 0.0, 0.0
        while True:
            if destroyed < whole:
                destroyed = add_edit(shared, places, best[edits % 2], best[1 - edits % 2])
                destroyed = whole if destroyed >= whole * (1 - ROUNDING) else destroyed
            edits, made, by_one = edits + 1, made + creation.free, by_one if edits else destroyed
            left = margin - destroyed - edits * creation.fixed - _gain(creation, made)
            if left <= 0 or edits == solved:
                break
        radii[row] = edits
        if left > 0:
            by_making = creation.fixed + _gain(creation, made + creation.free) - _gain(creation, made)
            radii[row] += max(np.ceil(left / (by_one + by_making)), np.ceil((left - (whole - destroyed)) / by_making))
