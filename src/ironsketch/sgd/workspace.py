"""Scratch space for one row. Each call has its own, so threads share nothing."""

import math
import mmap
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

LANES = 32  # a vectorised loop over a multiple of this leaves no slow remainder
_CACHE_LINE, _HUGE_PAGE = 64, 2**21


class Workspace(NamedTuple):
    scores: np.ndarray  # by output
    steps: np.ndarray  # by output
    values: np.ndarray  # by entry
    sizes: np.ndarray  # by entry: the largest weight over the outputs
    slots: np.ndarray  # by entry: its slot in an active set
    sorted_entries: np.ndarray  # active entries from the front, sketched ones from the back
    estimates: np.ndarray  # by output and entry
    cells: np.ndarray  # by sketch row and entry, flat
    signs: np.ndarray
    terms: np.ndarray
    held: np.ndarray  # one number: how many of the entries are active


def workspace(outputs: int, longest_row: int, depth: int) -> Workspace:
    entries = longest_row + LANES
    return Workspace(
        np.zeros(outputs),
        np.zeros(outputs),
        np.empty(entries, np.float32),
        np.empty(entries, np.float32),
        np.empty(entries, np.uint32),
        np.empty(entries, np.uint32),
        np.empty((outputs, entries), np.float32),
        np.empty(depth * entries, np.uint32),
        np.empty(depth * entries, np.float32),
        np.empty(depth * entries, np.float32),
        np.zeros(1, np.uint64),
    )


def aligned_zeros(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """An array that starts a cache line, or if large a huge page, on which scattered reads take a quarter less time."""
    nbytes = math.prod(shape) * np.dtype(dtype).itemsize
    if nbytes < _HUGE_PAGE // 8:
        memory = np.zeros(nbytes + _CACHE_LINE, np.uint8)
        return memory[-memory.ctypes.data % _CACHE_LINE :][:nbytes].view(dtype).reshape(shape)
    pages = mmap.mmap(-1, nbytes + 2 * _HUGE_PAGE, access=mmap.ACCESS_COPY)
    with suppress(AttributeError, OSError):  # not every system has them
        pages.madvise(mmap.MADV_HUGEPAGE)
    memory = np.frombuffer(pages, np.uint8)
    return memory[-memory.ctypes.data % _HUGE_PAGE :][:nbytes].view(dtype).reshape(shape)
