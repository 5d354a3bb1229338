"""Which member a row goes to: a hash of its features, and of nothing else."""

import numpy as np

from ironsketch.features.matrices import row_count
from ironsketch.jit import inline, kernel
from ironsketch.readers.rows import Rows

KEY_RANGE = 2**48


def row_keys(rows: Rows, seed: int) -> np.ndarray:
    """A number below `KEY_RANGE` for each row. Zeros do not count, so dense and sparse rows agree."""
    keys = np.empty(row_count(rows), np.int64)
    _hash_rows(rows, np.uint64(seed), keys)
    return keys


def key_edges(n_members: int) -> np.ndarray:
    """Member i takes the keys from edge i up to edge i + 1."""
    return np.arange(n_members + 1) * KEY_RANGE // n_members


def member_of(keys: np.ndarray, n_members: int) -> np.ndarray:
    return np.searchsorted(key_edges(n_members), keys, side="right") - 1


@inline()
def _mixed(bits: np.uint64) -> np.uint64:
    """The finaliser of SplitMix64."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@kernel()
def _hash_rows(rows: Rows, seed: np.uint64, keys: np.ndarray) -> None:
    for row in range(len(keys)):
        start, count = rows.span(row)
        total = place = _mixed(seed)
        for at in range(count):
            value = np.float64(rows.value_at(start, at))
            if value != 0:
                bits = np.uint64(1) if np.isnan(value) else np.float64(value).view(np.uint64)
                place += np.uint64(0x9E3779B97F4A7C15)
                total += _mixed(_mixed(rows.id_at(start, at) + place) ^ bits)
        keys[row] = _mixed(total) >> np.uint64(16)
