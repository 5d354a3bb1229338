"""The loop against slow NumPy learners that hold R explicitly and decay every weight at every step."""

import numpy as np
import pytest
import scipy.sparse

import ironsketch as isk
from ironsketch.sgd.sketch import cells_and_signs
from tests.samples import PAPER, blobs

DESCENT = {
    "logistic": lambda margin: 1 / (1 + np.exp(margin)),
    "smoothed_hinge": lambda margin: np.clip(1 - margin, 0, 1),
    "squared_hinge": lambda margin: 2 * np.maximum(1 - margin, 0),
}


def gradient(loss, scores, label):
    if len(scores) == 1:
        return (2 * label - 1) * DESCENT[loss]((2 * label - 1) * scores)
    hot = np.arange(len(scores)) == label
    if loss == "logistic":
        return hot - np.exp(scores) / np.exp(scores).sum()
    return (2 * hot - 1) * DESCENT[loss]((2 * hot - 1) * scores)


def reference(X, y, R, *, depth=1, mode="projection", loss="logistic", rate=0.1, l2=1e-3, weights=None, bias=False):
    outputs = 1 if y.max() == 1 else y.max() + 1
    z, intercept = np.zeros((outputs, len(R))), np.zeros(outputs)

    def effective():
        if mode == "projection":
            return z @ R
        by_row = np.einsum("cjk,jkd->cjd", z.reshape(outputs, depth, -1), R.reshape(depth, -1, R.shape[1]))
        return np.median(depth * by_row, axis=1)

    for step, (row, label) in enumerate(zip(X, y, strict=True)):
        eta = rate / (1 + rate * l2 * step)
        pull = gradient(loss, effective() @ row + intercept, label) * (1 if weights is None else weights[step])
        z = (1 - eta * l2) * z + eta * np.outer(pull, R @ row)
        intercept += eta * pull * bias
    return effective(), intercept, z


@pytest.mark.parametrize("mode", ["projection", "recovery"])
@pytest.mark.parametrize(("size", "depth"), [(7, 1), (10, 2), (15, 3), (24, 4), (35, 7)])
@pytest.mark.parametrize("classes", [2, 3])
def test_sketch_equals_reference(mode, size, depth, classes):
    X, y = blobs(120, 20, classes, density=0.5)
    model = isk.WMSketch(size=size, depth=depth, mode=mode, l2=1e-3, random_state=5, **PAPER).fit(X, y)
    weights, _, z = reference(X, y, model.projection_matrix(20).toarray(), depth=depth, mode=mode)
    np.testing.assert_allclose(model.coef_, weights, atol=2e-5)
    np.testing.assert_allclose(np.atleast_2d(model.sketch_), z, atol=2e-5)


@pytest.mark.parametrize("loss", DESCENT)
@pytest.mark.parametrize("classes", [2, 4])
def test_learner_equals_reference_with_weights_and_intercept(loss, classes):
    X, y = blobs(100, 6, classes)
    weights = np.random.default_rng(0).random(100) * 2
    settings = PAPER | {"learning_rate": 0.02, "fit_intercept": True}
    model = isk.OnlineLinear(loss=loss, l2=1e-3, **settings).fit(X, y, sample_weight=weights)
    coef, intercept, _ = reference(X, y, np.eye(6), loss=loss, rate=0.02, weights=weights, bias=True)
    np.testing.assert_allclose(model.coef_, coef, atol=1e-12)
    np.testing.assert_allclose(model.intercept_, intercept, atol=1e-12)


@pytest.mark.parametrize("depth", [1, 3])
def test_active_set_equals_reference(depth):
    X, y = blobs(150, 30, density=0.3, seed=3)
    model = isk.AWMSketch(size=6 * depth, depth=depth, active=5, l2=1e-3, random_state=1, **PAPER).fit(X, y)
    cells, signs = cells_and_signs(model.model_.predictor.sketch, np.arange(30))
    z, active, root = np.zeros(6 * depth), {}, np.sqrt(depth)

    def estimate(feature):
        return np.median(root * signs[:, feature] * z[cells[:, feature]])

    for step, (row, label) in enumerate(zip(X, y, strict=True)):
        eta, present = 0.1 / (1 + 1e-4 * step), np.flatnonzero(row)
        before = {i: active.get(i, estimate(i)) for i in present}
        pull = eta * gradient("logistic", np.array([sum(before[i] * row[i] for i in present)]), label)[0]
        z *= 1 - eta * 1e-3
        sketched = [i for i in present if i not in active]
        active = {i: weight * (1 - eta * 1e-3) + pull * row[i] for i, weight in active.items()}
        for i in list(sketched):
            new, weakest = (
                before[i] * (1 - eta * 1e-3) + pull * row[i],
                min(active, key=lambda i: abs(active[i]), default=None),
            )
            if len(active) < 5 or abs(new) > abs(active[weakest]):
                if len(active) == 5:
                    z[cells[:, weakest]] += signs[:, weakest] * (active.pop(weakest) - estimate(weakest)) / root
                active[i] = new
                sketched.remove(i)
        for i in sketched:
            z[cells[:, i]] += signs[:, i] * pull * row[i] / root
    np.testing.assert_allclose(model.coef_[0], [active.get(i, estimate(i)) for i in range(30)], atol=1e-5)


MODELS = [(isk.OnlineLinear, {}), (isk.WMSketch, {"size": 16, "depth": 2}), (isk.AWMSketch, {"size": 8, "active": 4})]


@pytest.mark.parametrize(("kind", "shape"), MODELS)
@pytest.mark.parametrize("settings", [PAPER, {"epochs": 3}])
@pytest.mark.parametrize("classes", [2, 3])
def test_dense_equals_sparse_in_every_type(kind, shape, settings, classes):
    X, y = blobs(classes=classes, density=0.4)
    X = (X * np.geomspace(1, 1 if settings is PAPER else 1000, 12)).astype(np.float32).astype(float)
    wide = scipy.sparse.csr_array(X)
    wide.indices, wide.indptr = wide.indices.astype(np.int64), wide.indptr.astype(np.int64)
    expected = kind(random_state=0, **shape, **settings).fit(X, y)
    for same in (np.asfortranarray(X), scipy.sparse.csc_matrix(X.astype(np.float32)), wide):
        model = kind(random_state=0, **shape, **settings).fit(same, y)
        np.testing.assert_allclose(model.coef_, expected.coef_, rtol=1e-4, atol=1e-6)
        scores = X @ model.coef_.T + model.intercept_
        np.testing.assert_allclose(model.decision_function(same), scores.squeeze(), atol=1e-9)


@pytest.mark.parametrize(("kind", "shape"), MODELS)
@pytest.mark.parametrize("classes", [2, 3])
def test_any_split_and_a_save_between_give_the_same_bits(kind, shape, classes, tmp_path):
    X, y = blobs(90, classes=classes, density=0.6)
    whole = kind(random_state=2, l2=0.05, **shape, **PAPER).fit(X, y)
    for seed in range(3):
        model = kind(random_state=2, l2=0.05, **shape, **PAPER)
        for part in np.split(
            np.arange(90), np.sort(np.random.default_rng(seed).choice(np.arange(1, 90), 6, replace=False))
        ):
            model.partial_fit(X[part], y[part], classes=range(classes)).save(tmp_path / "m.isk")
            model = isk.load(tmp_path / "m.isk")
        assert np.array_equal(model.coef_, whole.coef_)


@pytest.mark.parametrize("rows", [1, 2, 5, 8, 11])
@pytest.mark.parametrize("classes", [3, 4])
def test_scores_of_many_classes_at_the_edges_of_a_tile(rows, classes):
    X, y = blobs(60, 37, classes)
    model = isk.OnlineLinear(epochs=1, random_state=0).fit(X, y)
    np.testing.assert_allclose(
        model.decision_function(X[:rows]), X[:rows] @ model.coef_.T + model.intercept_, atol=1e-12
    )


@pytest.mark.parametrize(("bad", "name"), [(np.nan, "NaN"), (np.inf, "infinity")])
def test_a_bad_sparse_value_is_named_even_where_it_weighs_nothing(bad, name):
    X, y = blobs()
    X[:, 0] = 0
    model = isk.OnlineLinear(**PAPER).fit(X, y)
    X[7, 0] = bad
    with pytest.raises(isk.InputError, match=name):
        model.predict(scipy.sparse.csr_array(X))


def test_lazy_decay_matches_the_closed_form_over_many_steps():
    model = isk.WMSketch(size=4, l2=1e-7, random_state=0, **PAPER).partial_fit([[1.0]], [1], classes=[0, 1])
    first, empty, labels = model.coef_[0, 0], scipy.sparse.csr_array((10**6, 1)), np.ones(10**6, int)
    for _ in range(4):
        model.partial_fit(empty, labels)
    assert model.coef_[0, 0] / first == pytest.approx(1 / (1 + 1e-8 * 4e6), rel=1e-7)


def test_decay_is_folded_back_before_it_underflows():
    X, y = blobs(200, 4)
    model = isk.OnlineLinear(l2=9.9999, **PAPER).fit(X, y)
    np.testing.assert_allclose(model.coef_, reference(X, y, np.eye(4), l2=9.9999)[0], rtol=1e-8)
