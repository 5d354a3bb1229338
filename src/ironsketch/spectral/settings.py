"""A graph's settings, the scales that are chosen where none are given, and the limit on its size."""

import os
from dataclasses import dataclass, fields
from typing import Literal, NamedTuple

import numpy as np

from ironsketch.errors import InputError
from ironsketch.rbf.model import row_blocks
from ironsketch.spectral.distances import METRICS, PairwiseDistances
from ironsketch.validation import check_amount, check_choice, check_count

LAPLACIANS = ("normalized", "unnormalized")
NEIGHBOUR_GRAPHS = ("knn", "mutual")
_SCALE_SAMPLE = 128
_SCALE_RANK = 10
_TABLE_SMOOTHING = 8  # the classes of a table overlap, so more neighbours should have a say


@dataclass(frozen=True, kw_only=True)
class GraphSettings:
    """How rows are joined, and how features extend to new rows. `SpectralFeatures` describes each setting."""

    graph: str = "knn"
    laplacian: str = "normalized"
    n_neighbors: int = 10
    threshold: float | None = None
    gamma: float | Literal["auto"] = "auto"
    extension_gamma: float | Literal["auto"] = "auto"
    metric: str = "l2"

    def __post_init__(self) -> None:
        check_choice("graph", self.graph, (*NEIGHBOUR_GRAPHS, "gaussian", "threshold"))
        check_choice("laplacian", self.laplacian, LAPLACIANS)
        check_choice("metric", self.metric, METRICS)
        check_count("n_neighbors", self.n_neighbors, 2)
        for name, automatic in (("threshold", None), ("gamma", "auto"), ("extension_gamma", "auto")):
            if getattr(self, name) != automatic:
                check_amount(name, getattr(self, name), zero=False)

    def scaling(self, scale_columns: bool | str) -> bool | str:
        """A given threshold or gamma is in the units of the input, so "auto" then leaves the columns as they are."""
        is_automatic = self.threshold is None and self.gamma == self.extension_gamma == "auto"
        return scale_columns if is_automatic or scale_columns != "auto" else False

    @staticmethod
    def of(estimator: object) -> "GraphSettings":
        """From an estimator's parameters of the same names."""
        return GraphSettings(**{field.name: getattr(estimator, field.name) for field in fields(GraphSettings)})


class Scales(NamedTuple):
    """Defaults in the units of the data, from the distances of a sample of rows to their nearest distinct rows."""

    threshold: float
    gamma: float
    extension_gamma: float


def automatic_scales(pairwise: PairwiseDistances, *, is_table: bool = False) -> Scales:
    step = -(-len(pairwise) // _SCALE_SAMPLE)
    near = []
    for block in row_blocks(-(-len(pairwise) // step), len(pairwise)):
        sample = slice(block.start * step, block.stop * step, step)
        squares = pairwise.squares((sample, slice(None)))
        noise = 100 * np.finfo(squares.dtype).eps * pairwise.norms[sample, None] if pairwise.by_products else 0.0
        squares[squares <= noise] = np.inf  # the row itself, and its copies
        rank = min(_SCALE_RANK, len(pairwise))
        near.append(np.sort(np.partition(squares, rank - 1, axis=1)[:, :rank], axis=1))
    squares = np.concatenate(near).astype(np.float64) * pairwise.unit**2
    squares = squares[np.isfinite(squares[:, 0])]
    if not len(squares):
        return Scales(1.0, 1.0, 1.0)
    last = np.where(np.isfinite(squares), squares, 0).max(axis=1)
    # The extension's weights fall by a fixed factor from a row's nearest neighbour to its tenth. In many dimensions
    # that gap is far smaller than either distance. On a grid it can vanish, hence the floor.
    typical = float(np.median(last))
    gap = max(float(np.median(last - squares[:, 0])), typical / 20)
    # The graph's scale follows the remote rows: if their edges are too light, eigenvectors settle on them alone.
    gamma = min(3 / typical, 5 / float(np.quantile(last, 0.98)))
    return Scales(
        float(np.sqrt(np.quantile(last, 0.95))) * 1.001, gamma, 4.5 / gap / (_TABLE_SMOOTHING if is_table else 1)
    )


def memory_limit() -> int:
    """The bytes that this process can hope for: the machine's, or its container's if that is less."""
    limit = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if hasattr(os, "sysconf") else 2**33
    try:
        with open("/sys/fs/cgroup/memory.max") as file:  # noqa: PTH123
            return min(limit, int(file.read()))
    except (OSError, ValueError):
        return limit


def check_graph_fits(n_rows: int, settings: GraphSettings) -> None:
    """Refuse a graph whose weights need over a quarter of memory. Splitting it into components copies them."""
    sparse_bytes = 48 * n_rows * min(settings.n_neighbors, n_rows)
    needed = sparse_bytes if settings.graph in NEIGHBOUR_GRAPHS else 2 * n_rows**2
    if needed > memory_limit() / 4:
        raise InputError(
            f"A {settings.graph} graph on {n_rows:,} rows needs {needed / 2**30:,.1f} GB for its weights,"
            " over a quarter of this machine's memory; use graph='knn' with few neighbours, or fewer rows."
        )
