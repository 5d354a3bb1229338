"""Choosing the features that earn their bytes, by training on the threat's worst case and pruning."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ironsketch.compact.added_words import AddedWords
from ironsketch.compact.many_words import log_ratios, with_words_hidden
from ironsketch.features.featurizer import Featurizer
from ironsketch.features.index import select_features
from ironsketch.features.labels import Labels
from ironsketch.features.matrices import row_count, take_sparse, to_sparse
from ironsketch.model.weights import Listed
from ironsketch.readers.rows import DenseRows, Rows
from ironsketch.sgd.learner import Learner, fresh_state
from ironsketch.sgd.loop import Examples, SGDConfig
from ironsketch.sgd.scaling import Scaler
from ironsketch.sgd.vector import Vector
from ironsketch.threats.text.words import Words, made_by_a_word
from ironsketch.threats.threat import Threat
from ironsketch.training.adversarial import build_adversarial_step

_MOST_ADVERSARIAL = (
    1024  # the adversarial step's work grows with the features, so wider pools are first cut down without it
)
_MANY_CLASSES = 8
_STAGE_STEPS = 40_000
_FINAL_STEPS = 120_000
_STAGE_EPOCHS = 10
_LEAST_STEPS = 3000
_MOST_DROPOUTS = 8  # choices of hidden words in a stage
_STAGE_WORK = 3e8  # weights that the adversarial step may visit in a stage


class Recipe(NamedTuple):
    """What validation chooses."""

    loss: int
    l2: float
    rate: float = 1.0
    avoids: tuple[int, ...] = ()  # ids to leave out
    scales_words: bool = False  # as `many_words.py` says; only without a threat, whose limits are in whole words


@dataclass(frozen=True, eq=False)
class Pool:
    """Scaled training rows over the features that might be kept. Column j is the feature `ids[j]`."""

    rows: Rows
    codes: np.ndarray
    weights: np.ndarray  # by row
    ids: np.ndarray
    scaler: Scaler
    features: Featurizer
    labels: Labels
    categories: dict[str, tuple[str, ...]]
    threat: Threat | None
    seed: int

    @property
    def trains_in_batches(self) -> bool:
        threat = self.threat
        return len(self.labels) >= _MANY_CLASSES and isinstance(threat, Words) and threat.add > 0 and not threat.remove

    def is_word(self, ids: np.ndarray) -> np.ndarray:
        return self.features.text(self.features.texts[0]).can_reach(ids)


def pruned_weights(pool: Pool, chosen: np.ndarray, recipe: Recipe, count: int) -> Listed:
    """Train on the chosen rows, and keep at most `count` features. The weights are in the input's units."""
    rows, ids, outputs = pool.rows, pool.ids, pool.labels.outputs
    if recipe.avoids:
        allowed = np.flatnonzero(~np.isin(ids, recipe.avoids))
        rows, ids = select_features(rows, allowed.astype(np.uint64)), ids[allowed]
    ratios = np.ones(len(ids))
    if recipe.scales_words:
        rows, counted = to_sparse(rows), chosen[pool.weights[chosen] > 0]
        ratios = log_ratios(take_sparse(rows, counted), pool.codes[counted], pool.is_word(ids))
        rows = rows._replace(values=rows.values * ratios.astype(rows.values.dtype)[rows.ids])
    spreads, weights, intercept = _spreads(rows, len(ids)), np.zeros((outputs, len(ids))), np.zeros(outputs)
    rng = np.random.default_rng(pool.seed)
    while True:
        is_final = len(ids) <= count
        is_adversarial = pool.threat is not None and len(ids) <= max(_MOST_ADVERSARIAL, 2 * count)
        if is_adversarial and pool.trains_in_batches:
            weights, intercept = _added_words(pool, ids).fit(rows, pool.codes, pool.weights, chosen, rng)
        else:
            state = fresh_state(outputs)._replace(intercept=intercept)
            config = SGDConfig(recipe.loss, recipe.rate, True, recipe.l2, True)
            learner = Learner(Vector(weights), state, config, Scaler(pool.scaler.gain))
            _train(learner, pool, recipe, rows, ids, chosen, is_adversarial, is_final, rng)
            weights = learner.weights(np.arange(len(ids)))
        weights = weights / pool.scaler.gain
        if is_final:
            offsets, factors = pool.scaler.of_ids(ids)
            values = weights * pool.scaler.gain * factors * ratios
            return Listed(ids, values, intercept - values @ offsets)
        contrast = weights if outputs == 1 else weights - np.median(weights, axis=0)
        importance = np.linalg.norm(contrast, axis=0) * spreads
        if pool.threat is not None and not is_adversarial:
            keep = max(_MOST_ADVERSARIAL, 2 * count)
        elif recipe.scales_words:  # a pair and its words stand in for each other, so small cuts lose less
            keep = max(count, min(int(len(ids) * 0.75), round(math.sqrt(len(ids) * count) * 2)))
        else:  # halve, but take bigger cuts while far from the goal
            keep = max(count, min(len(ids) // 2, round(math.sqrt(len(ids) * count) * 0.8)))
        kept = np.sort(np.argsort(-importance, kind="stable")[:keep])
        rows, ids, spreads = select_features(rows, kept.astype(np.uint64)), ids[kept], spreads[kept]
        weights, ratios = np.ascontiguousarray(weights[:, kept]), ratios[kept]


def _added_words(pool: Pool, ids: np.ndarray) -> AddedWords:
    assert isinstance(pool.threat, Words)
    addable = pool.threat.limits(pool.features, ids, pool.categories).up > 0
    return AddedWords(pool.threat.add * made_by_a_word(pool.features), addable, pool.threat.attacking(pool.labels))


def _train(
    learner: Learner,
    pool: Pool,
    recipe: Recipe,
    rows: Rows,
    ids: np.ndarray,
    chosen: np.ndarray,
    is_adversarial: bool,
    is_final: bool,
    rng: np.random.Generator,
) -> None:
    adversary, steps = None, _FINAL_STEPS if is_final else _STAGE_STEPS
    if is_adversarial and pool.threat is not None:
        limits = pool.threat.limits(pool.features, ids, pool.categories)
        adversary = build_adversarial_step(
            limits, pool.threat.attacking(pool.labels), *pool.scaler.of_ids(ids), len(ids)
        )
        steps = min(steps, max(int(_STAGE_WORK / (len(ids) * pool.labels.outputs)), 10_000))
    # Few rows need fewer steps: ten passes in a stage, but some thousands of steps however few they are.
    steps = min(steps, max(len(chosen) * _STAGE_EPOCHS, min(_LEAST_STEPS, 200 * len(chosen))) * (3 if is_final else 1))
    epochs = -(-steps // len(chosen))
    order = np.concatenate([rng.permutation(chosen) for _ in range(epochs)])
    order = order[:steps] if is_adversarial else order
    for part in np.array_split(order, min(epochs, _MOST_DROPOUTS) if recipe.scales_words else 1):
        seen = with_words_hidden(to_sparse(rows), pool.is_word(ids), rng) if recipe.scales_words else rows
        learner.learn(Examples(seen, pool.codes, pool.weights), part, last_step=len(order), adversary=adversary)


def column_moments(rows: Rows, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and mean square."""
    if isinstance(rows, DenseRows):
        sums, squares = (
            rows.values.sum(axis=0, dtype=float),
            np.einsum("ij,ij->j", rows.values, rows.values, dtype=float),
        )
    else:
        columns, values = rows.ids.astype(np.int64), rows.values.astype(float)
        sums, squares = np.bincount(columns, values, width), np.bincount(columns, values * values, width)
    return sums / row_count(rows), squares / row_count(rows)


def _spreads(rows: Rows, width: int) -> np.ndarray:
    means, squares = column_moments(rows, width)
    return np.sqrt(np.maximum(squares - means * means, 0))
