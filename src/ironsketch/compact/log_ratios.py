"""Scaling words by their naive-Bayes log ratios before training (Wang and Manning, ACL 2012).

A word that is much more common in one class then learns faster, and is penalised less, than one that is not. Among the
many rare pairs of words, that finds those worth keeping.
"""

from __future__ import annotations

import numpy as np

from ironsketch.features.matrices import row_lengths
from ironsketch.readers.rows import SparseRows

_PRIOR_ROWS = 3  # added to each word's count in each class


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
