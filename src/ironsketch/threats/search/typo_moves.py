"""The legal moves of `Typos`. Each slot holds one edit, as a number that says where it goes and what it does."""

from __future__ import annotations

from collections.abc import Iterator
from string import ascii_lowercase
from typing import Any

import numpy as np

from ironsketch.model.names import Names
from ironsketch.threats.search.moves import Oracle
from ironsketch.threats.search.text_moves import NO_EDIT, Rankings, Span, TextMoves, padded
from ironsketch.threats.solver import Solver
from ironsketch.threats.text.typos import Typos

# What to write, and how many characters it takes the place of. The first few are tried all over the telling words.
_EDITS = [("x", 1), (" ", 0), (" ", 1), ("", 1), *((one, cut) for one in ascii_lowercase + "0.'" for cut in (0, 1))]
_PLAIN = 4
_LONGEST_WORD = 24


class TypoMoves(TextMoves):
    restarts = 1

    def __init__(self, solver: Solver[Any, Typos], names: Names) -> None:
        self.edits = solver.threat.edits
        super().__init__(solver, self.edits)

    def learn_edits(self, oracle: Oracle, hosts: np.ndarray, allowed: int) -> None:
        """Rank each row's words, and find what misspelling the most telling ones does."""
        worths = {code: self.worth(code).tolist() for code in np.unique(self.codes[hosts]).tolist()}
        ranked: list[list[int]] = [[] for _ in self.codes]
        spans: list[Span] = []
        for row in hosts.tolist():
            worth = worths[self.codes[row]]
            ranked[row] = list(range(len(spans), len(spans) + len(self.split.spans[row])))
            spans += sorted(self.split.spans[row], key=lambda span: -worth[span.word])
        self.rankings, self.spans = Rankings(ranked), np.array([*spans, (0, 0, 0)])
        self.columns_of = np.array([*self.split.columns, 0])
        turns = range(2 * self.edits + 4)
        telling = dict.fromkeys(spans[own[turn]].word for turn in turns for own in ranked if turn < len(own))
        self._try_misspellings(oracle, hosts[0], list(telling), allowed)

    def _try_misspellings(self, oracle: Oracle, host: int, words: list[int], allowed: int) -> None:
        """For each word: some edits, as a position and a place in `_EDITS`, and what each does to the scores."""
        known = {(column, word.lower()) for column, word in zip(self.split.columns, self.split.words, strict=True)}
        tried: dict[int, list[tuple[int, int]]] = {}
        pieces: list[tuple[int, str]] = []
        for word in words:
            column, text = self.split.columns[word], self.split.words[word]
            misspelt = {
                (at, kind): new
                for at in range(min(len(text), _LONGEST_WORD))
                for kind, (written, cut) in enumerate(_EDITS)
                for new in [text[:at] + written + text[at + cut :]]
                if kind < _PLAIN or (column, new.lower()) in known
            }
            if len(pieces) + len(misspelt) >= allowed:
                break
            tried[word] = list(misspelt)
            pieces += [(column, new) for new in misspelt.values()]
        effects = np.split(self.alone(oracle, host, pieces), np.cumsum(list(map(len, tried.values())), dtype=int))
        self.misspellings = {
            word: (edits, found - self.effects[word])
            for (word, edits), found in zip(tried.items(), effects, strict=False)
        }

    def guesses(self, rows: np.ndarray, rivals: np.ndarray) -> Iterator[np.ndarray]:
        """For a model that counts words, and for one to which a word is gone only with its last occurrence."""
        found = []
        for row, code, rival in zip(rows.tolist(), self.codes[rows].tolist(), rivals.tolist(), strict=True):
            counts, options = self.counted(row), []
            for word, start, _ in self.split.spans[row]:
                loss, at, kind = self._best_misspelling(word, code, rival)
                if loss > 0:
                    options.append((loss, counts[word], word, self._number(self.split.columns[word], start + at, kind)))
            counted = sorted(options, reverse=True)
            whole = sorted(options, key=lambda one: (-one[0] / one[1], one[2]))
            found.append([padded([one[-1] for one in order], self.edits) for order in (counted, whole)])
        yield from np.array(found, float).transpose(1, 0, 2)

    def _best_misspelling(self, word: int, code: int, rival: int) -> tuple[float, int, int]:
        """The margin that it takes, its position in the word, and its place in `_EDITS`."""
        if word not in self.misspellings:
            return self.effects[word, code] - self.effects[word, rival], len(self.split.words[word]) // 2, 0
        edits, effects = self.misspellings[word]
        losses = effects[:, rival] - effects[:, code]
        return losses.max(), *edits[losses.argmax()]

    def draw(self, rows: np.ndarray, slots: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        words, starts, ends = self.spans[self.rankings.draw(rows, rng)].T
        kinds = rng.integers(np.where(rng.random(len(rows)) < 0.6, _PLAIN, len(_EDITS)))
        return self._number(self.columns_of[words], rng.integers(starts, ends + 1), kinds).astype(float)

    def _number(self, column: Any, position: Any, kind: Any) -> Any:
        return (position * len(self.columns) + column) * len(_EDITS) + kind

    def edited(self, row: int, edits: list[int]) -> list[str]:
        texts = [column[row] for column in self.cells]
        for edit in sorted(edits, reverse=True):  # from the end, so that no edit moves another
            if edit != NO_EDIT:
                place, kind = divmod(edit, len(_EDITS))
                (at, column), (written, cut) = divmod(place, len(texts)), _EDITS[kind]
                texts[column] = texts[column][:at] + written + texts[column][at + cut :]
        return texts
