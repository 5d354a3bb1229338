"""The oldest versions that the package allows are the ones that CI tests."""

import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

ROOT = Path(__file__).parents[1]


def test_every_floor_is_pinned_in_the_floors_file():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    lines = (ROOT / "constraints-floors.txt").read_text().splitlines()
    pinned = dict(line.split("==") for line in lines if not line.startswith("#"))
    for needed in map(Requirement, project["dependencies"] + project["optional-dependencies"]["skops"]):
        (floor,) = (limit.version for limit in needed.specifier if limit.operator == ">=")
        assert Version(pinned[needed.name]) == Version(floor), needed.name
