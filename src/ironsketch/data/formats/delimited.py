"""CSV and TSV. pyarrow reads the regular blocks; Python's `csv`, which knows line numbers, reads any other."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import pyarrow as pa
import pyarrow.csv

from ironsketch.data.arrow import arrow_stream, from_strings
from ironsketch.data.batch import Batch
from ironsketch.data.cells import MISSING, all_plain, column_type, find_notation
from ironsketch.data.faults import RowError, quoted
from ironsketch.data.formats.dialect import Dialect, Row, find_dialect, find_header, is_caption
from ironsketch.data.formats.matching import choose_columns
from ironsketch.data.formats.source import LINE_TOO_LONG, MAX_LINE_BYTES, SAMPLE_ROWS, Source, count_lines
from ironsketch.data.options import ReadOptions
from ironsketch.threads import core_count, ordered_map

_NULLS = sorted({spelling for cell in MISSING for spelling in (cell, cell.upper(), cell.title())} | {"NaN"})
_PREAMBLE = re.compile(r'"?sep=.?"?$|#\s|```')
_TOTAL = re.compile(rb'[\W_]*((?:grand |sub)?totals?|sum)(?=:?"?[,;|\t])\W*\d[\W\d]*', re.IGNORECASE)
_STRAY_QUOTE = 'a quoted field is not closed, or goes on after its closing quote; write a quote inside a field as ""'


class _Block(NamedTuple):
    content: bytes
    first_line: int
    dialect: Dialect
    irregular: bool


class DelimitedFile:
    def __init__(self, source: Source, options: ReadOptions) -> None:
        head = source.head_text()
        self._dialect = find_dialect(head, options)
        rows = list(islice(self._dialect.rows(head), SAMPLE_ROWS))
        while rows and _is_preamble(rows[0], self._dialect):
            del rows[0]
        header = find_header(rows, options) if rows else None
        self._header = [] if header is None else rows[header].cells
        rows = rows[0 if header is None else header + 1 :]
        if not rows:
            raise source.error("no rows")
        self._first_line = rows[0].line
        if options.labelled and is_caption(rows, header is not None):
            raise source.error("this row holds a title or units, and no data; delete it", self._first_line)
        self._width = len(self._header) or Counter(len(row.cells) for row in rows).most_common(1)[0][0]
        sample = list(zip(*((row.cells + [""] * self._width)[: self._width] for row in rows), strict=True))
        names = self._names(sample, options)
        self.columns = choose_columns(
            source, names, lambda at: column_type(sample[at]), options, header is not None, sample
        )
        self._types = self.columns.types()
        # Only the unnamed columns that a trailing separator makes may be left off a row.
        self._least_width = 1 + max([*self._types, *(position for position, name in enumerate(names) if name)])
        usual_decimal = None if self._dialect.separator == ";" else "."  # semicolons go with decimal commas
        self._notation = find_notation(((kind, sample[at]) for at, kind in self._types.items()), usual_decimal)
        self._plain = {at for at, kind in self._types.items() if kind == "number" and self._is_plain(sample[at])}

    def _names(self, sample: list[tuple[str, ...]], options: ReadOptions) -> list[str]:
        names = [str(position) for position in range(self._width)]
        if self._header:
            # A first column with no name holds the row numbers that pandas and R add.
            stand_ins = ["", *(name if any(cells) else "" for name, cells in zip(names[1:], sample[1:], strict=True))]
            return [name.strip() or stand_in for name, stand_in in zip(self._header, stand_ins, strict=True)]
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
        return ordered_map(lambda block: self._batch(source, block), self._blocks(source), min(core_count(), 4))

    def _blocks(self, source: Source) -> Iterator[_Block]:
        """Blocks of whole rows, which may span lines."""
        dialect, rest, rest_line = self._dialect, b"", 0
        for content, line in source.line_blocks():
            if line < self._first_line:
                start = re.match(rb"(?:[^\r\n]*+(?:\r\n?|\n)){0,%d}" % (self._first_line - line), content)
                content, line = content[start.end() if start else 0 :], self._first_line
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
        total = _TOTAL.fullmatch(last[0]) if last and self._header else None
        if total and content.count(total[1]) == 1 and (above := count_lines(content[: content.find(total[1])])) > 1:
            raise source.error(f"{quoted(total[1].decode())} starts a row of totals; delete it", first_line + above)

    def _batch(self, source: Source, block: _Block) -> Batch:
        if not block.irregular:
            with suppress(pa.ArrowException, RowError):
                batch = self._regular_batch(block)
                if not (batch.labels and self._header and self.columns.layout.label in batch.labels.spellings):
                    return batch
        text = source.decode(block.content, block.first_line)
        # Files joined with cat repeat their header.
        rows = [row for row in block.dialect.rows(text, block.first_line) if row.cells not in (self._header, ["```"])]
        for line, cells in rows:
            if len(cells) != self._width and (len(cells) < self._least_width or any(cells[self._width :])):
                raise source.error(self._wrong_width(len(cells), self._width), line)
        try:
            read = {position: from_strings([row.cells[position] for row in rows]) for position in self._types}
            return self.columns.batch(read, self._notation)
        except RowError as error:
            raise source.error(error, rows[error.index].line) from None

    def _regular_batch(self, block: _Block) -> Batch:
        types = {str(at): pa.float64() if at in self._plain else pa.string() for at in self._types}
        table = pyarrow.csv.read_csv(
            arrow_stream(block.content),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=len(block.content) + 1, column_names=list(map(str, range(self._width)))
            ),
            pyarrow.csv.ParseOptions(delimiter=block.dialect.separator, quote_char=block.dialect.quoting and '"'),
            pyarrow.csv.ConvertOptions(
                column_types=types,
                include_columns=list(types),
                null_values=_NULLS,
                decimal_point=self._notation.decimal or ".",
            ),
        )
        return self.columns.batch(dict(zip(self._types, table.columns, strict=True)), self._notation)

    def _wrong_width(self, found: int, expected: int) -> str:
        fix = f"put quotes around any field that holds {self._dialect.separator!r}"
        return f"{found} fields where {expected} are expected; " + (fix if found > expected else "complete the row")


def _is_preamble(row: Row, dialect: Dialect) -> bool:
    """Excel's line that names the separator, a comment or a code fence."""
    return bool(_PREAMBLE.match(dialect.separator.join(row.cells))) and not any(row.cells[1:])
