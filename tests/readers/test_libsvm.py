"""LIBSVM files: every spelling of the same rows, every refusal, and a fuzz against a slow reference."""

import bz2
import gzip
import lzma
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from ironsketch.errors import InputError
from ironsketch.readers.dataset import Dataset
from ironsketch.readers.formats import sparse_text
from ironsketch.readers.options import ReadOptions

CLEAN = "1 1:0.5 4:12 7:0.125\n-1 2:1 4:-0.5 19:5\n"
ROWS = [(1, {1: 0.5, 4: 12, 7: 0.125}), (-1, {2: 1, 4: -0.5, 19: 5})]


def read(tmp_path, content, name="rows.svm"):
    path = tmp_path / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    rows = []
    for X, labels in list(Dataset([path]).batches()):  # kept, to show that no batch's memory is used again too soon
        assert (X.indptr.dtype, X.ids.dtype, X.values.dtype) == (np.int64, np.uint64, np.float64)
        for code, start, end in zip(labels.codes, X.indptr[:-1], X.indptr[1:], strict=True):
            entries = dict(zip(X.ids[start:end].tolist(), X.values[start:end].tolist(), strict=True))
            assert len(entries) == end - start
            rows.append((float(labels.spellings[code]), entries))
    return rows


SAME = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "bom": "\ufeff" + CLEAN,
    "utf-16": CLEAN.encode("utf-16"),
    "tabs": CLEAN.replace(" ", "\t"),
    "spaces": CLEAN.replace(" ", "  ").replace("\n", " \n"),
    "no final newline": CLEAN.rstrip(),
    "blank lines": CLEAN.replace("\n", "\n\n \n"),
    "comments": "# by a tool: é\n" + CLEAN.replace("\n", " # doc 1:2\n"),
    "qid": re.sub(r"(?m)^(\S+)", r"\1 qid:7", CLEAN),
    "labels": "+1" + CLEAN[1:].replace("-1 ", "-1.0000000000 "),
    "exponents": re.sub(r":(\S+)", lambda match: f":{float(match[1]):.3E}", CLEAN),
    "bare dots": CLEAN.replace("0.", ".").replace(":12", ":12."),
    "unsorted": "1 7:0.125 1:0.5 4:12\n-1 19:5 4:-0.5 2:1\n",
    "zeros": CLEAN.replace(" 4:", " 3:0 30:-0.0 4:"),
    "repeated id": CLEAN.replace("4:12", "4:10 9:1 4:2 9:-1"),
    "gz": gzip.compress(CLEAN.encode()),
    "bz2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("name", ["rows.svm", "rows"])
@pytest.mark.parametrize("case", SAME)
def test_spellings_give_the_same_rows(tmp_path, case, name):
    assert read(tmp_path, SAME[case], name) == ROWS


def test_ids_and_values_are_kept_as_written(tmp_path):
    rows = read(tmp_path, f"1 0:1 {2**32 + 9}:1e39 {2**63 - 1}:2\n0\n")
    assert rows == [(1, {0: 1, 2**32 + 9: 1e39, 2**63 - 1: 2}), (0, {})]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("1 7:nan 9:2", "NaN"),
        ("1 7:inf 9:2", "infinite"),
        ("1 7:1e999", "overflows"),
        ("1 -7:1 8:1", "negative index"),
        (f"1 {2**63}:2", r"past the limit of 2\^63"),
        (f"1 {2**64 + 9}:2", r"past the limit of 2\^63"),
        ("1 1:1 7 9:2", "no colon"),
        ("1 7: 9:2", "no value"),
        ("1 7:2,5", "decimal comma"),
        ("spam 1:1", "label 'spam' is not a number"),
        ("nan 1:1", "NaN"),
        ("1:1 2:1", "no label"),
        ("\0\x01\x02 1:1", "not text"),
    ],
)
def test_refusals_name_file_line_and_cause(tmp_path, monkeypatch, line, cause):
    monkeypatch.setattr(sparse_text, "BLOCK_BYTES", 100)
    with pytest.raises(InputError, match=rf"rows\.svm, line 17: .*{cause}"):
        read(tmp_path, CLEAN.replace("\n", "\r\n") * 8 + line + "\n" + CLEAN)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no rows"),
        (b"# nothing\n\n", "no rows"),
        (gzip.compress(CLEAN.encode())[:-9], "gzip stream ends early"),
        (gzip.compress(CLEAN.encode())[:-8] + bytes(8), "gzip stream is corrupt"),
        (lzma.compress(CLEAN.encode())[:30] + bytes(80), "xz stream is corrupt"),
        (b"".join(b"%d 1:1\n" % label for label in range(1001)), "more than 1000 distinct labels"),
    ],
    ids=range(6),
)
def test_bad_files_are_refused(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, content)


@pytest.mark.parametrize("above", [0, 20])
def test_line_length_is_limited(tmp_path, above):
    with pytest.raises(InputError, match=f"line {above + 1}: .*16 MB"):
        read(tmp_path, b"1 1:1\n" * above + b"1" + b" 1:1" * (5 << 20))


def test_kept_batches_are_not_overwritten(tmp_path, monkeypatch):
    monkeypatch.setattr(sparse_text, "BLOCK_BYTES", 64)
    rows = read(tmp_path, "".join(f"1 {row}:{row}\n" for row in range(1, 300)))
    assert rows == [(1, {row: row}) for row in range(1, 300)]


def test_labels_are_optional_when_predicting(tmp_path):
    (tmp_path / "rows").write_text("1:2 3:4\n? 5:6\n")
    [batch] = Dataset([tmp_path / "rows"], ReadOptions(labelled=False)).batches()
    assert (batch.X.indptr.tolist(), batch.X.ids.tolist(), batch.labels) == ([0, 2, 3], [1, 3, 5], None)


def test_fuzz_with_bounds_checks():
    environment = os.environ | {"NUMBA_BOUNDSCHECK": "1"}
    subprocess.run([sys.executable, Path(__file__).with_name("fuzz.py"), "1500"], env=environment, check=True)
