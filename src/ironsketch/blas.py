"""Matrix products on our own threads. BLAS threads spin after each product, and would take the cores from ours."""

import functools
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from ironsketch.threads import Item, Result, ordered_map

if TYPE_CHECKING:
    from threadpoolctl import ThreadpoolController

_lock, _limit, _holders = threading.Lock(), ExitStack(), 0


@functools.cache
def _libraries() -> "ThreadpoolController":
    """Finding the loaded libraries takes milliseconds, so it is done once."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The limit is the whole process's, so the first thread to come sets it and the last to go lifts it."""
    global _holders
    with _lock:
        if not _holders:
            _limit.enter_context(_libraries().limit(limits=1, user_api="blas"))
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if not _holders:
                _limit.close()


def map_tiles(function: Callable[[Item], Result], tiles: Iterable[Item]) -> Iterator[Result]:
    """Give each core whole tiles, which keeps it busy between matrix products too."""
    with one_blas_thread():
        yield from ordered_map(function, tiles)
