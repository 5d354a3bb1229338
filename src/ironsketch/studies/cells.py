"""Running the independent cells of a grid."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from threadpoolctl import threadpool_limits

from ironsketch.threads import ordered_map

Data = TypeVar("Data")
Cell = TypeVar("Cell")
Result = TypeVar("Result")


def run_cells(
    work: Callable[[Data, Cell], Result], data: Data, cells: Sequence[Cell], *, threads: int | None = None
) -> Iterator[Result]:
    """`work(data, cell)` for each cell, in order.

    Each cell gets one BLAS thread, so that its result does not depend on how many cells run at once.
    """
    with threadpool_limits(1):
        yield from ordered_map(lambda cell: work(data, cell), cells, threads)
