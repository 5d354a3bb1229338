"""Scorecards, enum values, scores and exact sums of floats, in C and ONNX."""

import json
import shutil
import subprocess
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import ironsketch as isk
from ironsketch.features.featurizer import Positional
from ironsketch.features.inputs import check_inputs
from ironsketch.features.labels import Labels
from ironsketch.model.model import Model
from ironsketch.model.points import Points
from ironsketch.model.score import decide
from ironsketch.model.weights import untied
from tests.exporting import compiled
from tests.exporting.compiled import c_predictions, needs_gcc, numbers, python_predictions, table, texts
from tests.exporting.test_integers import made_up

pytestmark = needs_gcc
onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")

REPORT = """
    double scores[model_OUTPUTS] = {0};
    if (model_scores(INPUT, scores) != model_predict(INPUT)) return 3;
    printf("%d %.17g", model_predict(INPUT), model_score(INPUT));
    for (int at = 0; at < model_OUTPUTS; at++) printf(" %.17g", scores[at]);
    puts("");"""
ARRAY = REPORT.replace("INPUT", "(const model_input_t *)field[0]")
CODED = """model_input_t x;
    memcpy(x.numbers, field[0], sizeof x.numbers);
    memcpy(x.categories, field[1], sizeof x.categories);""" + REPORT.replace("INPUT", "&x")
EDGES = [[-3e38, -300, -1.5, 0, 1e-42, 0.1, 0.2, 7, 2**24, 3e38], [], [0.5], [-1e9, 1e12]]


def check_c(folder, call, rows, scores):
    found = compiled.run_rows(folder, call, rows).astype(float).reshape(len(rows), -1)
    np.testing.assert_array_equal(found[:, 0], decide(scores))
    np.testing.assert_allclose(found[:, 1:], np.c_[scores.max(axis=1), scores], rtol=1e-10, atol=1e-10)


def check_onnx(path, inputs, scores):
    onnx.checker.check_model(path, full_check=True)
    _, position, found = onnxruntime.InferenceSession(path).run(None, inputs)
    np.testing.assert_array_equal(position, decide(scores))
    np.testing.assert_allclose(found, scores, rtol=1e-10, atol=1e-10)


def made_up_scorecard(outputs, edges=EDGES, gap_steps=(11, 1, 0, 1)):
    rng, counts = np.random.default_rng(0), np.array(list(map(len, edges)), np.uint8)
    gap_steps = np.array(gap_steps, np.uint8)
    points = Points(
        np.arange(1, len(edges) + 1, dtype=np.uint64),
        counts,
        gap_steps,
        np.concatenate([[], *edges]).astype(np.float32),
        rng.integers(-127, 128, (outputs, np.maximum(counts, gap_steps).sum()), np.int8),
        np.zeros(0, np.uint64),
        np.zeros((outputs, 0), np.int8),
        untied(rng.normal(size=outputs)).astype(np.float32),
        0.375,
    )
    features = Positional(5).with_gaps_kept()
    return Model("scorecard", features, Labels.of_values(np.arange(max(outputs, 2))), points, {})


def check_array(model, folder, X, seen, **options):
    scores = model.score.of_inputs(check_inputs(seen, gaps=True))
    written = isk.export(model, folder / "model.h", **options)
    assert (written.arithmetic, written.tokenizer_bytes) == ("int32", 0)
    assert written.table_bytes <= model.nbytes or options.get("input", "").endswith("int32")
    check_c(folder, ARRAY, [[row.tobytes()] for row in X], scores)
    isk.export(model, folder / "model.onnx", **options)
    check_onnx(folder / "model.onnx", {"x": X}, scores)


@pytest.mark.parametrize(("outputs", "input", "dtype"), [(1, "double", np.float64), (3, "float", np.float32)])
def test_floats_on_and_beside_every_edge_and_gaps(tmp_path, outputs, input, dtype):
    model = made_up_scorecard(outputs)
    cuts = model.score.steps.uppers
    on = np.r_[model.predictor.edges, cuts[np.isfinite(cuts)], -0.0].astype(dtype)
    cells = np.r_[on, np.nextafter(on, dtype(np.inf)), np.nextafter(on, dtype(-np.inf)), np.nan, -np.nan].astype(dtype)
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.permutation(np.tile(cells, 4)) for _ in range(5)])
    check_array(model, tmp_path, X, X, input=input)


@pytest.mark.parametrize(("input", "scale"), [("uint8", 255), ("int16", 10), ("int32", 1)])
def test_whole_inputs_take_the_step_of_the_number_that_they_stand_for(tmp_path, input, scale):
    limits, rng = np.iinfo(input), np.random.default_rng(0)
    near = np.concatenate(EDGES)[:, None] * scale + np.arange(-40, 41)
    cells = near.ravel().clip(limits.min, limits.max).astype(input)
    X = np.column_stack([rng.permutation(cells) for _ in range(5)])
    check_array(made_up_scorecard(3), tmp_path, X, X / scale, input=input, scale=scale)


@pytest.mark.parametrize(("edges", "gap_steps"), [([], []), ([[]], [1])])
def test_a_scorecard_without_edges(tmp_path, edges, gap_steps):
    X = np.array([[1.0] * 5, [np.nan] * 5])
    check_array(made_up_scorecard(1, edges, gap_steps), tmp_path, X, X)


def shop(classes):
    X, y = table(classes)
    X = X.drop(columns="text").assign(via=np.where(y + np.arange(600) % 3 > 1, "web", "shop"))
    return X.assign(colour=X.colour.str.strip().str.lower()), y


@pytest.mark.parametrize(
    ("model", "classes", "input"),
    [
        (isk.Scorecard(budget=200), 2, "float"),
        (isk.Scorecard(budget=400), 3, "double"),
        (isk.CompactClassifier(budget=200), 3, "float"),
        (isk.OnlineLinear(), 2, "double"),
    ],
)
def test_categories_as_strings_and_as_enum_values(tmp_path, model, classes, input):
    X, y = shop(classes)
    model.set_params(random_state=0).fit(X, y)
    X.loc[::7, "via"] = "never seen"
    scores, path = model.decision_function(X).reshape(len(X), -1), tmp_path / "model.onnx"
    np.testing.assert_array_equal(c_predictions(model, tmp_path, X, input=input), python_predictions(model, X))

    written = isk.export(model, tmp_path / "model.h", input=input, categories="enum")
    header = (tmp_path / "model.h").read_text()
    assert written.tokenizer_bytes == 0
    assert "utf8" not in header
    assert f"model_CATEGORY_via_web = {written.categories['via']['web']}," in header
    codes = pd.DataFrame({name: X[name].fillna("").map(known) for name, known in written.categories.items()}).fillna(0)
    cells = X[["amount", "age", "rate"]].to_numpy({"float": np.float32, "double": np.float64}[input])
    rows = [[row.tobytes(), more.tobytes()] for row, more in zip(cells, codes.to_numpy(np.uint16), strict=True)]
    check_c(tmp_path, CODED, rows, scores)

    isk.export(model, path, input=input)
    assert (
        json.loads({each.key: each.value for each in onnx.load(path).metadata_props}["categories"])
        == written.categories
    )
    check_onnx(path, {"x": cells, "categories": codes.to_numpy(np.int32)}, scores)


def test_enum_values_alone_and_one_that_is_out_of_range(tmp_path):
    X, y = shop(2)
    model, rows = isk.Scorecard(category="via", random_state=0).fit(X[["via"]], y), pd.DataFrame({"via": ["web", "?"]})
    isk.export(model, tmp_path / "model.h", categories="enum")
    source = """#include <stdio.h>
        #include "model.h"
        int main(void) {
            model_input_t rows[] = { {{model_CATEGORY_via_web}}, {{model_OTHER}}, {{model_CODES}} };
            for (int at = 0; at < 3; at++) printf("%.17g ", model_score(&rows[at]));
        }"""
    found = np.array(compiled.run(tmp_path, source).split(), float)
    np.testing.assert_allclose(found, [*model.decision_function(rows), np.nan])
    web = isk.export(model, tmp_path / "model.onnx").categories["via"]["web"]
    codes = np.array([[web], [-1]], np.int32)
    check_onnx(tmp_path / "model.onnx", {"categories": codes}, model.decision_function(rows)[:, None])


def test_enum_values_are_refused_where_they_cannot_stand_for_every_string(tmp_path):
    X, y = shop(2)
    isk.Scorecard(random_state=0).fit(X, y).save(tmp_path / "model.isk", names=False)
    for model, reason in [
        (isk.load(tmp_path / "model.isk"), "no name for"),
        (isk.WMSketch(size=64, random_state=0).fit(X, y), "every string"),
        (isk.OnlineLinear(random_state=0).fit(*table(2)), "holds text"),
    ]:
        with pytest.raises(isk.UnsupportedError, match=reason):
            isk.export(model, tmp_path / "model.h", categories="enum")


def test_the_scores_of_text_and_of_scaled_integers(tmp_path):
    X, y = texts(3)
    model = isk.CompactClassifier(budget=400, random_state=0).fit(X, y)
    isk.export(model, tmp_path / "model.h")
    call = REPORT.replace("INPUT", "field[0], size[0]")
    check_c(tmp_path, call, [[text.encode()] for text in X], model.decision_function(X))
    model, X = isk.CompactClassifier(budget=64, random_state=0).fit(*numbers(2)), (numbers(2)[0] * 16).astype(np.int8)
    isk.export(model, tmp_path / "model.h", input="int8", scale=16)
    check_c(tmp_path, ARRAY, [[row.tobytes()] for row in X], model.decision_function(X / 16)[:, None])


@pytest.mark.parametrize("outputs", [1, 3])
def test_sums_of_floats_are_exact_over_their_whole_range(tmp_path, outputs):
    rng = np.random.default_rng(0)
    levels, shifts = rng.integers(-128, 128, (outputs, 4)), [0, 0, 100, 3]
    levels[:, 1] = -levels[:, 0].clip(-127)
    levels[:, 0] = -levels[:, 1]
    model = made_up(levels, [0] * outputs, shifts)
    X = rng.integers(0, 2**32, (1500, 4), np.uint32).view(np.float32)
    X[::2, 1] = X[::2, 0]  # these cancel, and leave what a float64 sum would have lost
    X[::3, 2:] = 0
    X[:10] = np.finfo(np.float32).max * rng.choice([-1, 1], (10, 4))
    weights = (levels.astype(object) << np.array(shifts, object)).T
    is_finite = np.isfinite(X).all(axis=1)
    exact = np.array([list(map(Fraction, row)) for row in X[is_finite].tolist()]) @ weights
    found = c_predictions(model, tmp_path, X, input="float")
    np.testing.assert_array_equal(found[is_finite], decide(exact))
    assert set(found[~is_finite]) == {-1}


@pytest.mark.skipif(not shutil.which("arm-none-eabi-gcc"), reason="no compiler for Cortex-M")
@pytest.mark.parametrize("model", [isk.Scorecard(budget=200), isk.CompactClassifier(budget=200)])
def test_float_input_links_no_floating_point_code(tmp_path, model):
    isk.export(model.set_params(random_state=0).fit(*shop(2)), tmp_path / "model.h", input="float", categories="enum")
    flags = "-mcpu=cortex-m0 -mthumb -Os -Wall -Wextra -Werror -c -x c model.h"
    subprocess.run(["arm-none-eabi-gcc", *flags.split()], cwd=tmp_path, check=True)
    needed = subprocess.check_output(["arm-none-eabi-nm", "-uj", "model.o"], cwd=tmp_path, text=True).split()
    assert set(needed) <= {"__aeabi_llsl"}
