"""A hash table from feature ids to slots."""

from typing import Any, NamedTuple

import numpy as np

from ironsketch.features.matrices import keep_entries
from ironsketch.jit import compiled_methods, kernel
from ironsketch.readers.rows import DenseRows, Rows, SparseRows

BUCKETS_PER_SLOT = 4
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@compiled_methods
class KeyIndex(NamedTuple):
    """Chained buckets. Slots count from 1; slot 0 stands for "absent" and ends every chain."""

    ids: np.ndarray  # vacant slots, and slot 0, hold the type's largest number
    heads: np.ndarray
    links: np.ndarray

    def bucket_of(self, key: np.uint64) -> np.uint64:
        return ((key * _GOLDEN) >> np.uint64(32)) * np.uint64(len(self.heads)) >> np.uint64(32)

    def slot_of(self, key: np.uint64) -> np.uint64:
        slot = np.uint64(self.heads[self.bucket_of(key)])
        # One rarely taken branch covers both a hit and a miss; two would each be a coin toss.
        while min(np.uint64(self.ids[slot]) ^ key, np.uint64(self.links[slot])) != 0:
            slot = np.uint64(self.links[slot])
        return slot * np.uint64(self.ids[slot] == key)

    def assign(self, slot: np.uint64, key: np.uint64) -> None:
        """Give a slot to `key`, and forget the id that held it."""
        if self.ids[slot] != self.ids[0]:
            bucket = self.bucket_of(self.ids[slot])
            before = self.heads[bucket]
            if before == slot:
                self.heads[bucket] = self.links[slot]
            else:
                while self.links[before] != slot:
                    before = self.links[before]
                self.links[before] = self.links[slot]
        bucket = self.bucket_of(key)
        self.ids[slot], self.links[slot] = key, self.heads[bucket]
        self.heads[bucket] = slot


def build_index(ids: np.ndarray, capacity: int | None = None, id_type: Any = np.uint64) -> KeyIndex:
    """An index with `ids` in slots 1, 2, ... and vacant slots up to `capacity`."""
    capacity = len(ids) if capacity is None else capacity
    # Each pair of types compiles the training loop again, so only short ids, which tight budgets have, get short slots.
    slot_type = np.min_scalar_type(capacity) if id_type == np.uint16 else np.dtype(np.uint32)
    heads = np.zeros(max(1, BUCKETS_PER_SLOT * capacity), slot_type)
    index = KeyIndex(np.full(capacity + 1, np.iinfo(id_type).max, id_type), heads, np.zeros(capacity + 1, slot_type))
    if len(ids):
        _assign_all(index, ids.astype(np.uint64))
    return index


def find_slots(index: KeyIndex, ids: np.ndarray) -> np.ndarray:
    """Each id's slot, or 0."""
    slots = np.empty(len(ids), np.uint32)
    _find_all(index, np.ascontiguousarray(ids, np.uint64), slots)
    return slots


def select_features(rows: Rows, ids: np.ndarray) -> Rows:
    """The rows cut down to `ids`, which are renumbered 0, 1, ... in their order."""
    if isinstance(rows, DenseRows):
        if np.array_equal(ids, np.arange(rows.values.shape[1])):
            return rows
        return DenseRows(np.take(rows.values, ids.astype(np.int64), axis=1))
    return select_sparse(rows, ids)


def select_sparse(rows: SparseRows, ids: np.ndarray) -> SparseRows:
    if rows.ids.max(initial=0) < len(ids) and np.array_equal(ids, np.arange(len(ids))):
        return rows
    slots = find_slots(build_index(ids), rows.ids)
    return keep_entries(rows, slots > 0, slots - np.uint32(1))


@kernel()
def _assign_all(index: KeyIndex, ids: np.ndarray) -> None:
    for at in range(len(ids)):
        index.assign(np.uint64(at + 1), ids[at])


@kernel()
def _find_all(index: KeyIndex, ids: np.ndarray, slots: np.ndarray) -> None:
    for at in range(len(ids)):
        slots[at] = index.slot_of(ids[at])
