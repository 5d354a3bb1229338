"""ONNX graphs predict what Python predicts."""

import numpy as np
import pytest

import ironsketch as isk
from tests.exporting.compiled import numbers, python_predictions, table, texts

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")


def check(model, folder, rows, seen, **options):
    isk.export(model, path := folder / "model.onnx", **options)
    onnx.checker.check_model(path, full_check=True)
    label, position, scores = onnxruntime.InferenceSession(path).run(None, {"x": rows})
    assert label.tolist() == model.predict(seen).tolist()
    np.testing.assert_array_equal(position, python_predictions(model, seen))
    np.testing.assert_allclose(scores, model.decision_function(seen).reshape(len(rows), -1), rtol=1e-11, atol=1e-11)


@pytest.mark.parametrize(
    ("model", "labels"),
    [
        (isk.OnlineLinear(), ["é", "b", "*/"]),
        (isk.WMSketch(size=16, depth=2), [False, True]),
        (isk.AWMSketch(size=12, depth=3, active=4), [-1.0, 1.0]),
        (isk.CompactClassifier(budget=100), [3, 7, 9]),
    ],
)
def test_arrays(tmp_path, model, labels):
    X, y = numbers(len(labels), unlike=True)
    model.set_params(random_state=0).fit(X, np.array(labels)[y])
    check(model, tmp_path, X, X)
    check(model, tmp_path, X.astype(np.float32), X.astype(np.float32), input="float")
    grey = np.random.default_rng(0).integers(0, 256, X.shape).astype(np.uint8)
    check(model, tmp_path, grey, grey / np.float32(255), input="uint8", scale=255)


@pytest.mark.parametrize("labels", [np.array([3, 7], object), np.array([3, 7], np.uint8), np.array([1, 2], np.float32)])
def test_numeric_labels_stay_numbers(tmp_path, labels):
    X, y = numbers(2)
    check(isk.OnlineLinear(epochs=1, random_state=0).fit(X, labels[y]), tmp_path, X, X)


def test_missing_cells_are_filled(tmp_path):
    X, y = table(2)
    X = X[["amount", "age", "rate"]]
    check(isk.OnlineLinear(random_state=0).fit(X, y), tmp_path, X.to_numpy(), X)


@pytest.mark.parametrize("classes", [2, 3])
def test_a_tie_goes_to_the_earlier_class(tmp_path, classes):
    model = isk.OnlineLinear(fit_intercept=False, random_state=0).fit(*numbers(classes))
    check(model, tmp_path, np.zeros((2, 40)), np.zeros((2, 40)))


def test_text_is_refused(tmp_path):
    with pytest.raises(isk.UnsupportedError, match="holds text"):
        isk.export(isk.WMSketch(size=64, random_state=0).fit(*texts(2)), tmp_path / "model.onnx")
