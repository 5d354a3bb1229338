"""The bytes that give the sparse text formats their structure, found a window at a time."""

import numpy as np
from numpy import uint64

from ironsketch.jit import kernel
from ironsketch.readers.formats.bits import WINDOW, byte_mask, count_ones

digits_at = byte_mask("0", "9")
blanks_at = byte_mask("\0", " ")
spaces_at = byte_mask(" ", " ")
colons_at = byte_mask(":", ":")
_line_ends_at = byte_mask("\n", "\r")


@kernel()
def count_marks(text: np.ndarray, size: int) -> tuple[uint64, uint64, uint64]:
    """At least as many as the line ends, the colons and the blanks in `text[:size]`. They bound rows and entries."""
    line_ends = colons = blanks = uint64(0)
    for position in range(0, size, WINDOW):
        line_ends += count_ones(_line_ends_at(text, position))
        colons += count_ones(colons_at(text, position))
        blanks += count_ones(blanks_at(text, position))
    return line_ends, colons, blanks
