"""Which format a file has."""

import re

from ironsketch.errors import InputError
from ironsketch.readers.column_names import folded
from ironsketch.readers.formats import unsupported
from ironsketch.readers.formats.catalogue import FORMATS, Format, named_format, signed_format
from ironsketch.readers.formats.signs import looks_like_fasttext
from ironsketch.readers.formats.source import Source
from ironsketch.readers.options import ReadOptions

_BY_NAME = {file_format.name: file_format for file_format in FORMATS}
_LIBSVM_ROW = re.compile(rb"\s*([-+.,\deE?]+\s+|\S+ +)?((qid|-?\d+):[-+.\deE]+(\s+|$))+(#|$)")


def open_format(source: Source, options: ReadOptions) -> Format:
    """Choose the format by the options, a signature, the extension or else the text, and make `source` ready for it."""
    if options.format and options.format not in _BY_NAME:
        raise InputError(f"unknown format {options.format!r}; choose from {', '.join(_BY_NAME)}")
    if not source.head and not source.is_folder:
        raise source.error("no rows")
    found = signed_format(source)
    if found and options.format not in (None, found.name):
        raise source.error(f"its format is {found.name}, not {options.format}; leave out --format")
    if found := found or (_BY_NAME[options.format] if options.format else named_format(source)):
        found.prepare(source)
        return found
    if not options.labelled and options.only_text_column:
        source.as_text()
        return _BY_NAME[_format_of_messages(source, options)]
    unsupported.refuse_by_opening(source)
    source.as_text()
    found = next((each for each in FORMATS if each.looks_like and each.looks_like(source.head, options)), None)
    found = found or _BY_NAME[_text_format(source.head)]
    found.prepare(source)
    return found


def _format_of_messages(source: Source, options: ReadOptions) -> str:
    """A message may hold anything, so it never chooses the format. The first line can only cast doubt on plain text."""
    if options.header or options.label or options.text or options.ignore:  # these speak of columns
        return "csv"
    is_fasttext = looks_like_fasttext(source.head, options)
    if is_fasttext and not source.is_live:  # every line has a label, and lines to come cannot show otherwise
        return "fasttext"
    if other := "fasttext" if is_fasttext else _table_suggested_by(source.head.partition(b"\n")[0], options):
        raise source.error(f"this may be a message or the start of a table; pass --format text or --format {other}", 1)
    return "text"


def _table_suggested_by(first_line: bytes, options: ReadOptions) -> str | None:
    line, column = first_line.decode(errors="replace").rstrip("\r"), folded(options.only_text_column or "")
    if re.match(r'\s*(\[\s*)?\{\s*"[^"]*"\s*:', line):
        return "jsonl"
    if "\t" in line and {field.strip('" ') for field in line.split("\t")} & set(options.classes):
        return "tsv"
    fields = re.split(r"[,;\t|]", line)
    names = {folded(field.strip('" ')) for field in fields}
    is_prose = any(field.startswith(" ") for field in fields) and "label" not in names  # as in "Call, text, or write"
    return "csv" if len(fields) > 1 and column in names and not is_prose else None


def _text_format(head: bytes) -> str:
    lines = [line for line in head.splitlines()[:200] if line.strip()] or [b""]
    if re.match(rb'\s*(\[\s*)?\{\s*"', head):
        return "jsonl"
    starts = [line if len(line) < 200 else line[:200].rpartition(b" ")[0] for line in lines if line[:1] != b"#"]
    entries = [start for start in starts if b":" in start]
    is_libsvm = sum(bool(_LIBSVM_ROW.match(start)) for start in entries) > len(entries) / 2
    return "libsvm" if is_libsvm else "csv"
