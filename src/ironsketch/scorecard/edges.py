"""Where a numeric column may be cut."""

from __future__ import annotations

import numpy as np

_LARGEST = float(np.finfo(np.float32).max) / 2


def candidate_edges(values: np.ndarray, most: int) -> np.ndarray:
    """At most `most` float32 edges. Most part the rows evenly; some part the range, to reach where rows are few."""
    distinct, counts = np.unique(np.clip(values, -_LARGEST, _LARGEST).astype(np.float32), return_counts=True)
    after = np.arange(len(distinct) - 1)
    if len(after) > most:
        after = _by_rows(counts, most - most // 4)
        grid = np.linspace(float(distinct[after[0]]), float(distinct[after[-1]]), most // 4 + 2)[1:-1]
        after = np.union1d(after, np.searchsorted(distinct, grid, "right") - 1)
    return _short_decimals(distinct[after], distinct[after + 1])


def _by_rows(counts: np.ndarray, most: int) -> np.ndarray:
    """The values after which to cut. A frequent one gets a step to itself, and the others share the rest evenly."""
    share = _fair_share(counts, most + 1)
    reached = np.floor(np.cumsum(np.minimum(counts, share)) / share + 1e-9)[:-1]
    after = np.flatnonzero((np.diff(reached, prepend=0) > 0) | (counts[1:] >= share))
    return after[np.linspace(0, len(after) - 1, most).round().astype(int)] if len(after) > most else after


def _fair_share(counts: np.ndarray, steps: int) -> float:
    """The rows of a step, once each value with more has a step to itself."""
    top = np.sort(np.partition(counts, -steps)[-steps:])[::-1]
    shares = (counts.sum() - np.cumsum(top) + top) / np.arange(steps, 0, -1)
    return float(shares[np.argmax(top <= shares)])


def _short_decimals(below: np.ndarray, above: np.ndarray) -> np.ndarray:
    """A number of few digits in the middle half of each interval, so that people can read it."""
    middle, room = (below.astype(np.float64) + above) / 2, (above.astype(np.float64) - below) / 4
    unit = 10.0 ** np.floor(np.log10(2 * room))
    fine, coarse = np.round(middle / unit) * unit, np.round(middle / unit / 10) * unit * 10
    edges = np.where(np.abs(coarse - middle) <= room, coarse, fine).astype(np.float32)
    return np.where((below <= edges) & (edges < above), edges, below) + np.float32(0)
