"""Reaching a scheduler."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import Any

from ironsketch.errors import InputError

_CONNECT_SECONDS = 4
_FIRST_WORKER_SECONDS = 30


def dask_module(name: str) -> ModuleType:
    try:
        return import_module(name)
    except ImportError:
        raise InputError("This needs Dask. Install it with: pip install 'ironsketch[dask]'") from None


@contextmanager
def connected(client: Any) -> Iterator[Any]:
    """A `Client` or None as it is; for a scheduler's address, a client that lasts for the block."""
    if client is None:
        yield None
        return
    distributed = dask_module("distributed")
    if not isinstance(client, str | distributed.Client):
        raise InputError(f"client must be a dask.distributed Client or a scheduler's address, not {client!r}.")
    try:
        if isinstance(client, str):
            with _connect(distributed, client) as opened:
                _await_worker(opened, client)
                yield opened
        else:
            yield client
    except distributed.KilledWorker:
        raise InputError("Several workers died on the same task. Their logs say why; often it is memory.") from None
    except (distributed.CancelledError, distributed.client.ClosedClientError):
        raise InputError("The job was cancelled, or the connection to the scheduler was lost.") from None


def _connect(distributed: ModuleType, address: str) -> Any:
    if not address.strip():  # Dask would start a cluster of its own
        raise InputError("The scheduler's address is empty; it looks like tcp://127.0.0.1:8786.")
    try:
        return distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {address}: {error}") from None


def _await_worker(client: Any, address: str) -> None:
    try:
        client.wait_for_workers(1, timeout=_FIRST_WORKER_SECONDS)
    except TimeoutError:
        raise InputError(f"The scheduler at {address} has no workers. Start one: dask worker {address}") from None
