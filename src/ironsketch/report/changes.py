"""How an attack changed one row: as pictures, as cells or as marked text."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np

from ironsketch.report.charts import picture

_CELLS = 8
_CONTEXT = 160  # characters around a changed word
_END_PIECES = 40  # of a text with many edits, shown at each end
_GAP = " […] "


class Change(NamedTuple):
    pictures: tuple[str, ...] = ()  # before, change, after
    cells: tuple[tuple[str, str, str], ...] = ()  # column, before, after
    more_cells: int = 0
    text: tuple[tuple[str, str], ...] = ()  # pieces marked "same", "removed" or "added"


def image_change(before: np.ndarray, after: np.ndarray) -> Change:
    low, high = min(before.min(), after.min()), max(before.max(), after.max())
    reach = np.abs(after - before).max()
    move = picture(after - before, -reach, reach, "RdBu_r")
    return Change(pictures=(picture(before, low, high), move, picture(after, low, high)))


def cell_change(changed: Mapping[str, tuple[Any, Any]], dates: Collection[str]) -> Change:
    """From the old and new value of each changed cell."""
    cells = tuple(
        (name, _shown(before, name in dates), _shown(after, name in dates))
        for name, (before, after) in list(changed.items())[:_CELLS]
    )
    return Change(cells=cells, more_cells=len(changed) - len(cells))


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
