"""Compare the LIBSVM parser with a slow reference on random files: `NUMBA_BOUNDSCHECK=1 python fuzz.py COUNT`."""

import csv
import io
import random
import re
import sys
import tempfile
from decimal import Decimal
from pathlib import Path

import numpy as np

from ironsketch.errors import InputError
from ironsketch.readers.formats import libsvm, sparse_text
from ironsketch.readers.formats.dialect import Dialect
from ironsketch.readers.formats.source import Source

NUMBER = r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?"


def reference(text):
    """The rows, or the number of the first bad line."""
    rows = []
    for number, line in enumerate(re.split(r"\r\n|\r|\n", text), 1):
        if not (tokens := re.findall(r"[^ \t]+", line.partition("#")[0])):
            continue
        if not re.fullmatch(NUMBER, tokens[0]) or len(tokens[0]) > 32 or np.isinf(float(tokens[0])):
            return number
        entries = {}
        for token in tokens[1:]:
            if token.startswith("qid:"):
                continue
            index, _, value = token.partition(":")
            if not re.fullmatch(rf"\+?[0-9]+:{NUMBER}", token) or int(index) >= 2**63 or abs(float(value)) > 1e300:
                return number
            entries[int(index)] = entries.get(int(index), 0.0) + float(value)
        rows.append((tokens[0], [entry for entry in entries.items() if entry[1]]))
    return rows


def parsed(path, on_threads):
    rows = []
    try:
        with Source(path) as source:
            source.map_blocks = source.map_blocks if on_threads else map
            for X, labels in sparse_text.read_blocks(libsvm.parse_block, True, source):
                entries = list(zip(X.ids.tolist(), X.values.tolist(), strict=True))
                for code, start, end in zip(labels.codes, X.indptr[:-1], X.indptr[1:], strict=True):
                    rows.append((labels.spellings[code], entries[start:end]))
    except InputError as error:
        return int(re.search(r", line (\d+):", str(error))[1])
    return rows


def digits(rng, most):
    count = rng.randint(1, most)
    return f"{rng.randrange(10**count):0{count}}"


def number(rng):
    return rng.random() * 10.0 ** rng.choice([0, 0, -3, 5, rng.randint(-320, 290)])


def halfway(rng):
    """Between two floats, which is the hardest to round."""
    below = number(rng)
    return (Decimal(below) + Decimal(np.nextafter(below, np.inf))) / 2


SPELLINGS = [
    lambda rng: digits(rng, 1),
    lambda rng: digits(rng, 10),
    lambda rng: f"{digits(rng, 1)}.{digits(rng, 10)}",
    lambda rng: digits(rng, 70),
    lambda rng: f"{digits(rng, 12)}.{digits(rng, 12)}",
    lambda rng: f".{digits(rng, 9)}",
    lambda rng: f"{digits(rng, 3)}.",
    lambda rng: repr(number(rng)),
    lambda rng: f"{number(rng):.6g}",
    lambda rng: f"{halfway(rng):.18e}",
    lambda rng: f"{halfway(rng):.16E}",
    lambda rng: f"0.0000{digits(rng, 22)}",
]


def value(rng):
    return rng.choice(["", "", "-", "+"]) + rng.choice(SPELLINGS[: rng.choice([3, 12])])(rng)


def random_file(rng):
    text = ""
    for _ in range(rng.randint(1, 6)):
        entries = [f"{digits(rng, rng.choice([1, 8, 9, 18]))}:{value(rng)}" for _ in range(rng.randint(0, 20))]
        text += rng.choice([" ", " ", " ", "\t", "  "]).join([rng.choice(["1", "-1", "+1.0", "2 qid:3"]), *entries])
        text += rng.choice(["\n", "\n", " \n", "\r\n", "\r", "# 1:2\n", "\n\n"])
    for _ in range(rng.choice([0, 0, 1, 3])):
        at = rng.randrange(len(text) + 1)
        text = text[:at] + rng.choice([*"0123456789:;.-+eE #\t\n\r\0\x0b,\xff", ""]) + text[at + rng.randint(0, 1) :]
    return text


def check_quote_scan(rng):
    """What the scan accepts as whole rows must be well formed for Python's strict CSV reader."""
    text = "".join(rng.choices('a,""\n\r', k=rng.randint(0, 12))) + "\n"
    end, stray, _ = Dialect(",").scan(text.encode())
    try:
        list(csv.reader(io.StringIO(text, newline=""), strict=True))
    except csv.Error:
        assert end < len(text), text
    else:
        assert (end, stray) == (len(text), False), text


def main(count):
    rng = random.Random(0)
    with tempfile.TemporaryDirectory() as folder:
        for at in range(count):
            text, path = random_file(rng), Path(folder, f"{at}.svm")  # writing over a file can wait for the disk
            path.write_bytes(text.encode("latin-1"))
            sparse_text.BLOCK_BYTES = rng.choice([16, 300, 4096])
            # Starting threads takes longer than parsing, so only some files get them.
            assert parsed(path, on_threads=at % 10 == 0) == reference(text), repr(text)
            check_quote_scan(rng)


if __name__ == "__main__":
    main(int(sys.argv[1]))
