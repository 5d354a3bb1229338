"""What the columns that no attack moves add to a score. The pipeline's own steps work it out, whatever they are."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ironsketch.errors import UnsupportedError
from ironsketch.features.inputs import Inputs, Matrix, input_count, take_inputs
from ironsketch.interop.branches import Branch
from ironsketch.interop.running import Native

_CHECKED_ROWS = 64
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
        """A step that looks at other rows, or draws random numbers, gives one row no fixed score."""
        last = min(input_count(inputs), _CHECKED_ROWS) - 1
        among, alone = (self._added(take_inputs(inputs, slice(first, last + 1))) for first in (0, last))
        if (np.abs(among[0][-1] - alone[0][0]) > _ROUNDING * (alone[1][0] + 1)).any():
            raise UnsupportedError("The pipeline has no proof: a step gives a row other features when it comes alone.")

    def _added(self, inputs: Inputs) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        added = self._by_branch(inputs)
        wide = self._by_branch(_widened(inputs)) if self.may_widen else added
        return added[:, 0].sum(axis=0), added[:, 1].sum(axis=0), np.abs(wide - added)[:, 0].sum(axis=0)

    def _by_branch(self, inputs: Inputs) -> np.ndarray:
        X = self.native(inputs)
        return np.array([branch.adds(X, at) for branch, at in self.places])


def _widened(inputs: Inputs) -> Inputs:
    if isinstance(inputs, Matrix):
        return inputs._replace(rows=inputs.rows._replace(values=inputs.rows.values.astype(np.float64)))
    columns = [column.cast(pa.float64()) if column.type == pa.float32() else column for column in inputs.columns]
    return pa.table(columns, names=inputs.column_names)
