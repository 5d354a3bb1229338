"""The error floor of a sample at several budgets, and what it means."""

from __future__ import annotations

from dataclasses import dataclass

from ironsketch.auditing.error_floor import Collisions
from ironsketch.spectral.floor import ErrorFloor

_MOST_PAIRS = 2_000_000
_LEAST_ROWS = 2000


@dataclass(frozen=True)
class FloorCurve:
    floors: dict[float, ErrorFloor]  # by rising budget
    budget: float | None  # the threat's
    unit: str
    rows: int
    attacking: int
    comparable: int  # the rows that agree with one of another class in all that cannot change

    def reading(self) -> str:
        if len(self.floors) == 1 and self.budget is None:
            return (
                f"Identical rows of different classes force {self.floors[0].errors:,} errors in {self.rows:,} rows. "
                "The columns share no unit, so give a threat to see what an attacker adds."
            )
        return " ".join(filter(None, [self._at_budget(), self._onset(), self._caveat()]))

    def _at_budget(self) -> str:
        if self.budget is None:
            return ""
        errors, rate = self.floors[self.budget]
        if not errors:
            return f"At budget {self.budget:g} no errors are forced on {self.rows:,} rows."
        # A small share of all rows can be most of a rare class.
        among = f", as missed attackers or false alarms; {self.attacking:,} rows attack" * (self.attacking < self.rows)
        unattacked = f" With no attack it is {self.floors[0].errors:,}." * (self.floors[0].errors > 0)
        return (
            f"At budget {self.budget:g} any classifier gets at least {errors:,} of {self.rows:,} rows wrong "
            f"({100 * rate:.3g}%){among}.{unattacked}"
        )

    def _onset(self) -> str:
        first = next((budget for budget, floor in self.floors.items() if floor.errors), None)
        if first is None:
            return f"No two classes meet up to budget {max(self.floors):.4g}."
        return f"Classes first meet by budget {first:.4g}." if first else ""

    def _caveat(self) -> str:
        if self.comparable >= self.rows / 2:
            return ""
        return (
            f"That does not show that a model can resist: {self.comparable or 'none'} of the rows agree with one of "
            "another class in every column that cannot change, and no others can meet. Leave out the columns that a "
            "model would not rely on (--ignore), or audit a trained model."
        )


def floor_curve(collisions: Collisions, *, has_threat: bool, has_unit: bool) -> FloorCurve:
    """On as many of the first rows as leave few enough pairs to try. Without a threat or a unit, at budget 0 only."""
    count = len(collisions.codes)
    while count > _LEAST_ROWS and collisions.pair_count(count) > _MOST_PAIRS:
        count = max(count // 2, _LEAST_ROWS)
    budgets = collisions.budgets().tolist() if has_threat or has_unit else [0.0]
    floors, threat = dict(zip(budgets, collisions.floors(budgets, count), strict=True)), collisions.threat
    budget, attacking = float(threat.budget) if has_threat else None, int(collisions.attacks[:count].sum())
    return FloorCurve(floors, budget, threat.unit, count, attacking, len(collisions.comparable(count)))
