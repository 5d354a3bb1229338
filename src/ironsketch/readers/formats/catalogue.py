"""The formats that are read: the name of each, how it is recognised, and its reader.

Each reader is imported when it is opened, so that no format pays for another's libraries.

A binary format is known by its first bytes. For text the extension decides; without a known one, the content does.

- CSV that holds only numbers may also be separated by spaces.
- An ARFF file's label is the attribute `label`, or `class`, or else the last.
- The documents of a folder come in order of path.
- Images in NPZ are flattened, and pickled objects are never loaded.
- A pipe is read once. Binary tables, NPZ and zip from a pipe, or compressed whole, are first copied to a temporary
  file.
- A workbook, one stored batch of a Feather file, and an NPZ array in Fortran order are held in memory whole.

When predicting from a pipe, the first record must have every column that the model reads, if only as `null`. A record
is:

- `text`: all up to a line feed, whatever it holds. A blank line is an empty message.
- CSV, TSV: a row, even if all its cells are empty. A blank line is one only in a file of one column.
- JSON Lines: an object. Keys are matched in any letter case.
"""

from collections.abc import Callable, Iterator, Set
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

from ironsketch.errors import InputError
from ironsketch.readers.batch import Batch, Layout
from ironsketch.readers.formats import signs, unsupported
from ironsketch.readers.formats.json_array import as_json_lines
from ironsketch.readers.formats.source import Source, after_last_line
from ironsketch.readers.formats.workbook import as_csv
from ironsketch.readers.options import ReadOptions

if TYPE_CHECKING:
    from ironsketch.readers.formats.columns import ChosenColumns


class Reader(NamedTuple):
    """What the start of a file decided, kept for every pass over it."""

    batches: Callable[[Source], Iterator[Batch]]
    layout: Layout | None = None
    text_columns: tuple[str, ...] = ()
    path_count: int = 1  # IDX images may be followed by their labels
    keys_met: Set[str] = frozenset()  # in JSON Lines; it grows as rows are read
    names: Callable[[np.ndarray], dict[int, str]] = lambda ids: {}  # of features that the reader hashes
    unnamed: tuple[str, ...] = ()  # columns that a header does not name, and are read because enough rows fill them


class Format(NamedTuple):
    """A format is known by its signature, or else its extension, or else by how its text starts."""

    name: str
    extensions: tuple[str, ...]
    open: Callable[[Source, ReadOptions], Reader]
    signature: Callable[[Source], object] | None = None
    looks_like: Callable[[bytes, ReadOptions], object] | None = None
    prepare: Callable[[Source], None] = Source.as_text  # runs before each pass


class _TableFile(Protocol):
    columns: "ChosenColumns"

    def batches(self, source: Source) -> Iterator[Batch]: ...


def _table(file: _TableFile) -> Reader:
    return Reader(file.batches, file.columns.layout, file.columns.text)


def _libsvm(source: Source, options: ReadOptions) -> Reader:
    from ironsketch.readers.formats import libsvm, sparse_text

    return Reader(partial(sparse_text.read_blocks, libsvm.parse_block, options.labelled))


def _vowpal(source: Source, options: ReadOptions) -> Reader:
    from ironsketch.readers.formats import sparse_text, vowpal

    names = partial(vowpal.names_in, source.head[: after_last_line(source.head)])
    parse_block = partial(vowpal.parse_block, tagged=options.tags)
    return Reader(partial(sparse_text.read_blocks, parse_block, options.labelled), names=names)


def _delimited(source: Source, options: ReadOptions) -> Reader:
    from ironsketch.readers.formats.delimited import DelimitedFile

    file = DelimitedFile(source, options)
    return _table(file)._replace(unnamed=file.unnamed)


def _sheet(source: Source, options: ReadOptions) -> Reader:
    return _delimited(source, replace(options, format="csv"))


def _arff(source: Source, options: ReadOptions) -> Reader:
    from ironsketch.readers.formats.arff import ArffFile

    return _table(ArffFile(source, options))


def _json_lines(source: Source, options: ReadOptions) -> Reader:
    from ironsketch.readers.formats.json_lines import JsonLinesFile

    file = JsonLinesFile(source, options)
    return _table(file)._replace(keys_met=file.keys_met)


def _parquet(source: Source, options: ReadOptions) -> Reader:
    from ironsketch.readers.formats.parquet import ParquetFile

    return _table(ParquetFile(source, options))


def _feather(source: Source, options: ReadOptions) -> Reader:
    from ironsketch.readers.formats.feather import FeatherFile

    return _table(FeatherFile(source, options))


def _npz(source: Source, options: ReadOptions) -> Reader:
    from ironsketch.readers.formats.arrays import read_npz

    return Reader(lambda source: read_npz(source, options.labelled))


def _idx(source: Source, options: ReadOptions) -> Reader:
    from ironsketch.readers.formats.arrays import is_idx_labels, read_idx

    labels = source.next_path if source.next_path and is_idx_labels(source.next_path) else None
    return Reader(lambda source: read_idx(source, options.labelled, labels), path_count=2 if labels else 1)


def _fasttext(source: Source, options: ReadOptions) -> Reader:
    from ironsketch.readers.formats.documents import FastTextFile

    return _table(FastTextFile(source, options))


def _folders(source: Source, options: ReadOptions) -> Reader:
    from ironsketch.readers.formats.documents import ClassFolders

    return _table(ClassFolders(source, options, _refuse_unless_document))


def _plain_text(source: Source, options: ReadOptions) -> Reader:
    from ironsketch.readers.formats.documents import PlainTextFile

    return _table(PlainTextFile(source, options))


def _binary(source: Source) -> None:
    """Binary formats read the bytes as they are."""


FORMATS = (
    Format("csv", (".csv",), _delimited),
    Format("tsv", (".tsv", ".tab"), _delimited),
    Format("jsonl", (".jsonl", ".ndjson"), _json_lines, prepare=as_json_lines),
    Format("json", (".json",), _json_lines, prepare=as_json_lines),
    Format("parquet", (".parquet", ".pq"), _parquet, signs.starts_with(rb"PAR1\x15"), prepare=_binary),
    Format("feather", (".feather", ".arrow"), _feather, signs.starts_with(rb"ARROW1\0|\xff{4}"), prepare=_binary),
    Format("workbook", (".xlsx", ".xlsm", ".xlsb", ".ods"), _sheet, signs.is_workbook, prepare=as_csv),
    Format("arff", (".arff",), _arff, looks_like=signs.looks_like_arff),
    Format("fasttext", (), _fasttext, looks_like=signs.looks_like_fasttext),
    Format("folders", (), _folders, signs.is_folder, prepare=_binary),
    Format("text", (), _plain_text),
    Format("libsvm", (".svm", ".libsvm", ".svmlight"), _libsvm),
    Format("vw", (".vw",), _vowpal, looks_like=signs.looks_like_vowpal),
    Format("npz", (".npz",), _npz, signs.is_npz, prepare=_binary),
    Format("idx", (".idx",), _idx, signs.starts_with(rb"\0\0[\x08\x09\x0b-\x0e][\x01-\x08]"), prepare=_binary),
)


def _refuse_unless_document(file: Source, folder: Source) -> None:
    """A folder of data files would be read as a few long documents."""
    is_markup = file.file_name.endswith((".html", ".htm", ".xml", ".yaml", ".yml", ".sql"))
    if found := signed_format(file) or (None if is_markup else named_format(file)):
        raise InputError(f"{folder.name} is a folder of {found.name} files, such as {file.name}; name the files in it")


def signed_format(source: Source) -> Format | None:
    unsupported.refuse_by_signature(source)
    found = next((each for each in FORMATS if each.signature and each.signature(source)), None)
    if found is None and source.members:
        unsupported.refuse_by_extension(source)
        unsupported.refuse_archive(source)
    return found


def named_format(source: Source) -> Format | None:
    unsupported.refuse_by_extension(source)
    return next((each for each in FORMATS if source.file_name.endswith(each.extensions)), None)
