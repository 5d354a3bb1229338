"""Matrix products on our own threads. BLAS threads spin after each product, and would take the cores from ours."""

import functools
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from ironsketch.threads import Item, Result, ordered_map

if TYPE_CHECKING:
    from threadpoolctl import ThreadpoolController


@functools.cache
def _libraries(has_scipy: bool) -> "ThreadpoolController":
    """Finding the loaded libraries takes milliseconds, so it is done again only once SciPy has brought its own."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


class _SharedLimit:
    """The limit is the whole process's, so the first thread to come sets it and the last to go lifts it.

    threadpoolctl lets only the thread that set a limit lift it, so one thread of our own does both.
    """

    def __init__(self) -> None:
        self._lock, self._holders, self._limits = threading.Lock(), 0, ExitStack()
        self._limited: ThreadpoolController | None = None

    def hold(self) -> None:
        with self._lock:
            if not self._holders:
                self._thread, self._limited = ThreadPoolExecutor(1), None
            if (libraries := _libraries("scipy.linalg" in sys.modules)) is not self._limited:
                self._thread.submit(self._limit, libraries).result()
            self._holders += 1

    def release(self) -> None:
        with self._lock:
            self._holders -= 1
            if not self._holders:
                with self._thread:
                    self._thread.submit(self._limits.close).result()

    def _limit(self, libraries: "ThreadpoolController") -> None:
        self._limits.enter_context(libraries.limit(limits=1, user_api="blas"))
        self._limited = libraries


_shared = _SharedLimit()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    _shared.hold()
    try:
        yield
    finally:
        _shared.release()


def map_tiles(function: Callable[[Item], Result], tiles: Iterable[Item]) -> Iterator[Result]:
    """Give each core whole tiles, which keeps it busy between matrix products too."""
    with one_blas_thread():
        yield from ordered_map(function, tiles)
