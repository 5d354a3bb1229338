"""Feather files, and Arrow's other form, the stream."""

from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa

from ironsketch.data.batch import Batch
from ironsketch.data.faults import RowError
from ironsketch.data.formats.matching import choose_columns
from ironsketch.data.formats.source import BLOCK_BYTES, Source
from ironsketch.data.frames import declared_type
from ironsketch.data.options import ReadOptions


class FeatherFile:
    def __init__(self, source: Source, options: ReadOptions) -> None:
        with _explained(source):
            schema = _open(source)[0]
            names = ["" if name.startswith("__index_level_") else name for name in schema.names]
        self.columns = choose_columns(source, names, lambda position: declared_type(schema.field(position)), options)

    def batches(self, source: Source) -> Iterator[Batch]:
        first_row = 1
        with _explained(source):
            for stored in _open(source)[1]:
                stored.validate(full=True)  # Arrow trusts the offsets in a file, and so do our kernels
                rows = max(2 * BLOCK_BYTES * len(stored) // max(stored.nbytes, 1), 1)
                for start in range(0, len(stored), rows):
                    read = stored.slice(start, rows)
                    try:
                        yield self.columns.batch({position: read[position] for position in self.columns.types()})
                    except RowError as error:
                        raise source.error(error, first_row + error.index, "row") from None
                    first_row += len(read)


def _open(source: Source) -> tuple[pa.Schema, Iterator[pa.RecordBatch]]:
    options = pa.ipc.IpcReadOptions(use_threads=False)
    if source.head.startswith(b"\xff"):
        stream = pa.ipc.open_stream(source.seekable_file(), options=options)
        return stream.schema, iter(stream)
    file = pa.ipc.open_file(source.seekable_file(), options=options)
    return file.schema, map(file.get_batch, range(file.num_record_batches))


@contextmanager
def _explained(source: Source) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise source.error(f"the Feather file is corrupt ({' '.join(str(error).split())})") from None
