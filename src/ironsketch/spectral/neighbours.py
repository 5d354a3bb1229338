"""Exact nearest neighbours.

For wide Euclidean rows, distances between short summaries bound the true ones from below and rule out most pairs.
Only the rest are measured in full.
"""

import threading
from contextlib import ExitStack
from typing import NamedTuple

import numpy as np

from ironsketch.blas import map_tiles
from ironsketch.jit import kernel, subroutine
from ironsketch.rbf.model import squared_norms
from ironsketch.spectral.distances import TILE_ROWS, PairwiseDistances, Tile, squares_by_products, upper_tiles

_SUMMARY_WIDTH = 112
_SUMMARY_SAMPLE = 1024
_LEAST_VARIANCE_KEPT = 0.8


class _Lists(NamedTuple):
    """Neighbour lists, in the order in which rows are visited."""

    names: np.ndarray  # each row's index in the data
    nearest: np.ndarray
    squares: np.ndarray
    furthest: np.ndarray  # the last column of `squares`


def nearest_neighbours(pairwise: PairwiseDistances, count: int) -> np.ndarray:
    """Each row's `count` nearest other rows, nearest first. Ties go to the lower index."""
    names, rows = np.arange(len(pairwise)), pairwise.rows
    if pairwise.by_products:
        summaries = summarised(pairwise)
        names = _nearby_together(summaries[:, :16], names)
        summaries, rows = summaries[names], rows[names]
        norms = shrunk_norms(summaries)
    squares = np.full((len(pairwise), count), np.inf, rows.dtype)
    lists = _Lists(names, np.zeros(squares.shape, np.int32), squares, squares[:, -1].copy())
    locks = [threading.Lock() for _ in range(0, len(pairwise), TILE_ROWS)]

    def visit(tile: Tile) -> None:
        bounds = squares_by_products(summaries, norms, tile) if pairwise.by_products else pairwise.squares(tile)
        with ExitStack() as held:
            for start in sorted({side.start for side in tile}):
                held.enter_context(locks[start // TILE_ROWS])
            _offer_tile(bounds, pairwise.by_products, rows, tile[0].start, tile[1].start, lists)

    list(map_tiles(visit, upper_tiles(len(pairwise))))
    return lists.nearest[np.argsort(names)]


def shrunk_norms(summaries: np.ndarray) -> np.ndarray:
    """Squared norms that lower every squared distance by more than its rounding error."""
    return squared_norms(summaries) * (1 - max(1000, summaries.shape[1] + 100) * np.finfo(summaries.dtype).eps)


def summarised(pairwise: PairwiseDistances) -> np.ndarray:
    """Rows projected on their main directions, strongest first; or the rows themselves, if that would lose much."""
    rows = pairwise.rows
    if rows.shape[1] < 2 * _SUMMARY_WIDTH or len(rows) < 2 * _SUMMARY_SAMPLE:
        return rows
    sample = rows[:: len(rows) // _SUMMARY_SAMPLE]
    axes = sample[:_SUMMARY_WIDTH].T
    for _ in range(2):
        axes = (sample.T @ (sample @ axes)).astype(np.float64)
        strengths, rotation = np.linalg.eigh(axes.T @ axes)
        strong = np.flatnonzero(strengths > 1e-10 * strengths[-1])[::-1]
        axes = (axes @ (rotation[:, strong] / np.sqrt(strengths[strong]))).astype(rows.dtype)
    summaries = rows @ axes
    return summaries if squared_norms(summaries).sum() > _LEAST_VARIANCE_KEPT * pairwise.norms.sum() else rows


def _nearby_together(points: np.ndarray, names: np.ndarray) -> np.ndarray:
    """Order rows by halving along the main direction, so that the first tiles already find near neighbours."""
    if len(names) <= TILE_ROWS:
        return names
    centred = points[names] - points[names].mean(axis=0)
    names = names[np.argsort(centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1], kind="stable")]
    middle = -(-len(names) // TILE_ROWS) // 2 * TILE_ROWS
    return np.concatenate([_nearby_together(points, half) for half in (names[:middle], names[middle:])])


@subroutine()
def _offer(lists: _Lists, row: int, name: int, square: float) -> None:
    """Insert a neighbour in order. Breaking ties by name makes the order of offers, and so of threads, irrelevant."""
    nearest, squares = lists.nearest[row], lists.squares[row]
    place = len(nearest)
    while place > 0 and (square < squares[place - 1] or (square == squares[place - 1] and name < nearest[place - 1])):
        if place < len(nearest):
            nearest[place], squares[place] = nearest[place - 1], squares[place - 1]
        place -= 1
    if place < len(nearest):
        nearest[place], squares[place] = name, square
        lists.furthest[row] = squares[-1]


@subroutine(reorder=True)
def _squared_distance(first: np.ndarray, second: np.ndarray) -> float:
    total = first.dtype.type(0)
    for k in range(len(first)):
        total += (first[k] - second[k]) * (first[k] - second[k])
    return total


@kernel()
def fill_pair_squares(rows: np.ndarray, first: np.ndarray, second: np.ndarray, squares: np.ndarray) -> None:
    """The squared Euclidean distances of some pairs of rows, from their differences."""
    for pair in range(len(squares)):
        squares[pair] = _squared_distance(rows[first[pair]], rows[second[pair]])


@kernel()
def _offer_tile(bounds: np.ndarray, remeasure: bool, rows: np.ndarray, top: int, left: int, lists: _Lists) -> None:
    limits = lists.furthest[left : left + bounds.shape[1]]
    for i in range(len(bounds)):
        row, line = top + i, bounds[i]
        for j in range(i + 1 if top == left else 0, len(line)):
            if line[j] <= max(lists.furthest[row], limits[j]):
                square = _squared_distance(rows[row], rows[left + j]) if remeasure else line[j]
                if square <= lists.furthest[row]:
                    _offer(lists, row, lists.names[left + j], square)
                if square <= limits[j]:
                    _offer(lists, left + j, lists.names[row], square)
