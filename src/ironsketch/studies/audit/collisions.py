"""The real words behind an attacker's made-up ones, which work by hashing to the same weight."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

import numpy as np

from ironsketch.features.featurizer import Featurizer
from ironsketch.features.inputs import Inputs
from ironsketch.model.linear import LinearScore
from ironsketch.sgd.sketch import cells_and_signs

_MOST_CHARACTERS = 2**19  # of a column, read for its words


class Lexicon(NamedTuple):
    words: dict[int, str]  # by id
    counts: Counter[int]


class Collision(NamedTuple):
    id: int  # of the real word
    negated: bool  # the made-up word gets its weight with the opposite sign


def lexicon_of(features: Featurizer, inputs: Inputs) -> Lexicon:
    """The words of the first texts."""
    lexicon, table = Lexicon({}, Counter()), features.table(inputs)
    for column in features.texts:
        texts = [cell or "" for cell in table[column].to_pylist()]
        count = 1 + int(np.searchsorted(np.cumsum([len(text) for text in texts]), _MOST_CHARACTERS))
        for text, words in features.text(column).split(texts[:count]):
            for word in words:
                lexicon.words.setdefault(word.id, text[word.start : word.end].lower())
            lexicon.counts.update(word.id for word in words)
    return lexicon


def collisions(score: LinearScore, made_up: np.ndarray, real: Counter[int]) -> dict[int, Collision]:
    """For each made-up id, the most telling of the real words that share a cell with it, if there is one."""
    ids = np.array(list(real), np.uint64)
    weights = score.weights
    if weights.sketch is not None:
        ids = ids[~np.isin(ids, weights.own_ids)]
        theirs, ours = (cells_and_signs(weights.sketch, part)[0] for part in (made_up, ids))
    elif score.features.has_vocabulary:  # a hashing vectorizer's buckets show only in the size of their weights
        theirs, ours = (np.abs(weights.weights(part)).sum(axis=0, keepdims=True) for part in (made_up, ids))
    else:
        return {}
    fake, true = weights.weights(made_up), weights.weights(ids)
    worth = np.abs(true).max(axis=0, initial=0) * np.sqrt([real[key] for key in ids.tolist()])
    found = {}
    for at, key in enumerate(made_up.tolist()):
        if (shared := (ours == theirs[:, at, None]).sum(axis=0) * worth).any():
            best = shared.argmax()
            found[key] = Collision(int(ids[best]), bool(fake[:, at] @ true[:, best] < 0))
    return found
