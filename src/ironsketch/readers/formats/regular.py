"""Rows that all have the same fields, as pyarrow reads them."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa
import pyarrow.csv

from ironsketch.readers.arrow import arrow_stream


def read_columns(
    content: bytes, width: int, is_number: Mapping[int, bool], syntax: dict[str, Any], **conversion: Any
) -> dict[int, pa.ChunkedArray]:
    """The columns at these positions, as numbers or strings. The options are pyarrow's, for parsing and converting."""
    types = {str(at): pa.float64() if number else pa.string() for at, number in is_number.items()}
    names = list(map(str, range(width)))
    table = pyarrow.csv.read_csv(
        arrow_stream(content),
        pyarrow.csv.ReadOptions(use_threads=False, block_size=len(content) + 1, column_names=names),
        pyarrow.csv.ParseOptions(**syntax),
        pyarrow.csv.ConvertOptions(column_types=types, include_columns=list(types), **conversion),
    )
    return dict(zip(is_number, table.columns, strict=True))
