from typing import get_args

import pytest

import ironsketch as isk
from ironsketch.cli.model_options import KindName
from ironsketch.kinds.table import KINDS, choose_kind


def test_the_command_line_names_every_kind():
    assert get_args(KindName) == ("auto", *KINDS)


@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
def test_an_estimator_has_the_settings_of_its_kind(kind):
    estimator = getattr(isk, kind.estimator)()
    assert estimator.kind == kind.name
    settings = set(estimator.get_params())
    if "estimator" in settings:  # its member brings the rest
        settings = settings - {"estimator"} | {"member", *isk.WMSketch().get_params(), *isk.AWMSketch().get_params()}
    assert settings == kind.takes - {"unlabelled"}


@pytest.mark.parametrize(
    ("given", "name"),
    [("l2", "auto"), ("size budget", "wm"), ("size active", "awm"), ("active threat", "awm"), ("budget", "compact")],
)
def test_settings_imply_a_kind(given, name):
    assert choose_kind("auto", set(given.split())).name == name
