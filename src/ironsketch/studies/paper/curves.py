"""The results of the paper's grid as curves."""

from collections.abc import Sequence
from typing import Any

import numpy as np


class Curves:
    """Accuracy over delta, for each size and adversary, averaged over depths."""

    def __init__(self, results: Sequence[Any]) -> None:
        self.deltas = np.unique([result.delta for result in results])
        self.sizes = sorted({result.size for result in results if result.depth})
        self._found: dict[tuple[int | None, str], list[float]] = {}
        for result in results:
            size = result.size if result.depth else None
            self._found.setdefault((size, result.adversary), []).append(result.accuracy)

    def has(self, adversary: str) -> bool:
        return (None, adversary) in self._found

    def of(self, size: int | None, adversary: str) -> np.ndarray:
        """Size None is the uncompressed learner."""
        return np.reshape(self._found[size, adversary], (-1, len(self.deltas))).mean(axis=0)

    def at(self, adversary: str, place: int) -> np.ndarray:
        """One accuracy for each size of sketch."""
        return np.array([self.of(size, adversary)[place] for size in self.sizes])

    def nearest(self, delta: float) -> int:
        return 1 + int(np.abs(self.deltas[1:] - delta).argmin())
