import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

import ironsketch
from ironsketch.jit import compiled_methods

PROBE = """
import numpy as np
from ironsketch.learn import sketch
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
    hashing = package / "learn" / "hashing.py"
    hashing.write_text(hashing.read_text().replace("0x7FEB352D", "0x7FEB352F"))
    edited = probe()
    assert (cold[0], warm[0], edited[0]) == ("0", "1", "0")
    assert cold[1] == warm[1] != edited[1]


def test_a_second_record_of_the_same_name_is_refused():
    import ironsketch.learn.vector  # noqa: F401

    with pytest.raises(TypeError, match="name of its own"):
        compiled_methods(NamedTuple("Vector", [("weights", float)]))


def test_code_filed_under_other_argument_types_is_not_run(tmp_path):
    probe = """
import numpy as np
from ironsketch.features.inputs import _has_non_finite
print([_has_non_finite(np.array([1, np.inf], kind)) for kind in "fd"], sum(_has_non_finite.stats.cache_hits.values()))
"""

    def run():
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        return subprocess.check_output([sys.executable, "-c", probe], env=environment, text=True).strip()

    assert run() == "[True, True] 0"
    single, double = sorted(tmp_path.rglob("*.nbc"))
    shutil.copy(double, single)  # what a race between two first runs leaves behind
    assert (run(), run()) == ("[True, True] 1", "[True, True] 2")
