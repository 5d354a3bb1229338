"""Each command on a small job: the first run on a machine, which compiles, and later runs."""

import os
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import dump_svmlight_file

from benchmarks import corpora
from benchmarks.harness import IRONSKETCH, command, duration, print_header, print_row, race

COMMANDS = [
    "--help",
    "train --help",
    "reproduce",
    "train table.csv -o table.isk",
    "train rows.svm -o rows.isk",
    "train text.csv -o text.isk",
    "train text.csv --model awm --threat words:add=3 -o awm.isk",
    "train text.csv --budget 2KB --threat words:add=3 -o compact.isk",
    "train rows.npz --model spectral -o spectral.isk",
    "train rows.npz --model prototypes --threat l2:0.3 -o prototypes.isk",
    "predict table.isk table.csv",
    "predict rows.isk rows.svm",
    "predict text.isk text.csv",
    "inspect text.isk",
    "audit table.isk table.csv --threat linf:0.1 --train table.csv --report r.html",
    "audit text.isk text.csv --threat words:add=3 --train text.csv --report r.html",
    "audit prototypes.isk rows.npz --threat l2:0.3 --report r.html",
    "geometry rows.npz --report r.html",
    "sweep rows.npz --threat linf:0.1 --budgets 64,256 --out {fresh}",
    "export text.isk -o text.h",
]


def main() -> None:
    print_header("Start-up", ["`ironsketch ...` on 1,000 rows", "First run", "Later runs", "Peak MB"])
    (frame, labels), (X, y), (texts, kinds, *_) = corpora.mixed_table(1000), corpora.numbers(1000, 20), corpora.sms()
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        frame.assign(label=labels).to_csv("table.csv", index=False)
        pd.DataFrame({"label": kinds[:1000], "text": texts[:1000]}).to_csv("text.csv", index=False)
        np.savez("rows.npz", X=X, y=y)
        dump_svmlight_file(X, y, "rows.svm")
        for number, words in enumerate(COMMANDS):
            env = os.environ | {"NUMBA_CACHE_DIR": str(Path(folder, f"cache{number}"))}

            def run(words: str = words, env: dict[str, str] = env) -> object:
                return command(*IRONSKETCH, *words.format(fresh=tempfile.mkdtemp(dir=folder)).split(), env=env)()

            first, (later,) = run(), race(run, rounds=2)
            print_row(
                f"`{words.format(fresh='out')}`",
                duration(first.seconds),
                duration(later.seconds),
                round(later.megabytes),
            )
