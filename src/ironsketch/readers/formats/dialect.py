"""How a delimited file is written: its separator, its quoting and where its header is."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from ironsketch.errors import InputError
from ironsketch.jit import kernel
from ironsketch.readers.cells import cell_type, value_type
from ironsketch.readers.column_names import folded, listed
from ironsketch.readers.formats.source import MAX_LINE_BYTES
from ironsketch.readers.options import ReadOptions

_LF, _CR, _SPACE, _QUOTE = b'\n\r "'
_SEPARATORS = "\t;|,"  # on a tie the earlier wins, since commas also occur in numbers and prose
_MAX_TITLE_ROWS = 30
_REMARK = re.compile(r"sep=.?$|#(\s|#|$)|```")


class Row(NamedTuple):
    line: int  # where it starts
    cells: list[str]
    last_line: int

    @property
    def filled(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)

    @property
    def is_empty(self) -> bool:
        return not any(map(str.strip, self.cells))

    @property
    def is_remark(self) -> bool:
        """Whether this is a comment, a code fence or Excel's line that names the separator, if it is not data."""
        return bool(self.cells and _REMARK.match(self.cells[0])) and not any(self.cells[1:])


class Dialect(NamedTuple):
    separator: str
    quoting: bool = True  # False: quotes are ordinary characters

    def rows(self, text: str, first_line: int = 1) -> Iterator[Row]:
        csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_LINE_BYTES))
        quoting: Any = csv.QUOTE_MINIMAL if self.quoting else csv.QUOTE_NONE
        reader = csv.reader(
            io.StringIO(text, newline=""), delimiter=self.separator, quoting=quoting, skipinitialspace=True
        )
        line = first_line
        for cells in reader:
            yield Row(line, cells, first_line + reader.line_num - 1)
            line = first_line + reader.line_num

    def filled_rows(self, text: str) -> Iterator[Row]:
        return (row for row in self.rows(text) if not row.is_empty)

    def scan(self, block: bytes) -> tuple[int, bool, bool]:
        return _scan(np.frombuffer(block, np.uint8), ord(self.separator), self.quoting and _QUOTE in block)


@kernel()
def _scan(text: np.ndarray, separator: int, quoting: bool) -> tuple:
    """Follow the quotes through whole lines.

    Returns:
        The end of the last complete row; whether a stray quote stopped the scan in the next row; and whether any row
        has what pyarrow would misread: no content, or spaces before an opening quote.
    """
    size, one = np.uint64(len(text)), np.uint64(1)
    position = row_start = np.uint64(0)
    irregular = False
    while position < size:
        while text[position] == separator or text[position] == _SPACE or text[position] == _QUOTE:
            position += one
        irregular |= (position > row_start) & (text[position] <= _SPACE)
        position = row_start
        while text[position] != _LF and text[position] != _CR:
            position += one
            if text[position - one] != _QUOTE or not quoting:
                continue
            before = position - one
            while before > row_start and text[before - one] == _SPACE != separator:
                before -= one
            if before > row_start and text[before - one] != separator:
                continue  # inside a field, as in 5" disk
            irregular |= before + one < position
            while True:
                while position < size and text[position] != _QUOTE:
                    position += one
                if position == size:
                    return np.int64(row_start), False, irregular
                position += one
                if text[position] != _QUOTE:
                    break
                position += one
            while text[position] == _SPACE != separator:
                position += one
            if text[position] != separator and text[position] != _LF and text[position] != _CR:
                return np.int64(row_start), True, irregular
        row_start = position = position + one
    return np.int64(row_start), False, irregular


def find_dialect(head: str, options: ReadOptions) -> Dialect:
    """The separator that splits the first rows most evenly. In TSV, stray quotes show that nothing is quoted."""
    stated = re.match(r'"?sep=([ -~\t])"?[\r\n]', head)
    separators = stated[1] if stated else _SEPARATORS
    best, best_share = Dialect("\t" if options.format == "tsv" else ","), 0.49
    first = next(best.filled_rows(head[:1000]), Row(1, [], 1))
    if [folded(cell) for cell in first.cells] == [folded(options.only_text_column or "text")]:
        return best  # a single column, in which separators are prose
    if options.only_text_column and not stated:  # messages may hold any separator, so the format's own wins a tie
        separators = best.separator + separators
    for separator in separators:
        dialect = Dialect(separator)
        if separator == "\t" and '"' in head and "\t" in head and not head.startswith('"'):
            dialect = Dialect(separator, quoting=not dialect.scan(f"{head}\n".encode())[1])
        widths = [len(row.cells) for row in islice(dialect.filled_rows(head), 100)] if separator in head else []
        counts = Counter(width for width in widths if width > 1)
        if counts and (share := max(counts.values()) / len(widths)) > best_share:
            best, best_share = dialect, share
    if best_share < 0.5 and not options.only_text_column:
        spaced = list(islice(Dialect(" ").filled_rows(head), 1, 10))
        cells = [cell for row in spaced for cell in row.cells if cell]
        if len(cells) > len(spaced) and sum(cell_type(cell) == "number" for cell in cells) > len(cells) / 2:
            return Dialect(" ")
    return best


def find_header(rows: list[Row], options: ReadOptions) -> int | None:
    """Which row holds the column names, if any does. Rows above it are titles."""
    if options.header is False:
        return None
    layout = options.layout
    known = {"label", *(layout.columns if layout and layout.header else ()), options.label or "", *options.text}
    known = {folded(name) for name in known if cell_type(name) == "string"}
    if options.only_text_column and not options.labelled:
        return _header_of_messages(rows, known | {"text"}, options)
    filled = [row.filled for row in rows[:100]]
    usual = sorted(filled)[len(filled) // 2]
    for number, row in enumerate(rows[:_MAX_TITLE_ROWS]):
        names = known.intersection(map(folded, row.cells))
        if names and (filled[number] > usual / 2 or len(names) > 1):
            return number
        if filled[number] >= usual > 1 and _repeats(row.cells, rows[number + 1 : 100]):
            break  # the data has begun
    width = Counter(len(row.cells) for row in rows[:100]).most_common(1)[0][0]
    full = (number for number, row in enumerate(rows[:_MAX_TITLE_ROWS]) if len(row.cells) >= width - 1)
    number = next((number for number in full if filled[number] >= max(0.75 * usual, min(usual, 2))), 0)
    return number if options.header or _is_header(rows[number].cells, rows[number + 1 : 100], options) else None


def _header_of_messages(rows: list[Row], known: set[str], options: ReadOptions) -> int | None:
    """A message may read like a name or a title, so a header must have a name that the model knows, and no class."""
    for number, row in enumerate(rows[:_MAX_TITLE_ROWS]):
        names = known.intersection(map(folded, row.cells))
        if len(names) < 2 and len(row.cells) > 1 and set(row.cells) & set(options.classes):
            return 0 if options.header else None
        if len(names) > 1 or (names and all(title.filled < row.filled for title in rows[:number])):
            return number
    first, expects_header = rows[0].cells, options.layout and options.layout.header
    is_data = any(len(cell.split()) > 4 or cell_type(cell) in ("number", "date") for cell in first)
    if not options.header and not is_data and (expects_header or len(first) > 1):
        raise InputError(
            f"missing column {listed([options.only_text_column or ''])}; the first row is {listed(first)}. If that is"
            " data, pass --no-header; if it holds names, pass --header"
        )
    return 0 if options.header else None


def is_caption(rows: list[Row], below_header: bool) -> bool:
    """Whether the first row of data is really a row of blank units, or the title of a file that has no header."""
    words = [cell for cell in rows[0].cells if cell_type(cell)]
    if below_header:
        return not words
    alone = len(words) == 1 and len(rows) > 10 and all(sum(map(bool, row.cells)) > 1 for row in rows[1:])
    return alone and cell_type(words[0]) == "string" and not _repeats(rows[0].cells, rows[1:])


def _repeats(cells: list[str], below: list[Row]) -> bool:
    """Whether a cell occurs again in its column, as categories do and names do not."""
    return any(cell.strip() and cell == other for row in below for cell, other in zip(cells, row.cells, strict=False))


def _is_header(cells: list[str], below: list[Row], options: ReadOptions) -> bool:
    if len(cells) > 2 and cells == [str(position) for position in range(len(cells))]:  # pandas' default names
        return True
    kinds = [cell_type(cell) for cell in cells]
    columns = [[row.cells[at] for row in below if at < len(row.cells)] for at in range(len(cells))]
    over_values = sum(
        kind == "string" and any(map(cell_type, column)) and value_type(column) != "string"
        for kind, column in zip(kinds, columns, strict=True)
    )
    values = [cell for cell, kind in zip(cells, kinds, strict=True) if kind in ("number", "date")]
    if over_values or values:  # names may be years, but one word among measurements is a typo
        return over_values > 0 and (over_values > len(values) or all(re.fullmatch(r"(19|20)\d\d", v) for v in values))
    if _repeats(cells, below) or any(len(cell.split()) > 4 for cell in cells):
        return False
    over_categories = any(len(column) >= 4 * len(set(column)) > 0 for column in columns)
    if over_categories or "text" in map(folded, cells) or options.layout is None:
        return True
    return options.layout.header and not (options.format == "tsv" and options.only_text_column)
