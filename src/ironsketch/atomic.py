"""Writing a file whole or not at all, and never in place of a file of another kind."""

import errno
import os
import re
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple

from ironsketch.errors import InputError

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_START_BYTES = 2**16


class FileKind(NamedTuple):
    """A kind of output, known by its content: a name says nothing about what would be lost."""

    name: str
    start: bytes  # a regular expression for the first bytes


MODEL = FileKind("an ironsketch model", rb'(?s).{8}\{.*?"ironsketch":')
PAGE = FileKind("an ironsketch report", rb"(?s)<!doctype html>.*?content=\"default-src 'none'; img-src data:")
RESULTS = FileKind("a table of ironsketch's results", rb"(size,depth,adversary|model,budget,nbytes),")
HEADER = FileKind("a header that ironsketch exported", rb"/\* .*exported by ironsketch")
ONNX = FileKind("a graph that ironsketch exported", rb"(?s)\x08.\x12\x0aironsketch")


def predictions_of(labels: Iterable[str], fields: str = "") -> FileKind:
    """Lines that each hold one of the labels, and then perhaps what the regular expression `fields` matches."""
    line = f"(?>(?:{'|'.join(map(re.escape, labels))})(?:{fields})?\r?\n)"
    cut_short = rf"(?=(?s:.){{{_START_BYTES}}})(?:{line})+[^\n]*\Z"  # long lines, of which few are read
    return FileKind("a list of this model's predictions", rf"(?:{line}){{20}}|(?:{line})+\Z|{cut_short}".encode())


def check_output(output: str | Path | None, kind: FileKind, *inputs: Path | None) -> None:
    """Refuse an output that cannot be written, or that would destroy an input or a file of another kind."""
    if output is None:
        return
    path = Path(output)
    if path.is_dir():
        raise InputError(f"Cannot write {path}: it is a folder.")
    if not path.is_file():
        if not path.exists() and not path.resolve().parent.is_dir():
            raise InputError(f"Cannot write {path}: its folder does not exist.")
        return
    if any(other and other.exists() and path.samefile(other) for other in inputs):
        raise InputError(f"{path} is also an input, and writing to it would destroy that.")
    with path.open("rb") as file:
        start = file.read(_START_BYTES)
    if start and not re.match(kind.start, start):
        raise InputError(
            f"{path} exists and is not {kind.name}, so it was left as it is. Name another output, or delete it first."
        )


@contextmanager
def atomic_file(path: str | Path, kind: FileKind | None) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only if the block ends well. With no kind, it replaces any file."""
    if kind:
        check_output(path, kind)
    if Path(path).exists() and not Path(path).is_file():  # a device or a pipe must not be replaced
        with blamed_on(path), Path(path).open("wb") as stream:
            yield stream
        return
    target = Path(path).resolve()
    draft = target.with_name(f".{target.name}.{secrets.token_hex(4)}.tmp")
    try:
        with blamed_on(path, draft):
            with draft.open("xb") as file:
                if target.exists():
                    draft.chmod(target.stat().st_mode)
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def write_atomically(path: str | Path, content: bytes | str, kind: FileKind) -> None:
    with atomic_file(path, kind) as file:
        file.write(content.encode() if isinstance(content, str) else content)


def write_new_files(contents: dict[Path, bytes]) -> None:
    """Write files, and make their folders. If one exists with other content, write none."""
    for path, content in contents.items():
        if path.exists() and not (path.is_file() and path.read_bytes() == content):
            raise InputError(f"{path} exists with other content, so nothing was written. Name another folder.")
    for path, content in contents.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_file(path, None) as file:
            file.write(content)


@contextmanager
def blamed_on(place: str | Path, draft: Path | None = None) -> Iterator[None]:
    """Name `place` in the error of a full disk, which names no file, and in errors about a draft of it."""
    try:
        yield
    except OSError as error:
        if (error.filename is None and error.errno in NO_ROOM) or (draft and str(error.filename) == str(draft)):
            error.filename = str(place)
        raise
