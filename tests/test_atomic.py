"""An output replaces only a file of its own kind."""

from pathlib import Path

import pandas as pd
import pytest

import ironsketch as isk
from tests.samples import blobs

OTHERS = {
    "part1.csv": "x0,label\n1,0\n",
    "rules.toml": "[x0]\nup = 1\n",
    "rows.tsv": "0\tsee you at lunch\n1\twin a prize\n",
    "notes.html": "<!doctype html><p>my own page",
    "config.h": "/* my own header */\n",
    "net.onnx": "\x08\x09\x12\x07pytorch",
}


@pytest.fixture
def fitted(cli):
    X, y = blobs(100, 3)
    pd.DataFrame(X).add_prefix("x").assign(label=y).to_csv("rows.csv", index=False)
    for name, content in OTHERS.items():
        Path(name).write_text(content)
    cli("train", "rows.csv", "-o", "m.isk")
    return isk.load("m.isk"), X, y


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "command",
    [
        "train absent.csv -o {}",
        "threshold m.isk absent.csv --positive 1 --max-false-alarms 0.1 -o {}",
        "predict m.isk absent.csv -o {}",
        "evaluate m.isk absent.csv --report {}",
        "audit m.isk absent.csv --threat rules.toml --report {}",
        "geometry absent.csv --report {}",
    ],
)
def test_commands_refuse_before_they_read_any_data(cli, fitted, command):
    before = contents()
    for name in OTHERS:
        ran = cli(*command.format(name).split())
        assert ran.status == 2
        assert f"{name} exists and is not" in ran.err
    assert contents() == before


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("export m.isk -o config.h", "config.h"),
        ("export m.isk -o net.onnx", "net.onnx"),
        ("train absent.csv -o new.isk", "new.isk.checkpoint"),
        *(("sweep absent.csv --threat linf:0.1 --out .", name) for name in ("best.isk", "results.csv", "report.html")),
        *(("reproduce --out .", name) for name in ("results.csv", "report.html")),
    ],
)
def test_outputs_that_a_command_names_itself_are_checked_too(cli, fitted, command, name):
    Path(name).write_text("mine\n")
    before, ran = contents(), cli(*command.split())
    assert (ran.status, contents()) == (2, before)
    assert f"{name} exists and is not" in ran.err


def test_python_replaces_its_own_files_and_no_others(fitted):
    model, X, y = fitted
    swept = isk.sweep(X, y, isk.Linf(0.1), budgets=[256], n_seeds=1, models=["wm"], random_state=0)
    writers = [
        (model.save, "config.h"),
        (isk.evaluate(model, X, y).to_html, "notes.html"),
        (isk.audit(model, X, y, isk.Linf(0.1)).to_html, "m.isk"),
        (swept.to_csv, "part1.csv"),
        (swept.to_html, "rules.toml"),
        (lambda path: isk.export(model, path), "config.h"),
        (lambda path: isk.export(model, path), "net.onnx"),
    ]
    for number, (write, other) in enumerate(writers):
        before = contents()
        with pytest.raises(isk.InputError, match="exists and is not"):
            write(other)
        assert contents() == before
        own = Path(f"own{number}").with_suffix(Path(other).suffix)
        own.touch()  # as mktemp leaves it
        write(own)
        first = own.stat().st_ino
        write(own)
        assert own.stat().st_ino != first


@pytest.mark.parametrize("classes", [2, 3])
def test_predictions_replace_predictions(cli, classes):
    X, y = blobs(30, 3, classes)
    pd.DataFrame(X).add_prefix("x").assign(label=y).to_csv("rows.csv", index=False)
    cli("train", "rows.csv", "-o", "m.isk")
    for options in ([], ["--scores"], []):
        assert cli("predict", "m.isk", "rows.csv", "-o", "said.txt", *options).status == 0
    assert len(Path("said.txt").read_text().splitlines()) == 30
