"""Cut the bundled 3-vs-7 split from MNIST's four IDX files: python scripts/cut_mnist.py FOLDER"""

import gzip
import sys
from pathlib import Path

import numpy as np

TARGET = Path(__file__).parents[1] / "src/ironsketch/datasets/mnist_3v7.npz"


def cut(folder: Path, prefix: str) -> tuple[np.ndarray, np.ndarray]:
    def read(name: str, header_bytes: int) -> np.ndarray:
        return np.frombuffer(gzip.decompress((folder / f"{prefix}-{name}").read_bytes()), np.uint8, offset=header_bytes)

    images, labels = read("images-idx3-ubyte.gz", 16).reshape(-1, 784), read("labels-idx1-ubyte.gz", 8)
    keep = np.isin(labels, (3, 7))
    return images[keep], labels[keep]


if __name__ == "__main__":
    source = Path(sys.argv[1])
    (X, y), (X_test, y_test) = cut(source, "train"), cut(source, "t10k")
    np.savez_compressed(TARGET, X=X, y=y, X_test=X_test, y_test=y_test)
