"""How a run ends: status 1 is a missed gate and nothing else, and every message is one plain line."""

import errno
import os
import subprocess
import sys
import warnings
from pathlib import Path

import pandas as pd
import pytest

import ironsketch as isk
from tests.samples import messages

needs_full_device = pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")


@pytest.fixture(autouse=True)
def model(cli):
    texts, y = messages()
    pd.DataFrame({"text": texts, "label": y}).to_csv("sms.csv", index=False)
    isk.OnlineLinear(random_state=0).fit(texts, y).save("m.isk")


def process(command, before="", **options):
    script = f"import sys\n{before}\nfrom ironsketch.cli.main import run\nsys.exit(run())"
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.run([sys.executable, "-c", script, *command.split()], **streams | options)


def test_a_missed_gate_exits_1_when_nobody_reads():
    reader, writer = os.pipe()
    os.close(reader)
    done = process("audit m.isk sms.csv --threat words:add=20 --min-accuracy 0.99", stdout=writer, stderr=writer)
    os.close(writer)
    assert done.returncode == 1


@pytest.mark.parametrize("error", [EOFError("cut short"), ValueError("odd"), AssertionError(), SystemExit(1)])
def test_a_crash_exits_3(cli, monkeypatch, error):
    def crash(path):
        raise error

    monkeypatch.setattr("ironsketch.model.file.load_model", crash)
    ran = cli("inspect", "m.isk")
    assert ran.status == 3
    assert "Traceback" in ran.err
    assert "not a verdict" in ran.err


def test_a_broken_installation_exits_3():
    assert process("inspect m.isk", before="sys.modules['cyclopts'] = None").returncode == 3


_CTRL_C = """
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)
class Callback:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)
def wrapped():
    try:
        signal.raise_signal(signal.SIGINT)
    except KeyboardInterrupt:
        pass
    raise ImportError("could not load")
sys.addaudithook(lambda event, details: event == "import" and details[0] == {module!r} and {action})
"""


@pytest.mark.parametrize(
    ("module", "action"),
    [("cyclopts", "signal.raise_signal(signal.SIGINT)"), ("numpy", "wrapped()"), ("numpy", "Callback()")],
)
def test_ctrl_c_during_imports_prints_nothing(module, action):
    done = process("inspect m.isk", before=_CTRL_C.format(module=module, action=action))
    assert (done.returncode, done.stderr) == (130, b"")


def test_words_that_the_terminal_lacks_are_escaped():
    done = process("inspect m.isk", env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert (done.returncode, done.stderr) == (0, b"")
    assert "привет".encode("ascii", "backslashreplace") in done.stdout


@pytest.mark.parametrize(
    "command", ["train sms.csv -o m.isk", "predict m.isk sms.csv -o said.txt", "export m.isk -o m.h"]
)
def test_a_full_disk_names_the_file_and_keeps_the_old_one(cli, monkeypatch, command):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = {path: path.read_bytes() for path in Path().iterdir()}
    monkeypatch.setattr(os, "fsync", full)
    ran = cli(*command.split())
    assert (ran.status, ran.err) == (2, f"ironsketch: {command.split()[-1]}: No space left on device\n")
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@needs_full_device
def test_a_full_standard_output_is_named():
    with Path("/dev/full").open("wb") as full:
        done = process("inspect m.isk", stdout=full)
    assert (done.returncode, done.stderr) == (2, b"ironsketch: standard output: No space left on device\n")


def test_a_warning_is_one_plain_line(cli, monkeypatch):
    from ironsketch.model.file import load_model

    def warn_and_load(path):
        warnings.warn("two\nlines \x1b[2J", stacklevel=1)
        return load_model(path)

    monkeypatch.setattr("ironsketch.model.file.load_model", warn_and_load)
    ran = cli("inspect", "m.isk", "--json")
    assert (ran.status, ran.err) == (0, "ironsketch: warning: two lines \\x1b[2J\n")
    assert ran.json["model"] == "linear"


@needs_full_device
def test_a_full_disk_while_rows_are_mixed_names_the_folder(cli, monkeypatch):
    monkeypatch.setattr("tempfile.TemporaryFile", lambda dir: Path("/dev/full").open("w+b"))  # noqa: SIM115
    monkeypatch.setattr("ironsketch.training.stream.WINDOW_SIZE", 1000)
    pd.read_csv("sms.csv").sort_values("label").to_csv("sms.csv", index=False)
    ran = cli("train", "sms.csv", "-o", "new.isk", "--epochs", "2")
    assert (ran.status, ran.err) == (2, f"ironsketch: a temporary file in {Path.cwd()}: No space left on device\n")
