"""Compiled kernels on disk. A file's name is a digest of all that went into it, so nothing stale is ever found."""

import hashlib
import inspect
import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

_PACKAGE = __name__.partition(".")[0]
_CHECKSUM_BYTES = 32
asked_for: set[str] = set()  # every kernel that this process has used, since each is looked for before it is compiled


def digest(roots: Iterable[Any]) -> str:
    """A digest of some functions, records and constants, and of everything in this package that they read."""
    return hashlib.sha256(repr(list(_facts(tuple(roots), set()))).encode()).hexdigest()[:32]


def folders() -> list[Path]:
    """Where kernels are looked for. They are written to the first folder that takes them."""
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(chosen) / _PACKAGE]
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111 (Path's may raise)
    return [Path(__file__).with_name("__pycache__") / "kernels", Path(home) / _PACKAGE]


def writable_folder() -> Path | None:
    """The folder that new kernels go to."""
    for folder in folders():
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            if os.access(folder, os.W_OK):
                return folder
    return None


def read(name: str) -> bytes | None:
    """The content, unless it is absent or damaged."""
    asked_for.add(name)
    for folder in folders():
        with suppress(OSError):
            stored = (folder / name).read_bytes()
            if hashlib.sha256(stored[_CHECKSUM_BYTES:]).digest() == stored[:_CHECKSUM_BYTES]:
                return stored[_CHECKSUM_BYTES:]
    return None


def write(name: str, content: bytes) -> None:
    """A full or read-only disk costs the next run time, and this one nothing."""
    for folder in folders():
        draft = folder / f"{secrets.token_hex(8)}.tmp"
        try:
            folder.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(hashlib.sha256(content).digest() + content)
            draft.replace(folder / name)
        except OSError:
            with suppress(OSError):
                draft.unlink()
        else:
            return


def _facts(value: Any, seen: set[int]) -> Iterator[Any]:
    value = inspect.unwrap(value) if callable(value) else value
    if isinstance(value, tuple | list):
        for item in value:
            yield from _facts(item, seen)
    elif isinstance(value, FunctionType | type) and value.__module__.partition(".")[0] == _PACKAGE:
        yield value.__module__, value.__qualname__
        if id(value) not in seen:
            seen.add(id(value))
            yield from _facts(_parts_of(value), seen)
    elif isinstance(value, CodeType):
        yield value.co_code, value.co_names, value.co_argcount
        yield from _facts(value.co_consts, seen)
    elif isinstance(value, set | frozenset):
        yield sorted(map(repr, value))
    else:
        yield getattr(value, "__name__", None) or (value.tolist() if hasattr(value, "dtype") else value), type(value)


def _parts_of(definition: FunctionType | type) -> list[Any]:
    if isinstance(definition, type):
        methods = [part for name, part in vars(definition).items() if inspect.isfunction(part) and name[0] != "_"]
        return [getattr(definition, "_fields", ()), *methods]
    options = repr(vars(definition).get("jit_options"))
    return [definition.__code__, definition.__defaults__, options, *_globals_of(definition.__code__, definition)]


def _globals_of(code: CodeType, function: FunctionType) -> Iterator[Any]:
    """The values of the global names in some code, and of the attributes that it takes from our modules."""
    for name in code.co_names:
        value = function.__globals__.get(name)
        is_ours = inspect.ismodule(value) and value.__name__.startswith(_PACKAGE)
        yield [getattr(value, attribute, None) for attribute in code.co_names] if is_ours else value
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _globals_of(inner, function)
