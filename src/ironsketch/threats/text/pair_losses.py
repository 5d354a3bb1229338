"""What word edits can cost a model that also reads adjacent pairs of words.

An inserted word breaks one pair, and makes two pairs and itself. A removed word takes its pairs with it, and its
neighbours join. Each effect is bounded by itself, so the sum holds however the edits meet.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ironsketch.features.matrices import indptr_of, row_lengths
from ironsketch.features.pairs import pair_ids, word_ids
from ironsketch.features.readings import Text
from ironsketch.jit import kernel
from ironsketch.readers.rows import SparseRows
from ironsketch.threats.solver import ClassPair


class Repeats(NamedTuple):
    """Which entries of a row are equal. Equal ones form a group, and groups are numbered in order of appearance."""

    previous: np.ndarray  # the last equal entry before each, or -1
    group: np.ndarray


class Occurrences:
    """Some texts' words in order, with the margin that goes with each word and with the pair that it ends."""

    def __init__(self, hashes: SparseRows, reading: Text, pair: ClassPair) -> None:
        self.hashes, self.reading, self.pair = hashes, reading, pair
        words, lengths = hashes.ids, row_lengths(hashes)
        self.rows = np.repeat(np.arange(len(lengths)), lengths)
        self.ends_pair = np.arange(len(words)) > hashes.indptr[self.rows]
        self.by_pair = self._shares(pair_ids(np.roll(words, 1), words, reading.space), self.ends_pair)

    def breaks(self) -> SparseRows:
        """The margin that is lost with each pair."""
        return self.hashes._replace(values=self.by_pair)

    def removals(self, most_removed: int, *, bound: bool = True) -> SparseRows:
        """For each distinct word, the most margin that its removal takes while up to `most_removed` words go.

        Without `bound` it is an estimate, which also counts what the removal gives back.
        """
        words, floor = self.hashes.ids, 0 if bound else -np.inf
        repeats, by_pair = _repeats(self.rows, words), np.maximum(self.by_pair, floor)
        by_word = np.maximum(self._shares(word_ids(words, self.reading.space), np.ones(len(words), bool)), floor)
        losses = by_word + by_pair + np.roll(by_pair, -1) + self._joins(repeats.previous, most_removed)
        is_first = repeats.previous < 0
        return SparseRows(indptr_of(is_first)[self.hashes.indptr], words[is_first], np.bincount(repeats.group, losses))

    def _joins(self, previous: np.ndarray, most_removed: int) -> np.ndarray:
        """For each place, the most gained from the new pair across a removed stretch that starts there."""
        words, gains = self.hashes.ids, np.zeros(len(previous))
        starts = np.flatnonzero(self.ends_pair)
        stops = starts.copy()
        for _ in range(most_removed):
            _take_one_more_word(words, previous, starts, stops, self.hashes.indptr[self.rows[starts] + 1])
            starts, stops = starts[stops >= 0], stops[stops >= 0]
            if not len(starts):
                break
            joined = pair_ids(words[starts - 1], words[stops], self.reading.space)
            gains[starts] = np.maximum(gains[starts], -self.pair.weights(joined))
        return gains

    def _shares(self, ids: np.ndarray, is_real: np.ndarray) -> np.ndarray:
        """A feature that counts once is lost only with all its occurrences, so they share its weight."""
        shares = self.pair.weights(ids) * is_real
        if not self.reading.counts:
            weighty = np.flatnonzero(shares)
            group = _repeats(self.rows[weighty], ids[weighty]).group
            shares[weighty] /= np.bincount(group)[group]
        return shares


def _repeats(rows: np.ndarray, keys: np.ndarray) -> Repeats:
    order = np.argsort(keys, kind="stable")
    is_repeat = np.zeros(len(keys), bool)
    is_repeat[1:] = (np.diff(keys[order]) == 0) & (np.diff(rows[order]) == 0)
    previous, first = np.empty((2, len(keys)), np.int64)
    previous[order] = np.where(is_repeat, np.roll(order, 1), -1)
    first[order] = order[~is_repeat][np.cumsum(~is_repeat) - 1]
    return Repeats(previous, indptr_of(previous < 0)[first])


@kernel()
def _take_one_more_word(
    words: np.ndarray, previous: np.ndarray, starts: np.ndarray, stops: np.ndarray, ends: np.ndarray
) -> None:
    """Move each stop to the next word that its stretch does not hold, or to -1 if nothing can join across it."""
    for at in range(len(starts)):
        stop = stops[at] + 1
        if words[stop - 1] == words[starts[at] - 1]:  # the word before the stretch would go too
            stop = ends[at]
        while stop < ends[at] and previous[stop] >= starts[at]:
            stop += 1
        stops[at] = stop if stop < ends[at] else -1
