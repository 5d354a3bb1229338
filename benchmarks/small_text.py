"""What small text models give for their bytes: accuracy with word pairs."""

import ironsketch as isk
from benchmarks import corpora
from benchmarks.accuracy import spread
from benchmarks.detectors import fits
from benchmarks.harness import print_header, print_row


def word_pairs() -> None:
    print_header("Reviews with word pairs", ["Budget", "Accuracy, %", "Most bytes"])
    data = corpora.reviews()
    for budget in ("8KB", "32KB"):
        models = fits(isk.CompactClassifier(budget=budget, word_pairs=True), data)
        most_bytes = max(model.nbytes_ for model in models)
        print_row(budget, spread([model.score(*data[2:]) for model in models]), f"{most_bytes:,}")
