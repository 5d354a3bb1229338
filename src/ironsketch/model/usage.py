"""How much features vary over the training rows. A weight says little without that, since it depends on the units."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from ironsketch.features.index import build_index, find_slots
from ironsketch.features.matrices import id_counts, row_count
from ironsketch.readers.rows import DenseRows, Rows

_MOST_SPARSE = 4096  # the commonest ids of sparse rows are kept
_LARGEST = float(np.finfo(np.float32).max)


@dataclass(frozen=True, eq=False)
class Usage:
    """Means and standard deviations over a sample of the rows. A feature that is not listed counts as always 0."""

    rows: int = 0  # 0 if nothing is known
    ids: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint8))
    means: np.ndarray = field(default_factory=lambda: np.zeros(0, np.float32))
    spreads: np.ndarray = field(default_factory=lambda: np.zeros(0, np.float32))
    step_rows: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint16))  # on each step of a scorecard

    @property
    def nbytes(self) -> int:
        return self.ids.nbytes + self.means.nbytes + self.spreads.nbytes + self.step_rows.nbytes

    def of_ids(self, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The means and standard deviations of any ids."""
        slots = find_slots(build_index(self.ids.astype(np.uint64)), ids.astype(np.uint64))
        return np.append([0.0], self.means)[slots], np.append([0.0], self.spreads)[slots]

    def only(self, kept: np.ndarray) -> Usage:
        return replace(self, ids=self.ids[kept], means=self.means[kept], spreads=self.spreads[kept])

    def plus(self, other: Usage) -> Usage:
        """Over the rows of both."""
        if not self.rows or not other.rows:
            return self if self.rows else other
        ids, share = np.union1d(self.ids, other.ids), self.rows / (self.rows + other.rows)
        (mean, spread), (other_mean, other_spread) = self.of_ids(ids), other.of_ids(ids)
        between = share * (1 - share) * (mean - other_mean) ** 2
        variances = share * spread**2 + (1 - share) * other_spread**2 + between
        return _packed(self.rows + other.rows, ids, share * mean + (1 - share) * other_mean, variances)


def usage_of(rows: Rows) -> Usage:
    count, values = row_count(rows), np.clip(rows.values, -_LARGEST, _LARGEST, dtype=np.float64)
    if isinstance(rows, DenseRows):
        return _packed(count, np.arange(values.shape[1]), values.mean(axis=0), values.var(axis=0))
    ids, counts = id_counts(rows.ids)
    ids = np.sort(ids[np.argsort(-counts, kind="stable")[:_MOST_SPARSE]]).astype(np.uint64)
    slots = find_slots(build_index(ids), rows.ids)
    means, squares = (np.bincount(slots, terms, len(ids) + 1)[1:] / count for terms in (values, values**2))
    return _packed(count, ids, means, np.maximum(squares - means**2, 0))


def _packed(rows: int, ids: np.ndarray, means: np.ndarray, variances: np.ndarray) -> Usage:
    ids = ids.astype(np.min_scalar_type(ids.max(initial=0)))
    spreads = np.minimum(np.sqrt(variances), _LARGEST)
    usage = Usage(rows, ids, np.clip(means, -_LARGEST, _LARGEST).astype(np.float32), spreads.astype(np.float32))
    return usage.only((means != 0) | (variances != 0))
