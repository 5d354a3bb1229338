"""Choosing which columns of a table to learn from, and noticing new ones in later rows."""

from __future__ import annotations

import re
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING

from ironsketch.errors import DataWarning, InputError
from ironsketch.features.featurizer import FIRST_ROWS, Featurizer
from ironsketch.features.fitting import fit_featurizer
from ironsketch.features.inputs import Inputs, Matrix
from ironsketch.model.model import Model
from ironsketch.readers.batch import Layout
from ironsketch.readers.column_names import NameIndex, listed
from ironsketch.threats.threat import Threat

if TYPE_CHECKING:
    import pyarrow as pa

FEWEST_TO_JUDGE = 20  # filled cells; fewer may all differ by chance
_MANY_CELLS = 1000
_IDENTIFIER_NAME = re.compile(r"(?i:(^|[\W_])id)$|[a-z](ID|Id)$")


def column_names(columns: str | Sequence[str]) -> tuple[str, ...]:
    """A setting that names one column, or several."""
    return (columns,) if isinstance(columns, str) else tuple(map(str, columns))


def columns_named(layout: Layout | None, given: Sequence[str]) -> tuple[str, ...]:
    """A file's own names for columns that were given by position, or in any letter case."""
    index = NameIndex(list(layout.columns) if layout else [])
    return tuple(index.names[index.resolve(column, "--category")] for column in given if layout)


def choose_features(
    inputs: Inputs,
    *,
    text: str | Sequence[str] = (),
    category: str | Sequence[str] = (),
    word_pairs: bool = False,
    word_counts: bool = False,
    char_ngrams: bool | str = "auto",
    threat: Threat | None = None,
    fewest_to_judge: int = FEWEST_TO_JUDGE,
) -> Featurizer:
    """The featurizer for some first rows, without the columns that only tell one row from another."""
    text, category = column_names(text), column_names(category)
    if isinstance(inputs, Matrix) and (text or category):
        raise InputError("text and category name columns of a table, but X is an array of numbers.")
    if both := set(text) & set(category):
        raise InputError(f"The column {min(both)!r} cannot be both text and a category.")
    if char_ngrams not in ("auto", True, False):
        raise InputError(f'char_ngrams is "auto", True or False, not {char_ngrams!r}.')
    if word_pairs and char_ngrams != "auto" and char_ngrams:
        raise InputError("Text is read as words or as characters, so word_pairs does not go with char_ngrams.")
    if threat is not None and threat.changes_characters and not word_pairs:
        char_ngrams = bool(char_ngrams)
        word_counts |= char_ngrams  # with counts, what an edit destroys is known exactly
    features = fit_featurizer(
        inputs, text=text, category=category, word_pairs=word_pairs, word_counts=word_counts, char_ngrams=char_ngrams
    )
    suspects = [*features.categories, *filter(_IDENTIFIER_NAME.search, features.numbers)]
    if not suspects:
        return features
    table = features.table(inputs[:FIRST_ROWS])
    found = [name for name in suspects if name not in category and _all_differ(table[name], fewest_to_judge)]
    return _without(features, found) if found else features


def check_no_new_columns(model: Model, columns: Sequence[str]) -> None:
    """More rows to learn from may not bring a column that the model has no place for."""
    features = model.features
    if not features.types or len(columns) <= len(features.types):
        return
    known = NameIndex(list(model.layout.columns) if model.layout else [*features.types, *features.left_out])
    if new := [name for name in columns if known.find(name) is None]:
        raise InputError(
            f"The model cannot take up the new column {listed(new)}: its first rows fixed the columns. "
            "Leave that out, or train a new model."
        )


def _all_differ(cells: pa.ChunkedArray, fewest: int) -> bool:
    """Whether nearly every filled cell is unlike the others. A long table may hold a few rows twice."""
    distinct, counts = (part.to_pylist() for part in cells.value_counts().flatten())
    filled = [(cell, count) for cell, count in zip(distinct, counts, strict=True) if cell not in (None, "")]
    if any(isinstance(cell, float) and not cell.is_integer() for cell, _ in filled):
        return False
    total = sum(count for _, count in filled)
    return len(filled) >= max(fewest, total * (0.9 if total >= _MANY_CELLS else 0.98))


def _without(features: Featurizer, identifiers: list[str]) -> Featurizer:
    cause = f"nearly every row has its own value in {listed(identifiers)}, as with an identifier"
    advice = "To learn from such a column anyway, name it with --category or --text (in Python, category= or text=)."
    if len(identifiers) == len(features.types):
        raise InputError(f"No column is left to learn from: {cause}. {advice}")
    warnings.warn(f"Left out of the model: {cause}. {advice}", DataWarning, stacklevel=2)
    return features.without(identifiers)
