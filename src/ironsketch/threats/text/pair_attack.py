"""An attack on a model of word pairs: cut the most telling words, then put harmful ones where they do most."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np

from ironsketch.features.pairs import pair_ids, word_hashes, word_ids
from ironsketch.features.readings import Text
from ironsketch.features.spans import Word, without_words
from ironsketch.features.words import utf8_of
from ironsketch.threats.solver import ClassPair
from ironsketch.threats.text.candidates import Addition
from ironsketch.threats.text.pair_losses import Occurrences

_PLACED = 48  # words that are tried in the gaps; less harmful ones only go at the end
_MOST_GAPS = 512  # that are tried in one text: those that break most


class _Edit(NamedTuple):
    loss: float
    place: int  # among the text's words
    word: str = ""


def edited_rows(
    cells: Mapping[str, Sequence[str]], pair: ClassPair, additions: Sequence[Addition], add: int, remove: int
) -> dict[str, list[str]]:
    """The texts, by column and row, with up to `remove` words cut from each row and `add` inserted."""
    readings, texts = [pair.score.features.text(column) for column in cells], list(map(list, cells.values()))
    if remove:
        cuts = _best([_cuts(*each, pair, remove) for each in zip(texts, readings, strict=True)], remove)
        texts = [
            [
                without_words(text, words, {words[edit.place].identity for edit in edits})
                for (text, words), edits in zip(reading.split(old), chosen, strict=True)
            ]
            for old, reading, chosen in zip(texts, readings, cuts, strict=True)
        ]
    if add:
        known = [[addition.word for addition in additions if addition.column == column] for column in cells]
        insertions = _best([_insertions(*each, pair, add) for each in zip(texts, readings, known, strict=True)], add)
        texts = [
            [_with_words(text, words, edits) for (text, words), edits in zip(reading.split(old), chosen, strict=True)]
            for old, reading, chosen in zip(texts, readings, insertions, strict=True)
        ]
    return dict(zip(cells, texts, strict=True))


def _best(by_column: Sequence[Iterator[list[_Edit]]], count: int) -> list[list[list[_Edit]]]:
    """Each row's most harmful edits over all columns, by column and row."""
    chosen: list[list[list[_Edit]]] = [[] for _ in by_column]
    for found in zip(*by_column, strict=True):
        best = sorted(((edit, at) for at, edits in enumerate(found) for edit in edits if edit.loss > 0), reverse=True)
        for column, rows in enumerate(chosen):
            rows.append([edit for edit, at in best[:count] if at == column])
    return chosen


def _with_words(text: str, words: list[Word], edits: list[_Edit]) -> str:
    for edit in sorted(edits, key=lambda edit: -edit.place):
        if edit.place < len(words):
            start = words[edit.place].start
            text = f"{text[:start]}{edit.word} {text[start:]}"
        else:
            text += f" {edit.word}"
    return text


def _cuts(texts: Sequence[str], reading: Text, pair: ClassPair, remove: int) -> Iterator[list[_Edit]]:
    hashes = word_hashes(*utf8_of(texts), reading.space)
    removals = Occurrences(hashes, reading, pair).removals(1, bound=False)
    for (start, stop), (first, last) in zip(pairwise(hashes.indptr), pairwise(removals.indptr), strict=True):
        places, losses = np.sort(np.unique(hashes.ids[start:stop], return_index=True)[1]), removals.values[first:last]
        yield [_Edit(float(losses[at]), int(places[at])) for at in np.argsort(-losses)[:remove]]


def _insertions(
    texts: Sequence[str], reading: Text, known: list[str], pair: ClassPair, add: int
) -> Iterator[list[_Edit]]:
    """For each text, harmful words with a gap for each. `known` are words and pairs, the most harmful first."""
    strings, space = islice(reading.split(known), _PLACED + add), reading.space
    words = list(dict.fromkeys(text[word.start : word.end] for text, found in strings for word in found))
    new, hashes = word_hashes(*utf8_of(words), space).ids, word_hashes(*utf8_of(texts), space)
    alone, breaks = -pair.weights(word_ids(new, space)), Occurrences(hashes, reading, pair).by_pair

    def pair_gains(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        ids = pair_ids(first, second, space)
        return -pair.weights(ids.ravel()).reshape(ids.shape)

    for start, stop in pairwise(hashes.indptr.tolist()):
        old, broken, tried = hashes.ids[start:stop], np.append(breaks[start:stop], 0), new[:_PLACED, None]
        gaps = np.argsort(-broken, kind="stable")[:_MOST_GAPS]
        own = alone.copy() if reading.counts else alone * ~np.isin(new, old)
        gains = own[:_PLACED, None] + broken[gaps]
        gains[:, gaps > 0] += pair_gains(old[gaps[gaps > 0] - 1], tried)
        gains[:, gaps < len(old)] += pair_gains(tried, old[gaps[gaps < len(old)]])
        placed = []
        for _ in range(min(add, _PLACED, len(gaps)) if words else 0):
            word, gap = divmod(int(gains.argmax()), len(gaps))
            placed.append(_Edit(float(gains[word, gap]), int(gaps[gap]), words[word]))
            gains[:, gap] = -np.inf
            if not reading.counts:
                gains[word], own[word] = -np.inf, 0
        spare = np.argsort(-own, kind="stable")
        spare = spare[:1].repeat(add) if reading.counts else spare[:add]
        yield placed + [_Edit(float(own[word]), len(old), words[word]) for word in spare.tolist()]
