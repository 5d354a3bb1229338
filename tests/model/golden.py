"""The models behind the golden files. Run this only to add a new format version's files; never rewrite old ones."""

import json
from pathlib import Path

import pandas as pd

import ironsketch as isk
from ironsketch.model.file import FORMAT_VERSION
from tests.samples import blobs, messages, payments

FOLDER = Path(__file__).with_name("golden")


def cases():
    numbers, text, table = blobs(60, 4, 3), messages(60), payments(60, gaps=True)
    return {
        "linear": (isk.OnlineLinear(), *table),
        "vector": (isk.OnlineLinear(), *numbers),
        "wm": (isk.WMSketch(size=30, depth=3, mode="recovery", word_pairs=True), *text),
        "awm": (isk.AWMSketch(size=16, active=4, threat=isk.Linf(0.1, bounds=(-9, 9))), *numbers),
        "compact": (isk.CompactClassifier(budget=48, threat=isk.Words(add=1)), *text),
        "spectral": (isk.SpectralClassifier(n_components=3, n_landmarks=6), *numbers),
        "prototypes": (isk.PrototypeClassifier(n_prototypes=6), *numbers),
        "limited": (isk.OnlineLinear(positive="fraud", max_false_alarms=0.3), *payments(200, gaps=True)),
        "typos": (isk.CompactClassifier(budget=128, threat=isk.Typos(1, attackers=["spam"])), *text),
        "scorecard": (isk.Scorecard(budget=128), *table),
        "ensemble": (isk.Ensemble(isk.WMSketch(size=16, random_state=1), n_members=3), *text),
        "voters": (isk.SpectralClassifier(n_components=3, n_voters=5), *numbers),
        "table-prototypes": (isk.PrototypeClassifier(n_prototypes=4), *table),
    }


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    expected = {}
    for name, (estimator, X, y) in cases().items():
        file = f"format{FORMAT_VERSION}-{name}.isk"
        estimator.set_params(random_state=0).fit(X, y).save(FOLDER / file)
        rows = (
            X[:4].to_dict("list") if isinstance(X, pd.DataFrame) else X[:4] if isinstance(X, list) else X[:4].tolist()
        )
        expected[file] = {"X": rows, "scores": estimator.decision_function(X[:4]).tolist(), "nbytes": estimator.nbytes_}
    (FOLDER / f"format{FORMAT_VERSION}.json").write_text(json.dumps(expected) + "\n")
