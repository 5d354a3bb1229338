"""Whether word edits can take away the margin `bias + dot / norm` of a text whose counts are normalised.

The margin has the sign of `dot + bias * norm`. For any price, the knapsack gives a floor under `dot + price * size`.
Under l1 the norm is the size, so one floor decides. Under l2 it is the size's square root, which is the least over
t > 0 of `size / 2t + t / 2`, so the price is `bias / 2t`:

- With a negative bias, any one t gives a proof, and bisection looks for one.
- With a positive bias, each t rules out the attacks whose norm lies in an interval about t. A sweep covers all norms.
"""

import math
from typing import NamedTuple

import numpy as np

from ironsketch.features.weighted_text import TermCounts, Weighting
from ironsketch.jit import inline, kernel, subroutine
from ironsketch.threats.text.knapsack import Terms, addition_gain, removal_gain, size_of, weighted
from ironsketch.threats.text.shortlist import Shortlists

_BISECTIONS = 16
_INTERVALS = 200
_LEAST_PROGRESS = 0.03  # an attack is not refined for less than this share of its effect
_ROUNDING = 2.0**-40


class Space(NamedTuple):
    """A vectorizer's features."""

    weighting: Weighting
    idf: np.ndarray
    least_idf: float  # no text that has a term has a smaller norm
    groups: np.ndarray
    made: int  # the most n-grams that one inserted word makes, and that one deleted occurrence breaks
    broken: int  # the other way about


class Texts(NamedTuple):
    terms: TermCounts
    rows: np.ndarray  # those to work on
    weights: np.ndarray  # of their entries, one row after another
    repeats: np.ndarray  # by row to work on: the occurrences that one removal may delete
    biases: np.ndarray  # likewise: the margin without the text


class Work(NamedTuple):
    """Scratch space for one text at a time."""

    terms: Terms
    is_present: np.ndarray  # by feature
    lowest: np.ndarray  # one number: the least `dot / norm` that real edits have reached
    features: np.ndarray  # those edits
    changes: np.ndarray  # the words added, negative for those of negative sign; 0 for a removal


@inline()
def _load(space: Space, texts: Texts, at: int, first_weight: int, work: Work) -> int:
    counted, terms, row = texts.terms, work.terms, texts.rows[at]
    first, present = counted.indptr[row], counted.indptr[row + 1] - counted.indptr[row]
    for item in range(present):
        feature = terms.features[item] = counted.features[first + item]
        terms.weights[item], terms.idf[item] = texts.weights[first_weight + item], space.idf[feature]
        terms.counts[item], terms.highest[item] = counted.counts[first + item], counted.highest[first + item]
        terms.words[item], terms.groups[item] = counted.words[first + item], space.groups[feature]
        work.is_present[feature] = True
    work.lowest[0] = np.inf
    return present


@inline()
def _unload(work: Work, present: int) -> None:
    for item in range(present):
        work.is_present[work.terms.features[item]] = False


@inline()
def _append_candidates(space: Space, lists: Shortlists, which: int, work: Work, count: int, adds: int) -> int:
    terms, depth = work.terms, adds
    for at in range(lists.starts[which], lists.starts[which + 1]):
        feature = lists.features[at]
        if lists.dominators[at] >= depth:
            break
        if work.is_present[feature]:
            depth += 1
            continue
        terms.features[count], terms.weights[count], terms.idf[count] = feature, lists.weights[at], space.idf[feature]
        terms.counts[count], terms.highest[count], terms.words[count], terms.groups[count] = 0.0, 0.0, 0, which % 2
        count += 1
    return count


@subroutine()
def _floor(
    weighting: Weighting, work: Work, present: int, count: int, price: float, budgets: tuple[int, ...]
) -> tuple[float, float]:
    """A floor under `dot + price * size`, and the norm after real edits that come close to it."""
    terms, floor, magnitude = work.terms, 0.0, 0.0
    for item in range(count):
        terms.added[item], terms.removed[item] = 0.0, False
    for item in range(present):
        value = weighted(weighting, terms.idf[item], terms.counts[item])
        floor += terms.weights[item] * value + price * size_of(weighting, value)
        magnitude += abs(terms.weights[item] * value) + abs(price) * size_of(weighting, value)
    for group in range(2):
        adds, removals, gain = budgets[2 * group], budgets[2 * group + 1], 0.0
        if removals:
            gain += removal_gain(weighting, terms, present, group, price, removals, adds)
        if adds:
            gain += addition_gain(weighting, terms, count, group, price, adds, removals)
        floor, magnitude = floor - gain, magnitude + gain
    return floor - _ROUNDING * magnitude, _try_edits(weighting, work, count)


@inline()
def _try_edits(weighting: Weighting, work: Work, count: int) -> float:
    """Keep the marked edits if they are the best so far, and return the norm that they leave."""
    terms, dot, size = work.terms, 0.0, 0.0
    for item in range(count):
        value = weighted(weighting, terms.idf[item], terms.counts[item] * (not terms.removed[item]) + terms.added[item])
        dot, size = dot + terms.weights[item] * value, size + size_of(weighting, value)
    norm = math.sqrt(size) if weighting.norm == 2 else size if weighting.norm else 1.0
    if (dot / norm if norm else 0.0) < work.lowest[0]:
        work.lowest[0], edits = dot / norm if norm else 0.0, 0
        for item in range(count if len(work.features) else 0):
            if terms.removed[item]:
                work.features[edits], work.changes[edits], edits = terms.features[item], 0, edits + 1
            if terms.added[item]:
                work.features[edits], work.changes[edits], edits = terms.features[item], terms.added[item], edits + 1
        for unused in range(edits, len(work.features)):
            work.features[unused] = -1
    return norm


@subroutine()
def _holds(
    space: Space, lists: Shortlists, work: Work, present: int, bias: float, add: int, remove: int, repeats: int
) -> bool:
    """Whether the margin is proved to stay positive."""
    weighting, deleted = space.weighting, remove * repeats
    budgets = add, remove, add * space.made + deleted * space.broken, add * space.broken + deleted * space.made
    count, price = present, bias if weighting.norm == 1 else 0.0
    for group in range(2):
        which = group + 2 * (bias < 0 and weighting.norm > 0)
        count = _append_candidates(space, lists, which, work, count, budgets[2 * group])
    floor, norm = _floor(weighting, work, present, count, price, budgets)
    if weighting.norm == 0:
        return floor + bias > 0
    if floor > 0 and (weighting.norm == 1 or bias >= 0):
        return True
    if bias + work.lowest[0] <= 0:
        return False
    if bias > 0 and weighting.norm == 2:
        return _holds_at_every_norm(space, work, present, count, bias, -floor / bias, budgets)
    if bias > 0:  # a text with no terms keeps the bias, though its floor is 0
        price = bias * (1 - 2.0**-24)
        return _floor(weighting, work, present, count, price, budgets)[0] + (bias - price) * space.least_idf > 0
    low, high, t = 0.0, np.inf, norm
    for _ in range(_BISECTIONS if weighting.norm == 2 and floor > 0 else 0):
        floor, norm = _floor(weighting, work, present, count, bias / (2 * t), budgets)
        if floor + bias * t / 2 > 0:
            return True
        # The best t is the norm of its own worst attack, which falls as t rises.
        low, high = (t, min(high, norm)) if norm > t else (max(low, norm), t)
        if high <= low * (1 + 1e-6) or bias + work.lowest[0] <= 0:
            break
        t = math.sqrt(low * high)
    return False


@inline()
def _holds_at_every_norm(
    space: Space, work: Work, present: int, count: int, bias: float, t: float, budgets: tuple[int, ...]
) -> bool:
    """For a positive bias, given that no attack leaves a norm above t."""
    for _ in range(_INTERVALS):
        if t < space.least_idf:
            return True
        spare = _floor(space.weighting, work, present, count, bias / (2 * t), budgets)[0] + bias * t / 2
        if spare <= 0 or bias + work.lowest[0] <= 0:
            return False
        # At a norm of x, dot + bias * x is at least spare - bias * (x - t)^2 / 2t.
        t -= math.sqrt(2 * t * spare / bias) * (1 - 2.0**-20)
    return False


@kernel()
def fill_radii(
    space: Space, lists: Shortlists, texts: Texts, add: int, remove: int, horizon: int, work: Work, radii: np.ndarray
) -> None:
    """One more than the largest budget at which each margin is proved to hold, looking no further than `horizon`."""
    budget, first_weight = max(add, remove), 0
    for at in range(len(radii)):
        present = _load(space, texts, at, first_weight, work)
        safe, unsafe, tried = 0, horizon + 1, budget
        while unsafe - safe > 1:
            adds, removals = tried * add // budget, tried * remove // budget
            if _holds(space, lists, work, present, texts.biases[at], adds, removals, texts.repeats[at]):
                safe = tried
            else:
                unsafe = tried
            work.lowest[0] = np.inf
            tried = min(2 * safe, horizon) if unsafe > horizon else (safe + unsafe) // 2
        radii[at], first_weight = unsafe, first_weight + present
        _unload(work, present)


@kernel()
def fill_edits(
    space: Space,
    lists: Shortlists,
    texts: Texts,
    add: int,
    remove: int,
    attempts: int,
    work: Work,
    features: np.ndarray,
    changes: np.ndarray,
    margins: np.ndarray,
) -> None:
    """The edits that lower each margin most, and what is left of it. One attempt flips the rows that more would."""
    first_weight = 0
    for at in range(len(margins)):
        present, bias = _load(space, texts, at, first_weight, work), texts.biases[at]
        # An attack that flips a text of some bias is then asked to flip one of a higher bias (Dinkelbach's method).
        for attempt in range(attempts if space.weighting.norm else 1):
            before = work.lowest[0]
            _holds(space, lists, work, present, bias, add, remove, texts.repeats[at])
            if attempt and work.lowest[0] >= before:
                break
            bias = -work.lowest[0] + _LEAST_PROGRESS * abs(work.lowest[0])
        for edit in range(len(work.features)):
            features[at, edit], changes[at, edit] = work.features[edit], work.changes[edit]
        margins[at], first_weight = texts.biases[at] + work.lowest[0], first_weight + present
        _unload(work, present)
