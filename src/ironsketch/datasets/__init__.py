"""The bundled digits, and generated messages and payments."""

from pathlib import Path

import numpy as np

from ironsketch.datasets.messages import make_messages
from ironsketch.datasets.payments import make_payments

__all__ = ["load_mnist_3v7", "make_messages", "make_payments"]


def load_mnist_3v7() -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return `X, y, X_test, y_test`: the 3s and 7s of MNIST's standard split, 12,396 and 2,038 rows.

    Pixels are float32 in [0, 1]. MNIST was made and labelled by LeCun, Cortes and Burges (CC BY-SA 3.0).

    Examples:
        >>> datasets.load_mnist_3v7()[0].shape
        (12396, 784)
    """
    with np.load(Path(__file__).parent / "mnist_3v7.npz") as bundle:
        X, X_test = (bundle[name] / np.float32(255) for name in ("X", "X_test"))
        return X, bundle["y"].astype(np.int64), X_test, bundle["y_test"].astype(np.int64)
