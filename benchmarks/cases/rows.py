"""Labelled rows of each kind, as many as are asked for."""

from collections.abc import Callable
from functools import cache, partial

import numpy as np
import pandas as pd
import scipy.sparse

from benchmarks import corpora
from benchmarks.scorecards import with_categories


def garments(rows: int, classes: int = 2, layout: Callable = np.asarray) -> tuple[np.ndarray, np.ndarray]:
    X, y, *_ = corpora.fashion()
    return layout(X[:rows]), y[:rows] % classes


ten_garments = partial(garments, classes=10)
doubles = partial(garments, layout=lambda X: X.astype(float))
by_column = partial(garments, layout=np.asfortranarray)
narrow, broad = (partial(corpora.numbers, columns=columns) for columns in (8, 20_000))


def _start_of(draw: Callable) -> Callable:
    """Each draw has its own rule for labels, so a model suits only the rows of the draw that it learned from."""
    drawn = cache(draw)
    return lambda rows: tuple(part[:rows] for part in drawn())


numbers = _start_of(partial(corpora.numbers, 1_000_000, 20))
mixed = _start_of(partial(corpora.mixed_table, 300_000))


def typed(rows: int) -> tuple[pd.DataFrame, np.ndarray]:
    frame, y = mixed(rows)
    return with_categories(frame), y


def sparse(rows: int) -> tuple[scipy.sparse.csr_matrix, np.ndarray]:
    return tuple(part[:rows] for part in corpora.word_pairs())


def ten_sparse(rows: int) -> tuple[scipy.sparse.csr_matrix, np.ndarray]:
    return sparse(rows)[0], np.arange(rows) % 10


def _repeated(corpus: Callable, rows: int, joined: int = 1) -> tuple[list[str], np.ndarray]:
    X, y, *_ = corpus()
    return [" ".join(X[(at + step) % len(X)] for step in range(joined)) for at in range(rows)], np.resize(y, rows)


messages, reviews = partial(_repeated, corpora.sms), partial(_repeated, corpora.reviews)
long_texts = partial(reviews, joined=20)
