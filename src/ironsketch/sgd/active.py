"""The AWM-Sketch store: the largest weights held exactly, and the rest in a sketch.

The `active` largest weights are exact, and the rest are read from a sketch by median. A sketched feature whose new
weight exceeds the smallest active one takes its place, and the evicted weight is written back. Under a threat the
sketch's weights have faced no attack, so they do not predict, and a newcomer enters at the size of the weight that it
evicts.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ironsketch.features.index import KeyIndex, build_index, find_slots
from ironsketch.features.matrices import entries_in, to_sparse
from ironsketch.jit import Integer, compiled_methods, inline
from ironsketch.readers.rows import DenseRows, Rows
from ironsketch.sgd.sketch import Sketch
from ironsketch.sgd.store import Rewrite, Store, uncompiled
from ironsketch.sgd.vector import multiply
from ironsketch.sgd.workspace import Workspace

_ONE = np.uint64(1)
_PLACE = np.uint64(2**32 - 1)
_HIGHEST = np.uint64(0x7F800000 << 32)  # infinity


@inline()
def _tagged(size: np.float32, place: Integer) -> np.uint64:
    return np.uint64(np.float32(size).view(np.uint32)) << np.uint64(32) | place


@inline()
def _size(tagged: np.uint64) -> np.float32:
    return np.uint32(tagged >> np.uint64(32)).view(np.float32)


@inline()
def _load_values(rows: Rows, start: np.uint64, count: np.uint64, gain: float, work: Workspace) -> None:
    for at in range(count):
        work.values[at] = rows.value_at(start, at) * gain


@inline(reorder=True)
def _score_estimates(count: np.uint64, work: Workspace) -> None:
    for output in range(len(work.scores)):
        estimates, total = work.estimates[output], np.float32(0)
        for at in range(count):
            total += estimates[at] * work.values[at]
        work.scores[output] = total


@compiled_methods
class GrowingSet(NamedTuple):
    """An active set with no sketch and a free slot for every id. Without eviction, its loop compiles far sooner."""

    weights: np.ndarray
    keys: KeyIndex
    used: np.ndarray

    def read(self, rows: Rows, start: np.uint64, count: np.uint64, gain: float, work: Workspace) -> None:
        _load_values(rows, start, count, gain, work)
        for at in range(count):
            work.slots[at] = self.keys.slot_of(rows.id_at(start, at))
        for output in range(len(self.weights)):
            weights, estimates = self.weights[output], work.estimates[output]
            for at in range(count):
                estimates[at] = weights[work.slots[at]]
        _score_estimates(count, work)

    def write(self, rows: Rows, start: np.uint64, count: np.uint64, gain: float, work: Workspace) -> None:
        for output in range(len(self.weights)):
            weights, step = self.weights[output], np.float32(work.steps[output])
            for at in range(count):
                if work.slots[at] == 0 and step * work.values[at] != 0:
                    work.slots[at] = self.slot_for(rows.id_at(start, at))
                weights[work.slots[at]] += step * work.values[at]

    def slot_for(self, key: np.uint64) -> np.uint64:
        """The id's slot, which is a new one unless the row has repeated it."""
        slot = self.keys.slot_of(key)
        if slot == 0:
            slot = self.used[0] = self.used[0] + _ONE
            self.keys.assign(slot, key)
        return slot

    def rescale(self, factor: float) -> None:
        multiply(self.weights, factor)


class _Fields(NamedTuple):
    weights: np.ndarray  # float32, by output and slot; slot 0 stays zero
    keys: KeyIndex
    # A lower bound on the weight sizes in each block of slots. Unlike a heap, it costs almost nothing to keep up,
    # and the true minimum is looked for only when a newcomer passes the bound.
    floors: np.ndarray
    block_bits: int
    used: np.ndarray  # one number: the slots taken
    sketch: Sketch
    sketch_predicts: bool  # under a threat the sketch only gathers evidence for promotion


@compiled_methods
class ActiveSet(_Fields, Store):
    """With no sketch and room to spare, this is also the exact store for open-ended ids."""

    @property
    def own_ids(self) -> np.ndarray:
        return self.keys.ids[1 : int(self.used[0]) + 1].astype(np.uint64)

    @property
    def predicting(self) -> ActiveSet:
        if self.sketch_predicts:
            return self
        nothing = Sketch(np.zeros((len(self.weights), 0), np.float32), np.zeros((0, 2), np.uint32), True)
        return self._replace(sketch=nothing)

    @property
    def growing(self) -> GrowingSet:
        return GrowingSet(self.weights, self.keys, self.used)

    @uncompiled
    def look_up(self, ids: np.ndarray, outputs: int, scale: float) -> np.ndarray:
        if len(self.predicting.sketch.keys):
            return Store.look_up(self, ids, outputs, scale)
        return np.multiply(self.weights.take(find_slots(self.keys, ids), axis=1), scale, dtype=np.float64)

    @uncompiled
    def is_consistent(self, outputs: int, width: int | None) -> bool:
        slots, blocks = len(self.keys.ids), (len(self.keys.ids) - 1 >> self.block_bits) + 1
        fits = (self.weights.shape, len(self.floors), self.used.shape) == ((outputs, slots), blocks, (1,))
        return fits and self.used[0] < slots and self.sketch.is_consistent(outputs, width, least_depth=0)

    @uncompiled
    def holding(self, ids: np.ndarray, weights: np.ndarray) -> ActiveSet:
        return active_set(ids, weights, len(ids) + 1, self.sketch, predicts=True)

    @uncompiled
    def rewrite_for(self, rows: Rows, gain: float, width: int | None) -> Rewrite | None:
        return to_sparse if isinstance(rows, DenseRows) else None

    @uncompiled
    def with_room_for(self, rows: Rows, visits: np.ndarray, frugal: bool) -> ActiveSet:
        used, capacity = int(self.used[0]), self.weights.shape[1] - 1
        needed = used + entries_in(rows, visits)
        if frugal and needed > capacity:
            ids = to_sparse(rows, visits).ids
            needed = used + len(np.unique(ids[find_slots(self.keys, ids) == 0]))
        return self if needed <= capacity else self._resized(needed + needed // 2)

    @uncompiled
    def trimmed(self) -> ActiveSet:
        return self._resized(int(self.used[0]))

    def _resized(self, capacity: int) -> ActiveSet:
        held = self.weights[:, 1 : int(self.used[0]) + 1]
        return active_set(self.own_ids, held, capacity, self.sketch, predicts=self.sketch_predicts)

    def estimate(self, rows: Rows, start: np.uint64, count: np.uint64, work: Workspace) -> None:
        self.sketch.estimate(rows, start, count, work)
        front, back = np.uint64(0), count - _ONE
        for at in range(count):
            slot = self.keys.slot_of(rows.id_at(start, at))
            work.slots[at] = slot
            work.sorted_entries[front] = work.sorted_entries[back] = at
            front += np.uint64(slot != 0)
            back -= np.uint64(slot == 0)
        work.held[0] = front
        for output in range(len(self.weights)):
            weights, estimates = self.weights[output], work.estimates[output]
            for place in range(front):
                at = work.sorted_entries[place]
                estimates[at] = weights[work.slots[at]]

    def read(self, rows: Rows, start: np.uint64, count: np.uint64, gain: float, work: Workspace) -> None:
        _load_values(rows, start, count, gain, work)
        self.estimate(rows, start, count, work)
        if self.sketch_predicts:
            _score_estimates(count, work)
            return
        for output in range(len(self.weights)):
            weights, total = self.weights[output], 0.0
            for at in range(count):  # slot 0 weighs nothing
                total += weights[work.slots[at]] * work.values[at]
            work.scores[output] = total

    def write(self, rows: Rows, start: np.uint64, count: np.uint64, gain: float, work: Workspace) -> None:
        held = work.held[0]
        for at in range(count):
            work.sizes[at] = 0
        for output in range(len(self.weights)):
            weights, estimates, step = self.weights[output], work.estimates[output], np.float32(work.steps[output])
            for at in range(count):
                estimates[at] += step * work.values[at]
                work.sizes[at] = np.maximum(abs(estimates[at]), work.sizes[at])
            for place in range(held):
                at = work.sorted_entries[place]
                weights[work.slots[at]] += step * work.values[at]
        for place in range(held):
            at = work.sorted_entries[place]
            block, size = work.slots[at] >> np.uint64(self.block_bits), work.sizes[at]
            self.floors[block] = size if size < self.floors[block] else self.floors[block]
            work.values[at] = 0
        floor = np.float32(0)
        for place in range(count - held):
            at = work.sorted_entries[count - _ONE - place]
            if work.sizes[at] > floor and self.keys.slot_of(rows.id_at(start, at)) == 0:  # a row may repeat an id
                slot, floor = self.vacate(work.sizes[at])
                if slot:
                    self.promote(slot, rows.id_at(start, at), at, floor, work)
        self.sketch.write(rows, start, count, gain, work)

    def vacate(self, rival: np.float32) -> tuple[np.uint64, np.float32]:
        """The slot with the smallest weight and its size, if `rival` is larger; else 0 and a bound on all sizes."""
        slots, bits = np.uint64(self.weights.shape[1]), np.uint64(self.block_bits)
        if self.used[0] + _ONE < slots:
            return self.used[0] + _ONE, np.float32(0)
        while True:
            # Sizes order as their bits do, so a size and its place fit one integer, and a minimum needs no branch.
            lowest = _HIGHEST
            for other in range(np.uint64(len(self.floors))):
                lowest = min(lowest, _tagged(self.floors[other], other))
            block = lowest & _PLACE
            if self.floors[block] >= rival:
                return np.uint64(0), self.floors[block]
            least = second = _HIGHEST
            for slot in range(max(block << bits, _ONE), min((block + _ONE) << bits, slots)):
                size = abs(self.weights[0, slot])
                for output in range(1, len(self.weights)):
                    size = max(size, abs(self.weights[output, slot]))
                second, least = min(second, max(least, _tagged(size, slot))), min(least, _tagged(size, slot))
            if _size(least) <= self.floors[block]:
                self.floors[block] = min(_size(second), rival)
                return least & _PLACE, _size(least)
            self.floors[block] = _size(least)

    def promote(self, slot: np.uint64, key: np.uint64, at: int, floor: np.float32, work: Workspace) -> None:
        share = 1.0
        if not self.sketch_predicts:
            # Evidence has faced no attack, so it is spent on entry, and buys no more than the weakest place.
            self.set_estimate(key, np.uint64(0), work)
            step = 0.0
            for output in range(len(self.weights)):
                step = max(step, abs(work.steps[output] * work.values[at]))
            share = min(max(floor, step) / work.sizes[at], 1.0)
            self.floors[slot >> np.uint64(self.block_bits)] = 0
        elif slot <= self.used[0]:
            self.set_estimate(self.id_in(slot), slot, work)
        self.used[0] = max(self.used[0], slot)
        self.keys.assign(slot, key)
        for output in range(len(self.weights)):
            self.weights[output, slot] = work.estimates[output, at] * share
        work.values[at] = 0

    def set_estimate(self, key: np.uint64, slot: np.uint64, work: Workspace) -> None:
        """Make the sketch's estimate of a feature equal the weight in a slot."""
        sketch, depth = self.sketch, len(self.sketch.keys)
        for output in range(len(self.weights) if depth else 0):
            for row in range(depth):  # insertion sort
                cell, sign = sketch.locate_id(key, row)
                term, place = sketch.table[output, cell] * sign, row
                while place and work.terms[place - 1] > term:
                    work.terms[place] = work.terms[place - 1]
                    place -= 1
                work.terms[place] = term
            median = (work.terms[(depth - 1) // 2] + work.terms[depth // 2]) / 2
            for row in range(depth):
                cell, sign = sketch.locate_id(key, row)
                sketch.table[output, cell] += sign * (self.weights[output, slot] / math.sqrt(depth) - median)

    def rescale(self, factor: float) -> None:
        multiply(self.weights, factor)
        self.sketch.rescale(factor)
        self.note_outside_change()

    def slot_of(self, key: np.uint64) -> np.uint64:
        return self.keys.slot_of(key)

    def id_in(self, slot: np.uint64) -> np.uint64:
        return np.uint64(self.keys.ids[slot])

    def note_outside_change(self) -> None:
        for block in range(len(self.floors)):
            self.floors[block] = 0


def active_set(ids: np.ndarray, weights: np.ndarray, capacity: int, sketch: Sketch, *, predicts: bool) -> ActiveSet:
    """A store with room for `capacity` features, holding the given ones. It keeps ids in their given type."""
    slots = np.zeros((len(sketch.table), capacity + 1), np.float32)
    slots[:, 1 : len(ids) + 1] = weights
    block_bits = max(4, (capacity.bit_length() - 1) // 2)
    floors = np.zeros((capacity >> block_bits) + 1, np.float32)
    used = np.array([len(ids)], np.uint64)
    return ActiveSet(slots, build_index(ids, capacity, ids.dtype), floors, block_bits, used, sketch, predicts)
