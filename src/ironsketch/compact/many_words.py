"""Finding the few telling features among very many rare words and pairs, when there is no threat.

Words are scaled by their naive-Bayes log ratios (Wang and Manning, ACL 2012), so one that is much more common in one
class learns faster and is penalised less. Each pass also hides some words at random (dropout), so that no weight leans
on another.
"""

from __future__ import annotations

import numpy as np

from ironsketch.features.matrices import keep_entries, row_lengths
from ironsketch.readers.rows import SparseRows

_PRIOR_ROWS = 3  # added to each word's count in each class
_HIDE_ONE_IN = 4


def log_ratios(rows: SparseRows, codes: np.ndarray, is_word: np.ndarray) -> np.ndarray:
    """A factor for each column: its largest log ratio between a class and the rest, or 1 if it is no word.

    The factors leave the rows about as long as they were.
    """
    factors, words = np.ones(len(is_word)), np.flatnonzero(is_word)
    owners, columns = np.repeat(codes, row_lengths(rows)), rows.ids.astype(np.int64)
    totals, sizes = np.bincount(columns, minlength=len(is_word))[words], np.zeros(len(words))
    if not totals.any():
        return factors
    for code in np.unique(codes):
        inside = np.bincount(columns[owners == code], minlength=len(is_word))[words]
        ours, theirs = inside + _PRIOR_ROWS, totals - inside + _PRIOR_ROWS
        sizes = np.maximum(sizes, np.abs(np.log(ours / ours.sum() * theirs.sum() / theirs)))
    factors[words] = sizes / (np.sqrt(np.average(sizes**2, weights=totals)) or 1)
    return factors


def with_words_hidden(rows: SparseRows, is_word: np.ndarray, rng: np.random.Generator) -> SparseRows:
    """The rows with one word in four left out. The others grow to make up for them."""
    hides = is_word[rows.ids]
    values = np.where(hides, rows.values * (_HIDE_ONE_IN / (_HIDE_ONE_IN - 1)), rows.values)
    return keep_entries(
        rows._replace(values=values), ~hides | (rng.integers(0, _HIDE_ONE_IN, len(hides), np.uint8) > 0)
    )
