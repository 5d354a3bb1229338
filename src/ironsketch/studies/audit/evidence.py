"""What the worst attack did: the features that it leaned on, and some rows before and after."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ironsketch.auditing.adversaries import Strategy, class_means
from ironsketch.auditing.attacks import replay
from ironsketch.auditing.problem import AuditProblem
from ironsketch.features.featurizer import Featurizer
from ironsketch.features.index import select_features
from ironsketch.features.inputs import Inputs, take_inputs
from ironsketch.features.matrices import row_count, take, to_dense, to_sparse
from ironsketch.readers.rows import DenseRows, Rows, SparseRows
from ironsketch.studies.audit.changes import Change, cell_change, image_change, is_square_image, text_change
from ironsketch.studies.audit.collisions import collisions, lexicon_of
from ironsketch.threats.norms.threat import Norm

_MADE_UP = re.compile("zq[a-z]{6}")  # as `fresh_word` spells them
_EXAMPLES = 6
_LEANED_ON = 12
_BLOCK_CELLS = 2**22
_TRACED = 256  # the most harmful features, among which made-up words are traced to real ones


class Example(NamedTuple):
    row: int  # in the audited data, from 0
    label: str
    predicted: str
    score_before: float  # the true label's score less its best rival's
    score_after: float
    change: Change


class Lean(NamedTuple):
    name: str
    share: float  # of the harm
    made_up: int = 0  # how many made-up strings reach this word's weight
    negated: bool = False  # some get it with the opposite sign


class Evidence(NamedTuple):
    examples: list[Example]
    leaned_on: list[Lean]
    harm_by_pixel: np.ndarray | None
    harm_is_score: bool  # else it is movement


def evidence_of(sample: AuditProblem, positions: np.ndarray, strategy: Strategy) -> Evidence:
    attacked = _Attacked(sample, strategy)
    return Evidence(
        attacked.examples(positions), attacked.leaned_on(), attacked.harm_by_pixel(), attacked.harm_is_score
    )


class _Attacked:
    def __init__(self, problem: AuditProblem, strategy: Strategy) -> None:
        self.problem, self.strategy, features = problem, strategy, problem.score.features
        self.moved, self.predicted = replay(problem, strategy)
        self.moved_rows = features.encode(self.moved)
        self.is_image = is_square_image(features.width) and isinstance(problem.threat, Norm)
        ids = [
            np.arange(rows.values.shape[1]) if isinstance(rows, DenseRows) else rows.ids
            for rows in (problem.rows, self.moved_rows)
        ]
        self.ids = np.union1d(*(part.astype(np.uint64) for part in ids))
        harm = problem.solver.harm(self.moved_rows, self.ids)
        self.harm = self._harm() if harm is None else harm
        self.harm_is_score = harm is not None or problem.score.is_linear

    def leaned_on(self) -> list[Lean]:
        """The features that did most harm."""
        top = np.argsort(-self.harm, kind="stable")[:_TRACED]
        top, features = top[self.harm[top] > 0], self.problem.score.features
        ids, shares = self.ids[top], (self.harm[top] / self.harm.clip(0).sum()).tolist()
        if len(features.texts) > len(features.characters):
            leans = self._as_real_words(features, ids, shares)
        else:
            names = [f"feature {name}" if name.isdecimal() else name for name in self._names(ids)]
            leans = list(map(Lean, names, shares))
        return sorted(leans, key=lambda lean: -lean.share)[:_LEANED_ON]

    def harm_by_pixel(self) -> np.ndarray | None:
        if not self.is_image:
            return None
        harm = np.zeros(self.problem.score.features.width or 0)
        harm[self.ids] = self.harm
        return harm

    def examples(self, positions: np.ndarray) -> list[Example]:
        """Rows that were right and now are wrong, from each class in turn."""
        problem, spellings = self.problem, self.problem.score.labels.spellings
        flipped = np.flatnonzero((self.predicted != problem.codes) & (problem.predicted == problem.codes))
        by_class = flipped[np.argsort(problem.codes[flipped], kind="stable")]
        turn = np.arange(len(by_class)) - np.searchsorted(problem.codes[by_class], problem.codes[by_class])
        shown = by_class[np.argsort(turn, kind="stable")][:_EXAMPLES]
        if not len(shown):
            return []
        # Reading a table takes time in its columns however few its rows, so these are read together.
        sides = [
            (take_inputs(inputs, shown), take(rows, shown))
            for inputs, rows in ((problem.inputs, problem.rows), (self.moved, self.moved_rows))
        ]
        before, after = (self._margins(inputs, problem.codes[shown]) for inputs, _ in sides)
        return [
            Example(
                int(positions[row]), spellings[problem.codes[row]], spellings[self.predicted[row]], old, new, change
            )
            for row, old, new, change in zip(shown.tolist(), before, after, self._changes(sides), strict=True)
        ]

    def _margins(self, inputs: Inputs, codes: np.ndarray) -> list[float]:
        scores = self.problem.score.of_inputs(inputs)
        scores = np.c_[np.zeros(len(scores)), scores] if scores.shape[1] == 1 else scores
        return [float(row[code] - np.delete(row, code).max()) for row, code in zip(scores, codes, strict=True)]

    def _harm(self) -> np.ndarray:
        """For a linear score, the margin lost to each feature; else how far each moved."""
        before, after = (select_features(rows, self.ids) for rows in (self.problem.rows, self.moved_rows))
        if not self.strategy.plans:
            return self._movement(before, after)
        harm = np.zeros(len(self.ids))
        for plan in self.strategy.plans:
            old, new = (class_means(take(rows, plan.rows), 0 * plan.rows, 1, len(harm))[0] for rows in (before, after))
            changed = np.flatnonzero(old != new)
            harm[changed] += plan.pair.weights(self.ids[changed]) * (old - new)[changed] * len(plan.rows)
        return harm

    def _movement(self, before: Rows, after: Rows) -> np.ndarray:
        """How far each feature moved; in a table, whose columns have unlike units, in how many rows it did."""
        problem, moved = self.problem, np.zeros(len(self.ids))
        rows = np.flatnonzero(self.predicted != problem.codes) if problem.no_proof else np.arange(len(problem.codes))
        for block in np.array_split(rows, 1 + len(rows) * len(moved) // _BLOCK_CELLS):
            old, new = (to_dense(take(each, block), len(moved)) for each in (before, after))
            change = np.where(np.isnan(old) != np.isnan(new), 1, np.nan_to_num(np.abs(new - old)))
            if problem.threat.changes_characters:  # what a misspelt word becomes says little
                change *= new < old
            moved += (change > 0 if problem.score.features.types else change).sum(axis=0)
        return moved

    def _as_real_words(self, features: Featurizer, ids: np.ndarray, shares: list[float]) -> list[Lean]:
        """A made-up word's harm goes to the real word whose weight it takes."""
        named, written = self.problem.model.names, lexicon_of(features, self.problem.inputs)
        real = written.words | dict(zip(named.ids.tolist(), named.words, strict=True))
        used = lexicon_of(features, take_inputs(self.moved, np.flatnonzero(self.problem.attacking))).words
        made_up = [key for key in ids.tolist() if _MADE_UP.fullmatch(used.get(key, ""))]
        counts = written.counts + Counter(dict(zip(named.ids.tolist(), named.counts.tolist(), strict=True)))
        unnamed = np.array([key for key in made_up if key not in real], np.uint64)
        hits = collisions(linear.score, unnamed, counts) if (linear := self.problem.solver.as_linear()) else {}
        leans: dict[str, Lean] = {}
        for key, name, share in zip(ids.tolist(), self._names(ids), shares, strict=True):
            word, negated = hits.get(key, (key, False))
            name = real.get(word, "(a word that the model has no name for)" if key in made_up else used.get(key, name))
            old = leans.get(name, Lean(name, 0))
            leans[name] = Lean(name, old.share + share, old.made_up + (key in made_up), old.negated or negated)
        return list(leans.values())

    def _names(self, ids: np.ndarray) -> list[str]:
        return self.problem.linear_solver.score.feature_names(ids)

    def _changes(self, sides: list[tuple[Inputs, Rows]]) -> Iterator[Change]:
        if self.is_image:
            width = self.problem.score.features.width or 0
            return map(image_change, *(np.nan_to_num(to_dense(rows, width)) for _, rows in sides))
        return map(self._change, *(self._cells(*side) for side in sides))

    def _change(self, old: dict[str, Any], new: dict[str, Any]) -> Change:
        features = self.problem.score.features
        pairs = {name: (old.get(name, 0.0), new.get(name, 0.0)) for name in old | new}
        if (column := next((name for name, (was, now) in pairs.items() if was != now), None)) in features.texts:
            text, edited = old[column] or "", new[column] or ""
            # Words are cut from the text as the model sees it, which a vectorizer may have rewritten.
            return text_change(
                text if edited.startswith(text) else next(features.text(column).split([text]))[0], edited
            )
        return cell_change(pairs, [name for name, kind in features.types.items() if kind == "date"])

    def _cells(self, inputs: Inputs, rows: Rows) -> list[dict[str, Any]]:
        features = self.problem.score.features
        if features.types and not isinstance(inputs, tuple):
            return features.table(inputs).to_pylist()
        return [self._named(to_sparse(take(rows, slice(row, row + 1)))) for row in range(row_count(rows))]

    def _named(self, row: SparseRows) -> dict[str, Any]:
        cells = [None if np.isnan(value) else value for value in row.values.tolist()]
        return dict(zip(self._names(row.ids.astype(np.uint64)), cells, strict=True))
