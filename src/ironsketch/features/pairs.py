"""The ids of words and of pairs of words that need not stand together in any text."""

from __future__ import annotations

import numpy as np

from ironsketch.features.words import FNV_PRIME, SPREAD, IdSpace, list_words
from ironsketch.readers.rows import SparseRows

_UNSPREAD = np.uint64(pow(int(SPREAD), -1, 2**64))
_HALF = np.uint64(32)


def word_hashes(text: np.ndarray, offsets: np.ndarray, space: IdSpace) -> SparseRows:
    """Each text's words in order, as the whole hashes that ids are made from."""
    listed = list_words(text, offsets, space._replace(shift=np.uint64(0), reserved=np.uint64(0)))
    mixed = listed.ids * _UNSPREAD  # an id that keeps all 64 bits can be turned back
    return SparseRows(listed.indptr, mixed ^ mixed >> _HALF, np.ones(len(mixed), np.float32))


def word_ids(hashes: np.ndarray, space: IdSpace) -> np.ndarray:
    ids = (hashes ^ hashes >> _HALF) * SPREAD >> space.shift
    return np.where(ids < space.reserved, ids + space.reserved, ids) if space.reserved else ids


def pair_ids(first: np.ndarray, second: np.ndarray, space: IdSpace) -> np.ndarray:
    return word_ids((first ^ np.uint64(0x20)) * FNV_PRIME * SPREAD + second, space)
