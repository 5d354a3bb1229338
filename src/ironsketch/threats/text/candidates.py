"""The words that an attacker could add: how much they can cost a class pair, and real strings that do."""

from __future__ import annotations

import weakref
from typing import NamedTuple

import numpy as np

from ironsketch.features.featurizer import Featurizer
from ironsketch.features.words import FRESH_BLOCK, fresh_word
from ironsketch.model.linear import LinearScore
from ironsketch.threads import ordered_map
from ironsketch.threats.solver import ClassPair

MOST_TRIES = 2**27
_HOPELESS_BLOCKS = 2  # where the best word is out of reach, a short search still finds harmful ones
TOLERANCE = 1e-5  # deep sketches add their cells in float32


class Addition(NamedTuple):
    gain: float
    word: str
    id: int
    column: str


class WordCandidates:
    """`gains` are those of the words with a weight of their own, best first; after them each word gains `tail`.

    Some string of each column may hash to the same id, so a weight is listed once for each column that can reach it.
    """

    def __init__(self, pair: ClassPair, features: Featurizer, columns: tuple[str, ...]) -> None:
        self.features, self.columns = features, columns
        weights = pair.score.weights
        own = [weights.own_ids[features.text(column).can_reach(weights.own_ids)] for column in columns]
        gains = -pair.weights(np.concatenate(own))
        self.tail = weights.shared_bound(pair.mixture)
        self.rarity = weights.shared_rarity
        if features.word_counts and gains.max(initial=0) > self.tail:  # the best word can be repeated
            self.tail, self.rarity = float(gains.max()), features.tries_to_hit_an_id
        self.gains = -np.sort(-gains[gains > self.tail])
        self._found: dict[tuple[str, int], Addition] | None = None
        self._blocks_searched = 0

    def additions(self, pair: ClassPair, listed: int, repeated: int, *, search: bool) -> list[Addition]:
        """The most harmful known strings, best first.

        With `search`, look for strings that attain the first `listed` gains, and for `repeated` that attain the tail.
        """
        found = self._known(pair)
        if search and not self.attains(pair, listed, repeated):
            self._search(pair, listed, repeated)
        return sorted(found.values(), key=lambda addition: -addition.gain)

    def attains(self, pair: ClassPair, listed: int, repeated: int) -> bool:
        repeated = min(repeated, 1) if self.features.word_counts else repeated
        wanted = np.r_[self.gains[:listed], [self.tail] * repeated * (self.tail > 0)]
        gains = self._named(pair)[1] if self._found is None else [one.gain for one in self._found.values()]
        known = -np.sort(np.negative(gains))[: len(wanted)]
        return len(known) == len(wanted) and bool((known >= wanted * (1 - TOLERANCE * (self.tail > 0))).all())

    def expected_tries(self, listed: int, repeated: int) -> float:
        repeated = min(repeated, 1) if self.features.word_counts else repeated
        return repeated * self.rarity if repeated and self.tail else self.features.tries_to_hit_an_id * bool(listed)

    def _named(self, pair: ClassPair) -> tuple[np.ndarray, np.ndarray]:
        """The harmful words' places in the model's table of names, and their gains."""
        names = pair.score.names
        here = np.flatnonzero(np.isin(names.columns, list(map(self.features.texts.index, self.columns))))
        gains = -pair.weights(names.ids[here])
        return here[gains > 0], gains[gains > 0]

    def _known(self, pair: ClassPair) -> dict[tuple[str, int], Addition]:
        if self._found is None:
            names, (places, gains) = pair.score.names, self._named(pair)
            harmful = (
                Addition(gain, names.words[at], int(names.ids[at]), self.features.texts[names.columns[at]])
                for gain, at in zip(gains.tolist(), places.tolist(), strict=True)
            )
            self._found = {(addition.column, addition.id): addition for addition in harmful}
        return self._found

    def _search(self, pair: ClassPair, listed: int, repeated: int) -> None:
        found, count = self._known(pair), listed + repeated
        in_reach = self.expected_tries(listed, repeated) <= MOST_TRIES
        last = MOST_TRIES // FRESH_BLOCK if in_reach else _HOPELESS_BLOCKS
        floor = 0.0

        def try_block(block: int) -> list[Addition]:
            return [addition for column in self.columns for addition in try_column(block, column)]

        def try_column(block: int, column: str) -> list[Addition]:
            ids = self.features.text(column).fresh_ids(block)
            weights = pair.weights(ids)
            hits = np.flatnonzero(weights < -floor)
            hits = (
                hits[np.unique(ids[hits], return_index=True)[1]] if self.features.tries_to_hit_an_id < 2**40 else hits
            )
            if len(hits) > count:
                hits = hits[np.argpartition(weights[hits], count)[:count]]
            return [
                Addition(-float(weights[at]), fresh_word(block * FRESH_BLOCK + int(at)), int(ids[at]), column)
                for at in hits
            ]

        if in_reach:
            floor = (self.tail or float(self.gains[:listed][-1])) * (1 - TOLERANCE)
        for additions in ordered_map(try_block, range(self._blocks_searched, last)):
            self._blocks_searched += 1
            for addition in additions:
                found.setdefault((addition.column, addition.id), addition)
            if additions and self.attains(pair, listed, repeated):
                break


_cached: weakref.WeakKeyDictionary[LinearScore, dict[tuple[int, int, tuple[str, ...]], WordCandidates]] = (
    weakref.WeakKeyDictionary()
)


def candidates_for(pair: ClassPair, features: Featurizer, columns: tuple[str, ...]) -> WordCandidates:
    """One list for each class pair of a score, so that later batches and budgets do not search again."""
    by_pair, key = _cached.setdefault(pair.score, {}), (pair.own, pair.rival, columns)
    if key not in by_pair:
        by_pair[key] = WordCandidates(pair, features, columns)
    return by_pair[key]
