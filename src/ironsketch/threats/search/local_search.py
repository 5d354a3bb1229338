"""Good guesses, then a random local search. All rows advance together, so the model is called on large batches."""

from __future__ import annotations

import numpy as np

from ironsketch.features.inputs import Inputs
from ironsketch.threats.search.moves import Moves, Oracle, margins_of

_BATCH_SIZE = 2**22  # numbers or characters in one call of the model
_FEWEST_TRIALS, _MOST_TRIALS = 16, 48  # for a row in one round
_CHECKS = 2  # further queries in a round: its helpful changes together, and the real prediction


class LocalSearch:
    """Lowers each row's margin, until the real predictor gets the row wrong or its queries are spent."""

    def __init__(self, moves: Moves, oracle: Oracle, codes: np.ndarray, rng: np.random.Generator) -> None:
        self.moves, self.oracle, self.codes, self.rng = moves, oracle, codes, rng
        self.best, self.least = moves.start.copy(), np.full(len(codes), np.inf)
        self.is_open = np.zeros(len(codes), bool)

    def run(self, chosen: np.ndarray, max_queries: int) -> Inputs:
        """All the rows, with the chosen ones moved. Queries that serve all rows are charged to each in equal parts."""
        rows = np.flatnonzero(chosen)
        if len(rows) and max_queries > _CHECKS and self.best.shape[1]:
            self.is_open[rows] = True
            scores = self.oracle.scores(self.moves.written(rows, self.best[rows]))
            self.least[rows] = margins_of(scores, self.codes[rows])
            self.moves.learn(self.oracle, rows[np.argsort(self.least[rows])], len(rows) * (max_queries // 2 - 1))
            left = max_queries + self.oracle.queries // -len(rows)
            left -= self._guess(rows, scores, left)
            trials = int(np.clip(2 * self.moves.slot_turns.sum(), _FEWEST_TRIALS, _MOST_TRIALS))
            rows, block = np.flatnonzero(self.is_open), max(_BATCH_SIZE // (trials * self.moves.query_size), 1)
            for first in range(0, len(rows), block):
                self._descend(rows[first : first + block], trials, left)
        return self.moves.written(np.arange(len(chosen)), self.best)

    def _guess(self, rows: np.ndarray, scores: np.ndarray, allowed: int) -> int:
        """Try the guesses for each rival, the nearest first. Returns the queries that a row has spent."""
        scores[np.arange(len(rows)), self.codes[rows]] = -np.inf
        spent = 0
        for rivals in np.argsort(-scores, axis=1, kind="stable")[:, :-1].T:
            aimed = rows[self.is_open[rows]]
            for guess in self.moves.guesses(aimed, rivals[self.is_open[rows]]) if len(aimed) else ():
                still = self.is_open[aimed]
                if spent + 2 > max(allowed // 2, 2) or not still.any():
                    return spent
                self._keep(aimed[still], guess[still], self._margins(aimed[still], guess[still]))
                spent += 2
        return spent

    def _descend(self, rows: np.ndarray, trials: int, allowed: int) -> None:
        turns = self.rng.permutation(np.repeat(np.arange(self.best.shape[1]), self.moves.slot_turns))
        patience, turn = 1 + 2 * len(turns) // trials, 0
        current, margins = self.best[rows], self.least[rows]
        stuck, restarts = np.zeros((2, len(rows)), int)
        while len(rows) and (trials := min(trials, allowed - _CHECKS)) > 0:
            slots = turns[(turn + np.arange(trials - trials // 3)) % len(turns)]
            moved, lower = self._round(rows, current, margins, slots, trials)
            allowed, turn = allowed - trials - _CHECKS, turn + len(slots)
            stuck = np.where(lower < margins, 0, stuck + 1)
            # An equal margin is taken too, since the scores of trees are flat nearly everywhere.
            current, margins = np.where((lower <= margins)[:, None], moved, current), np.minimum(lower, margins)
            self._keep(rows, current, margins)
            if (again := stuck > patience).any():
                restarts += again
                current[again], margins[again] = self._fresh(rows[again], restarts[again]), np.inf
            go_on = self.is_open[rows] & (restarts <= self.moves.restarts)
            rows, current, margins, stuck, restarts = (
                each[go_on] for each in (rows, current, margins, stuck, restarts)
            )

    def _round(
        self, rows: np.ndarray, current: np.ndarray, margins: np.ndarray, slots: np.ndarray, trials: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each row's best trial and its margin. The first trials change one of `slots` each, and the others several."""
        count, width = current.shape
        changed = np.zeros((count, trials, width), bool)
        changed[:, np.arange(len(slots)), slots] = True
        rates = (min(2 / width, 0.5) ** self.rng.random((count, trials - len(slots), 1))).astype(np.float32)
        changed[:, len(slots) :] = self.rng.random((*rates.shape[:2], width), np.float32) < rates
        owners = np.repeat(rows, trials)
        tried = self._redrawn(owners, np.repeat(current, trials, axis=0), changed.reshape(-1, width))
        found, tried = self._margins(owners, tried).reshape(count, trials), tried.reshape(count, trials, width)

        joined, gains = current.copy(), np.zeros(current.shape)
        before = np.where(np.isinf(margins), np.median(found, axis=1), margins)
        for trial, slot in enumerate(slots.tolist()):
            helps = before - found[:, trial] > gains[:, slot]
            joined[helps, slot], gains[helps, slot] = tried[helps, trial, slot], (before - found[:, trial])[helps]
        joined = self.moves.within_budget(rows, joined, gains)
        together, best = self._margins(rows, joined), (np.arange(count), found.argmin(axis=1))
        return np.where((together < found[best])[:, None], joined, tried[best]), np.minimum(together, found[best])

    def _fresh(self, rows: np.ndarray, restarts: np.ndarray) -> np.ndarray:
        """Where to begin again: in turn, the untouched row and a random move."""
        start = self.moves.start[rows]
        return self._redrawn(rows, start, np.broadcast_to((restarts % 2 == 0)[:, None], start.shape))

    def _redrawn(self, rows: np.ndarray, moves: np.ndarray, changed: np.ndarray) -> np.ndarray:
        at, slots = np.nonzero(changed)
        drawn = self.moves.draw(rows[at], slots, self.rng)
        same = np.flatnonzero(drawn == moves[at, slots])  # which would waste a query
        drawn[same] = self.moves.draw(rows[at[same]], slots[same], self.rng)
        moves[at, slots] = drawn
        return self.moves.within_budget(rows, moves, changed + self.rng.random(moves.shape, np.float32))

    def _margins(self, rows: np.ndarray, moves: np.ndarray) -> np.ndarray:
        return margins_of(self.oracle.scores(self.moves.written(rows, moves)), self.codes[rows])

    def _keep(self, rows: np.ndarray, moves: np.ndarray, margins: np.ndarray) -> None:
        """Only `predict` says whether a row has flipped: a model's threshold need not be a margin of 0."""
        better = margins < self.least[rows]
        if len(rows := rows[better]):
            self.best[rows], self.least[rows] = moves[better], margins[better]
            self.is_open[rows] = self.oracle.predict(self.moves.written(rows, moves[better])) == self.codes[rows]
