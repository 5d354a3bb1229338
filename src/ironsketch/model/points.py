"""A scorecard as it is stored: float32 edges and one-byte points."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from ironsketch.model.steps import Steps, last_rounding_to
from ironsketch.model.weights import Listed, key_bytes, untied

EDGE_BYTES = 4
MOST_EDGES = 254  # in a column, so that the number of its gap's step fits a byte


@dataclass(frozen=True, eq=False)
class Points:
    """Scores `scale * (bias + the points of each column's step + the points of each category)`.

    A number is rounded to float32, and its step is the count of its column's edges that it is above. Step 0 is worth
    no points and is not stored, nor is a column or category that is always worth none.
    """

    columns: np.ndarray  # uint64, rising: the feature id of each numeric column
    edge_counts: np.ndarray  # uint8 by column
    gap_steps: np.ndarray  # uint8 by column: the step that a gap takes; edge_count + 1 is a step of its own
    edges: np.ndarray  # float32, column after column, rising within each
    levels: np.ndarray  # int8, by output and stored step: column after column, steps 1 to max(edge_count, gap_step)
    keys: np.ndarray  # uint64, rising: the feature id of each category
    key_levels: np.ndarray  # int8, by output and key
    bias: np.ndarray  # float32 by output, with a fraction that rules out ties; its ceiling decides alike
    scale: float  # a float32; it sets the size of the scores and never the class
    learns_on: ClassVar[bool] = False

    @property
    def nbytes(self) -> int:
        ids = sum(len(each) * key_bytes(int(each.max(initial=0))) for each in (self.columns, self.keys))
        arrays = self.edge_counts, self.gap_steps, self.edges, self.levels, self.key_levels, self.bias
        return ids + sum(array.nbytes for array in arrays) + 4

    @property
    def intercept(self) -> np.ndarray:
        return self.bias.astype(np.float64) * self.scale

    def is_consistent(self, outputs: int, width: int | None) -> bool:
        counts = self.edge_counts.astype(np.int64)
        return bool(
            self.columns.shape == counts.shape == self.gap_steps.shape
            and self.edge_counts.dtype == self.gap_steps.dtype == np.uint8
            and self.columns.dtype == self.keys.dtype == np.uint64
            and (self.gap_steps <= counts + 1).all()
            and (width is None or ((self.columns < width).all() and not len(self.keys)))
            and self.edges.shape == (counts.sum(),)
            and self.levels.shape == (outputs, self.stored_counts.sum())
            and self.key_levels.shape == (outputs, len(self.keys))
            and self.bias.shape == (outputs,)
            and 0 < self.scale < np.inf
            and all((ids[1:] > ids[:-1]).all() for ids in (self.columns, self.keys))
            and not (np.diff(self.steps.uppers) <= 0).any()
        )

    def facts(self, settings: dict[str, Any]) -> dict[str, Any]:
        return {"numbers_used": len(self.columns), "edges": len(self.edges), "categories_used": len(self.keys)}

    def shifted(self, change: np.ndarray) -> Self:
        return replace(self, bias=untied(self.bias + change / self.scale).astype(np.float32))

    @property
    def stored_counts(self) -> np.ndarray:
        """By column, how many of `levels` are its own."""
        return np.maximum(self.edge_counts, self.gap_steps).astype(np.int64)

    @cached_property
    def steps(self) -> Steps:
        cuts = np.split(last_rounding_to(self.edges), np.cumsum(self.edge_counts, dtype=np.int64))
        return Steps.of(self.columns, cuts[:-1])

    @cached_property
    def step_levels(self) -> np.ndarray:
        """The whole points of all `steps`, by output and step."""
        starts, counts = self.steps.starts, self.stored_counts
        column = np.repeat(np.arange(len(counts)), np.diff(starts))
        step = np.arange(starts[-1]) - starts[column]
        step[self.steps.gaps] = self.gap_steps
        stored = np.where(step > 0, (np.cumsum(counts) - counts)[column] + step, 0)
        return np.pad(self.levels, ((0, 0), (1, 0)))[:, stored]

    @cached_property
    def categories(self) -> Listed:
        return Listed(self.keys, self.key_levels.astype(np.float64) * self.scale, self.intercept)
