"""A sheet's rows as CSV. pyarrow spells the numbers, several times faster than Python does."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ironsketch.readers.arrow import from_floats, from_strings, single

_TOP_ROWS = 64  # a block of their own, since a header's words are in every column
_BLOCK_ROWS = 4096


def csv_blocks(rows: list[list[Any]]) -> Iterator[bytes]:
    comma = single(from_strings([","]))[0]
    for start, stop in pairwise([0, *range(_TOP_ROWS, len(rows), _BLOCK_ROWS), len(rows)]):
        lines = pc.binary_join_element_wise(*map(_fields, zip(*rows[start:stop], strict=True)), comma)
        yield "\r\n".join([*lines.to_pylist(), ""]).encode()


def _fields(cells: Sequence[Any]) -> pa.Array:
    if set(map(type, cells)) != {float}:
        return single(from_strings(list(map(_field, cells))))
    values = np.array(cells) + 0.0  # which takes the sign off a zero
    fields, sizes = from_floats(values).cast(pa.string()), np.abs(values)
    is_unusual = (sizes != 0) & ~((sizes >= 1e-4) & (sizes < 1e9))  # pyarrow has its own habits with exponents
    if not is_unusual.any():
        return fields
    mask = from_floats(is_unusual.astype(np.float64)).cast(pa.bool_())
    return pc.replace_with_mask(fields, mask, single(from_strings(list(map(_field, values[is_unusual].tolist())))))


def _field(value: Any) -> str:
    """A sheet keeps every number as a float, and shows a whole one without a point."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**63:
        return str(int(value))
    return str(value) if isinstance(value, int | float) else '"' + str(value).replace('"', '""') + '"'
