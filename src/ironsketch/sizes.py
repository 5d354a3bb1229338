"""Memory budgets as people write them."""

import numbers
import re

from ironsketch.errors import InputError

_UNITS = {"": 1, "k": 2**10, "m": 2**20, "g": 2**30}


def parse_bytes(budget: int | str) -> int:
    """Bytes from a number or from text such as "2KB", where 1 KB is 1,024 bytes."""
    if isinstance(budget, numbers.Real) and not isinstance(budget, bool):
        budget = f"{float(budget):f}"
    written = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*(?:([kmg])i?)?(?:b|bytes?)?\s*", str(budget).lower())
    if not written:
        raise InputError(f'A budget is a number of bytes or a size such as "8KB", not {budget!r}.')
    return int(float(written[1]) * _UNITS[written[2] or ""])


def format_bytes(nbytes: int) -> str:
    for unit, size in (("MB", 2**20), ("KB", 2**10)):
        if nbytes >= size:
            return f"{nbytes / size:.4g} {unit}"
    return f"{nbytes} B"
