"""How formats show in a file's first bytes. No library is imported here, since every file is looked at."""

import re
from collections.abc import Callable

from ironsketch.readers.formats.source import HEAD_BYTES, Source
from ironsketch.readers.options import ReadOptions

_VOWPAL_START = re.compile(rb"\s*([-+.,:\deE]+ +[^|]*|[^\s|,;]+ +([.\d]+ +)?('[^\s|]* *)?|('[^\s|]* *)?)\|")
_VOWPAL_START_OR_NO_LABEL = re.compile(
    _VOWPAL_START.pattern + rb"|[^\s|]+\|([^\W\d][^\s|]* +[^\s|]| [^|]*[:A-DF-Za-df-z])"
)


def starts_with(pattern: bytes) -> Callable[[Source], object]:
    match = re.compile(pattern).match
    return lambda source: match(source.head)


def is_folder(source: Source) -> bool:
    return source.is_folder


def is_npz(source: Source) -> bool:
    return any(member.endswith(".npy") for member in source.members)


def is_workbook(source: Source) -> bool:
    if source.head.startswith(b"\xd0\xcf\x11\xe0"):  # as all of Office's older files do
        return not source.file_name.endswith((".doc", ".ppt", ".msg"))
    is_ods = b"opendocument.spreadsheet" in source.head[:200]
    return any(is_ods or member.startswith("xl/workbook.") for member in source.members)


def looks_like_vowpal(head: bytes, options: ReadOptions) -> bool:
    """Tables have bars too: `ham | see you` is one. So is any file for a model that was trained on a table."""
    if options.layout or options.header is not None:
        return False
    lines = _first_lines(head)
    start = _VOWPAL_START if options.labelled else _VOWPAL_START_OR_NO_LABEL
    fits = [bool(start.match(line)) and line.count(b"| ") < 2 and not line.endswith(b"|") for line in lines]
    is_plain = any(re.search(rb"\|\S+ +\S| \S+:[-.\d]+( |$)", line) for line in lines)
    may_be = options.label is None and (not options.labelled or re.match(rb"\s*([-+.\d]+ .*)?\|", lines[0]))
    return fits[0] and sum(fits) > len(lines) / 2 and bool(is_plain or may_be)


def looks_like_fasttext(head: bytes, options: ReadOptions) -> bool:
    """Among messages to be scored, every line must have a label: one sender cannot choose for the others."""
    lines = head.split(b"\n", 200)[:200]
    if len(head) >= HEAD_BYTES and 1 < len(lines) < 200:
        lines.pop()  # it is cut short
    has_label = [bool(re.search(rb"(^|\s)__label__", line)) for line in lines if line.strip()] or [False]
    return has_label[0] if options.labelled else all(has_label)


def looks_like_arff(head: bytes, options: ReadOptions) -> bool:
    return bool(re.match(rb"(?i)(\s*+%[^\r\n]*+)*+\s*+@relation\s", head))


def _first_lines(head: bytes) -> list[bytes]:
    return [line[:400].rstrip() for line in head[: 1 << 16].splitlines()[:200] if line.strip()] or [b""]
