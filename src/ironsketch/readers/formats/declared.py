"""The columns of a file that stores an Arrow schema, read as those of the frame that it was written from.

The index that pandas stores in a Parquet or Feather file is left out, unless an option names it.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa

from ironsketch.readers.batch import Batch, ColumnType
from ironsketch.readers.cells import Notation
from ironsketch.readers.column_names import folded
from ironsketch.readers.formats.columns import ChosenColumns
from ironsketch.readers.formats.matching import choose_columns
from ironsketch.readers.formats.multilabel import MULTI_LABEL
from ironsketch.readers.formats.source import Source
from ironsketch.readers.frames import declared_type, holds_undecided_strings
from ironsketch.readers.inference import intended_type, notation_of
from ironsketch.readers.options import ReadOptions


class DeclaredFile(ABC):
    format_name: str

    def __init__(self, source: Source, options: ReadOptions) -> None:
        with self._explained(source):
            self._schema, sample = self._start(source)
        self.columns, self._notation = _declared_columns(source, self._schema, sample, options)

    @abstractmethod
    def _start(self, source: Source) -> tuple[pa.Schema, pa.Table | None]:
        """The schema, and the first rows of at least the string columns: None if there are no rows."""

    @abstractmethod
    def _parts(self, source: Source) -> Iterator[tuple[int, dict[int, pa.Array]]]:
        """Runs of rows: the length of each, and its chosen columns by position."""

    def batches(self, source: Source) -> Iterator[Batch]:
        first_row = 1
        with self._explained(source), source.locating(lambda at: first_row + at, "row"):
            for count, read in self._parts(source):
                yield self.columns.batch(read, self._notation)
                first_row += count

    @contextmanager
    def _explained(self, source: Source) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise source.error(f"the {self.format_name} file is corrupt ({' '.join(str(error).split())})") from None


def _declared_columns(
    source: Source, schema: pa.Schema, sample: pa.Table | None, options: ReadOptions
) -> tuple[ChosenColumns, Notation]:
    notes = schema.pandas_metadata or {}
    categorical = {note.get("field_name") for note in notes.get("columns", ()) if note["pandas_type"] == "categorical"}
    named = [options.label or "label", *options.text, *options.category, *options.ignore]
    wanted = set(map(folded, [*named, *(options.layout.columns if options.layout else ())]))
    # pandas stores its index among the columns. It is no feature unless it is asked for.
    index = [
        name for name in schema.names if name in notes.get("index_columns", ()) or name.startswith("__index_level_")
    ]
    names = ["" if name in index and folded(name) not in wanted else name for name in schema.names]

    def type_at(position: int) -> ColumnType:
        field = schema.field(position)
        if field.name in categorical:
            return "string"
        if sample is not None and holds_undecided_strings(field):
            return intended_type(field, sample[field.name])
        return declared_type(field)

    columns = choose_columns(source, names, type_at, options)
    if columns.label is not None and pa.types.is_nested(schema.field(columns.label).type):
        raise source.error(f"the label column can hold several labels a row; {MULTI_LABEL}")
    types = {schema.names[position]: kind for position, kind in columns.types().items()}
    return columns, Notation() if sample is None else notation_of(sample, types)
