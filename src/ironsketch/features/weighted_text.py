"""Text whose word counts are weighted and normalised, as in tf-idf."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ironsketch.features.readings import Text
from ironsketch.readers.rows import SparseRows

if TYPE_CHECKING:
    import pyarrow as pa


class Weighting(NamedTuple):
    """How a feature's count becomes its value, apart from the feature's idf."""

    norm: int  # 1 or 2 for the l1 or l2 norm, which each row is divided by; 0 for none
    sublinear: bool  # a count of c is worth 1 + log(c)
    binary: bool  # any count is worth 1
    signed: bool  # some terms count -1 towards their feature


class TermCounts(NamedTuple):
    """Texts as sparse rows of counts. A term is a word or an n-gram, and hashing gives several terms one feature."""

    indptr: np.ndarray
    features: np.ndarray  # from 0
    counts: np.ndarray
    highest: np.ndarray  # the count of the terms with a positive sign alone
    words: np.ndarray  # how many distinct words have the feature; n-grams do not count


class WeightedText(Text, ABC):
    """An edit to one word may move every feature of the text, so the score is not a sum over words."""

    first: int  # the id of feature 0
    weighting: Weighting
    idf: np.ndarray  # by feature, and positive
    ngram_range: tuple[int, int]
    hashed: bool

    @abstractmethod
    def term_counts(self, cells: pa.ChunkedArray) -> TermCounts: ...

    @abstractmethod
    def most_repeats(self, cells: pa.ChunkedArray) -> np.ndarray:
        """How often each text's commonest word occurs, whether or not it has a feature."""

    @property
    @abstractmethod
    def takes_ngrams(self) -> np.ndarray:
        """Whether each feature may be that of several words in a row."""

    @property
    @abstractmethod
    def can_be_typed(self) -> np.ndarray:
        """Whether some one word has each feature."""

    @abstractmethod
    def words_for(self, wanted: Collection[tuple[int, int]]) -> dict[tuple[int, int], str]:
        """A word for each (feature, sign), where one can be found."""

    def rows(self, cells: pa.ChunkedArray) -> SparseRows:
        terms = self.term_counts(cells)
        return SparseRows(terms.indptr, (terms.features + self.first).astype(np.uint64), self.values(terms))

    def values(self, terms: TermCounts) -> np.ndarray:
        norm, sublinear, binary, _ = self.weighting
        values = (1.0 if binary else 1 + np.log(terms.counts) if sublinear else terms.counts) * self.idf[terms.features]
        if not norm:
            return values
        rows = np.repeat(np.arange(len(terms.indptr) - 1), np.diff(terms.indptr))
        lengths = np.bincount(rows, np.abs(values) ** norm) ** (1 / norm)
        return values / np.where(lengths > 0, lengths, 1)[rows]
