import itertools

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeClassifier, SGDClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    MaxAbsScaler,
    MinMaxScaler,
    OneHotEncoder,
    PolynomialFeatures,
    RobustScaler,
    StandardScaler,
)
from sklearn.random_projection import GaussianRandomProjection, SparseRandomProjection
from sklearn.svm import SVC, LinearSVC

import ironsketch as isk
from tests.samples import blobs, messages, payments

MODELS = [
    SGDClassifier(random_state=0),
    SGDClassifier(loss="log_loss", random_state=0),
    LinearSVC(),
    RidgeClassifier(),
    LinearDiscriminantAnalysis(),
    GridSearchCV(make_pipeline(StandardScaler(), LogisticRegression()), {"logisticregression__C": [0.1, 1]}),
    make_pipeline(MinMaxScaler(), "passthrough", make_pipeline(RobustScaler(), MaxAbsScaler()), LogisticRegression()),
    make_pipeline(StandardScaler(), PCA(4, whiten=True), LogisticRegression()),
    make_pipeline(GaussianRandomProjection(5, random_state=0), TruncatedSVD(4), LogisticRegression()),
    make_pipeline(SparseRandomProjection(5, random_state=0), isk.WMSketch(size=16, random_state=0)),
    make_pipeline(
        make_column_transformer((StandardScaler(), [4, 0]), ("drop", [1]), remainder="passthrough"),
        LogisticRegression(),
    ),
]


@pytest.mark.parametrize("model", MODELS, ids=lambda model: str(model)[:30])
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "kind", [np.asarray, lambda X: pd.DataFrame(X, columns=list("abcdef"))], ids=["array", "frame"]
)
def test_radii_equal_those_of_the_probed_function(model, classes, kind):
    X, y = blobs(150, 6, classes)
    X = X * np.arange(1, 7) + 3
    model.fit(kind(X), y)
    probes = model.decision_function(kind(np.r_[np.zeros((1, 6)), np.eye(6), X])).reshape(157, -1)
    probes = np.c_[np.zeros(157), probes] if classes == 2 else probes
    weights, scores = (probes[1:7] - probes[0]).T, probes[7:]
    leads, pace = scores[np.arange(150), y, None] - scores, np.abs(weights[y, None] - weights).sum(axis=2)
    expected = np.where(pace > 0, leads / np.where(pace > 0, pace, 1), np.inf).min(axis=1).clip(0)
    certificate = isk.certify(model, kind(X), y, isk.Linf(1))
    np.testing.assert_allclose(certificate.radius, expected, rtol=1e-6)
    assert np.array_equal(model.predict(isk.attack(model, kind(X), y, isk.Linf(1)).X) == y, certificate.robust)


def test_sparse_input_and_a_float32_model_fall_on_the_safe_side():
    X, y = blobs(300, 20, density=0.3)
    X = scipy.sparse.csr_matrix(X.astype(np.float32))
    model = SGDClassifier(random_state=0).fit(X, y)
    radius = isk.certify(model, X, y, isk.L2(0.1)).radius
    truth = (model.decision_function(X) * (2 * y - 1)).clip(0) / np.linalg.norm(model.coef_)
    assert (radius <= truth).all()
    np.testing.assert_allclose(radius, truth, atol=1e-4)


def test_unknown_and_infrequent_categories_beside_text():
    frame, y = payments(400)
    frame = frame.assign(note=messages()[0], branch=np.arange(400) % 5 // 2)
    hot = OneHotEncoder(handle_unknown="infrequent_if_exist", min_frequency=100)
    columns = make_column_transformer(
        (hot, ["channel", "branch"]), (CountVectorizer(), "note"), (StandardScaler(), ["amount"])
    )
    model = make_pipeline(columns, LogisticRegression()).fit(frame, y)
    frame.loc[:20, "channel"] = "new"
    for threat in (
        isk.Columns({"channel": isk.Rule(to=["other"]), "branch": isk.Rule(to="any"), "risk": isk.Rule(up=9)}),
        isk.Words(add=2),
    ):
        certificate = isk.certify(model, frame, y, threat)
        assert certificate.accuracy < certificate.clean_accuracy
        assert np.array_equal(model.predict(isk.attack(model, frame, y, threat).X) == y, certificate.robust)


class Contrary(LogisticRegression):
    def predict(self, X):
        return 1 - super().predict(X)


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (RandomForestClassifier(2), "RandomForestClassifier"),
        (SVC(), "SVC"),
        (Contrary(), "Contrary"),
        (make_pipeline(PolynomialFeatures(), LogisticRegression()), "PolynomialFeatures"),
        (make_pipeline(PCA(2), MinMaxScaler(clip=True), LogisticRegression()), "PCA.*mixes columns"),
    ],
)
def test_anything_else_is_refused_by_name(model, name):
    X, y = blobs(40, 3)
    with pytest.raises(isk.UnsupportedError, match=name):
        isk.certify(model.fit(X, y), X, y, isk.Linf(0.1))


@pytest.mark.parametrize("model", [LogisticRegression(), isk.WMSketch()])
def test_an_unfitted_model(model):
    with pytest.raises(isk.InputError, match="fitted"):
        isk.certify(model, *blobs(), isk.Linf(0.1))


def flag_pipeline(cells, flags, unknown):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=len(flags)), "flag": cells})
    y = (frame.x + 1.5 * flags > 0.7).to_numpy().astype(int)
    columns = make_column_transformer((OneHotEncoder(handle_unknown=unknown), ["flag"]), remainder="passthrough")
    return make_pipeline(columns, LogisticRegression()).fit(frame, y), frame, y


def survives_every_move(model, frame, y, sources):
    """Whether each row stays right when x moves by 0.2, with its own flag and with that of each row in `sources`."""
    flags = [frame.flag, *(frame.flag.iloc[[row] * len(y)].array for row in sources)]
    moved = [frame.assign(flag=flag, x=frame.x + shift) for flag in flags for shift in (-0.2, 0.2)]
    return np.all([model.predict(rows) == y for rows in moved], axis=0)


@pytest.mark.parametrize("unknown", ["error", "ignore"])
@pytest.mark.parametrize("last", [True, None])
@pytest.mark.parametrize("dtype", ["category", "boolean", object])
def test_one_hot_booleans_equal_brute_force(dtype, last, unknown):
    cells = [False, True, last] * 30
    model, frame, y = flag_pipeline(pd.Series(cells, dtype=dtype), np.array(cells, bool), unknown)
    for to, sources in [("any", [0, 1, 2]), ([True], [1]), ([False], [0])]:
        threat = isk.Columns({"flag": isk.Rule(to=to), "x": isk.Rule(down=0.2, up=0.2)})
        expected = survives_every_move(model, frame, y, sources)
        assert np.array_equal(isk.certify(model, frame, y, threat).robust, expected)
        attacked = isk.attack(model, frame, y, threat).X
        assert np.array_equal(model.predict(attacked) == y, expected)


@pytest.mark.parametrize(("dtype", "value", "written"), [(bool, 1, 1), (int, 1, True), (np.float32, 0.1, 0.1)])
def test_a_rule_may_spell_a_numeric_category_otherwise(dtype, value, written):
    flags = np.arange(90) % 2
    model, frame, y = flag_pipeline((flags * value).astype(dtype), flags, "ignore")
    threat = isk.Columns({"flag": isk.Rule(to=[written]), "x": isk.Rule(down=0.2, up=0.2)})
    assert np.array_equal(isk.certify(model, frame, y, threat).robust, survives_every_move(model, frame, y, [1]))


def test_counts_that_overflow_are_refused():
    model = make_pipeline(CountVectorizer(dtype=np.int8), LogisticRegression()).fit(["ok", "spam"], [0, 1])
    assert model.predict(["spam " * 127, "spam " * 128]).tolist() == [1, 0]
    with pytest.raises(isk.UnsupportedError, match="int8 overflow"):
        isk.certify(model, ["spam " * 127], [1], isk.Words(add=1))


def survives_corners(model, X, y, eps):
    corners = itertools.product([-eps, eps], repeat=X.shape[1])
    return np.all([model.predict(X + np.array(corner)) == y for corner in corners], axis=0)


@pytest.mark.parametrize("kind", [np.array, scipy.sparse.csr_array])
def test_a_step_that_works_in_place_changes_no_rows(kind):
    X, y = blobs(100, 3)
    model, given = make_pipeline(MaxAbsScaler(copy=False), LogisticRegression()).fit(kind(X), y), kind(X)
    expected = survives_corners(model, X, y, 0.3)
    assert np.array_equal(isk.certify(model, given, y, isk.Linf(0.3)).robust, expected)
    assert np.array_equal(model.predict(isk.attack(model, given, y, isk.Linf(0.3)).X) == y, expected)
    assert (given != kind(X)).sum() == 0


@pytest.mark.parametrize("kind", [np.asarray, pd.DataFrame])
def test_steps_that_compute_in_float16_are_refused(kind):
    X, y = blobs(100, 2)
    halves = (X + 1000).astype(np.float16)
    model = make_pipeline(MinMaxScaler(), LogisticRegression()).fit(halves, y)
    with pytest.raises(isk.UnsupportedError, match="float16"):
        isk.certify(model, kind(halves), y, isk.Linf(0.5))
    singles = halves.astype(np.float32)
    robust = isk.certify(model, kind(singles), y, isk.Linf(0.5)).robust
    assert np.array_equal(robust, survives_corners(model, singles, y, 0.5))


DAYS = list(pd.date_range("2020-01-01", periods=3, unit="us"))


def category_pipeline(values, encoder):
    rng = np.random.default_rng(0)
    levels = np.arange(120) % len(values)
    frame = pd.DataFrame({"x": rng.normal(size=120), "flag": pd.Series([values[level] for level in levels])})
    y = (frame.x + levels > 1).to_numpy().astype(int)
    columns = make_column_transformer((encoder, ["flag"]), remainder="passthrough")
    return make_pipeline(columns, LogisticRegression()).fit(frame, y), frame, y


def assert_equals_brute_force(model, frame, y, to, sources):
    threat = isk.Columns({"flag": isk.Rule(to=to), "x": isk.Rule(down=0.2, up=0.2)})
    expected = survives_every_move(model, frame, y, sources)
    assert np.array_equal(isk.certify(model, frame, y, threat).robust, expected)
    assert np.array_equal(model.predict(isk.attack(model, frame, y, threat).X) == y, expected)


@pytest.mark.parametrize("values", [["web", "shop", "phone"], [0, 1, 7], [False, True], [day.date() for day in DAYS]])
def test_any_covers_categories_that_the_encoder_was_told_to_ignore(values):
    encoder = OneHotEncoder(categories=[values[:-1]], handle_unknown="ignore")
    assert_equals_brute_force(*category_pipeline(values, encoder), "any", range(len(values)))


@pytest.mark.parametrize(
    ("zone", "written"), [(None, DAYS[2]), (None, "2020-01-03"), ("Europe/Paris", "2020-01-02 23:00:00Z")]
)
def test_a_rule_may_spell_a_date_otherwise(zone, written):
    problem = category_pipeline([day.tz_localize(zone) for day in DAYS], OneHotEncoder(handle_unknown="ignore"))
    assert_equals_brute_force(*problem, [written], [2])
    with pytest.raises(isk.InputError, match="not a date"):
        isk.certify(*problem, isk.Columns({"flag": isk.Rule(to=["soon"])}))


@pytest.mark.parametrize(
    ("values", "steps", "reason"),
    [
        ([day - DAYS[0] for day in DAYS], [], "timedelta values"),
        (list(pd.interval_range(0, 3)), [], "interval.* values"),
    ],
)
def test_categories_that_a_rule_would_miss_are_refused(values, steps, reason):
    model, frame, y = category_pipeline(values, make_pipeline(*steps, OneHotEncoder(handle_unknown="ignore")))
    with pytest.raises(isk.UnsupportedError, match=reason):
        isk.certify(model, frame[:2], y[:2], isk.Columns({"flag": isk.Rule(to=values[2:])}))


def test_an_imputer_may_take_a_word_for_a_gap():
    imputer = SimpleImputer(missing_values="?", strategy="constant")
    problem = category_pipeline(["a", "b", "?"], make_pipeline(imputer, OneHotEncoder(handle_unknown="ignore")))
    assert_equals_brute_force(*problem, ["?"], [2])
    assert_equals_brute_force(*problem, "any", [0, 1, 2])


def test_a_column_selected_twice_counts_twice_even_where_it_is_zero():
    X, y = blobs(40, 2)
    model = make_pipeline(make_column_transformer(("passthrough", [0, 0, 1])), LogisticRegression()).fit(X, y)
    X = X * [0, 1]
    assert np.array_equal(isk.certify(model, X, y, isk.Linf(0.3)).robust, survives_corners(model, X, y, 0.3))


@pytest.mark.parametrize("written", ["WEB", "web ", "01"])
def test_a_category_in_another_spelling_is_covered_as_the_pipeline_reads_it(written):
    flags = np.arange(90) % 3
    model, frame, y = flag_pipeline(np.array(["shop", "web", "1"])[flags], flags > 0, "ignore")
    robust = isk.certify(model, frame, y, isk.Columns({"flag": isk.Rule(to=[written])})).robust
    flipped = model.predict(frame.assign(flag=written)) != y
    assert (flipped & (model.predict(frame) == y)).any()
    assert not robust[flipped].any()


@pytest.mark.parametrize(("held", "other"), [("", None), (None, "")])
def test_blank_and_missing_are_not_mistaken_for_each_other(held, other):
    flags = np.arange(90) % 2
    model, frame, y = flag_pipeline(pd.Series([held, "web"] * 45, dtype=object), flags, "ignore")
    threat = isk.Columns({"flag": isk.Rule(to=[held]), "x": isk.Rule(down=0.2, up=0.2)})
    expected = survives_every_move(model, frame, y, [0])
    if held is None:  # a gap may also be NaN, which this pipeline has not seen
        expected &= survives_every_move(model, frame.assign(flag=pd.Series([np.nan] * 90, dtype=object)), y, [])
    assert np.array_equal(isk.certify(model, frame, y, threat).robust, expected)
    with pytest.raises(isk.InputError, match="unknown category"):
        isk.certify(model, frame, y, isk.Columns({"flag": isk.Rule(to=[other])}))
