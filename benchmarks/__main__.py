"""Run benchmark suites, print their tables and record them in RESULTS.md: python -m benchmarks [SUITE ...]"""

import compileall
import os
import re
import sys
from importlib import import_module
from pathlib import Path

import ironsketch
from benchmarks.harness import TABLES

RESULTS = Path(__file__).with_name("RESULTS.md")
SUITES = {
    "headline": "headline.main",
    "files": "headline.big_files",
    "vowpal": "vowpal.main",
    "evaluate": "evaluation.main",
    "accuracy": "accuracy.main",
    "detectors": "detectors.main",
    "pairs": "small_text.word_pairs",
    "scorecards": "scorecards.speed",
    "scorecard-accuracy": "scorecards.accuracy",
    "scorecard-digits": "scorecards.ten_digits",
    "typos": "text.typos",
    "characters": "text.characters",
    "text": "text.speed",
    "flash": "flash.main",
    "certificates": "certificates.main",
    "tfidf": "tfidf.main",
    "queries": "queries.main",
    "queries-art": "queries.against_art",
    "wide": "wide.main",
    "growth": "growth.main",
    "startup": "startup.main",
    "tables": "tables.linear",
    "rbf-tables": "tables.rbf",
    "spectral": "spectral.main",
    "poisoning": "poisoning.accuracy",
    "poisoning-speed": "poisoning.speed",
    "poisoning-digits": "poisoning.digits",
    "cluster": "cluster.main",
}


def record(suite: str) -> None:
    """Put the tables just printed in place of the suite's earlier ones."""
    preface, *parts = re.split(r"<!-- (.+) -->\n", RESULTS.read_text("utf-8"))
    sections = dict(zip(parts[::2], parts[1::2], strict=True))
    sections[suite] = "".join(
        f"### {title} (`{suite}`)\n\n" + "\n".join(rows) + "\n\n" for title, rows in TABLES.items()
    )
    ordered = (f"<!-- {name} -->\n{sections[name]}" for name in SUITES if name in sections)
    RESULTS.write_text(preface + "".join(ordered), "utf-8")


if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(SUITES):
        sys.exit(f"There is no suite {unknown.pop()!r}. The suites are {', '.join(SUITES)}.")
    # pip compiled the peers' bytecode; an editable install may have none.
    compileall.compile_dir(Path(ironsketch.__file__).parent, quiet=1)
    for suite in sys.argv[1:] or SUITES:
        module, function = SUITES[suite].split(".")
        getattr(import_module(f"benchmarks.{module}"), function)()
        if "ONLY" not in os.environ:
            record(suite)
        TABLES.clear()
