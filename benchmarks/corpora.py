"""The benchmarks' data. docs/benchmarks.md says what the data folder holds."""

import functools
import gzip
import os
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse
from sklearn.datasets import load_svmlight_file
from sklearn.feature_extraction.text import TfidfVectorizer

DATA = Path(os.environ.get("DATA", "data")).resolve()
FASHION = Path(os.environ.get("FASHION", "/usr/share/datasets/fashion-mnist"))


@functools.cache
def images(folder: Path) -> tuple[np.ndarray, ...]:
    def read(name: str, header: int) -> np.ndarray:
        return np.frombuffer(gzip.decompress((folder / f"{name}-ubyte.gz").read_bytes()), np.uint8)[header:]

    def split(prefix: str) -> tuple[np.ndarray, np.ndarray]:
        return read(f"{prefix}-images-idx3", 16).reshape(-1, 784) / np.float32(255), read(
            f"{prefix}-labels-idx1", 8
        ).astype(int)

    return *split("train"), *split("t10k")


def mnist() -> tuple[np.ndarray, ...]:
    return images(DATA / "mnist")


def fashion() -> tuple[np.ndarray, ...]:
    return images(FASHION)


@functools.cache
def reviews() -> tuple:
    return labelled_texts("reviews")


def labelled_table(folder: str) -> tuple:
    train, test = (pd.read_csv(DATA / folder / f"{name}.csv.gz", keep_default_na=False) for name in ("train", "test"))
    return train.drop(columns="label"), train.label.to_numpy(), test.drop(columns="label"), test.label.to_numpy()


def labelled_texts(folder: str) -> tuple:
    X, y, X_test, y_test = labelled_table(folder)
    return X.text.tolist(), y.astype(str), X_test.text.tolist(), y_test.astype(str)


@functools.cache
def word_pairs() -> tuple[scipy.sparse.csr_matrix, np.ndarray]:
    """The reviews as tf-idf of words and pairs: 7.0 million non-zeros."""
    texts, y, *_ = reviews()
    X = TfidfVectorizer(ngram_range=(1, 2)).fit_transform(texts)
    X.sort_indices()
    return X, np.where(y == "pos", 1, -1)


def every_fourth_held_out(X: np.ndarray, y: np.ndarray) -> tuple:
    held = np.arange(len(y)) % 4 == 3
    return X[~held], y[~held], X[held], y[held]


def sms() -> tuple:
    return labelled_texts("sms")


def spambase() -> tuple:
    table = np.loadtxt(DATA / "spambase" / "spambase.data", delimiter=",")
    return every_fourth_held_out(table[:, :-1], table[:, -1].astype(int))


def heart_scale() -> tuple:
    X, y = load_svmlight_file(DATA / "libsvm-real" / "heart_scale")
    return every_fourth_held_out(X.toarray(), y)


def numbers(rows: int, columns: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, columns)).round(4)
    return X, (X @ rng.normal(size=columns) + rng.normal(size=rows) > 0).astype(int)


def mixed_table(rows: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Eight numeric columns of unlike scales, and three of categories."""
    X, y = numbers(rows, 11)
    frame = pd.DataFrame((X[:, :8] * np.geomspace(1, 1e4, 8)).round(3), columns=[f"n{at}" for at in range(8)])
    names = np.array([f"kind{at}" for at in range(40)], object)
    return frame.assign(**{f"c{at}": names[(X[:, 8 + at] * 5 + 20).clip(0, 39).astype(int)] for at in range(3)}), y
