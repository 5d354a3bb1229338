"""A model's numbers, laid out as the C code reads them."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from functools import singledispatch

import numpy as np

from ironsketch.features.featurizer import Featurizer
from ironsketch.model.points import Points
from ironsketch.model.weights import Quantised, key_bytes
from ironsketch.sgd.learner import Learner, array_bytes
from ironsketch.sgd.sketch import Sketch

_MOST_EXPANDED = 2**22  # weights worked out from a sketch, to see whether listing them is smaller


@dataclass(frozen=True, eq=False)
class Lookup:
    """Rows of values under sorted keys. Any rows after the last key are found by their place."""

    keys: np.ndarray
    rows: np.ndarray
    keyed: bool = True  # else the keys are 0, 1, 2, ... and are not stored

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def key_bytes(self) -> int:
        return key_bytes(int(self.keys.max(initial=0))) if self.keyed else 0

    @property
    def packed_keys(self) -> np.ndarray:
        """By key and byte, lowest byte first."""
        return self.keys.astype("<u8").view(np.uint8).reshape(-1, 8)[:, : self.key_bytes]

    @property
    def nbytes(self) -> int:
        return len(self.keys) * self.key_bytes + self.rows.nbytes


@dataclass(frozen=True, eq=False)
class SketchTables:
    cells: Lookup
    row_keys: np.ndarray
    width: int
    median: bool
    share: np.float32  # of the sum of the rows' terms, or of the two middle terms


@dataclass(frozen=True, eq=False)
class Tables:
    """A feature weighs `weights * 2**shifts * weight_unit`, or if it is not listed, the sketch's `* sketch_unit`.

    A scorecard's numbers have steps in place of weights. Python's scores are `scale` times these.
    """

    weights: Lookup
    intercept: np.ndarray
    shifts: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint8))
    weight_unit: float = 1.0
    sketch: SketchTables | None = None
    sketch_unit: float = 1.0
    scale: float = 1.0  # it is positive, so it never changes the class
    steps: Points | None = None

    @property
    def columns(self) -> Lookup:
        """The count of edges in each column that has steps."""
        if self.steps is None or not self.steps.levels.size:
            return Lookup(np.zeros(0, np.uint64), np.zeros(0, np.uint8))
        return Lookup(self.steps.columns, self.steps.edge_counts)

    def with_codes(self, numbers: int, ids: np.ndarray) -> Tables:
        """With the weights of the categories `ids` after those of the numbers, and no keys for them."""
        keys = self.weights.keys
        kept = (keys < numbers) | np.isin(keys, ids)
        shifts = self.shifts[kept] if len(self.shifts) else self.shifts
        return replace(self, weights=Lookup(keys[keys < numbers], self.weights.rows[kept]), shifts=shifts)

    @property
    def whole(self) -> bool:
        return self.weights.rows.dtype.kind == "i"


@singledispatch
def tables_of(predictor: object, hashes: bool, numbers: int) -> Tables:
    """The tables of a predictor that reads so many numbers, and with `hashes` strings too."""
    raise NotImplementedError(type(predictor))


@tables_of.register
def _learner_tables(predictor: Learner, hashes: bool, numbers: int) -> Tables:
    sketch = predictor.store.predicting.sketch
    if sketch is None or not array_bytes(sketch):
        return _listed_tables(predictor, np.sort(predictor.own_ids), hashes)
    # A scaled column's weight is more than the sketch's estimate, so it is listed. So is an active weight of 0.
    ids = np.union1d(predictor.own_ids, predictor.scaler.ids.astype(np.uint64))
    rows, unit = _narrowed(predictor, ids)
    cells = _sketch_tables(sketch)
    hashed = Tables(Lookup(ids, rows), predictor.intercept, weight_unit=unit, sketch=cells, sketch_unit=predictor.scale)
    if hashes or numbers * len(sketch.table) > _MOST_EXPANDED:
        return hashed
    listed = _listed_tables(predictor, np.arange(numbers, dtype=np.uint64), hashes)
    return listed if listed.weights.nbytes <= hashed.weights.nbytes + cells.cells.nbytes else hashed


def fills_of(features: Featurizer) -> Lookup:
    """The values that stand in for missing numbers, by column; other columns take 0."""
    fills = {at: features.fills[name] for at, name in enumerate(features.numbers) if name in features.fills}
    return Lookup(np.array(list(fills), np.uint64), np.array(list(fills.values()), np.float32))


@tables_of.register
def _compact_tables(model: Quantised, hashes: bool, numbers: int) -> Tables:
    order = np.argsort(model.own_ids)
    levels, outputs = model.levels.T[order], len(model.levels)
    if not len(model.shifts):
        return Tables(_without_zeros(model.own_ids[order], levels, keyed=hashes), model.bias, scale=model.scale)
    shifts = (model.shifts[order] * levels.any(axis=1)).astype(np.int8)
    both = _without_zeros(model.own_ids[order], np.column_stack([levels, shifts]), keyed=hashes)
    weights = Lookup(both.keys, both.rows[:, :outputs], both.keyed)
    return Tables(weights, model.bias, both.rows[:, -1].astype(np.uint8), scale=model.scale)


@tables_of.register
def _scorecard_tables(model: Points, hashes: bool, numbers: int) -> Tables:
    levels = model.key_levels.T
    weights = _without_zeros(model.keys, levels, keyed=True) if hashes else Lookup(model.keys, levels)
    return Tables(weights, model.bias, scale=model.scale, steps=model)


def _listed_tables(learner: Learner, ids: np.ndarray, hashes: bool) -> Tables:
    rows, unit = _narrowed(learner, ids)
    return Tables(_without_zeros(ids, rows, keyed=hashes), learner.intercept, weight_unit=unit)


def _narrowed(learner: Learner, ids: np.ndarray) -> tuple[np.ndarray, float]:
    """The weights by id and output, and their unit: as float32 where that loses nothing."""
    exact = learner.weights(ids).T
    with np.errstate(all="ignore"):
        stored = (exact / learner.scale).astype(np.float32)
    return (stored, learner.scale) if np.array_equal(stored.astype(np.float64) * learner.scale, exact) else (exact, 1.0)


def _without_zeros(keys: np.ndarray, rows: np.ndarray, *, keyed: bool = False) -> Lookup:
    """The rows that are not zero; or all rows up to the last such, if doing without keys is smaller."""
    kept = rows.any(axis=1)
    if not kept.any():  # C has no empty arrays
        return Lookup(np.zeros(1, np.uint64), np.zeros((1, rows.shape[1]), rows.dtype), keyed)
    sparse = Lookup(keys[kept], rows[kept])
    count = int(sparse.keys[-1]) + 1
    if keyed or count * rows[0].nbytes > sparse.nbytes:
        return sparse
    dense = np.zeros((count, rows.shape[1]), rows.dtype)
    dense[sparse.keys] = sparse.rows
    return Lookup(np.arange(count, dtype=np.uint64), dense, keyed=False)


def _sketch_tables(sketch: Sketch) -> SketchTables:
    depth, size = len(sketch.keys), sketch.table.shape[1]
    share = np.float32(math.sqrt(depth) / 2 if sketch.median else 1 / math.sqrt(depth))
    cells = _without_zeros(np.arange(size, dtype=np.uint64), sketch.table.T)
    return SketchTables(cells, sketch.keys, size // depth, sketch.median, share)
