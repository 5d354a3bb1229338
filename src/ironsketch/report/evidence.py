"""What the worst attack did: the features that it leaned on, and some rows before and after."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ironsketch.auditing.adversaries import Strategy, class_means
from ironsketch.auditing.attacks import replay
from ironsketch.auditing.scene import Scene
from ironsketch.data.rows import DenseRows, Rows
from ironsketch.features.featurizer import Tabular
from ironsketch.features.index import select_features
from ironsketch.features.inputs import Checked, take_inputs
from ironsketch.features.matrices import take, to_dense, to_sparse
from ironsketch.model.linear import LinearScore
from ironsketch.model.weights import Listed
from ironsketch.report.changes import Change, cell_change, image_change, text_change
from ironsketch.report.charts import is_square_image, picture
from ironsketch.threats.norms import Norm
from ironsketch.training.naming import names_from

_EXAMPLES = 6
_LEANED_ON = 12


class Example(NamedTuple):
    label: str
    predicted: str
    change: Change


class Evidence:
    def __init__(self, scene: Scene, strategy: Strategy) -> None:
        self.scene, self.strategy, features = scene, strategy, scene.score.features
        self.moved, self.predicted = replay(scene, strategy)
        self.moved_rows = features.encode(self.moved)
        self.reads_text = isinstance(features, Tabular) and bool(features.texts)
        self.is_image = is_square_image(features.width) and isinstance(scene.threat, Norm)
        ids = [
            np.arange(rows.values.shape[1]) if isinstance(rows, DenseRows) else rows.ids
            for rows in (scene.rows, self.moved_rows)
        ]
        self.ids = np.union1d(*(part.astype(np.uint64) for part in ids))
        self.harm = self._harm()

    @cached_property
    def leaned_on(self) -> list[tuple[str, float]]:
        """The features that did most harm, each with its share."""
        top = np.argsort(-self.harm, kind="stable")[:_LEANED_ON]
        top = top[self.harm[top] > 0]
        shares = self.harm[top] / self.harm.clip(0).sum()
        return list(zip(self._names(self.ids[top], self.harm[top]), shares, strict=True))

    def uses_made_up_words(self) -> bool:
        return self.reads_text and any(re.search(r"\bzq[a-z]{6}$", name) for name, _ in self.leaned_on)

    def harm_picture(self) -> str | None:
        if not self.is_image:
            return None
        harm = np.zeros(self.scene.score.features.width or 0)
        harm[self.ids] = self.harm
        return picture(harm, 0, harm.max(), "magma")

    def examples(self) -> list[Example]:
        """Rows that were right and now are wrong, from each class in turn."""
        scene, spellings = self.scene, self.scene.score.labels.spellings
        flipped = np.flatnonzero((self.predicted != scene.codes) & (scene.score.predict(scene.inputs) == scene.codes))
        by_class = flipped[np.argsort(scene.codes[flipped], kind="stable")]
        turn = np.arange(len(by_class)) - np.searchsorted(scene.codes[by_class], scene.codes[by_class])
        rows = by_class[np.argsort(turn, kind="stable")][:_EXAMPLES].tolist()
        return [Example(spellings[scene.codes[row]], spellings[self.predicted[row]], self._change(row)) for row in rows]

    def _harm(self) -> np.ndarray:
        """For a linear score, the lead lost to each feature; else how far each moved."""
        before, after = (select_features(rows, self.ids) for rows in (self.scene.rows, self.moved_rows))
        if not isinstance(self.scene.score, LinearScore):
            return np.abs(to_dense(after, len(self.ids)) - to_dense(before, len(self.ids))).sum(axis=0)
        harm = np.zeros(len(self.ids))
        for plan in self.strategy.plans:
            old, new = (class_means(take(rows, plan.rows), 0 * plan.rows, 1, len(harm))[0] for rows in (before, after))
            harm += plan.contest.weights(self.ids) * (old - new) * len(plan.rows)
        return harm

    def _names(self, ids: np.ndarray, harm: np.ndarray) -> list[str]:
        score, weights = self.scene.score, Listed(ids, harm[None], np.zeros(1))
        if not isinstance(score, LinearScore):
            return LinearScore(score.features, score.labels, weights).feature_names(ids)
        if not isinstance(score.features, Tabular) or not score.features.texts:
            return score.feature_names(ids)
        # The attacker's words need not be in the model's own table.
        if self.scene.target.model is not None:
            return replace(score, names=names_from(score.names, score.features, weights, self.moved)).feature_names(ids)
        table, spelled = score.features.table(self.moved), dict[int, str]()
        for column in score.features.texts:
            for text, words in score.features.split(column, [cell or "" for cell in table[column][:200].to_pylist()]):
                spelled |= {word.id: text[word.start : word.end].lower() for word in words}
        return [spelled.get(key, name) for key, name in zip(ids.tolist(), score.feature_names(ids), strict=True)]

    def _change(self, row: int) -> Change:
        features, one = self.scene.score.features, slice(row, row + 1)
        before, after = take(self.scene.rows, one), take(self.moved_rows, one)
        if self.is_image:
            width = features.width or 0
            return image_change(to_dense(before, width)[0], to_dense(after, width)[0])
        old = self._cells(take_inputs(self.scene.inputs, one), before)
        new = self._cells(take_inputs(self.moved, one), after)
        pairs = {name: (old.get(name, 0.0), new.get(name, 0.0)) for name in old | new}
        changed = {name: pair for name, pair in pairs.items() if pair[0] != pair[1]}
        if not isinstance(features, Tabular):
            return cell_change(changed, dates=())
        if (column := next(iter(changed), None)) in features.texts:
            text, edited = old[column] or "", new[column] or ""
            # Words are cut from the text as the model sees it, which a vectorizer may have rewritten.
            return text_change(text if edited.startswith(text) else next(features.split(column, [text]))[0], edited)
        return cell_change(changed, [name for name, kind in features.types.items() if kind == "date"])

    def _cells(self, inputs: Checked, rows: Rows) -> dict[str, Any]:
        features, sparse = self.scene.score.features, to_sparse(rows)
        if isinstance(features, Tabular) and not isinstance(inputs, tuple):
            return features.table(inputs).to_pylist()[0]
        return dict(zip(self._names(sparse.ids.astype(np.uint64), sparse.values), sparse.values.tolist(), strict=True))
