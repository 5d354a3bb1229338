"""Feather files, and Arrow's other form, the stream."""

from collections.abc import Iterator

import pyarrow as pa

from ironsketch.readers.batch import SAMPLE_ROWS
from ironsketch.readers.formats.declared import DeclaredFile
from ironsketch.readers.formats.source import BLOCK_BYTES, Source


class FeatherFile(DeclaredFile):
    format_name = "Feather"

    def _start(self, source: Source) -> tuple[pa.Schema, pa.Table | None]:
        schema, stored = _open(source)
        first = next(filter(len, stored), None)
        return schema, None if first is None else pa.Table.from_batches([first[:SAMPLE_ROWS]])

    def _parts(self, source: Source) -> Iterator[tuple[int, dict[int, pa.Array]]]:
        for stored in _open(source)[1]:
            rows = max(2 * BLOCK_BYTES * len(stored) // max(stored.nbytes, 1), 1)
            for start in range(0, len(stored), rows):
                read = stored.slice(start, rows)
                yield len(read), {at: read[at] for at in self.columns.types()}


def _open(source: Source) -> tuple[pa.Schema, Iterator[pa.RecordBatch]]:
    options = pa.ipc.IpcReadOptions(use_threads=False)
    if source.head.startswith(b"\xff"):
        stream = pa.ipc.open_stream(source.seekable_file(), options=options)
        return stream.schema, map(_validated, stream)
    file = pa.ipc.open_file(source.seekable_file(), options=options)
    return file.schema, (_validated(file.get_batch(at)) for at in range(file.num_record_batches))


def _validated(batch: pa.RecordBatch) -> pa.RecordBatch:
    batch.validate(full=True)  # Arrow trusts the offsets in a file, and so do our kernels
    return batch
