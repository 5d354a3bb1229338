"""Parquet files."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice

import pyarrow as pa
import pyarrow.parquet as pq

from ironsketch.readers.batch import Batch
from ironsketch.readers.faults import RowError
from ironsketch.readers.formats.declared import declared_columns
from ironsketch.readers.formats.source import BLOCK_BYTES, Source
from ironsketch.readers.frames import holds_undecided_strings
from ironsketch.readers.inference import SAMPLE_ROWS
from ironsketch.readers.options import ReadOptions


class ParquetFile:
    def __init__(self, source: Source, options: ReadOptions) -> None:
        self._source, self._file = source, _open(source)
        with _explained(source):
            schema = self._file.schema_arrow
            self._names = schema.names
            strings = [field.name for field in schema if holds_undecided_strings(field)]
            first = self._file.iter_batches(SAMPLE_ROWS, columns=strings, use_threads=False)
            sample = pa.Table.from_batches(list(islice(first, 1))) if self._file.metadata.num_rows else None
        self.columns, self._notation = declared_columns(source, schema, sample, options)

    def batches(self, source: Source) -> Iterator[Batch]:
        file = self._file if source is self._source else _open(source)  # a pipe cannot be opened twice
        names = {position: self._names[position] for position in self.columns.types()}
        first_row = 1
        with _explained(source):
            size = sum(file.metadata.row_group(group).total_byte_size for group in range(file.num_row_groups))
            row_bytes = max(size // max(file.metadata.num_rows, 1), 8 * len(names))
            rows = min(max(2 * BLOCK_BYTES // row_bytes, 1), 1 << 16)
            for read in file.iter_batches(rows, columns=list(names.values()), use_threads=False):
                try:
                    yield self.columns.batch({position: read[name] for position, name in names.items()}, self._notation)
                except RowError as error:
                    raise source.error(error, first_row + error.index, "row") from None
                first_row += len(read)


def _open(source: Source) -> pq.ParquetFile:
    with _explained(source):  # by default, memory grows with the file
        return pq.ParquetFile(
            source.seekable_file(), pre_buffer=False, buffer_size=1 << 16, page_checksum_verification=True
        )


@contextmanager
def _explained(source: Source) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise source.error(f"the Parquet file is corrupt ({' '.join(str(error).split())})") from None
