"""Cells and labels that one program spells otherwise than another."""

import datetime
import unicodedata
from dataclasses import replace
from decimal import Context, Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow.compute as pc
import pytest

import ironsketch as isk
from ironsketch.errors import InputError
from ironsketch.features import featurizer, fitting
from ironsketch.features.categories import plain_spellings
from ironsketch.features.labels import Labels
from ironsketch.readers.cells import column_type
from tests.exporting.compiled import c_predictions, needs_gcc, run, utf8
from tests.samples import blobs, messages, payments

GENEVA = unicodedata.normalize("NFD", "Genève")


def coded(values, count=120):
    """A category that decides the label, beside a number that does not."""
    chosen = np.arange(count) % len(values)
    noise = np.random.default_rng(0).normal(size=count)
    return pd.DataFrame({"code": np.array(values, object)[chosen].tolist(), "noise": noise}), chosen % 2


def fit(X, y, **settings):
    return isk.OnlineLinear(random_state=0, **settings).fit(X, y)


def predicted(cli, model, frame):
    model.save("model.isk")
    frame.to_csv("new.csv", index=False)
    return cli("predict", "model.isk", "new.csv").out.split()


def trained(cli, frame, y, *options):
    frame.assign(label=y).to_csv("rows.csv", index=False)
    ran = cli("train", "rows.csv", "-o", "file.isk", "--model", "linear", "--seed", 0, *options)
    assert ran.status == 0, ran.err
    return isk.load("file.isk")


CLOCKS = {"00:00:00": "", "00:00:00.000": "", "00:00:00.": "", "10:30:00.0": " 10:30:00", "00:00:10": " 00:00:10"}
CLOCKS |= {"00:00:00.500": " 00:00:00.5", "00:00:00+09:00": " 00:00:00+09:00", "00:00:00.0Z": " 00:00:00.0Z"}
MOMENTS = {f"2020-10-10{mark}{clock}": f"2020-10-10{plain}" for mark in " Tt" for clock, plain in CLOCKS.items()}


def generated_cells(count=3000):
    rng = np.random.default_rng(0)
    pieces = [*"0000112795..+-eE \t\xa0\u2003\u3000é", "e+", "e-0", "NA", "none", "#", "n/a", "0" * 18, "\0"]
    return ["".join(rng.choice(np.array(pieces, object), rng.integers(0, 6))) for _ in range(count)]


def test_plain_spellings_are_those_of_decimal():
    numbers = 0
    for cell, plain in zip(cells := generated_cells(), plain_spellings(cells), strict=True):
        if plain != cell.strip() and plain:
            assert plain == format(Decimal(cell.strip()).normalize(Context(99)), "zf")
            numbers += 1
        elif plain != cell.strip():
            assert cell.strip().lower() in ("na", "none", "#na", "n/a", "#n/a")
    assert numbers > 100
    cells = ["1.23456789012e+11", "-1E-05", "12E3", "1e+21", "1.10", "+.50"]
    assert plain_spellings(cells) == ["123456789012", "-0.00001", "12E3", "1e+21", "1.1", "0.5"]
    assert plain_spellings(list(MOMENTS)) == list(MOMENTS.values())
    assert plain_spellings([" 1.10", "NA"], ["numbers", "gaps"]) == ["1.10", "NA"]


@needs_gcc
def test_the_header_spells_categories_as_python_does(tmp_path):
    isk.export(fit(*coded(["a", "b"])), tmp_path / "model.h")
    header = (tmp_path / "model.h").read_text()
    call = "model_add_category(sums, written ? plain : utf8, written ? written : length, basis);"
    spy = '(void)sums, (void)basis; fwrite(written ? plain : utf8, 1, written ? written : length, stdout); puts("");'
    assert call in header
    cells = [*generated_cells(), *MOMENTS, "9" * 36 + "e+20", "-." + "1" * 34 + "e-20", "0" * 41]
    main = """int main(void) {
        char cell[256];
        for (int size; (size = getchar()) != EOF && fread(cell, 1, size, stdin) == (size_t)size;)
            model_add_plain_category(0, cell, size, 0, 1, 1);
    }"""
    data = b"".join(bytes([len(utf8(cell))]) + utf8(cell) for cell in cells)
    printed = run(tmp_path, f"#include <stdio.h>\n{header.replace(call, spy)}{main}", data)
    assert printed.decode().split("\n")[:-1] == plain_spellings(cells)


def test_categories_that_look_like_floats(cli):
    X, y = coded(["1.0", "2.0", "beta", "gamma"])
    assert predicted(cli, fit(X, y), X) == list(map(str, y))
    assert trained(cli, X, y).score(X, y) == 1


@pytest.mark.parametrize("codes", [["02139", "02140", "94110", None], ["123456789012", "123456789013", "5", None]])
def test_codes_that_pandas_reads_as_numbers(cli, codes):
    X, y = coded(codes)
    model, reread = trained(cli, X, y, "--category", "code"), pd.read_csv("rows.csv")
    assert reread["code"].dtype == float
    assert model.score(reread, y) == model.score(X, y) == 1


@pytest.mark.parametrize(("code", "dtype"), [("12345678901234567890", "float64"), ("123456789", "float32")])
def test_codes_that_have_lost_digits_are_refused(code, dtype):
    X, y = coded([code, "1"])
    with pytest.raises(InputError, match=f"as {dtype}, which has lost the last digits"):
        fit(X, y).predict(X.astype({"code": dtype}))


@needs_gcc
@pytest.mark.parametrize("codes", [["1.1", "1.10"], ["007", "7"], ["NA", None, "EU", "US"]])
def test_spellings_that_a_column_tells_apart_stay_apart(cli, tmp_path, codes):
    X, y = coded(codes)
    for model in (fit(X.astype({"code": "category"}), y), trained(cli, X, y, "--category", "code")):
        assert model.score(X, y) == 1
    assert np.array_equal(c_predictions(model, tmp_path, X), y)
    if None not in codes:
        with pytest.raises(InputError, match="read the column as strings"):
            model.predict(pd.read_csv("rows.csv"))


@pytest.mark.parametrize("codes", [pd.to_datetime(["2024-01-01", "2024-01-02"]), [0.1, 1e-5], [True, False]])
def test_categories_of_any_type_are_those_of_their_file(cli, codes):
    X, y = coded([0, 1])
    X["code"] = pd.Categorical.from_codes(y, codes)
    assert predicted(cli, fit(X, y), X) == list(map(str, y))


TIMES = {
    "dates": [datetime.date(2024, 1, 1), datetime.date(2024, 1, 2)],
    "one at midnight": [pd.Timestamp("2024-01-01 10:30:00.25"), pd.Timestamp("2024-01-02")],
    "zoned": [pd.Timestamp("2024-01-01 10:30", tz="Asia/Tokyo"), pd.Timestamp("2024-01-02", tz="Asia/Tokyo")],
    "times of day": [datetime.time(10, 30), datetime.time(0)],
}


@pytest.mark.parametrize("kind", TIMES)
def test_a_time_is_one_category_in_a_frame_a_file_and_a_rule(cli, kind):
    X, y = coded(TIMES[kind])
    model = fit(X, y, category="code")
    assert predicted(cli, model, X) == list(map(str, y))
    if kind != "zoned":  # pandas moves these to UTC
        X.to_json("new.jsonl", orient="records", lines=True, date_format="iso")
        assert cli("predict", "model.isk", "new.jsonl").out.split() == list(map(str, y))
    model.save("bare.isk", names=False)
    target = pd.Timestamp(TIMES[kind][1]) if kind == "dates" else TIMES[kind][1]
    threat = isk.Columns({"code": isk.Rule(to={TIMES[kind][0]: [target]})})
    for each in (model, isk.load("bare.isk")):
        assert np.array_equal(isk.certify(each, X, y, threat).robust, y == 1)
        assert (each.predict(isk.attack(each, X, y, threat).X) == 1).all()


def test_a_rule_may_name_a_gap_as_pandas_does():
    assert isk.Rule(to=[pd.NA, pd.NaT, np.float32("nan")]) == isk.Rule(to=[None] * 3)


def test_zip_codes_are_categories_by_default(cli):
    X, y = coded(["02139", "02140", "02141", "94110"])
    assert trained(cli, X, y).model_.features.categories == ["code"]
    assert column_type(["02139"] + [str(code) for code in range(10001, 10100)]) == "string"
    assert column_type(["05"] + [str(age) for age in range(18, 90)]) == column_type(["0", "0.5", "00.5"]) == "number"


@pytest.mark.parametrize("gap", ["", " ", "?"])
def test_numbers_held_as_strings_are_numbers(gap):
    X, y = payments()
    X.loc[7, "amount"] = np.nan
    expected = fit(X, y).decision_function(X)
    mixed = X.assign(amount=X["amount"].astype(object).fillna(gap))
    strings = mixed.assign(amount=mixed["amount"].map(str))
    for held in (mixed, strings, pl.from_pandas(strings)):
        np.testing.assert_allclose(fit(held, y).decision_function(held), expected)


def test_a_typo_among_numbers_is_refused_but_codes_made_strings_stay_categories():
    X, y = payments()
    X["amount"] = X["amount"].map(str)
    X.loc[7, "amount"] = "12O"
    with pytest.raises(InputError, match="row 7: '12O' in column 'amount' is not a number"):
        fit(X, y)
    for codes in (["1", "2", "3", "4"], [str(code) for code in range(100, 140)], ["1.5"] * 20 + ["beta", "2.5"]):
        assert fit(*coded(codes)).model_.features.categories == ["code"]


def test_a_frame_keeps_the_notation_that_training_saw():
    X, y = coded([f"{euros},{cents}" for euros in range(1, 9) for cents in (5, 25, 125)])
    model = fit(X, y)
    assert model.decision_function(X[2:3]) == model.decision_function(X[2:3].assign(code=1.125))


def test_a_model_keeps_the_notation_of_its_training_file(cli):
    days = pd.date_range("2024-01-01", periods=120)
    X = pd.DataFrame({"amount": [f"{euros},5" for euros in range(120)], "day": days.strftime("%d/%m/%Y")})
    X.assign(label=days > "2024-03-01").to_csv("rows.csv", sep=";", index=False)
    cli("train", "rows.csv", "-o", "m.isk")
    score = isk.load("m.isk").decision_function
    assert score([{"amount": "1,234", "day": "01/04/2024"}]) == score([{"amount": 1.234, "day": "2024-04-01"}])


@pytest.mark.parametrize("codes", [["1.1", "1.10"], ["007", "7"], ["2e5", "1.5E7"]])
def test_no_file_gives_numbers_for_spellings_that_stay_apart(cli, codes):
    X, y = coded(codes)
    trained(cli, X, y, "--category", "code")
    for frame, status in ((X, 0), (pd.read_csv("rows.csv"), 2)):
        frame.to_parquet("new.parquet")
        frame.to_feather("new.feather")
        frame.to_json("new.jsonl", orient="records", lines=True)
        for name in ("new.parquet", "new.feather", "new.jsonl"):
            ran = cli("predict", "file.isk", name)
            assert ran.status == status
            assert "read the column as strings" in ran.err if status else ran.out.split() == list(map(str, y))


def test_boolean_categories_are_not_taken_for_unseen_once_they_are_numbers(cli):
    X, y = coded([True, False, None, False])
    model = trained(cli, X, y, "--category", "code")
    assert model.score(X, y) == model.score(X.astype({"code": "boolean"}), y) == 1
    X.to_json("new.jsonl", orient="records", lines=True)
    assert cli("predict", "file.isk", "new.jsonl").out.split() == list(map(str, y))
    with pytest.raises(InputError, match="read the column as strings"):
        model.predict(pd.read_json("new.jsonl", lines=True))  # which makes floats of booleans with gaps


def test_a_rule_may_list_float32_categories_as_python_gives_them():
    X, _ = coded([0.1, 0.1, 0.1, 0.2])
    y = X.code > 0.15
    X = X.astype({"code": np.float32}).astype({"code": "category"})
    model, second = fit(X, y), X.code.tolist()[3]
    robust = isk.certify(model, X, y, isk.Columns({"code": isk.Rule(to=[second])})).robust
    assert not robust[model.predict(X.assign(code=np.float32(second))) != y].any()


def test_a_late_second_spelling_is_kept_apart_or_refused(cli):
    X, y = coded(["1.1", "beta"], 9000)
    X.loc[8500:, "code"], y[8500:] = "1.10", 1
    assert fit(X, y, epochs=1).score(X, y) == 1
    X[:8500].assign(label=y[:8500]).to_csv("first.csv", index=False)
    X[8500:].assign(label=1).to_csv("late.csv", index=False)
    ran = cli("train", "first.csv", "late.csv", "-o", "m.isk", "--category", "code", "--epochs", 1)
    assert ran.status == 2
    assert "both '1.1' and '1.10'" in ran.err


def test_parquet_is_read_as_the_frame_that_it_came_from(cli):
    X, y = coded([10, 20, 30, 40])
    X = X.astype({"code": "category"}).set_axis(pd.Index(np.arange(len(y)) ** 2, name="customer"))
    X.assign(label=y).to_parquet("rows.parquet")
    assert cli("train", "rows.parquet", "-o", "file.isk").status == 0
    model = isk.load("file.isk")
    assert model.model_.features.types == fit(X, y).model_.features.types == {"code": "string", "noise": "number"}
    assert model.score(X, y) == 1


@pytest.mark.parametrize(("target", "written"), [(GENEVA, "Genève"), ("Genève", GENEVA), ("1.0", "1.0"), (1, "1.0")])
def test_rules_are_read_as_cells_are(cli, target, written):
    X, y = coded(["Lima", written, "Oslo", "Bern"])
    model = fit(X, y)
    assert not isk.certify(model, X, y, isk.Columns({"code": isk.Rule(to=[target])})).robust[y == 0].any()
    assert set(predicted(cli, model, X.assign(code=target))) == {"1"}


def test_format_1_reads_files_and_frames_as_it_did(cli, monkeypatch):
    monkeypatch.setattr(fitting, "FOLD_APPEARANCE", featurizer.FOLD_CASE)
    X, y = coded(["Lima", "1", "Oslo", "Genève", "Bern", "Rome"])
    model, new = fit(X, y), X[:3].assign(code=["1.0", GENEVA, "Rome\xa0"])
    model.model_ = replace(model.model_, features=replace(model.model_.features, plain_categories=False))
    assert predicted(cli, model, new) == ["1"] * 3
    assert np.array_equal(model.decision_function(new), model.decision_function(new.assign(code="unseen")))
    # A rule covers both readings.
    assert not isk.certify(model, X, y, isk.Columns({"code": isk.Rule(to=["1.0"])})).robust[y == 0].any()


def test_accents_in_either_form_give_one_answer_without_arrows_help(cli, monkeypatch):
    monkeypatch.delattr(pc, "utf8_normalize")  # it decomposes before pyarrow 27
    X, y = pd.DataFrame({"text": ["miễn phí", "hello there"] * 20}), [1, 0] * 20
    new = pd.DataFrame({"text": [unicodedata.normalize(form, "miễn phí") for form in ("NFC", "NFD")]})
    model = trained(cli, X, y)
    assert np.ptp(model.decision_function(new)) == 0
    assert predicted(cli, model, new) == ["1", "1"]


@pytest.mark.parametrize("labels", [["1.1", "1.10", "2.1"], ["1_0", "10"], ["007", "7"], ["١", "1"]])
def test_labels_that_only_parse_alike_stay_apart(cli, labels):
    X, codes = blobs(90, 4, len(labels))
    y = np.array(labels)[np.unique(codes, return_inverse=True)[1]]
    model = trained(cli, frame := pd.DataFrame(X, columns=list("abcd")), y)
    assert sorted(model.classes_) == sorted(labels)
    assert model.score(frame, y) == fit(frame, y).score(frame, y)


def test_a_padded_label_finds_its_number_unless_that_merges_two():
    labels = Labels.of_spellings(["+1", "1.0", "02", "2.50"])
    assert labels.values.tolist() == [1, 2, 2.5]
    assert labels.positions(["01", 2, "2.5"]).tolist() == [0, 1, 2]
    assert labels.positions(["2.50", "2.5"]).tolist() == [2, -1]


@pytest.mark.parametrize("kind", [list, np.array, lambda texts: pd.Series(texts, dtype=object)])
def test_a_lone_surrogate_reads_as_the_replacement_character(kind):
    model = fit(*messages())
    scores = model.decision_function(kind(["free\ud83dprize", "free\ufffdprize", "free prize", ""]))
    assert scores[0] == scores[1] == scores[2] != scores[3]


def test_a_list_of_dicts_is_a_table():
    X, y = payments(gaps=True)
    records = [{key: cell for key, cell in row.items() if cell == cell} for row in X.to_dict("records")]
    records[1] = {key.upper(): cell for key, cell in records[1].items()}
    model = fit(X, y)
    np.testing.assert_allclose(model.decision_function(records), model.decision_function(X))
    assert np.array_equal(fit(records, y).predict(X), model.predict(X))
    with pytest.raises(InputError, match="not one dict"):
        model.predict(records[0])


@pytest.mark.parametrize("data", [messages, payments, blobs])
@pytest.mark.parametrize("kind", [isk.OnlineLinear, isk.CompactClassifier])
def test_no_rows_give_no_labels(kind, data):
    model = kind(random_state=0).fit(*data())
    assert model.predict([]).shape == (0,)
    assert model.predict_proba([]).shape == (0, len(model.classes_))
    for refused in (lambda: kind().fit([], []), lambda: isk.certify(model, [], [], isk.Linf(0.1))):
        with pytest.raises(InputError, match=r"0 rows|no rows"):
            refused()


def test_a_float_header_says_that_python_must_round_too(tmp_path):
    exported = isk.export(fit(*blobs()), tmp_path / "model.h", input="float")
    assert "float32" in exported.input
    assert "round them to float32 in Python" in (tmp_path / "model.h").read_text()
