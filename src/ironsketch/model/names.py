"""The bounded table of display names for hashed features.

Names are kept for the heaviest 1,024 sketched and 8,192 exact words found in a sample of the rows, and up to 1,000
categories a column. A feature with no name is listed as unknown. `inspect` and `top_features` rank features by their
*effect*: the standard deviation, over that sample, of what each adds to the score. A model saved without names, or in
format 1, ranks them by weight.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from ironsketch.features.featurizer import Featurizer
from ironsketch.features.index import build_index, find_slots
from ironsketch.features.inputs import Inputs, input_count
from ironsketch.features.matrices import extremes, to_sparse
from ironsketch.features.readings import BLANKS, string_buffers
from ironsketch.model.usage import Usage, usage_of
from ironsketch.model.weights import Weights

if TYPE_CHECKING:
    import pyarrow as pa

MOST_CATEGORIES = 1000  # a column
MOST_OWN = 8192  # features with a weight of their own
MOST_SHARED = 1024  # features that live in a sketch
LONGEST_NAME = 100
_SPELLED_BYTES = 2**16  # of text, searched at a time
COMMON = 5  # a value in fewer rows than this may point to one person


@dataclass(frozen=True, eq=False)
class Names:
    """The heaviest words (or bare ids) seen in training, and each column's categories."""

    ids: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint64))
    counts: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint32))
    columns: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint16))  # positions among the text columns
    words: tuple[str, ...] = ()
    categories: dict[str, tuple[str, ...]] = field(default_factory=dict)
    unlisted: tuple[str, ...] = ()  # columns with categories that are not in the table
    id_range: tuple[int, ...] = ()  # the least and the largest id, where ids are open-ended
    rare: dict[str, dict[str, int]] = field(default_factory=dict)  # the rows of categories seen in few; never saved
    weightless: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint32))  # ids of categories left unnamed
    usage: Usage = field(default_factory=Usage)  # over the rows of `counts`, which says as much for words

    @property
    def nbytes(self) -> int:
        strings = [*self.words, *(value for values in self.categories.values() for value in values)]
        arrays = self.ids, self.counts, self.columns, self.weightless, self.usage
        return sum(array.nbytes for array in arrays) + sum(len(text.encode()) for text in strings)

    def is_weightless(self, features: Featurizer, column: str, category: str) -> bool:
        """Whether training saw this category, and dropped its name because the model gives it no weight."""
        return bool(np.isin(features.category(column).ids([category]), self.weightless).all())

    def by_id(self, features: Featurizer) -> dict[int, tuple[str, str]]:
        """The column and spelling of every word and category that has a name."""
        entries = zip(self.ids.tolist(), self.columns.tolist(), self.words, strict=True)
        named = {key: (features.texts[column] if features.texts else "", word) for key, column, word in entries}
        for column, values in self.categories.items():
            ids = features.category(column).ids(values).tolist()
            named |= {key: (column, value) for key, value in zip(ids, values, strict=True)}
        return named

    def with_rows(self, features: Featurizer, inputs: Inputs) -> Names:
        """The table with the categories, or the range of ids, of more rows."""
        if features.has_open_ids:
            ids = to_sparse(features.encode(inputs)).ids
            return replace(self, id_range=joined_range([self.id_range, extremes(ids) if len(ids) else ()]))
        if not features.categories:
            return self
        table, names = features.table(inputs), self
        for column in features.categories:
            if len(self.categories.get(column, ())) < MOST_CATEGORIES or column not in self.unlisted:
                cells, counts = table[column].value_counts().flatten()
                values = ((cell or "").strip(BLANKS) for cell in cells.to_pylist())
                names = names.with_categories(column, zip(values, counts.to_pylist(), strict=True))
        return names

    def with_categories(self, column: str, counted: Iterable[tuple[str, int]]) -> Names:
        """The table with more of a column's categories, each with the rows that held it."""
        known = {_caseless(value): value for value in self.categories.get(column, ())}
        rare, unlisted = dict(self.rare.get(column, {})), set(self.unlisted)
        for value, count in counted:
            if (key := _caseless(value)) not in known:
                if len(known) >= MOST_CATEGORIES or len(value) > LONGEST_NAME:
                    unlisted.add(column)
                    continue
                known[key], rare[value] = value, 0
            if (rows := rare.pop(known[key], COMMON) + count) < COMMON:
                rare[known[key]] = rows
        categories = self.categories | {column: tuple(known.values())}
        return replace(self, categories=categories, unlisted=tuple(sorted(unlisted)), rare=self.rare | {column: rare})

    def with_sample(self, features: Featurizer, weights: Weights, sample: Inputs) -> Names:
        """The table with the words of a sample of rows, and with how much the features that weigh anything vary."""
        names = self._with_words(features, weights, sample)
        has_only_words = 0 < len(features.texts) == len(features.types) and not features.word_counts  # `counts` will do
        usage = self.usage.plus(Usage(input_count(sample)) if has_only_words else usage_of(features.encode(sample)))
        usage = usage.only(np.count_nonzero(weights.weights(usage.ids.astype(np.uint64)), axis=0) > 0)
        return replace(names, usage=usage).with_usage_of_named(features)

    def with_usage_of_named(self, features: Featurizer) -> Names:
        """The table with usage only for numbers and for the ids and categories that it lists."""
        if features.width is not None:  # every id is a number's
            return self
        listed = [features.category(column).ids(values) for column, values in self.categories.items()]
        listed.append(np.arange(len(features.numbers), dtype=np.uint64))
        listed += [self.ids] * (features.has_open_ids or features.word_counts)
        return replace(self, usage=self.usage.only(np.isin(self.usage.ids.astype(np.uint64), np.concatenate(listed))))

    def spreads(self, ids: np.ndarray) -> np.ndarray | None:
        """Each feature's standard deviation over the training rows, or None if the model does not know them."""
        if not self.usage.rows:
            return None
        spreads = self.usage.of_ids(ids)[1]
        shares = np.append([0.0], self.counts)[find_slots(build_index(self.ids), ids)] / self.usage.rows
        return np.where(spreads > 0, spreads, np.sqrt(shares * np.maximum(1 - shares, 0)))

    def _with_words(self, features: Featurizer, weights: Weights, sample: Inputs) -> Names:
        """The table with the sample's words added, cut back to those that now matter most."""
        if features.texts:
            table = features.table(sample)
            seen = np.concatenate([features.text(column).rows(table[column]).ids for column in features.texts])
        elif features.has_open_ids:
            seen = to_sparse(features.encode(sample)).ids.astype(np.uint64)
        else:
            return self
        ids, counts = self.heaviest(weights, seen)
        spelled = dict(zip(self.ids.tolist(), zip(self.columns.tolist(), self.words, strict=True), strict=True))
        if features.texts:
            spelled = _spell(features, table, np.setdiff1d(ids, self.ids)) | spelled
            named = np.array([key in spelled for key in ids.tolist()], bool)
            ids, counts = ids[named], counts[named]
        entries = [spelled.get(key, (0, "")) for key in ids.tolist()]
        columns = np.array([column for column, _ in entries], np.uint16)
        return replace(self, ids=ids, counts=counts, columns=columns, words=tuple(word for _, word in entries))

    def heaviest(self, weights: Weights, seen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        new_ids, new_counts = np.unique(seen, return_counts=True)
        ids, position = np.unique(np.concatenate([self.ids, new_ids]), return_inverse=True)
        counts = np.bincount(position, np.concatenate([self.counts, new_counts]), len(ids))
        sizes = np.abs(weights.weights(ids)).max(axis=0)
        own = np.isin(ids, weights.own_ids, assume_unique=True)
        # A rare word that shares its cells with a telling one has that weight too. Only the most frequent are named.
        worth, shared = sizes * np.sqrt(counts), np.flatnonzero(~own & (sizes > 0))
        shared = shared[_top(worth[shared], 4 * MOST_SHARED)]
        shared = shared[np.argsort(-counts[shared], kind="stable")]
        _, first, group = np.unique(sizes[shared], return_index=True, return_inverse=True)
        shared = shared[counts[shared] == counts[shared[first]][group]]
        kept = np.sort(np.r_[np.flatnonzero(own)[_top(sizes[own], MOST_OWN)], shared[_top(worth[shared], MOST_SHARED)]])
        return ids[kept], np.minimum(counts[kept], 2**32 - 1).astype(np.uint32)


def _caseless(category: str) -> str:
    """Equal only for spellings that are sure to share an id, so that the list misses none."""
    return category.lower() if category.isascii() else category


def joined_range(ranges: Sequence[tuple[int, ...]]) -> tuple[int, ...]:
    ends = [int(end) for each in ranges for end in each]
    return (min(ends), max(ends)) if ends else ()


def _top(rank: np.ndarray, most: int) -> np.ndarray:
    return np.arange(len(rank)) if len(rank) <= most else np.sort(np.argpartition(-rank, most)[:most])


def _spell(features: Featurizer, table: pa.Table, ids: np.ndarray) -> dict[int, tuple[int, str]]:
    """The first spelling of each id in the table, in lower case. What stands before an @ is someone's address."""
    spelled: dict[int, tuple[int, str]] = {}
    step = max(_SPELLED_BYTES * table.num_rows // max(table.nbytes, 1), 1)
    for start, (position, column) in itertools.product(range(0, table.num_rows, step), enumerate(features.texts)):
        if not len(ids):  # heavy features are common, so the first rows often hold them all
            break
        reading = features.text(column)
        words = reading.listed(*string_buffers(table[column][start : start + step]))
        slots = find_slots(build_index(ids), words.ids)
        places = np.flatnonzero(slots)[::-1]
        places = places[np.take(words.text, words.ends[places], mode="clip") != ord("@")]
        first = np.full(len(ids) + 1, -1)
        first[slots[places]] = places
        found, ids, first = ids[first[1:] >= 0], ids[first[1:] < 0], first[first >= 0]
        for key, at in zip(found.tolist(), first.tolist(), strict=True):
            if words.ends[at] - words.starts[at] <= LONGEST_NAME:
                spelled[key] = position, reading.spelled(words, at)
    return spelled
