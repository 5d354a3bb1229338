"""Deciding from the first rows how a model reads its inputs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ironsketch.errors import InputError
from ironsketch.features.categories import NUMBERS, rival_spellings
from ironsketch.features.featurizer import FIRST_ROWS, Featurizer, Positional, Tabular, number_matrix
from ironsketch.features.inputs import Inputs, Matrix
from ironsketch.features.unicode import FOLD_APPEARANCE

if TYPE_CHECKING:
    import pyarrow as pa


def fit_featurizer(
    inputs: Inputs,
    *,
    text: Sequence[str] = (),
    category: Sequence[str] = (),
    word_pairs: bool = False,
    word_counts: bool = False,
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
    texts = tuple(name for name in undecided if name in text or len(types) == 1 or _reads_as_text(name, table[name]))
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
    )


def _spellings_to_keep_apart(first: pa.ChunkedArray, every: pa.ChunkedArray) -> tuple[str, ...]:
    """The first rows decide on gaps. A second spelling of a number counts wherever it comes."""
    kinds = set(rival_spellings(_distinct(first)))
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


def _reads_as_text(name: str, cells: pa.ChunkedArray) -> bool:
    """Text has several words a cell and seldom repeats; categories are short or repeat."""
    present = [cell for cell in cells[:1000].to_pylist() if cell]
    length = sum(len(cell.split()) for cell in present) / max(len(present), 1)
    return name.casefold() == "text" or length >= 8 or (length >= 3 and len(set(present)) > len(present) / 2)
