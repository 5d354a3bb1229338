"""Inputs read one column at a time."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ironsketch.features.featurizer import Featurizer

if TYPE_CHECKING:
    import pyarrow as pa


class Cells:
    """The columns of a table that `features.table` has typed."""

    def __init__(self, features: Featurizer, table: pa.Table) -> None:
        self._features, self._table = features, table

    def number(self, key: int) -> np.ndarray:
        """The float64 values of the number with this id, with NaN in the gaps."""
        from ironsketch.readers.arrow import single, to_numpy

        return np.array(to_numpy(single(self._table[self._features.numbers[key]]), np.float64, np.nan))

    def category(self, column: str) -> tuple[np.ndarray, np.ndarray]:
        """Some ids, and for each row the place of its own among them."""
        import pyarrow as pa

        from ironsketch.readers.arrow import single, stored_values

        coded = single(self._table[column]).dictionary_encode(null_encoding="encode")
        ids = self._features.category(column).cell_ids(pa.chunked_array([coded.dictionary]))
        return ids, np.array(stored_values(coded.indices, np.int32))
