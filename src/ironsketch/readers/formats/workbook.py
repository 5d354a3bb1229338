"""A workbook's one sheet, given to the reader of CSV, so that a title, a date or a gap means what it does there."""

import csv
import io
from collections.abc import Iterator
from itertools import islice
from typing import Any

from ironsketch.readers.column_names import listed
from ironsketch.readers.formats.source import Source

_BLOCK_ROWS = 4096


def as_csv(source: Source) -> None:
    rows = iter(_rows(source))
    source.translate(lambda _: _blocks(rows), "line")


def _rows(source: Source) -> list[list[Any]]:
    try:
        from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum
    except ImportError:
        raise source.error("this is a workbook; `pip install 'ironsketch[excel]'` to read it, or save as CSV") from None
    try:
        book = CalamineWorkbook.from_filelike(source.seekable_file())
        shown = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        sheets = [sheet for name in shown if (sheet := book.get_sheet_by_name(name, load_merged_cells=False)).height]
    except CalamineError as error:
        raise source.error(f"this is not a workbook that can be read ({error})") from None
    sheets = [sheet for sheet in sheets if sheet.width > 1 and sheet.height > 1] or sheets  # the others are notes
    if len(sheets) > 1:
        names = listed([sheet.name for sheet in sheets])
        raise source.error(f"the sheets {names} all hold cells; hide all but one, or save that one as CSV")
    if not sheets:
        raise source.error("no rows")
    return sheets[0].to_python(skip_empty_area=True)


def _blocks(rows: Iterator[list[Any]]) -> Iterator[bytes]:
    while block := list(islice(rows, _BLOCK_ROWS)):
        text = io.StringIO()
        csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(map(_cell, row) for row in block)
        yield text.getvalue().encode()


def _cell(value: Any) -> Any:
    """A sheet keeps every number as a float, and shows a whole one without a point."""
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**63 else value
