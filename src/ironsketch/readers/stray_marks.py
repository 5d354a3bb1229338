"""Labels that differ only by a stray mark, and so would become two classes by mistake."""

import unicodedata
from collections.abc import Collection, Iterable

from ironsketch.readers.cells import all_plain
from ironsketch.readers.column_names import folded
from ironsketch.readers.faults import quoted

_STRAY_MARKS = " .,;:'\"`\u2018\u2019\u201c\u201d\u3002"  # not + - or #, which tell A+ from A and C# from C


def find_lookalike(spellings: Iterable[str], classes: Collection[str] = ()) -> tuple[str, str] | None:
    """The first label that is none of `classes` but looks like one, or like an earlier label; and that other."""
    first, known = {_unmarked(label): label for label in classes}, set(map(folded, classes))
    for spelling in spellings:
        other = first.setdefault(_unmarked(spelling), spelling)
        if folded(spelling) not in known and folded(spelling) != folded(other) and not all_plain([other, spelling]):
            return spelling, other
    return None


def lookalike_cause(spelling: str, other: str) -> str:
    return f"{quoted(spelling)} looks like {quoted(other)}; spell them alike, or further apart"


def _unmarked(spelling: str) -> str:
    visible = "".join(letter for letter in unicodedata.normalize("NFKC", spelling) if letter.isprintable())
    return visible.strip(_STRAY_MARKS).casefold() or spelling
