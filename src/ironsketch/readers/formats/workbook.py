"""A workbook's one sheet, given to the reader of CSV, so that a title, a date or a gap means what it does there."""

from typing import Any

from ironsketch.readers.column_names import listed
from ironsketch.readers.formats.source import Source


def as_csv(source: Source) -> None:
    from ironsketch.readers.formats.sheet_text import csv_blocks

    rows = _rows(source)
    source.translate(lambda _: csv_blocks(rows), "line")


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
