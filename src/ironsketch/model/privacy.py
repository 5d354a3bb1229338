"""Which names a model file may hold: none that could point to one person or repeat one message.

A model names only the words that have a weight, and a compact model does the same for categories. A value is *rare* if
fewer than five rows held it. These are never saved by name:

- a category that holds an e-mail address, or is rare and holds seven digits or five words;
- the rare categories of a column that has more than 16, unless the model was hardened with `to="any"` on it;
- numbers of nine or more digits, such as cards, if a column has more than 16, with the same exception;
- a word that stands before an `@`, a rare word of five or more characters with a digit, a rare n-gram of three or four
  characters, and a word long enough to be a sentence written without spaces.

`Rule(to="any")` is refused for a column with a withheld category, so list the categories in the rule. A file with no
names takes `nbytes_` and a header of one to three kilobytes. For a compact model it still shows which characters
training saw (ideographs only in blocks of 256).
"""

from __future__ import annotations

import re
from dataclasses import replace
from itertools import compress

import numpy as np

from ironsketch.features.featurizer import Featurizer
from ironsketch.model.model import Model
from ironsketch.model.names import COMMON, Names
from ironsketch.model.score import Score

_MOST_RARE = 16  # a column with more rare values than this is no fixed set of categories
_ADDRESS = re.compile(r"\w@\w")
_PERSONAL_CATEGORY = re.compile(r"(\d\W*){7}|(\S+\s+){4}")  # a long number, or a sentence
_LONG_NUMBER = re.compile(r"(\d[ .-]*){9}")  # longer than a date
_CODE = re.compile(r"(?=\S*\d)\S{5}")
# Scripts that are written without spaces make one word of a whole sentence.
_SENTENCE = re.compile(r"\S{33}|[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff]{7}")
_COUNTS_BY_CLASS = ("confusion", "last_pass")


def as_saved(model: Model, *, names: bool = True) -> Model:
    """The model with only the names that a file may hold, or with none. It scores as before."""
    features, score = model.features, model.score
    if not names:
        # A column that lacks some of its categories is marked, so that no rule takes the rest for all.
        unlisted = tuple(features.categories)
        training = {name: value for name, value in model.training.items() if name not in _COUNTS_BY_CLASS}
        return replace(model, names=Names(unlisted=unlisted, id_range=model.names.id_range), training=training)
    if not features.types:
        return replace(model, names=_without_personal_features(model.names))
    kept = _without_personal_categories(_with_telling_words(model.names, score), _free_columns(model, features))
    if not model.predictor.learns_on:  # a learner may yet give any category a weight
        kept = _without_weightless_categories(kept, features, score)
    return replace(model, names=kept.with_usage_of_named(features))


def _without_personal_features(names: Names) -> Names:
    """A feature that a file names may be a word, a category or a column; its id stays in any case."""
    if not any(names.words):
        return names

    def is_personal(word: str, count: int) -> bool:
        return count < COMMON or bool(_ADDRESS.search(word) or _PERSONAL_CATEGORY.search(word))

    counted = zip(names.words, names.counts.tolist(), strict=True)
    return replace(names, words=tuple("" if is_personal(word, count) else word for word, count in counted))


def _with_telling_words(names: Names, score: Score) -> Names:
    if not names.words:
        return names
    overlap = [column in score.features.characters for column in score.features.texts]  # so rare ones spell a message
    personal = [
        bool(_SENTENCE.search(word) or (count < COMMON and (_CODE.search(word) or (overlap[at] and len(word) > 2))))
        for word, count, at in zip(names.words, names.counts.tolist(), names.columns.tolist(), strict=True)
    ]
    kept = score.depends_on(names.ids) & ~np.array(personal)
    words = tuple(compress(names.words, kept))
    return replace(names, ids=names.ids[kept], counts=names.counts[kept], columns=names.columns[kept], words=words)


def _without_personal_categories(names: Names, free: set[str]) -> Names:
    categories, unlisted = {}, set(names.unlisted)
    for column, values in names.categories.items():
        rare = names.rare.get(column, {})
        is_open = len(rare) > _MOST_RARE and column not in free
        withheld = {value for value in rare if is_open or _PERSONAL_CATEGORY.search(value)}
        # A card or a phone may be in many rows, and is still one person's.
        if len(numbers := set(filter(_LONG_NUMBER.search, values))) > _MOST_RARE and column not in free:
            withheld |= numbers
        categories[column] = tuple(value for value in values if value not in withheld and not _ADDRESS.search(value))
        if len(categories[column]) < len(values):
            unlisted.add(column)
    return replace(names, categories=categories, unlisted=tuple(sorted(unlisted)), rare={})


def _without_weightless_categories(names: Names, features: Featurizer, score: Score) -> Names:
    """Categories with no weight all score alike, so one of them can stand for the rest in `Rule(to="any")`."""
    categories, dropped = {}, names.weightless.tolist()
    for column, values in names.categories.items():
        ids = features.category(column).ids(values)
        kept = score.depends_on(ids)
        kept[np.flatnonzero(~kept)[:1]] = True
        categories[column] = tuple(compress(values, kept))
        dropped += ids[~kept].tolist()
    return replace(
        names, categories=categories, weightless=np.array(dropped, np.min_scalar_type(max(dropped, default=0)))
    )


def _free_columns(model: Model, features: Featurizer) -> set[str]:
    """The columns that the model was hardened to see change to any category, which its audit must be able to list."""
    threat = model.settings.get("threat") or {}
    rules, groups = dict(threat.get("rules", {})), dict(threat.get("groups") or {})
    free = [column for column, rule in rules.items() if rule.get("to") == "any" and column not in groups]
    return set(map(features.column_named, free))
