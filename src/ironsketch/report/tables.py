"""Results as CSV."""

import csv
import io
from collections.abc import Sequence
from typing import Any


def results_csv(columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> str:
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerow(columns)
    writer.writerows([f"{value:.6g}" if isinstance(value, float) else value for value in row] for row in rows)
    return text.getvalue()
