"""The largest entries of each row."""

import numpy as np

from ironsketch.jit import kernel
from ironsketch.readers.rows import SparseRows

_MOST_INSERTED = 256  # a longer list is sorted beforehand, since insertion is quadratic


def largest_first(rows: SparseRows, lasts: np.ndarray, count: int | None) -> SparseRows:
    """For each row, the first `count` of: its entries by falling size, then its value in `lasts`, with the id -1.

    Ties keep their order. Zeros and NaN are left out.
    """
    lengths = np.diff(rows.indptr)
    longest = int(lengths.max(initial=0)) + 1
    count = min(count or longest, longest)
    if count > _MOST_INSERTED:
        order = np.lexsort((-np.abs(rows.values), np.repeat(np.arange(len(lasts)), lengths)))
        rows = SparseRows(rows.indptr, rows.ids[order], rows.values[order])
    room = int(np.minimum(lengths + 1, count).sum())
    kept = SparseRows(np.zeros_like(rows.indptr), np.empty(room, np.int64), np.empty(room))
    _insert_largest(rows, lasts, count, kept)
    return SparseRows(kept.indptr, kept.ids[: kept.indptr[-1]], kept.values[: kept.indptr[-1]])


@kernel()
def _insert_largest(rows: SparseRows, lasts: np.ndarray, count: int, kept: SparseRows) -> None:
    one = np.uint64(1)
    for row in range(len(lasts)):
        first = end = np.uint64(kept.indptr[row])
        full, least = first + np.uint64(count), 0.0
        for at in range(np.uint64(rows.indptr[row]), np.uint64(rows.indptr[row + 1])):
            size = abs(rows.values[at])
            if size > least:
                end = min(end + one, full)
                place = end - one
                while place > first and abs(kept.values[place - one]) < size:
                    kept.ids[place], kept.values[place] = kept.ids[place - one], kept.values[place - one]
                    place -= one
                kept.ids[place], kept.values[place] = rows.ids[at], rows.values[at]
                least = abs(kept.values[end - one]) if end == full else 0.0
        if end < full:
            kept.ids[end], kept.values[end] = -1, lasts[row]
            end += one
        kept.indptr[row + 1] = end
