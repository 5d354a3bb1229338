"""Deciding from the first rows how a model reads its inputs.

A missing number takes the median of the first 8,192 rows. A missing category is a category of its own.

An identifier is left out: a column of categories in which nearly all of 20 or more rows differ, or such a column of
whole numbers with a name like `id`, `user_id` or `customerID`. `--category` keeps it.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ironsketch.errors import InputError
from ironsketch.features.categories import NUMBERS, changes_as_numbers, rival_spellings
from ironsketch.features.featurizer import FIRST_ROWS, Featurizer, Positional, Tabular, number_matrix
from ironsketch.features.inputs import Inputs, Matrix
from ironsketch.features.unicode import FOLD_APPEARANCE

if TYPE_CHECKING:
    import pyarrow as pa

_SAMPLE_CELLS, _SAMPLE_CHARACTERS = 1000, 200
# Scripts that are written without spaces, and about how many characters make a word in them.
_UNSPACED = {
    "[\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003ffff]": 2,  # Han and kana
    "[\u0e00-\u109f\u1780-\u17ff]": 4,  # Thai, Lao, Tibetan, Burmese and Khmer
}
_LEAST_UNSPACED = 0.2  # of a column's words


def fit_featurizer(
    inputs: Inputs,
    *,
    text: Sequence[str] = (),
    category: Sequence[str] = (),
    word_pairs: bool = False,
    word_counts: bool = False,
    char_ngrams: bool | str = "auto",
) -> Featurizer:
    """Decide from the first rows how to read all rows. `text` and `category` name columns, whatever they look like."""
    if isinstance(inputs, Matrix):
        return Positional(inputs.width)
    if not inputs.num_rows or not inputs.num_columns:
        raise InputError(f"X has {inputs.num_rows} rows and {inputs.num_columns} feature columns.")
    from ironsketch.readers.inference import as_intended

    table, types, notation = as_intended(inputs, [*text, *category], FIRST_ROWS)
    if strangers := [name for name in (*text, *category) if types.get(name) != "string"]:
        raise InputError(f"{strangers[0]!r} is not a column. The columns are {list(types)}.")
    strings = [name for name, kind in types.items() if kind == "string"]
    undecided = [name for name in strings if name not in category]
    texts = tuple(name for name in undecided if name in text or len(types) == 1 or reads_as_text(name, table[name]))
    characters = tuple(name for name in texts if (_is_unspaced(table[name]) if char_ngrams == "auto" else char_ngrams))
    apart = {name: _spellings_to_keep_apart(table[name], inputs[name]) for name in strings if name not in texts}
    numbers = [name for name in types if name not in strings]
    # Columns seen with gaps come first, so that a tight budget drops the others' fills.
    numbers.sort(key=lambda name: not table[name].null_count)
    medians = {name: _median(number_matrix(table, [name])) for name in numbers}
    return Tabular(
        types,
        texts,
        {name: fill for name, fill in medians.items() if fill},
        word_pairs,
        word_counts,
        folding=FOLD_APPEARANCE,
        plain_categories=True,
        kept_apart={name: kinds for name, kinds in apart.items() if kinds},
        notation=(notation.decimal, notation.day_first),
        characters=characters,
    )


def _spellings_to_keep_apart(first: pa.ChunkedArray, every: pa.ChunkedArray) -> tuple[str, ...]:
    """The first rows decide on gaps. A second spelling of a number counts wherever it comes."""
    cells = _distinct(first)
    kinds = set(rival_spellings(cells)) | ({NUMBERS} if changes_as_numbers(cells) else set())
    if len(every) > len(first):
        kinds |= {NUMBERS} & set(rival_spellings(_distinct(every)))
    return tuple(sorted(kinds))


def _distinct(cells: pa.ChunkedArray) -> list[str]:
    return ["" if cell is None else str(cell) for cell in cells.unique()[:FIRST_ROWS].to_pylist()]


def _median(values: np.ndarray) -> float:
    present = values[~np.isnan(values)]
    if not len(present):
        return 0.0
    middle = np.partition(present, len(present) // 2)[len(present) // 2]
    limit = float(np.finfo(np.float32).max)
    return float(np.float32(np.clip(middle, -limit, limit)))


def reads_as_text(name: str, cells: pa.ChunkedArray) -> bool:
    """Text has several words a cell and seldom repeats; categories are short or repeat."""
    present = _sample(cells)
    length = max(_word_counts(present)) / max(len(present), 1)
    return name.casefold() == "text" or length >= 8 or (length >= 3 and len(set(present)) > len(present) / 2)


def _is_unspaced(cells: pa.ChunkedArray) -> bool:
    spaced, unspaced = _word_counts([cell[:_SAMPLE_CHARACTERS] for cell in _sample(cells)])
    return unspaced > _LEAST_UNSPACED * (spaced + unspaced)


def _sample(cells: pa.ChunkedArray) -> list[str]:
    return [cell for cell in cells[:_SAMPLE_CELLS].to_pylist() if cell]


def _word_counts(texts: list[str]) -> tuple[int, float]:
    """The words between spaces, and about how many there are in scripts without spaces."""
    joined = " ".join(texts)
    scripts = {} if joined.isascii() else _UNSPACED  # their patterns are slow to compile
    return len(joined.split()), sum(len(re.findall(script, joined)) / size for script, size in scripts.items())
