"""No public call writes to its arguments, be they read-only, unsorted or laid out by columns."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler
from sklearn.svm import SVC

import ironsketch as isk
from tests.samples import blobs, messages, payments

X, Y = blobs(90, 6, density=0.7)


def unsorted(kind, repeat=True):
    """The entries of each row or column in reverse, perhaps with the first of all stored as two halves."""
    matrix = kind(X)
    order = np.concatenate([np.arange(*span)[::-1] for span in zip(matrix.indptr, matrix.indptr[1:], strict=False)])
    data, indices = matrix.data[order], matrix.indices[order]
    if not repeat:
        return kind((data, indices, matrix.indptr), shape=X.shape)
    data = np.r_[data[0] / 2, data[0] / 2, data[1:]]
    indptr = np.r_[0, matrix.indptr[1:] + 1].astype(indices.dtype)
    return kind((data, np.r_[indices[:1], indices], indptr), shape=X.shape)


NUMBERS = {
    "array": X.copy,
    "by columns": lambda: np.asfortranarray(X),
    "csr": lambda: unsorted(scipy.sparse.csr_matrix, repeat=False),
    "csr with a repeat": lambda: unsorted(scipy.sparse.csr_array),
    "csc": lambda: unsorted(scipy.sparse.csc_array),
    "coo": lambda: unsorted(scipy.sparse.csr_array).tocoo(),
    "frame": lambda: pd.DataFrame(X.copy(), index=np.arange(90)[::-1]),
}


def buffers(value):
    if scipy.sparse.issparse(value):
        return [value.data, *(value.coords if value.format == "coo" else (value.indices, value.indptr))]
    return [value] if isinstance(value, np.ndarray) else []


def state(value):
    if isinstance(value, pd.DataFrame):
        return value.to_csv(), str(value.dtypes)
    return [(part.shape, part.dtype, part.tobytes()) for part in buffers(value)] or pickle.dumps(value)


@pytest.fixture(params=[True, False], ids=["writable", "read-only"])
def watch(request):
    """Wraps an argument. `watch.check()` asserts that each still has its first bytes."""
    watched = []

    def watch(value):
        for part in buffers(value):
            part.flags.writeable = request.param
        watched.append((value, state(value)))
        return value

    def check(call):
        assert all(state(value) == before for value, before in watched), f"{call} wrote to an argument"

    watch.check = check
    return watch


def run_all(watch, calls):
    for name, call in calls.items():
        call()
        watch.check(name)


def judging(model, rows, y, threat):
    return {
        "certify": lambda: isk.certify(model, rows, y, threat),
        "attack": lambda: model.predict(isk.attack(model, rows, y, threat).X),
        "audit": lambda: isk.audit(model, rows, y, threat, train=(rows, y)),
        "evaluate": lambda: isk.evaluate(model, rows, y),
    }


@pytest.mark.parametrize("form", NUMBERS)
def test_linear_models(watch, form, tmp_path):
    rows, y, weights, classes = watch(NUMBERS[form]()), watch(Y.copy()), watch(Y + 0.5), watch(np.array([1, 0]))
    threat, model = isk.Linf(0.1, mask=watch(np.array([4, 0, 2]))), isk.WMSketch(random_state=0)
    calls = {
        "fit": lambda: model.fit(rows, y, weights),
        "partial_fit": lambda: model.partial_fit(rows, y, classes, weights),
        "hardening": lambda: isk.CompactClassifier(budget=256, threat=threat).fit(rows, y),
        "AWMSketch": lambda: isk.AWMSketch().fit(rows, y),
        "OnlineLinear": lambda: isk.OnlineLinear().fit(rows, y),
        "predict": lambda: (model.predict(rows), model.predict_proba(rows), model.decision_function(rows)),
        "with_threshold": lambda: model.with_threshold(rows, y, positive=1, max_false_alarms=0.2),
        "merge": lambda: isk.merge([model, model], weights=weights[:2]),
        "export": lambda: isk.export(model, tmp_path / "model.h"),
        "LabelQuery": lambda: isk.attack(model, rows, y, isk.L2(0.1), isk.LabelQuery(max_queries=20)),
    }
    run_all(watch, calls | judging(model, rows, y, threat))


@pytest.mark.parametrize("form", ["array", "csr"])
def test_graph_models_and_studies(watch, form):
    rows, y = watch(NUMBERS[form]()), watch(Y.copy())
    spectral, prototypes = isk.SpectralClassifier(n_components=3), isk.PrototypeClassifier()
    calls = {
        "SpectralFeatures": lambda: isk.SpectralFeatures().fit(rows).transform(rows),
        "SpectralClassifier": lambda: spectral.fit(rows, y, rows).predict(rows),
        "PrototypeClassifier": lambda: prototypes.fit(rows, y).predict(rows),
        "certify": lambda: isk.certify(prototypes, rows, y, isk.L2(0.1)),
        "attack": lambda: isk.attack(prototypes, rows, y, isk.L2(0.1)),
        "error_floor": lambda: isk.error_floor(rows, y, isk.L2(0.5)),
        "feature_bounds": lambda: form == "array" and isk.feature_bounds(rows, 0.01),
        "sweep": lambda: isk.sweep(rows, y, isk.Linf(0.1), budgets=[256], models=["wm"], n_seeds=1),
    }
    run_all(watch, calls)


@pytest.mark.parametrize("form", ["array", "csr", "frame"])
@pytest.mark.parametrize(
    "model", [SVC(kernel="linear"), SGDClassifier(), make_pipeline(MaxAbsScaler(copy=False), LogisticRegression())]
)
def test_scikit_learn_models(watch, model, form):
    model.fit(NUMBERS[form](), Y)
    rows, y = watch(NUMBERS[form]()), watch(Y.copy())
    for threat in (isk.Linf(0.2), isk.Linf(0.2, attackers=[1], bounds=(-9, 9)), isk.Linf(0)):
        run_all(watch, judging(model, rows, y, threat))
    robust = isk.certify(model, rows, y, isk.Linf(0.2)).robust
    assert np.array_equal(
        robust, isk.certify(model, NUMBERS["frame" if form == "frame" else "array"](), y, isk.Linf(0.2)).robust
    )


@pytest.mark.parametrize(
    ("make", "threat"),
    [
        (lambda: messages(60), isk.Words(add=1, remove=1)),
        (lambda: (np.array(messages(60)[0], object), messages(60)[1]), isk.Words(add=1)),
        (
            lambda: payments(60, gaps=True),
            isk.Columns({"amount": isk.Rule(up=9, max=999), "channel": isk.Rule(to="any")}),
        ),
    ],
)
def test_texts_and_tables(watch, make, threat):
    rows, y = map(watch, make())
    model = isk.CompactClassifier(budget=512, threat=threat)
    run_all(watch, {"fit": lambda: model.fit(rows, y)} | judging(model, rows, y, threat))
