"""The kernels that multiply rows by weights."""

import numpy as np

from ironsketch.jit import inline, kernel
from ironsketch.readers.rows import DenseRows, Rows, SparseRows
from ironsketch.sgd.vector import dot


def add_up(rows: Rows, weights: np.ndarray, sums: np.ndarray, *, absolute: bool = False) -> None:
    """Fill `sums`, by row and output, with `w.x` or with `|w|.|x|`."""
    if isinstance(rows, SparseRows):
        _add_up_entries(rows, weights, absolute, sums)
    elif len(weights) > 1 and not absolute:
        _add_up_tiles(rows.values, weights, sums)
    else:
        _add_up_rows(rows, weights, absolute, sums)


@inline(reorder=True)
def _absolute_dot(rows: DenseRows, start: np.uint64, count: np.uint64, weights: np.ndarray) -> float:
    total = 0.0
    for at in range(count):
        total += abs(weights[rows.id_at(start, at)] * rows.value_at(start, at))
    return total


@kernel()
def _add_up_entries(rows: SparseRows, weights: np.ndarray, absolute: bool, sums: np.ndarray) -> None:
    """In order, since vector instructions gather scattered weights more slowly than plain loads do."""
    for row in range(len(sums)):
        start, count = rows.span(row)
        for output in range(len(weights)):
            own, total = weights[output], 0.0
            for at in range(count):
                term = own[rows.id_at(start, at)] * rows.value_at(start, at)
                total += abs(term) if absolute else term
            sums[row, output] = total


@kernel()
def _add_up_rows(rows: DenseRows, weights: np.ndarray, absolute: bool, sums: np.ndarray) -> None:
    for row in range(len(sums)):
        start, count = rows.span(row)
        for output in range(len(weights)):
            if absolute:
                sums[row, output] = _absolute_dot(rows, start, count, weights[output])
            else:
                sums[row, output] = dot(rows, start, count, weights[output])


@kernel(reorder=True)
def add_up_columns(columns: np.ndarray, weights: np.ndarray, first: int, stop: int, sums: np.ndarray) -> None:
    """For a Fortran-ordered matrix: add its rows from `first` to `stop` into `sums`, by output and row."""
    whole = len(columns) // 4 * 4
    for at in range(0, whole, 4):  # four columns share each read and write of a sum
        a, b = columns[at, first:stop], columns[at + 1, first:stop]
        c, d = columns[at + 2, first:stop], columns[at + 3, first:stop]
        for output in range(len(weights)):
            own, part = weights[output], sums[output, first:stop]
            of_a, of_b, of_c, of_d = own[at], own[at + 1], own[at + 2], own[at + 3]
            for row in range(len(part)):
                part[row] += of_a * a[row] + of_b * b[row] + of_c * c[row] + of_d * d[row]
    for column in range(whole, len(columns)):
        values = columns[column, first:stop]
        for output in range(len(weights)):
            weight, part = weights[output, column], sums[output, first:stop]
            for row in range(len(values)):
                part[row] += weight * values[row]


@kernel(reorder=True)
def _add_up_tiles(X: np.ndarray, weights: np.ndarray, sums: np.ndarray) -> None:
    """Four rows by two outputs at a time, so that each number read serves several sums. Edges repeat their last."""
    last = len(X) - 1
    for a in range(0, len(X), 4):
        b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
        for one in range(0, len(weights), 2):
            two = min(one + 1, len(weights) - 1)
            a1 = b1 = c1 = d1 = a2 = b2 = c2 = d2 = 0.0
            for at in range(np.uint64(X.shape[1])):
                first, second = weights[one, at], weights[two, at]
                a1, a2 = a1 + X[a, at] * first, a2 + X[a, at] * second
                b1, b2 = b1 + X[b, at] * first, b2 + X[b, at] * second
                c1, c2 = c1 + X[c, at] * first, c2 + X[c, at] * second
                d1, d2 = d1 + X[d, at] * first, d2 + X[d, at] * second
            sums[a, one], sums[b, one], sums[c, one], sums[d, one] = a1, b1, c1, d1
            sums[a, two], sums[b, two], sums[c, two], sums[d, two] = a2, b2, c2, d2
