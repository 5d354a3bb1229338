import numpy as np
import pytest
import scipy.sparse
from scipy.optimize import minimize

import ironsketch as isk
from tests.samples import blobs, messages, payments

PIXELS = isk.Linf(0.1, bounds=(0, 1))


def test_sixty_four_bytes_certify_what_a_sketch_cannot(digits):
    X, y, X_test, y_test = digits
    model = isk.CompactClassifier(budget=64, threat=PIXELS, random_state=0).fit(X, y)
    assert np.count_nonzero(model.coef_) * 3 + 8 == model.nbytes_ <= 64
    assert isk.certify(model, X_test, y_test, PIXELS).accuracy >= 0.94
    levels = model.coef_ / np.abs(model.coef_).max() * 127
    np.testing.assert_allclose(levels, np.round(levels), atol=1e-9)


def test_one_robust_pass_in_512_bytes(digits):
    X, y, X_test, y_test = digits
    model = isk.AWMSketch(budget=512, threat=PIXELS, epochs=1, random_state=0).fit(X, y)
    assert model.nbytes_ <= 512
    assert isk.certify(model, X_test, y_test, PIXELS).accuracy >= 0.925


@pytest.mark.parametrize(("threat", "dual"), [(isk.Linf(0.3), 1), (isk.L2(0.8), 2), (isk.L1(1.5), np.inf)])
def test_robust_training_reaches_the_solvers_optimum(threat, dual):
    X, y = blobs(2000, 5, seed=7)
    X = X * [1, 3, 0.2, 1, 30]

    def loss(theta):
        return np.logaddexp(
            0, threat.eps * np.linalg.norm(theta[1:], dual) - (2 * y - 1) * (X @ theta[1:] + theta[0])
        ).mean()

    best = minimize(loss, np.full(6, 0.01), method="Nelder-Mead", options={"maxfev": 6000, "adaptive": True}).fun
    model = isk.AWMSketch(size=0, active=5, threat=threat, random_state=0).fit(X, y)
    assert loss(np.r_[model.intercept_, model.coef_[0]]) < best + 0.01


def fragile(rows, classes, seed):
    """Two sturdy columns, and six that are more telling but tiny."""
    rng = np.random.default_rng(seed)
    y = np.arange(rows) % classes
    corners = np.array([[0, 0], [1, 1], [0, 1]])[y]
    return np.c_[
        0.1 + 0.8 * corners + rng.normal(0, 0.2, (rows, 2)),
        0.5 + np.tile(0.02 * corners, 3) + rng.normal(0, 0.004, (rows, 6)),
    ].clip(0, 1), y


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("kind", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize(
    "threat",
    [
        isk.Linf(0.05),
        isk.L2(0.1),
        isk.L1(0.15),
        isk.L0(1, bounds=(0, 1), mask=range(2, 8)),
        isk.Columns({at: isk.Rule(down=0.05, up=0.05) for at in range(8)}),
    ],
    ids=lambda threat: type(threat).__name__,
)
def test_every_numeric_threat_hardens(threat, classes, kind):
    (X, y), test = fragile(600, classes, 0), fragile(600, classes, 1)
    plain, hard = (
        isk.CompactClassifier(budget=200, threat=one, random_state=0).fit(kind(X), y) for one in (None, threat)
    )
    assert plain.score(*test) > 0.99
    assert isk.certify(hard, *test, threat).accuracy > max(0.85, isk.certify(plain, *test, threat).accuracy + 0.3)


@pytest.mark.parametrize("kind", [isk.CompactClassifier, isk.AWMSketch])
def test_text_hardens(kind):
    threat, test = isk.Words(add=5, attackers=["spam"]), messages(seed=1)
    plain, hard = (kind(budget=1024, threat=one, random_state=0).fit(*messages()) for one in (None, threat))
    assert isk.certify(plain, *test, threat).recall["spam"] < 0.2
    assert min(isk.certify(hard, *test, threat).recall.values()) > 0.85


def test_a_category_that_the_attacker_chooses_is_dropped():
    threat, test = isk.Columns({"channel": isk.Rule(to="any")}, attackers=["fraud"]), payments(2000, seed=1)
    plain, hard = (isk.CompactClassifier(threat=one, random_state=0).fit(*payments(2000)) for one in (None, threat))
    assert isk.certify(hard, *test, threat).recall["fraud"] > isk.certify(plain, *test, threat).recall["fraud"] + 0.05


@pytest.mark.parametrize("data", [blobs(200, 300, 5), payments(gaps=True), messages()], ids=["wide", "table", "text"])
@pytest.mark.parametrize("budget", [32, 45, 100, 1000])
def test_the_budget_holds(data, budget):
    assert isk.CompactClassifier(budget=budget, random_state=0).fit(*data).nbytes_ <= budget


@pytest.mark.parametrize(("classes", "positive"), [(2, 0), (2, 1), (3, 1)])
def test_the_operating_point_holds_on_new_rows(classes, positive):
    X, y = blobs(40_000, 2, classes, seed=1)
    model = isk.CompactClassifier(positive=positive, max_false_alarms=0.02, random_state=0).fit(X[:8000], y[:8000])
    assert 0.012 < np.mean(model.predict(X[8000:][y[8000:] != positive]) == positive) < 0.022


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"budget": 8}, "needs at least 10"),
        ({"max_false_alarms": 0.1}, "needs positive"),
        ({"positive": 1, "max_false_alarms": 1e-4}, "too few"),
        ({"threat": isk.L0(1)}, "without bounds"),
    ],
)
def test_refusals(settings, message):
    with pytest.raises(isk.InputError, match=message):
        isk.CompactClassifier(**settings).fit(*blobs())


def test_a_column_whose_gaps_the_attacker_may_fill_is_left_out():
    frame, y = payments(2000)
    frame.loc[::3, "amount"] = np.nan
    threat = isk.Columns({"amount": isk.Rule(up=2)})
    assert (
        isk.certify(isk.CompactClassifier(threat=threat, random_state=0).fit(frame, y), frame, y, threat).accuracy > 0.8
    )
