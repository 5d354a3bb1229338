"""Threats that bound the size of a change to numeric features.

Positions in `bounds` and `mask` follow the model's columns, so a frame in another order must have its columns named. In
a table, a missing number moves from its filled-in value. A scorecard fills nothing in, so only `L0` can change its
gaps. An ensemble's members each fill in their own value, so only `L0` has a proof for a gap that may change. In sparse
rows the attacker may set absent features too. Under `L1` and `L2`, a scorecard's bound lets the attacker buy part of a
step. Under `L0` with a `step`, a gap may be filled off the grid, so a linear model's certificate is then a bound.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from ironsketch.errors import InputError, UnsupportedError
from ironsketch.features.featurizer import Featurizer
from ironsketch.features.index import build_index, find_slots
from ironsketch.model.linear import MOST_LISTED_WEIGHTS, LinearScore
from ironsketch.rbf.ball import Ball
from ironsketch.threats import moves
from ironsketch.threats.cells import CellRules
from ironsketch.threats.threat import Limits, Threat, whole_budgets
from ironsketch.validation import check_amount


class Region(NamedTuple):
    """The features that may move, in rising order of id, with their bounds."""

    ids: np.ndarray
    lower: np.ndarray
    upper: np.ndarray


@dataclass(frozen=True)
class Norm(Threat):
    """A change of size at most `eps`."""

    eps: float
    _: KW_ONLY
    bounds: Any = None
    mask: Sequence[Any] | None = None
    step: float | None = None
    code: ClassVar[int]
    wording: ClassVar[str]

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "eps", check_amount("eps", self.eps, whole=self.code == moves.L0))
        if self.step is not None:
            check_amount("step, unless None,", self.step, zero=False)
        if isinstance(self.bounds, Mapping):
            object.__setattr__(self, "bounds", {column: _pair(pair) for column, pair in self.bounds.items()})
        elif self.bounds is not None:
            object.__setattr__(self, "bounds", _pair(self.bounds))
        if self.mask is not None:
            listed = self.mask.ravel() if isinstance(self.mask, np.ndarray) else np.array(list(self.mask), object)
            object.__setattr__(self, "mask", tuple(np.asarray(entry).item() for entry in listed))

    @property
    def budget(self) -> float:
        return self.eps

    def with_budget(self, budget: float) -> Self:
        return replace(self, eps=budget)

    @property
    def uses_positions(self) -> bool:
        keys = [*(self.mask or ()), *(self.bounds if isinstance(self.bounds, dict) else ())]
        is_by_column = isinstance(self.bounds, tuple) and any(isinstance(side, tuple) for side in self.bounds)
        return is_by_column or any(isinstance(key, int) for key in keys)

    def describe(self) -> str:
        parts = [self.wording.format(f"{self.eps:g}")]
        if isinstance(self.bounds, tuple) and np.ndim(self.bounds[0]) == np.ndim(self.bounds[1]) == 0:
            parts.append(f"within [{self.bounds[0]:g}, {self.bounds[1]:g}]")
        elif self.bounds is not None:
            parts.append("within each column's bounds")
        if self.step:
            parts.append(f"in steps of {self.step:g}")
        return ", ".join(parts + ["in the chosen features only"] * (self.mask is not None))

    def free_columns(self, features: Featurizer) -> list[str] | None:
        ids = self._masked_ids(features)
        if ids is None:
            return features.numbers if features.types else None
        return list(map(features.feature_name, ids.tolist()))

    @property
    def moves_from_fills(self) -> bool:
        return self.code != moves.L0

    def region(self, score: LinearScore) -> Region:
        """The features that may move, and their bounds."""
        ids = self._masked_ids(score.features)
        count = score.features.number_count
        if ids is None and count is not None and count <= MOST_LISTED_WEIGHTS // 4:
            ids = np.arange(count, dtype=np.uint64)
        elif ids is None:
            if any(score.weights.shared_bound(output) for output in np.eye(score.labels.outputs)):
                raise UnsupportedError(
                    "This sketch gives a weight to every possible id, and the attacker may set absent features, so "
                    "the threat is unbounded. Name the ids that may change with mask (--mask 1-100), or train a "
                    "linear or compact model, which ignores ids that it has not seen."
                )
            ids = np.sort(score.weights.own_ids)
        if count == 0:
            raise UnsupportedError(
                f"{type(self).__name__} changes numbers, and this model reads none. Try Words or Columns."
            )
        return Region(ids, *self._bounds_of(score.features, ids))

    def limits(self, features: Featurizer, ids: np.ndarray, categories: dict[str, tuple[str, ...]]) -> Limits:
        masked, count = self._masked_ids(features), features.number_count
        if count == 0:
            raise UnsupportedError(
                f"{type(self).__name__} changes numbers, and this data has none. Try Words or Columns."
            )
        movable = np.isin(ids, masked) if masked is not None else ids < (2**63 if count is None else count)
        lower, upper, reach = np.full(len(ids), -np.inf), np.full(len(ids), np.inf), np.where(movable, np.inf, 0)
        lower[movable], upper[movable] = self._bounds_of(features, ids[movable])
        if self.code == moves.L0 and self.eps and not np.isfinite((upper - lower)[movable]).all():
            raise UnsupportedError("No linear model resists L0 without bounds, since one feature can take any value.")
        budget = (
            self.eps
            if self.code in (moves.L0, moves.L2)
            else moves.on_grid(self.eps, self.step or 0, moves.GRID_TOLERANCE)
        )
        no_groups = np.full(len(ids), -1), np.zeros(len(ids), bool), np.zeros(0, bool)
        return Limits(self.code, float(budget), 0.0, lower, upper, reach, reach, *no_groups)

    def cell_rules(self, features: Featurizer, ids: np.ndarray) -> CellRules:
        """A gap is at no distance from any number, so only L0 fills it."""
        limits, is_count = self.with_budget(0).limits(features, ids, {}), self.code == moves.L0
        rules = CellRules.frozen(ids, min(self.eps, 1) if is_count else self.eps, int(self.eps) if is_count else 0)
        movable = limits.up > 0
        rules.reaches[:, movable], rules.can_fill[movable] = np.inf if is_count else 1, is_count
        rules.ends[:], rules.steps[:] = (limits.lower, limits.upper), self.step or 0
        return rules

    def _masked_ids(self, features: Featurizer) -> np.ndarray | None:
        if self.mask is None:
            return None
        if self.mask and all(isinstance(entry, bool) for entry in self.mask):
            return np.flatnonzero(_by_column("mask", self.mask, features)).astype(np.uint64)
        ids = np.unique(features.number_ids(self.mask))
        if len(self.mask) > 2 and len(ids) <= 2 and set(self.mask) <= {0, 1}:
            raise InputError("mask repeats the ids 0 and 1. For one flag a column, use True and False.")
        return ids

    def _bounds_of(self, features: Featurizer, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        lower, upper = np.full(len(ids), -np.inf), np.full(len(ids), np.inf)
        if isinstance(self.bounds, dict):
            slots = find_slots(build_index(features.number_ids(list(self.bounds))), ids)
            lower, upper = np.array([(-np.inf, np.inf), *self.bounds.values()])[slots].T.copy()
        elif self.bounds is not None:
            for side, bound in zip((lower, upper), self.bounds, strict=True):
                if np.ndim(bound) and ids.max(initial=0) >= len(_by_column("bounds", bound, features)):
                    raise InputError(f"bounds has {len(bound)} entries, but the features go up to id {ids.max()}.")
                side[:] = _by_column("bounds", bound, features)[ids] if np.ndim(bound) else bound
        return lower, upper


def ball_of(threat: Norm, features: Featurizer, ids: np.ndarray) -> Ball:
    """An L2 or Linf threat in the terms of an RBF score whose columns hold these features."""
    limits = threat.limits(features, ids, {})
    return Ball("l2" if isinstance(threat, L2) else "linf", threat.eps, limits.lower, limits.upper, limits.up > 0)


def _pair(bounds: Any) -> tuple[Any, Any]:
    try:
        lower, upper = bounds
        sides = [np.asarray(end if side is None else side, float) for side, end in ((lower, -np.inf), (upper, np.inf))]
        is_ordered = bool((sides[0].ravel() <= sides[1].ravel()).all())
    except (TypeError, ValueError):
        is_ordered = False
    if not is_ordered:
        raise InputError("bounds must be (lower, upper) with lower <= upper, each a number or one number a column.")
    low, high = (tuple(side.ravel().tolist()) if side.ndim else float(side) for side in sides)
    return low, high


def _by_column(name: str, entries: Sequence[Any], features: Featurizer) -> np.ndarray:
    """One entry for each numeric feature. For a table, entries for all its columns will do."""
    count = features.number_count
    if 0 < len(entries) == len(features.types):
        return np.array(entries)[[kind != "string" for kind in features.types.values()]]
    if count is not None and len(entries) != count:
        raise InputError(f"{name} has {len(entries)} entries, but the model has {count} numeric features.")
    return np.array(entries)


class Linf(Norm):
    """Every feature may move by up to `eps`.

    Args:
        eps: the budget, in the units of the input.
        bounds: `(lower, upper)`, each a number, None or one number a column; or `{column: (lower, upper)}`.
        mask: the features that may change, as one boolean a column or as a list of names or ids. None for all.
        step: features move by whole multiples of this.
        attackers: the labels that attack. None for all.

    Examples:
        >>> certify(model, X, y, Linf(0.9, attackers=["spam"])).accuracy
        0.5
    """

    code, unit, wording = moves.LINF, "largest change to any feature", "change each numeric feature by up to {}"


class L2(Norm):
    """The row may move a Euclidean distance of up to `eps`.

    Args:
        eps: the budget, in the units of the input.
        bounds: `(lower, upper)`, each a number, None or one number a column; or `{column: (lower, upper)}`.
        mask: the features that may change, as one boolean a column or as a list of names or ids. None for all.
        step: features move by whole multiples of this.
        attackers: the labels that attack. None for all.

    Examples:
        >>> certify(model, X, y, L2(0.1)).accuracy
        1.0
    """

    code, unit, wording = moves.L2, "Euclidean distance moved", "move a row a Euclidean distance of up to {}"


class L1(Norm):
    """The sizes of the changes may add up to `eps`.

    Args:
        eps: the budget, in the units of the input.
        bounds: `(lower, upper)`, each a number, None or one number a column; or `{column: (lower, upper)}`.
        mask: the features that may change, as one boolean a column or as a list of names or ids. None for all.
        step: features move by whole multiples of this.
        attackers: the labels that attack. None for all.

    Examples:
        >>> certify(model, X, y, L1(0.1)).accuracy
        1.0
    """

    code, unit, wording = moves.L1, "sum of the changes", "make changes that add up to {}"


class L0(Norm):
    """Up to `eps` features may take any value within the bounds.

    Args:
        eps: how many features may change.
        bounds: `(lower, upper)`, each a number, None or one number a column; or `{column: (lower, upper)}`.
        mask: the features that may change, as one boolean a column or as a list of names or ids. None for all.
        step: features move by whole multiples of this.
        attackers: the labels that attack. None for all.

    Examples:
        >>> certify(model, X, y, L0(1, bounds=(0, 1))).accuracy
        0.0
    """

    code, unit, wording = moves.L0, "features changed", "set any {} numeric features to any value"

    def budgets(self, steps: int = 8) -> np.ndarray:
        return whole_budgets(self.eps, steps)
