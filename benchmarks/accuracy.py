"""Test accuracy with default settings: the mean over five seeds, and their range."""

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import ironsketch as isk
from benchmarks import corpora
from benchmarks.harness import duration, once, print_header, print_row

SEEDS = range(5)


def spread(shares: list[float]) -> str:
    return f"{100 * np.mean(shares):.2f} ({100 * min(shares):.2f} to {100 * max(shares):.2f})"


def defaults() -> None:
    print_header("Accuracy with defaults", ["Data", "Model", "Accuracy, %", "StandardScaler + LogisticRegression"])
    for name, load in {
        "Spambase": corpora.spambase,
        "MNIST": corpora.mnist,
        "heart_scale": corpora.heart_scale,
    }.items():
        X, y, *test = load()
        baseline = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)).fit(X, y).score(*test)
        print_row(
            name,
            "`OnlineLinear()`",
            spread([isk.OnlineLinear(random_state=seed).fit(X, y).score(*test) for seed in SEEDS]),
            f"{100 * baseline:.2f}",
        )
    X, y, *test = corpora.reviews()
    for kind, budget in [
        (isk.WMSketch, None),
        *((kind, budget) for budget in ("8KB", "32KB") for kind in (isk.WMSketch, isk.AWMSketch)),
    ]:
        shares = [kind(budget=budget, random_state=seed).fit(X, y).score(*test) for seed in SEEDS]
        print_row("Reviews", f"`{kind(budget=budget)}`", spread(shares), "")


def hardened() -> None:
    print_header("Hardened models", ["Task", "Budget", "Clean, %", "Certified, %", "Most bytes", "Longest fit"])
    digits, pixels = isk.datasets.load_mnist_3v7(), isk.Linf(0.1, bounds=(0, 1))
    praise = isk.Words(add=10, attackers=["pos"])

    def task(name: str, data: tuple, model: isk.CompactClassifier) -> None:
        figures, sizes, times = [], [], []
        for seed in SEEDS:
            times.append(once(lambda seed=seed: model.set_params(random_state=seed).fit(*data[:2])).seconds)
            certificate = isk.certify(model, *data[2:], model.threat or isk.Words())
            figures.append((certificate.clean_accuracy, certificate.accuracy))
            sizes.append(model.nbytes_)
        clean, certified = map(spread, zip(*figures, strict=True))
        print_row(
            name, model.budget, clean, certified if model.threat else "", f"{max(sizes):,}", duration(max(times[1:]))
        )

    task("3-vs-7, `Linf` 0.1 in [0, 1]", digits, isk.CompactClassifier(budget=64, threat=pixels))
    task("The same", digits, isk.CompactClassifier(budget=256, threat=pixels))
    task("The same, `AWMSketch`, one pass", digits, isk.AWMSketch(budget=512, threat=pixels, epochs=1))
    task("Reviews, no threat", corpora.reviews(), isk.CompactClassifier(budget="2KB"))
    task("Reviews, `pos` adds 10 words", corpora.reviews(), isk.CompactClassifier(budget="8KB", threat=praise))


def main() -> None:
    defaults()
    hardened()
