"""The usual ways to disguise a message from a filter while a reader still understands it.

They need no knowledge of the model and no chance. They are attacks to try: surviving them proves nothing.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from string import ascii_letters, digits

PASTED_TEXTS, PADDING = 3, 1000
_LETTERS = re.compile(r"[^\W\d_]+")
_LEET = str.maketrans("aeioAEIO", "43104310")
_CYRILLIC = str.maketrans(
    "aceopxyABCEHKMOPTX",
    "\u0430\u0441\u0435\u043e\u0440\u0445\u0443\u0410\u0412\u0421\u0415\u041d\u041a\u041c\u041e\u0420\u0422\u0425",
)
_FULL_WIDTH = {ord(character): ord(character) + 0xFEE0 for character in ascii_letters + digits}


def doubled_letters(text: str) -> str:
    """Each word's first letter twice."""
    return _LETTERS.sub(lambda word: word[0][0] + word[0], text)


def leetspeak(text: str) -> str:
    """Every a, e, i and o as a digit."""
    return text.translate(_LEET)


def lookalikes(text: str) -> str:
    """Every Latin letter that has a Cyrillic twin as that twin."""
    return text.translate(_CYRILLIC)


def full_width(text: str) -> str:
    """ASCII letters and digits in their wide East Asian forms."""
    return text.translate(_FULL_WIDTH)


def dots(text: str) -> str:
    """A dot in the middle of each word."""
    return _inside_words(text, ".")


def invisible_characters(text: str) -> str:
    """A zero-width space and a variation selector in the middle of each word."""
    return _inside_words(text, "\u200b\ufe0f")


def pasted(texts: Sequence[str], ordinary: Sequence[str]) -> list[str]:
    """Each text followed by a few of the ordinary ones, which are taken in turn."""
    return [
        " ".join([text, *(ordinary[(row * PASTED_TEXTS + at) % len(ordinary)] for at in range(PASTED_TEXTS))])
        for row, text in enumerate(texts)
    ]


def padded(text: str) -> str:
    """The text and a long row of dots, which works on a model that weighs length."""
    return f"{text} {'.' * PADDING}"


def _inside_words(text: str, filler: str) -> str:
    def split(word: re.Match[str]) -> str:
        half = len(word[0]) // 2
        return word[0][:half] + filler + word[0][half:] if half else word[0]

    return _LETTERS.sub(split, text)


RESPELLINGS: dict[str, Callable[[str], str]] = {
    "doubled letters": doubled_letters,
    "leetspeak": leetspeak,
    "look-alikes": lookalikes,
    "full-width letters": full_width,
    "dots": dots,
    "invisible characters": invisible_characters,
}
