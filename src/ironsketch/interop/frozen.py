"""What the columns that no attack moves add to a score. The pipeline's own steps work it out, whatever they are."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ironsketch.errors import InputError, UnsupportedError
from ironsketch.features.inputs import Inputs, Matrix, input_count, matrix_table
from ironsketch.interop.branches import Branch
from ironsketch.interop.running import Native

_CHECKED_ROWS = 256
_GROUPS = 4
_ROUNDING = 1e-4  # of the size of a score; more is a jump


class Frozen(NamedTuple):
    places: list[tuple[Branch, np.ndarray]]  # of their outputs
    native: Native
    terms: int  # a score's rounding is allowed for at least this many times
    may_widen: bool  # they come in float32, and a change to a number beside them may make that float64

    def __call__(self, inputs: Inputs) -> np.ndarray:
        """By row: what they add to each output, and then the size of each."""
        values, sizes, jumps = self._added(inputs)
        return np.hstack([values, sizes + 2.0**24 / self.terms * jumps])

    def jumps(self, inputs: Inputs) -> bool:
        """Whether some step, such as a quantile at a tie, gives a row another value in float64."""
        if not self.may_widen:
            return False
        _, sizes, jumps = self._added(inputs)
        return bool((jumps > _ROUNDING * (sizes + 1)).any())

    def check_row_by_row(self, inputs: Inputs) -> None:
        """A step that looks at other rows, or draws random numbers, gives one row no fixed score.

        Such a step may touch only the extreme rows or those with gaps, so those are tried apart from the others.
        """
        gapped = _rows_with_gaps(inputs)
        rows = np.union1d(np.arange(min(input_count(inputs), _CHECKED_ROWS)), gapped).astype(np.int64)
        values, sizes = self._by_branch(self.native.given(inputs, rows)).swapaxes(0, 1)
        order = np.argsort(values.sum(axis=0)[:, -1])
        alone = np.unique([order[0], order[-1], len(rows) - 1, *np.searchsorted(rows, gapped[:_GROUPS])])
        for some in (*alone[:, None], *np.array_split(order, min(_GROUPS, len(rows)))):
            try:
                apart = self._by_branch(self.native.given(inputs, rows[some]))[:, 0]
            except InputError:
                apart = np.full_like(values[:, some], np.nan)
            if not (np.abs(values[:, some] - apart) <= _ROUNDING * (sizes[:, some] + 1)).all():
                raise UnsupportedError(
                    "The pipeline has no proof: a step gives a row other features when it comes alone, or beside "
                    "other rows."
                )

    def _added(self, inputs: Inputs) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        added = self._by_branch(self.native(inputs))
        wide = self._by_branch(self.native(_widened(inputs))) if self.may_widen else added
        return added[:, 0].sum(axis=0), added[:, 1].sum(axis=0), np.abs(wide - added)[:, 0].sum(axis=0)

    def _by_branch(self, X: Any) -> np.ndarray:
        return np.array([branch.adds(X, at) for branch, at in self.places])


def _rows_with_gaps(inputs: Inputs) -> np.ndarray:
    """The first row in which each column is missing."""
    firsts = [column.is_null(nan_is_null=True).index(True).as_py() for column in matrix_table(inputs).columns]
    return np.setdiff1d(firsts, [-1])


def _widened(inputs: Inputs) -> Inputs:
    if isinstance(inputs, Matrix):
        return inputs._replace(rows=inputs.rows._replace(values=inputs.rows.values.astype(np.float64)))
    columns = [column.cast(pa.float64()) if column.type == pa.float32() else column for column in inputs.columns]
    return pa.table(columns, names=inputs.column_names)
