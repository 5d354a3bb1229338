"""LIBSVM files: `label id:value id:value ...`, parsed in blocks on threads."""

import math
import re
import weakref
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from mmap import ACCESS_COPY, mmap

import numpy as np

from ironsketch.data.batch import Batch, LabelColumn
from ironsketch.data.faults import RowError, quoted
from ironsketch.data.formats.bits import WINDOW
from ironsketch.data.formats.libsvm_kernels import merge_entries, parse_lines, upper_bounds
from ironsketch.data.formats.source import (
    BLOCK_BYTES,
    LINE_TOO_LONG,
    MAX_LINE_BYTES,
    Source,
    after_last_line,
    count_lines,
)
from ironsketch.data.rows import SparseRows
from ironsketch.threads import core_count, ordered_map

_MAX_VALUE = 1e300  # leaves room to sum a repeated id
_MAX_LABEL_BYTES = 32
_MAX_THREADS = 4  # more would outrun the learner, and only hold memory
_PADDING = 2 * WINDOW
_TOKEN = re.compile(rb"[^ \t\r\n#]*")
_NUMBER = re.compile(r"[+-]?((\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?|nan|inf|infinity)", re.ASCII | re.IGNORECASE)


def read_libsvm(source: Source, labelled: bool) -> Iterator[Batch]:
    # Memory is used again, because fresh pages cost about as much as parsing.
    spare: list[mmap] = []
    spare_entries: deque[np.ndarray] = deque(maxlen=_MAX_THREADS)
    line = 1

    def parse(block: tuple[mmap, int]) -> tuple[Batch, int]:
        parsed = _parse_block(*block, labelled, spare_entries)
        spare.append(block[0])
        return parsed

    try:
        for batch, lines in ordered_map(parse, _blocks(source, spare), min(core_count(), _MAX_THREADS)):
            line += lines
            yield batch
    except RowError as error:
        raise source.error(error, line + error.index) from None


def _blocks(source: Source, spare: list[mmap]) -> Iterator[tuple[mmap, int]]:
    """Buffers that start with whole lines, and the size of those. Size 0 stands for a line that is too long."""
    rest = b""
    while True:
        # Spaces push the unfinished line up to a boundary: on AMD, copies to some offsets are four times slower.
        start = len(rest) + -len(rest) % WINDOW
        room = start + BLOCK_BYTES
        fits = spare and len(spare[-1]) >= room + _PADDING
        buffer = spare.pop() if fits else mmap(-1, room + _PADDING + BLOCK_BYTES // 16, access=ACCESS_COPY)
        buffer[:start] = rest.rjust(start)
        size = start + source.readinto(memoryview(buffer)[start:room])
        if size > MAX_LINE_BYTES + WINDOW and not after_last_line(buffer, MAX_LINE_BYTES + WINDOW):
            yield buffer, 0
            return
        if size < room:
            buffer[size] = ord("\n")
            yield buffer, size + 1
            return
        end = after_last_line(buffer, size)
        rest = buffer[end:size].lstrip(b" ")
        if end:
            yield buffer, end


def _parse_block(buffer: mmap, size: int, labelled: bool, spare: deque[np.ndarray]) -> tuple[Batch, int]:
    if not size:
        raise RowError(0, LINE_TOO_LONG)
    text = np.frombuffer(buffer, np.uint8)
    most_rows, most_entries = upper_bounds(text, size)
    spans, indptr = np.empty((most_rows, 2), np.int64), np.empty(most_rows + 1, np.int64)
    ids, values = _entry_arrays(int(most_entries) + 1, spare)
    rows, lines, any_left = parse_lines(text, size, spans, indptr, ids, values)
    indptr = indptr[: rows + 1]

    faults = []  # positions and causes; the earliest is reported
    labels = _labels(text, spans[:rows])
    for code, spelling in enumerate(labels.spellings if labelled else ()):
        if cause := _label_fault(spelling):
            faults.append((int(spans[np.argmax(labels.codes == code), 0]), cause))
            if len(faults) > 100:
                break
    for entry in np.flatnonzero(np.isnan(values[: indptr[-1]])) if any_left else ():
        position = int(ids[entry])
        try:
            ids[entry], values[entry] = _entry(_TOKEN.findall(buffer, position, position + 1000)[0].decode("latin-1"))
        except ValueError as error:
            faults.append((position, str(error)))
            break
    if faults:
        position, cause = min(faults, key=lambda fault: fault[0])
        raise RowError(count_lines(buffer[:position]), cause)

    slot_bits = min(int(np.diff(indptr).max(initial=0)).bit_length() + 5, 23)  # roomy, so that few ids collide
    merge_entries(indptr, ids, values, np.zeros(1 << slot_bits, np.uint32))
    return Batch(SparseRows(indptr, ids[: indptr[-1]], values[: indptr[-1]]), labels if labelled else None), int(lines)


def _entry_arrays(count: int, spare: deque[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Room for ids and values. It returns to `spare` once nothing refers to it, however long a batch is kept."""
    memory = np.empty(0, np.uint64)
    with suppress(IndexError):
        memory = spare.pop()
    if len(memory) < 2 * count:
        memory = np.empty(2 * count + count // 16, np.uint64)
    lent = np.frombuffer(memory.data, np.uint64)  # its views refer to it, not to `memory`
    weakref.finalize(lent, spare.append, memory)
    return lent[:count], lent[count : 2 * count].view(np.float64)


def _labels(text: np.ndarray, spans: np.ndarray) -> LabelColumn:
    lengths = spans[:, 1:] - spans[:, :1]
    offsets = np.arange(8 if lengths.max(initial=0) <= 8 else _MAX_LABEL_BYTES + 1)
    padded = np.where(offsets < lengths, text[spans[:, :1] + offsets], np.uint8(ord(" ")))
    keys = padded.view(np.uint64 if len(offsets) == 8 else f"V{len(offsets)}").ravel()  # integers sort faster
    distinct = np.unique(keys)
    spellings = [key.tobytes().decode("latin-1").rstrip(" ") for key in distinct]
    return LabelColumn(np.searchsorted(distinct, keys).astype(np.int32), spellings)


def _label_fault(label: str) -> str | None:
    if not label:
        return "the row has no label"
    if not (label.isascii() and label.isprintable()):
        return f"this is not text in LIBSVM format: it holds {quoted(label)}"
    if len(label) > _MAX_LABEL_BYTES or not _NUMBER.fullmatch(label):
        return f"the label {quoted(label)} is not a number"
    if not math.isfinite(float(label)):
        return f"the label {quoted(label)} is NaN or infinite"
    return None


def _entry(token: str) -> tuple[int, float]:
    """Read any `id:value` exactly, or say what is wrong with it."""
    index, colon, value = token.partition(":")
    if not (token.isascii() and token.isprintable()):
        cause = "is not text in LIBSVM format"
    elif len(token) >= 1000:
        cause = "is too long for an entry"
    elif not colon:
        cause = "has no colon; an entry is written index:value"
    elif not index.removeprefix("+").isdigit():
        cause = "has a negative index" if index[1:].isdigit() and index[0] == "-" else "has no whole number as index"
    elif int(index) >= 1 << 63:
        cause = "has an index past the limit of 2^63 - 1"
    elif not value:
        cause = "has no value after the colon"
    elif not _NUMBER.fullmatch(value):
        cause = "has a value that is not a number" + ("; write a point for a decimal comma" if "," in value else "")
    elif math.isnan(float(value)):
        cause = "has a value that is NaN"
    elif abs(float(value)) > _MAX_VALUE:
        cause = f"has a value that is infinite or overflows the limit of {_MAX_VALUE:g}"
    else:
        return int(index), float(value)
    raise ValueError(f"{quoted(token)} {cause}")
