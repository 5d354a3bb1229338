"""Word edits applied to a batch of texts."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np

from ironsketch.features.edits import with_strings
from ironsketch.features.inputs import Inputs
from ironsketch.features.matrices import indptr_of, rows_per_block, take_sparse
from ironsketch.features.spans import Word, without_words
from ironsketch.jit import kernel
from ironsketch.model.linear import LinearScore
from ironsketch.readers.rows import Rows, SparseRows
from ironsketch.threads import map_blocks
from ironsketch.threats.moves import Items, build_heap, empty_items, pop_largest
from ironsketch.threats.solver import ClassPair, LinearSolver, Plan
from ironsketch.threats.text.candidates import MOST_TRIES, TOLERANCE, Addition, candidates_for
from ironsketch.threats.text.words import Words


class WordSolver(LinearSolver[Words]):
    def __init__(self, score: LinearScore, threat: Words, inputs: Inputs, rows: Rows, codes: np.ndarray) -> None:
        super().__init__(score, threat, inputs, rows, codes)
        features, column = score.features, threat.text_column(score.features)
        self.text = features.text(column)
        self.add, self.remove, self.column = threat.add, threat.remove, column
        self.cells = features.table(inputs)[column]
        self.words = rows if len(features.types) == 1 and isinstance(rows, SparseRows) else self.text.rows(self.cells)
        self._unsettled = self.text.unsettled_rows(self.cells)
        self._demands: list[tuple[ClassPair, int, int]] = []

    @property
    def exact(self) -> bool:
        if len(self._unsettled):
            return False
        # Where two words of a text share a weight, the bound takes both out for the price of one.
        if self.remove and self.text.merges_words(self.cells, self.score.weights.own_ids):
            return False
        for pair, listed, repeated in self._demands:
            candidates = candidates_for(pair, self.features, self.column)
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
        return np.where(np.isin(plan.rows, self._unsettled), np.minimum(radii, 1), radii)  # one edit may flip these

    def attacked(self, plans: Sequence[Plan]) -> Inputs:
        texts, edited = self.cells.to_pylist(), {}
        for plan in plans:
            # Made-up words work through collisions, which only an attacker who holds the model can find.
            search = plan.pair.score is self.score
            listed, repeated = self._solve(plan, np.full(len(plan.rows), np.inf))[1:] if search else (0, 0)
            candidates = candidates_for(plan.pair, self.features, self.column)
            words = take_sparse(self.words, plan.rows)
            weights = plan.pair.weights(words.ids)
            if repeated:  # a text may hold some of the worst words already
                is_worst = np.abs(weights + candidates.tail) <= TOLERANCE * candidates.tail
                repeated += int(np.diff(indptr_of(is_worst)[words.indptr]).max())
            additions = candidates.additions(plan.pair, listed, repeated, search=search)
            ids, losses = words.ids.tolist(), (weights * words.values).tolist()
            chosen = [texts[row] or "" for row in plan.rows.tolist()]
            splits = self.text.split(chosen) if self.remove else ((text, []) for text in chosen)
            spans = itertools.starmap(slice, itertools.pairwise(words.indptr.tolist()))
            for row, span, (text, found) in zip(plan.rows.tolist(), spans, splits, strict=True):
                shortened = self._without(text, found, ids[span], losses[span]) if found else text
                edited[row] = " ".join([shortened, *self._added(additions, set(ids[span]))])
        return with_strings(self.features, self.inputs, {self.column: edited})

    def _added(self, additions: list[Addition], present: set[int]) -> list[str]:
        if self.features.word_counts:
            return [addition.word for addition in additions[:1]] * self.add
        return list(itertools.islice((word for _, word, key in additions if key not in present), self.add))

    def _without(self, text: str, words: list[Word], ids: list[int], losses: list[float]) -> str:
        sharing: dict[int, set[int | str]] = {}
        for word in words:
            sharing.setdefault(word.id, set()).add(word.identity)
        doomed: set[int | str] = set()
        for loss, key in sorted(zip(losses, ids, strict=True), reverse=True):
            if loss <= 0 or len(doomed) == self.remove:
                break
            if len(doomed) + len(sharing[key]) <= self.remove:
                doomed |= sharing[key]
        return without_words(text, words, doomed)

    def _solve(self, plan: Plan, margins: np.ndarray) -> tuple[np.ndarray, int, int]:
        """The radii, and the most of the listed and of the tail's words that a row needs within the budget."""
        candidates, radii = candidates_for(plan.pair, self.features, self.column), np.empty(len(margins))
        add = self.add or int(not self.remove)
        needs_words = bool(self.remove or len(candidates.gains))

        def solve(block: slice) -> tuple[int, int]:
            words = take_sparse(self.words, plan.rows[block] if needs_words else plan.rows[:0])
            if not needs_words:  # every row can add the same words, whatever it holds
                words = words._replace(indptr=np.zeros(len(margins[block]) + 1, np.int64))
            longest = int(np.diff(words.indptr).max(initial=0))
            weights, scratch = plan.pair.weights(words.ids), (empty_items(longest), empty_items(longest))
            return _fill_radii(
                words,
                weights,
                candidates.gains,
                candidates.tail,
                add,
                self.remove,
                margins[block],
                *scratch,
                radii[block],
            )

        demands = map_blocks(solve, len(margins), rows_per_block(self.words, 2**17) if needs_words else len(margins))
        listed, repeated = np.max(demands, axis=0).tolist() if self.add else (0, 0)
        return radii, listed, repeated


@kernel()
def _fill_radii(
    words: SparseRows,
    weights: np.ndarray,
    gains: np.ndarray,
    tail: float,
    add: int,
    remove: int,
    margins: np.ndarray,
    removable: Items,
    present: Items,
    radii: np.ndarray,
) -> tuple[int, int]:
    budget, most_listed, most_repeated = max(add, remove), 0, 0
    for row in range(len(margins)):
        first, count = words.indptr[row], words.indptr[row + 1] - words.indptr[row]
        for at in range(count):
            weight = weights[first + at]
            removable.keys[at] = weight * words.values[first + at]
            present.keys[at] = -weight if -weight > tail else 0.0
        removals = build_heap(removable.keys, count if remove else 0, removable.heap, 0.0)
        presents = build_heap(present.keys, count if len(gains) else 0, present.heap, 0.0)
        margin, added, removed, listed, repeated, radius = margins[row], 0, 0, 0, 0, np.inf
        # Take the edits in the order in which a growing budget allows them.
        while margin > 0:
            # A word that the text has already adds nothing. Such words are in the list, and known by their gain.
            while presents and listed < len(gains) and present.keys[present.heap[0]] >= gains[listed]:
                pop_largest(present.keys, present.heap, presents)
                presents, listed = presents - 1, listed + 1
            can_add = add > 0 and (listed < len(gains) or tail > 0)
            add_at = np.ceil((added + 1) * budget / add) if can_add else np.inf
            remove_at = np.ceil((removed + 1) * budget / remove) if removals else np.inf
            radius = min(add_at, remove_at)
            if radius == np.inf or (radius > budget and margin == np.inf):
                break
            if remove_at < add_at:
                margin -= removable.keys[pop_largest(removable.keys, removable.heap, removals)]
                removals, removed = removals - 1, removed + 1
                continue
            if listed < len(gains):
                margin, listed = margin - gains[listed], listed + 1
            elif added >= add and not removals:  # only the tail is left, however long
                radius, margin = np.ceil((added + np.ceil(margin / tail)) * budget / add), 0.0
            else:
                margin, repeated = margin - tail, repeated + 1
            added += 1
            if added <= add:
                most_listed, most_repeated = max(most_listed, listed), max(most_repeated, repeated)
        radii[row] = radius
    return most_listed, most_repeated
