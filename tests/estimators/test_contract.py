import _thread
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import ironsketch as isk
from tests.samples import PAPER, blobs

ONLINE = dict.fromkeys(
    ["check_sample_weight_equivalence_on_dense_data", "check_sample_weight_equivalence_on_sparse_data"],
    "one weighted step is not several plain ones",
)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "estimator",
    [
        isk.OnlineLinear(),
        isk.WMSketch(),
        isk.AWMSketch(),
        isk.CompactClassifier(),
        isk.Scorecard(),
        isk.PrototypeClassifier(n_prototypes=20),
        isk.SpectralClassifier(),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_scikit_learn_checks(estimator):
    results = check_estimator(estimator, expected_failed_checks=ONLINE, on_fail=None, on_skip=None)
    assert len(results) > 40
    assert [(result["check_name"], result["exception"]) for result in results if result["status"] == "failed"] == []


def broken(part, at, value):
    X = scipy.sparse.csr_array(np.eye(4))
    getattr(X, part)[at] = value
    return X


@pytest.mark.parametrize(
    ("X", "y", "settings", "message"),
    [
        (broken("data", 1, np.nan), [0, 1, 0, 1], {}, "NaN"),
        (broken("data", 1, np.inf).toarray(), [0, 1, 0, 1], {}, "infinity"),
        (broken("indices", 1, 5000), [0, 1, 0, 1], {}, "malformed"),
        (broken("indices", 1, -1), [0, 1, 0, 1], {}, "malformed"),
        (broken("indptr", 1, 3), [0, 1, 0, 1], {}, "malformed"),
        (broken("indptr", 4, 9), [0, 1, 0, 1], {}, "malformed"),
        (np.eye(4), [1, 1, 1, 1], {}, "one class"),
        (np.eye(4), [0, 1, 0], {}, "4 rows"),
        (np.eye(4), ["a", None, "b", "a"], {}, "missing"),
        (np.ones((1001, 1)), np.arange(1001), {}, "limit is 1,000"),
        (np.eye(4), [0, 1, 0, 1], {"size": 10, "depth": 4}, "must divide"),
        (np.eye(4), [0, 1, 0, 1], {"budget": 20}, "too small"),
        (np.eye(4), [0, 1, 0, 1], {"budget": "lots"}, "number of bytes"),
        (np.eye(4), [0, 1, 0, 1], {"loss": "hinge"}, "smoothed_hinge"),
        ("one string", [0], {}, r"\[text\]"),
    ],
)
@pytest.mark.parametrize("rate", [{}, PAPER])
def test_bad_input_is_named(X, y, settings, message, rate):
    with pytest.raises(isk.InputError, match=message):
        isk.WMSketch(**settings, **rate).fit(X, y)


def test_later_calls_must_match_the_first():
    model = isk.OnlineLinear().partial_fit(np.eye(2), [0, 1])
    with pytest.raises(ValueError, match="3 features"):
        model.predict(np.ones((1, 3)))
    with pytest.raises(ValueError, match="NaN"):
        model.predict(np.array([[np.nan, 0]]))
    with pytest.raises(ValueError, match="not one of the classes"):
        model.partial_fit(np.eye(2), [0, 2])


@pytest.mark.parametrize("labels", [(1, 2), (2, 4), (-1, 1), ("a", "b"), (False, True), (0.5, 1.5)])
def test_any_two_labels_give_the_same_model_and_audit(labels, tmp_path):
    X, y = blobs()
    plain, named = isk.OnlineLinear(random_state=0).fit(X, y), np.array(labels)[y]
    isk.OnlineLinear(random_state=0).fit(X, named).save(tmp_path / "m.isk")
    model = isk.load(tmp_path / "m.isk")
    assert np.array_equal(model.predict(X), np.array(labels)[plain.predict(X)])
    assert np.array_equal(isk.certify(model, X, named, isk.L2(1)).radius, isk.certify(plain, X, y, isk.L2(1)).radius)


def test_a_fresh_seed_is_kept():
    X, y = blobs()
    first, second = isk.WMSketch(size=8).fit(X, y), isk.WMSketch(size=8).fit(X, y)
    assert first.seed_ != second.seed_
    assert np.array_equal(isk.WMSketch(size=8, random_state=first.seed_).fit(X, y).coef_, first.coef_)


def test_threads_neither_disturb_each_other_nor_lose_steps():
    X, y = blobs(2000, 30)
    shared = isk.WMSketch(size=64, random_state=0)
    with ThreadPoolExecutor(4) as pool:
        fits = list(pool.map(lambda _: isk.WMSketch(size=64, random_state=0).fit(X, y).coef_, range(8)))
        list(pool.map(lambda _: shared.partial_fit(X, y), range(8)))
    assert all(np.array_equal(fit, fits[0]) for fit in fits)
    assert shared.model_.predictor.steps == 8 * 2000


def test_ctrl_c_stops_a_long_fit(request):
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    X, y = blobs(2000, 30)
    model = isk.WMSketch(epochs=1).fit(X, y)
    threading.Timer(0.1, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        model.set_params(epochs=10**5).fit(X, y)
    assert model.score(X, y) > 0.95


def test_spectral_features_feed_a_sketch():
    angles = np.random.default_rng(0).random(400) * 2 * np.pi
    y = np.arange(400) % 2
    rings = (1 + 2 * y)[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    pipeline = make_pipeline(
        isk.SpectralFeatures(n_components=1, random_state=0), isk.WMSketch(size=16, random_state=0)
    )
    assert pipeline.fit(rings[:300], y[:300]).score(rings[300:], y[300:]) > 0.97
