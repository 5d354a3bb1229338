"""The worst move of one row under a norm, and the smallest budget that costs it a given margin.

A row is a list of items. Moving item i by an amount of at most `rooms[i]` costs the score `gains[i]` times that.
Certificates, attacks and robust training all call these.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ironsketch.jit import inline, subroutine

LINF, L2, L1, L0, WORDS = range(5)
# A budget or room this close below a whole number of steps reaches it: 0.3 / 0.1 is 2.9999999999999996.
GRID_TOLERANCE = 1e-9
ROOM_TOLERANCE = 1e-4  # looser, since rooms come from float32 values such as k / 255
_BANDS = (1 / 2, 1 / 8, 0.0)


class Items(NamedTuple):
    gains: np.ndarray
    rooms: np.ndarray
    amounts: np.ndarray
    keys: np.ndarray
    heap: np.ndarray


def empty_items(capacity: int) -> Items:
    size = max(capacity, 1)
    return Items(np.zeros(size), np.zeros(size), np.zeros(size), np.zeros(size), np.zeros(size, np.uint32))


@inline()
def on_grid(amount: Any, step: float, tolerance: float) -> Any:
    """The amount cut to whole steps; a step of 0 means no grid."""
    return np.floor(amount / step + tolerance) * step if step else amount


@inline()
def build_heap(keys: np.ndarray, count: int, heap: np.ndarray, floor: float) -> int:
    """Heap the items with a key above `floor`, largest on top, and return how many they are."""
    size = 0
    for item in range(count):
        heap[size] = item
        size += keys[item] > floor
    for top in range(size // 2 - 1, -1, -1):
        _sift_down(keys, heap, top, size)
    return size


@inline()
def pop_largest(keys: np.ndarray, heap: np.ndarray, size: int) -> int:
    """Take the top item off a heap, whose size the caller then lowers by one."""
    item = heap[0]
    heap[0] = heap[size - 1]
    _sift_down(keys, heap, 0, size - 1)
    return item


@inline()
def replace_largest(keys: np.ndarray, heap: np.ndarray, size: int) -> None:
    """Mend a heap whose top item has a new key."""
    _sift_down(keys, heap, 0, size)


@inline()
def _sift_down(keys: np.ndarray, heap: np.ndarray, place: int, size: int) -> None:
    item = heap[place]
    while 2 * place + 1 < size:
        child = 2 * place + 1
        if child + 1 < size:
            child += keys[heap[child + 1]] > keys[heap[child]]
        if keys[heap[child]] <= keys[item]:
            break
        heap[place] = heap[child]
        place = child
    heap[place] = item


@inline(reorder=True)
def stretched(norm: int, stretch: float, gains: np.ndarray, rooms: np.ndarray, count: int) -> tuple[float, ...]:
    """Under Linf every item moves by `stretch`, and under L2 by `stretch` times its gain, until it has no room.

    Returns the loss and squared length of the stopped items, and the loss per stretch and number of the free ones.
    """
    loss = squares = pace = free = 0.0
    for item in range(np.uint64(count)):
        gain, room = gains[item], rooms[item]
        speed = gain if norm == L2 else 1.0
        is_free = (stretch * speed < room) & (gain > 0)
        stopped = room if (not is_free) & (gain > 0) else 0.0
        loss += gain * stopped
        squares += stopped * stopped
        pace += gain * speed if is_free else 0.0
        free += 1.0 if is_free else 0.0
    return loss, squares, pace, free


@inline()
def _fill_worths(norm: int, items: Items, count: int) -> float:
    """Under L1 a unit of budget buys an item's gain; under L0, its gain over its whole room. Returns the most."""
    most = 0.0
    for item in range(np.uint64(count)):
        gain, room = items.gains[item], items.rooms[item]
        worth = (gain * room if norm == L0 else gain) if (gain > 0) & (room > 0) else 0.0
        items.keys[item], most = worth, worth if worth > most else most
    return most


@inline()
def greedy_radius(norm: int, margin: float, items: Items, count: int) -> float:
    """The smallest L1 or L0 budget that costs `margin`.

    The best few items mostly suffice, so they are heaped in bands of worth, each wider than the last.
    """
    spent, most = 0.0, min(_fill_worths(norm, items, count), 1e300)
    for share in _BANDS:
        for size in range(build_heap(items.keys, count, items.heap, most * share), 0, -1):
            item = pop_largest(items.keys, items.heap, size)
            loss = items.gains[item] * items.rooms[item]
            if loss >= margin:
                return spent + (1.0 if norm == L0 else margin / items.gains[item])
            margin, items.keys[item] = margin - loss, 0.0
            spent += 1.0 if norm == L0 else items.rooms[item]
    return np.inf


@subroutine()
def fill_worst_amounts(norm: int, budget: float, step: float, items: Items, count: int) -> None:
    """Spend the budget where it costs the score most. Rooms must be whole steps."""
    gains, rooms, amounts = items.gains, items.rooms, items.amounts
    if norm == LINF:
        reach = on_grid(budget, step, GRID_TOLERANCE)
        for item in range(np.uint64(count)):
            amounts[item] = (reach if reach < rooms[item] else rooms[item]) if gains[item] > 0 else 0.0
    elif norm == L2:
        _fill_euclidean(budget, step, items, count)
    else:
        for item in range(np.uint64(count)):
            amounts[item] = 0.0
        left = budget if norm == L0 else on_grid(budget, step, GRID_TOLERANCE)
        _fill_worths(norm, items, count)
        for size in range(build_heap(items.keys, count if left > 0 else 0, items.heap, 0.0), 0, -1):
            item = pop_largest(items.keys, items.heap, size)
            amounts[item] = rooms[item] if norm == L0 else min(rooms[item], left)
            left -= 1.0 if norm == L0 else amounts[item]
            if left <= step / 2 * (norm == L1):
                break


@inline()
def _fill_euclidean(budget: float, step: float, items: Items, count: int) -> None:
    stretch, were_free = 0.0, -1.0
    while True:  # the stretch only rises, and each round that stops no item is the last
        _, squares, pace, free = stretched(L2, stretch, items.gains, items.rooms, count)
        if free == were_free or pace == 0:
            break
        stretch, were_free = max(stretch, math.sqrt(max(budget * budget - squares, 0.0) / pace)), free
    for item in range(np.uint64(count)):
        wanted = stretch * items.gains[item]
        items.amounts[item] = wanted if wanted < items.rooms[item] else items.rooms[item]
    if not step:
        return
    left = budget * budget * (1 + GRID_TOLERANCE)
    for item in range(count):
        items.amounts[item] = on_grid(items.amounts[item], step, GRID_TOLERANCE)
        left -= items.amounts[item] ** 2
        can_go_on = items.amounts[item] + step / 2 < items.rooms[item]
        items.keys[item] = items.gains[item] / (2 * items.amounts[item] + step) if can_go_on else 0.0
    for size in range(build_heap(items.keys, count, items.heap, 0.0), 0, -1):  # spend what rounding down left over
        item = pop_largest(items.keys, items.heap, size)
        cost = step * (2 * items.amounts[item] + step)
        if cost <= left:
            items.amounts[item] += step
            left -= cost
