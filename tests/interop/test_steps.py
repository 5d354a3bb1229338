"""Classifiers, deployed decisions and steps on one column, against what the pipeline really predicts."""

import itertools

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn import preprocessing as pre
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.feature_selection import SelectKBest, VarianceThreshold, chi2
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import BernoulliNB, ComplementNB, GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import SVC, LinearSVC

import ironsketch as isk
from tests.samples import blobs, messages


def logistic(*steps):
    return make_pipeline(*steps, LogisticRegression())


def positive_rows(classes=2):
    X, y = blobs(80, 2, classes)
    return X - X.min() + 1, y


def survives_grid(model, X, y, eps, points=2):
    shifts = np.array(list(itertools.product(np.linspace(-eps, eps, points), repeat=X.shape[1])))
    return (model.predict((X + shifts[:, None]).reshape(-1, X.shape[1])).reshape(len(shifts), -1) == y).all(axis=0)


def assert_exact(model, X, y, threat, expected=None):
    certificate = isk.certify(model, X, y, threat)
    assert certificate.exact
    assert 0 < certificate.accuracy < certificate.clean_accuracy
    assert np.array_equal(model.predict(isk.attack(model, X, y, threat).X) == y, certificate.robust)
    assert expected is None or np.array_equal(certificate.robust, expected)


@pytest.mark.parametrize(
    ("model", "classes"),
    [
        (MultinomialNB(), 2),
        (ComplementNB(), 3),
        (BernoulliNB(binarize=4), 2),
        (OneVsRestClassifier(LinearSVC()), 3),
        (OneVsRestClassifier(logistic(pre.StandardScaler())), 3),
        (make_pipeline(pre.FunctionTransformer(np.log), OneVsRestClassifier(logistic(pre.StandardScaler()))), 3),
        (FixedThresholdClassifier(logistic(pre.StandardScaler()), threshold=0.2, pos_label=0), 2),
        (FixedThresholdClassifier(MultinomialNB(), threshold=0.45), 2),
        (TunedThresholdClassifierCV(LinearSVC(), cv=2), 2),
        (CalibratedClassifierCV(LinearSVC(), method="isotonic", ensemble=False, cv=2), 2),
        (logistic(pre.KBinsDiscretizer(6, strategy="uniform"), SelectKBest(k=7)), 3),
        (logistic(pre.FunctionTransformer(np.log), pre.KBinsDiscretizer(4, strategy="uniform")), 2),
        (logistic(pre.PowerTransformer("box-cox")), 3),
        (logistic(pre.QuantileTransformer(n_quantiles=20)), 2),
        (logistic(pre.MinMaxScaler(clip=True)), 2),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_certificate_equals_brute_force(model, classes):
    X, y = positive_rows(classes)
    model.fit(X, y)
    assert_exact(model, X, y, isk.Linf(0.4), survives_grid(model, X, y, 0.4, 9))


@pytest.mark.parametrize(
    "model", [CalibratedClassifierCV(LinearSVC(), cv=3), logistic(pre.SplineTransformer(include_bias=False))]
)
def test_ensembles_and_splines_get_a_bound(model):
    X, y = positive_rows()
    certificate, expected = isk.certify(model.fit(X, y), X, y, isk.Linf(0.3)), survives_grid(model, X, y, 0.3, 9)
    assert not certificate.exact
    assert expected[certificate.robust].all()
    assert certificate.accuracy > expected.mean() - 0.1


@pytest.mark.parametrize("kind", [np.asarray, scipy.sparse.csr_matrix])
def test_a_linear_svc_of_unscaled_rows(kind):
    X, y = positive_rows()
    model = SVC(kernel="linear", C=0.1).fit(kind(X + 1000), y)
    assert_exact(model, kind(X + 1000), y, isk.Linf(0.4), survives_grid(model, X + 1000, y, 0.4))


@pytest.mark.parametrize("steps", [[MultinomialNB()], [BernoulliNB()], [SelectKBest(chi2, k=20), ComplementNB()]])
def test_naive_bayes_of_words(steps):
    texts, y = messages()
    assert_exact(make_pipeline(CountVectorizer(), *steps).fit(texts, y), texts, y, isk.Words(add=2))


def test_bernoulli_naive_bayes_reads_only_which_words_tfidf_finds():
    texts, y = messages()
    assert_exact(make_pipeline(TfidfVectorizer(), BernoulliNB()).fit(texts, y), texts, y, isk.Words(add=2))


def test_a_number_that_is_also_a_category_is_not_taken_as_frozen():
    X, y = positive_rows()
    model = logistic(make_column_transformer(("passthrough", [0, 1]), (pre.OneHotEncoder(), [0]))).fit(X.round(), y)
    with pytest.raises(isk.UnsupportedError, match="twice"):
        isk.certify(model, X.round(), y, isk.Linf(1))


@pytest.mark.parametrize("kind", [np.asarray, pd.DataFrame])
def test_a_logarithm_of_bytes_is_refused_and_their_bins_are_not(kind):
    X, y = positive_rows()
    X = kind((10 * X).astype(np.uint8))
    model = logistic(pre.FunctionTransformer(np.log1p), pre.KBinsDiscretizer(strategy="uniform")).fit(X, y)
    with pytest.raises(isk.UnsupportedError, match="float16"):
        isk.certify(model, X, y, isk.Linf(3))
    assert_exact(logistic(pre.KBinsDiscretizer(strategy="uniform")).fit(X, y), X, y, isk.Linf(3))


def test_a_custom_step_on_text_is_refused_by_name():
    texts, y = messages()
    model = logistic(pre.FunctionTransformer(lambda cells: cells.str.lower()), CountVectorizer())
    with pytest.raises(isk.UnsupportedError, match="FunctionTransformer"):
        isk.certify(model.fit(pd.Series(texts), y), pd.Series(texts), y, isk.Words(add=1))


def test_bins_have_a_proof_under_a_shared_budget_and_logarithms_do_not():
    X, y = positive_rows()
    model = logistic(pre.KBinsDiscretizer(6, strategy="uniform")).fit(X, y)
    robust = isk.certify(model, X, y, isk.L2(0.5)).robust
    assert robust.any()
    assert survives_grid(model, X, y, 0.5 / 2**0.5, 9)[robust].all()
    with pytest.raises(isk.UnsupportedError, match="L2 has no proof"):
        isk.certify(logistic(pre.FunctionTransformer(np.log)).fit(X, y), X, y, isk.L2(0.5))


@pytest.mark.parametrize("rule", [isk.Rule(down=None), isk.Rule(up=None), isk.Rule(down=None, step=1)])
def test_a_move_without_limit_goes_as_far_as_a_logarithm_allows(rule):
    X, y = positive_rows()
    X = X.round()
    assert_exact(logistic(pre.FunctionTransformer(np.log)).fit(X, y), X, y, isk.Columns({0: rule, 1: rule}))


@pytest.mark.parametrize("indicator", [False, True])
def test_gaps_in_an_array_may_be_filled_and_made(indicator):
    X, y = positive_rows()
    X[:30:2, 0] = np.nan
    model = logistic(SimpleImputer(add_indicator=indicator)).fit(X, y)
    ends = [np.where(np.isnan(X[:, 0]), fill, np.clip(X[:, 0] + way, 0.5, 9)) for way, fill in ((-0.1, 0.5), (0.1, 9))]
    expected = np.all([model.predict(np.c_[cells, X[:, 1]]) == y for cells in (*ends, X[:, 0] * np.nan)], axis=0)
    assert_exact(model, X, y, isk.Columns({0: isk.Rule(down=0.1, up=0.1, min=0.5, max=9, blank=True)}), expected)


def test_transfer_attacks_run_on_curves_with_gaps():
    X, y = positive_rows()
    X[:30:2, 0] = np.nan
    branches = (make_pipeline(SimpleImputer(), pre.PowerTransformer()), [0]), ("passthrough", [1])
    model = logistic(make_column_transformer(*branches)).fit(X, y)
    threat = isk.Columns({0: isk.Rule(down=0.5, blank=True), 1: isk.Rule(down=0.5, up=0.5)})
    attacked = isk.attack(model, X, y, threat, isk.LearnerTransfer(X, y))
    assert isk.certify(model, X, y, threat).accuracy <= attacked.accuracy < model.score(X, y)
    with pytest.raises(isk.InputError, match="cannot have `blank`"):
        isk.certify(model, X, y, isk.Columns({0: isk.Rule(up=1), 1: isk.Rule(blank=True)}))


def test_an_audit_of_curves_draws_no_scorecard(tmp_path):
    X, y = positive_rows()
    model = logistic(pre.KBinsDiscretizer(strategy="uniform")).fit(X, y)
    audit = isk.audit(model, X, y, isk.Linf(0.4, mask=[0]))
    assert audit.certified_accuracy == isk.certify(model, X, y, isk.Linf(0.4, mask=[0])).accuracy
    audit.to_html(tmp_path / "audit.html")
    assert "What each column adds" not in (tmp_path / "audit.html").read_text()


class Squares(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return np.asarray(X) ** 2


def test_any_step_may_read_the_columns_that_stay():
    X, y = positive_rows()
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "note": messages()[0][:80], "tags": [["x"]] * 80, "far": np.inf})
    branches = ("passthrough", ["a"]), (Squares(), ["b"]), (CountVectorizer(analyzer="char", max_features=3), "note")
    model = logistic(make_column_transformer(*branches)).fit(frame, y)
    expected = np.all([model.predict(frame.assign(a=frame.a + shift)) == y for shift in (-0.5, 0.5)], axis=0)
    assert_exact(model, frame, y, isk.L2(0.5, mask=["a"]), expected)
    assert isk.audit(model, frame, y, isk.L2(0.5, mask=["a"])).certified_accuracy == expected.mean()
    for threat, fault in [(isk.Linf(0.1), "Squares.*'b'"), (isk.Words(add=1), "analyzer='char'")]:
        with pytest.raises(isk.UnsupportedError, match=fault):
            isk.certify(model, frame, y, threat)


def test_a_step_that_looks_at_other_rows_is_refused():
    X, y = positive_rows()
    centred = pre.FunctionTransformer(lambda cells: cells - cells.mean())
    model = logistic(make_column_transformer(("passthrough", [0]), (centred, [1]))).fit(X, y)
    with pytest.raises(isk.UnsupportedError, match="comes alone"):
        isk.certify(model, X, y, isk.Linf(0.1, mask=[0]))


@pytest.mark.parametrize(
    ("model", "classes", "reason"),
    [
        (GaussianNB(), 2, "GaussianNB.*not a linear"),
        (SVC(kernel="linear"), 3, "counts votes"),
        (OneVsRestClassifier(MultinomialNB()), 3, "compares probabilities"),
        (CalibratedClassifierCV(LinearSVC(), cv=2), 3, "calibrator of its own"),
        (FixedThresholdClassifier(LogisticRegression(), threshold=1 - 1e-9), 2, "rounding picks"),
        (logistic(pre.FunctionTransformer(np.sin)), 2, "sin is not"),
        (logistic(pre.FunctionTransformer(np.log), SimpleImputer()), 2, "SimpleImputer.*NaN"),
        (logistic(SimpleImputer(missing_values=0)), 2, "missing_values=0"),
        (logistic(pre.SplineTransformer(extrapolation="periodic")), 2, "periodic"),
    ],
)
def test_a_refusal_names_the_step_or_setting(model, classes, reason):
    X, y = positive_rows(classes)
    with pytest.raises(isk.UnsupportedError, match=reason):
        isk.certify(model.fit(X, y), X, y, isk.Linf(0.1))


@pytest.mark.parametrize(
    "function",
    [
        lambda cells: (cells - cells.mean()) / cells.std(),
        lambda cells: cells.clip(upper=cells.quantile(0.95), axis=1),
        lambda cells: cells.fillna(cells.median()),
        lambda cells: cells.ffill(),
    ],
    ids=["standardised", "winsorised", "median", "previous"],
)
def test_a_step_that_looks_at_other_rows_for_only_a_few_is_refused(function):
    X, y = positive_rows()
    frame = pd.DataFrame(X, columns=["a", "b"])
    frame.loc[40, "b"], frame.loc[79, "b"] = np.nan, frame.b.median()
    batched = make_pipeline(pre.FunctionTransformer(function), SimpleImputer(strategy="constant"))
    model = logistic(make_column_transformer(("passthrough", ["a"]), (batched, ["b"]))).fit(frame, y)
    with pytest.raises(isk.UnsupportedError, match="comes alone"):
        isk.certify(model, frame, y, isk.Linf(0.1, mask=["a"]))


def test_text_in_an_unknown_step_is_not_frozen_unasked():
    class Stemmed(TfidfVectorizer):
        pass

    texts, y = messages()
    frame = pd.DataFrame({"subject": texts, "body": texts})
    model = logistic(make_column_transformer((TfidfVectorizer(), "subject"), (Stemmed(), "body"))).fit(frame, y)
    with pytest.raises(isk.UnsupportedError, match=r"Stemmed.*'body'"):
        isk.certify(model, frame, y, isk.Words(add=1))
    assert isk.certify(model, frame, y, isk.Words(add=1, column="subject")).exact


@pytest.mark.parametrize("weight", [0, 1e-33])
def test_a_huge_output_of_little_weight_does_not_end_a_columns_range(weight):
    X, y = positive_rows()
    model = logistic(make_column_transformer(("passthrough", [0]), (pre.FunctionTransformer(np.exp), [0]))).fit(X, y)
    model[-1].coef_[:], model[-1].intercept_[:] = [1, weight], -75
    row, y = np.array([[60.0, 0]]), model.classes_[:1]
    assert model.predict(row) == y != model.predict(row + 20)
    assert [isk.certify(model, row, y, isk.Linf(eps)).accuracy for eps in (12, 20)] == [1, 0]


def mixed_array(gap):
    X, y = positive_rows()
    rng = np.random.default_rng(0)
    channels = np.where(rng.random(80) < 0.7, np.where(y == y[0], "web", "shop"), "phone").astype(object)
    channels[np.flatnonzero(y == y[0])[::4]] = gap
    return np.column_stack([X.astype(object), channels, rng.integers(3, size=80).astype(object)]), y


@pytest.mark.parametrize("gap", [None, np.nan])
@pytest.mark.parametrize("step", [pre.StandardScaler(), pre.PowerTransformer()], ids=["affine", "curve"])
def test_an_array_of_strings_and_numbers(step, gap):
    X, y = mixed_array(gap)
    encoder = pre.OneHotEncoder(handle_unknown="ignore")
    model = logistic(make_column_transformer((step, [0, 1]), (encoder, [2, 3]))).fit(X, y)
    moved = np.tile(X, (8, 1, 1))
    for rows, (shift, channel) in zip(
        moved, itertools.product((-0.5, 0.5), ("web", "shop", "phone", gap)), strict=True
    ):
        rows[:, 0], rows[:, 2] = rows[:, 0] + shift, channel
    threat = isk.Columns({0: isk.Rule(up=0.5, down=0.5), 2: isk.Rule(to="any")})
    assert_exact(model, X, y, threat, np.all([model.predict(rows) == y for rows in moved], axis=0))
    assert isk.audit(model, X, y, threat, train=(X, y)).certified_accuracy == isk.certify(model, X, y, threat).accuracy


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_an_array_of_strings_and_numbers_is_attacked_without_a_proof():
    X, y = mixed_array(np.nan)
    columns = make_column_transformer((pre.OneHotEncoder(), [2]), remainder="passthrough")
    model = logistic(columns, pre.PolynomialFeatures()).fit(X, y)
    attack = isk.attack(model, X, y, isk.Columns({0: isk.Rule(up=2, down=2)}), isk.ScoreQuery(max_queries=20))
    assert model.score(attack.X, y) == attack.accuracy < model.score(X, y)
    assert np.abs(attack.X[:, 0] - X[:, 0]).max() <= 2
    assert attack.X[:, 1:].astype(str).tolist() == X[:, 1:].astype(str).tolist()


@pytest.mark.parametrize(("at", "method"), [(None, "predict"), (1, "predict"), (0, "transform")])
def test_a_replaced_method_has_no_proof(at, method):
    X, y = positive_rows()
    model = logistic(pre.StandardScaler()).fit(X, y)
    owner = model if at is None else model[at]
    original = getattr(owner, method)
    setattr(owner, method, lambda rows: original(np.where(rows > 50, 0, rows)))  # as before on the audited rows
    with pytest.raises(isk.UnsupportedError, match=f"its {method} has been replaced"):
        isk.certify(model, X, y, isk.Linf(0.1))


def test_our_classifier_with_another_predict_has_no_proof():
    class Cautious(isk.WMSketch):
        def predict(self, X):
            return (self.decision_function(X) > 1).astype(int)

    X, y = blobs(80, 2, 2)
    model = Cautious().fit(X, y)
    with pytest.raises(isk.UnsupportedError, match="Cautious"):
        isk.certify(model, X, y, isk.Linf(0.1))
    attack = isk.attack(model, X, y, isk.Linf(0.5), isk.ScoreQuery(max_queries=10))
    assert attack.accuracy == np.mean(model.predict(attack.X) == y)


@pytest.mark.filterwarnings("ignore:invalid value encountered in log")
def test_a_logarithm_that_a_selector_drops_does_not_end_a_columns_range():
    rng = np.random.default_rng(0)
    X = rng.uniform(10, 20, (80, 1))
    y = X[:, 0] + rng.normal(size=80) > 15
    branches = make_union(pre.FunctionTransformer(np.log), pre.FunctionTransformer(np.negative))
    model = logistic(branches, VarianceThreshold(1)).fit(X, ~y)
    model[-1].intercept_ -= 16 * model[-1].coef_[0]  # so that only numbers below 0 get the other class
    assert model[1].get_support().tolist() == [False, True]
    y, moved = model.predict(X), model.predict(X - 16)
    assert_exact(model, X, y, isk.Columns({0: isk.Rule(down=16)}), moved == y)


@pytest.mark.parametrize("kind", ["int8", "uint8"])
@pytest.mark.parametrize("seed", [1, 2])
def test_bytes_beside_float32_are_binned_in_float32(kind, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"count": rng.integers(0, 7, 300).astype(kind), "noise": rng.normal(size=300).astype("f4")})
    model = logistic(pre.StandardScaler(), pre.KBinsDiscretizer(2)).fit(X, X["count"] >= 3)
    below = X[X["count"] == 2]
    assert model.predict(below.assign(count=below["count"] + 1)).all()
    certificate = isk.certify(model, below, [False] * len(below), isk.Columns({"count": isk.Rule(up=1, step=1)}))
    assert (certificate.clean_accuracy, certificate.accuracy) == (1, 0)


@pytest.mark.parametrize(
    ("step", "cells", "rule"),
    [
        (pre.FunctionTransformer(np.log), [1.0, 2.0, 3.0], isk.Rule(down=5)),
        (pre.OrdinalEncoder().set_output(transform="pandas"), ["a", "b", np.nan], isk.Rule(to="any")),
    ],
)
def test_our_classifier_of_frames_fills_in_the_nan_that_a_step_makes(step, cells, rule):
    X, y = pd.DataFrame({"x": cells * 20}), np.arange(60) % 3 == 0
    model = make_pipeline(step, isk.OnlineLinear(epochs=1)).fit(X, y)
    with pytest.raises(isk.UnsupportedError, match=r"OnlineLinear has no proof: it .* the NaN"):
        isk.certify(model, X[:2], y[:2], isk.Columns({"x": rule}))


def test_bins_that_become_nan_are_refused():
    X, bins = np.array([[0.0], [10.0]] * 10), pre.KBinsDiscretizer(5, encode="ordinal", strategy="uniform")
    encoder = pre.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan)
    with pytest.raises(isk.UnsupportedError, match="some bins between others"):
        isk.certify(logistic(bins, encoder).fit(X, X[:, 0] > 5), X, X[:, 0] > 5, isk.Linf(10))
