"""Where each word lies in a text, so that an attack can cut it out and leave the rest as it was written."""

import re
from collections.abc import Container, Iterator, Sequence
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np

from ironsketch.features.matrices import indptr_of
from ironsketch.features.words import IdSpace, list_words, utf8_of

_BREAKS = r"\0-/:-@\[-`{-\x7f"  # ASCII but for letters and digits; the opposite class is slow to compile
_STRETCH = re.compile(f"[^{_BREAKS}]+|[{_BREAKS}]+")  # each folds by itself


class Word(NamedTuple):
    start: int
    end: int
    identity: int | str  # equal for occurrences of the same word
    id: int


def split_texts(texts: Sequence[str], space: IdSpace) -> Iterator[tuple[str, list[Word]]]:
    """Each text and its words. A stretch that folds to more than a word, such as "a½", is given folded."""
    stretches = [[text] if text.isascii() else _STRETCH.findall(text) for text in texts]
    folded = _folded_words([stretch for row in stretches for stretch in row], space)
    for row in stretches:
        text, found = "", list[Word]()
        for written, (plain, words) in zip(row, islice(folded, len(row)), strict=True):
            if len(words) == 1 and not written.isascii() and plain.strip() == plain[words[0].start : words[0].end]:
                plain, words = written, [words[0]._replace(start=0, end=len(written))]
            shift = len(text)
            found += (
                [word._replace(start=word.start + shift, end=word.end + shift) for word in words] if shift else words
            )
            text += plain if words else written
        yield text, found


def without_words(text: str, words: Sequence[Word], doomed: Container[int | str]) -> str:
    """The text with every word of those identities cut out."""
    cuts = [0, *(edge for word in words if word.identity in doomed for edge in word[:2]), len(text)]
    return "".join(text[start:end] for start, end in zip(cuts[::2], cuts[1::2], strict=True))


def _folded_words(texts: Sequence[str], space: IdSpace) -> Iterator[tuple[str, list[Word]]]:
    buffers, whole = utf8_of(texts), space._replace(shift=np.uint64(1))
    found = list_words(*buffers, whole)
    ids = found.ids if space.shift == whole.shift else list_words(*buffers, space).ids
    characters = indptr_of(found.text & 0xC0 != 0x80)  # before each byte
    origins = np.repeat(characters[found.offsets[:-1]], np.diff(found.indptr))
    parts = characters[found.starts] - origins, characters[found.ends] - origins, found.ids, ids
    listed, content = list(map(Word._make, zip(*(part.tolist() for part in parts), strict=True))), found.text.tobytes()
    for (start, end), (first, stop) in zip(
        pairwise(found.offsets.tolist()), pairwise(found.indptr.tolist()), strict=True
    ):
        yield content[start:end].decode(), listed[first:stop]
