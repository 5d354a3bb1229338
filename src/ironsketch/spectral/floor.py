"""The errors that no classifier can avoid.

Two rows of different classes within 2 eps of each other can both be moved to their midpoint, where any classifier
gets one wrong. So a matching of such pairs counts unavoidable errors. The midpoint lies in any box that holds both.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import maximum_bipartite_matching

from ironsketch.blas import map_tiles, one_blas_thread
from ironsketch.errors import UnsupportedError
from ironsketch.rbf.checks import checked_codes, checked_rows
from ironsketch.spectral.distances import METRICS, TILE_ROWS, PairwiseDistances, Tile, squares_by_products
from ironsketch.spectral.neighbours import fill_pair_squares, shrunk_norms, summarised
from ironsketch.validation import check_amount

_MOST_PAIRS = 4_000_000
_FEW = 0.1  # up to this share of a tile's pairs, measuring each is faster than a product
_UNDERFLOW = 1e-30  # more than float32 loses of tiny squares
# By how many rows of a pair attack, what makes their squared distance comparable with (2 eps)^2. Two rows that both
# stay collide only as copies.
_STRETCHES = np.array([2.0**800, 4.0, 1.0])


class ErrorFloor(NamedTuple):
    """The errors that a threat forces on any classifier.

    Attributes:
        errors: at least this many rows can be made errors.
        rate: the same as a share.

    Examples:
        >>> error_floor(X, y, Linf(0.6)).errors
        100
    """

    errors: int
    rate: float


def error_floor(X: np.ndarray, codes: np.ndarray, norm: str, eps: float) -> ErrorFloor:
    """Count the errors that an attacker with budget `eps` can force on these rows, whatever the classifier.

    With two classes some classifier attains the count, unless millions of pairs conflict and only some are kept.
    Otherwise it is a lower bound.
    """
    return error_floor_curve(X, codes, norm, [eps])[0]


@one_blas_thread()
def error_floor_curve(
    X: np.ndarray,
    codes: np.ndarray,
    norm: str,
    budgets: Sequence[float] | np.ndarray,
    *,
    groups: np.ndarray | None = None,
    attacks: np.ndarray | None = None,
) -> list[ErrorFloor]:
    """The error floor at each budget, from one pass over the distances.

    Args:
        groups: by row; only rows of one group can meet.
        attacks: by row, whether it may move. None for all.
    """
    if norm not in METRICS:
        raise UnsupportedError(f"The error floor needs midpoints, so it covers l2, linf and l1 but not {norm!r}.")
    for eps in budgets:
        check_amount("eps", eps)
    X = checked_rows(X)
    codes = checked_codes(codes, len(X))
    if len(np.unique(codes)) < 2 or not len(budgets):
        return [ErrorFloor(0, 0.0) for _ in budgets]
    order = np.argsort(codes, kind="stable")
    codes, pairwise = codes[order], PairwiseDistances(X[order], norm, precise=True)
    limits, positions = np.unique((2 * np.asarray(budgets, np.float64) / pairwise.unit) ** 2, return_inverse=True)
    groups = np.zeros(len(X), np.int64) if groups is None else groups[order]
    movers = np.ones(len(X), np.int8) if attacks is None else attacks[order].astype(np.int8)
    first, second, levels = _gathered(_conflicts(pairwise, codes, limits, groups, movers), len(X))
    counts = [_matched_errors(first[levels <= level], second[levels <= level], len(X)) for level in range(len(limits))]
    return [ErrorFloor(int(count), float(count / len(X))) for count in np.maximum.accumulate(counts)[positions]]


def matched_errors(blocks: Iterable[np.ndarray], n_rows: int) -> int:
    """The errors that some (2, n) blocks of colliding pairs force."""
    with_levels = (np.vstack([pairs, np.zeros(pairs.shape[1])]).astype(np.int32) for pairs in blocks)
    first, second, _ = _gathered(with_levels, n_rows)
    return _matched_errors(first, second, n_rows)


def _conflicts(
    pairwise: PairwiseDistances, codes: np.ndarray, limits: np.ndarray, groups: np.ndarray, movers: np.ndarray
) -> Iterable[np.ndarray]:
    """Pairs of different classes, each with the index of the first limit that their squared distance is within."""
    rounding = 4 * (pairwise.rows.shape[1] + 4) * np.finfo(np.float64).eps
    if pairwise.by_products:  # float32 bounds from below rule out most pairs
        summaries = summarised(pairwise).astype(np.float32)
        norms = shrunk_norms(summaries)

    def search(tile: Tile) -> np.ndarray:
        rows, columns = tile
        least = squares_by_products(summaries, norms, tile) if pairwise.by_products else pairwise.squares(tile)
        near = np.flatnonzero(least <= limits[-1] + pairwise.by_products * _UNDERFLOW)
        first, second = np.divmod(near, least.shape[1])
        first, second = first + rows.start, second + columns.start
        rivals = (codes[first] < codes[second]) & (groups[first] == groups[second])
        near, first, second = near[rivals], first[rivals], second[rivals]
        stretches = _STRETCHES[movers[first] + movers[second]]
        levels, unsure = np.empty(len(near), np.int64), np.arange(len(near))
        if not pairwise.by_products:
            levels, unsure = np.searchsorted(limits, least.take(near) * stretches), unsure[:0]
        elif len(near) > least.size * _FEW:
            squares, doubt = (
                pairwise.squares(tile).take(near),
                rounding * (pairwise.norms[first] + pairwise.norms[second]),
            )
            levels = np.searchsorted(limits, (squares + doubt) * stretches)
            unsure = np.flatnonzero(levels != np.searchsorted(limits, (squares - doubt) * stretches))
        # Differences tell which side of a limit a pair is on where products cannot, and see copies as 0 apart.
        squares = np.empty(len(unsure))
        fill_pair_squares(pairwise.rows, first[unsure], second[unsure], squares)
        levels[unsure] = np.searchsorted(limits, squares * stretches[unsure])
        return np.array([first, second, levels], np.int32)[:, levels < len(limits)]

    return map_tiles(search, _tiles_across(codes))


def _gathered(blocks: Iterable[np.ndarray], n_rows: int) -> np.ndarray:
    found, count = [], 0
    for pairs in blocks:
        found.append(pairs)
        count += pairs.shape[1]
        if count > _MOST_PAIRS:
            found = [_thinned(np.hstack(found), n_rows)]
            count = found[0].shape[1]
    return np.hstack(found)


def _tiles_across(codes: np.ndarray) -> Iterator[Tile]:
    """Tiles that cover all pairs of rows of different classes, given the rows in class order."""
    top = 0
    while (left := int(np.searchsorted(codes, codes[top], side="right"))) < len(codes):
        # A tile ends with its class, unless that would leave it too thin for a fast product.
        bottom = min(max(left, top + TILE_ROWS // 8), top + TILE_ROWS // 2, len(codes) - 1)
        for first in range(left, len(codes), TILE_ROWS):
            yield slice(top, bottom), slice(first, first + TILE_ROWS)
        top = bottom


def _thinned(pairs: np.ndarray, n_rows: int) -> np.ndarray:
    """Keep some of each row's closest pairs. Dropping pairs can only lower the count, and seldom does."""
    quota = max(_MOST_PAIRS // (4 * n_rows), 1)
    pairs = pairs[:, np.random.default_rng(0).permutation(pairs.shape[1])]
    keep = np.zeros(pairs.shape[1], bool)
    for ends in pairs[:2]:
        order = np.lexsort((pairs[2], ends))
        keep[order[np.arange(len(order)) - np.searchsorted(ends[order], ends[order]) < quota]] = True
    return pairs[:, keep]


def _matched_errors(first: np.ndarray, second: np.ndarray, n_rows: int) -> int:
    """Half the size of a maximum matching between two copies of the rows, rounded up.

    That is the fractional matching number. The errors must touch every pair, so they are at least as many,
    and with two classes it equals the size of a maximum matching.
    """
    edges = (np.ones(2 * len(first), bool), (np.r_[first, second], np.r_[second, first]))
    partners = maximum_bipartite_matching(sparse.csr_array(edges, shape=(n_rows, n_rows)))
    return (int(np.sum(partners >= 0)) + 1) // 2
