"""Scratch space for one row. Each call has its own, so threads share nothing."""

import math
from typing import NamedTuple

import numpy as np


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
    entries = max(longest_row, 1)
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


def aligned_zeros(shape: tuple[int, ...], dtype: np.dtype, boundary: int, *, least_bytes: int = 0) -> np.ndarray:
    """An array that starts on a multiple of `boundary` bytes, inside an allocation of at least `least_bytes`."""
    nbytes = math.prod(shape) * dtype.itemsize
    memory = np.zeros(max(nbytes + boundary, least_bytes), np.uint8)
    return memory[-memory.ctypes.data % boundary :][:nbytes].view(dtype).reshape(shape)
