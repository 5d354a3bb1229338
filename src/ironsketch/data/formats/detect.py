"""Which format a file has."""

import re

from ironsketch.data.formats import unsupported
from ironsketch.data.formats.catalogue import FORMATS, Format
from ironsketch.data.formats.source import Source
from ironsketch.data.names import folded
from ironsketch.data.options import ReadOptions
from ironsketch.errors import InputError

_BY_NAME = {file_format.name: file_format for file_format in FORMATS}
_LIBSVM_ROW = re.compile(rb"\s*([-+.,\deE?]+\s+|\S+ +)?((qid|-?\d+):[-+.\deE]+(\s+|$))+(#|$)")


def open_format(source: Source, options: ReadOptions) -> Format:
    """Choose the format by the options, a signature, the extension or else the text, and make `source` ready for it."""
    if options.format and options.format not in _BY_NAME:
        raise InputError(f"unknown format {options.format!r}; choose from {', '.join(_BY_NAME)}")
    if not source.head and not source.is_folder:
        raise source.error("no rows")
    found = _signed_format(source)
    if found and options.format not in (None, found.name):
        raise source.error(f"its format is {found.name}, not {options.format}; leave out --format")
    if found := found or (_BY_NAME[options.format] if options.format else _named_format(source)):
        found.prepare(source)
        return found
    if options.labelled or not only_text_column(options):  # a message may start with anything
        unsupported.refuse_by_opening(source)
    source.as_text()
    found = next((each for each in FORMATS if each.looks_like and each.looks_like(source.head, options)), None)
    found = found or _BY_NAME[_text_format(source.head, options)]
    found.prepare(source)
    return found


def refuse_unless_document(file: Source, folder: Source) -> None:
    """A folder of data files would be read as a few long documents."""
    is_markup = file.file_name.endswith((".html", ".htm", ".xml", ".yaml", ".yml", ".sql"))
    if found := _signed_format(file) or (None if is_markup else _named_format(file)):
        raise InputError(f"{folder.name} is a folder of {found.name} files, such as {file.name}; name the files in it")


def _signed_format(source: Source) -> Format | None:
    unsupported.refuse_by_signature(source)
    found = next((each for each in FORMATS if each.signature and each.signature(source)), None)
    if found is None and source.members:
        unsupported.refuse_by_extension(source)
        unsupported.refuse_archive(source)
    return found


def _named_format(source: Source) -> Format | None:
    unsupported.refuse_by_extension(source)
    return next((each for each in FORMATS if source.file_name.endswith(each.extensions)), None)


def _text_format(head: bytes, options: ReadOptions) -> str:
    lines = [line for line in head.splitlines()[:200] if line.strip()] or [b""]
    if re.match(rb'\s*(\[\s*)?\{\s*"', head):
        return "jsonl"
    layout = options.layout
    if layout and not options.labelled and (column := only_text_column(options)):
        cells = [folded(cell.strip('" ')) for cell in re.split(r"[,;\t|]", lines[0].decode(errors="replace"))]
        has_header = options.header or (options.header is None and layout.header and folded(column) in cells)
        has_header = has_header or {"label", "text"} <= set(cells)
        return "csv" if has_header else "tsv" if all(b"\t" in line.strip() for line in lines) else "text"
    starts = [line if len(line) < 200 else line[:200].rpartition(b" ")[0] for line in lines if line[:1] != b"#"]
    entries = [start for start in starts if b":" in start]
    is_libsvm = sum(bool(_LIBSVM_ROW.match(start)) for start in entries) > len(entries) / 2
    return "libsvm" if is_libsvm else "csv"


def only_text_column(options: ReadOptions) -> str | None:
    """The name of the model's only input column, if that holds strings."""
    if options.layout is None:
        return None
    inputs = options.layout.inputs
    return next(iter(inputs)) if list(inputs.values()) == ["string"] else None
