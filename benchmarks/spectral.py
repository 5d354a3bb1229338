"""The clean, certified and attacked test accuracy of the RBF classifiers at L2 budget 1.58."""

import time
from collections.abc import Iterator

import numpy as np

import ironsketch as isk
from benchmarks import corpora
from benchmarks.harness import print_header, print_row

BOXED, UNBOUNDED = isk.L2(1.58, bounds=(0, 1)), isk.L2(1.58)


def cases() -> Iterator[tuple[str, object, tuple, tuple]]:
    """A name, a model, the arguments of its fit, and the test rows."""
    pair, digits, garments = isk.datasets.load_mnist_3v7(), corpora.mnist(), corpora.fashion()
    yield "3-vs-7, spectral", isk.SpectralClassifier(), pair[:2], pair[2:]
    yield "3-vs-7, spectral, 100 landmarks", isk.SpectralClassifier(n_landmarks=100), pair[:2], pair[2:]
    yield "3-vs-7, 100 prototypes", isk.PrototypeClassifier(n_prototypes=100, threat=BOXED), pair[:2], pair[2:]
    labelled, unlabelled = np.split(np.random.default_rng(0).permutation(10_000), [100])
    few = digits[0][labelled], digits[1][labelled], digits[0][unlabelled]
    yield "MNIST, spectral, 100 labels in 10,000 rows", isk.SpectralClassifier(), few, digits[2:]
    for count, epochs in ((500, 15), (2000, 15), (4000, 20)):
        model = isk.PrototypeClassifier(n_prototypes=count, threat=BOXED, epochs=epochs)
        yield f"MNIST, {count:,} prototypes, {epochs} epochs", model, digits[:2], digits[2:]
    yield "Fashion-MNIST, 500 prototypes", isk.PrototypeClassifier(threat=BOXED), garments[:2], garments[2:]


def main() -> None:
    shares = ["Clean", "Certified in [0, 1]", "Certified, no bounds", "Attacked in [0, 1]"]
    print_header("RBF classifiers", ["Model", *shares, "Bytes", "Fit, CPU s"])
    for name, model, train, test in cases():
        started = time.process_time()
        model.set_params(random_state=0).fit(*train)
        seconds = time.process_time() - started
        proof, attack = isk.certify(model, *test, BOXED), isk.attack(model, *test, BOXED)
        if attack.success[proof.robust].any():
            raise SystemExit(f"{name}: the attack broke a certified row")
        found = proof.clean_accuracy, proof.accuracy, isk.certify(model, *test, UNBOUNDED).accuracy, attack.accuracy
        print_row(name, *(f"{100 * share:.1f}" for share in found), f"{model.nbytes_:,}", round(seconds))
