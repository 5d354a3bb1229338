"""What each numeric column adds to the score, found by putting numbers through the pipeline."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ironsketch.errors import InputError, UnsupportedError
from ironsketch.features.inputs import Inputs, Matrix, take_inputs
from ironsketch.features.matrices import to_dense
from ironsketch.interop.branches import Branch, Unwinder
from ironsketch.interop.running import Native, dense_columns, numbers
from ironsketch.interop.tracing import Binning, Shape
from ironsketch.model.curved import Curves
from ironsketch.model.steps import Steps
from ironsketch.readers.rows import DenseRows

_LARGEST_OUTPUT = 1e30  # later steps could overflow float32
_DECIDING_TERM = 1e15  # outweighs the rest of any score
_FAR = 1e20  # a number from which on the end of a domain need only be known to a factor of two
_HALVINGS = 5  # for each call of the pipeline
_SIGN = np.int64(-(2**63))


class _Terms(NamedTuple):
    """The monotone terms of one branch."""

    branch: Branch
    places: np.ndarray  # among its outputs
    owners: np.ndarray  # the place of each one's column
    runs: np.ndarray  # by spline, the terms that are running sums of its basis functions
    weights: np.ndarray  # and then their sizes, by output and term

    def values(self, X: Any) -> np.ndarray:
        values = dense_columns(numbers(self.branch.steps, X), self.places)
        values[:, self.runs] = np.cumsum(values[:, self.runs], axis=2)
        return values


class CurveProber:
    """Every column is probed in the same rows, since each output depends on one."""

    def __init__(
        self, pipeline: Unwinder, native: Native, inputs: Inputs, usual: dict[str, float], is_single: np.ndarray
    ) -> None:
        """`usual` has the columns, each with a number that the pipeline takes. Some are probed in float32."""
        self.pipeline, self.native, self.is_single = pipeline, native, is_single
        self.columns, self.usual = {column: at for at, column in enumerate(usual)}, np.array(list(usual.values()))
        self.row = take_inputs(inputs, slice(1))

    def curves(self, ids: np.ndarray) -> Curves:
        largest = np.where(self.is_single, float(np.finfo(np.float32).max), np.finfo(np.float64).max)
        domain = np.array([self._last_readable(way * largest) for way in (-1, 1)])
        found = [self._cuts(binning, domain) for binning in self.pipeline.tracer.binnings]
        cuts = [np.unique([cut for each in found for cut in each.get(at, ())]) for at in self.columns.values()]
        steps, outputs = Steps.of(ids, cuts), len(self.pipeline.constant.bias)
        owners = np.repeat(np.arange(len(cuts)), np.diff(steps.starts))
        cells = np.clip(steps.uppers, *domain[:, owners])
        cells[steps.gaps] = np.where(self.reads_gaps, np.nan, self.usual)
        points = self._each(owners, cells, self._points).T
        if not np.isfinite(points).all():
            raise UnsupportedError("The pipeline has no proof: it makes NaN or infinity of some bins between others.")
        terms = [found for found in map(self._monotone, self._branches) if len(found.places)]

        def values(cells: np.ndarray) -> np.ndarray:
            if not terms or not len(cells):
                return np.zeros((len(cells), sum(len(own.places) for own in terms)))
            X = self._native(cells)
            return np.hstack([own.values(X) for own in terms])

        owners = np.concatenate([np.zeros(0, np.int64), *(own.owners for own in terms)])
        weights, sizes = np.concatenate([np.zeros((2, outputs, 0)), *(own.weights for own in terms)], axis=2)
        return Curves(steps, points, values, owners, weights, sizes, domain)

    @cached_property
    def reads_gaps(self) -> np.ndarray:
        return self._readable(np.full(len(self.columns), np.nan), np.arange(len(self.columns)))

    @property
    def stepped_sizes(self) -> np.ndarray:
        """By output, a bound on the size of the step functions' terms, were each output at most 1."""
        sizes = [branch.score.weight_sizes[:, branch.reading(self.columns)] for branch in self._branches]
        return np.hstack(sizes).sum(axis=1)

    @cached_property
    def _branches(self) -> list[Branch]:
        return [branch for branch in self.pipeline.branches if len(self._owned(branch)[0])]

    def _owned(self, branch: Branch, *shapes: Shape) -> tuple[np.ndarray, np.ndarray]:
        """The places of the outputs of the columns, in order, and the place of each one's column."""
        found = [
            (at, self.columns[output.columns[0]])
            for output, places in (branch.weighted if shapes else branch.places).items()
            if not output.fault and output.columns[0] in self.columns and (not shapes or output.shape in shapes)
            for at in places.tolist()
        ]
        places, owners = np.array(sorted(found), np.int64).reshape(-1, 2).T
        return places, owners

    def _monotone(self, branch: Branch) -> _Terms:
        places, owners = self._owned(branch, Shape.SAME, Shape.MONOTONE, Shape.SPLINE)
        weights, sizes = branch.score.weights[:, places], branch.score.weight_sizes[:, places]
        bases = np.flatnonzero([branch.outputs[at].shape is Shape.SPLINE for at in places])
        spline = branch.steps[-1] if len(bases) else None
        runs = bases.reshape(-1, spline.n_features_out_ // spline.n_features_in_ if spline else 1)
        weights[:, runs[:, :-1]] -= weights[:, runs[:, 1:]]  # summation by parts
        sizes[:, runs[:, :-1]] += sizes[:, runs[:, 1:]]
        return _Terms(branch, places, owners, runs, np.array([weights, sizes]))

    @cached_property
    def _places(self) -> list[int]:
        return list(map(self.pipeline.tracer.columns.index, self.columns))

    def _native(self, cells: np.ndarray) -> Any:
        """Copies of one row, with these cells."""
        with np.errstate(over="ignore"):
            typed = [own.astype("f4") if single else own for own, single in zip(cells.T, self.is_single, strict=True)]
        if hasattr(sample := self.pipeline.tracer.sample, "iloc"):  # much faster than by way of Arrow
            frame = sample.iloc[np.zeros(len(cells), int)].reset_index(drop=True)
            for place, column in zip(self._places, typed, strict=True):
                frame.isetitem(place, column)
            return frame
        if isinstance(self.row, Matrix):
            rows = np.repeat(to_dense(self.row.rows, self.row.width or 0).astype(typed[0].dtype), len(cells), axis=0)
            rows[:, self._places] = np.transpose(typed)
            return self.native(Matrix(DenseRows(rows), self.row.width))
        table: pa.Table = take_inputs(self.row, np.zeros(len(cells), np.int64))
        columns = [
            pa.array(typed[self.columns[name]], from_pandas=True) if name in self.columns else column
            for name, column in zip(table.column_names, table.columns, strict=True)
        ]
        return self.native(pa.table(columns, names=table.column_names))

    def _each(self, owners: np.ndarray, cells: np.ndarray, function: Callable[[Any], np.ndarray]) -> np.ndarray:
        """A function's result, which is by row and column, for cells of the columns `owners` (in rising order)."""
        rows = np.arange(len(owners)) - np.searchsorted(owners, owners)
        grid = np.tile(self.usual, (rows.max() + 1, 1))
        grid[rows, owners] = cells
        return function(self._native(grid))[rows, owners]

    def _points(self, X: Any) -> np.ndarray:
        sums = np.zeros((len(self.columns), X.shape[0], len(self.pipeline.constant.bias)))
        for branch in self._branches:
            places, owners = self._owned(branch, Shape.STEPPED, Shape.GAP)
            if len(places):
                out = dense_columns(numbers(branch.steps, X), places)
                np.add.at(sums, owners, out.T[:, :, None] * branch.score.weights[:, places].T[:, None])
        return sums.swapaxes(0, 1)

    def _readable(self, cells: np.ndarray, which: np.ndarray) -> np.ndarray:
        """Whether the pipeline takes each of some columns' cells. A step that fails does not say on which."""
        row = self.usual.copy()
        row[which] = cells[which]
        X = self._native(row[None])
        with suppress(InputError):
            is_bad, is_doubtful = self._out_of_range(X, row, which)
            # An output of no weight may be one that a later step drops, so that its NaN stops no prediction.
            if not (is_doubtful & ~is_bad).any() or self.pipeline.decision.takes(X):
                return ~is_bad
        if len(which) == 1 or np.array_equal(row, self.usual):
            return np.zeros(len(which), bool)
        return np.concatenate([self._readable(cells, half) for half in np.array_split(which, 2)])

    def _out_of_range(self, X: Any, row: np.ndarray, which: np.ndarray) -> np.ndarray:
        """For some columns, whether an output with weight is NaN or too large; and then whether any output is."""
        found = np.zeros((2, len(self.columns)), bool)
        for branch, (places, owners) in zip(self._branches, self._all_owned, strict=True):
            if np.isin(owners, which).any():
                sizes, values = branch.score.weight_sizes[:, places], dense_columns(numbers(branch.steps, X), places)
                is_out = ~(np.abs(values[0]) < _output_limits(sizes, row[owners]))
                found[0, owners[is_out & sizes.any(axis=0)]] = found[1, owners[is_out]] = True
        return found[:, which]

    @cached_property
    def _all_owned(self) -> list[tuple[np.ndarray, np.ndarray]]:
        return list(map(self._owned, self._branches))

    def _last_readable(self, end: np.ndarray) -> np.ndarray:
        """By column, the number furthest towards `end` that the pipeline takes. It takes all those on the way."""
        every = np.arange(len(self.columns))
        good, bad = _ranks(self.usual), _ranks(end)
        good = np.where(self._readable(_of_ranks(bad), every), bad, good)
        while True:
            middle = _middle(good, bad)
            is_far = (np.abs(_of_ranks(good)) > _FAR) & (np.abs(middle - good) < 2**51)
            if not len(which := np.flatnonzero((middle != good) & (middle != bad) & ~is_far)):
                return _of_ranks(good)
            is_good = self._readable(_of_ranks(middle), which)
            good[which[is_good]], bad[which[~is_good]] = middle[which[is_good]], middle[which[~is_good]]

    def _cuts(self, binning: Binning, domain: np.ndarray) -> dict[int, list[float]]:
        """By column, each last number of a bin, found by halving every interval whose ends are in different bins."""
        binned = {self.columns[column]: places for column, places in binning.outputs.items() if column in self.columns}
        if not binned:
            return {}
        places = np.concatenate(list(binned.values()))
        place_owners = np.repeat(list(binned), list(map(len, binned.values())))

        def bins(X: Any) -> np.ndarray:
            found = np.zeros((len(self.columns), X.shape[0]))
            np.add.at(found, place_owners, (dense_columns(numbers(binning.steps, X), places) * (places + 1)).T)
            return found.T

        owners = np.array(sorted(binned))
        low, high = _ranks(domain[:, owners])
        below, above = (self._each(owners, _of_ranks(end), bins) for end in (low, high))
        cuts: dict[int, list[float]] = {at: [] for at in binned}
        while (is_open := below != above).any():
            is_cut = is_open & (low + 1 >= high)
            for owner, cut in zip(owners[is_cut].tolist(), _of_ranks(low[is_cut]).tolist(), strict=True):
                cuts[owner].append(cut)
            owners, low, high, below, above = (part[is_open & ~is_cut] for part in (owners, low, high, below, above))
            marks = np.column_stack([low, high])
            for _ in range(_HALVINGS):
                marks = np.insert(marks, np.arange(1, marks.shape[1]), _middle(marks[:, :-1], marks[:, 1:]), axis=1)
            if not len(owners):
                break
            found = self._each(np.repeat(owners, marks.shape[1]), _of_ranks(marks.ravel()), bins).reshape(marks.shape)
            owners, low, high = np.repeat(owners, marks.shape[1] - 1), marks[:, :-1].ravel(), marks[:, 1:].ravel()
            below, above = found[:, :-1].ravel(), found[:, 1:].ravel()
        return cuts


def _output_limits(weight_sizes: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Where probing stops. The pipeline may still predict there, so it goes on while an output decides nothing."""
    deciding = _DECIDING_TERM / np.maximum(weight_sizes.max(axis=0), 1e-280)
    return np.where(np.abs(cells) > _FAR, _LARGEST_OUTPUT, np.maximum(deciding, _LARGEST_OUTPUT))


def _ranks(values: np.ndarray) -> np.ndarray:
    """Integers in the order of the numbers, with none left out between neighbours."""
    bits = np.array(values, np.float64).view(np.int64)
    return np.where(bits < 0, -(bits ^ _SIGN), bits)


def _of_ranks(ranks: np.ndarray) -> np.ndarray:
    return np.where(ranks < 0, -ranks ^ _SIGN, ranks).view(np.float64)


def _middle(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return (one >> 1) + (other >> 1) + (one & other & 1)
