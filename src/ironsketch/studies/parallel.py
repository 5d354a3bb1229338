"""Running the independent cells of a grid."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar

from ironsketch.blas import one_blas_thread
from ironsketch.cluster.connection import connected
from ironsketch.cluster.tasks import results, shared, task
from ironsketch.threads import ordered_map

Data = TypeVar("Data")
Cell = TypeVar("Cell")
Result = TypeVar("Result")


def run_cells(
    work: Callable[[Data, Cell], Result],
    data: Data,
    cells: Sequence[Cell],
    *,
    threads: int | None = None,
    client: Any = None,
) -> Iterator[Result]:
    """`work(data, cell)` for each cell, in order, on threads or on the cluster of `client`.

    Each cell gets one BLAS thread, so that its result does not depend on how many cells run at once.
    """
    if client is None:
        with one_blas_thread():
            yield from ordered_map(lambda cell: work(data, cell), cells, threads)
        return
    with connected(client) as opened:
        sent = shared(data)
        yield from results(opened, [task(partial(_on_worker, work, cell), sent) for cell in cells])


def _on_worker(work: Callable[[Data, Cell], Result], cell: Cell, data: Data) -> Result:
    with one_blas_thread():
        return work(data, cell)
