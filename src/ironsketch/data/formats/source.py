"""The bytes of a file or pipe: decompressed, and with a look ahead."""

import bz2
import codecs
import gzip
import io
import lzma
import shutil
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from mmap import mmap
from pathlib import Path
from typing import Any

import numpy as np

from ironsketch.errors import InputError

MAX_LINE_BYTES = 16 << 20
LINE_TOO_LONG = f"the row is longer than the limit of {MAX_LINE_BYTES >> 20} MB"
BLOCK_BYTES = 2 << 20
HEAD_BYTES = 1 << 20
SAMPLE_ROWS = 1000  # column types and notation are decided from this many rows, or from the head if it has fewer

_LONG_HEAD_BYTES = HEAD_BYTES + MAX_LINE_BYTES
_COMPRESSIONS: dict[tuple[bytes, ...], tuple[str, Callable[..., Any]]] = {
    (b"\x1f\x8b",): ("gzip", gzip.open),
    tuple(b"BZh%d%s" % (level, tag) for level in range(1, 10) for tag in (b"1AY", b"\x17rE")): ("bzip2", bz2.open),
    (b"\xfd7zXZ",): ("xz", lzma.open),
}


class _Replay(io.RawIOBase):
    """A stream with bytes put back in front of it."""

    def __init__(self, pending: bytes, stream: Any) -> None:
        self._pending, self._stream = memoryview(pending), stream

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not self._pending:
            return self._stream.readinto(buffer)
        count = min(len(buffer), len(self._pending))
        buffer[:count], self._pending = self._pending[:count], self._pending[count:]
        return count


class _Utf8(io.RawIOBase):
    """Text in another encoding, read as UTF-8."""

    def __init__(self, stream: Any, encoding: str) -> None:
        self._text = io.TextIOWrapper(stream, encoding, newline="")
        self._pending = io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if count := self._pending.readinto(buffer):
            return count
        self._pending = io.BytesIO(self._text.read(HEAD_BYTES).encode())
        return self._pending.readinto(buffer)


class Source(ExitStack):
    """One pass over a file, or over standard input if the path is "-". Reading starts with the bytes in `head`."""

    def __init__(self, path: Path, encoding: str | None = None) -> None:
        super().__init__()
        self.path = path
        self.name = "standard input" if str(path) == "-" else str(path)
        self._compression = ""
        self._encoding = encoding or "UTF-8"
        with ExitStack() as on_failure, self._explained():
            on_failure.push(self)
            self._look_ahead(sys.stdin.buffer if str(path) == "-" else self.enter_context(path.open("rb")))
            for signatures, (name, decompress) in _COMPRESSIONS.items():
                if self.head.startswith(signatures):
                    self._compression = name
                    self._look_ahead(decompress(self._stream))
                    break
            on_failure.pop_all()

    def as_text(self) -> None:
        """Give UTF-8 with no byte-order mark from here on. If lines are long, `head` grows."""
        if self._encoding == "UTF-8" and self.head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            self._encoding = "UTF-16"
        with self._explained():
            if codecs.lookup(self._encoding).name != "utf-8":
                self._look_ahead(io.BufferedReader(_Utf8(self._stream, self._encoding)))
            if self.head.startswith(codecs.BOM_UTF8):
                self._stream.read(len(codecs.BOM_UTF8))
                self._look_ahead(self._stream)
            if len(self.head) == HEAD_BYTES and count_lines(self.head) < 10:
                self._look_ahead(self._stream, _LONG_HEAD_BYTES)
        if len(self.head) == _LONG_HEAD_BYTES and after_last_line(self.head) < HEAD_BYTES:
            raise self.error(LINE_TOO_LONG, count_lines(self.head) + 1)
        if self.head.count(0, 0, 4096) > min(len(self.head), 4096) // 8:
            raise self.error("this is not text; if it is UTF-16, pass --encoding utf-16-le", line=1)

    def head_text(self) -> str:
        """The whole lines of the head."""
        cut_short = len(self.head) in (HEAD_BYTES, _LONG_HEAD_BYTES)
        return self.decode(self.head[: after_last_line(self.head)] if cut_short else self.head, first_line=1)

    def decode(self, block: bytes, first_line: int) -> str:
        try:
            return block.decode()
        except UnicodeDecodeError as error:
            raise self.error(self._wrong_encoding(), first_line + count_lines(block[: error.start])) from None

    def read(self, size: int) -> bytes:
        with self._explained():
            return self._stream.read(size)

    def readinto(self, buffer: memoryview) -> int:
        with self._explained():
            return self._stream.readinto(buffer)

    def line_blocks(self) -> Iterator[tuple[bytes, int]]:
        """Blocks of whole lines, each with the number of its first line."""
        rest, line = b"", 1
        while more := self.read(BLOCK_BYTES):
            if len(rest) + len(more) > MAX_LINE_BYTES and len(rest) + len(more.splitlines()[0]) > MAX_LINE_BYTES:
                raise self.error(LINE_TOO_LONG, line)
            if not (end := after_last_line(more)):
                rest += more
                continue
            block, rest = rest + memoryview(more)[:end], more[end:]
            yield block, line
            line += count_lines(block)
        if rest:
            yield rest + b"\n", line

    def seekable_file(self) -> Any:
        """The file itself or, for a pipe or a compressed file, a temporary copy of its contents."""
        with self._explained():
            if is_rereadable(self.path) and not self._compression:
                return self.enter_context(self.path.open("rb"))
            copy = self.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            shutil.copyfileobj(self._stream, copy)
            copy.seek(0)
            return copy

    def error(self, cause: object, line: int | None = None, unit: str = "line") -> InputError:
        return InputError(f"{self.name}: {cause}" if line is None else f"{self.name}, {unit} {line}: {cause}")

    def _look_ahead(self, stream: Any, size: int = HEAD_BYTES) -> None:
        self.head: bytes = stream.read(size)
        self._stream = io.BufferedReader(_Replay(self.head, stream))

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
        except (OSError, zlib.error, lzma.LZMAError) as error:
            cause = getattr(error, "strerror", None) or f"the {self._compression} stream is corrupt ({error})"
            raise self.error(cause) from None


def is_rereadable(path: Path) -> bool:
    return str(path) != "-" and path.is_file()


def after_last_line(text: bytes | mmap, size: int | None = None) -> int:
    """Where the last whole line of `text[:size]` ends, or 0. A final CR may be half of a CRLF, so it ends nothing."""
    size = len(text) if size is None else size
    end = text.rfind(b"\n", 0, size) + 1
    return max(end, text.rfind(b"\r", end, size - 1) + 1)


def count_lines(text: bytes) -> int:
    feeds = int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n")))  # several times faster than bytes.count
    return feeds + (text.count(b"\r") - text.count(b"\r\n") if b"\r" in text else 0)
