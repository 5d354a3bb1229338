"""The automatic rate on data that defeats a fixed one."""

import numpy as np
import pytest
import scipy.sparse
from sklearn.linear_model import LogisticRegression

import ironsketch as isk
from tests.samples import PAPER, blobs

KINDS = [isk.OnlineLinear, isk.WMSketch, isk.AWMSketch]


@pytest.fixture(scope="module")
def task():
    X, y = blobs(3000, 10, seed=4)
    return (
        X[:1000],
        y[:1000],
        X[1000:],
        y[1000:],
        LogisticRegression().fit(X[:1000], y[:1000]).score(X[1000:], y[1000:]),
    )


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "change",
    [lambda X: X * 1e30, lambda X: X * 1e-30, lambda X: X * np.geomspace(1e-2, 1e5, 10), lambda X: X + 1.7e9],
    ids=["huge", "tiny", "unlike", "offset"],
)
def test_any_units(task, kind, change):
    X, y, X_test, y_test, best = task
    assert kind(random_state=0).fit(change(X), y).score(change(X_test), y_test) > best - 0.01


@pytest.mark.parametrize("loss", ["logistic", "smoothed_hinge", "squared_hinge"])
def test_one_wild_cell_and_sorted_rows(task, loss):
    X, y, X_test, y_test, best = task
    X, y = X[np.argsort(y)], np.sort(y)
    telling = np.abs(X[y == 1].mean(axis=0) - X[y == 0].mean(axis=0)).argmax()
    X[-1, telling] = 1e6 * np.sign(X[y == 0, telling].mean() - X[y == 1, telling].mean())
    assert isk.OnlineLinear(loss=loss, random_state=0).fit(X, y).score(X_test, y_test) > best - 0.015


def test_empty_rows_train_the_intercept():
    X = scipy.sparse.csr_array(np.r_[np.zeros((20, 2)), np.tile(np.eye(2), (40, 1))])
    model = isk.WMSketch(random_state=0).fit(X, [1] * 20 + [0, 1] * 40)
    assert model.predict_proba(X[:1])[0, 1] > 0.9


def test_class_weights_equal_sample_weights_and_raise_recall():
    X, y = blobs(2000, 2, seed=1)
    keep = (y == 0) | (np.arange(2000) % 20 == 0)
    X, y = X[keep], y[keep]
    weighted = isk.OnlineLinear(class_weight={1: 20}, random_state=0).fit(X, y)
    assert np.array_equal(weighted.coef_, isk.OnlineLinear(random_state=0).fit(X, y, 1 + 19 * y).coef_)
    recalls = [
        isk.OnlineLinear(class_weight=w, random_state=0).fit(X, y).predict(X[y == 1]).mean() for w in (None, "balanced")
    ]
    assert recalls[1] > recalls[0] + 0.1


@pytest.mark.parametrize(
    ("settings", "scale"),
    [
        ({"learning_rate": 0.5, "l2": 2}, 1),
        ({"learning_rate": 3, "l2": 1}, 1),
        ({}, 1e30),
        ({"loss": "squared_hinge", "learning_rate": 5}, 1),
    ],
)
def test_a_diverging_rate_is_refused(settings, scale):
    X, y = blobs(300, 3, seed=1)
    with pytest.raises(ValueError, match="diverge"):
        isk.WMSketch(size=8, **PAPER | settings).fit(X * scale, y)


def test_a_failed_call_changes_nothing():
    X, y = blobs()
    model = isk.WMSketch(size=8, random_state=0, **PAPER).fit(X, y)
    before = model.sketch_
    for call in (model.partial_fit, model.fit):
        with pytest.raises(ValueError, match="diverged"):
            call(np.r_[X, X * 1e30], np.r_[y, 1 - y])
        assert np.array_equal(model.sketch_, before)


@pytest.mark.parametrize("kind", [isk.WMSketch, isk.AWMSketch])
@pytest.mark.parametrize(
    ("budget", "classes", "depth"), [(200, 2, 1), (1000, 3, 2), (4096, 10, 3), (16384, 2, 1), (16384, 40, 1)]
)
def test_a_budget_is_kept_and_used(kind, budget, classes, depth):
    X, y = blobs(200, 30, classes)
    model = kind(budget=budget, depth=depth, epochs=1).fit(X * np.geomspace(1, 1e4, 30), y)
    assert 0.85 * budget <= model.nbytes_ <= budget


def test_memory_stays_flat_as_the_vocabulary_grows():
    model = isk.AWMSketch(budget="16KB", random_state=0)
    for first in range(0, 20_000, 1000):
        model.partial_fit([f"w{first + at} c{at % 2}" for at in range(1000)], np.arange(1000) % 2)
        assert model.nbytes_ <= 16384
        assert model.names_nbytes_ < 40_000


def test_a_call_that_stops_midway_predicts_with_the_weights_that_it_saves(tmp_path):
    X, y = blobs()
    model = isk.WMSketch(size=8, shuffle=False, random_state=0).partial_fit(X, y)
    before = model.coef_
    with pytest.raises(ValueError, match="too large"):
        model.partial_fit(np.r_[X, X[:1] * 1e300], np.r_[1 - y, 0])
    model.save(tmp_path / "m.isk")
    assert not np.array_equal(model.coef_, before)
    assert np.array_equal(model.coef_, isk.load(tmp_path / "m.isk").coef_)
