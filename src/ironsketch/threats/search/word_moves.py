"""The legal moves of `Words`. The slots are the words to add, then those to remove."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from ironsketch.model.names import Names
from ironsketch.threats.search.moves import Oracle, margins_of
from ironsketch.threats.search.text_moves import NO_EDIT, Rankings, TextMoves, padded
from ironsketch.threats.solver import Solver
from ironsketch.threats.text.words import Words

_SHORTLIST = 128  # words to add, for each class, beyond the budget
_HOSTS = 8


class WordMoves(TextMoves):
    restarts = 0

    def __init__(self, solver: Solver[Any, Words], names: Names) -> None:
        self.add, self.remove = solver.threat.add, solver.threat.remove
        super().__init__(solver, self.add + self.remove)

    def learn_edits(self, oracle: Oracle, hosts: np.ndarray, allowed: int) -> None:
        """Rank each row's words, and try the best words to add again in real texts, where they may weigh otherwise."""
        classes = np.unique(self.codes[hosts]).tolist()
        self.additions: dict[int, tuple[np.ndarray, np.ndarray]] = {}  # by class: words, and their effects
        additions: list[list[int]] = [[] for _ in oracle.score.labels.spellings]
        removals: list[list[int]] = [[] for _ in self.codes]
        for code in classes:
            worth, own = self.worth(code), hosts[self.codes[hosts] == code]
            words = np.argsort(worth, kind="stable")[: (self.add + _SHORTLIST) * (self.add > 0)]
            tried = own[: min(_HOSTS, max(allowed, 0) // len(classes) // (len(words) + 1))]
            effects = self._in_rows(oracle, tried, words) if len(tried) and len(words) else self.effects[words]
            self.additions[code] = words, effects
            additions[code] = words[np.argsort(margins_of(effects, code), kind="stable")].tolist()
            for row in own.tolist() if self.remove else ():
                removals[row] = sorted(self.counted(row), key=lambda word: -worth[word])
        self.rankings = Rankings(additions), Rankings(removals)

    def _in_rows(self, oracle: Oracle, hosts: np.ndarray, words: np.ndarray) -> np.ndarray:
        """By word and class, the mean effect of adding it to the hosts that lack it."""
        moves = self.start[np.repeat(hosts, len(words) + 1)]
        moves[:, 0] = np.tile(np.r_[NO_EDIT, words], len(hosts))
        scores = oracle.scores(self.written(np.repeat(hosts, len(words) + 1), moves))
        scores = scores.reshape(len(hosts), len(words) + 1, -1)
        lacks = np.array([~np.isin(words, list(self.counted(host))) for host in hosts.tolist()])[:, :, None]
        counted = lacks | ~lacks.any(axis=0)
        return ((scores[:, 1:] - scores[:, :1]) * counted).sum(axis=0) / counted.sum(axis=0)

    def guesses(self, rows: np.ndarray, rivals: np.ndarray) -> Iterator[np.ndarray]:
        """For a model that sees whether a word is there, for one that counts words, and for one in between."""
        found, harmful = [], {}
        for row, code, rival in zip(rows.tolist(), self.codes[rows].tolist(), rivals.tolist(), strict=True):
            if (code, rival) not in harmful:
                words, effects = self.additions[code]
                gains = effects[:, rival] - effects[:, code]
                harmful[code, rival] = words[np.argsort(-gains, kind="stable")[: np.sum(gains > 0)]].tolist()
            counts, best = self.counted(row), harmful[code, rival]
            new = padded([word for word in best[: self.add + len(counts)] if word not in counts], self.add)
            losses = {word: self.effects[word, code] - self.effects[word, rival] for word in counts if self.remove}
            helpful = [word for word, loss in losses.items() if loss > 0]
            once = padded(sorted(helpful, key=lambda word: -losses[word]), self.remove)
            often = padded(sorted(helpful, key=lambda word: -losses[word] * counts[word]), self.remove)
            found.append([new + once, padded(best[:1] * self.add, self.add) + often, new + often])
        yield from np.array(found, float).transpose(1, 0, 2)[: 2 + bool(self.add and self.remove)]

    def draw(self, rows: np.ndarray, slots: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        additions, removals = self.rankings
        return np.where(slots < self.add, additions.draw(self.codes[rows], rng), removals.draw(rows, rng)).astype(float)

    def edited(self, row: int, edits: list[int]) -> list[str]:
        split, doomed = self.split, set(edits[self.add :])
        texts = list(split.texts[row])
        if doomed:
            for word, start, end in reversed([span for span in split.spans[row] if span.word in doomed]):
                text = texts[split.columns[word]]
                texts[split.columns[word]] = text[:start] + text[end:]
        for word in edits[: self.add]:
            if word != NO_EDIT:
                texts[split.columns[word]] += " " + split.words[word]
        return texts
