"""Write the table of word characters and case folds from this Python's Unicode data.

Saved models depend on the table, so a new one needs a new model format version.
"""

import itertools
import json
import sys
import unicodedata
from pathlib import Path

TARGET = Path(__file__).parents[1] / "src/ironsketch/features/unicode.json"

if __name__ == "__main__":
    in_words = [point for point in range(sys.maxunicode + 1) if unicodedata.category(chr(point))[0] in "LNM"]
    runs = (list(run) for _, run in itertools.groupby(enumerate(in_words), lambda pair: pair[1] - pair[0]))
    table = {
        "version": unicodedata.unidata_version,
        "word_ranges": [[run[0][1], run[-1][1]] for run in runs],
        "folds": [
            [point, *map(ord, chr(point).casefold())] for point in in_words if chr(point).casefold() != chr(point)
        ],
    }
    TARGET.write_text(json.dumps(table, separators=(",", ":")) + "\n")
