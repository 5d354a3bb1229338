"""Vowpal Wabbit's text: `label weight tag|namespace:weight feature:value ... |namespace ...`.

Both weights, the tag, the namespace and the value are optional.

- The label is a number or a word. The importance weight after it says how much the row counts in training; `evaluate`
  and `audit` count each row once. `predict --tags` ends each line with the row's tag.
- `inspect` shows `namespace^feature` and the id, for features that recur in the file's first megabyte. `--mask` and
  rules take the id.
- To the model a word is a feature of value 1, not text. For `--threat words` or export, keep the text in a table.
- Costs, shared features, initial predictions and a line with no bar are refused.
"""

import math
import re
from mmap import mmap

import numpy as np

from ironsketch.readers.batch import Batch, TaggedBatch
from ironsketch.readers.faults import quoted
from ironsketch.readers.formats import sparse_text
from ironsketch.readers.formats.marks import count_marks
from ironsketch.readers.formats.multilabel import several_labels
from ironsketch.readers.formats.sparse_text import MAX_LABEL_BYTES, NUMBER, PADDING, Fault
from ironsketch.readers.formats.vowpal_kernels import MAX_VALUE, ParsedLines, parse_lines
from ironsketch.readers.spare import Spare

_TOKEN = re.compile(rb"[^\0- |]*")
_BEFORE_BAR = re.compile(rb"[^|\r\n]*\|?")
_TAG = re.compile(rb"(?:^|[\0- ])(?:'([^\0- ]*)[\0- ]*|([^\0- ]+))\|")  # it starts with a quote, or touches the bar
_COSTS = "costs, actions and shared features belong to tasks other than classification; give each row one class"


def names_in(lines: bytes, ids: np.ndarray) -> dict[int, str]:
    """`namespace^feature` for those of `ids` that occur more than once: one that does not may be an identifier."""
    parsed, _ = _parse(np.frombuffer(lines + b"\n" * PADDING, np.uint8).copy(), len(lines) + 1, Spare(0), places=True)
    found, first, counts = np.unique(parsed.ids[: parsed.indptr[-1]], return_index=True, return_counts=True)
    wanted = np.isin(found, ids) & (counts > 1)
    places = parsed.places[first[wanted]].tolist()
    return {key: _name_at(lines, place) for key, place in zip(found[wanted].tolist(), places, strict=True)}


def _name_at(lines: bytes, place: int) -> str:
    namespace = _token_at(lines, lines.rfind(b"|", 0, place) + 1).partition(":")[0]
    name, _, value = _token_at(lines, place).partition(":")
    parts = namespace, name or "(unnamed)", "" if NUMBER.fullmatch(value) else value
    return "^".join(filter(None, parts))


def _token_at(buffer: bytes | mmap, position: int) -> str:
    return next(_TOKEN.finditer(buffer, position))[0].decode(errors="replace")


def _parse(text: np.ndarray, size: int, spare: Spare, *, places: bool = False) -> tuple[ParsedLines, int]:
    most_rows, _, most_entries = count_marks(text, size)
    ids, values = spare.entries(int(most_entries))
    parsed = ParsedLines(
        labels=np.empty((most_rows, 2), np.int64),
        weights=np.empty(most_rows),
        indptr=np.empty(most_rows + 1, np.int64),
        ids=ids,
        values=values,
        left=np.empty((2 * int(most_entries), 2), np.int32),
        places=np.empty(most_entries * places, np.int64),
    )
    rows, lines, left = parse_lines(text, size, parsed)
    used = parsed.labels[:rows], parsed.weights[:rows], parsed.indptr[: rows + 1], ids, values, parsed.left[:left]
    return ParsedLines(*used, parsed.places), int(lines)


def parse_block(buffer: mmap, size: int, spare: Spare, labelled: bool, tagged: bool = False) -> tuple[Batch, int]:
    text = np.frombuffer(buffer, np.uint8)
    parsed, lines = _parse(text, size, spare)
    faults = _read_what_is_left(buffer, parsed, labelled)
    labels = sparse_text.labels_at(text, parsed.labels) if labelled else None
    if labels:
        faults += sparse_text.label_faults(labels, parsed.labels, _label_fault)
        labels = labels._replace(weights=None if (parsed.weights == 1).all() else parsed.weights)
    sparse_text.raise_earliest(buffer, faults)
    rows = sparse_text.merged_rows(parsed.indptr, parsed.ids, parsed.values)
    if not tagged:
        return Batch(rows, labels), lines
    batch = TaggedBatch(rows, labels)
    batch.tags = [_tag_at(buffer, position) for position in parsed.labels[:, 0].tolist()]
    return batch, lines


def _tag_at(buffer: mmap, position: int) -> str:
    found = _TAG.search(next(_BEFORE_BAR.finditer(buffer, position))[0])
    return (found[1] or found[2] or b"").decode(errors="replace") if found else ""


def _read_what_is_left(buffer: mmap, parsed: ParsedLines, labelled: bool) -> list[Fault]:
    """Fill in the weights and values that the kernel did not read, up to the first fault in each."""
    faults, position = [], 0
    try:
        for row in np.flatnonzero(np.isnan(parsed.weights)):
            position = int(parsed.labels[row, 0])
            start = next(_BEFORE_BAR.finditer(buffer, position))[0].decode(errors="replace")
            if not start.endswith("|"):
                raise ValueError(f"{quoted(start)} has no bar; a row is written `label |namespace feature:value`")
            parsed.weights[row] = _importance(start) if labelled else 1.0
    except ValueError as error:
        faults.append((position, str(error)))
    try:
        for position, entry in parsed.left.tolist():
            parsed.values[entry] *= _value(_token_at(buffer, position))
    except ValueError as error:
        faults.append((position, str(error)))
    return faults


def _importance(start: str) -> float:
    """The weight of a row that starts so, up to its first bar."""
    if re.search(r"\t\s*[^\s|]", start):
        raise ValueError("Vowpal Wabbit drops what comes before a tab; put spaces between the label, weight and tag")
    *fields, last = start.split()
    if last == "|" and fields and fields[-1].startswith("'"):
        fields.pop()
    if any(":" in field for field in fields):
        raise ValueError(f"{quoted(start)}: {_COSTS}")
    if fields and fields[0].endswith(","):
        raise ValueError(several_labels(" ".join(fields)))
    numbers = [float(field) if NUMBER.fullmatch(field) else math.nan for field in fields[1:]]
    if len(numbers) > 2 or any(map(math.isnan, numbers)):
        raise ValueError(f"{quoted(start)} is not `label weight tag|`; a tag starts with ' or touches the bar")
    weight, base = [*numbers, *(1.0, 0.0)[len(numbers) :]]
    if not 0 <= weight <= MAX_VALUE:
        raise ValueError(f"the importance weight {quoted(fields[1])} is not between 0 and {MAX_VALUE:g}")
    if base:
        raise ValueError(f"{quoted(fields[2])} is an initial prediction, which is not supported; delete it")
    return weight


def _value(token: str) -> float:
    value = token.partition(":")[2]
    if not value:
        cause = "has no value after the colon"
    elif not NUMBER.fullmatch(value):
        is_comma = NUMBER.fullmatch(value.replace(",", "."))
        fix = "write a point for a decimal comma" if is_comma else "if it is part of a name, write = for the colon"
        cause = f"has a value that is not a number; {fix}"
    elif not abs(float(value)) <= MAX_VALUE:
        cause = f"has a value that is NaN, infinite or past the limit of {MAX_VALUE:g}"
    else:
        return float(value)
    raise ValueError(f"{quoted(token)} {cause}")


def _label_fault(label: str) -> str | None:
    if not label:
        return "the row has no label; what touches the bar is a tag, so put a space after the label"
    if ":" in label or label == "shared":
        return f"{quoted(label)}: {_COSTS}"
    if len(label.encode()) > MAX_LABEL_BYTES:
        return f"the label {quoted(label)} is longer than {MAX_LABEL_BYTES} bytes"
    return f"the label {quoted(label)} is not text in UTF-8" if "\ufffd" in label else None
