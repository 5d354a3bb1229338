"""What cannot be exported is refused with the reason, and nothing is written."""

import sys

import pytest

import ironsketch as isk
from ironsketch.cli.main import main
from ironsketch.features import featurizer
from tests.exporting.compiled import numbers, texts


@pytest.fixture(scope="module")
def model():
    return isk.OnlineLinear(random_state=0).fit(*numbers(2))


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"input": "int64"}, "must be one of"),
        ({"scale": 255}, "integer input"),
        ({"input": "uint8", "scale": 1 / 255}, "whole number"),
        ({"input": "uint8", "scale": float("nan")}, "whole number"),
        ({"features": 41}, "LIBSVM"),
    ],
)
def test_bad_options(tmp_path, model, options, reason):
    with pytest.raises(isk.InputError, match=reason):
        isk.export(model, tmp_path / "model.h", **options)
    assert not list(tmp_path.iterdir())


def test_models_that_cannot_be_matched(tmp_path):
    path, (X, y) = tmp_path / "model.h", numbers(2)
    with pytest.raises(isk.UnsupportedError, match="Only linear"):
        isk.export(isk.PrototypeClassifier(n_prototypes=4, random_state=0).fit(X[:40], y[:40]), path)
    with pytest.raises(isk.UnsupportedError, match="cannot be exported"):
        isk.export(object(), path)
    with pytest.raises(isk.InputError, match="not a fitted"):
        isk.export(isk.WMSketch(), path)
    with pytest.raises(isk.InputError, match="reads no numbers"):
        isk.export(isk.WMSketch(size=64, random_state=0).fit(*texts(2)), path, input="uint8")


def test_ids_too_large_for_an_array(tmp_path):
    (data := tmp_path / "rows.svm").write_text("1 3:1 4000000000:1\n0 2:1\n" * 20)
    assert main(["train", str(data), "-o", str(tmp_path / "model.isk"), "--model", "linear"]) == 0
    with pytest.raises(isk.UnsupportedError, match="too large to index"):
        isk.export(isk.load(tmp_path / "model.isk"), tmp_path / "model.h")


def test_onnx_names_its_extra(tmp_path, model, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(isk.UnsupportedError, match=r"ironsketch\[onnx\]"):
        isk.export(model, tmp_path / "model.onnx")


def test_a_reading_that_the_templates_do_not_mirror(tmp_path, monkeypatch):
    monkeypatch.setattr(featurizer, "Text", type("Stems", (featurizer.Text,), {}))
    with pytest.raises(isk.UnsupportedError, match="as Python does"):
        isk.export(isk.WMSketch(size=64, random_state=0).fit(*texts(2)), tmp_path / "model.h")
