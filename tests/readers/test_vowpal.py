"""Vowpal Wabbit's text format."""

import json
import random
from collections import Counter

import numpy as np
import pytest
from sklearn.utils import murmurhash3_32

from ironsketch.cli.main import main
from ironsketch.errors import InputError
from ironsketch.readers.dataset import Dataset
from ironsketch.readers.formats import sparse_text
from ironsketch.readers.options import ReadOptions


def read(tmp_path, content, name="a.vw", **options):
    """Each row as its label, its weight and its features."""
    (tmp_path / name).write_bytes(content.encode())
    rows = []
    for X, labels in Dataset([tmp_path / name], ReadOptions(**options)).batches():
        for row, (start, end) in enumerate(zip(X.indptr[:-1], X.indptr[1:], strict=True)):
            weight = 1.0 if labels is None or labels.weights is None else labels.weights[row]
            features = dict(zip(X.ids[start:end].tolist(), X.values[start:end].tolist(), strict=True))
            rows.append((labels and labels.spellings[labels.codes[row]], weight, features))
    return rows


def id_of(*names):
    key = 0
    for name in filter(None, names):
        key = key + int(name) if name.isdigit() else murmurhash3_32(name, key % 2**32, positive=True)
    return key


def generated(seed, count):
    """Lines in every spelling, and what each means."""
    rng = random.Random(seed)

    def name():
        length = rng.choice([1, 2, 3, 4, 5, 7, 8, 9, 20, 62, 63, 64, 65, 150])
        return rng.choice([str(rng.randrange(10**6)), "w" + "".join(rng.choices("abzé_#'=1.,", k=length - 1))])

    def number():
        value = rng.choice([rng.randrange(4), rng.uniform(0, 9), rng.uniform(0, 1e-5)])
        return rng.choice(["{}", "{:.3f}", "{:e}", "{:.25f}", "{:+.1f}"]).format(value)

    for _ in range(count):
        label, weight, features = rng.choice(["1", "-1"]), rng.choice([None, number()]), Counter()
        line = " ".join(filter(None, [label, weight])) + rng.choice([" ", " tag", " 'id:7 ", " 7", "  "])
        for _ in range(rng.randrange(1, 4)):
            space = rng.choice(["", name()])
            scale, unnamed = rng.choice([None, number()]) if space else None, 0
            line += f"|{space}" + (f":{scale}" if scale else "")
            for _ in range(rng.randrange(6)):
                word, value = name(), rng.choice(["", "-"]) + number().lstrip("+")
                token, key, size = rng.choice(
                    [
                        (word, id_of(space, word), 1),
                        (f"{word}:{value}", id_of(space, word), value),
                        (f"{word}:r:d ", id_of(space, word, "r:d"), None),
                        (f":{value}", id_of(space) + unnamed, value),
                    ]
                )
                unnamed += token.startswith(":")
                line += rng.choice([" ", " ", "  ", "\t"]) + token
                features[key] += 1 if size is None else float(size) * float(scale or 1)
            line += rng.choice(["", " "])
        yield line, (label, float(weight or 1), {key: value for key, value in features.items() if value})


@pytest.mark.parametrize("ending", ["\n", "\r\n\r\n"])
def test_generated_rows(tmp_path, monkeypatch, ending):
    monkeypatch.setattr(sparse_text, "BLOCK_BYTES", 3000)
    lines, expected = zip(*generated(0, 500), strict=True)
    assert read(tmp_path, ending.join(lines)) == list(expected)


def test_rows_are_as_vowpal_wabbit_parses_them(tmp_path):
    vowpalwabbit = pytest.importorskip("vowpalwabbit")
    workspace, mask = vowpalwabbit.Workspace("--noop --noconstant -b 24", quiet=True), 2**24 - 1
    lines = [line for line, _ in generated(1, 300)]
    for line, (label, weight, features) in zip(lines, read(tmp_path, "\n".join(lines)), strict=True):
        example, theirs = workspace.parse(line), Counter()
        for key, value in example.iter_features():
            theirs[key // workspace.get_stride() & mask] += value
        assert (float(label), weight) == pytest.approx(
            (example.get_simplelabel_label(), example.get_simplelabel_weight()), rel=1e-5
        )
        ours = {key & mask: value for key, value in features.items()}
        assert ours == pytest.approx({key: value for key, value in theirs.items() if value}, rel=1e-4), line


def test_a_label_option_does_not_make_a_table_of_it(tmp_path):
    for name in ("rows.vw", "rows"):
        rows = read(tmp_path, "-1 |box height:1.000 width:2.5\n", name, label="0")
        assert rows == [("-1", 1, {id_of("box", "height"): 1, id_of("box", "width"): 2.5})]


def test_numbered_features_are_libsvm_ids(tmp_path):
    assert read(tmp_path, "1 | 3:0.5 70000000000:2 5\n") == read(tmp_path, "1 3:0.5 70000000000:2 5:1\n", "a.svm")


def test_named_labels_and_a_base_of_zero(tmp_path):
    assert read(tmp_path, "späm 2 0 'x | 1\nham |\n") == [("späm", 2, {1: 1}), ("ham", 1, {})]


def test_predicting_needs_no_label(tmp_path):
    assert read(tmp_path, "id7| free\n", "rows", labelled=False) == [(None, 1, {id_of("free"): 1})]
    rows = read(tmp_path, "|a b\ntag|a b\n1 2 3 |a b\n", "rows", labelled=False)
    assert rows == [(None, 1, {id_of("a", "b"): 1})] * 3


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("1,2 |a b", "several labels"),
        ("1, 2 |a b", "several labels"),
        ("1:0.5 2:1 |a b", "costs"),
        ("shared |a b", "shared features"),
        ("1|a b", "no label"),
        ("|a b", "no label"),
        ("nan |a b", "NaN"),
        ("1 a:1 b:2", "no bar"),
        ("1 -2 |a b", "importance weight '-2'"),
        ("1 tag |a b", "a tag starts with"),
        ("1 1 0.5 |a b", "initial prediction"),
        ("7\t1 |a b", "before a tab"),
        ("1 |a b:", "no value"),
        ("1 |a b:NaN", "NaN"),
        ("1 |a b:1e200", "past the limit"),
        ("1 |a:x b", "'a:x' has a value that is not a number"),
        ("1 |a b:1,5", "decimal comma"),
        ("1 |a ip:10.0.0.1", "write = for the colon"),
    ],
)
def test_refusals_name_line_and_cause(tmp_path, line, cause):
    with pytest.raises(InputError, match=f"a.vw, line 3: .*{cause}"):
        read(tmp_path, f"1 |a b\n\n{line}\n-1 |a c\n")


@pytest.mark.parametrize(
    "content", ["1 |box height:1\n", "-1 2 id7|text hi there\n", "1 | 3:1 4:2\n", "1 | free cash\n", "ham |body hi\n"]
)
def test_recognised_without_an_extension(tmp_path, content):
    assert read(tmp_path, content * 3, "rows.txt") == read(tmp_path, content * 3)


@pytest.mark.parametrize(
    "content",
    ["label|x\n1|2\n", "1|2|3\n", "1 | 2 | 3\n", "ham | see you\n", "ham|see you\n", "1 | 0.5\n", "1,a |b c\n"],
)
def test_tables_with_bars_stay_tables(tmp_path, content):
    (tmp_path / "rows.txt").write_text(content + content.splitlines(keepends=True)[-1] * 3)
    assert Dataset([tmp_path / "rows.txt"], ReadOptions(label="0")).layout


def test_names_leave_out_what_occurs_once(tmp_path):
    (tmp_path / "a.vw").write_text("1 |box:2 width:3 colour:red |user ann | free\n-1 |box width colour:red | free\n")
    names = {"box^width", "box^colour^red", "free"}
    ids = np.array([id_of(*name.split("^")) for name in [*names, "user^ann"]], np.uint64)
    assert Dataset([tmp_path / "a.vw"]).feature_names(ids) == {id_of(*name.split("^")): name for name in names}


def boxes(path, shift=(0, 0)):
    """Tall boxes are 1, wide ones -1. `shift` moves each towards the other class."""
    rows = [(sign, sign * size) for sign in (1, -1) for size in np.linspace(0.1, 2, 20)]
    path.write_text(
        "".join(
            f"{sign} |box height:{size - sign * shift[0]} width:{sign * shift[1] - size} |from a@b.example\n"
            for sign, size in rows
        )
    )
    return str(path)


@pytest.mark.parametrize("options", [["--model", "linear"], ["--budget", "64"]])
def test_names_and_a_certificate_that_holds_for_the_file(tmp_path, capsys, options):
    def run(*words):
        capsys.readouterr()
        assert main(list(words)) == 0
        return capsys.readouterr()

    data, model, height = boxes(tmp_path / "a.vw"), tmp_path / "m.isk", id_of("box", "height")
    run("train", data, "-o", str(model), "--seed", "0", *options)
    assert f"box^height (id {height})" in run("inspect", str(model)).out
    assert b"a@b" not in model.read_bytes()
    audit = run("audit", str(model), data, "--threat", "linf:0.9", "--mask", str(height), "--json")
    attacked = run("evaluate", str(model), boxes(tmp_path / "b.vw", (0.9, 0)), "--json")
    assert 0 < json.loads(audit.out)["certified_accuracy"] == json.loads(attacked.out)["accuracy"] < 1
    (tmp_path / "a.csv").write_text("1,2\n" * 20)
    assert "Is this the right file?" in run("predict", str(model), str(tmp_path / "a.csv")).err


def test_damaged_lines_raise_only_input_errors(tmp_path):
    rng = random.Random(2)
    for _ in range(200):
        line = "1 " + "".join(rng.choices(["|", ":", " ", "1", "e", "-", ".", "'", "\t", "\r", "a" * 70], k=12))
        try:
            assert all(np.isfinite(list(features.values())).all() for _, _, features in read(tmp_path, line))
        except InputError as error:
            assert "a.vw, line" in str(error)


def test_predict_echoes_tags_if_asked(cli, tmp_path):
    (tmp_path / "rows.vw").write_text("1 |w a\n-1 |w b\n" * 5)
    cli("train", "rows.vw", "-o", "m.isk")
    (tmp_path / "new.vw").write_text("1 2 'x |w a\n\nid7|w b\n1 |w a\n'y\x7f|w b\n|w a\n")
    for _ in range(2):  # its own output may be replaced
        assert cli("predict", "m.isk", "new.vw", "--tags", "-o", "out.txt").status == 0
    assert (tmp_path / "out.txt").read_text() == "1\tx\n-1\tid7\n1\t\n-1\ty\\x7f\n1\t\n"
    (tmp_path / "new.svm").write_text("1 1:1\n")
    assert "Vowpal Wabbit" in cli("predict", "m.isk", "new.svm", "--tags").err
