"""Print the clean, certified and attacked test accuracy of the kernel classifiers at L2 budget 1.58.

python benchmarks/spectral_accuracy.py --mnist DIR --fashion DIR

Each folder holds the four gzipped IDX files of the standard split.
"""

import argparse
import gzip
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ironsketch.datasets import load_mnist_3v7
from ironsketch.spectral.ball import Ball
from ironsketch.spectral.certificate import certified
from ironsketch.spectral.classifier import fit_spectral
from ironsketch.spectral.descent import attack_rows
from ironsketch.spectral.machine import KernelMachine
from ironsketch.spectral.prototypes import fit_prototypes
from ironsketch.spectral.settings import GraphSettings

BOXED = Ball("l2", 1.58, np.zeros(784), np.ones(784))
UNBOUNDED = Ball("l2", 1.58, np.full(784, -np.inf), np.full(784, np.inf))


class Case(NamedTuple):
    name: str
    fit: Callable[[], KernelMachine]
    X_test: np.ndarray
    codes_test: np.ndarray


def read_split(folder: Path, split: str) -> tuple[np.ndarray, np.ndarray]:
    def read(name: str, header: int) -> np.ndarray:
        return np.frombuffer(gzip.decompress((folder / f"{split}-{name}-ubyte.gz").read_bytes()), np.uint8)[header:]

    return read("images-idx3", 16).reshape(-1, 784) / np.float32(255), read("labels-idx1", 8)


def cases(mnist: Path | None, fashion: Path | None, seed: int) -> Iterator[Case]:
    spectral = partial(fit_spectral, graph=GraphSettings(), seed=seed)
    prototypes = partial(fit_prototypes, ball=BOXED, seed=seed)
    X, y, X_test, y_test = load_mnist_3v7()
    test = X_test, y_test == 7
    yield Case("3-vs-7, spectral", partial(spectral, X, y == 7, 2), *test)
    yield Case("3-vs-7, spectral, 100 landmarks", partial(spectral, X, y == 7, 2, n_landmarks=100), *test)
    yield Case("3-vs-7, 100 prototypes", partial(prototypes, X, y == 7, 2, n_prototypes=100), *test)
    if mnist:
        (X, y), test = read_split(mnist, "train"), read_split(mnist, "t10k")
        order = np.random.default_rng(seed).permutation(10_000)
        few = partial(spectral, X[order[:100]], y[order[:100]], 10, X_unlabelled=X[order[100:]])
        yield Case("MNIST, spectral, 100 labels in 10,000 rows", few, *test)
        yield Case("MNIST, 500 prototypes", partial(prototypes, X, y, 10), *test)
        yield Case("MNIST, 2,000 prototypes", partial(prototypes, X, y, 10, n_prototypes=2000), *test)
        largest = partial(prototypes, X, y, 10, n_prototypes=4000, epochs=20)
        yield Case("MNIST, 4,000 prototypes, 20 epochs", largest, *test)
    if fashion:
        (X, y), test = read_split(fashion, "train"), read_split(fashion, "t10k")
        yield Case("Fashion-MNIST, 500 prototypes", partial(prototypes, X, y, 10), *test)


def measure(case: Case, attack: bool, seed: int) -> str:
    _, fit, X, codes = case
    start = time.process_time()
    machine = fit()
    seconds = time.process_time() - start
    proven = certified(machine, X, codes, BOXED)
    outcomes = [machine.scores(X).argmax(axis=1) == codes, proven, certified(machine, X, codes, UNBOUNDED)]
    if attack:
        outcomes.append(machine.scores(attack_rows(machine, X, codes, BOXED, seed)).argmax(axis=1) == codes)
        if not outcomes[-1][proven].all():
            raise SystemExit(f"{case.name}: the attack broke a certified row")
    cells = [f"{100 * outcome.mean():.2f}" for outcome in outcomes] + ([] if attack else ["-"])
    return f"| {case.name} | {' | '.join(cells)} | {machine.nbytes:,} | {seconds:.0f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--mnist", type=Path)
    parser.add_argument("--fashion", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", help="run the cases whose name contains this")
    parser.add_argument("--no-attack", action="store_true", help="skip the attack, which takes most of the time")
    options = parser.parse_args()
    print("| Model | Clean | Certified in [0, 1] | Certified, no bounds | Attacked in [0, 1] | Bytes | Fit, CPU s |")
    print("|---|---|---|---|---|---|---|")
    for case in cases(options.mnist, options.fashion, options.seed):
        if options.only in case.name:
            print(measure(case, not options.no_attack, options.seed), flush=True)


if __name__ == "__main__":
    main()
