"""`ironsketch evaluate` against a pandas and scikit-learn script that prints the same measures, as whole processes."""

import sys
from pathlib import Path

import joblib
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks import corpora
from benchmarks.harness import IRONSKETCH, SCRATCH, command, duration, print_header, print_row, race

_TRAINING_ROWS = 20_000
# The peer at its best: the threaded reader, one pass of the model, and each measure computed once.
_SCRIPT = """
import sys, joblib, pandas
from benchmarks.by_hand import measures
X = pandas.read_csv(sys.argv[2], engine="pyarrow")
y = X.pop("label").to_numpy()
print(measures(joblib.load(sys.argv[1]), X, y))
"""


def main(rows: int = 1_000_000) -> None:
    print_header(
        f"Evaluating {rows:,} rows of CSV", ["Columns", "ironsketch", "Script", "Ratio", "Peak MB", "Script's"]
    )
    X, y = corpora.numbers(rows, 20)
    tables = {"20 numbers": (pd.DataFrame(X).add_prefix("n"), y), "8 numbers, 3 categories": corpora.mixed_table(rows)}
    train, test, ours, theirs = (Path(SCRATCH.name, name) for name in ("fit.csv", "test.csv", "e.isk", "e.joblib"))
    for name, (frame, y) in tables.items():
        frame.assign(label=y).to_csv(test, index=False)
        frame.assign(label=y)[:_TRAINING_ROWS].to_csv(train, index=False)
        command(*IRONSKETCH, "train", train, "-o", ours, "--seed", "0")()
        categories = [column for column in frame if column.startswith("c")]
        steps = make_column_transformer(
            (OneHotEncoder(handle_unknown="ignore"), categories), remainder=StandardScaler()
        )
        model = make_pipeline(steps, LogisticRegression()) if categories else LogisticRegression()
        joblib.dump(model.fit(frame[:_TRAINING_ROWS], y[:_TRAINING_ROWS]), theirs)
        own, peer = race(
            command(*IRONSKETCH, "evaluate", ours, test),
            command(sys.executable, "-c", _SCRIPT, theirs, test),
            seconds=6,
        )
        times = duration(own.seconds), duration(peer.seconds), f"{peer.seconds / own.seconds:.1f}x"
        print_row(name, *times, f"{own.megabytes:.0f}", f"{peer.megabytes:.0f}")
