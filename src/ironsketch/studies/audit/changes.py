"""How an attack changed one row: as pictures, as cells or as marked text."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np

_CELLS = 8
_KEPT_CELLS = 60
_CONTEXT = 160  # characters around a changed word
_END_PIECES = 40  # of a text with many edits, shown at each end
_GAP = " […] "


class Change(NamedTuple):
    images: tuple[np.ndarray, ...] = ()  # before and after
    cells: tuple[tuple[str, str, str], ...] = ()  # column, before, after
    more_cells: int = 0
    kept_cells: tuple[tuple[str, str], ...] = ()  # the rest of the row
    text: tuple[tuple[str, str], ...] = ()  # pieces marked "same", "removed" or "added"

    def describe(self) -> str:
        """What changed, on one line."""
        parts = [f"{name}: {before} -> {after}" for name, before, after in self.cells]
        for edit in ("removed", "added"):
            if words := " ".join(piece.strip() for kind, piece in self.text if kind == edit):
                parts.append(f"{edit} {words}")
        if self.more_cells:
            parts.append(f"{self.more_cells:,} {'more' if self.cells else 'features changed'}")
        return "; ".join(parts)


def is_square_image(width: int | None) -> bool:
    return width is not None and width >= 64 and math.isqrt(width) ** 2 == width


def image_change(before: np.ndarray, after: np.ndarray) -> Change:
    return Change(images=(before, after), more_cells=int(np.count_nonzero(before != after)))


def cell_change(row: Mapping[str, tuple[Any, Any]], dates: Collection[str]) -> Change:
    """From the old and new value of each cell."""
    changed = [name for name, (before, after) in row.items() if before != after]
    kept = [name for name, (before, after) in row.items() if before == after]

    def shown(name: str, side: int) -> str:
        return _shortened(_shown(row[name][side], name in dates))

    cells = tuple((name, shown(name, 0), shown(name, 1)) for name in changed[:_CELLS])
    kept_cells = tuple((name, shown(name, 0)) for name in kept[:_KEPT_CELLS])
    return Change(cells=cells, more_cells=len(changed) - len(cells), kept_cells=kept_cells)


def text_change(before: str, after: str) -> Change:
    """An attack cuts words out and appends others, so one walk aligns the texts. difflib takes quadratic time."""
    kept, marks = 0, bytearray()  # 1 for each letter that stays
    for letter in before:
        marks.append(after.startswith(letter, kept))
        kept += marks[-1]
    pieces = [
        ("same" if run[0][0] else "removed", _shortened(before[run.start() : run.end()]))
        for run in re.finditer(rb"\x00+|\x01+", marks)
    ]
    if after[kept:]:
        pieces.append(("added", after[kept:]))
    if len(pieces) > 2 * _END_PIECES:
        pieces[_END_PIECES:-_END_PIECES] = [("same", _GAP)]
    return Change(text=tuple(pieces))


def _shortened(text: str) -> str:
    return text if len(text) < 3 * _CONTEXT else text[:_CONTEXT] + _GAP + text[-_CONTEXT:]


def _shown(cell: Any, is_date: bool) -> str:
    if cell is None or cell == "":
        return "(missing)"
    if is_date:
        return str(np.datetime64(round(cell * 86_400), "s")).removesuffix("T00:00:00")
    return cell if isinstance(cell, str) else f"{cell:.8g}"
