"""The legal moves of `Words` and `Typos`. The attacker's vocabulary is the words of the rows that it is given."""

from __future__ import annotations

from abc import abstractmethod
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ironsketch.features.edits import with_strings
from ironsketch.features.inputs import Inputs, take_inputs
from ironsketch.threats.search.moves import Moves, Oracle, margins_of
from ironsketch.threats.solver import Solver

NO_EDIT = -1
_PROBE_ROWS = 2**15


class Span(NamedTuple):
    word: int  # its place in the vocabulary
    start: int
    end: int


class Split(NamedTuple):
    """The rows, cut into words. A word of one column is another word than the same string in another column."""

    texts: list[list[str]]  # by row and column
    spans: list[list[Span]]  # by row
    words: list[str]
    columns: list[int]  # of each word


class TextMoves(Moves):
    """Learns what each word does to the scores when it is a whole text."""

    def __init__(self, solver: Solver, slots: int) -> None:
        features, inputs, codes = solver.features, solver.inputs, solver.codes
        self.features, self.inputs, self.codes = features, inputs, codes
        self.columns, table = solver.threat.free_columns(features), features.table(inputs)
        self.cells = [[cell or "" for cell in table[column].to_pylist()] for column in self.columns]
        self.start, self.slot_turns = (
            np.full((len(codes), slots), float(NO_EDIT)),
            np.full(slots, max(48 // max(slots, 1), 4)),
        )
        self.query_size = 8 * slots + 1 + sum(len(cell) for column in self.cells for cell in column) // len(codes)

    @cached_property
    def split(self) -> Split:
        found = Split([[] for _ in self.codes], [[] for _ in self.codes], [], [])
        for column, cells in enumerate(self.cells):
            places: dict[int | str, int] = {}
            for row, (text, words) in enumerate(self.features.text(self.columns[column]).split(cells)):
                found.texts[row].append(text)
                for start, end, identity, _ in words:
                    if (place := places.setdefault(identity, len(found.words))) == len(found.words):
                        found.words.append(text[start:end])
                        found.columns.append(column)
                    found.spans[row].append(Span(place, start, end))
        return found

    def learn(self, oracle: Oracle, hosts: np.ndarray, allowed: int) -> None:
        split, last = self.split, oracle.queries + allowed
        counts = np.bincount([span.word for spans in split.spans for span in spans], minlength=len(split.words))
        tried = np.argsort(-counts, kind="stable")[: allowed * 3 // 4].tolist()
        self.effects = np.zeros((len(split.words), len(oracle.score.labels)))
        self.effects[tried] = self.alone(oracle, hosts[0], [(split.columns[at], split.words[at]) for at in tried])
        self.learn_edits(oracle, hosts, last - oracle.queries)

    @abstractmethod
    def learn_edits(self, oracle: Oracle, hosts: np.ndarray, allowed: int) -> None: ...

    @abstractmethod
    def edited(self, row: int, edits: list[int]) -> list[str]:
        """One row's texts after a move."""

    def alone(self, oracle: Oracle, host: int, pieces: Sequence[tuple[int, str]]) -> np.ndarray:
        """By piece and class, what each piece adds to the scores as the only text, in its column. One query more."""
        if not pieces:
            return np.zeros((0, len(oracle.score.labels)))
        texts = [[text * (column == at) for at in range(len(self.columns))] for column, text in [(0, ""), *pieces]]
        blocks = (texts[first : first + _PROBE_ROWS] for first in range(0, len(texts), _PROBE_ROWS))
        scores = np.concatenate([oracle.scores(self.with_texts(np.full(len(block), host), block)) for block in blocks])
        return scores[1:] - scores[0]

    def worth(self, code: int) -> np.ndarray:
        """How much each word speaks for a class."""
        return margins_of(self.effects, code)

    def written(self, rows: np.ndarray, moves: np.ndarray) -> Inputs:
        changed = np.flatnonzero((moves != NO_EDIT).any(axis=1))
        edits = zip(rows[changed].tolist(), moves[changed].astype(np.int64).tolist(), strict=True)
        return self.with_texts(rows, [self.edited(row, move) for row, move in edits], changed.tolist())

    def with_texts(self, rows: np.ndarray, texts: list[list[str]], places: Sequence[int] | None = None) -> Inputs:
        places = range(len(rows)) if places is None else places
        changes = {
            name: {place: new[at] for place, new in zip(places, texts, strict=True) if new[at] != old[rows[place]]}
            for at, (name, old) in enumerate(zip(self.columns, self.cells, strict=True))
        }
        return with_strings(self.features, take_inputs(self.inputs, rows), changes)

    def counted(self, row: int) -> Counter[int]:
        return Counter(span.word for span in self.split.spans[row])


class Rankings:
    """For each row, some options with the most promising first."""

    def __init__(self, options: Sequence[Sequence[int]]) -> None:
        self.counts = np.array(list(map(len, options)))
        self.firsts = np.cumsum(self.counts) - self.counts
        self.options = np.concatenate([*options, [NO_EDIT]]).astype(np.int64)

    def draw(self, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Each doubling of the rank gets the same share of the draws. The rank past the last is `NO_EDIT`."""
        ranks = ((self.counts[rows] + 2.0) ** rng.random(len(rows))).astype(np.int64) - 1
        return self.options[np.where(ranks < self.counts[rows], self.firsts[rows] + ranks, -1)]


def padded(options: Sequence[int], count: int) -> list[int]:
    return [*options[:count], *[NO_EDIT] * (count - len(options))]
