"""Run benchmark suites and print Markdown tables: python -m benchmarks [SUITE ...]"""

import sys
from importlib import import_module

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
    "startup": "startup.main",
    "tables": "tables.linear",
    "rbf-tables": "tables.rbf",
    "spectral": "spectral.main",
    "poisoning": "poisoning.accuracy",
    "poisoning-speed": "poisoning.speed",
    "poisoning-digits": "poisoning.digits",
    "cluster": "cluster.main",
}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(SUITES):
        sys.exit(f"There is no suite {unknown.pop()!r}. The suites are {', '.join(SUITES)}.")
    for suite in sys.argv[1:] or SUITES:
        module, function = SUITES[suite].split(".")
        getattr(import_module(f"benchmarks.{module}"), function)()
