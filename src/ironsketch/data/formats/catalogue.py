"""The formats that are read: the name of each, how it is recognised, and its reader.

Each reader is imported when it is opened, so that no format pays for another's libraries.
"""

import re
from collections.abc import Callable, Iterator, Set
from typing import TYPE_CHECKING, NamedTuple, Protocol

from ironsketch.data.batch import Batch, Layout
from ironsketch.data.formats.source import Source
from ironsketch.data.options import ReadOptions

if TYPE_CHECKING:
    from ironsketch.data.formats.columns import Columns


class Reader(NamedTuple):
    """What the start of a file decided, kept for every pass over it."""

    batches: Callable[[Source], Iterator[Batch]]
    layout: Layout | None = None
    text_columns: tuple[str, ...] = ()
    path_count: int = 1  # IDX images may be followed by their labels
    keys_met: Set[str] = frozenset()  # in JSON Lines; it grows as rows are read


class Format(NamedTuple):
    """A format is known by its signature, or else its extension, or else by how its text starts."""

    name: str
    extensions: tuple[str, ...]
    open: Callable[[Source, ReadOptions], Reader]
    signature: Callable[[Source], object] | None = None
    looks_like: Callable[[bytes, ReadOptions], object] | None = None
    prepare: Callable[[Source], None] = Source.as_text  # runs before each pass


class _TableFile(Protocol):
    columns: "Columns"

    def batches(self, source: Source) -> Iterator[Batch]: ...


def _table(file: _TableFile) -> Reader:
    return Reader(file.batches, file.columns.layout, file.columns.text)


def _libsvm(source: Source, options: ReadOptions) -> Reader:
    from ironsketch.data.formats.libsvm import read_libsvm

    return Reader(lambda source: read_libsvm(source, options.labelled))


def _delimited(source: Source, options: ReadOptions) -> Reader:
    from ironsketch.data.formats.delimited import DelimitedFile

    return _table(DelimitedFile(source, options))


def _json_lines(source: Source, options: ReadOptions) -> Reader:
    from ironsketch.data.formats.json_lines import JsonLinesFile

    file = JsonLinesFile(source, options)
    return _table(file)._replace(keys_met=file.keys_met)


def _parquet(source: Source, options: ReadOptions) -> Reader:
    from ironsketch.data.formats.parquet import ParquetFile

    return _table(ParquetFile(source, options))


def _npz(source: Source, options: ReadOptions) -> Reader:
    from ironsketch.data.formats.arrays import read_npz

    return Reader(lambda source: read_npz(source, options.labelled))


def _idx(source: Source, options: ReadOptions) -> Reader:
    from ironsketch.data.formats.arrays import is_idx_labels, read_idx

    labels = source.next_path if source.next_path and is_idx_labels(source.next_path) else None
    return Reader(lambda source: read_idx(source, options.labelled, labels), path_count=2 if labels else 1)


def _plain_text(source: Source, options: ReadOptions) -> Reader:
    from ironsketch.data.formats.plain_text import PlainTextFile

    return _table(PlainTextFile(source, options))


def _binary(source: Source) -> None:
    """Binary formats read the bytes as they are."""


def _starts(pattern: bytes) -> Callable[[Source], object]:
    return lambda source: re.match(pattern, source.head)


def _holds(pattern: str) -> Callable[[Source], object]:
    return lambda source: any(re.fullmatch(pattern, member) for member in source.members)


FORMATS = (
    Format("libsvm", (".svm", ".libsvm", ".svmlight"), _libsvm),
    Format("csv", (".csv",), _delimited),
    Format("tsv", (".tsv", ".tab"), _delimited),
    Format("jsonl", (".jsonl", ".ndjson", ".json"), _json_lines),
    Format("parquet", (".parquet", ".pq"), _parquet, _starts(rb"PAR1\x15"), prepare=_binary),
    Format("npz", (".npz",), _npz, _holds(r".*\.npy"), prepare=_binary),
    Format("idx", (".idx",), _idx, _starts(rb"\0\0[\x08\x09\x0b-\x0e][\x01-\x08]"), prepare=_binary),
    Format("text", (), _plain_text),
)
