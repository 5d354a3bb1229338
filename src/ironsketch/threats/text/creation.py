"""The most that an attacker can gain from the features that typos make, whatever the text."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ironsketch.features.folding import MARK, character_table
from ironsketch.features.ngrams import LONGEST
from ironsketch.features.places import expansions
from ironsketch.features.readings import Text
from ironsketch.features.unicode import FOLD_APPEARANCE
from ironsketch.features.words import utf8_of
from ironsketch.model.linear import LinearScore
from ironsketch.threats.solver import ClassPair

_SHORT = 4  # characters that fold to at most this many may make any n-grams; the few that fold to more are tried
_OF_EACH_SIZE = "~£•"
_MOST_LISTED = 2048  # gains; after them each feature gains as much as the next best


class Creation(NamedTuple):
    """A bound for one class pair. Each edit gains `fixed`, and makes up to `free` features of the attacker's choice."""

    free: int
    fixed: float
    totals: np.ndarray  # the gain from the best 0, 1, 2, ... features
    tail: float  # from each further one
    by_character: float  # from making the text one character longer

    @property
    def is_harmless(self) -> bool:
        return not (self.fixed or self.tail or self.totals[-1])


def free_features(reading: Text) -> int:
    """How many features one edit makes, besides those wholly inside what a character folds to."""
    if reading.is_characters:
        return sum(_SHORT + size - 1 for size in range(1, LONGEST + 1))
    return 2 + 4 * reading.pairs  # a word on each side of the new character, each with two neighbours


def growths(reading: Text) -> tuple[list[str], np.ndarray]:
    """Characters that between them lengthen a text in every possible way, and what each adds to each length."""
    from ironsketch.readers.arrow import from_strings

    if not len(reading.length_ids):
        return [], np.zeros((0, 0))
    written = list(expansions())
    rows, sizes = reading.rows(from_strings(written)), np.zeros((len(written), len(reading.length_ids)))
    is_length, owners = np.isin(rows.ids, reading.length_ids), np.repeat(np.arange(len(written)), np.diff(rows.indptr))
    sizes[owners[is_length], rows.ids[is_length] - reading.length_ids[0]] = rows.values[is_length]
    ways, first = np.unique(sizes, axis=0, return_index=True)
    return [*_OF_EACH_SIZE, *(written[at] for at in first)], np.vstack([np.eye(len(_OF_EACH_SIZE)), ways])


class Creations:
    """What the class pairs of one score share, for one set of columns."""

    def __init__(self, score: LinearScore, columns: Sequence[str]) -> None:
        readings, weights = [score.features.text(column) for column in columns], score.weights
        self.columns = columns
        self.free, self.counts = max(map(free_features, readings)), readings[0].counts
        self.reachable = weights.weights(weights.own_ids[readings[0].can_reach(weights.own_ids)]).T
        self.lengths = [weights.weights(reading.length_ids).T for reading in readings if len(reading.length_ids)]
        self.growers, self.growths = growths(max(readings, key=lambda reading: len(reading.length_ids)))
        self.inner = [(owners, weights.weights(ids).T) for owners, ids in map(_inner_features, readings)]

    def bound(self, pair: ClassPair) -> Creation:
        gains, tail = -pair.margin(self.reachable), pair.score.weights.shared_bound(pair.mixture)
        listed = 0 if self.counts else _MOST_LISTED
        gains = gains[gains > tail]
        if len(gains) > listed:
            gains = -np.partition(-gains, listed)
            gains, tail = gains[:listed], float(gains[listed])
        totals = np.cumsum(np.r_[0, np.repeat(-np.sort(-gains), len(self.columns))])  # once in each column
        fixed = self._inner_gains(pair).max(initial=0) + self._length_gains(pair).max(initial=0)
        by_character = max((-pair.margin(weights).min() for weights in self.lengths), default=0.0)
        return Creation(self.free, float(fixed), totals, float(tail), float(max(by_character, 0)))

    def best_expansions(self, pair: ClassPair) -> list[str]:
        """Characters that gain by what they fold to, for an attack to try."""
        written, inner, lengths = list(expansions()), self._inner_gains(pair), self._length_gains(pair)
        best = [written[at] for at in np.argsort(-inner)[:2] if inner[at] > 0]
        return best + [self.growers[at] for at in np.argsort(-lengths)[:6] if lengths[at] > 0]

    def _inner_gains(self, pair: ClassPair) -> np.ndarray:
        """By expansion."""
        gains = [(owners, np.maximum(-pair.margin(weights), 0)) for owners, weights in self.inner]
        return np.max([np.bincount(*each, minlength=len(expansions())) for each in gains], axis=0)

    def _length_gains(self, pair: ClassPair) -> np.ndarray:
        """By way of growing."""
        gains = [self.growths @ np.maximum(-pair.margin(weights), 0) for weights in self.lengths]
        return np.max(gains, axis=0) if gains else np.zeros(0)


def _inner_features(reading: Text) -> tuple[np.ndarray, np.ndarray]:
    """The features wholly inside expansions, which no neighbour can change: each one's expansion, and its id."""
    if reading.space.folding != FOLD_APPEARANCE:
        return np.zeros(0, int), np.zeros(0, np.uint64)
    listed = reading.listed(*_framed_expansions(reading.is_characters))
    owners = np.repeat(np.arange(len(listed.indptr) - 1), np.diff(listed.indptr))
    is_inner = (listed.starts > listed.offsets[owners]) & (listed.ends < listed.offsets[owners + 1])
    is_inner &= reading.can_reach(listed.ids)
    return owners[is_inner], listed.ids[is_inner]


@functools.cache
def _framed_expansions(for_ngrams: bool) -> tuple[np.ndarray, np.ndarray]:
    """Each expansion between two letters. Its last accents sort with their neighbours, so their n-grams are free."""
    marks = "".join(map(chr, np.flatnonzero(character_table().kinds & MARK).tolist()))
    if for_ngrams:
        return utf8_of([f"a{one.rstrip(marks)}a" * (len(one) > _SHORT) for one in expansions().values()])
    return utf8_of([f"a{one}a" for one in expansions()])
