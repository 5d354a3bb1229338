"""Unlabelled text, one document a line."""

from collections.abc import Iterator

from ironsketch.data.arrow import from_strings
from ironsketch.data.batch import Batch, Layout
from ironsketch.data.formats.columns import Columns
from ironsketch.data.formats.detect import only_text_column
from ironsketch.data.formats.source import Source
from ironsketch.data.options import ReadOptions


class PlainTextFile:
    def __init__(self, source: Source, options: ReadOptions) -> None:
        if options.labelled:
            raise source.error("plain text has no labels; use a table with a label column and a text column")
        name = only_text_column(options) if options.layout else "text"
        if name is None:
            raise source.error("plain text suits only a model with one text column")
        self.columns = Columns(options.layout or Layout({name: "string"}, None, header=False), {name: 0}, None)

    def batches(self, source: Source) -> Iterator[Batch]:
        """A blank line is an empty document, so that line n of the output belongs to line n of the input."""
        for block, first_line in source.line_blocks():
            text = source.decode(block, first_line).replace("\r\n", "\n").replace("\r", "\n")
            yield self.columns.batch({0: from_strings(text.split("\n")[:-1])})
