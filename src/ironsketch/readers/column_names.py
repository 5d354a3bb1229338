"""Finding columns by name."""

import unicodedata
from collections.abc import Iterable, Sequence

from ironsketch.errors import InputError
from ironsketch.readers.faults import quoted


def folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip().casefold()


def listed(names: Sequence[str]) -> str:
    """Names for a message. Of many, the first and the last few, since the label is often last."""
    shown = [quoted(name) for name in names]
    return ", ".join(shown if len(shown) <= 20 else [*shown[:15], "...", *shown[-4:]])


def no_such_column(column: str, option: str, names: Sequence[str]) -> str:
    return f"{option} {column}: no such column; the columns are {listed(names)}"


class NameIndex:
    """The positions of a table's columns. An exact match wins; otherwise letter case and outer spaces are ignored."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self._positions: dict[str, list[int]] = {}
        for position, name in enumerate(names):
            self._positions.setdefault(folded(name), []).append(position)

    def find(self, name: str) -> int | None:
        similar = self._positions.get(folded(name), [])
        matches = [position for position in similar if self.names[position] == name] or similar
        if len(matches) > 1:
            raise InputError(f"{len(matches)} columns are named {quoted(name)}; rename all but one")
        return matches[0] if matches else None

    def require(self, names: Iterable[str]) -> list[int]:
        found = {name: self.find(name) for name in names}
        if missing := [name for name, position in found.items() if position is None]:
            raise InputError(f"missing column {listed(missing)}; the columns are {listed(self.names)}")
        return [position for position in found.values() if position is not None]

    def locate(self, column: str) -> int | None:
        """The position of a column that the user gave by name or by position."""
        if (position := self.find(column)) is not None:
            return position
        if column.removeprefix("-").isdecimal() and -len(self.names) <= int(column) < len(self.names):
            return int(column) % len(self.names)
        return None

    def resolve(self, column: str, option: str) -> int:
        if (position := self.locate(column)) is None:
            raise InputError(no_such_column(column, option, self.names))
        return position
