"""Dask graphs whose results do not depend on which worker runs what."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, TypeAlias

from ironsketch.cluster.connection import dask_module

Lazy: TypeAlias = Any  # a dask.delayed value

_FAN_IN = 4


def task(function: Callable[..., Any], *arguments: Any) -> Lazy:
    """A call to make on a worker. Arguments are lazy values, lists of them, or plain numbers."""
    return dask_module("dask").delayed(function, pure=False, traverse=False)(*arguments)


def shared(value: Any) -> Lazy:
    """A value that goes to each worker once. Unlike scattered data, it survives the loss of every worker."""
    return task(partial(_itself, value))


def _itself(value: Any) -> Any:
    return value


def folded(combine: Callable[[list[Any]], Any], values: Sequence[Lazy]) -> Lazy:
    """The values combined in order, a few at a time, so that no worker holds them all."""
    while len(values) > 1:
        values = [task(combine, list(values[at : at + _FAN_IN])) for at in range(0, len(values), _FAN_IN)]
    return values[0]


def results(client: Any, values: Sequence[Lazy]) -> Iterator[Any]:
    """The values in order, computed on the cluster, or with no client on threads."""
    if client is None:
        yield from dask_module("dask").compute(*values, scheduler="threads")
        return
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")  # `shared` does so on purpose
        futures = client.compute(list(values))
    try:
        for future in futures:
            yield future.result()
    finally:
        for future in futures:  # after an error or Ctrl-C, this frees the workers
            future.release()


def result(client: Any, value: Lazy) -> Any:
    (computed,) = results(client, [value])
    return computed
