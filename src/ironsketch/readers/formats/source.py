"""The bytes of a file or pipe: decompressed, and with a look ahead."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from mmap import mmap
from pathlib import Path
from typing import Any

import numpy as np

from ironsketch.errors import InputError
from ironsketch.readers.faults import RowError
from ironsketch.readers.formats.pipes import Pipe
from ironsketch.threads import Item, Result, core_count, ordered_map

MAX_LINE_BYTES = 16 << 20
LINE_TOO_LONG = f"the row is longer than the limit of {MAX_LINE_BYTES >> 20} MB"
BLOCK_BYTES = 2 << 20
HEAD_BYTES = 1 << 20
MOST_THREADS = 4  # more would outrun the learner, and only hold memory
JSON_ARRAY = re.compile(rb'\s*\[\s*\{\s*"')

_LONG_HEAD_BYTES = HEAD_BYTES + MAX_LINE_BYTES
_NOT_DATA = re.compile(r"/$|(^|/)(__MACOSX/|\.[^./])")  # folders and hidden files in an archive
_COMPRESSIONS: dict[tuple[bytes, ...], tuple[str, Callable[..., Any]]] = {
    (b"\x1f\x8b",): ("gzip", gzip.open),
    tuple(b"BZh%d%s" % (level, tag) for level in range(1, 10) for tag in (b"1AY", b"\x17rE")): ("bzip2", bz2.open),
    (b"\xfd7zXZ",): ("xz", lzma.open),
}


class _Replay(io.RawIOBase):
    """A stream with bytes put back in front of it."""

    def __init__(self, pending: bytes, read_into: Callable[[Any], int]) -> None:
        self._pending, self._read_into = memoryview(pending), read_into

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not self._pending:
            return self._read_into(buffer)
        count = min(len(buffer), len(self._pending))
        buffer[:count], self._pending = self._pending[:count], self._pending[count:]
        return count


class _Joined(io.RawIOBase):
    """Pieces of bytes, read as one stream."""

    def __init__(self, pieces: Iterable[bytes]) -> None:
        self._pieces, self._pending = filter(None, pieces), io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if count := self._pending.readinto(buffer):
            return count
        self._pending = io.BytesIO(next(self._pieces, b""))
        return self._pending.readinto(buffer)


class Source(ExitStack):
    """One pass over a file, or over standard input if the path is "-". Reading starts with the bytes in `head`.

    Attributes:
        file_name: in lower case, of what is left once the file is decompressed or unzipped.
        members: the files in a zip archive, unless it is read as the one file that it holds.
        next_path: the path that was given after this one.
        unit: what errors call a line.

    If `prompt` is set and the file is a pipe of uncompressed text, the source is live: it gives the lines that have
    arrived, and does not wait for a block to fill.
    """

    def __init__(
        self, path: Path, encoding: str | None = None, next_path: Path | None = None, *, prompt: bool = False
    ) -> None:
        super().__init__()
        self.path, self.next_path = path, next_path
        self.name = "standard input" if str(path) == "-" else str(path)
        self.file_name = re.sub(r"\.(gz|bz2|xz)$", "", path.name.lower())
        self.is_folder = str(path) != "-" and path.is_dir()
        self.members: list[str] = []
        self._compression, self.unit, self._is_text = "", "line", False
        self._encoding = encoding or "UTF-8"
        self._seekable: Any = None
        self._pipe: Pipe | None = None
        with ExitStack() as on_failure, self._explained():
            on_failure.push(self)
            if self.is_folder:
                self._look_ahead(io.BytesIO())
            else:
                file = sys.stdin.buffer if str(path) == "-" else self.enter_context(path.open("rb"))
                self._pipe = Pipe.of(file) if prompt else None
                self._look_ahead(file)
            for signatures, (name, decompress) in _COMPRESSIONS.items():
                if self.head.startswith(signatures):
                    self._compression, self._pipe = name, None
                    self._look_ahead(decompress(self._stream))
                    break
            if self.head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
                self._unzip()
            on_failure.pop_all()

    @property
    def is_live(self) -> bool:
        return self._pipe is not None and self._is_text

    def as_text(self) -> None:
        """Give UTF-8 with no byte-order mark from here on. If lines are long, `head` grows."""
        if self._is_text:
            return
        self._is_text = True
        if self._encoding == "UTF-8" and self.head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            self._encoding = "UTF-16"
        with self._explained():
            if codecs.lookup(self._encoding).name != "utf-8":
                "".encode(self._encoding)  # refuses codecs that are not for text, such as hex
                stream = self._stream
                pieces = codecs.iterdecode(iter(lambda: stream.read1(HEAD_BYTES), b""), self._encoding)
                self._look_ahead(io.BufferedReader(_Joined(map(str.encode, pieces))))
            if self.head.startswith(codecs.BOM_UTF8):
                self._stream.read(len(codecs.BOM_UTF8))
                self._look_ahead(self._stream)
        if not JSON_ARRAY.match(self.head):  # which is often one line, of any length
            self._look_past_long_lines()
        if self.head.count(0, 0, 4096) > min(len(self.head), 4096) // 8:
            raise self.error("this is not text; if it is UTF-16, pass --encoding utf-16-le", line=1)

    def translate(self, lines: Callable[[Any], Iterable[bytes]], unit: str) -> None:
        """From here on, give the UTF-8 that `lines` makes of the stream. Errors call a line of it a `unit`."""
        self.unit, self._is_text, self._pipe = unit, True, None
        with self._explained():
            self._look_ahead(io.BufferedReader(_Joined(lines(self._stream))))
        self._look_past_long_lines()

    def first_rows(self, parse: Callable[[str], list[Item]]) -> list[Item]:
        """The rows that `parse` finds in the head. A live source waits for lines until there is one."""
        while not (rows := parse(self.head_text())):
            if not self.is_live or len(self.head) >= HEAD_BYTES:
                raise self.error("no rows")
            self._stream.read(len(self.head))
            if not (more := self.read(HEAD_BYTES - len(self.head))):
                raise self.error("no rows")
            self._put_back(self.head + more, self._beneath)
        return rows

    def head_text(self) -> str:
        """The whole lines of the head."""
        cut_short = len(self.head) in (HEAD_BYTES, _LONG_HEAD_BYTES) or bool(self._pipe and not self._pipe.has_ended)
        return self.decode(self.head[: after_last_line(self.head)] if cut_short else self.head, first_line=1)

    def decode(self, block: bytes, first_line: int) -> str:
        try:
            return block.decode()
        except UnicodeDecodeError as error:
            raise self.error(self._wrong_encoding(), first_line + count_lines(block[: error.start])) from None

    def read(self, size: int) -> bytes:
        """`size` bytes, or fewer at the end or if the source is live."""
        with self._explained():
            return self._pipe.arrived(self._stream, size) if self._pipe and self._is_text else self._stream.read(size)

    def readinto(self, buffer: memoryview) -> int:
        if self.is_live:
            return io.BytesIO(self.read(len(buffer))).readinto(buffer)
        with self._explained():
            return self._stream.readinto(buffer)

    def line_blocks(self, *, feeds_only: bool = False) -> Iterator[tuple[bytes, int]]:
        """Blocks of whole lines, each with the number of its first line. Unless `feeds_only`, a CR ends a line too."""
        rest, line = b"", 1
        while more := self.read(BLOCK_BYTES):
            end = more.rfind(b"\n") + 1 if feeds_only else after_last_line(more)
            if len(rest) + len(more) > MAX_LINE_BYTES:
                first = more.partition(b"\n")[0] if feeds_only else more.splitlines()[0]
                if len(rest) + len(first) > MAX_LINE_BYTES:
                    raise self.error(LINE_TOO_LONG, line)
            if not end:
                rest += more
                continue
            block, rest = rest + memoryview(more)[:end], more[end:]
            yield block, line
            line += _count_feeds(block) if feeds_only else count_lines(block)
        if rest:
            yield rest + b"\n", line

    def map_blocks(self, parse: Callable[[Item], Result], blocks: Iterable[Item]) -> Iterator[Result]:
        """Parse on threads, a few blocks ahead. A live source does not, since that would hold back its results."""
        return map(parse, blocks) if self.is_live else ordered_map(parse, blocks, min(core_count(), MOST_THREADS))

    def seekable_file(self) -> Any:
        """The file itself or, for a pipe or a compressed file, a temporary copy of its contents."""
        with self._explained():
            if self._seekable is None and is_rereadable(self.path) and not self._compression:
                self._seekable = self.enter_context(self.path.open("rb"))
            elif self._seekable is None:
                self._seekable = self.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
                shutil.copyfileobj(self._stream, self._seekable)
            self._seekable.seek(0)
            return self._seekable

    def error(self, cause: object, line: int | None = None, unit: str | None = None) -> InputError:
        place = "" if line is None else f", {unit or self.unit} {line}"
        return InputError(f"{self.name}{place}: {cause}")

    @contextmanager
    def locating(self, line_of: Callable[[int], int | None], unit: str | None = None) -> Iterator[None]:
        """Name the file and line of a fault in a batch, from its row's position there."""
        try:
            yield
        except RowError as error:
            raise self.error(error, line_of(error.index), unit) from None

    def _unzip(self) -> None:
        file, self._pipe = self.seekable_file(), None
        try:
            archive = self.enter_context(zipfile.ZipFile(file))
            names = [name for name in archive.namelist() if not _NOT_DATA.search(name)]
            if len(names) == 1 and not names[0].endswith(".npy"):
                self.file_name, self._compression, self._seekable = names[0].lower(), "zip", None
                self._look_ahead(self.enter_context(archive.open(names[0])))
                return
        except (zipfile.BadZipFile, RuntimeError, ValueError) as error:
            cause = "it has a password; unpack it" if "password" in str(error) else error
            raise self.error(f"the zip archive cannot be read ({cause})") from None
        if not names:
            raise self.error("the zip archive is empty")
        self.members = names
        self._look_ahead(self.seekable_file())

    def _look_past_long_lines(self) -> None:
        if len(self.head) == HEAD_BYTES and count_lines(self.head) < 10:
            with self._explained():
                self._look_ahead(self._stream, _LONG_HEAD_BYTES)
        if len(self.head) == _LONG_HEAD_BYTES and after_last_line(self.head) < HEAD_BYTES:
            raise self.error(LINE_TOO_LONG, count_lines(self.head) + 1)

    def _look_ahead(self, stream: Any, size: int = HEAD_BYTES) -> None:
        self._put_back(self._pipe.arrived(stream, size) if self._pipe else stream.read(size), stream)

    def _put_back(self, head: bytes, stream: Any) -> None:
        def read_some(buffer: Any) -> int:
            return io.BytesIO(stream.read1(len(buffer))).readinto(buffer)

        self.head: bytes = head
        self._beneath = stream
        self._stream: Any = io.BufferedReader(_Replay(head, read_some if self._pipe else stream.readinto))

    def _wrong_encoding(self) -> str:
        return f"this is not text in {self._encoding}; name the encoding, as in --encoding cp1252"

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError:
            raise self.error(self._wrong_encoding()) from None
        except LookupError:
            raise InputError(f"unknown encoding {self._encoding!r}") from None
        except EOFError:
            raise self.error(f"the {self._compression} stream ends early") from None
        except (OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
            cause = getattr(error, "strerror", None) or f"the {self._compression} stream is corrupt ({error})"
            raise self.error(cause) from None


def is_rereadable(path: Path) -> bool:
    return str(path) != "-" and (path.is_file() or path.is_dir())


def after_last_line(text: bytes | mmap, size: int | None = None) -> int:
    """Where the last whole line of `text[:size]` ends, or 0. A final CR may be half of a CRLF, so it ends nothing."""
    size = len(text) if size is None else size
    end = text.rfind(b"\n", 0, size) + 1
    return max(end, text.rfind(b"\r", end, size - 1) + 1)


def filled_lines(text: str, first_line: int) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, each with its number."""
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    return ((number, line) for number, line in enumerate(lines, first_line) if line.strip())


def without_lines(text: bytes, count: int) -> bytes:
    """What follows the first `count` lines."""
    skipped = re.match(rb"(?:[^\r\n]*+(?:\r\n?|\n)){0,%d}" % count, text)
    return text[skipped.end() if skipped else 0 :]


def count_lines(text: bytes) -> int:
    return _count_feeds(text) + (text.count(b"\r") - text.count(b"\r\n") if b"\r" in text else 0)


def _count_feeds(text: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n")))  # several times faster than bytes.count
