"""What no classifier can do on a set of rows."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np

from ironsketch.auditing.meetings import Column, Numbers, States, later_rivals, meeting_pairs
from ironsketch.errors import UnsupportedError
from ironsketch.features.fitting import fit_featurizer
from ironsketch.features.inputs import Inputs, check_inputs, input_count
from ironsketch.features.labelled import check_label_count, given_labels
from ironsketch.features.labels import Labels
from ironsketch.model.names import Names
from ironsketch.readers.rows import DenseRows
from ironsketch.spectral.distances import distances_among
from ironsketch.spectral.floor import ErrorFloor, error_floor_curve, matched_errors
from ironsketch.threats.columns.threat import Columns
from ironsketch.threats.norms.solver import Region, check_inside
from ironsketch.threats.norms.threat import L1, L2, Linf
from ironsketch.threats.threat import Threat
from ironsketch.training.points import numbers_of

_SCALE_ROWS = 400


class Collisions(ABC):
    """Labelled rows under a threat. Two collide if their classes differ and the threat can make them identical.

    Attributes:
        groups: by row, equal for rows that agree in all that the threat cannot change.
    """

    groups: np.ndarray
    metric = "l2"  # to draw a graph of the rows in
    is_a_distance = False  # the budget is one, in that metric

    def __init__(self, inputs: Inputs, labels: Labels, codes: np.ndarray, threat: Any) -> None:
        self.inputs, self.codes, self.threat = inputs, codes, threat
        self.features = features = fit_featurizer(inputs).with_gaps_kept()
        self.numbers, self.attacks = numbers_of(inputs, features), threat.attacking(labels)[codes]
        table = features.table(inputs) if features.strings else {}
        self.strings = {name: features.category(name).cell_ids(table[name]) for name in features.categories}
        for name in features.texts:
            self.strings[name] = np.asarray(table[name].fill_null("").combine_chunks().dictionary_encode().indices)

    @abstractmethod
    def budgets(self) -> np.ndarray:
        """Rising sizes of the threat that suit a curve, its own among them."""

    @abstractmethod
    def _errors(self, rows: np.ndarray, budgets: Sequence[float] | np.ndarray) -> Iterable[int]: ...

    def floors(self, budgets: Sequence[float] | np.ndarray, count: int | None = None) -> list[ErrorFloor]:
        """The floor of the first `count` rows, or of all, at each budget."""
        rows, total = self.comparable(count), len(self.codes[:count])
        errors = self._errors(rows, budgets) if len(rows) else [0] * len(budgets)
        return [ErrorFloor(each, each / total) for each in errors]

    def comparable(self, count: int | None = None) -> np.ndarray:
        """Those of the first rows that share their group with a row of another class. No others can collide."""
        groups, codes = self.groups[:count], self.codes[:count]
        some_code = np.zeros(groups.max() + 1, codes.dtype)
        some_code[groups] = codes
        return np.flatnonzero(np.isin(groups, groups[codes != some_code[groups]]))

    def pair_count(self, count: int) -> int:
        """How many pairs of the first rows must be tried."""
        return int(later_rivals(self.groups[:count], self.codes[:count])[2].sum())

    def _grouped(self, free_ids: np.ndarray, free_strings: Collection[str], *more: np.ndarray) -> np.ndarray:
        frozen = np.delete(self.numbers, free_ids.astype(np.int64), axis=1)
        strings = (ids for name, ids in self.strings.items() if name not in free_strings)
        parts = [
            np.where(np.isnan(frozen), np.inf, frozen),
            *(np.unique(ids, return_inverse=True)[1] for ids in strings),
        ]
        keys = np.column_stack([np.zeros(len(frozen)), *parts, *more]) + 0.0  # the sum turns -0 into 0
        return np.unique(np.ascontiguousarray(keys).view(f"V{keys[0].nbytes}").ravel(), return_inverse=True)[1]


class NormCollisions(Collisions):
    """Two attacking rows meet halfway. One must go all the way to a row that does not attack. Gaps stay gaps."""

    is_a_distance = True

    def __init__(self, inputs: Inputs, labels: Labels, codes: np.ndarray, threat: Linf | L2 | L1) -> None:
        super().__init__(inputs, labels, codes, threat)
        if threat.step:
            raise UnsupportedError("The midpoint of two rows may be off the grid. Leave out step, or use Columns.")
        self.metric, ids = type(threat).__name__.lower(), np.arange(self.numbers.shape[1], dtype=np.uint64)
        limits = threat.limits(self.features, ids, {})
        region = Region(*(part[limits.up > 0] for part in (ids, limits.lower, limits.upper)))
        movable = self.numbers if len(region.ids) == len(ids) else self.numbers[:, region.ids]
        gaps = np.isnan(movable)
        movable = np.where(gaps, np.clip(0, region.lower, region.upper), movable) if gaps.any() else movable
        check_inside(region, DenseRows(movable), self.features)
        self.movable = movable if len(region.ids) else np.zeros((len(codes), 1))
        self.groups = self._grouped(region.ids, (), gaps[:, gaps.any(axis=0)])

    def budgets(self) -> np.ndarray:
        far = np.quantile(distances_among(self.movable[:_SCALE_ROWS], self.metric), 0.75)
        return np.union1d(np.linspace(0, far / 2 or 1.0, 25), [self.threat.budget])

    def _errors(self, rows: np.ndarray, budgets: Sequence[float] | np.ndarray) -> Iterable[int]:
        X, codes, attacks = self.movable[rows], self.codes[rows], self.attacks[rows]
        curve = error_floor_curve(X, codes, self.metric, budgets, groups=self.groups[rows], attacks=attacks)
        return (floor.errors for floor in curve)


class RuleCollisions(Collisions):
    """Two rows meet if they can in every column, and neither changes more columns than it may."""

    def __init__(self, inputs: Inputs, labels: Labels, codes: np.ndarray, threat: Columns) -> None:
        super().__init__(inputs, labels, codes, threat)
        features, in_use = self.features, np.concatenate([np.zeros(0, np.uint64), *self._category_ids()])
        self.swaps = threat.swaps(features, Names().with_rows(features, inputs), in_use)
        self.dummies = threat.dummies(features)
        free = np.concatenate([threat.cell_rules(features).ids, *(group.ids for group in self.dummies)])
        self.groups = self._grouped(free, [swaps.column for swaps in self.swaps])

    def budgets(self) -> np.ndarray:
        return self.threat.budgets()

    def _category_ids(self) -> list[np.ndarray]:
        return [self.strings[name] for name in self.features.categories]

    def _errors(self, rows: np.ndarray, budgets: Sequence[float] | np.ndarray) -> Iterable[int]:
        for budget in budgets:
            columns = self._columns(rows, float(budget))
            changes = self.attacks[rows] * (self.threat.at_most or len(columns))
            yield matched_errors(meeting_pairs(columns, changes, self.groups[rows], self.codes[rows]), len(rows))

    def _columns(self, rows: np.ndarray, budget: float) -> list[Column]:
        numbers, jumps = self.numbers[rows].astype(np.float64), budget >= 1
        rules = self.threat.with_budget(budget).cell_rules(self.features)
        columns: list[Column] = [Numbers(numbers[:, key], rules.of(np.array([key]))) for key in rules.ids]
        for name, choices in self.swaps:
            targets = {source: ids for source, (_, ids) in choices.items()}
            columns.append(States(self.strings[name][rows], targets if jumps else {}))
        for group in self.dummies:
            columns.append(States(group.states(numbers[:, group.ids]), group.choices if jumps else {}))
        return columns


_COLLISIONS: dict[type[Threat], Any] = {**dict.fromkeys((Linf, L2, L1), NormCollisions), Columns: RuleCollisions}


def collisions_of(inputs: Inputs, labels: Labels, codes: np.ndarray, threat: Threat) -> Collisions:
    if type(threat) not in _COLLISIONS:
        raise UnsupportedError(f"This needs a Linf, L2, L1 or Columns threat, not {type(threat).__name__}.")
    return _COLLISIONS[type(threat)](inputs, labels, codes, threat)


def error_floor(X: Any, y: Any, threat: Threat) -> ErrorFloor:
    """The errors that the threat forces on these rows whatever the classifier, as `.errors` and `.rate`.

    Two rows of different classes that can be made identical cannot both be right; this matches such pairs. Rows that
    differ in a column that the threat cannot change never meet, so leave out the columns that no model would read.

    Two rows that agree in every frozen column can meet under:

    - `Linf`, `L2`, `L1`, with no `step`: they are within 2 eps, or within eps if only one attacks.
    - `Columns`: in every other column some value is open to both, and neither changes more than `at_most` columns.

    Also:

    - A gap is a value of its own, which only a rule can fill or make. Spellings that our models take for one category
      are one.
    - With more than two classes it uses the fractional matching number, a valid but looser bound. Beyond four million
      colliding pairs it keeps only some of each row's, which can only lower the count.

    Args:
        X: the rows, of numbers, categories and gaps.
        y: their true labels.
        threat: an `L1`, `L2` or `Linf` threat with no `step`, or `Columns`.

    Examples:
        >>> error_floor(X, y, Linf(0.6)).rate
        0.5
    """
    values, codes = given_labels(y)
    inputs = check_inputs(X, gaps=True)
    check_label_count(input_count(inputs), codes)
    if len(values) < 2:
        return ErrorFloor(0, 0.0)
    return collisions_of(inputs, Labels.of_values(np.array(values)), codes, threat).floors([threat.budget])[0]
