"""The RBF score that spectral and prototype classifiers share."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from ironsketch.blas import map_tiles, one_blas_thread
from ironsketch.errors import InputError
from ironsketch.rbf.checks import checked_rows
from ironsketch.rbf.space import Space

_BLOCK_CELLS = 2**22
_TILE_ROWS = 256


def row_blocks(n_rows: int, cells_a_row: int) -> Iterator[slice]:
    """Cut rows into blocks whose work arrays take tens of megabytes, yet keep matrix products efficient."""
    block = max(_BLOCK_CELLS // max(cells_a_row, 1), 64)
    return (slice(start, min(start + block, n_rows)) for start in range(0, n_rows, block))


def squared_norms(rows: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", rows, rows)


class ScaledCentres:
    """The centres in float64 coordinates in which they have mean 0 and gamma is 1.

    Centring keeps a large offset in the data from swamping the products.
    """

    def __init__(self, centres: np.ndarray, gamma: float, factors: np.ndarray | float = 1.0) -> None:
        """Take over `centres`, a float64 array, and change it in place. Rows meet them once multiplied by `factors`."""
        middle = centres.mean(axis=0)
        centres -= middle
        centres *= np.sqrt(gamma)
        self.origin = middle / factors
        self.zooms = np.full(len(middle), np.sqrt(gamma)) * factors
        self.centres = centres
        self.norms = squared_norms(centres)

    def blocks(self, n_rows: int) -> Iterator[slice]:
        return row_blocks(n_rows, max(self.centres.shape))

    def place(self, X: np.ndarray) -> np.ndarray:
        return (X - self.origin) * self.zooms

    def log_weights(self, X: np.ndarray) -> np.ndarray:
        """The log of each centre's weight, shifted so that each row's largest is 0."""
        logs = (2 * self.place(X)) @ self.centres.T
        logs -= self.norms
        logs -= logs.max(axis=1, keepdims=True)
        return logs

    def average(self, X: np.ndarray, values: np.ndarray) -> np.ndarray:
        """For each row, the mean of the centres' `values` under its weights."""
        return self._by_tile(lambda rows: weighted_means(self.log_weights(rows), values), X)

    def largest_average(self, X: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The place of each row's largest `average`. Float32 settles the rows whose lead exceeds its rounding."""
        shares = values / (np.abs(values).max() or 1.0)
        with np.errstate(over="ignore"):
            centres, norms, shares = (part.astype(np.float32) for part in (self.centres, self.norms, shares))
        (count, width), longest, zooms = centres.shape, np.sqrt(self.norms.max()), 2 * self.zooms

        @np.errstate(all="ignore")  # a row that overflows is not clear
        def settle(rows: np.ndarray) -> np.ndarray:
            doubled = np.multiply(rows - self.origin, zooms, out=np.empty(rows.shape, np.float32))
            logs = doubled @ centres.T
            logs -= norms
            logs -= logs.max(axis=1, keepdims=True)
            means = weighted_means(logs, shares)
            # A sum of k terms errs by at most k roundings of their total size. If each log errs by e, a mean of values
            # within 1 errs by at most expm1(2 e), and by the rounding of its own two sums.
            slip = _rounding(width + 8) * np.sqrt(squared_norms(doubled)) * longest + _rounding(8) * (longest**2 + 1)
            error = np.expm1(2 * slip) + _rounding(2 * count + 8)
            rivals = means >= (means.max(axis=1) - 2 * error)[:, None]
            return np.where((rivals.sum(axis=1) == 1) & (error < 1), means.argmax(axis=1), -1)

        with one_blas_thread():
            places = self._by_tile(settle, X)
            places[places < 0] = self.average(X[places < 0], values).argmax(axis=1)
        return places

    def _by_tile(self, function: Callable[[np.ndarray], np.ndarray], X: np.ndarray) -> np.ndarray:
        tiles = [X[block] for block in row_blocks(len(X), max(*self.centres.shape, _BLOCK_CELLS // _TILE_ROWS))]
        return np.concatenate(list(map_tiles(function, tiles))) if len(tiles) > 1 else function(X)


def _rounding(steps: int) -> float:
    """Bounds the relative error of so many float32 operations."""
    return float(np.expm1(steps * 2.0**-24))


def weighted_means(logs: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Average `values` under the weights `exp(logs)`, where each row's largest log is 0. Overwrites `logs`."""
    # Denormal weights would slow the product tenfold, and are far below its rounding error.
    weights = np.exp(np.maximum(logs, -600 if logs.dtype == np.float64 else -50, out=logs), out=logs)
    return weights @ values / weights.sum(axis=1, keepdims=True)


@dataclass(frozen=True, eq=False)
class RBFModel:
    """Scores class c by the mean of `A[i, c]` over centres i, weighted by `exp(-gamma * |x - centre i|^2)`.

    Attributes:
        centres: (m, d) as stored. Centre i lies at `offset + scale * centres[i]`.
        coefficients: the (m, C) matrix A; or, with `classes`, the (m,) positive entries of a one-hot A.
        classes: empty, or the (m,) class code of each centre.
        offset: one number, or one a column.
        space: how a row becomes the point x. Centres are stored in its scaled units.
    """

    centres: np.ndarray
    coefficients: np.ndarray
    gamma: float
    n_classes: int
    classes: np.ndarray = field(default_factory=lambda: np.empty(0, np.uint8))
    scale: float = 1.0
    offset: np.ndarray = field(default_factory=lambda: np.zeros(1))
    space: Space = field(default_factory=Space)
    learns_on: ClassVar[bool] = False

    def __post_init__(self) -> None:
        count = len(checked_rows(self.centres))
        if self.one_hot:
            fits = self.classes.shape == self.coefficients.shape == (count,) and self.classes.dtype.kind in "iu"
            fits = fits and 0 <= self.classes.min() <= self.classes.max() < self.n_classes
            fits = fits and self.coefficients.min() > 0
        else:
            fits = count > 0 and self.coefficients.shape == (count, self.n_classes)
        if not fits or self.offset.shape not in {(1,), (self.width,)}:
            raise InputError("The RBF model's centres, coefficients, classes and offset do not fit together.")
        self.space.check(self.width)
        numbers = (self.coefficients, self.offset, self.scale, self.gamma)
        if not (all(np.isfinite(part).all() for part in numbers) and self.gamma > 0):
            raise InputError("An RBF model needs finite numbers and a positive gamma.")

    @property
    def one_hot(self) -> bool:
        return self.classes.size > 0

    @property
    def width(self) -> int:
        return self.centres.shape[1]

    @property
    def nbytes(self) -> int:
        """The size of every number needed to predict, the three scalars included."""
        parts = self.centres, self.coefficients, self.classes, self.offset, self.space
        return sum(part.nbytes for part in parts) + 3 * 8

    def is_consistent(self, outputs: int, width: int | None) -> bool:
        return width is None if len(self.space.categories) else self.width == width

    def facts(self, settings: dict[str, Any]) -> dict[str, Any]:
        return {}

    def positions(self) -> np.ndarray:
        """The centres in the scaled units of the space, as a new float64 array."""
        positions = self.centres.astype(np.float64, order="C")
        positions *= self.scale
        positions += self.offset
        return positions

    def votes(self) -> np.ndarray:
        """The (m, C) matrix A in float64."""
        if not self.one_hot:
            return self.coefficients.astype(np.float64)
        votes = np.zeros((len(self.centres), self.n_classes))
        votes[np.arange(len(votes)), self.classes] = self.coefficients
        return votes

    def scaled_centres(self) -> ScaledCentres:
        return ScaledCentres(self.positions(), self.gamma, self.space.scaled(np.ones(self.width)))

    def scores(self, X: np.ndarray) -> np.ndarray:
        """Return (n, C) float64 scores for the space's unscaled columns. The largest is the prediction."""
        return self.scaled_centres().average(checked_rows(X, self.width), self.votes())

    def predict(self, X: np.ndarray) -> np.ndarray:
        """The class of each row's largest score, in about half the time of `scores`."""
        return self.scaled_centres().largest_average(checked_rows(X, self.width), self.votes())
