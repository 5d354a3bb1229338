"""The word edits that lower `dot + price * size` most, for one text.

With x the text's weighted counts before normalising, `dot` is w.x, and `size` is the sum of x squared (l2) or of |x|.
Both are sums over features, so each feature is an item of a knapsack. An item's cost may not be convex in the number
of words added, so the bound follows its convex envelope, over which the greedy choice is the best.
"""

import math
from typing import NamedTuple

import numpy as np

from ironsketch.features.weighted_text import Weighting
from ironsketch.jit import inline, subroutine
from ironsketch.threats.moves import build_heap, pop_largest, replace_largest


class Terms(NamedTuple):
    """The features in a text, and then those that could be added to it."""

    features: np.ndarray
    weights: np.ndarray
    idf: np.ndarray
    counts: np.ndarray
    highest: np.ndarray  # removals can leave any count from `counts - highest` to this
    words: np.ndarray  # the removals that it takes to empty the feature; 0 if none would
    groups: np.ndarray  # 1 for a feature of n-grams, which have a budget of their own
    added: np.ndarray  # by the chosen edits; negative for words of negative sign
    removed: np.ndarray
    steps: np.ndarray  # the next change to `added`
    gains: np.ndarray  # from a removal, or from each word of the next step
    heap: np.ndarray


def empty_terms(capacity: int) -> Terms:
    kinds = np.int64, float, float, float, float, np.int64, np.uint8, float, bool, float, float, np.uint32
    return Terms(*(np.empty(capacity + 1, kind) for kind in kinds))


@inline()
def weighted(weighting: Weighting, idf: float, count: float) -> float:
    if count > 1 and weighting.binary:
        return idf
    return idf * (1 + math.log(count) if count > 1 and weighting.sublinear else count)


@inline()
def size_of(weighting: Weighting, value: float) -> float:
    return value * value if weighting.norm == 2 else abs(value)


@inline()
def _cost(weighting: Weighting, terms: Terms, item: int, price: float, count: float) -> float:
    value = weighted(weighting, terms.idf[item], count)
    return terms.weights[item] * value + price * size_of(weighting, value)


@subroutine()
def removal_gain(
    weighting: Weighting, terms: Terms, count: int, group: int, price: float, removals: int, adds: int
) -> float:
    """A bound on what the removals gain. Marks in `removed` some that are within the budget."""
    for item in range(count):
        terms.gains[item] = 0.0
        if terms.groups[item] == group:
            least = _cost(weighting, terms, item, price, 0.0)
            if adds or terms.words[item] != 1:  # a word may be put back, or others may share its feature
                least = min(least, _least_partial_cost(weighting, terms, item, price))
            terms.gains[item] = _cost(weighting, terms, item, price, terms.counts[item]) - least
    size, gain, left = build_heap(terms.gains, count, terms.heap, 0.0), 0.0, removals
    for taken in range(min(size, removals)):
        item = int(pop_largest(terms.gains, terms.heap, size - taken))
        gain += terms.gains[item]
        if 0 < terms.words[item] <= left and _cost(weighting, terms, item, price, terms.counts[item]) > 0:
            terms.removed[item], left = True, left - terms.words[item]
    return gain


@inline()
def _least_partial_cost(weighting: Weighting, terms: Terms, item: int, price: float) -> float:
    low, high = terms.counts[item] - terms.highest[item], terms.highest[item]
    if price > 0 and weighting.norm == 2:  # the cost is a parabola in the value, and least beside its vertex
        vertex = -terms.weights[item] / (2 * price * terms.idf[item])
        below = np.floor(math.exp(min(vertex - 1, 50.0)) if weighting.sublinear else vertex)
        low, high = min(max(below, low), high), min(max(below + 1, low), high)
    return min(_cost(weighting, terms, item, price, low), _cost(weighting, terms, item, price, high))


@subroutine()
def addition_gain(
    weighting: Weighting, terms: Terms, count: int, group: int, price: float, adds: int, removals: int
) -> float:
    """A bound on what the additions gain on top of the removals. Notes them in `added`."""
    for item in range(count):
        terms.gains[item] = 0.0
        if terms.groups[item] == group:
            _next_step(weighting, terms, item, price, adds, removals)
    size, gain, left = build_heap(terms.gains, count, terms.heap, 0.0), 0.0, float(adds)
    while size and left:
        item = int(terms.heap[0])
        if terms.gains[item] <= 0:
            break
        taken = min(abs(terms.steps[item]), left)
        gain, left = gain + taken * terms.gains[item], left - taken
        terms.added[item] += math.copysign(taken, terms.steps[item])
        _next_step(weighting, terms, item, price, adds, removals)
        replace_largest(terms.gains, terms.heap, size)
    return gain


@subroutine()
def _next_step(weighting: Weighting, terms: Terms, item: int, price: float, adds: int, removals: int) -> None:
    """Find the next edge of the item's envelope: the run of words with the highest mean gain."""
    terms.gains[item], room = 0.0, adds - abs(terms.added[item])
    if room < 1 or (price >= 0 and terms.weights[item] >= 0 and not weighting.signed):
        return
    for direction in range(1 + weighting.signed):
        sign, start = 1.0 - 2 * direction, terms.counts[item]
        if removals and price < 0:  # the cost is concave, so words gain most after the others' removal
            start = start - terms.highest[item] if direction else terms.highest[item]
        start += terms.added[item]
        before, run = _cost(weighting, terms, item, price, start), room if price < 0 and not weighting.binary else 1.0
        gain = (before - _cost(weighting, terms, item, price, start + sign * run)) / run
        if run > 1 and gain > 0 and weighting.sublinear:  # the mean gain rises and then falls
            run, gain = 1.0, before - _cost(weighting, terms, item, price, start + 1)
            while run < room:
                longer = (before - _cost(weighting, terms, item, price, start + run + 1)) / (run + 1)
                if longer < gain:
                    break
                run, gain = run + 1, longer
        if gain > terms.gains[item]:
            terms.gains[item], terms.steps[item] = gain, sign * run
