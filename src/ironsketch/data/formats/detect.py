"""Which format a file has."""

import re

from ironsketch.data.formats.source import Source
from ironsketch.data.names import folded
from ironsketch.data.options import ReadOptions
from ironsketch.errors import InputError

_EXTENSIONS = {
    "libsvm": (".svm", ".libsvm", ".svmlight"),
    "csv": (".csv",),
    "tsv": (".tsv", ".tab"),
    "parquet": (".parquet", ".pq"),
    "jsonl": (".jsonl", ".ndjson", ".json"),
    "npz": (".npz",),
    "idx": (".idx",),
    "text": (),
}
_SIGNATURES = {"parquet": rb"PAR1\x15", "npz": rb"PK\x03\x04", "idx": rb"\0\0[\x08\x09\x0b-\x0e][\x01-\x08]"}
_OTHER_FILES = {
    rb"PK\x03\x04(?s:.{26})(\[Content_Types|_rels|docProps|xl/|mime)|\xd0\xcf\x11\xe0": "a workbook; save it as CSV",
    rb"\x28\xb5\x2f\xfd": "compressed with zstd; pipe it in through zstdcat",
    rb"\x93NUMPY": "a single NumPy array; save with numpy.savez(path, X=X, y=y)",
    rb"(?s:.{257})ustar[\0 ]": "a tar archive; unpack it",
}
_LIBSVM_ROW = re.compile(rb"\s*([-+.,\deE?]+\s+|\S+ +)?((qid|-?\d+):[-+.\deE]+(\s+|$))+(#|$)")


def open_format(source: Source, options: ReadOptions) -> str:
    """Name the format from the options, the extension or else the content. If it is text, set `source` to give text."""
    if options.format and options.format not in _EXTENSIONS:
        raise InputError(f"unknown format {options.format!r}; choose from {', '.join(_EXTENSIONS)}")
    if not source.head:
        raise source.error("no rows")
    for signature, cause in _OTHER_FILES.items():
        if re.match(signature, source.head):
            raise source.error(f"this is {cause}")
    name = re.sub(r"\.(gz|bz2|xz)$", "", source.path.name.lower())
    found = (
        options.format
        or next((kind for kind, signature in _SIGNATURES.items() if re.match(signature, source.head)), None)
        or next((kind for kind, extensions in _EXTENSIONS.items() if name.endswith(extensions)), None)
    )
    if found not in _SIGNATURES:
        source.as_text()
    return found or _text_format(source.head, options)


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
