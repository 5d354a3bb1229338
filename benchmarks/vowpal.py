"""Training and predicting on one file in Vowpal Wabbit's format, which both programs read."""

import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from benchmarks.harness import IRONSKETCH, command, duration, print_header, print_row, race

_DISTINCT_ROWS = 20_000  # a file repeats these
_VW = [sys.executable, "-m", "vowpalwabbit", "--quiet"]


def messages(rng: np.random.Generator) -> Iterator[str]:
    """A subject and a body of made-up words, as frequent as Zipf's law has them."""
    letters = np.array(list("abcdefghijklmnopqrstuvwxyz"))
    words = np.array(["".join(rng.choice(letters, length)) for length in rng.integers(2, 11, 50_000)])
    for _ in range(_DISTINCT_ROWS):
        ranks = rng.zipf(1.2, rng.integers(30, 200)) % len(words)
        label = 1 if np.mean(ranks % 2) > 0.57 else -1
        yield f"{label} |subject {' '.join(words[ranks[:6]])} |body {' '.join(words[ranks[6:]])}\n"


def _clicks(rng: np.random.Generator) -> Iterator[str]:
    """13 numbers and 26 categories, with an importance weight and a tag."""
    for row in range(_DISTINCT_ROWS):
        numbers, categories = rng.random(13), rng.zipf(1.3, 26) % 100_000 * 2654435761 % 2**32
        start = "1 1" if numbers[0] + numbers[1] > 1.2 else "-1 2.5"
        counts = " ".join(f"i{at}:{value:.4f}" for at, value in enumerate(numbers))
        yield f"{start} 'r{row} |n {counts} |c {' '.join(f'c{at}={key:08x}' for at, key in enumerate(categories))}\n"


def trainers(data: Path, ours: Path, theirs: Path) -> list[Callable]:
    """Our command, and Vowpal Wabbit's with each of its two updates."""
    vw = [*_VW, "-d", data, "--loss_function", "logistic", "-f", theirs]
    return [command(*IRONSKETCH, "train", data, "--epochs", 1, "-o", ours), command(*vw), command(*vw, "--sgd")]


def predictors(data: Path, ours: Path, theirs: Path) -> list[Callable]:
    vw = [*_VW, "-d", data, "--testonly", "-i", theirs, "--binary", "-p", theirs.with_suffix(".txt")]
    return [command(*IRONSKETCH, "predict", ours, data), command(*vw)]


def main(megabytes: float = 400) -> None:
    print_header("Vowpal Wabbit's format, whole process", ["Job", "Ours", "Peak MB", "Vowpal Wabbit", "Ratio"])
    with tempfile.TemporaryDirectory() as folder:
        data, *models = (Path(folder, name) for name in ("rows.vw", "m.isk", "m.model"))
        jobs = {"train --epochs 1": trainers(data, *models), "predict": predictors(data, *models)}
        for name, rows in (("messages", messages), ("clicks", _clicks)):
            once_over = "".join(rows(np.random.default_rng(0))).encode()
            with data.open("wb") as file:
                file.writelines([once_over] * max(round(megabytes * 1e6 / len(once_over)), 1))
            for job, commands in jobs.items():
                own, *peers = race(*commands, rounds=2, seconds=3)
                best = min(cost.seconds for cost in peers)
                print_row(
                    f"`{job}`, {data.stat().st_size / 1e6:.0f} MB of {name}",
                    duration(own.seconds),
                    round(own.megabytes),
                    duration(best),
                    f"{best / own.seconds:.2f}x",
                )
