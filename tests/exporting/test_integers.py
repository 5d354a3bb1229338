"""Compact models in integer arithmetic: units, ties, overflow and the certificate."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

import ironsketch as isk
from ironsketch.features.featurizer import Positional
from ironsketch.features.labels import Labels
from ironsketch.model.model import Model
from ironsketch.model.score import decide
from ironsketch.model.weights import Quantised
from tests.exporting import compiled
from tests.exporting.compiled import c_predictions, needs_gcc, object_file, python_predictions

pytestmark = needs_gcc


def made_up(levels, bias, shifts=()):
    levels = np.array(levels, np.int8)
    weights = Quantised(np.zeros(0, np.uint64), levels, np.array(shifts, np.uint8), np.array(bias, np.float32), 0.375)
    labels = Labels.of_values(np.arange(max(len(levels), 2)))
    return Model("compact", Positional(levels.shape[1]), labels, weights, {})


def decided(model, X):
    return decide(X @ model.score.coef.T + model.score.intercept)


def test_a_certified_digit_model_holds_in_grey_levels(tmp_path):
    X, y, X_test, y_test = isk.datasets.load_mnist_3v7()
    threat = isk.Linf(0.1, bounds=(0, 1))
    model = isk.CompactClassifier(budget=256, threat=threat, random_state=0).fit(X[:1000], y[:1000])
    grey, codes = np.round(X_test * 255), (y_test == 7).astype(int)
    worst = -np.sign(model.coef_) * (2 * codes[:, None] - 1)
    rows = np.concatenate([np.clip(grey + levels * worst, 0, 255) for levels in (0, 25, 26)]).astype(np.uint8)

    shipped = c_predictions(model, tmp_path, rows, input="uint8", scale=255)
    np.testing.assert_array_equal(shipped, python_predictions(model, rows / np.float32(255)))
    _, at_25, at_26 = shipped.reshape(3, -1) == codes
    certificate = isk.certify(model, X_test, y_test, threat)
    assert certificate.accuracy > 0.85
    assert at_25[certificate.robust].all()
    assert at_26.mean() <= certificate.accuracy <= at_25.mean()
    assert "moves by up to 25," in (tmp_path / "model.h").read_text()
    for optimisation in ("-Os", "-O2"):
        data, needed = object_file(tmp_path, optimisation)
        assert data <= model.nbytes_ <= 256
        assert needed == []


def test_zeros_are_left_out_and_the_scaler_is_folded_in(tmp_path):
    X, y, X_test, _ = isk.datasets.load_mnist_3v7()
    units = np.where(np.arange(784) % 2, 1, 100)
    model = isk.CompactClassifier(budget=8 + 39 * 4, random_state=0).fit(np.round(X[:1000] * 255) * units, y[:1000])
    rows = np.round(X_test * 255) * units
    assert len(model.model_.predictor.shifts) == np.count_nonzero(model.coef_) <= 39
    np.testing.assert_array_equal(c_predictions(model, tmp_path, rows, input="int16"), python_predictions(model, rows))
    assert object_file(tmp_path, "-Os")[0] <= model.nbytes_
    assert "double" not in (tmp_path / "model.h").read_text().partition("scores of decision_function")[0]


@pytest.mark.parametrize(
    ("levels", "bias"),
    [([[3, -2]], [-1]), ([[3, -2]], [-0.25]), ([[1, 0], [0, 1], [1, 0], [-1, 1]], [0.25, -0.75, 0.25, 2.5])],
)
def test_ties_break_as_in_python(tmp_path, levels, bias):
    model, X = made_up(levels, bias), np.array(list(itertools.product([-128, *range(-9, 10), 127], repeat=2)))
    np.testing.assert_array_equal(c_predictions(model, tmp_path, X, input="int8"), decided(model, X))


@pytest.mark.parametrize(("levels", "bias"), [([[5, -5, 5]], [-1]), ([[5, 0, 0], [0, 5, -5], [0, 0, 0]], [0, 1, 2])])
def test_float32_rounding_is_matched_where_it_decides(tmp_path, levels, bias):
    model, X = made_up(levels, bias), np.random.default_rng(0).integers(0, 256, (20000, 3))
    expected = decided(model, (X / 255).astype(np.float32).astype(float))
    exact = decide(X @ np.array(levels).T + 255 * np.array(bias))
    assert (expected != exact).any()
    np.testing.assert_array_equal(c_predictions(model, tmp_path, X, input="uint8", scale=255), expected)


def test_float32_rounding_is_exact_for_every_input(tmp_path):
    isk.export(made_up([[1]], [0]), tmp_path / "model.h", input="int16", scale=1000)
    steps = np.arange(-(2**15), 2**15, dtype=np.int16)
    call = 'printf("%lld\\n", (long long)model_as_float32(*(int16_t *)field[0]));'
    fixed = compiled.run_rows(tmp_path, call, [[step.tobytes()] for step in steps]).astype(np.int64)
    np.testing.assert_array_equal(fixed / 2**33, steps / np.float32(1000))


def test_sums_widen_and_are_refused_before_they_overflow(tmp_path):
    model = made_up([[127, -127]], [0.5], shifts=[20, 0])
    X = np.array(list(itertools.product([-(2**31), -1, 0, 1, 2**31 - 1], repeat=2)))
    np.testing.assert_array_equal(c_predictions(model, tmp_path, X, input="int32"), decided(model, X))
    wider = replace(model, predictor=replace(model.predictor, shifts=np.array([26, 0], np.uint8)))
    with pytest.raises(isk.UnsupportedError, match="overflow"):
        isk.export(wider, tmp_path / "model.h", input="int32")


def test_a_model_of_zeros_compiles(tmp_path):
    assert c_predictions(made_up([[0, 0]], [1]), tmp_path, np.ones((1, 2)), input="uint8").tolist() == [1]


def test_a_table_of_whole_numbers_and_strings(tmp_path):
    X, y = compiled.table(3)
    X = X.fillna({"amount": 0, "rate": 0})
    seen = X.assign(**{column: X[column] / 100 for column in ("amount", "age", "rate")})
    model = isk.CompactClassifier(budget=300, random_state=0).fit(seen, y)
    shipped = c_predictions(model, tmp_path, X, input="int16", scale=100)
    np.testing.assert_array_equal(shipped, python_predictions(model, seen))
