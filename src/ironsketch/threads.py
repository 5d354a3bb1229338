"""Work on threads, with results in order and a bounded amount in flight."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def core_count() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def ordered_map(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int | None = None
) -> Iterator[Result]:
    """Like `map`, but on threads and a few items ahead of the consumer."""
    threads = threads or core_count()
    pool = ThreadPoolExecutor(threads)
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def map_blocks(function: Callable[[slice], Result], count: int, block: int) -> list[Result]:
    """Call `function` on consecutive slices of `range(count)`, on threads if there is more than one slice."""
    block = max(block, 1)
    if count <= block:
        return [function(slice(0, count))]
    return list(ordered_map(function, (slice(start, min(start + block, count)) for start in range(0, count, block))))


def read_ahead(items: Iterator[Item], ahead: int = 1) -> Generator[Item]:
    """The items, made on another thread, up to `ahead` of them beyond the one in use."""
    with ThreadPoolExecutor(1) as pool:
        upcoming = deque(pool.submit(next, items, None) for _ in range(ahead))
        while (item := upcoming.popleft().result()) is not None:
            upcoming.append(pool.submit(next, items, None))
            yield item
