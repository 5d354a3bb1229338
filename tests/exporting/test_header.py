"""The compiled header predicts what Python predicts."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import ironsketch as isk
from ironsketch.cli.main import main
from ironsketch.features import words
from ironsketch.features.unicode import FOLD_APPEARANCE, FOLD_CASE, alphabet, folding_table
from tests.exporting import compiled
from tests.exporting.compiled import c_predictions, needs_gcc, numbers, object_file, python_predictions, table, texts
from tests.features.test_folding import awkward_texts

pytestmark = needs_gcc


@pytest.mark.parametrize(
    ("model", "data"),
    [
        (isk.OnlineLinear(), numbers(3, unlike=True)),
        (isk.WMSketch(size=15, depth=5, mode="recovery"), numbers(2)),
        (isk.AWMSketch(size=12, depth=3, active=4), numbers(3)),
        (isk.CompactClassifier(budget=100), numbers(3, unlike=True)),
        (isk.OnlineLinear(word_pairs=True), texts(2)),
        (isk.WMSketch(), texts(2)),
        (isk.WMSketch(size=256, depth=4, mode="recovery", word_pairs=True), texts(3)),
        (isk.AWMSketch(size=64, active=32, word_counts=True), texts(2)),
        (isk.AWMSketch(active=32, threat=isk.Words(add=1, attackers=[1])), texts(2)),
        (isk.CompactClassifier(budget=400, word_pairs=True, word_counts=True), texts(3)),
        (isk.WMSketch(size=300, depth=3), table(3)),
        (isk.CompactClassifier(budget=200), table(2)),
    ],
    ids=lambda case: type(case[0] if isinstance(case, tuple) else case).__name__,
)
def test_every_prediction_matches(tmp_path, model, data):
    X, y = data
    model.set_params(random_state=0).fit(X[:400], y[:400])
    expected = python_predictions(model, X)
    assert len(set(expected)) == len(model.classes_)
    np.testing.assert_array_equal(c_predictions(model, tmp_path, X), expected)
    data, needed = object_file(tmp_path, "-O2")
    assert needed == []
    if model.kind == "compact":
        assert data - isk.export(model, tmp_path / "model.h").tokenizer_bytes <= model.nbytes_


@pytest.mark.parametrize(("depth", "mode"), [(3, "projection"), (2, "recovery")])
def test_sketched_weights_match_to_the_last_bit(tmp_path, depth, mode):
    model = isk.WMSketch(size=30 * depth, depth=depth, mode=mode, random_state=0).fit(*texts(2))
    isk.export(model, tmp_path / "model.h")
    ids = np.random.default_rng(0).integers(0, 2**63, 2000, dtype=np.uint64)
    call = 'double sum = 0; model_add_id(&sum, *(uint64_t *)field[0], 1); printf("%.17g\\n", sum);'
    weights = compiled.run_rows(tmp_path, call, [[key.tobytes()] for key in ids]).astype(float)
    np.testing.assert_array_equal(weights, model.model_.predictor.weights(ids)[0])


@pytest.mark.parametrize("folding", [FOLD_CASE, FOLD_APPEARANCE])
def test_the_tokenizer_matches_on_every_character_and_on_broken_utf8(tmp_path, folding):
    model = isk.WMSketch(size=64, random_state=0).fit(*texts(2))
    model.model_ = replace(model.model_, features=replace(model.model_.features, folding=folding))
    isk.export(model, tmp_path / "model.h")
    folds, rng = alphabet(folding).folds, np.random.default_rng(0)
    # Between the points where the tables change, C and Python both treat all points alike.
    changes = np.flatnonzero(np.diff(np.where(folds == np.arange(len(folds)), -1, folds.astype(int))))
    runs = np.array([(first, first + span) for first, span, *_ in folding_table()["runs"]]).ravel()
    points = np.unique(np.r_[np.arange(256), changes, changes + 1, runs, runs + 1, 0xD800, 0xAC1C, 0xD7A3, 0x10FFFF])
    cells = [chr(point).encode(errors="surrogatepass") for point in points]
    cells += [text.encode() for text in awkward_texts(2000)]
    bytes_ = np.frombuffer(b"a \x80\x8f\x90\x9f\xa0\xbf\xc0\xc2\xc3\xe0\xe1\xed\xf0\xf4\xf5\xff", np.uint8)
    cells += [rng.choice(bytes_, rng.integers(0, 9)).tobytes() for _ in range(4000)]
    space = model.model_.features.text("text").space
    call = f"""model_reader_t reader; model_id_t id;
        for (model_start(&reader, field[0], size[0], {space.basis}u); model_next(&reader, &id);)
            printf("%llu\\n", (unsigned long long)id);
        puts("0");"""
    found = words.list_words(np.frombuffer(b"".join(cells), np.uint8), np.cumsum([0, *map(len, cells)]), space)
    printed = compiled.run_rows(tmp_path, call, [[cell] for cell in cells]).astype(np.uint64)
    np.testing.assert_array_equal(printed, np.insert(found.ids, found.indptr[1:], 0))


@pytest.mark.parametrize("flags", [(), ("-Dmodel_SET_SLOTS=16",)])
def test_a_sketch_counts_each_word_of_a_long_text_once(tmp_path, flags):
    model = isk.WMSketch(size=64, word_pairs=True, random_state=0).fit(*texts(3))
    rng, longest = np.random.default_rng(0), 150 if flags else 5000
    X = [" ".join(f"w{word}" for word in rng.integers(0, size, size)) for size in rng.integers(1, longest, 30)]
    np.testing.assert_array_equal(c_predictions(model, tmp_path, X, flags), python_predictions(model, X))


def test_a_compact_text_model_is_integer_and_within_its_budget(tmp_path):
    X, y = texts(2)
    model = isk.CompactClassifier(budget=512, threat=isk.Words(add=1), random_state=0).fit(X, y)
    np.testing.assert_array_equal(c_predictions(model, tmp_path, X), python_predictions(model, X))
    written = isk.export(model, tmp_path / "model.h")
    assert written.arithmetic == "int32"
    assert written.table_bytes <= model.nbytes_ <= 512
    data, needed = object_file(tmp_path, "-Os")
    assert data == written.table_bytes + written.tokenizer_bytes
    assert needed == []


def test_numbers_that_python_refuses_give_minus_one(tmp_path):
    X, y = numbers(2)
    rows = X[:2].copy()
    rows[:, 0] = np.nan, np.inf
    assert c_predictions(isk.OnlineLinear(random_state=0).fit(X, y), tmp_path, rows, input="float").tolist() == [-1, -1]


@pytest.mark.parametrize("kind", ["linear", "wm"])
def test_libsvm_ids_index_the_input(tmp_path, kind, capsys):
    X, y = numbers(2)
    X = np.round(X * 4) / 4
    lines = [f"{y[at]} " + " ".join(f"{3 * id + 1}:{value}" for id, value in enumerate(X[at])) for at in range(len(y))]
    data, saved = tmp_path / "rows.svm", tmp_path / "model.isk"
    data.write_text("\n".join(lines))
    assert main(["train", str(data), "-o", str(saved), "--model", kind, "--seed", "0"]) == 0
    capsys.readouterr()
    assert main(["predict", str(saved), str(data)]) == 0
    rows = np.zeros((len(X), 120))
    rows[:, 1::3] = X
    expected = np.array(capsys.readouterr().out.split(), int)
    np.testing.assert_array_equal(c_predictions(isk.load(saved), tmp_path, rows, features=120), expected)


def test_users_text_stays_text_and_two_headers_share_a_program(tmp_path):
    names = ["*/ oops /*", "a??/", 'q"\\', "a b", "a-b", "a_b_4", "int", "größe", "", "{{ x }}\n#error", "1", "%s"]
    labels = ["*/", "??/\n", 'é"\\0']
    X, y = numbers(3)
    frame = pd.DataFrame(X[:, : len(names)], columns=names)
    first = isk.OnlineLinear(random_state=0).fit(frame, np.array(labels)[y])
    second = isk.CompactClassifier(budget=200, random_state=0).fit(*table(2))
    assert isk.export(first, tmp_path / "2 odd-é.h").call.startswith("int model_2_odd_u00e9_predict(")
    isk.export(second, tmp_path / "int.h")
    source = """
        #include <stdio.h>
        #include "2 odd-é.h"
        #include "int.h"
        #include "int.h"
        int main(void) {
            const char *labels[] = model_2_odd_u00e9_LABELS;
            static int_input_t empty;
            double x[model_2_odd_u00e9_FEATURES] = {0};
            x[model_2_odd_u00e9_COLUMN_int] = 9;
            printf("%s|%s|%s|", labels[0], labels[1], labels[2]);
            printf("%d|%d", model_2_odd_u00e9_predict(x), int_predict(&empty));
        }"""
    *spelled, one, other = compiled.run(tmp_path, source).decode().split("|")
    empty = pd.DataFrame({"amount": [0], "colour": [""], "age": [0], "text": [""], "rate": [0]})
    assert spelled == first.classes_.tolist()
    assert int(one) == python_predictions(first, (frame[:1] * 0).assign(int=9))[0]
    assert int(other) == python_predictions(second, empty)[0]


def test_a_date_is_passed_in_the_unit_that_the_header_states(tmp_path):
    days = np.arange(18_000, 18_200)
    frame = pd.DataFrame({"when": days.astype("datetime64[D]")})
    model = isk.OnlineLinear(random_state=0).fit(frame, days >= 18_100)
    np.testing.assert_array_equal(c_predictions(model, tmp_path, days[:, None]), python_predictions(model, frame))
    assert 'date "when", in days since 1970,' in (tmp_path / "model.h").read_text()


def test_print_options_change_no_weight(tmp_path):
    model = isk.AWMSketch(size=12, depth=3, active=4, random_state=0).fit(*numbers(3, unlike=True))
    isk.export(model, path := tmp_path / "model.h")
    expected = path.read_text()
    with np.printoptions(legacy="1.13"):
        isk.export(model, path)
    assert path.read_text() == expected


def test_the_command_reports_what_it_wrote(tmp_path, capsys):
    model = isk.CompactClassifier(budget=64, random_state=0).fit(*numbers(2))
    model.save(saved := tmp_path / "model.isk")
    assert (
        main(["export", str(saved), "-o", str(tmp_path / "tiny.h"), "--input", "int8", "--scale", "16", "--json"]) == 0
    )
    facts = json.loads(capsys.readouterr().out)
    assert (facts["arithmetic"], facts["tokenizer_bytes"]) == ("int32", 0)
    assert facts["table_bytes"] <= 64
    assert "float32(k / 16)" in facts["input"]
    assert main(["export", str(saved), "-o", str(tmp_path / "tiny.txt")]) == 2


def test_a_scaler_and_logistic_regression_on_784_features(tmp_path, digits):
    X, y, X_test, _ = digits
    pipeline = make_pipeline(StandardScaler(), LogisticRegression()).fit(X[:1000].astype(float), y[:1000])
    X_test = X_test[:300].astype(float)
    np.testing.assert_array_equal(c_predictions(pipeline, tmp_path, X_test), pipeline.predict(X_test) == 7)
