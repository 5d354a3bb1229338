"""Arrow arrays to and from Python and NumPy, by their buffers: pyarrow's own conversions import pandas (0.3 s)."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from ironsketch.errors import InputError
from ironsketch.readers.cells import well_formed

_CHUNK_ROWS = 2048  # few enough that the temporary copies stay in cache


def from_strings(strings: Sequence[str]) -> pa.ChunkedArray:
    starts = range(0, len(strings), _CHUNK_ROWS)
    return pa.chunked_array([_chunk(strings[start : start + _CHUNK_ROWS]) for start in starts], pa.string())


def _chunk(strings: Sequence[str]) -> pa.Array:
    if all(map(str.isascii, strings)):
        content, lengths = "".join(strings).encode(), map(len, strings)
    else:
        try:
            encoded = list(map(str.encode, strings))
        except UnicodeEncodeError:
            encoded = [well_formed(string).encode() for string in strings]
        content, lengths = b"".join(encoded), map(len, encoded)
    if len(content) >= 2**31:
        raise InputError(f"the strings are too long: {_CHUNK_ROWS} in a row must take less than 2 GB")
    offsets = np.zeros(len(strings) + 1, np.int32)
    np.cumsum(np.fromiter(lengths, np.int32, len(strings)), out=offsets[1:])
    return pa.StringArray.from_buffers(len(strings), pa.py_buffer(offsets), pa.py_buffer(content))


def cut_strings(content: bytes, starts: np.ndarray) -> pa.Array:
    """The content from each start to the next, or to its end. It is not checked to be UTF-8."""
    offsets = np.append(starts, len(content)).astype(np.int32)
    return pa.StringArray.from_buffers(len(starts), pa.py_buffer(offsets), pa.py_buffer(content))


def every(array: pa.Array, first: int, step: int) -> pa.Array:
    """`array[first::step]`."""
    places = np.arange(first, len(array), step, dtype=np.int64)
    return array.take(pa.Array.from_buffers(pa.int64(), len(places), [None, pa.py_buffer(places)]))


def from_floats(values: np.ndarray) -> pa.Array:
    """An array in which NaN has become null."""
    valid = np.packbits(~np.isnan(values), bitorder="little")
    return pa.Array.from_buffers(pa.float64(), len(values), [pa.py_buffer(valid), pa.py_buffer(values)])


def single(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    if isinstance(column, pa.Array):
        return column
    return column.chunk(0) if column.num_chunks == 1 else pa.concat_arrays(column.chunks or [pa.nulls(0, column.type)])


def stored_values(array: pa.Array, dtype: type) -> np.ndarray:
    """A view of the values. Those of null cells are arbitrary."""
    return np.frombuffer(array.buffers()[1] or b"", dtype, array.offset + len(array))[array.offset :]


def to_numpy(array: pa.Array, dtype: type, missing: float) -> np.ndarray:
    values = stored_values(array, dtype)
    if not array.null_count:
        return values
    valid = np.unpackbits(np.frombuffer(array.buffers()[0], np.uint8), bitorder="little")
    return np.where(valid[array.offset : array.offset + len(array)], values, missing)


def distinct_strings(column: pa.Array | pa.ChunkedArray) -> tuple[np.ndarray, list[str]]:
    """A code for each cell, and the strings that the codes stand for, in order of first use. Null reads as ""."""
    encoded = single(column).dictionary_encode(null_encoding="encode")
    return stored_values(encoded.indices, np.int32), [text or "" for text in encoded.dictionary.to_pylist()]


def arrow_stream(content: bytes) -> pa.BufferReader:
    """A copy that Arrow owns. Its threads may drop a buffer late, and a Python one would then abort the exit."""
    buffer = pa.allocate_buffer(len(content))
    memoryview(buffer).cast("B")[:] = content
    return pa.BufferReader(buffer)
