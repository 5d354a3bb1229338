"""Dense arrays: NPZ archives and MNIST's IDX files."""

import math
import re
import struct
import tokenize
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ironsketch.errors import InputError
from ironsketch.readers.batch import Batch, LabelColumn
from ironsketch.readers.formats.multilabel import MULTI_LABEL
from ironsketch.readers.formats.source import BLOCK_BYTES, LINE_TOO_LONG, MAX_LINE_BYTES, Source

_IDX_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_ARCHIVE_FAULTS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError, tokenize.TokenError)


class _Stored(NamedTuple):
    """An array whose header has been read, and whose values follow in `read`."""

    shape: tuple[int, ...]
    dtype: np.dtype
    read: Callable[[int], bytes]
    source: Source
    fortran_order: bool = False

    def blocks(self, rows: int) -> Iterator[np.ndarray]:
        count, width = self.shape[0], math.prod(self.shape[1:])
        # No row of a column-major array is complete before the file ends, so it alone is held whole.
        whole = self._values(count * width).reshape(self.shape, order="F") if self.fortran_order else None
        for start in range(0, count, rows):
            block = self._values(min(rows, count - start) * width) if whole is None else whole[start : start + rows]
            yield block.reshape(-1, width).astype(self.dtype.newbyteorder("="), order="C")
        if self.read(1):  # reaching the end also has the checksum verified
            raise self.source.error("the array is longer than its header says")

    def _values(self, count: int) -> np.ndarray:
        content = self.read(count * self.dtype.itemsize)
        if len(content) < count * self.dtype.itemsize:
            raise self.source.error("the array ends early")
        return np.frombuffer(content, self.dtype)


def read_npz(source: Source, labelled: bool) -> Iterator[Batch]:
    try:
        archive = source.enter_context(zipfile.ZipFile(source.seekable_file()))
        yield from _batches(_member(archive, "X", source), _member(archive, "y", source) if labelled else None)
    except InputError:
        raise
    except _ARCHIVE_FAULTS as error:
        raise source.error(f"the NPZ archive is corrupt ({error})") from None


def _member(archive: zipfile.ZipFile, name: str, source: Source) -> _Stored:
    names = archive.namelist()
    found = next((spelling for spelling in (f"{name}.npy", f"{name.swapcase()}.npy") if spelling in names), None)
    if found is None:
        held = ", ".join(member.removesuffix(".npy") for member in names[:10])
        raise source.error(f"no array named {name} (it holds {held}); save with numpy.savez(path, X=X, y=y), or unzip")
    stream = source.enter_context(archive.open(found))
    npy = np.lib.format
    read_header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
    shape, fortran_order, dtype = read_header(stream)
    if dtype.hasobject:
        raise source.error(f"{name} holds pickled objects, which are never loaded; save numbers or strings")
    return _Stored(shape, dtype, stream.read, source, fortran_order)


def read_idx(source: Source, labelled: bool, labels_path: Path | None) -> Iterator[Batch]:
    images = _idx_array(source)
    if len(images.shape) == 1:
        raise source.error("this IDX file holds labels; give the images file first")
    with ExitStack() as files:
        labels = _idx_array(files.enter_context(Source(labels_path or _labels_beside(source)))) if labelled else None
        yield from _batches(images, labels)


def is_idx_labels(path: Path) -> bool:
    if not path.is_file():  # a look would use up a pipe, and the images could not be followed by one without labels
        return True
    with Source(path) as source:
        return source.head[:2] == b"\0\0" and source.head[3:4] == b"\1"


def _idx_array(source: Source) -> _Stored:
    try:
        zeros, code, dimensions = struct.unpack(">HBB", source.read(4))
        shape = struct.unpack(f">{dimensions}I", source.read(4 * dimensions))
    except struct.error:
        raise source.error("the IDX header ends early") from None
    if zeros or code not in _IDX_TYPES:
        raise source.error("this is not an IDX file")
    return _Stored(shape, np.dtype(_IDX_TYPES[code]), source.read, source)


def _labels_beside(source: Source) -> Path:
    name = re.sub(r"idx\d", "idx1", source.path.name.replace("images", "labels"))
    stem = re.sub(r"\.(gz|bz2|xz)$", "", name)
    for candidate in (name, stem, f"{stem}.gz"):
        if name != source.path.name and source.path.with_name(candidate).is_file():
            return source.path.with_name(candidate)
    raise source.error("found no labels file beside these images; give it as the next path")


def _batches(inputs: _Stored, labels: _Stored | None) -> Iterator[Batch]:
    source = inputs.source
    row_bytes = math.prod(inputs.shape[1:]) * inputs.dtype.itemsize
    if len(inputs.shape) < 2 or min(inputs.shape) < 0 or not row_bytes or inputs.dtype.kind not in "biuf":
        raise source.error(f"X must be numbers in rows and columns, not {inputs.dtype} of shape {inputs.shape}")
    if row_bytes > MAX_LINE_BYTES:
        raise source.error(LINE_TOO_LONG, 1, "row")
    count, rows = inputs.shape[0], max(BLOCK_BYTES // row_bytes, 1)
    if labels and len(labels.shape) == 2 and labels.shape[0] == count and labels.shape[1] > 1:
        raise source.error(f"y has {labels.shape[1]} columns. If it is one-hot, save y.argmax(axis=1); {MULTI_LABEL}")
    if labels and (labels.shape not in ((count,), (count, 1)) or labels.dtype.kind not in "biufSU"):
        raise source.error(f"{count} rows need as many labels, not {labels.dtype} of shape {labels.shape}")
    label_blocks = labels.blocks(rows) if labels else iter(())
    for number, block in enumerate(inputs.blocks(rows)):
        first_row = number * rows + 1
        if block.dtype.kind == "f" and not np.isfinite(block).all():
            row, column = np.argwhere(~np.isfinite(block))[0]
            raise source.error(
                f"column {column} is {block[row, column]}; values must be finite", first_row + row, "row"
            )
        yield Batch(block, _labels(next(label_blocks).ravel(), labels.source, first_row) if labels else None)
    next(label_blocks, None)  # checks the end of the labels


def _labels(values: np.ndarray, source: Source, first_row: int) -> LabelColumn:
    distinct, codes = np.unique(values, return_inverse=True)
    spellings = [
        (source.decode(value, first_row) if isinstance(value, bytes) else str(value)).strip() for value in distinct
    ]
    missing = ~np.isfinite(values) if values.dtype.kind == "f" else np.array([not text for text in spellings])[codes]
    if missing.any():
        raise source.error("the label is empty or not finite", first_row + int(missing.argmax()), "row")
    return LabelColumn(codes.astype(np.int32), spellings)
