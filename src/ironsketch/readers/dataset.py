"""Data files of any format, as one stream of batches."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from ironsketch.errors import InputError
from ironsketch.readers.batch import MAX_CLASSES, Batch
from ironsketch.readers.column_names import folded, no_such_column
from ironsketch.readers.faults import quoted
from ironsketch.readers.formats.catalogue import Format, Reader
from ironsketch.readers.formats.detect import open_format
from ironsketch.readers.formats.multilabel import MULTI_LABEL, find_several
from ironsketch.readers.formats.source import Source, is_rereadable
from ironsketch.readers.options import ReadOptions
from ironsketch.readers.stray_marks import find_lookalike, lookalike_cause


class Dataset:
    """The rows of one or more files, read in flat memory. Later files follow the first one's layout.

    Attributes:
        rereadable: whether `batches` may be called more than once, which pipes do not allow.
        layout: the columns of a table, or None for other formats.
        text_columns: the names of the columns in `options.text`.
        has_keys: whether each row names its own columns, as in JSON. The first rows then set them, and their order.
        unnamed: the columns that are read although the header gives them no name.
    """

    def __init__(self, paths: Sequence[str | Path], options: ReadOptions = ReadOptions()) -> None:  # noqa: B008
        self.paths = tuple(Path(path) for path in paths)
        if not self.paths:
            raise InputError("no data files were given")
        for path in self.paths:  # now, and not hours into training
            _check_path(path)
        self.rereadable = all(is_rereadable(path) for path in self.paths)
        self._options = options
        self._readers: dict[int, Reader] = {}
        self._started = False
        self._begun: Iterator[Batch] | None = None
        source, first = self._open(0)
        self._open_pipe = None if is_rereadable(source.path) else source
        if self._open_pipe is None:
            source.close()
        self.layout, self.text_columns = first.layout, first.text_columns
        self.has_keys, self.unnamed = bool(first.keys_met), first.unnamed
        self._options = replace(options, layout=first.layout, text=())
        # An ignored JSON key may first appear in any row, but one that never does is a typo that leaves a leak in.
        self._awaited = first.layout.ignored if first.layout and first.keys_met and not options.layout else []
        if self.rereadable and self._unmet():
            next(_ for _ in self.batches() if not self._unmet())

    def batches(self) -> Iterator[Batch]:
        """The rows in file order. No batch is empty."""
        begun, self._begun = self._begun, None
        return begun or self._read()

    def first_batches(self, rows: int) -> list[Batch]:
        """Labelled batches that hold at least `rows` rows, or all. The next pass gets them too, even from a pipe."""
        batches, first = self.batches(), list[Batch]()
        for batch in batches:
            first.append(batch)
            if (rows := rows - (len(batch.labels.codes) if batch.labels else rows)) <= 0:
                break
        self._begun = chain(iter(first), batches)
        return first

    def _read(self) -> Iterator[Batch]:
        if self._started and not self.rereadable:
            raise InputError("a pipe can be read only once; save the data to a file")
        self._started = True
        spellings: dict[str, None] = {}  # in order of arrival
        first_kind, index = "", 0
        while index < len(self.paths):
            source, reader = (self._open_pipe, self._readers[0]) if self._open_pipe and not index else self._open(index)
            with source:
                kind = ""
                for batch in reader.batches(source):
                    if not _has_rows(batch):
                        continue
                    kind = _kind(batch)
                    if kind != (first_kind := first_kind or kind):
                        raise source.error(f"it holds {kind}, but the first file holds {first_kind}")
                    if batch.labels and not spellings.keys() >= set(batch.labels.spellings):
                        spellings |= dict.fromkeys(batch.labels.spellings)
                        _check_classes(source, set(spellings))
                        if pair := find_lookalike(spellings, self._options.classes):
                            self._refuse_lookalike(source, *pair)
                    yield batch
            if not kind:
                raise source.error("no rows")
            index += reader.path_count
        if self.layout and (unmet := self._unmet()):
            names = [name for name in self.layout.columns if name not in unmet]
            raise source.error(no_such_column(unmet[0], "--ignore", names))

    def feature_names(self, ids: np.ndarray) -> dict[int, str]:
        """What the start of the first file calls these features, if its format names features and reads them as ids."""
        return self._readers[0].names(ids)

    def _refuse_lookalike(self, source: Source, spelling: str, other: str) -> None:
        """A reader knows its lines but not earlier batches' labels. Told of the other label, it names the line."""
        if self.layout and self.rereadable and other not in self._options.classes:
            for _ in Dataset([source.path], replace(self._options, classes=(other,))).batches():
                pass
        raise source.error(f"the label {lookalike_cause(spelling, other)}")

    def _unmet(self) -> list[str]:
        readers = self._readers.values()
        return [key for key in self._awaited if not any(folded(key) in reader.keys_met for reader in readers)]

    def _open(self, index: int) -> tuple[Source, Reader]:
        next_path = next(iter(self.paths[index + 1 :]), None)
        source = Source(self.paths[index], self._options.encoding, next_path, prompt=not self._options.labelled)
        try:
            file_format = open_format(source, self._options)
            if index not in self._readers:
                self._readers[index] = _reader(source, file_format, self._options)
        except BaseException:
            source.close()
            raise
        return source, self._readers[index]


def _reader(source: Source, file_format: Format, options: ReadOptions) -> Reader:
    reader = file_format.open(source, replace(options, format=file_format.name))
    if options.ignore and reader.layout is None:
        raise source.error(f"--ignore goes with tables, but the format of this file is {file_format.name}")
    return reader


def _check_classes(source: Source, spellings: set[str]) -> None:
    if label := find_several(spellings):
        raise source.error(f"a row has several labels, {quoted(label)}; {MULTI_LABEL}")
    if len(spellings) > MAX_CLASSES:
        raise source.error(f"more than {MAX_CLASSES} distinct labels; labels must be classes")


def _check_path(path: Path) -> None:
    try:
        if str(path) != "-":
            path.stat()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def _has_rows(batch: Batch) -> bool:
    indptr = getattr(batch.X, "indptr", None)
    return len(batch.X) > 0 if indptr is None else len(indptr) > 1


def _kind(batch: Batch) -> str:
    if isinstance(batch.X, np.ndarray):
        return f"an array of {batch.X.shape[1]} columns"
    return "sparse rows" if isinstance(batch.X, tuple) else "a table"
