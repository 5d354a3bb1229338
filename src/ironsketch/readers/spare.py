"""Memory for sparse rows that is used again, because fresh pages cost about as much as parsing."""

import weakref
from collections import deque
from contextlib import suppress
from typing import Any

import numpy as np


class Spare:
    """Keeps up to `most` blocks that their borrowers have let go of."""

    def __init__(self, most: int) -> None:
        self._blocks: deque[np.ndarray] = deque(maxlen=most)

    def entries(self, count: int, id_type: Any = np.uint64, value_type: Any = np.float64) -> tuple[np.ndarray, ...]:
        """Room for ids and values. It comes back once nothing refers to it, however long it is kept."""
        memory = np.empty(0, np.uint64)
        with suppress(IndexError):
            memory = self._blocks.pop()
        if len(memory) < 2 * count:
            memory = np.empty(2 * count + count // 16, np.uint64)
        lent = np.frombuffer(memory.data, np.uint64)  # its views refer to it, not to `memory`
        weakref.finalize(lent, self._blocks.append, memory)
        return lent[:count].view(id_type)[:count], lent[count : 2 * count].view(value_type)[:count]
