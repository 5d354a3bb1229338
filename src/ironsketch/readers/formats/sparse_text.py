"""What LIBSVM's and Vowpal Wabbit's formats share: a sparse row a line, parsed in blocks on threads."""

import math
import re
from collections.abc import Callable, Iterator
from mmap import ACCESS_COPY, mmap
from typing import TypeAlias

import numpy as np

from ironsketch.readers.batch import Batch, LabelColumn
from ironsketch.readers.faults import RowError, quoted
from ironsketch.readers.formats.bits import WINDOW
from ironsketch.readers.formats.libsvm_kernels import merge_entries
from ironsketch.readers.formats.multilabel import several_labels
from ironsketch.readers.formats.source import (
    BLOCK_BYTES,
    LINE_TOO_LONG,
    MAX_LINE_BYTES,
    MOST_THREADS,
    Source,
    after_last_line,
    count_lines,
)
from ironsketch.readers.rows import SparseRows
from ironsketch.readers.spare import Spare

MAX_LABEL_BYTES = 32
PADDING = 2 * WINDOW  # kernels read this far past the end of a block
NUMBER = re.compile(r"[+-]?((\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?|nan|inf|infinity)", re.ASCII | re.IGNORECASE)

BlockParser: TypeAlias = Callable[[mmap, int, Spare, bool], tuple[Batch, int]]
Fault: TypeAlias = tuple[int, str]  # a position in the block, and the cause


def read_blocks(parse_block: BlockParser, labelled: bool, source: Source) -> Iterator[Batch]:
    """`parse_block` takes a buffer and the size of the whole lines in it. It gives their rows and their count."""
    spare: list[mmap] = []
    spare_entries = Spare(MOST_THREADS)
    line = 1

    def parse(block: tuple[mmap, int]) -> tuple[Batch, int]:
        buffer, size = block
        if not size:
            raise RowError(0, LINE_TOO_LONG)
        parsed = parse_block(buffer, size, spare_entries, labelled)
        spare.append(buffer)
        return parsed

    with source.locating(lambda at: line + at):
        for batch, lines in source.map_blocks(parse, _blocks(source, spare)):
            line += lines
            yield batch


def _blocks(source: Source, spare: list[mmap]) -> Iterator[tuple[mmap, int]]:
    """Buffers that start with whole lines, and the size of those. Size 0 stands for a line that is too long."""
    rest = b""
    while True:
        # Spaces push the unfinished line up to a boundary: on AMD, copies to some offsets are four times slower.
        start = len(rest) + -len(rest) % WINDOW
        room = start + BLOCK_BYTES
        fits = spare and len(spare[-1]) >= room + PADDING
        buffer = spare.pop() if fits else mmap(-1, room + PADDING + BLOCK_BYTES // 16, access=ACCESS_COPY)
        buffer[:start] = rest.rjust(start)
        size = start + source.readinto(memoryview(buffer)[start:room])
        if size > MAX_LINE_BYTES + WINDOW and not after_last_line(buffer, MAX_LINE_BYTES + WINDOW):
            yield buffer, 0
            return
        if size == start or (size < room and not source.is_live):
            buffer[size] = ord("\n")
            yield buffer, size + 1
            return
        end = after_last_line(buffer, size)
        rest = buffer[end:size].lstrip(b" ")
        if end:
            yield buffer, end


def merged_rows(indptr: np.ndarray, ids: np.ndarray, values: np.ndarray) -> SparseRows:
    """The rows, with the values of a repeated id summed and zeros dropped."""
    slot_bits = min(int(np.diff(indptr).max(initial=0)).bit_length() + 5, 23)  # roomy, so that few ids collide
    merge_entries(indptr, ids, values, np.zeros(1 << slot_bits, np.uint32))
    return SparseRows(indptr, ids[: indptr[-1]], values[: indptr[-1]])


def labels_at(text: np.ndarray, spans: np.ndarray) -> LabelColumn:
    lengths = spans[:, 1:] - spans[:, :1]
    offsets = np.arange(8 if lengths.max(initial=0) <= 8 else MAX_LABEL_BYTES + 1)
    padded = np.where(offsets < lengths, text[spans[:, :1] + offsets], np.uint8(ord(" ")))
    keys = padded.view(np.uint64 if len(offsets) == 8 else f"V{len(offsets)}").ravel()  # integers sort faster
    distinct = np.unique(keys)
    spellings = [key.tobytes().decode(errors="replace").rstrip(" ") for key in distinct]
    return LabelColumn(np.searchsorted(distinct, keys).astype(np.int32), spellings)


def label_faults(labels: LabelColumn, spans: np.ndarray, fault_of: Callable[[str], str | None]) -> list[Fault]:
    """Where each bad label first occurs. A file in another format has very many, so only some are listed."""
    faults = []
    for code, spelling in enumerate(labels.spellings):
        if cause := _common_fault(spelling) or fault_of(spelling):
            faults.append((int(spans[np.argmax(labels.codes == code), 0]), cause))
            if len(faults) > 100:
                break
    return faults


def _common_fault(label: str) -> str | None:
    if NUMBER.fullmatch(label) and not math.isfinite(float(label)):
        return f"the label {quoted(label)} is NaN or infinite"
    return several_labels(label) if re.fullmatch(r"[^,:]+(,[^,:]*)+", label) else None


def raise_earliest(buffer: mmap, faults: list[Fault]) -> None:
    if faults:
        position, cause = min(faults, key=lambda fault: fault[0])
        raise RowError(count_lines(buffer[:position]), cause)
