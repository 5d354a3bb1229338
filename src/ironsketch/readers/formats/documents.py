"""Documents that have no column names: plain lines, fastText's lines, and a folder for each class."""

import codecs
import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa

from ironsketch.readers.arrow import cut_strings, every, from_strings, stored_values
from ironsketch.readers.batch import Batch, Layout
from ironsketch.readers.faults import RowError, quoted
from ironsketch.readers.formats.columns import ChosenColumns
from ironsketch.readers.formats.multilabel import several_labels
from ironsketch.readers.formats.source import BLOCK_BYTES, HEAD_BYTES, LINE_TOO_LONG, MAX_LINE_BYTES, Source
from ironsketch.readers.options import ReadOptions

_PREFIX = "__label__"
_LABEL = re.compile(rf"(?<!\S){_PREFIX}(\S*)[ \t]?")
_NOT_DOCUMENTS = re.compile(r"\..*|__MACOSX|Thumbs\.db|desktop\.ini", re.IGNORECASE)
_ABOUT_THE_DATA = re.compile(r"(README|LICEN[CS]E)(\.\w+)?", re.IGNORECASE)
# A binary format's signature holds a control character or is not UTF-8, but for bzip2's.
_CONTROLS, _TEXT_MARKS = bytes(set(range(32)) - set(b"\t\n\r")), (codecs.BOM_UTF8, b"BZh")
_SHORT_BYTES = 1 << 16


def _columns(source: Source, options: ReadOptions) -> ChosenColumns:
    """The text goes to the model's one column, whatever that is called."""
    if options.ignore:
        raise source.error("--ignore goes with tables, and these documents have no columns")
    name = options.only_text_column if options.layout else "text"
    if name is None:
        raise source.error("these are documents, which suit only a model with one text column")
    layout = options.layout or Layout({"label": "string", name: "string"}, "label", header=True)
    return ChosenColumns(layout, {name: 0}, 1 if options.labelled else None, (name,))


def _require_line_feeds(source: Source) -> None:
    if b"\n" not in source.head and source.head.count(b"\r") > 1:
        raise source.error("it has carriage returns but no line feed; end each message with a line feed")


class PlainTextFile:
    """Unlabelled text, one document a line."""

    def __init__(self, source: Source, options: ReadOptions) -> None:
        if options.labelled:
            raise source.error("plain text has no labels; use a table with a label column and a text column")
        name = options.only_text_column if options.layout else "text"
        if name is None:
            raise source.error("plain text suits only a model with one text column")
        _require_line_feeds(source)
        self.columns = ChosenColumns(options.layout or Layout({name: "string"}, None, header=False), {name: 0}, None)

    def batches(self, source: Source) -> Iterator[Batch]:
        """Only a line feed ends a document, and a blank line is an empty one: output line n is of input line n."""
        for block, first_line in source.line_blocks(feeds_only=True):
            text = source.decode(block, first_line).replace("\r\n", "\n")
            yield self.columns.batch({0: from_strings(text.split("\n")[:-1])})


class FastTextFile:
    """One document a line. A word that starts with `__label__` is its label, wherever it stands."""

    def __init__(self, source: Source, options: ReadOptions) -> None:
        self.columns, self._labelled = _columns(source, options), options.labelled
        if not options.labelled:
            _require_line_feeds(source)

    def batches(self, source: Source) -> Iterator[Batch]:
        end = "\r" if self._labelled and b"\n" not in source.head else "\n"  # no message to be scored is ever split
        for block, first_line in source.line_blocks(feeds_only=end == "\n"):
            if end == "\n" and (batch := self._usual_batch(block)):
                yield batch
                continue
            numbers, texts, labels = [], [], []
            for number, line in enumerate(source.decode(block, first_line)[:-1].split(end), first_line):
                text, found = _split(line.removesuffix("\r"))
                if self._labelled and len(found) != 1:
                    if not line.strip():
                        continue
                    lack = f"no word starts with {_PREFIX}, so the row has no label"
                    raise source.error(several_labels(" ".join(found)) if found else lack, number)
                numbers.append(number)
                texts.append(text)
                labels.append(found[0] if found else "")
            with source.locating(numbers.__getitem__):
                yield self.columns.batch({0: from_strings(texts), 1: from_strings(labels)})

    def _usual_batch(self, block: bytes) -> Batch | None:
        """The batch if every line is one label, a space and a text."""
        import pyarrow.compute as pc

        codes = np.frombuffer(block, np.uint8)
        ends = np.flatnonzero(codes == ord("\n"))
        if block.count(_PREFIX.encode()) != len(ends):
            return None
        starts = np.append(0, ends[:-1] + 1)
        with suppress(pa.ArrowException, RowError):
            lines = cut_strings(block, starts)
            lines.validate(full=True)
            spaces = starts + stored_values(pc.find_substring(lines, " "), np.int32)
            if (spaces > starts).all() and pc.all(pc.starts_with(lines, _PREFIX)).as_py():
                stops = ends - (codes[ends - 1] == ord("\r"))
                parts = cut_strings(block, np.column_stack([starts + len(_PREFIX), spaces, spaces + 1, stops]).ravel())
                labels, texts = (every(parts, first, 4) for first in (0, 2))
                if all(map(str.isprintable, labels.unique().to_pylist())):
                    return self.columns.batch({0: texts, 1: labels})
        return None


def _split(line: str) -> tuple[str, list[str]]:
    """A line's text and its distinct labels."""
    parts = _LABEL.split(line)
    return "".join(parts[::2]), list(dict.fromkeys(parts[1::2]))


class ClassFolders:
    """One document a file, in order of path. Its label is the name of the first folder on that path."""

    def __init__(self, source: Source, options: ReadOptions, check: Callable[[Source, Source], None]) -> None:
        if not source.is_folder:
            raise source.error("this is not a folder")
        self._encoding, self._labelled, self._check_document = options.encoding, options.labelled, check
        self._plain_ending: str | None = None  # of the name of the last document that passed every check
        next(self._documents(source), None)  # a folder of tables is refused as that, whatever the model
        self.columns = _columns(source, options)

    def batches(self, source: Source) -> Iterator[Batch]:
        texts, labels, size = [], [], 0
        for label, text in self._documents(source):
            texts.append(text)
            labels.append(label)
            if (size := size + len(text) + 32) >= BLOCK_BYTES:
                yield self._batch(source, texts, labels)
                texts, labels, size = [], [], 0
        yield self._batch(source, texts, labels)

    def _batch(self, source: Source, texts: list[str], labels: list[str]) -> Batch:
        with source.locating(lambda _: None):
            return self.columns.batch({0: from_strings(texts), 1: from_strings(labels)})

    def _documents(self, source: Source) -> Iterator[tuple[str, str]]:
        for entry in _entries(source, source.path):
            if entry.is_dir():
                label = os.fsencode(entry.name).decode(errors="replace")
                yield from ((label, self._text(source, file)) for file in _files(source, entry))
            elif not _ABOUT_THE_DATA.fullmatch(entry.name):
                text = self._text(source, entry)
                if self._labelled:
                    raise source.error(
                        f"{quoted(entry.name)} is in no class's folder. Keep documents in a folder for each class;"
                        " if these are files of rows, name them in place of the folder"
                    )
                yield "", text

    def _text(self, folder: Source, entry: os.DirEntry[str]) -> str:
        is_usual = entry.name.partition(".")[2] == self._plain_ending and self._encoding is None
        text = _plain_text(entry) if is_usual else None
        return self._checked_text(folder, Path(entry)) if text is None else text

    def _checked_text(self, folder: Source, path: Path) -> str:
        if not path.is_file():
            raise folder.error(f"{path} is a broken link, or not a regular file")
        with Source(path, self._encoding) as file:
            self._check_document(file, folder)
            if file.file_name == path.name.lower():  # and not the name of what an archive holds
                self._plain_ending = path.name.partition(".")[2]
            file.as_text()
            content = file.read(MAX_LINE_BYTES + 1) if len(file.head) >= HEAD_BYTES else file.head
            if len(content) > MAX_LINE_BYTES:
                raise file.error(LINE_TOO_LONG)
            return file.decode(content, first_line=1)


def _plain_text(entry: os.DirEntry[str]) -> str | None:
    """The text of a short file in UTF-8, if it has no mark of another format. Opening a `Source` takes far longer."""
    with suppress(OSError, UnicodeError):
        if entry.is_file():
            with open(entry, "rb") as file:  # noqa: PTH123
                content = file.read(_SHORT_BYTES)
            is_marked = content.startswith(_TEXT_MARKS) or len(content.translate(None, _CONTROLS)) < len(content)
            return None if is_marked or len(content) == _SHORT_BYTES else content.decode()
    return None


def _files(source: Source, folder: os.DirEntry[str]) -> Iterator[os.DirEntry[str]]:
    for entry in _entries(source, Path(folder)):
        yield from _files(source, entry) if entry.is_dir(follow_symlinks=False) else [entry]


def _entries(source: Source, folder: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return sorted((each for each in entries if not _NOT_DOCUMENTS.fullmatch(each.name)), key=os.fspath)
    except OSError as error:
        raise source.error(f"cannot list {folder}: {error.strerror}") from None
