"""Word edits applied to a batch of texts."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from ironsketch.features.edits import with_strings
from ironsketch.features.inputs import Inputs
from ironsketch.features.matrices import indptr_of, rows_per_block, side_by_side, take_sparse
from ironsketch.features.pairs import word_hashes
from ironsketch.features.readings import string_buffers
from ironsketch.features.spans import Word, without_words
from ironsketch.model.linear import LinearScore
from ironsketch.readers.rows import SparseRows
from ironsketch.threads import map_blocks
from ironsketch.threats.encoded import Encoded
from ironsketch.threats.solver import ClassPair, Contest, LinearSolver, Nearest, Plan
from ironsketch.threats.text.candidates import MOST_TRIES, TOLERANCE, Addition, candidates_for
from ironsketch.threats.text.pair_attack import edited_rows
from ironsketch.threats.text.pair_losses import Occurrences
from ironsketch.threats.text.rivals import WordFloors
from ironsketch.threats.text.word_radii import amounts_of, fill_radii
from ironsketch.threats.text.words import Words, made_by_a_word

_Held = list[tuple[float, int]]  # a text's words: the margin that each holds, and its id


class WordSolver(LinearSolver[Words]):
    def __init__(self, score: LinearScore, threat: Words, encoded: Encoded, codes: np.ndarray) -> None:
        super().__init__(score, threat, encoded, codes)
        features, rows, table = score.features, self.rows, score.features.table(self.inputs)
        self.add, self.remove, self.columns = threat.add, threat.remove, tuple(threat.free_columns(features))
        self.table, self.texts = table, {column: features.text(column) for column in self.columns}
        self.words = {
            column: rows if len(features.types) == 1 and isinstance(rows, SparseRows) else text.rows(table[column])
            for column, text in self.texts.items()
        }
        self._all_words = side_by_side(list(self.words.values()))
        self._hashes = {
            column: word_hashes(*string_buffers(table[column]), text.space)
            for column, text in self.texts.items()
            if features.word_pairs
        }
        self._most_removed = 2 * self.remove  # that the bound for pairs allows for: enough for an audit's curve
        self._unsettled = np.concatenate([text.unsettled_rows(table[column]) for column, text in self.texts.items()])
        self._demands: list[tuple[ClassPair, int, int]] = []
        self._floors: dict[LinearScore, WordFloors] = {}

    @property
    def exact(self) -> bool:
        if len(self._unsettled) or self.features.word_pairs:
            return False
        # Where two words of a text share a weight, the bound takes both out for the price of one.
        merged = (text.merges_words(self.table[name], self.score.weights.own_ids) for name, text in self.texts.items())
        if self.remove and any(merged):
            return False
        for pair, listed, repeated in self._demands:
            candidates = candidates_for(pair, self.features, self.columns)
            if candidates.attains(pair, listed, repeated):  # with many classes, listing each pair's words is slow
                continue
            candidates.additions(
                pair, listed, repeated, search=candidates.expected_tries(listed, repeated) <= MOST_TRIES
            )
            if not candidates.attains(pair, listed, repeated):
                return False
        return True

    def pair_radii(self, plan: Plan, margins: np.ndarray) -> np.ndarray:
        radii, listed, repeated = self._solve(plan, margins)
        self._demands.append((plan.pair, listed, repeated))
        if self.features.word_pairs and self.remove:  # the first budget with more removals than were allowed for
            radii = np.minimum(radii, np.ceil((self._most_removed + 1) * self.threat.budget / self.remove))
        return np.where(np.isin(plan.rows, self._unsettled), np.minimum(radii, 1), radii)  # one edit may flip these

    def nearest(self, contest: Contest) -> Nearest:
        """Try the rival with the lowest floor first, and then only those whose floors leave them a chance."""
        if len(contest.rivals) == 1 or (self.features.word_pairs and self.remove):
            return super().nearest(contest)
        if contest.score not in self._floors:
            self._floors[contest.score] = WordFloors(contest.score, self.threat, self.columns)
        floors = self._floors[contest.score].under(contest, self._all_words)
        floors[np.isin(contest.rows, self._unsettled)] = 1
        found, rows, places = Nearest.unknown(contest), np.arange(len(floors)), np.arange(len(contest.rivals))
        likeliest = np.where(floors == floors.min(axis=1, keepdims=True), contest.margins, np.inf).argmin(axis=1)
        for place in np.unique(likeliest).tolist():
            self.try_rival(found, np.flatnonzero(likeliest == place), place)
        is_open = found.would_lose(rows[:, None], places, floors) & (places != likeliest[:, None])
        for place in np.flatnonzero(is_open.any(axis=0)).tolist():
            if len(at := np.flatnonzero(is_open[:, place] & found.would_lose(rows, place, floors[:, place]))):
                self.try_rival(found, at, place)
        return found

    def attacked(self, plans: Sequence[Plan]) -> Inputs:
        texts = {column: self.table[column].to_pylist() for column in self.columns}
        edited: dict[str, dict[int, str]] = {column: {} for column in self.columns}
        for plan in plans:
            rows, additions = plan.rows.tolist(), self._additions(plan)
            cells = {column: [texts[column][row] or "" for row in rows] for column in self.columns}
            if self.features.word_pairs:
                changed = edited_rows(cells, plan.pair, additions, self.add, self.remove)
            else:
                changed = self._edited_rows(cells, plan, additions)
            for column in self.columns:
                edits = zip(rows, cells[column], changed[column], strict=True)
                edited[column] |= {row: new for row, old, new in edits if new != old}
        return with_strings(self.features, self.inputs, edited)

    def _additions(self, plan: Plan) -> list[Addition]:
        # Made-up words work through collisions, which only an attacker who holds the model can find.
        search = plan.pair.score is self.score and self.add > 0
        listed, repeated = self._solve(plan, np.full(len(plan.rows), np.inf))[1:] if search else (0, 0)
        candidates = candidates_for(plan.pair, self.features, self.columns)
        if repeated:  # a text may hold some of the worst words already
            words = take_sparse(self._all_words, plan.rows)
            is_worst = np.abs(plan.pair.weights(words.ids) + candidates.tail) <= TOLERANCE * candidates.tail
            repeated += int(np.diff(indptr_of(is_worst)[words.indptr]).max())
        return candidates.additions(plan.pair, listed, repeated, search=search)

    def _edited_rows(self, cells: dict[str, list[str]], plan: Plan, additions: list[Addition]) -> dict[str, list[str]]:
        """Without pairs a word's place does not matter, so added words go at the end."""
        edited: dict[str, list[str]] = {column: [] for column in cells}
        splits = {
            column: self.texts[column].split(texts) if self.remove else ((text, []) for text in texts)
            for column, texts in cells.items()
        }
        for row in zip(*(self._held(column, plan) for column in cells), strict=True):
            held, split = dict(zip(cells, row, strict=True)), {column: next(splits[column]) for column in cells}
            doomed, added = self._doomed(split, held), self._added(additions, held)
            for column, (text, words) in split.items():
                appended = (addition.word for addition in added if addition.column == column)
                edited[column].append(" ".join([without_words(text, words, doomed[column]), *appended]))
        return edited

    def _held(self, column: str, plan: Plan) -> Iterator[_Held]:
        words = take_sparse(self.words[column], plan.rows)
        losses, ids = (plan.pair.weights(words.ids) * words.values).tolist(), words.ids.tolist()
        for start, stop in itertools.pairwise(words.indptr.tolist()):
            yield list(zip(losses[start:stop], ids[start:stop], strict=True))

    def _added(self, additions: list[Addition], held: dict[str, _Held]) -> list[Addition]:
        if self.features.word_counts:
            return additions[:1] * self.add
        present = {column: {key for _, key in words} for column, words in held.items()}
        return list(itertools.islice((one for one in additions if one.id not in present[one.column]), self.add))

    def _doomed(self, split: dict[str, tuple[str, list[Word]]], held: dict[str, _Held]) -> dict[str, set[int | str]]:
        """The words to cut from each column of a row."""
        doomed: dict[str, set[int | str]] = {column: set() for column in split}
        if not (left := self.remove):
            return doomed
        sharing: dict[tuple[str, int], set[int | str]] = {}
        for column, (_, words) in split.items():
            for word in words:
                sharing.setdefault((column, word.id), set()).add(word.identity)
        for loss, key, column in sorted(((*word, name) for name in held for word in held[name]), reverse=True):
            if loss <= 0 or not left:
                break
            if len(identities := sharing.get((column, key), set())) <= left:
                doomed[column] |= identities
                left -= len(identities)
        return doomed

    def _solve(self, plan: Plan, margins: np.ndarray) -> tuple[np.ndarray, int, int]:
        """The radii, and the most of the listed and of the tail's words that a row needs within the budget."""
        candidates, radii = candidates_for(plan.pair, self.features, self.columns), np.empty(len(margins))
        add, made = self.add or int(not self.remove), made_by_a_word(self.features)
        needs_words = bool(self.remove or len(candidates.gains) or self._hashes)

        def solve(block: slice) -> tuple[int, int]:
            rows = plan.rows[block]
            nothing = SparseRows(np.zeros(len(rows) + 1, np.int64), np.zeros(0, np.uint64), np.zeros(0))
            words = take_sparse(self._all_words, rows) if needs_words else nothing
            weights, removals, breaks = plan.pair.weights(words.ids), nothing, nothing
            if self._hashes:
                found = [
                    Occurrences(take_sparse(hashes, rows), self.texts[column], plan.pair)
                    for column, hashes in self._hashes.items()
                ]
                breaks = side_by_side([each.breaks() for each in found])
                if self.remove:
                    removals = side_by_side([each.removals(self._most_removed) for each in found])
            elif self.remove:
                removals = words._replace(values=weights * words.values)
            present = words._replace(values=-weights) if len(candidates.gains) else nothing
            amounts = amounts_of(removals), amounts_of(breaks), amounts_of(present)
            gains, tail = candidates.gains, candidates.tail
            return fill_radii(*amounts, gains, tail, made, add, self.remove, margins[block], radii[block])

        block_rows = rows_per_block(self._all_words, 2**17) if needs_words else len(margins)
        demands = map_blocks(solve, len(margins), block_rows)
        listed, repeated = np.max(demands, axis=0).tolist() if self.add else (0, 0)
        return radii, listed, repeated
