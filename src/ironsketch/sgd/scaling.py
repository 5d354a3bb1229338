"""Bringing columns of unlike scales together, for training only: the scaler is folded into the weights."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ironsketch.features.index import KeyIndex, build_index, find_slots, select_features
from ironsketch.features.matrices import (
    id_counts,
    keep_entries,
    row_count,
    row_lengths,
    take,
    to_dense,
    to_sparse,
)
from ironsketch.jit import kernel
from ironsketch.readers.rows import DenseRows, Rows, SparseRows
from ironsketch.readers.spare import Spare

_SAMPLE_ROWS = 2048
_TAIL_ROWS = 2**14
_LEAST_SAMPLE_ROWS = 24
_SAMPLE_ENTRIES = 2**19
_MOST_SPARSE_COLUMNS = 1024
_UNLIKE = 8.0  # columns this many times off the usual spread call for a scaler
_HEAVY = 10.0  # a tail is heavy if it makes a column's spread this many times that of the rest
_WILD_CELLS = 2  # so few in a column are taken for slips, not for a tail
_COLUMN_BYTES = 12  # an offset and a factor


@dataclass(frozen=True, eq=False)
class Scaler:
    """Training sees `(x - offset) * factor * gain` in the listed columns, and `x * gain` in the others."""

    gain: float = 1.0
    ids: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint8))
    offsets: np.ndarray = field(default_factory=lambda: np.zeros(0))
    factors: np.ndarray = field(default_factory=lambda: np.zeros(0, np.float32))

    @property
    def nbytes(self) -> int:
        return 8 + self.ids.nbytes + self.offsets.nbytes + self.factors.nbytes

    def of_ids(self, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The offsets and factors of any ids."""
        slots = find_slots(build_index(self.ids), ids)
        return np.r_[0.0, self.offsets][slots], np.r_[1.0, self.factors][slots]

    def apply(self, rows: Rows, spare: Spare | None = None) -> Rows:
        """Shift and scale the listed columns. The loop applies the gain."""
        if not len(self.ids):
            return rows
        if isinstance(rows, DenseRows):
            dense = np.empty_like(rows.values)
            _scale_dense(rows.values, *self.of_ids(np.arange(dense.shape[1])), dense)
            return DenseRows(dense)
        centred = np.flatnonzero(self.offsets) + 1
        room = len(rows.ids) + len(centred) * row_count(rows) + 1
        scaled = SparseRows(np.zeros_like(rows.indptr), *(spare or Spare(0)).entries(room))
        offsets, factors = np.r_[0.0, self.offsets], np.r_[1.0, self.factors]
        _scale_sparse(rows, build_index(self.ids), offsets, factors, centred, np.zeros(len(offsets)), scaled)
        return SparseRows(scaled.indptr, scaled.ids[: scaled.indptr[-1]], scaled.values[: scaled.indptr[-1]])


class _Columns(NamedTuple):
    ids: np.ndarray
    offsets: np.ndarray
    spreads: np.ndarray


def fit_scaler(rows: Rows, *, columns: int | None, centre: bool, nbytes: int | None = None) -> Scaler:
    """Freeze a scaler from a sample of the rows.

    Args:
        columns: only ids below this are scaled one by one; None for all.
        centre: columns may be shifted, which needs an intercept.
        nbytes: the most that the columns may take; the most unlike ones are kept.
    """
    sample = _sample(rows, _SAMPLE_ROWS)
    scaler = Scaler()
    ids = _frequent_ids(sample, columns)
    if len(ids):
        dense = to_dense(select_features(sample, ids), len(ids)).T.astype(np.float64, order="C")
        offsets, spreads = _locations(dense, centre=centre and dense.shape[1] >= 10)
        usual = 1.0 if columns is not None and _has_others(sample, columns) else float(np.median(spreads))
        more = _sample(rows, _TAIL_ROWS) if row_count(sample) == _SAMPLE_ROWS else sample
        ids, offsets, spreads = _with_heavy_tails(more, _Columns(ids, offsets, spreads), usual, columns)
        oddness = np.maximum(np.abs(np.log(spreads / usual)), np.log(np.maximum(3 * np.abs(offsets) / spreads, 1)))
        if oddness.max() > np.log(_UNLIKE):
            id_type = np.min_scalar_type(ids.max())
            most = len(ids) if nbytes is None else nbytes // (_COLUMN_BYTES + id_type.itemsize)
            kept = np.sort(np.argsort(-oddness, kind="stable")[:most])
            factors = np.clip(usual / spreads[kept], 1e-37, 1e37).astype(np.float32)
            scaler = Scaler(1.0, ids[kept].astype(id_type), offsets[kept], factors)
    return Scaler(_gain(scaler.apply(_thinned(sample))), scaler.ids, scaler.offsets, scaler.factors)


def _sample(rows: Rows, most: int) -> SparseRows:
    """Evenly spaced rows with no explicit zeros, the same whether they came dense or sparse."""

    def spaced(count: int) -> SparseRows:
        last = row_count(rows) - 1
        return to_sparse(rows, np.linspace(0, last, min(count, last + 1)).astype(np.int64))

    few = spaced(8)
    length = max(int(np.count_nonzero(few.values)) // row_count(few), 1)
    sample = spaced(min(max(_SAMPLE_ENTRIES // length, _LEAST_SAMPLE_ROWS), most))
    return sample if sample.values.all() else keep_entries(sample, sample.values != 0)


def _thinned(sample: SparseRows) -> Rows:
    """A part of the sample that is enough to find the median row."""
    stride = min(len(sample.ids) * 8 // _SAMPLE_ENTRIES, row_count(sample) // 8)
    return take(sample, np.arange(0, row_count(sample), stride)) if stride > 1 else sample


def _has_others(sample: SparseRows, columns: int) -> bool:
    return bool(sample.ids.max(initial=0) >= columns)


def _frequent_ids(sample: SparseRows, columns: int | None) -> np.ndarray:
    if columns == 0 or not len(sample.values) or sample.values.min() == sample.values.max():
        return np.zeros(0, np.uint64)
    ids, counts = id_counts(sample.ids if columns is None else sample.ids[sample.ids < columns])
    frequent = np.flatnonzero(counts >= row_count(sample) / 100)
    frequent = frequent[np.argsort(-counts[frequent], kind="stable")]
    return np.sort(ids[frequent[: max(_MOST_SPARSE_COLUMNS, row_lengths(sample).max())]])


def _locations(columns: np.ndarray, *, centre: bool) -> tuple[np.ndarray, np.ndarray]:
    """Each column's median, and the size of its usual departure from it. Neither moves with a few outliers."""
    count = columns.shape[1]
    # The median of a mostly empty column is 0, so centring keeps sparse rows sparse.
    offsets = np.zeros(len(columns))
    if centre:
        filled = 2 * np.count_nonzero(columns, axis=1) >= count - 1
        offsets[filled] = np.sort(columns[filled], axis=1)[:, count // 2]
    departures = columns - offsets[:, None]
    np.abs(departures, out=departures).sort(axis=1)
    moved = np.count_nonzero(departures, axis=1)
    caps = departures[np.arange(len(columns)), count - 1 - np.where(moved > 2, 1 + moved // 50, 0)]
    with np.errstate(invalid="ignore", divide="ignore"):
        shares = np.minimum(np.divide(departures, caps[:, None], out=departures), 1, out=departures)
        spreads = caps * _spread(np.einsum("ij,ij->i", shares, shares), moved, count)
    return offsets, np.where(moved > 0, spreads, np.abs(offsets))


def _spread(squares: np.ndarray, moved: np.ndarray, count: int) -> np.ndarray:
    """Between the spread over all rows, which blows up rare columns, and that over the rows that depart."""
    return np.sqrt(squares / np.sqrt(moved * count))


def _with_heavy_tails(sample: SparseRows, known: _Columns, usual: float, columns: int | None) -> _Columns:
    """The columns, where one that has a heavy tail takes the tail's spread. A rare one is added if it has one.

    A step corrects a row's score by a few units at most. At the scale of the other rows, the weight that suits them
    would leave the tail wrong by thousands, and so at the very top or bottom of the ranking.
    """
    slots = find_slots(build_index(known.ids), sample.ids)
    offsets, spreads = np.r_[0.0, known.offsets], np.r_[usual, known.spreads]
    far = np.flatnonzero(np.abs(sample.values - offsets[slots]) > (_HEAVY * spreads)[slots])
    far = far if columns is None else far[sample.ids[far] < columns]
    sizes = np.minimum(np.abs(sample.values[far] - offsets[slots[far]]) / spreads[slots[far]], 1e100)
    ids, owners = np.unique(sample.ids[far], return_inverse=True)
    listed = np.sort(np.concatenate([known.ids, np.unique(sample.ids[far[slots[far] == 0]])], dtype=np.uint64))
    places = find_slots(build_index(known.ids), listed)
    found, is_kept = _Columns(listed, offsets[places], spreads[places]), places > 0
    counts = np.bincount(owners)
    may_be_heavy = np.bincount(owners, sizes**2) > _HEAVY**2 * np.sqrt(counts * row_count(sample))
    for at in np.flatnonzero(may_be_heavy & (counts > _WILD_CELLS)):
        tail, place = np.sort(sizes[owners == at]), np.searchsorted(listed, np.uint64(ids[at]))
        squares, filled = np.sum(np.minimum(tail, tail[-1 - _WILD_CELLS]) ** 2), np.sum(sample.ids == ids[at])
        if (ratio := _spread(squares, filled, row_count(sample))) > _HEAVY:
            found.spreads[place] *= ratio
            is_kept[place] = True
    return _Columns(*(part[is_kept] for part in found))


def _gain(rows: Rows) -> float:
    """One over the median length of the rows that are not empty."""
    sparse = to_sparse(rows)
    sizes = np.abs(sparse.values, dtype=np.float64)
    if not sizes.any():
        return 1.0
    unit = np.median(sizes[sizes > 0][:: len(sizes) // 4096 + 1])
    owners = np.repeat(np.arange(row_count(sparse)), row_lengths(sparse))
    squares = np.bincount(owners, np.minimum(sizes / unit, 1e100) ** 2)
    return float(1 / (unit * np.sqrt(np.median(squares[squares > 0]))))


@kernel()
def _scale_dense(values: np.ndarray, offsets: np.ndarray, factors: np.ndarray, scaled: np.ndarray) -> None:
    for row in range(values.shape[0]):
        for column in range(values.shape[1]):
            scaled[row, column] = (values[row, column] - offsets[column]) * factors[column]


@kernel()
def _scale_sparse(
    rows: SparseRows,
    index: KeyIndex,
    offsets: np.ndarray,
    factors: np.ndarray,
    centred: np.ndarray,
    gathered: np.ndarray,
    scaled: SparseRows,
) -> None:
    end = np.uint64(0)
    for row in range(len(rows.indptr) - 1):
        start, count = rows.span(row)
        for at in range(count):
            key, value = rows.id_at(start, at), rows.value_at(start, at)
            slot = index.slot_of(key)
            scaled.ids[end], scaled.values[end] = key, value * factors[slot]
            if offsets[slot] != 0:
                gathered[slot] += value
            else:
                end += np.uint64(1)
        for slot in centred:  # these are present after the shift, whether or not they were before
            scaled.ids[end], scaled.values[end] = index.ids[slot], (gathered[slot] - offsets[slot]) * factors[slot]
            gathered[slot] = 0
            end += np.uint64(1)
        scaled.indptr[row + 1] = end
