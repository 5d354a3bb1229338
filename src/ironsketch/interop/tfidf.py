"""Words as a vectorizer sees them when its counts are weighted, normalised or of n-grams.

Tf-idf divides each text's values by their norm, so one added word shrinks all the others. The certificate allows for
that, for repeated words, and for every word in the vocabulary. The vectorizer may be a branch of a `ColumnTransformer`.

The certificate under `Words` is, for each kind of steps:

- `TfidfVectorizer`, or `CountVectorizer` and then `TfidfTransformer` or `Normalizer`. Any of `sublinear_tf`, `binary`,
  `use_idf`, stop words, and an l1 or l2 norm: a lower bound that is nearly always exact.
- `HashingVectorizer`, alone or before those: the same, but looser where two words of one text share a bucket.
- Word n-grams: a loose lower bound, which assumes that an edit makes the most harmful n-grams and breaks the most
  helpful. The attack only appends and removes single words.
- Character n-grams, your own tokenizer, `norm="max"`, or normalising after a projection: none.

`exact` is true if an attack flips every row that is not certified. Radii are searched up to 256 words, or twice the
budget if that is more, and a row that holds there gets the next number.
"""

from __future__ import annotations

import copy
from collections import Counter
from collections.abc import Collection, Sequence
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse

from ironsketch.features.matrices import indptr_of
from ironsketch.features.weighted_text import TermCounts, WeightedText, Weighting
from ironsketch.features.words import FRESH_BLOCK, fresh_word
from ironsketch.interop.affine import name_of, refuse
from ironsketch.interop.vectorizers import Vocabulary, fresh_hashes
from ironsketch.threats.text.candidates import MOST_TRIES

VECTORIZERS = ("CountVectorizer", "HashingVectorizer", "TfidfVectorizer")
_NORMS = {None: 0, "l1": 1, "l2": 2}
_NAMING_TEXTS = 200
_BLOCK_TEXTS = 1024  # whose terms are held as Python strings at once


def text_steps(steps: list[Any]) -> list[Any]:
    """The vectorizer that the steps begin with, if they do, and the steps that then weight its counts."""
    if not steps or name_of(steps[0]) not in VECTORIZERS:
        return []
    others = (at for at, step in enumerate(steps) if at and name_of(step) not in ("TfidfTransformer", "Normalizer"))
    return steps[: next(others, len(steps))]


def vocabulary_of(steps: list[Any], first: int) -> Vocabulary:
    """The reading that gives the features of some `text_steps` the ids from `first` on."""
    vectorizer = steps[0]
    is_sum = len(steps) == 1 and name_of(vectorizer) != "TfidfVectorizer" and not getattr(vectorizer, "norm", None)
    if is_sum and tuple(vectorizer.ngram_range) == (1, 1):
        return Vocabulary(vectorizer, first)
    return WeightedVocabulary(steps, first)


class WeightedVocabulary(WeightedText, Vocabulary):
    """Each of the vectorizer's outputs has one id, whatever the signs of its terms."""

    is_sum_of_words = False

    def __init__(self, steps: list[Any], first: int) -> None:
        Vocabulary.__init__(self, steps[0], first)
        self.ngram_range, self.terms = tuple(self.vectorizer.ngram_range), self.analyse
        of_words = copy.copy(self.vectorizer)
        of_words.ngram_range = (1, 1)
        self.analyse = of_words.build_analyzer()
        self.weighting, self.idf = _weighting(steps, self.width, signed=self.signed)
        self.signed = False
        self._counted: tuple[pa.ChunkedArray, TermCounts] | None = None
        self._words: dict[tuple[int, int], str] = {}  # of a hasher, by feature and sign

    def term_counts(self, cells: pa.ChunkedArray) -> TermCounts:
        """The last texts' counts are kept, since checking, scoring and certifying all ask for them."""
        if (counted := self._counted) is None or not counted[0].equals(cells):
            counted = self._counted = cells, self._count(cells)
        return counted[1]

    def _count(self, cells: pa.ChunkedArray) -> TermCounts:
        blocks = (cells[start : start + _BLOCK_TEXTS].to_pylist() for start in range(0, len(cells), _BLOCK_TEXTS))
        listed = (pa.array([self.terms(text or "") for text in texts], pa.list_(pa.string())) for texts in blocks)
        lists = pa.chunked_array(list(listed), pa.list_(pa.string())).cast(pa.large_list(pa.large_string()))
        lists = lists.combine_chunks()
        encoded = lists.values.dictionary_encode()
        terms, places = encoded.dictionary.to_pylist(), encoded.indices.to_numpy()
        by_term = scipy.sparse.csr_array(
            (np.ones(len(places)), places.copy(), lists.offsets.to_numpy().copy()), (len(cells), len(terms))
        )
        by_term.sum_duplicates()
        features, signs = self.features_of(terms)
        is_word = np.array([" " not in term for term in terms], bool)
        if self.hashed and not self._words:
            spelled = set(self.read_as_themselves(list(compress(terms, is_word))))
            keyed = zip(zip(features.tolist(), signs.tolist(), strict=True), terms, strict=True)
            self._words = {key: word for key, word in keyed if word in spelled}

        rows = np.repeat(np.arange(len(cells)), np.diff(by_term.indptr))
        known = features[by_term.indices] >= 0
        rows, places, counts = rows[known], by_term.indices[known], by_term.data[known]
        keys, entries = np.unique(rows * self.width + features[places], return_inverse=True)
        total, highest, words = (
            np.bincount(entries, part, len(keys)).astype(np.float64)
            for part in (counts * signs[places], counts * (signs > 0)[places], is_word[places])
        )
        indptr = indptr_of(np.bincount(keys // self.width, minlength=len(cells)))
        return TermCounts(indptr, keys % self.width, total, highest, words.astype(np.int64))

    def most_repeats(self, cells: pa.ChunkedArray) -> np.ndarray:
        counted = (Counter(self.analyse(text or "")) for text in cells.to_pylist())
        return np.array([max(counts.values(), default=0) for counts in counted], np.int64)

    @cached_property
    def takes_ngrams(self) -> np.ndarray:
        if self.hashed or self.ngram_range[1] == 1:
            return np.full(self.width, self.ngram_range[1] > 1)
        return np.array([" " in term for term in self._terms_by_feature], bool)

    @cached_property
    def can_be_typed(self) -> np.ndarray:
        if self.hashed or self.ngram_range[0] > 1:
            return np.full(self.width, self.ngram_range[0] == 1)
        typed = np.zeros(self.width, bool)
        typed[self.features_of(self._vocabulary_words)[0]] = True
        return typed

    @cached_property
    def _terms_by_feature(self) -> list[str]:
        vocabulary = self.vectorizer.vocabulary_
        return sorted(map(str, vocabulary), key=vocabulary.get)

    @cached_property
    def _vocabulary_words(self) -> list[str]:
        return self.read_as_themselves([str(term) for term in self.vectorizer.vocabulary_ if " " not in term])

    def known_words(self, texts: Sequence[str | None]) -> list[str]:
        if self.hashed:  # a few texts are enough to name the commonest words, and the attack knows more
            return super().known_words(texts[:_NAMING_TEXTS])
        return self._vocabulary_words + [str(term) for term in self.vectorizer.vocabulary_ if " " in term]

    def words_for(self, wanted: Collection[tuple[int, int]]) -> dict[tuple[int, int], str]:
        if not self.hashed:
            return {key: self._terms_by_feature[key[0]] for key in wanted if self.can_be_typed[key[0]]}
        found = {key: self._words[key] for key in wanted if key in self._words}
        missing = np.zeros(2 * self.width, bool)
        missing[[2 * feature + (sign < 0) for feature, sign in set(wanted) - set(found)]] = True
        for block in range(MOST_TRIES // FRESH_BLOCK if self.takes_fresh_words else 0):
            if not missing.any():
                break
            features, negative = fresh_hashes(block, self.width)
            keys = 2 * features + (negative & self.weighting.signed)
            hits = np.flatnonzero(missing[keys])
            for at in hits[np.unique(keys[hits], return_index=True)[1]].tolist():
                key = int(features[at]), -1 if keys[at] % 2 else 1
                found[key] = self._words[key] = fresh_word(block * FRESH_BLOCK + at)
            missing[keys[hits]] = False
        return found

    def _features(self, text: str) -> tuple[Any, ...]:
        """A word's sign counts too, and one with no feature of its own may be part of an n-gram."""
        words = self.analyse(text)
        return tuple(words if self.hashed or self.ngram_range[1] > 1 else self.ids(words).tolist())


def _weighting(steps: list[Any], width: int, *, signed: bool) -> tuple[Weighting, np.ndarray]:
    """What the steps do together. Normalising undoes any normalising before it."""
    vectorizer, *others = steps
    weighting, idf = Weighting(0, False, bool(vectorizer.binary), bool(signed)), np.ones(width)
    if name_of(vectorizer) == "TfidfVectorizer":
        others.insert(0, vectorizer._tfidf)  # it has the settings as they were at fitting, and transform follows those
    elif name_of(vectorizer) == "HashingVectorizer":
        others.insert(0, vectorizer)
    for step in others:
        if step.norm not in _NORMS:
            refuse(step, f"norm={step.norm!r} is not covered; l1 and l2 are")
        if weighting.norm and not step.norm:
            refuse(step, "it weights rows that are normalised already, and does not normalise them again")
        sublinear = bool(getattr(step, "sublinear_tf", False))
        if sublinear and (weighting.norm or weighting.sublinear or signed or (idf != 1).any()):
            refuse(step, "sublinear_tf needs plain counts; give a HashingVectorizer norm=None, alternate_sign=False")
        idf = idf * np.asarray(getattr(step, "idf_", 1.0), np.float64)
        if not (np.isfinite(idf) & (idf > 0)).all():
            refuse(step, "some term's idf is not a positive number; fit it with smooth_idf=True")
        weighting = weighting._replace(norm=_NORMS[step.norm], sublinear=weighting.sublinear or sublinear)
    return weighting, idf
