"""Words as a CountVectorizer or HashingVectorizer sees them."""

from __future__ import annotations

import functools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np
import pyarrow as pa
from sklearn.feature_extraction import FeatureHasher

from ironsketch.features.matrices import indptr_of, keep_entries, summed
from ironsketch.features.readings import Text
from ironsketch.features.spans import Word
from ironsketch.features.words import FRESH_BLOCK, fresh_word
from ironsketch.interop.affine import name_of, refuse
from ironsketch.readers.rows import SparseRows

IGNORED = 2**63 - 1  # the id of a word that has no feature
# Patterns under which a space always separates words, so that words can be added and removed one by one.
_WORD_PATTERNS = re.compile(r"(\(\?u\))?(\\b)?(\\w|\\S|\[(a-z|A-Z|0-9|\\w|\\d|['_])+\])+(\+|\{\d+,\})(\\b)?")
_MOST_SIGMAS = 4  # between two spaces; the readings of more are not worth listing


class Vocabulary(Text):
    """Gives a vectorizer's words the ids from `first` on. A signed bucket has two ids, one for each sign."""

    is_sum_of_words = True

    def __init__(self, vectorizer: Any, first: int) -> None:
        self.vectorizer, self.first = vectorizer, first
        self.hashed = name_of(vectorizer) == "HashingVectorizer"
        if vectorizer.analyzer != "word":
            refuse(vectorizer, f"with analyzer={vectorizer.analyzer!r} its features are not words")
        is_custom = vectorizer.tokenizer or vectorizer.preprocessor or callable(vectorizer.strip_accents)
        if is_custom or vectorizer.input != "content" or not _WORD_PATTERNS.fullmatch(vectorizer.token_pattern):
            refuse(vectorizer, "with its own tokenizer, preprocessor or token_pattern, a word edit could do anything")
        if not vectorizer.binary and np.dtype(vectorizer.dtype).itemsize < 4:
            refuse(vectorizer, f"counts of dtype {np.dtype(vectorizer.dtype)} overflow, so the score is not a sum")
        self.signed = self.hashed and vectorizer.alternate_sign and not vectorizer.binary
        self.width = vectorizer.n_features if self.hashed else len(vectorizer.vocabulary_)
        self.analyse = vectorizer.build_analyzer()

    def by_id(self, by_feature: np.ndarray, *, sizes: bool) -> np.ndarray:
        """Weights by id, from weights by the vectorizer's output."""
        if not self.signed:
            return by_feature
        return np.stack([by_feature, by_feature if sizes else -by_feature], axis=2).reshape(len(by_feature), -1)

    def known_words(self, texts: Sequence[str | None]) -> list[str]:
        """Words with a feature: the vocabulary, or for a hasher those of some texts."""
        words = (
            dict.fromkeys(w for text in texts for w in self.analyse(text or ""))
            if self.hashed
            else self.vectorizer.vocabulary_
        )
        return self.read_as_themselves(list(map(str, words)))

    def read_as_themselves(self, words: list[str]) -> list[str]:
        if self.analyse(" ".join(words)) == words:
            return words
        return [word for word in words if self.analyse(word) == [word]]

    def features_of(self, words: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """Each word's place among the vectorizer's outputs, or -1, and its sign."""
        if not self.hashed or not words:
            vocabulary = getattr(self.vectorizer, "vocabulary_", {})
            return np.array([vocabulary.get(word, -1) for word in words], np.int64), np.ones(len(words), np.int64)
        alternates = self.vectorizer.alternate_sign and not self.vectorizer.binary
        hasher = FeatureHasher(self.width, input_type="string", alternate_sign=alternates)
        hashed = hasher.transform([word] for word in words)
        return hashed.indices.astype(np.int64), hashed.data.astype(np.int64)

    def ids(self, words: Sequence[str]) -> np.ndarray:
        features, signs = self.features_of(words)
        return np.where(features < 0, IGNORED, self._ids(features, signs < 0)).astype(np.uint64)

    def _ids(self, features: np.ndarray, negative: np.ndarray) -> np.ndarray:
        return self.first + (2 * features + negative if self.signed else features)

    def can_reach(self, ids: np.ndarray) -> np.ndarray:
        # Every entry counts, even one that does not spell itself: stripping accents can make capitals.
        return (self.first <= ids) & (ids < self.first + self.width * (1 + self.signed))

    @property
    def takes_fresh_words(self) -> bool:
        """Whether made-up words reach features."""
        return self.hashed and self.analyse(fresh_word(0)) == [fresh_word(0)]

    def fresh_ids(self, block: int) -> np.ndarray:
        if not self.takes_fresh_words:
            return np.full(FRESH_BLOCK, IGNORED, np.uint64)
        return self._ids(*fresh_hashes(block, self.width)).astype(np.uint64)

    def _word_by_word(self, cells: pa.ChunkedArray) -> SparseRows:
        """An entry for each distinct word of each text, with its count."""
        places: dict[str, int] = {}
        counted = [Counter(self.analyse(text or "")) for text in cells.to_pylist()]
        words = np.array([places.setdefault(word, len(places)) for counts in counted for word in counts], np.int64)
        values = np.array([count for counts in counted for count in counts.values()], float)
        rows = SparseRows(
            indptr_of(np.array([len(counts) for counts in counted], int)), self.ids(list(places))[words], values
        )
        return keep_entries(rows, rows.ids != IGNORED)

    def rows(self, cells: pa.ChunkedArray) -> SparseRows:
        rows = self._word_by_word(cells)
        merged = summed(rows, int(rows.ids.max(initial=0)) + 1)
        assert isinstance(merged, SparseRows)
        return merged._replace(values=np.ones(len(merged.ids))) if self.vectorizer.binary else merged

    def merges_words(self, cells: pa.ChunkedArray, ids: np.ndarray) -> bool:
        return self.hashed and len(self._word_by_word(cells).ids) != len(self.rows(cells).ids)

    def unsettled_rows(self, cells: pa.ChunkedArray) -> np.ndarray:
        return np.flatnonzero([self._is_unsettled(text or "") for text in cells.to_pylist()])

    def _is_unsettled(self, text: str) -> bool:
        """Whether an edit beside a capital sigma may turn its word into one with another feature.

        Python lower-cases it to a final sigma or not by the next letter, even one past a full stop or an apostrophe.
        """
        if "Σ" not in text or not self.vectorizer.lowercase:
            return False
        # A word of any token pattern lies between spaces, so the text's other words do not matter.
        for chunk in set(text.split()):
            places = [at for at, letter in enumerate(chunk) if letter == "Σ" and _is_beside_skipped(chunk, at)]
            if len(places) > _MOST_SIGMAS:
                return True
            if places and len(set(map(self._features, _with_either_sigma(chunk, places)))) > 1:
                return True
        return False

    def _features(self, text: str) -> tuple[Any, ...]:
        return tuple(self.ids(self.analyse(text)).tolist())

    def split(self, texts: Sequence[str]) -> Iterator[tuple[str, list[Word]]]:
        return map(self._split, texts)

    def _split(self, text: str) -> tuple[str, list[Word]]:
        prepared = self.vectorizer.build_preprocessor()(text)
        found = [match for match in re.finditer(self.vectorizer.token_pattern, prepared) if self.analyse(match[0])]
        ids = self.ids([match[0] for match in found]).tolist()
        words = [Word(match.start(), match.end(), match[0], key) for match, key in zip(found, ids, strict=True)]
        # The words' places hold in the original text only if preparing it changed nothing but letter case.
        return text if len(text) == len(prepared) and prepared in (text, text.lower()) else prepared, words


def fresh_hashes(block: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """A hasher's bucket for each made-up word of a block, and whether its sign is negative.

    This is MurmurHash3 of eight bytes. scikit-learn's takes a Python string for each of millions of words.
    """

    def rotated(values: np.ndarray, bits: int) -> np.ndarray:
        return values << bits | values >> 32 - bits

    state = np.zeros(1, np.uint32)
    for four in (np.frombuffer(fresh_word(block * FRESH_BLOCK)[:4].encode(), "<u4"), _endings()):
        state = rotated(state ^ rotated(four * 0xCC9E2D51, 15) * 0x1B873593, 13) * 5 + 0xE6546B64
    state ^= 8
    for bits, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1)):
        state = (state ^ state >> bits) * factor
    hashes = state.view(np.int32).astype(np.int64)
    return np.abs(hashes) % width, hashes < 0


@functools.cache
def _endings() -> np.ndarray:
    """The last four letters of a block's words, as integers."""
    letters = np.indices((26,) * 4, np.uint8).reshape(4, -1).T + ord("a")
    return np.ascontiguousarray(letters).view("<u4").ravel()


def _is_beside_skipped(text: str, at: int) -> bool:
    """Whether a neighbour of `text[at]` is a character that `str.lower` looks past to find the next letter."""
    neighbours = text[max(at - 1, 0) : at] + text[at + 1 : at + 2]
    return any(f"aΣ{other}".lower()[1] != f"aΣ{other}a".lower()[1] for other in neighbours)


def _with_either_sigma(text: str, places: list[int]) -> Iterator[str]:
    letters = list(text)
    for sigmas in product("σς", repeat=len(places)):
        for at, sigma in zip(places, sigmas, strict=True):
            letters[at] = sigma
        yield "".join(letters)
