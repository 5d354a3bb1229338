"""How the rows of a table become points between which a distance means something.

- A number: itself over the column's spread: the root mean square distance from the median, with the largest hundredth
  cut down.
- A category: a column of 0s and 1s, for the 512 most frequent that occur twice. Any other is equally far from all of
  those.
- A gap: the column's median. An array may hold NaN if the training array did.

Under `scale_columns="auto"`, numbers are scaled if there are categories, or if one column's range is eight times that
of another that often varies. Pixels are left as they are. So are all columns if you give a `threshold` or a gamma,
since those are distances. The classes of a table tend to overlap, so scaled models average over more neighbours. Text
is refused.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from ironsketch.errors import InputError
from ironsketch.features.featurizer import Featurizer
from ironsketch.features.index import select_features
from ironsketch.features.matrices import id_counts, to_dense, to_sparse
from ironsketch.readers.rows import Rows

_MOST_CATEGORIES = 512  # over all columns
_SAMPLE_CELLS = 2**20
_LEAST_SAMPLE_ROWS = 512
_UNLIKE = 8.0  # columns whose ranges differ this many times over are scaled


@dataclass(frozen=True, eq=False)
class Space:
    """The columns of a point are a row's numbers, and then a 0 or 1 for each of some categories.

    Attributes:
        categories: the ids of those categories, rising. Any other is equally far from all of them.
        factors: what each column is multiplied by before distances are taken. Empty to take them as they are.
        fills: by number, the value of a gap that the featurizer keeps. Empty if it keeps none.
    """

    categories: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint64))
    factors: np.ndarray = field(default_factory=lambda: np.zeros(0, np.float32))
    fills: np.ndarray = field(default_factory=lambda: np.zeros(0))

    @property
    def nbytes(self) -> int:
        return self.categories.nbytes + self.factors.nbytes + self.fills.nbytes

    @property
    def is_scaled(self) -> bool:
        return len(self.factors) > 0

    def check(self, width: int) -> None:
        if not (
            self.factors.shape in {(0,), (width,)}
            and self.fills.shape in {(0,), (width - self.categories.size,)}
            and (np.isfinite(self.factors) & (self.factors > 0)).all()
        ):
            raise InputError("The scales and fills of the columns do not fit the centres.")

    def ids(self, features: Featurizer) -> np.ndarray:
        """The feature that each column holds."""
        return np.r_[np.arange(features.number_count or 0, dtype=np.uint64), self.categories.astype(np.uint64)]

    def columns(self, rows: Rows, features: Featurizer) -> np.ndarray:
        """Encoded rows as a dense matrix with no gaps, still in the units of the input."""
        ids = self.ids(features)
        X = to_dense(select_features(rows, ids) if features.categories else rows, len(ids))
        return np.where(np.isnan(X), np.r_[self.fills, np.zeros(len(self.categories))], X) if len(self.fills) else X

    def scaled(self, X: np.ndarray) -> np.ndarray:
        """Columns in the units that distances are taken in."""
        return X * self.factors.astype(np.float64) if self.is_scaled else X


def common_categories(rows: Rows, features: Featurizer) -> np.ndarray:
    """The ids of the most frequent categories. One that a single row holds brings no two rows together."""
    if not features.categories:
        return np.zeros(0, np.uint64)
    ids, counts = id_counts(to_sparse(rows).ids)
    ids, counts = (part[ids >= len(features.numbers)] for part in (ids, counts))
    kept = np.argsort(-counts, kind="stable")[: np.clip(np.count_nonzero(counts > 1), 1, _MOST_CATEGORIES)]
    return np.sort(ids[kept]).astype(np.uint64)


def with_fills(space: Space, numbers: np.ndarray) -> Space:
    """The space with each column's median for its gaps."""
    return replace(space, fills=np.ma.median(np.ma.masked_invalid(numbers), axis=0).filled(0).astype(np.float64))


def with_factors(space: Space, X: np.ndarray, *, always: bool) -> Space:
    """The space in which each number has a spread of 1, if they are unlike one another or stand beside categories."""
    numbers = X[:, : X.shape[1] - len(space.categories)]
    sample = numbers[:: -(-len(X) // max(_SAMPLE_CELLS // X.shape[1], _LEAST_SAMPLE_ROWS))]
    ordered = np.sort(np.ascontiguousarray(sample.T), axis=1).astype(np.float64)
    departures = np.abs(ordered - ordered[:, len(sample) // 2, None])
    moved = np.count_nonzero(departures, axis=1)
    if not (always or len(space.categories) or _are_unlike(ordered, moved)):
        return space
    spreads = _spreads(np.sort(departures, axis=1), moved)
    # A column that varies too seldom to show in the sample is measured by its range.
    spreads = np.where(moved > 0, spreads, numbers.max(axis=0).astype(np.float64) - numbers.min(axis=0))
    factors = 1 / np.clip(np.where(spreads > 0, spreads, 1), 1e-37, 1e37)
    return replace(space, factors=np.r_[factors, np.ones(len(space.categories))].astype(np.float32))


def _are_unlike(ordered: np.ndarray, moved: np.ndarray) -> bool:
    """A column that seldom varies, as at an image's rim, may not have shown its range, so it is not called narrow."""
    ranges, varies = ordered[:, -1] - ordered[:, 0], moved >= max(ordered.shape[1] / 20, 10)
    widest = (ordered[:, -2] - ordered[:, 1]).max() if varies.any() else 0.0  # one wild cell decides nothing
    return bool(widest > _UNLIKE * ranges[varies].min(initial=np.inf))


def _spreads(departures: np.ndarray, moved: np.ndarray) -> np.ndarray:
    """The root mean square of each column's rising departures from its median, with the largest hundredth cut down."""
    caps = departures[np.arange(len(departures)), departures.shape[1] - 1 - np.where(moved > 2, 1 + moved // 100, 0)]
    shares = np.minimum(departures / np.where(caps > 0, caps, 1)[:, None], 1)
    return caps * np.sqrt(np.mean(shares**2, axis=1))
