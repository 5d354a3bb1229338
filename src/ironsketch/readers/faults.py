"""Faults found in a part of the data, before their place in the whole is known."""

from ironsketch.errors import InputError


class RowError(InputError):
    """A fault at `index`, counted from 0 within a batch. The caller, who knows the file and line, raises anew."""

    def __init__(self, index: int, cause: str) -> None:
        super().__init__(cause)
        self.index = index


def quoted(value: str) -> str:
    """A value as messages show it: in quotes, escaped and short."""
    return repr(value if len(value) <= 40 else value[:37] + "...")
