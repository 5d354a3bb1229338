"""The command line on scikit-learn models saved by skops, joblib and pickle."""

import pickle
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.compose import make_column_transformer
from sklearn.datasets import dump_svmlight_file
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

import ironsketch as isk
from tests.samples import blobs, messages


class LeavesAMark:
    def __reduce__(self):
        return Path.touch, (Path("loaded"),)


def doubled(X):
    return 2 * X


@pytest.fixture
def spam(cli):
    texts, y = messages()
    pd.DataFrame({"message": texts, "label": y}).to_csv("rows.csv", index=False)
    return make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(texts, y), texts, y


def test_a_skops_file_gives_what_python_gives(cli, spam):
    skops.io.dump(spam[0], "m.skops")
    options = "--threat", "words:add=1", "--attackers", "spam", "--train", "rows.csv", "--report", "page.html"
    ran, expected = cli("audit", "m.skops", "rows.csv", *options, "--json"), isk.Words(1, attackers=["spam"])
    assert ran.json["certified_accuracy"] == isk.certify(*spam, expected).accuracy
    assert "black-box" in ran.json["attacks"]
    assert cli("evaluate", "m.skops", "rows.csv", "--json").json["auc"] == isk.evaluate(*spam).auc
    assert cli("audit", "m.skops", "rows.csv", "--threat", "words:add=50", "--min-recall", "spam=0.9").status == 1


@pytest.mark.parametrize("command", [["evaluate"], ["audit", "--threat", "words:add=1"]])
def test_a_pickle_is_not_opened_without_trust_whatever_its_name(cli, spam, command):
    for name in ("m.pkl", "m.skops", "m.isk"):
        Path(name).write_bytes(pickle.dumps(LeavesAMark()))
        ran = cli(*command, name, "rows.csv")
        assert (ran.status, "--trust-pickle" in ran.err, Path("loaded").exists()) == (2, True, False)
    assert "holds a NoneType, not a classifier" in cli(*command, "m.pkl", "rows.csv", "--trust-pickle").err
    assert Path("loaded").exists()
    joblib.dump(spam[0], "m.joblib", compress=3)
    assert cli(*command, "m.joblib", "rows.csv", "--trust-pickle").status == 0
    Path("cut.joblib").write_bytes(Path("m.joblib").read_bytes()[:200])
    assert "cannot be loaded" in cli(*command, "cut.joblib", "rows.csv", "--trust-pickle").err


def test_untrusted_types_are_refused_by_name(cli, spam):
    model = make_pipeline(TfidfVectorizer(), FunctionTransformer(doubled), LogisticRegression()).fit(*spam[1:])
    skops.io.dump(model, "m.skops")
    name = f"{doubled.__module__}.doubled"
    for flags in ([], ["--trust-pickle"], ["--trust-type", "other.doubled"]):
        ran = cli("evaluate", "m.skops", "rows.csv", *flags)
        assert (ran.status, name in ran.err) == (2, True)
    assert cli("evaluate", "m.skops", "rows.csv", "--trust-type", name).status == 0


def test_a_table_is_read_as_the_pipeline_knows_it(cli):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "Zip": rng.choice(["007", "7", "12"], 300),
            "country": pd.Series(rng.choice(np.array(["NA", "DE", np.nan], object), 300)),
            "tier": rng.integers(3, size=300),
            "new": rng.random(300) < 0.5,
            "day": rng.choice(["2024-01-02", "2024-03-04"], 300),
            "note": rng.choice(["12 34", "", "none"], 300),
            "amount": np.where(rng.random(300) < 0.1, np.nan, rng.normal(size=300)),
        }
    )
    y = rng.integers(2, size=300)
    hot = OneHotEncoder(handle_unknown="ignore")
    columns = make_column_transformer(
        (hot, ["Zip", "tier", "new", "day"]),
        (make_pipeline(SimpleImputer(strategy="most_frequent"), hot), ["country"]),
        (TfidfVectorizer(), "note"),
        (make_pipeline(SimpleImputer(), StandardScaler()), ["amount"]),
    )
    model = make_pipeline(columns, LogisticRegression()).fit(X, y)
    skops.io.dump(model, "m.skops")
    X.assign(label=y, id=range(300)).rename(columns=str.lower).iloc[:, ::-1].to_csv("rows.csv", index=False)
    assert cli("evaluate", "m.skops", "rows.csv", "--json").json["auc"] == isk.evaluate(model, X, y).auc
    found = cli("audit", "m.skops", "rows.csv", "--threat", "linf:0.3", "--mask", "amount", "--json").json
    assert found["certified_accuracy"] == isk.certify(model, X, y, isk.Linf(0.3, mask=["amount"])).accuracy
    X.drop(columns="amount").assign(label=y).to_csv("short.csv", index=False)
    assert "'amount'" in cli("evaluate", "m.skops", "short.csv").err


def test_a_model_of_arrays_reads_tables_and_libsvm(cli):
    X, y = blobs(100)
    model = LogisticRegression().fit(X, y)
    skops.io.dump(model, "m.skops")
    pd.DataFrame(X).add_prefix("x").assign(label=y).to_csv("rows.csv", index=False)
    dump_svmlight_file(X, y, "rows.svm")
    for name in ("rows.csv", "rows.svm"):
        found = cli("audit", "m.skops", name, "--threat", "l2:1", "--json").json
        assert found["certified_accuracy"] == isk.certify(model, X, y, isk.L2(1)).accuracy
    ran = cli("evaluate", "m.skops", "rows.csv", "--ignore", "x0")
    assert (ran.status, "cannot predict" in ran.err) == (2, True)


def test_the_advice_leaves_out_a_column_that_the_pipeline_drops(cli):
    X, y = blobs(200)
    frame = pd.DataFrame(X[:, :2], columns=["a", "b"]).assign(Chargeback=y)
    model = make_pipeline(make_column_transformer((StandardScaler(), ["a", "b"])), LogisticRegression()).fit(frame, y)
    skops.io.dump(model, "m.skops")
    frame.assign(label=y).to_csv("rows.csv", index=False)
    found = cli("audit", "m.skops", "rows.csv", "--threat", "linf:2", "--mask", "a", "--json").json
    assert "--ignore Chargeback" in found["hardening"]["command"]
