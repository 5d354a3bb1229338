"""CSV and TSV. pyarrow reads the regular blocks; Python's `csv`, which knows line numbers, reads any other.

- Titles above the header, `# comments`, repeated headers and, in training, empty rows are skipped. So is an unnamed
  column that comes first (row numbers) or is mostly empty.
- A row of units or totals, a row with too few or too many fields, and an empty label are refused.
- Quotes follow RFC 4180. In a tab-separated file with stray quotes, all quotes are ordinary characters. Quotes there
  that may or may not join several whole rows are refused.
"""

import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import pyarrow as pa

from ironsketch.errors import InputError
from ironsketch.readers.arrow import from_strings
from ironsketch.readers.batch import SAMPLE_ROWS, Batch
from ironsketch.readers.cells import MISSING, all_plain, column_type, find_notation
from ironsketch.readers.column_names import folded
from ironsketch.readers.faults import RowError, quoted
from ironsketch.readers.formats.dialect import Dialect, Row, find_dialect, find_header, is_caption
from ironsketch.readers.formats.matching import choose_columns
from ironsketch.readers.formats.regular import read_columns
from ironsketch.readers.formats.source import LINE_TOO_LONG, MAX_LINE_BYTES, Source, count_lines, without_lines
from ironsketch.readers.options import ReadOptions

_NULLS = sorted({spelling for cell in MISSING for spelling in (cell, cell.upper(), cell.title())} | {"NaN"})
_UNNAMED = re.compile(r"(Unnamed: \d+)?")  # pandas gives such names to columns that have none
_TOTAL = re.compile(rb'[\W_]*((?:grand |sub)?totals?|sum)(?=:?"?[,;|\t])\W*\d[\W\d]*', re.IGNORECASE)
_STRAY_QUOTE = 'a quoted field is not closed, or goes on after its closing quote; write a quote inside a field as ""'


class _Block(NamedTuple):
    content: bytes
    first_line: int
    dialect: Dialect
    irregular: bool


class DelimitedFile:
    """In predicting, every record gives a row, even one whose cells are all empty. With labels, those are skipped."""

    def __init__(self, source: Source, options: ReadOptions) -> None:
        self._keeps_empty, self._ends_in_feeds = not options.labelled, b"\n" in source.head
        rows = source.first_rows(lambda head: self._first_rows(source, head, options))
        if options.labelled and is_caption(rows, bool(self._header)):
            raise source.error("this row holds a title or units, and no data; delete it", rows[0].line)
        sample = list(zip(*((row.cells + [""] * self._width)[: self._width] for row in rows), strict=True))
        names = self._names(sample, options)
        self.columns = choose_columns(
            source, names, lambda at: column_type(sample[at]), options, bool(self._header), sample
        )
        self._types = self.columns.types()
        blanks = {at for at, name in enumerate(self._header) if _UNNAMED.fullmatch(name.strip())}
        self.unnamed = tuple(name for name, at in self.columns.inputs.items() if at in blanks)
        # Only the unnamed columns that a trailing separator makes may be left off a row.
        self._least_width = 1 + max([*self._types, *(position for position, name in enumerate(names) if name)])
        usual_decimal = None if self._dialect.separator == ";" else "."  # semicolons go with decimal commas
        self._notation = find_notation(((kind, sample[at]) for at, kind in self._types.items()), usual_decimal)
        self._plain = {at for at, kind in self._types.items() if kind == "number" and self._is_plain(sample[at])}
        # Where every field is a string for the model to score, no row can be told from a header or from totals.
        free = [self._keeps_empty and self._types.get(at) == "string" for at, name in enumerate(names) if name]
        self._may_repeat_header = bool(self._header) and not all(free)
        self._may_have_totals = bool(self._header) and not free[0]

    def _first_rows(self, source: Source, head: str, options: ReadOptions) -> list[Row]:
        """Settle the dialect, the header, the width and where the data starts. Return a sample of the data."""
        self._dialect = find_dialect(head, options)
        filled = list(islice(self._dialect.filled_rows(head), SAMPLE_ROWS))
        if any(len(row.cells) > 1 for row in filled) or options.labelled:
            filled = [row for row in filled if not row.is_remark]
        try:
            header = find_header(filled, options) if filled else None
        except InputError as error:
            raise source.error(error) from None
        self._header = [] if header is None else filled[header].cells
        self._first_line = 1 if header is None else filled[header].last_line + 1
        rows = filled[0 if header is None else header + 1 :]
        widths = Counter(len(row.cells) for row in rows or islice(self._dialect.rows(head), SAMPLE_ROWS))
        self._width = len(self._header) or max([1, *(width for width, _ in widths.most_common(1))])
        below = (row for row in self._dialect.rows(head) if row.line >= self._first_line and self._is_record(row))
        return rows or list(islice(below, 1))

    def _is_record(self, row: Row) -> bool:
        if self._width == 1:
            return self._keeps_empty or not row.is_empty
        return self._keeps_empty and len(row.cells) > 1 if row.is_empty else not row.is_remark

    def _names(self, sample: list[tuple[str, ...]], options: ReadOptions) -> list[str]:
        names = [str(position) for position in range(self._width)]
        if self._header:
            # Unnamed columns are left out if they hold row numbers, which come first, or what a few rows spill.
            used = [at > 0 and 4 * sum(map(bool, cells)) > len(cells) for at, cells in enumerate(sample)]
            known = set(map(folded, options.layout.columns if options.layout else ()))
            given = [name.strip() or stand_in for name, stand_in in zip(self._header, names, strict=True)]
            return [
                name if used[at] or folded(name) in known or not _UNNAMED.fullmatch(self._header[at].strip()) else ""
                for at, name in enumerate(given)
            ]
        ends_in_separator = not any(sample[-1]) and self._width > len(options.layout.columns if options.layout else ())
        return names[:-1] if ends_in_separator else names

    def _is_plain(self, cells: tuple[str, ...]) -> bool:
        """Whether pyarrow can read these numbers by itself."""
        if self._notation.decimal == "." and all_plain(cells):
            return True
        cells = tuple(cell.strip() for cell in set(cells).difference(_NULLS))
        if self._notation.decimal == ",":
            return "." not in "".join(cells) and all_plain([cell.replace(",", ".") for cell in cells])
        return self._notation.decimal == "." and all_plain(cells)

    def batches(self, source: Source) -> Iterator[Batch]:
        return source.map_blocks(lambda block: self._batch(source, block), self._blocks(source))

    def _blocks(self, source: Source) -> Iterator[_Block]:
        """Blocks of whole rows, which may span lines."""
        dialect, rest, rest_line = self._dialect, b"", 0
        for content, line in source.line_blocks():
            if line < self._first_line:
                content, line = without_lines(content, self._first_line - line), self._first_line
            if rest:
                content, line = rest + content, rest_line
            end, stray, irregular = dialect.scan(content)
            if stray and dialect.separator == "\t" and b'"' not in source.head[:1]:
                dialect = Dialect("\t", quoting=False)
                end, stray, irregular = dialect.scan(content)
            if end:
                self._refuse_totals(source, content[:end], line)
                yield _Block(content[:end], line, dialect, irregular)
            if rest := content[end:]:
                rest_line = line + count_lines(content[:end])
            if stray or len(rest) > MAX_LINE_BYTES:
                raise source.error(_STRAY_QUOTE if stray else f"{LINE_TOO_LONG}, or a quote is not closed", rest_line)
        if rest and dialect.separator != "\t":
            raise source.error(_STRAY_QUOTE, rest_line)
        if rest:
            yield _Block(rest, rest_line, Dialect("\t", quoting=False), irregular=True)

    def _refuse_totals(self, source: Source, content: bytes, first_line: int) -> None:
        """A spreadsheet's last row may hold sums. It would pass for an outlier, or for a class of its own."""
        last = content[-4096:].rstrip(b"\r\n\t ,;").splitlines()[-1:]
        total = _TOTAL.fullmatch(last[0]) if last and self._may_have_totals else None
        if total and content.count(total[1]) == 1 and (above := count_lines(content[: content.find(total[1])])) > 1:
            raise source.error(f"{quoted(total[1].decode())} starts a row of totals; delete it", first_line + above)

    def _batch(self, source: Source, block: _Block) -> Batch:
        if not block.irregular:
            with suppress(pa.ArrowException, RowError):
                batch = self._regular_batch(block)
                if not self._needs_a_closer_look(block, batch):
                    return batch
        text = source.decode(block.content, block.first_line)
        rows = [row for row in block.dialect.rows(text, block.first_line) if self._is_record(row)]
        if self._may_repeat_header:  # as files joined with cat do
            rows = [row for row in rows if row.cells != self._header]
        if block.dialect.separator == "\t" or self._width == 1:
            self._refuse_unclear_ends(source, rows, io.StringIO(text, newline="").readlines(), block.first_line)
        for row in rows:
            if len(row.cells) != self._width:
                self._fit_width(source, row)
        with source.locating(lambda at: rows[at].line):
            read = {position: from_strings([row.cells[position] for row in rows]) for position in self._types}
            return self.columns.batch(read, self._notation)

    def _needs_a_closer_look(self, block: _Block, batch: Batch) -> bool:
        """Whether pyarrow may have taken a header for data, or joined or split records."""
        content, separator = block.content, block.dialect.separator
        if separator == "\t" and block.dialect.quoting and b'"' in content and count_lines(content) != len(batch.X):
            return True
        if self._width == 1 and self._ends_in_feeds and b"\r" in content:
            return content.count(b"\r") != content.count(b"\r\n")
        if not self._may_repeat_header or any(kind != "string" for kind in self._types.values()):
            return False  # a name among numbers has already stopped pyarrow
        if batch.labels:
            return self.columns.layout.label in batch.labels.spellings
        return separator.join(self._header).encode() in content

    def _refuse_unclear_ends(self, source: Source, rows: list[Row], lines: list[str], first_line: int) -> None:
        """Some programs write TSV with no quoting at all, and some leave a carriage return in a field unquoted."""
        is_tsv = self._dialect.separator == "\t"
        for row in rows:
            own = lines[row.line - first_line : row.last_line + 1 - first_line]
            if is_tsv and len(own) > 1 and all(line.count("\t") == self._width - 1 for line in own):
                doubt = f"these {len(own)} lines are one quoted row or a row each"
            elif self._width == 1 and self._ends_in_feeds and own[-1].endswith("\r"):
                doubt = "this carriage return ends a row"
            else:
                continue
            raise source.error(f"it is unclear whether {doubt}; save the rows as JSON Lines", row.line)

    def _fit_width(self, source: Source, row: Row) -> None:
        """Fill a row up with empty cells, or refuse it if it lacks a column or has one too many."""
        found = len(row.cells)
        if not row.is_empty and (found < self._least_width or any(row.cells[self._width :])):
            quote = f"put quotes around any field that holds {self._dialect.separator!r}"
            fix = quote if found > self._width else "complete the row"
            comment = ", or delete it if it is a comment" * row.cells[0].startswith("#")
            raise source.error(f"{found} fields where {self._width} are expected; {fix}{comment}", row.line)
        row.cells.extend([""] * (self._width - found))

    def _regular_batch(self, block: _Block) -> Batch:
        syntax = {
            "delimiter": block.dialect.separator,
            "quote_char": block.dialect.quoting and '"',
            "ignore_empty_lines": not self._is_record(Row(0, [], 0)),
        }
        is_number, decimal = {at: at in self._plain for at in self._types}, self._notation.decimal or "."
        read = read_columns(block.content, self._width, is_number, syntax, null_values=_NULLS, decimal_point=decimal)
        return self.columns.batch(read, self._notation)
