"""Results as CSV."""

from collections.abc import Sequence
from typing import Any


def results_csv(columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> str:
    """For rows of numbers and our own names, which need no quoting."""
    cells = ([f"{value:.6g}" if isinstance(value, float) else str(value) for value in row] for row in [columns, *rows])
    return "".join(",".join(row) + "\n" for row in cells)
