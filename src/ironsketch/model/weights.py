"""Weights looked up by feature id."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Protocol, Self, runtime_checkable

import numpy as np

from ironsketch.features.index import KeyIndex, build_index, find_slots
from ironsketch.sgd.sketch import Sketch


class Weights(Protocol):
    @property
    def intercept(self) -> np.ndarray:
        """By output."""

    @property
    def own_ids(self) -> np.ndarray:
        """The ids that have a weight of their own."""

    @property
    def holds_ids(self) -> bool:
        """Whether any id can have a weight of its own."""

    @property
    def sketch(self) -> Sketch | None:
        """Where the other ids share their weights, if they do."""

    @property
    def shared_rarity(self) -> float:
        """About one id in this many attains `shared_bound`."""

    def weights(self, ids: np.ndarray) -> np.ndarray:
        """Float64 weights in the input's units, by output and id."""

    def shared_bound(self, mixture: np.ndarray) -> float:
        """A bound on `|mixture @ weights|` for any other word or category; 0 if those weigh nothing."""


@runtime_checkable
class Shiftable(Protocol):
    """A predictor whose threshold can be moved."""

    @property
    def intercept(self) -> np.ndarray:
        """By output."""

    def shifted(self, change: np.ndarray) -> Self:
        """A copy with `change` added to the intercept, as nearly as it can be stored."""


class _Unshared:
    """Ids without a weight of their own weigh nothing."""

    sketch, shared_rarity, holds_ids = None, 1.0, True

    def shared_bound(self, mixture: np.ndarray) -> float:
        return 0.0


@dataclass(frozen=True, eq=False)
class Listed(_Unshared):
    own_ids: np.ndarray
    values: np.ndarray
    intercept: np.ndarray

    @cached_property
    def _table(self) -> tuple[KeyIndex, np.ndarray]:
        return build_index(self.own_ids), np.pad(self.values.astype(np.float64), ((0, 0), (1, 0)))

    def weights(self, ids: np.ndarray) -> np.ndarray:
        index, padded = self._table
        return np.take(padded, find_slots(index, ids), axis=1)


def untied(bias: np.ndarray) -> np.ndarray:
    """A nearby bias with which whole-numbered sums never tie."""
    if len(bias) == 1:
        return np.floor(bias) + 0.5
    fractions = np.arange(len(bias)) / 2 ** len(bias).bit_length()  # they fall with the class, to break ties as argmax
    return np.round(bias + fractions) - fractions


def key_bytes(largest_id: int) -> int:
    return max(1, -(-largest_id.bit_length() // 8))


@dataclass(frozen=True, eq=False)
class Quantised(_Unshared):
    """A compact model, which scores `scale * (sum of levels * 2**shifts * x, plus bias)`."""

    keys: np.ndarray  # sorted ids; empty when the features are simply 0, 1, 2, ...
    levels: np.ndarray  # int8, by output and feature
    shifts: np.ndarray  # uint8 by feature, for columns of unlike scales; else empty
    bias: np.ndarray  # float32, by output
    scale: float  # a float32; it sets the size of the scores and never the class
    learns_on: ClassVar[bool] = False

    @property
    def nbytes(self) -> int:
        keys = len(self.keys) * key_bytes(int(self.keys.max(initial=0)))
        return keys + self.levels.nbytes + self.shifts.nbytes + self.bias.nbytes + 4

    @property
    def own_ids(self) -> np.ndarray:
        return self.keys if len(self.keys) else np.arange(self.levels.shape[1], dtype=np.uint64)

    @property
    def intercept(self) -> np.ndarray:
        return self.bias.astype(np.float64) * self.scale

    def is_consistent(self, outputs: int, width: int | None) -> bool:
        return self.levels.shape == (outputs, len(self.own_ids)) and self.bias.shape == (outputs,)

    def facts(self, settings: dict[str, Any]) -> dict[str, Any]:
        return {"exact_weights": len(self.own_ids)}

    def shifted(self, change: np.ndarray) -> Self:
        bias = self.bias + change / self.scale
        avoids_ties = np.array_equal(self.bias, untied(self.bias))
        return replace(self, bias=(untied(bias) if avoids_ties else bias).astype(np.float32))

    @cached_property
    def _listed(self) -> Listed:
        steps = np.ldexp(self.scale, self.shifts.astype(np.int32)) if len(self.shifts) else self.scale
        return Listed(self.own_ids, self.levels.astype(np.float64) * steps, self.intercept)

    def weights(self, ids: np.ndarray) -> np.ndarray:
        return self._listed.weights(ids)
