"""How an attack changed one row: as pictures, as cells or as marked text."""

from __future__ import annotations

import bisect
import difflib
import itertools
import math
import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

_CELLS = 8
_KEPT_CELLS = 60
_CONTEXT = 160  # characters around a changed word
_END_PIECES = 40  # of a text with many edits, shown at each end
_GAP = " […] "
_TOKEN = re.compile(r"[^\W\u0e00-\U0010ffff]+|.", re.DOTALL)  # a word, or one character of a script without spaces
_AGREEING = 6  # tokens
_MOST_COMPARED = 2**16  # pairs of tokens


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
    old, new = _TOKEN.findall(before), _TOKEN.findall(after)
    pieces = [
        (kind, text if kind == "added" else _shortened(text))
        for kind, run in itertools.groupby(_aligned(old, new), lambda token: token[0])
        for text in ["".join(token for _, token in run)]
    ]
    if len(pieces) > 2 * _END_PIECES:
        pieces[_END_PIECES:-_END_PIECES] = [("same", _GAP)]
    return Change(text=tuple(pieces))


def _aligned(old: list[str], new: list[str]) -> Iterator[tuple[str, str]]:
    """Every token with its mark. A change ends at the nearest place where the texts agree for a few tokens again.

    difflib would take quadratic time on a long text with many changes.
    """
    places: dict[tuple[str, ...], list[int]] = {}
    for at in range(len(new)):
        places.setdefault(tuple(new[at : at + _AGREEING]), []).append(at)
    read = written = 0
    while read < len(old) or written < len(new):
        stop, end = len(old), len(new)
        for at in range(read, len(old)):
            if at + written >= stop + end:
                break
            found = places.get(tuple(old[at : at + _AGREEING]), [])
            if (first := bisect.bisect_left(found, written)) < len(found) and at + found[first] < stop + end:
                stop, end = at, found[first]
        yield from _changed(old[read:stop], new[written:end])
        read, written = stop, end
        while read < len(old) and written < len(new) and old[read] == new[written]:
            yield "same", old[read]
            read, written = read + 1, written + 1


def _changed(old: list[str], new: list[str]) -> Iterator[tuple[str, str]]:
    """A stretch in which no long run agrees."""
    steps = [("replace", 0, len(old), 0, len(new))]
    if len(old) * len(new) <= _MOST_COMPARED:
        steps = [*difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes()]
    for step, start, stop, first, last in steps:
        yield from (("same" if step == "equal" else "removed", token) for token in old[start:stop])
        yield from (("added", token) for token in new[first:last] if step != "equal")


def _shortened(text: str) -> str:
    return text if len(text) < 3 * _CONTEXT else text[:_CONTEXT] + _GAP + text[-_CONTEXT:]


def _shown(cell: Any, is_date: bool) -> str:
    if cell is None or cell == "":
        return "(missing)"
    if is_date:
        return str(np.datetime64(round(cell * 86_400), "s")).removesuffix("T00:00:00")
    return cell if isinstance(cell, str) else f"{cell:.8g}"
