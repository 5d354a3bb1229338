"""What every store of weights answers.

A store is a NamedTuple of arrays under `@compiled_methods`. The loop calls three compiled methods: `read` puts a row's
scores in the workspace, `write` adds the workspace's steps times that same row, and `rescale` multiplies all weights.
`gain` multiplies the row's values. Python calls the methods of `Store`.
"""

import functools
from collections.abc import Callable
from typing import Any, Self, TypeAlias, cast

import numpy as np

from ironsketch.jit import Function, kernel
from ironsketch.readers.rows import Rows, SparseRows
from ironsketch.sgd.workspace import Workspace, workspace

Rewrite: TypeAlias = Callable[[Rows, np.ndarray], SparseRows]  # given rows and the order to visit them in
REWRITTEN_AHEAD = 3  # pieces; a sleeping thread may take as long to wake as a piece takes to learn
_LOOKUP_BLOCK = 512


def uncompiled(method: Function) -> Function:
    """Keep a method from `compiled_methods` and from the kernels' digests, which both take only plain functions."""
    return cast("Function", functools.partialmethod(method))


class Store:
    __slots__ = ()
    sketch: Any = None  # the `Sketch` that it trains, if any
    holds_ids = True  # some features have a weight of their own
    weights: np.ndarray  # those, by output and slot

    @property
    def own_ids(self) -> np.ndarray:
        return np.zeros(0, np.uint64)

    @property
    def predicting(self) -> Self:
        """The store without any part that only training reads."""
        return self

    @property
    def growing(self) -> Any:
        """The store with which the loop steps after `with_room_for`."""
        return self

    def is_consistent(self, outputs: int, width: int | None) -> bool:
        """Whether the arrays fit together, since kernels check no bounds."""
        raise NotImplementedError

    def holding(self, ids: np.ndarray, weights: np.ndarray) -> Self:
        """A store like this one with just these weights, by output and id. Averaging needs it, if `holds_ids`."""
        raise NotImplementedError

    def look_up(self, ids: np.ndarray, outputs: int, scale: float) -> np.ndarray:
        """The weights times `scale`, by output and id. By default they come from a compiled `estimate`."""
        weights = np.empty((outputs, len(ids)))
        rows = SparseRows(np.zeros(1, np.int64), np.ascontiguousarray(ids, np.uint64), np.zeros(0, np.float32))
        _look_up(self.predicting, rows, scale, self.workspace(outputs, _LOOKUP_BLOCK), weights)
        return weights

    def workspace(self, outputs: int, longest_row: int) -> Workspace:
        sketch = self.sketch
        return workspace(outputs, 0, 0) if sketch is None else workspace(outputs, longest_row, len(sketch.keys))

    def laid_out_for(self, rows: Rows) -> Self:
        """The store in the memory order that is fastest for such rows."""
        return self

    def rewrite_for(self, rows: Rows, gain: float, width: int | None) -> Rewrite | None:
        """What turns such rows into those that the loop should see, if they differ."""
        return None

    def for_loop(self, gain: float) -> tuple[Any, float]:
        """The store and gain with which the loop steps on those rows."""
        return self, gain

    def with_room_for(self, rows: Rows, visits: np.ndarray, frugal: bool) -> Self:
        """The store, grown so that every id in the visited rows can have its own weight."""
        return self

    def trimmed(self) -> Self:
        """The store without the room that growing has left spare."""
        return self


@kernel()
def _look_up(store: Any, rows: SparseRows, scale: float, work: Workspace, weights: np.ndarray) -> None:
    for first in range(0, len(rows.ids), _LOOKUP_BLOCK):
        start, count = np.uint64(first), np.uint64(min(_LOOKUP_BLOCK, len(rows.ids) - first))
        store.estimate(rows, start, count, work)
        for output in range(len(weights)):
            for at in range(count):
                weights[output, start + at] = work.estimates[output, at] * scale
