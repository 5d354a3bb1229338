"""Files that are not read, each refused by its name."""

import re
from typing import NamedTuple

from ironsketch.readers.column_names import listed
from ironsketch.readers.formats.source import Source

_EXPORT = "export the rows as CSV or Parquet"
_EXTRACT = "put the text in a column of a table, or in a folder for each class"
_ARRAYS = "save the numbers with numpy.savez(path, X=X, y=y)"


class _Other(NamedTuple):
    name: str
    advice: str
    extensions: tuple[str, ...] = ()
    signature: bytes | None = None  # holds a byte that typed text does not, so that no message is taken for it
    opening: bytes | None = None  # of a format that is text


_OTHERS = (
    _Other("compressed with zstd", "pipe it in through zstdcat", signature=rb"\x28\xb5\x2f\xfd"),
    _Other("compressed with LZ4", "pipe it in through lz4cat", signature=rb"\x04\x22\x4d\x18"),
    _Other("a tar archive", "unpack it", signature=rb"(?s:.{257})ustar(\0|  \0)"),
    _Other("a 7-Zip archive", "unpack it", signature=rb"7z\xbc\xaf"),
    _Other("a RAR archive", "unpack it", signature=rb"Rar!\x1a\x07"),
    _Other("a single NumPy array", _ARRAYS, signature=rb"\x93NUMPY"),
    _Other("a MATLAB file", _ARRAYS, (".mat",), rb"MATLAB \d\.\d MAT-file(?s:.{104,108})\0"),
    _Other("an HDF5 file", _ARRAYS, (".h5", ".hdf5"), rb"\x89HDF"),
    _Other("a Matrix Market file", "write it with sklearn's dump_svmlight_file", (".mtx",), opening=rb"%%MatrixMarket"),
    _Other("an ironsketch model", "name a data file here", (".isk",)),
    _Other("a safetensors file, as models are", "name a data file here", signature=rb'(?s:...)\0{5}\{"'),
    _Other("a Python pickle, which is never loaded", _EXPORT, (".pkl", ".pickle", ".joblib"), rb"\x80[\x02-\x05]"),
    _Other("a PyTorch file", _ARRAYS, (".pt", ".pth")),
    _Other("a TFRecord file", _EXPORT, (".tfrecord", ".tfrecords")),
    _Other("an SQLite database", _EXPORT, signature=rb"SQLite format 3\0"),
    _Other("a DuckDB database", _EXPORT, signature=rb"(?s:.{8})DUCK.\0"),
    _Other("an ORC file", _EXPORT, (".orc",), rb"ORC(?s:.{0,40})\0"),
    _Other("an Avro file", _EXPORT, (".avro",), rb"Obj\x01"),
    _Other("a Feather file of version 1", "write it again with a current library", signature=rb"FEA1\0"),
    _Other("an R data file", _EXPORT, (".rds", ".rda", ".rdata"), rb"(RD[XA]\d\n)?X\n\0\0\0"),
    _Other("a SAS file", _EXPORT, (".sas7bdat", ".xpt")),
    _Other("an SPSS file", _EXPORT, (".sav", ".zsav")),
    _Other("a Stata file", _EXPORT, (".dta",), opening=rb"<stata_dta>"),
    _Other("a Numbers document", _EXPORT, (".numbers",)),
    _Other("a cache of Vowpal Wabbit", "name the text file that it was made from", (".vw.cache",)),
    _Other("a PDF document", _EXTRACT, (".pdf",), opening=rb"%PDF-\d"),
    _Other("an office document", _EXTRACT, (".doc", ".docx", ".odt", ".rtf", ".ppt", ".pptx", ".msg")),
    _Other("a mailbox", _EXTRACT, (".mbox",), opening=rb"From \S+ +\w{3} \w{3} [ \d]\d "),
    _Other("an image", _ARRAYS, signature=rb"\x89PNG|\xff\xd8\xff|II\*\0|MM\0\*|GIF8[79]a(?s:.{0,8})\0"),
    _Other("an HTML page", _EXPORT, (".html", ".htm"), opening=rb"(?i)\s*<(!doctype html|html|table)\b"),
    _Other("an XML file", _EXPORT, (".xml",), opening=rb"\s*<\?xml "),
    _Other("a YAML file", _EXPORT, (".yaml", ".yml")),
    _Other("an SQL script", _EXPORT, (".sql",)),
)

# A folder may hold very many files, so each is first tried against all at once.
_ANY_SIGNATURE = re.compile(b"|".join(other.signature for other in _OTHERS if other.signature))
_ANY_EXTENSION = tuple(extension for other in _OTHERS for extension in other.extensions)


def refuse_by_signature(source: Source) -> None:
    if _ANY_SIGNATURE.match(source.head):
        _refuse(source, [other for other in _OTHERS if other.signature and re.match(other.signature, source.head)])


def refuse_by_extension(source: Source) -> None:
    if source.file_name.endswith(_ANY_EXTENSION):
        _refuse(source, [other for other in _OTHERS if source.file_name.endswith(other.extensions)])


def refuse_archive(source: Source) -> None:
    raise source.error(f"this is a zip archive of {len(source.members)} files ({listed(source.members)}); unpack it")


def refuse_by_opening(source: Source) -> None:
    _refuse(source, [other for other in _OTHERS if other.opening and re.match(other.opening, source.head)])


def _refuse(source: Source, matches: list[_Other]) -> None:
    if matches:
        raise source.error(f"this is {matches[0].name}; {matches[0].advice}")
