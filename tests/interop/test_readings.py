"""Inputs that a pipeline reads in a way of its own, checked against what it really predicts."""

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, OneHotEncoder

import ironsketch as isk
from tests.interop.test_pipelines import assert_equals_brute_force, category_pipeline, flag_pipeline
from tests.samples import messages

LEVELS = np.arange(120) % 3


def with_gaps(frame, gap):
    return frame.assign(flag=pd.Series([gap if pd.isna(cell) else cell for cell in frame.flag], dtype=object))


def survives(model, frame, y, *cells):
    moved = [frame.assign(flag=pd.Series([cell] * len(y), dtype=object)) for cell in cells]
    return np.all([model.predict(rows) == y for rows in [frame, *moved]], axis=0)


@pytest.mark.parametrize("held", [None, np.nan])
@pytest.mark.parametrize("fitted", [None, np.nan])
def test_a_rule_for_gaps_covers_none_and_nan(fitted, held):
    cells = pd.Series(np.array(["shop", "web", fitted], object)[LEVELS], dtype=object)
    model, frame, y = flag_pipeline(cells, LEVELS == 2, "ignore")
    frame = with_gaps(frame, held)
    certificate = isk.certify(model, frame, y, isk.Columns({"flag": isk.Rule(to=[None])}))
    assert np.array_equal(certificate.robust, survives(model, frame, y, None, np.nan))
    assert not np.array_equal(survives(model, frame, y, None), survives(model, frame, y, np.nan))
    assert certificate.exact
    attacked = isk.attack(model, frame, y, certificate.threat).X
    assert np.array_equal(model.predict(attacked) == y, certificate.robust)
    robust = isk.certify(model, frame, y, isk.Columns({"flag": isk.Rule(to="any")})).robust
    assert not robust[~survives(model, frame, y, "shop", "web", fitted)].any()


def test_a_gap_that_the_imputer_does_not_fill_is_covered():
    steps = make_pipeline(SimpleImputer(strategy="constant", fill_value="a"), OneHotEncoder(handle_unknown="ignore"))
    model, frame, y = category_pipeline([np.nan, "a", "b"], steps)
    robust = isk.certify(model, frame, y, isk.Columns({"flag": isk.Rule(to=[None])})).robust
    assert np.array_equal(robust, survives(model, frame, y, None, np.nan))


def test_a_column_with_both_kinds_of_gap_is_refused_by_that_cause():
    model, frame, y = category_pipeline(["a", "b", np.nan], OneHotEncoder(handle_unknown="ignore"))
    frame = with_gaps(frame, np.nan)
    frame.loc[2, "flag"] = None
    with pytest.raises(isk.InputError, match="both None and NaN"):
        isk.certify(model, frame, y, isk.Columns({"flag": isk.Rule(to="any")}))
    assert isk.certify(model, frame, y, isk.Linf(0.1)).clean_accuracy == model.score(frame, y)


@pytest.mark.parametrize("written", [1, 1.0, "1"])
def test_a_number_in_a_rule_covers_each_spelling_that_the_encoder_knows(written):
    model, frame, y = category_pipeline(["1.0", "1", "2"], OneHotEncoder())
    assert_equals_brute_force(model, frame, y, [written], [0, 1])


@pytest.mark.parametrize("unknown", ["error", "ignore"])
def test_strings_held_as_objects_with_gaps_are_audited(unknown):
    cells = pd.Series(np.array(["shop", "web", np.nan], object)[LEVELS], dtype=object)
    model, frame, y = flag_pipeline(cells, LEVELS == 2, unknown)
    assert_equals_brute_force(model, frame, y, "any", [0, 1, 2])
    threat = isk.Columns({"flag": isk.Rule(to="any")})
    assert isk.audit(model, frame, y, threat).to_dict()["clean_accuracy"] == model.score(frame, y)


@pytest.mark.parametrize("unknown", ["error", "ignore"])
@pytest.mark.parametrize("unit", ["ns", "s"])
def test_one_hot_times_of_any_unit_are_audited(unit, unknown):
    days = pd.date_range("2020-01-01", periods=3, unit=unit)
    model, frame, y = flag_pipeline(days[LEVELS], LEVELS, unknown)
    assert_equals_brute_force(model, frame, y, "any", [0, 1, 2])
    assert_equals_brute_force(model, frame, y, ["2020-01-03"], [2])


@pytest.mark.parametrize("vectorizer", [CountVectorizer(), HashingVectorizer(norm=None, n_features=2**10)])
@pytest.mark.parametrize(
    ("text", "edited", "threat"),
    [
        ("ΟΔΟΣ.ab ok", "ΟΔΟΣ. ok", isk.Words(add=0, remove=1)),
        ("ΟΔΟΣ'ab ok", "ΟΔΟΣ xy 'ab ok", isk.Words(add=1)),
    ],
)
def test_an_edit_may_change_how_a_sigma_is_lower_cased(vectorizer, text, edited, threat):
    model = make_pipeline(vectorizer, LogisticRegression()).fit(["οδοσ ok ab", "οδος"], [0, 1])
    weights = {"οδοσ": -4, "οδος": 3, "ok": -0.1}
    model[-1].coef_ = np.array([sum(w * abs(model[0].transform([word])).toarray()[0] for word, w in weights.items())])
    model[-1].coef_ *= np.sign(model[0].transform([" ".join(weights)]).toarray())
    model[-1].intercept_[:] = -0.5
    assert model.predict([text, edited]).tolist() == [0, 1]
    certificate = isk.certify(model, [text, "οδοσ ab ok", "ΟΔΟΣΟΣ.ab"], [0, 0, 0], threat)
    assert certificate.robust[:2].tolist() == [False, True]
    assert not certificate.exact


@pytest.mark.parametrize("kind", [list, pd.Series, lambda texts: pd.DataFrame({"text": texts})])
@pytest.mark.parametrize("steps", [[], [MaxAbsScaler()]])
def test_text_without_its_vectorizer_asks_for_the_pipeline(steps, kind):
    texts, y = messages()
    model = make_pipeline(*steps, LogisticRegression()).fit(CountVectorizer().fit_transform(texts), y)
    with pytest.raises(isk.InputError, match="whole pipeline"):
        isk.certify(model if steps else model[0], kind(texts), y, isk.Words(add=1))


def test_numbers_held_as_objects_are_audited():
    X = pd.DataFrame({"plan": pd.Series([1, 2] * 20, dtype=object)})
    model = make_pipeline(OneHotEncoder(), LogisticRegression()).fit(X, y := np.arange(40) % 2)
    threat = isk.Columns({"plan": isk.Rule(to=[2])})
    assert np.array_equal(isk.certify(model, X, y, threat).robust, y == 1)
    assert isk.attack(model, X, y, threat).accuracy == 0.5
