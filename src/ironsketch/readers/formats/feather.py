"""Feather files, and Arrow's other form, the stream."""

from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa

from ironsketch.readers.batch import Batch
from ironsketch.readers.faults import RowError
from ironsketch.readers.formats.declared import declared_columns
from ironsketch.readers.formats.source import BLOCK_BYTES, Source
from ironsketch.readers.inference import SAMPLE_ROWS
from ironsketch.readers.options import ReadOptions


class FeatherFile:
    def __init__(self, source: Source, options: ReadOptions) -> None:
        with _explained(source):
            schema, stored = _open(source)
            first = next(filter(len, stored), None)
            sample = None if first is None else pa.Table.from_batches([first[:SAMPLE_ROWS]])
        self.columns, self._notation = declared_columns(source, schema, sample, options)

    def batches(self, source: Source) -> Iterator[Batch]:
        first_row = 1
        with _explained(source):
            for stored in _open(source)[1]:
                rows = max(2 * BLOCK_BYTES * len(stored) // max(stored.nbytes, 1), 1)
                for start in range(0, len(stored), rows):
                    read = stored.slice(start, rows)
                    try:
                        yield self.columns.batch({at: read[at] for at in self.columns.types()}, self._notation)
                    except RowError as error:
                        raise source.error(error, first_row + error.index, "row") from None
                    first_row += len(read)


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


@contextmanager
def _explained(source: Source) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise source.error(f"the Feather file is corrupt ({' '.join(str(error).split())})") from None
