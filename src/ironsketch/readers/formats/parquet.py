"""Parquet files."""

from collections.abc import Iterator
from itertools import islice

import pyarrow as pa
import pyarrow.parquet as pq

from ironsketch.readers.batch import SAMPLE_ROWS
from ironsketch.readers.formats.declared import DeclaredFile
from ironsketch.readers.formats.source import BLOCK_BYTES, Source
from ironsketch.readers.frames import holds_undecided_strings


class ParquetFile(DeclaredFile):
    format_name = "Parquet"

    def _start(self, source: Source) -> tuple[pa.Schema, pa.Table | None]:
        self._source, self._file = source, _open(source)
        schema = self._file.schema_arrow
        strings = [field.name for field in schema if holds_undecided_strings(field)]
        first = self._file.iter_batches(SAMPLE_ROWS, columns=strings, use_threads=False)
        return schema, pa.Table.from_batches(list(islice(first, 1))) if self._file.metadata.num_rows else None

    def _parts(self, source: Source) -> Iterator[tuple[int, dict[int, pa.Array]]]:
        file = self._file if source is self._source else _open(source)  # a pipe cannot be opened twice
        names = {position: self._schema.field(position).name for position in self.columns.types()}
        size = sum(file.metadata.row_group(group).total_byte_size for group in range(file.num_row_groups))
        row_bytes = max(size // max(file.metadata.num_rows, 1), 8 * len(names))
        rows = min(max(2 * BLOCK_BYTES // row_bytes, 1), 1 << 16)
        for read in file.iter_batches(rows, columns=list(names.values()), use_threads=False):
            yield len(read), {position: read[name] for position, name in names.items()}


def _open(source: Source) -> pq.ParquetFile:
    file = source.seekable_file()  # by default, pyarrow's memory grows with the file
    return pq.ParquetFile(file, pre_buffer=False, buffer_size=1 << 16, page_checksum_verification=True)
