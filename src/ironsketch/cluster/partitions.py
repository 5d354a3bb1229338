"""Labelled rows in parts that workers read by themselves: files, or the partitions of a Dask data frame."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from ironsketch.cluster.connection import dask_module
from ironsketch.cluster.tasks import Lazy, shared, task
from ironsketch.errors import InputError
from ironsketch.readers.batch import Layout
from ironsketch.readers.dataset import Dataset
from ironsketch.readers.formats.arrays import is_idx_labels
from ironsketch.readers.options import ReadOptions

_FRAME_BATCH_ROWS = 2**15
_LABEL_COLUMN = "__label__"


@dataclass(frozen=True)
class FilePartition:
    paths: tuple[Path, ...]  # one file, or IDX images and their labels
    options: ReadOptions

    def __str__(self) -> str:
        return str(self.paths[0])

    def batches(self) -> Iterator[tuple[Any, Any]]:
        if not self.paths[0].exists():
            raise InputError(f"A worker cannot see {self}. Every worker needs the files under the same paths.")
        return Dataset(self.paths, self.options).batches()


@dataclass(frozen=True, eq=False)
class FramePartition:
    frame: Any
    label: Any

    def __str__(self) -> str:
        return "a partition of the frame"

    def batches(self) -> Iterator[tuple[Any, Any]]:
        for first in range(0, len(self.frame), _FRAME_BATCH_ROWS):
            rows = self.frame.iloc[first : first + _FRAME_BATCH_ROWS]
            yield rows.drop(columns=self.label), rows[self.label].to_numpy()


Partition: TypeAlias = FilePartition | FramePartition


class Partitions(NamedTuple):
    parts: list[Lazy]  # each gives a Partition
    dataset: Dataset | None = None  # if they are files


def is_dask_frame(data: Any) -> bool:
    return "dask.dataframe" in sys.modules and isinstance(data, sys.modules["dask.dataframe"].DataFrame)


def partitions_of(
    data: Any, label: Any, *, text: Sequence[str] = (), ignore: Sequence[str] = (), layout: Layout | None = None
) -> Partitions:
    """From a Dask data frame, a path or several. `label` names a column; for a frame it may be a Dask series."""
    ignored = (ignore,) if isinstance(ignore, str) else tuple(ignore)
    if is_dask_frame(data):
        if strangers := [column for column in ignored if column not in data.columns]:
            raise InputError(f"The frame has no column {strangers[0]!r} to ignore.")
        if label is None:
            label = layout.label if layout and layout.label in data.columns else "label"
        return _frame_partitions(data, label, ignored)
    is_listing = isinstance(data, Iterable) and not isinstance(data, str) and not hasattr(data, "shape")
    paths = list(data) if is_listing else [data]
    if not all(isinstance(path, str | os.PathLike) for path in paths):
        raise InputError(f"Partitioned data is a list of files or a Dask data frame, not {type(data).__name__}.")
    options = ReadOptions(None if label is None else str(label), tuple(text), layout=layout, ignore=ignored)
    return file_partitions(paths, options)


def file_partitions(paths: Sequence[str | Path], options: ReadOptions) -> Partitions:
    """One partition a file. All follow the first one's layout."""
    if any(str(path) == "-" or Path(path).is_fifo() for path in paths):
        raise InputError("Workers cannot read a pipe; save the data to files.")
    dataset = Dataset(paths, options)
    groups: list[list[Path]] = []
    for path in dataset.paths:
        if groups and is_idx_labels(path):
            groups[-1].append(path.absolute())
        else:
            groups.append([path.absolute()])
    options = replace(options, layout=dataset.layout, text=())
    return Partitions([shared(FilePartition(tuple(group), options)) for group in groups], dataset)


def _frame_partitions(frame: Any, label: Any, ignored: Sequence[str]) -> Partitions:
    if hasattr(label, "to_delayed"):
        frame, label = _with_labels(frame, label)
    frame = frame.drop(columns=[column for column in ignored if column != label]) if ignored else frame
    if not isinstance(label, str | int):
        raise InputError(
            f"The labels of a Dask data frame are a column's name or a Dask series, not {type(label).__name__}."
        )
    if label not in frame.columns:
        raise InputError(f"The frame has no label column {label!r}. Its columns are {list(frame.columns)[:50]}.")
    return Partitions([task(partial(FramePartition, label=label), part) for part in frame.to_delayed()])


def _with_labels(frame: Any, labels: Any) -> tuple[Any, Any]:
    """A frame that holds a Dask series of labels, and the name of their column."""
    name, tokenize = getattr(labels, "name", None), dask_module("dask.tokenize").tokenize
    if name in frame.columns and tokenize(labels) == tokenize(frame[name]):  # a copy would leave them as a feature
        return frame, name
    return frame.assign(**{_LABEL_COLUMN: labels}), _LABEL_COLUMN
