import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

import ironsketch
from ironsketch import kernel_cache
from ironsketch.jit import compiled_methods
from ironsketch.sgd import sketch

PROBE = """
import numpy as np
from ironsketch.sgd import sketch
cells, _ = sketch.cells_and_signs(sketch.empty_sketch(1, 1000, 1, 0, median=False), np.arange(5))
print(sum(sketch._locate_all.stats.cache_hits.values()), cells.tolist())
"""


def test_kernels_are_cached_until_a_callee_in_another_file_changes(tmp_path):
    package = tmp_path / "ironsketch"
    shutil.copytree(Path(ironsketch.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__", "*.npz"))

    def probe():
        environment = os.environ | {"PYTHONPATH": str(tmp_path), "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        return subprocess.run(
            [sys.executable, "-B", "-c", PROBE], env=environment, capture_output=True, text=True, check=True
        ).stdout.split(" ", 1)

    cold, warm = probe(), probe()
    hashing = package / "sgd" / "hashing.py"
    hashing.write_text(hashing.read_text().replace("0x7FEB352D", "0x7FEB352F"))
    edited = probe()
    assert (cold[0], warm[0], edited[0]) == ("0", "1", "0")
    assert cold[1] == warm[1] != edited[1]


def test_a_second_record_of_the_same_name_is_refused():
    import ironsketch.sgd.vector  # noqa: F401

    with pytest.raises(TypeError, match="name of its own"):
        compiled_methods(NamedTuple("Vector", [("weights", float)]))


def test_a_constant_in_another_file_is_in_the_digest(monkeypatch):
    before = kernel_cache.digest([sketch.Medians])
    monkeypatch.setattr(sketch, "LANES", sketch.LANES * 2)
    assert kernel_cache.digest([sketch.Medians]) != before


@pytest.mark.parametrize("damage", [lambda content: content[:-9], lambda content: b"", lambda content: content + b"x"])
def test_a_damaged_kernel_is_a_miss(damage, tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    kernel_cache.write("kernel", b"machine code" * 9)
    assert kernel_cache.read("kernel") == b"machine code" * 9
    (file,) = tmp_path.rglob("kernel")
    file.write_bytes(damage(file.read_bytes()))
    assert kernel_cache.read("kernel") is None


def test_a_folder_that_cannot_be_written_is_no_error(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "file"))
    kernel_cache.write("kernel", b"machine code")
    assert kernel_cache.read("kernel") is None
