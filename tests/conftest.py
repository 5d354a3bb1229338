import gc
import json
import os
from typing import NamedTuple

import pytest

import ironsketch as isk
from ironsketch.cli.main import main

# Idle library threads would spin on the core that the other test process needs. NumPy is not loaded yet.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
os.environ.setdefault("OMP_WAIT_POLICY", "passive")


def pytest_collection_finish():
    """The collector need not search what the imports made, nor search often."""
    gc.freeze()
    gc.set_threshold(50_000)


class Ran(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture(scope="session")
def digits():
    return isk.datasets.load_mnist_3v7()


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs a command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        return Ran(status, *capsys.readouterr())

    return run
