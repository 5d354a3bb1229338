"""Long ordinary messages to train on, made by joining short ones.

Hardening leaves few weights that favour the ordinary class, since an attacker would use them. The score then grows with
the text, and any long message is flagged, unless training has seen some.

Under `Typos` or `Words`, a compact model trains on up to 300 long texts, each made of 2 to 20 rows of a class that does
not attack. A model of n-grams learns a weight against length from them. A model of words gives ordinary words small
weights, which helps less and costs some certified recall.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, cast

import numpy as np

from ironsketch.features.edits import with_strings
from ironsketch.features.featurizer import Featurizer
from ironsketch.features.inputs import take_inputs
from ironsketch.features.labelled import LabelledRows
from ironsketch.threats.threat import Threat

if TYPE_CHECKING:
    import pyarrow as pa

_ROWS, _MOST_JOINED = 300, 20
_MOST_CHARACTERS = 2**20
# Of the weight of the rows that they are made from. Words have no weight for length, so they pay more to heed them.
_SHARE, _SHARE_WITH_LENGTH = 0.1, 0.4


def joined_rows(
    data: LabelledRows, chosen: np.ndarray, features: Featurizer, threat: Threat | None, seed: int
) -> LabelledRows | None:
    """Rows that each join the texts of several chosen ones, of a class that does not attack, if there is one."""
    if threat is None or not threat.changes_text:
        return None
    weights = np.ones(len(data.codes)) if data.weights is None else data.weights
    is_ordinary = ~threat.attacking(data.labels)
    if features.characters and not is_ordinary.any():  # or the class with longer texts would be known by its length
        is_ordinary = ~is_ordinary
    ordinary = chosen[is_ordinary[data.codes[chosen]] & (weights[chosen] > 0)]
    if not len(ordinary):
        return None
    rng, table = np.random.default_rng([seed, 3]), features.table(data.inputs)
    by_class = {code: ordinary[data.codes[ordinary] == code] for code in np.unique(data.codes[ordinary])}
    firsts = rng.choice(ordinary, _ROWS, p=weights[ordinary] / weights[ordinary].sum())
    texts: dict[str, dict[int, str]] = {column: {} for column in threat.free_columns(features) or ()}
    count = size = 0
    while count < _ROWS and size < _MOST_CHARACTERS:
        parts = take_inputs(table, rng.choice(by_class[data.codes[firsts[count]]], rng.integers(2, _MOST_JOINED + 1)))
        for column, cells in texts.items():
            cells[count] = " ".join(filter(None, cast("pa.Table", parts)[column].to_pylist()))
            size += len(cells[count])
        count += 1
    inputs = with_strings(features, take_inputs(data.inputs, firsts[:count]), texts)
    total = (_SHARE_WITH_LENGTH if features.characters else _SHARE) * weights[ordinary].sum()
    return LabelledRows(inputs, data.labels, data.codes[firsts[:count]], np.full(count, total / _ROWS))
