import numpy as np
import pytest
from scipy.stats import chisquare

from ironsketch.sgd.sketch import cells_and_signs, empty_sketch

COUNT = 60_000


@pytest.mark.parametrize("stride", [1, 2, 7, 1024, 2**16, 2**32, 2**45 + 1])
@pytest.mark.parametrize("width", [8, 13])
def test_rows_are_balanced_and_independent(stride, width):
    ids = np.arange(COUNT, dtype=np.uint64) * np.uint64(stride)
    for seed in range(3):
        cells, signs = cells_and_signs(empty_sketch(1, 3 * width, 3, seed, median=False), ids)
        outcomes = (cells.astype(int) % width) * 2 + (signs > 0)
        pairs = [(outcomes[0], outcomes[1]), (outcomes[1], outcomes[2]), (outcomes[0, :-1:2], outcomes[0, 1::2])]
        for one, other in pairs:
            assert chisquare(np.bincount(one * 2 * width + other, minlength=4 * width**2)).pvalue > 1e-5


def test_the_high_half_of_an_id_counts():
    cells, _ = cells_and_signs(
        empty_sketch(1, 2**20, 1, 0, median=False), np.array([9, 2**32 + 9, 2**62 + 9], np.uint64)
    )
    assert len(set(cells[0])) == 3
