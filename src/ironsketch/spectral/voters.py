"""A vote of the labelled rows that are nearest in spectral features. No label has a say in who votes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ironsketch.blas import map_tiles
from ironsketch.rbf.model import RBFModel, row_blocks

# Features are whole numbers up to this, so their products are exact, and a row has the same voters in any batch.
_GRID = 2**20


def voting_features(features: np.ndarray, eigenvalues: np.ndarray) -> np.ndarray:
    """Each row's direction, in which the smoothest features count most."""
    middle = max(float(eigenvalues[(len(eigenvalues) - 1) // 2]), 1e-9)
    return _directions(features * np.exp(-eigenvalues / middle))


def _directions(features: np.ndarray) -> np.ndarray:
    return np.rint(_GRID * features / np.linalg.norm(features, axis=1, keepdims=True).clip(1e-300))


@dataclass(frozen=True, eq=False)
class Voters:
    extension: RBFModel  # gives any row its features. Its first centres are the labelled rows
    codes: np.ndarray  # their classes
    count: int  # how many of them vote on a row
    learns_on: ClassVar[bool] = False

    @property
    def nbytes(self) -> int:
        return self.extension.nbytes + self.codes.nbytes + 8

    def is_consistent(self, outputs: int, width: int | None) -> bool:
        are_classes = self.codes.dtype.kind == "u" and self.codes.max(initial=0) < max(outputs, 2)
        are_rows = 0 < self.count <= len(self.codes) <= len(self.extension.centres) and not self.extension.one_hot
        return bool(are_classes and are_rows and self.extension.is_consistent(outputs, width))

    def facts(self, settings: dict[str, Any]) -> dict[str, Any]:
        return {"voters": self.count}

    def directions(self, X: np.ndarray) -> np.ndarray:
        return _directions(self.extension.scores(X))

    def nearest(self, directions: np.ndarray) -> np.ndarray:
        """By row and voter, the labelled rows at the least angle."""
        labelled = self.extension.coefficients[: len(self.codes)].astype(np.float64)

        def of_block(block: slice) -> np.ndarray:
            return np.array([_largest(cosines, self.count) for cosines in directions[block] @ labelled.T], np.int32)

        blocks = list(row_blocks(len(directions), len(labelled)))
        return np.concatenate([np.empty((0, self.count), np.int32), *map_tiles(of_block, blocks)])


def _largest(values: np.ndarray, count: int) -> np.ndarray:
    """Ties are taken at even steps, since the rows may be sorted by label."""
    least = np.partition(values, -count)[-count]
    if len(reaching := np.flatnonzero(values >= least)) == count:
        return reaching
    above, tied = reaching[values[reaching] > least], reaching[values[reaching] == least]
    return np.r_[above, tied[np.arange(count - len(above)) * len(tied) // (count - len(above))]]
