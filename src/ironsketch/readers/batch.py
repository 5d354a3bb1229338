"""What readers yield."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeAlias

import numpy as np

if TYPE_CHECKING:
    import pyarrow as pa

    from ironsketch.readers.rows import SparseRows

BatchInputs: TypeAlias = "np.ndarray | SparseRows | pa.Table"
ColumnType: TypeAlias = Literal["number", "date", "string"]

MAX_CLASSES = 1000
SAMPLE_ROWS = 1000  # column types and notation are decided from this many rows, or from the head if it has fewer


class LabelColumn(NamedTuple):
    """Labels as a file spells them: row i has `spellings[codes[i]]`."""

    codes: np.ndarray
    spellings: list[str]
    weights: np.ndarray | None = None  # how much each row counts in training; None if all count once


class Batch(NamedTuple):
    """Consecutive rows of a file, and their labels if it has any."""

    X: BatchInputs
    labels: LabelColumn | None


class TaggedBatch(Batch):
    """Rows that each have a name, which may be empty."""

    tags: list[str]


@dataclass(frozen=True)
class Layout:
    """The columns of a table file. A model keeps it, so that later files are read the same way."""

    columns: Mapping[str, ColumnType | None]  # in file order, the label among them; None if ignored
    label: str | None
    header: bool  # without one, the names are the positions "0", "1", ...
    tidied: bool = False  # strings are trimmed and composed as they are read, which only models of format 1 need
    verbatim: tuple[str, ...] = ()  # columns whose categories have spellings that numbers would lose

    @property
    def inputs(self) -> dict[str, ColumnType]:
        return {name: kind for name, kind in self.columns.items() if kind and name != self.label}

    @property
    def ignored(self) -> list[str]:
        return [name for name, kind in self.columns.items() if kind is None]
