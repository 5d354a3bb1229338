"""LIBSVM files: `label id:value id:value ...`.

Ids are kept as written, from 0 to 2^63 - 1, in any order. Values are correctly rounded to float64. Comments (`#`),
blank lines and `qid:` are skipped. A model whose ids started at 1 refuses rows that use column 0.

- An id repeats in a row: its values are summed.
- Id 0, or an id past 2^32: a feature of its own; no id is shifted or wrapped.
- A value too large for float32, such as 1e39: kept. NaN and sizes above 1e300 are refused.
- A value of 0: the same as no entry.
- A label alone: a row with no features.
"""

import math
import re
from mmap import mmap

import numpy as np

from ironsketch.readers.batch import Batch
from ironsketch.readers.faults import quoted
from ironsketch.readers.formats import sparse_text
from ironsketch.readers.formats.libsvm_kernels import parse_lines
from ironsketch.readers.formats.marks import count_marks
from ironsketch.readers.formats.sparse_text import MAX_LABEL_BYTES, NUMBER
from ironsketch.readers.spare import Spare

_MAX_VALUE = 1e300  # leaves room to sum a repeated id
_TOKEN = re.compile(rb"[^ \t\r\n#]*")


def parse_block(buffer: mmap, size: int, spare: Spare, labelled: bool) -> tuple[Batch, int]:
    text = np.frombuffer(buffer, np.uint8)
    most_rows, most_entries, _ = count_marks(text, size)
    spans, indptr = np.empty((most_rows, 2), np.int64), np.empty(most_rows + 1, np.int64)
    ids, values = spare.entries(int(most_entries) + 1)
    rows, lines, any_left = parse_lines(text, size, spans, indptr, ids, values)
    indptr = indptr[: rows + 1]

    labels = sparse_text.labels_at(text, spans[:rows]) if labelled else None
    faults = sparse_text.label_faults(labels, spans, _label_fault) if labels else []
    for entry in np.flatnonzero(np.isnan(values[: indptr[-1]])) if any_left else ():
        position = int(ids[entry])
        try:
            ids[entry], values[entry] = _entry(_TOKEN.findall(buffer, position, position + 1000)[0].decode("latin-1"))
        except ValueError as error:
            faults.append((position, str(error)))
            break
    sparse_text.raise_earliest(buffer, faults)
    return Batch(sparse_text.merged_rows(indptr, ids, values), labels), int(lines)


def _label_fault(label: str) -> str | None:
    if not label:
        return "the row has no label"
    if not (label.isascii() and label.isprintable()):
        return f"this is not text in LIBSVM format: it holds {quoted(label)}"
    if len(label) > MAX_LABEL_BYTES or not NUMBER.fullmatch(label):
        return f"the label {quoted(label)} is not a number"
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
    elif not NUMBER.fullmatch(value):
        cause = "has a value that is not a number" + ("; write a point for a decimal comma" if "," in value else "")
    elif math.isnan(float(value)):
        cause = "has a value that is NaN"
    elif abs(float(value)) > _MAX_VALUE:
        cause = f"has a value that is infinite or overflows the limit of {_MAX_VALUE:g}"
    else:
        return int(index), float(value)
    raise ValueError(f"{quoted(token)} {cause}")
