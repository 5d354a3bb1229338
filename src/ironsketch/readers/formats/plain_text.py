"""Unlabelled text, one document a line."""

from collections.abc import Iterator

from ironsketch.readers.arrow import from_strings
from ironsketch.readers.batch import Batch, Layout
from ironsketch.readers.formats.columns import ChosenColumns
from ironsketch.readers.formats.source import Source
from ironsketch.readers.options import ReadOptions


class PlainTextFile:
    def __init__(self, source: Source, options: ReadOptions) -> None:
        if options.labelled:
            raise source.error("plain text has no labels; use a table with a label column and a text column")
        name = options.only_text_column if options.layout else "text"
        if name is None:
            raise source.error("plain text suits only a model with one text column")
        if b"\n" not in source.head and source.head.count(b"\r") > 1:
            raise source.error("it has carriage returns but no line feed; end each message with a line feed")
        self.columns = ChosenColumns(options.layout or Layout({name: "string"}, None, header=False), {name: 0}, None)

    def batches(self, source: Source) -> Iterator[Batch]:
        """Only a line feed ends a document, and a blank line is an empty one: output line n is of input line n."""
        for block, first_line in source.line_blocks(feeds_only=True):
            text = source.decode(block, first_line).replace("\r\n", "\n")
            yield self.columns.batch({0: from_strings(text.split("\n")[:-1])})
