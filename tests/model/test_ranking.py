import numpy as np
import pytest

from ironsketch.model.ranking import largest_first
from ironsketch.readers.rows import SparseRows


@pytest.mark.parametrize("count", [1, 3, 20, 300, None])
def test_it_agrees_with_a_stable_sort(count):
    indptr = np.cumsum([0, 0, 1, 3, 500, 0, 20])
    values = np.random.default_rng(0).choice([-3, -2, -1, 0, 1, 2, 3, np.nan], indptr[-1])
    kept = largest_first(SparseRows(indptr, np.arange(len(values), dtype=np.uint64), values), np.arange(6.0), count)
    for row in range(6):
        entries = [(at, values[at]) for at in range(*indptr[row : row + 2]) if abs(values[at]) > 0]
        expected = [*sorted(entries, key=lambda entry: -abs(entry[1])), (-1, row)][:count]
        own = slice(*kept.indptr[row : row + 2])
        assert list(zip(kept.ids[own], kept.values[own], strict=True)) == expected
