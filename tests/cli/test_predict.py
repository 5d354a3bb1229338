"""One line for each record, whatever the messages hold, and at once from a pipe."""

import csv
import io
import json
import os
import random
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ironsketch as isk
from ironsketch.cli.main import main
from ironsketch.readers.formats import source
from tests.samples import blobs, messages, payments

AWKWARD = ["", " ", "free", "lunch", "text", "Text", "label", "ham", "# ", "```", "sep=;", "Total", "5", "NA"]
AWKWARD += [",", ";", "|", "\t", '"', "\r", "\n", "\x0c", "\u2028", "{", "1:2"]


@pytest.fixture(scope="module")
def spam():
    return isk.OnlineLinear(random_state=0).fit(*messages())


@pytest.fixture
def predict(cli, spam):
    spam.save("spam.isk")

    def run(name, content, *options, model="spam.isk"):
        Path(name).write_bytes(content.encode())
        return cli("predict", model, name, "--scores", *options)

    return run


def assert_scores(ran, model, X):
    assert ran.status == 0, ran.err
    scores = [float(line.split("\t")[1]) for line in ran.out.split("\n")[:-1]]
    np.testing.assert_allclose(scores, model.decision_function(X), atol=1e-6)


def as_csv(rows, **style):
    text = io.StringIO()
    csv.writer(text, **style).writerows(rows)
    return text.getvalue()


@pytest.mark.parametrize("seed", range(25))
def test_no_message_changes_how_a_file_is_read(predict, spam, monkeypatch, seed):
    rng = random.Random(seed)
    monkeypatch.setattr(source, "BLOCK_BYTES", rng.choice([9, 1 << 20]))
    texts = ["".join(rng.choices(AWKWARD, k=rng.choice([1, 1, 2, 6]))) for _ in range(rng.choice([1, 3, 30]))]
    lines = [text.replace("\n", " ") for text in texts]
    assert_scores(predict("a", "".join(f"{line}\n" for line in lines), "--format", "text"), spam, lines)
    assert_scores(predict("a.jsonl", "".join(json.dumps({"text": text}) + "\n" for text in texts)), spam, texts)
    assert_scores(predict("a.csv", as_csv([text] for text in ["text", *texts])), spam, texts)
    assert_scores(predict("a.csv", as_csv([["id", "text"], *enumerate(texts)])), spam, texts)
    assert_scores(predict("a.csv", as_csv([text, "ham"] for text in texts), "--label", "1"), spam, texts)


@pytest.mark.parametrize(
    "first", ["hi\tfree cash", "Text", "win\rcash", "1 2:3", "Call, text, or write", "@relation x", "1 |a b", "{free}"]
)
def test_each_line_of_an_unnamed_format_is_a_message(predict, spam, first):
    assert_scores(predict("piped", f"{first}\n{first}\n\n"), spam, [first, first, ""])


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("piped", "label,text\nham,hello\n", "--format text or --format csv"),
        ("piped", "ham\thello\n", "--format text or --format tsv"),
        ("piped", '{"text": "hi", "rest": "free cash"}\n', "--format text or --format jsonl"),
        ("piped", "one\rtwo\r", "no line feed"),
        ("a.csv", "hello\nfree cash\n", "--no-header"),
        ("a.csv", "text\nfree\rcash\n", "line 2: it is unclear whether this carriage return"),
        ("a.tsv", 'id\ttext\n1\t"free\n2\tcash"\n', "line 2: it is unclear whether these 2 lines"),
    ],
)
def test_an_ambiguous_file_is_refused(predict, name, content, cause):
    ran = predict(name, content)
    assert (ran.status, ran.out) == (2, "")
    assert cause in ran.err


def test_a_piece_of_a_message_is_not_taken_for_a_label(cli, predict):
    texts, y = messages()
    Path("rows.tsv").write_text(as_csv(zip(y, texts, strict=True), delimiter="\t"), encoding="utf-8")
    cli("train", "rows.tsv", "--label", "0", "-o", "m.isk")
    assert_scores(predict("a.tsv", "ham\ttext\nspam\tfree\n", model="m.isk"), isk.load("m.isk"), ["text", "free"])
    assert "none of the model's classes" in predict("a.csv", "free cash\thi\n", "--no-header", model="m.isk").err


def test_empty_records_keep_their_lines(predict, spam):
    texts = ["hi", "", "win", None, "ok"]
    assert_scores(predict("a.csv", pd.DataFrame({"text": texts}).to_csv(index=False)), spam, texts)
    assert_scores(predict("a.csv", "text\nhi\n\nwin\n\nok\n"), spam, texts)  # as Polars writes a gap
    X, y = blobs(columns=2)
    model = isk.OnlineLinear().fit(pd.DataFrame(X, columns=["a", "b"]), y)
    model.save("m.isk")
    frame = pd.DataFrame({"a": [None, 1, None], "b": [None, 2, None]}, dtype=float)
    for header in (True, False):
        assert_scores(predict("a.csv", frame.to_csv(index=False, header=header) + "\n", model="m.isk"), model, frame)


@pytest.mark.parametrize("above", [1, 1500])
def test_json_keys_match_in_any_case(predict, spam, above):
    content = '{"text": "lunch", "meta": {"a": [1]}}\n' * above + '{"Text": "free"}\n{"TEXT": "home", "text": "cash"}\n'
    assert_scores(predict("a.jsonl", content), spam, ["lunch"] * above + ["free", "cash"])


@pytest.mark.parametrize("half", [r"\ud83d", r"\udc00"])
def test_half_a_surrogate_pair_in_json_is_a_replacement_character(predict, spam, half):
    assert_scores(predict("a.jsonl", f'{{"text": "free{half}cash"}}\n'), spam, ["free\ufffdcash"])


def test_labels_are_one_inert_field_and_name_the_scores(cli):
    X, y = blobs(classes=3)
    model = isk.OnlineLinear().fit(X, np.array(["a\tb", "c\x1b[2J", "می\u200cشود"])[y])
    model.save("m.isk")
    np.savez("rows.npz", X=X)
    names = [r"a\tb", r"c\x1b[2J", "می\u200cشود"]
    ran = cli("predict", "m.isk", "rows.npz", "--scores")
    rows = [line.split("\t") for line in ran.out.splitlines()]
    assert ran.err == "\t".join(["label", *names]) + "\n"
    assert [row[0] for row in rows] == [names[np.argmax(np.array(row[1:], float))] for row in rows]
    assert (len(rows), {len(row) for row in rows}) == (len(X), {4})
    for _ in range(2):  # the second run replaces the file
        assert cli("predict", "m.isk", "rows.npz", "--scores", "--column-names", "-o", "said.tsv").status == 0
    assert Path("said.tsv").read_text(encoding="utf-8") == ran.err + ran.out


def converse(monkeypatch, arguments, questions):
    """Write each question to `predict -` only once the one before it has its answer."""
    (taken, asked), (heard, said) = os.pipe(), os.pipe()
    with (
        os.fdopen(taken) as stdin,
        os.fdopen(said, "w") as stdout,
        os.fdopen(heard) as answers,
        ThreadPoolExecutor(2) as pool,
    ):
        monkeypatch.setattr(sys, "stdin", stdin)
        monkeypatch.setattr(sys, "stdout", stdout)
        run = pool.submit(main, ["predict", "m.isk", "-", *arguments])
        run.add_done_callback(lambda _: os.write(said, b"end\n"))
        with os.fdopen(asked, "wb", buffering=0) as pipe:
            replies = []
            for pieces in questions:
                for piece in pieces:
                    pipe.write(piece)
                    time.sleep(0.02)
                replies.append(pool.submit(answers.readline).result(timeout=60).strip())
        assert (run.result(), answers.readline()) == (0, "end\n")
    return replies


@pytest.mark.parametrize(
    ("options", "questions"),
    [
        ([], [[b"free ", b"cash\n"], [b"lunch\r\n"]]),
        (["--encoding", "cp1252"], [[b"gr\xf6\xdfe cash\n"], [b"lunch\n"]]),
        (["--format", "jsonl"], [[b"\n", b'{"text": "free cash"}\n'], [b'{"Text": "lunch"}\n']]),
        (["--format", "csv"], [[b"\xef\xbb\xbfid,text\n", b'1,"free\n', b'cash"\n'], [b"2,lunch\n"]]),
    ],
)
def test_messages_are_answered_as_they_arrive(cli, spam, monkeypatch, options, questions):
    spam.save("m.isk")
    assert converse(monkeypatch, options, questions) == ["spam", "ham"]


def test_rows_are_answered_as_they_arrive(cli, monkeypatch):
    isk.OnlineLinear(random_state=0).fit(*payments()).save("m.isk")
    rows = [[b"amount,logins,risk,channel\n", b"600,0,0.005,web\n"], [b"20,9,,shop\n"]]
    assert converse(monkeypatch, [], rows) == ["fraud", "ok"]


def test_sparse_rows_are_answered_as_they_arrive(cli, monkeypatch):
    Path("rows.svm").write_text("1 1:1\n-1 2:1\n" * 9)
    cli("train", "rows.svm", "-o", "m.isk")
    assert converse(monkeypatch, [], [[b"0 1:1\n0 2"], [b":1\n"]]) == ["1", "-1"]
