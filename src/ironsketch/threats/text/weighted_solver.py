"""Word edits applied to texts that are weighted and normalised, as by tf-idf."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple, cast

import numpy as np

from ironsketch.features.edits import with_strings
from ironsketch.features.inputs import Inputs
from ironsketch.features.matrices import row_lengths, take_sparse
from ironsketch.features.spans import without_words
from ironsketch.features.weighted_text import WeightedText
from ironsketch.model.linear import LinearScore
from ironsketch.readers.rows import SparseRows
from ironsketch.threads import map_blocks
from ironsketch.threats.encoded import Encoded
from ironsketch.threats.solver import ClassPair, LinearSolver, Plan
from ironsketch.threats.text.knapsack import empty_terms
from ironsketch.threats.text.price_search import Space, Texts, Work, fill_edits, fill_radii
from ironsketch.threats.text.shortlist import Pool, Shortlists, pool_of, shortlists
from ironsketch.threats.text.word_solver import WordSolver
from ironsketch.threats.text.words import Words

HORIZON = 256  # radii are searched this far, or to twice the budget
_ATTEMPTS = 6  # to lower a margin further
_BLOCK_ROWS = 256
_BLOCK_EDITS = 2**16


class Edits(NamedTuple):
    added: list[tuple[int, int, int]]  # feature, sign, and how many words
    removed: set[int]  # features
    margin: float  # what they leave, if no n-gram changes


class WeightedWordSolver(LinearSolver[Words]):
    """The bound covers every feature and every place in the text. The attack appends words and cuts them out."""

    def __init__(self, score: LinearScore, threat: Words, encoded: Encoded, codes: np.ndarray) -> None:
        super().__init__(score, threat, encoded, codes)
        self.column = threat.text_column(self.features)
        self.text = cast(WeightedText, self.features.text(self.column))
        self.cells = self.features.table(self.inputs)[self.column]
        self.terms, self.words = self.text.term_counts(self.cells), self.text.rows(self.cells)
        self.horizon = max(HORIZON, 2 * threat.budget)
        self._has_ngrams = self.text.ngram_range[1] > 1
        self._unsettled = self.text.unsettled_rows(self.cells)
        self._pools: dict[tuple[LinearScore, bool], tuple[Pool, np.ndarray]] = {}
        self._nearest = np.zeros(len(codes), [("radius", float), ("margin", float), ("rival", int)])
        self._nearest["radius"] = self._nearest["margin"] = np.inf

    @property
    def exact(self) -> bool:
        if self._has_ngrams or len(self._unsettled):
            return False
        unproved = np.flatnonzero(self._nearest["radius"] <= self.threat.budget)
        pairs = np.column_stack([self.codes[unproved], self._nearest["rival"][unproved]])
        edits = []
        for own, rival in np.unique(pairs, axis=0).tolist():
            rows = unproved[(pairs == (own, rival)).all(axis=1)]
            edits += self._edits(Plan(rows, ClassPair(self.score, own, rival)), attempts=1)
        words = self._words_for(edits)
        return all(one.margin <= 0 and all(add[:2] in words for add in one.added) for one in edits)

    def pair_radii(self, plan: Plan, margins: np.ndarray) -> np.ndarray:
        add, remove = self.threat.add or int(not self.threat.remove), self.threat.remove
        lists, radii = self._shortlists(plan.pair, real=False), np.empty(len(margins))
        margins = margins - self._rounding(plan)

        def solve(block: slice) -> None:
            texts = self._texts(plan.pair, plan.rows[block], margins[block])
            fill_radii(self._bound, lists, texts, add, remove, self.horizon, self._work(lists, 0), radii[block])

        map_blocks(solve, len(radii), _BLOCK_ROWS)
        if not add and not self._has_ngrams:  # nothing is left to remove
            radii[(radii > self.horizon) & (row_lengths(self.words)[plan.rows] <= self.horizon)] = np.inf
        radii = np.where(np.isin(plan.rows, self._unsettled), 1, radii)  # one edit may flip these
        if plan.pair.score is self.score:  # note the rival that `plans` will choose
            old = self._nearest[plan.rows]
            nearer = (radii < old["radius"]) | ((radii == old["radius"]) & (margins < old["margin"]))
            for name, values in (("radius", radii[nearer]), ("margin", margins[nearer]), ("rival", plan.pair.rival)):
                self._nearest[name][plan.rows[nearer]] = values
        return radii

    def attacked(self, plans: Sequence[Plan]) -> Inputs:
        rows, edits = [row for plan in plans for row in plan.rows.tolist()], [e for p in plans for e in self._edits(p)]
        texts, words, edited = self.cells.to_pylist(), self._words_for(edits), {}
        for row, (added, removed, _) in zip(rows, edits, strict=True):
            text = texts[row] or ""
            if removed:
                text, found = next(self.text.split([text]))
                doomed = {word.identity for word in found if word.id - self.text.first in removed}
                text = without_words(text, found, doomed)
            copies = ([words[feature, sign]] * count for feature, sign, count in added if (feature, sign) in words)
            edited[row] = " ".join([text, *map(" ".join, copies)])
        return with_strings(self.features, self.inputs, {self.column: edited})

    def _words_for(self, edits: list[Edits]) -> dict[tuple[int, int], str]:
        return self.text.words_for({add[:2] for one in edits for add in one.added})

    def _edits(self, plan: Plan, attempts: int = _ATTEMPTS) -> list[Edits]:
        add, remove, pair = self.threat.add, self.threat.remove, plan.pair
        lists, scores = self._shortlists(pair, real=True), self.scores if pair.score is self.score else None
        margins = pair.margin((pair.score.values(self.rows) if scores is None else scores)[plan.rows])
        width = min(add + remove, len(lists.features) + 2 * self._longest)

        def solve(block: slice) -> list[Edits]:
            texts = self._texts(pair, plan.rows[block], margins[block])
            features, changes = np.empty((2, len(texts.rows), width), np.int64)
            left, work = np.empty(len(texts.rows)), self._work(lists, width)
            fill_edits(self._real, lists, texts, add, remove, attempts, work, features, changes, left)
            return list(map(_listed_edits, features.tolist(), changes.tolist(), left.tolist()))

        blocks = map_blocks(solve, len(plan.rows), min(_BLOCK_ROWS, _BLOCK_EDITS // max(width, 1)))
        return [edits for block in blocks for edits in block]

    @cached_property
    def _bound(self) -> Space:
        """N-grams are bounded as if an edit could make any of them, and break any."""
        text, (shortest, longest) = self.text, self.text.ngram_range
        lengths = range(shortest if text.hashed else max(shortest, 2), longest + 1) if self._has_ngrams else ()
        groups, least = text.takes_ngrams.astype(np.uint8), float(text.idf.min())
        return Space(text.weighting, text.idf, least, groups, sum(lengths), sum(lengths) - len(lengths))

    @cached_property
    def _real(self) -> Space:
        """Only edits of single words, which the attack can make."""
        return self._bound._replace(groups=(~self.text.can_be_typed).astype(np.uint8), made=0, broken=0)

    @cached_property
    def _repeats(self) -> np.ndarray:
        is_needed = self._has_ngrams and self.threat.remove
        return self.text.most_repeats(self.cells) if is_needed else np.zeros(len(self.cells), np.int64)

    @cached_property
    def _longest(self) -> int:
        return int(row_lengths(self.words).max(initial=0))

    def _most_added(self, budget: int) -> int:
        """The most terms that an attacker of that budget can add to a text."""
        return budget * (1 + self._bound.made + self._bound.broken * int(self._repeats.max(initial=0)))

    def _shortlists(self, pair: ClassPair, *, real: bool) -> Shortlists:
        depth = self._longest + self._most_added(self.threat.budget if real else self.horizon)
        if (pair.score, real) not in self._pools:
            idf, groups = self.text.idf, (self._real if real else self._bound).groups
            weights = pair.score.weights.weights(np.arange(len(idf), dtype=np.uint64) + np.uint64(self.text.first))
            is_kept = np.asarray(weights.any(axis=0))
            for group in (0, 1):  # most of a hasher's features weigh nothing, and differ only in their idf
                idle = np.flatnonzero(~is_kept & (groups == group))
                idle = idle[np.argsort(idf[idle], kind="stable")]
                is_kept[idle[:depth]] = is_kept[idle[::-1][:depth]] = True
            self._pools[pair.score, real] = pool_of(np.flatnonzero(is_kept), idf, groups), weights[:, is_kept]
        pool, weights = self._pools[pair.score, real]
        return shortlists(pool, pair.margin(weights.T), depth, signed=self.text.weighting.signed)

    def _texts(self, pair: ClassPair, rows: np.ndarray, margins: np.ndarray) -> Texts:
        words: SparseRows = take_sparse(self.words, rows)
        weights = np.ascontiguousarray(pair.weights(words.ids))
        parts = np.bincount(np.repeat(np.arange(len(rows)), row_lengths(words)), weights * words.values, len(rows))
        return Texts(self.terms, rows.astype(np.int64), weights, self._repeats[rows], margins - parts)

    def _work(self, lists: Shortlists, edits: int) -> Work:
        terms, is_present = empty_terms(self._longest + len(lists.features)), np.zeros(len(self.text.idf), bool)
        return Work(terms, is_present, np.empty(1), *np.empty((2, edits), np.int64))

    def _rounding(self, plan: Plan) -> np.ndarray | float:
        """What the predictor's rounding may cost an attacked text, beyond what it may cost the text as it is."""
        if plan.pair.score is not self.score:
            return 0.0
        sizes, share = self._term_sizes
        lengths = row_lengths(self.words)[plan.rows] + self._most_added(self.horizon)
        # The sum of the values is 1 under l1, and at most the root of their number under l2.
        values = (self._most_counted(), 1.0, np.sqrt(lengths))[self.text.weighting.norm]
        return share * values * (sizes @ np.abs(plan.pair.mixture))

    def _most_counted(self) -> float:
        """A bound on the sum of a text's values when they are not normalised."""
        occurrences = np.r_[0, np.cumsum(2 * self.terms.highest - self.terms.counts)][self.terms.indptr]
        return float(self.text.idf.max() * (np.diff(occurrences).max() + self._most_added(self.horizon)))

    @cached_property
    def _term_sizes(self) -> tuple[np.ndarray, float]:
        """By output, the largest size of a term of value 1; and the share of the sizes that rounding may lose."""
        ids = np.arange(len(self.text.idf), dtype=np.uint64) + np.uint64(self.text.first)
        share = self.score.rounding(self.rows)[1] * max(1, self._most_added(self.horizon) / 1024)
        return self.score.weight_sizes(ids).max(axis=1), share


def word_solver(score: LinearScore, threat: Words, encoded: Encoded, codes: np.ndarray) -> LinearSolver[Words]:
    """The solver for the way that the attacked column is read."""
    is_weighted = any(
        isinstance(score.features.text(name), WeightedText) for name in threat.free_columns(score.features)
    )
    return (WeightedWordSolver if is_weighted else WordSolver)(score, threat, encoded, codes)


def _listed_edits(features: list[int], changes: list[int], margin: float) -> Edits:
    made = [(feature, change) for feature, change in zip(features, changes, strict=True) if feature >= 0]
    added = [(feature, 1 if change > 0 else -1, abs(change)) for feature, change in made if change]
    return Edits(added, {feature for feature, change in made if not change}, margin)
