"""Norm certificates against SciPy's solvers and brute force."""

import itertools

import numpy as np
import pytest
import scipy.sparse
from scipy.optimize import linprog, minimize

import ironsketch as isk
from ironsketch.auditing.problem import user_problem
from ironsketch.threats.solver import LinearSolver
from tests.samples import linear_model

NORMS = [isk.Linf, isk.L2, isk.L1, isk.L0]
ORDERS = {isk.Linf: np.inf, isk.L2: 2, isk.L1: 1, isk.L0: 0}


def solved_radius(norm, weights, margin, down, up):
    """The smallest move within [down, up] that takes `margin` from `weights @ move`."""
    count, harms = len(weights), np.nan_to_num(np.maximum(-weights * down, -weights * up), nan=0, posinf=np.inf)
    if harms.sum() < margin:
        return np.inf
    if norm is isk.L0:
        return next(
            size
            for size in range(1, count + 1)
            if any(sum(some) >= margin for some in itertools.combinations(harms, size))
        )
    box = list(zip(down, up, strict=True))
    if norm is isk.L2:
        flips = {"type": "ineq", "fun": lambda move: -weights @ move - margin, "jac": lambda _: -weights}
        return np.sqrt(
            minimize(
                lambda move: move @ move,
                np.zeros(count),
                jac=lambda move: 2 * move,
                bounds=box,
                constraints=flips,
                tol=1e-13,
            ).fun
        )
    sizes = -np.ones((count, 1)) if norm is isk.Linf else -np.eye(count)
    spare = sizes.shape[1]
    limits = np.block([[np.eye(count), sizes], [-np.eye(count), sizes], [weights[None], np.zeros((1, spare))]])
    return linprog(
        np.r_[np.zeros(count), np.ones(spare)],
        limits,
        np.r_[np.zeros(2 * count), -margin],
        bounds=box + [(0, None)] * spare,
    ).fun


def random_case(seed):
    rng = np.random.default_rng(seed)
    classes = 2 + seed % 2
    weights = rng.normal(size=(1 if classes == 2 else classes, 5)) * (rng.random(5) < 0.9)
    model = linear_model(weights, rng.normal(size=len(weights)))
    lower, upper = [(-np.inf, np.inf), (0, 1), (-rng.random(5), 1 + rng.random(5)), (0, np.inf)][seed // 2 % 4]
    X = rng.random((6, 5)) * (rng.random((6, 5)) < 0.6)
    X[0, 0] = 1
    return model, X, np.broadcast_to(lower, 5), np.broadcast_to(upper, 5), rng.random(5) < (0.7 if seed % 3 else 1)


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize("kind", [np.asarray, scipy.sparse.csr_array])
def test_radii_equal_the_solver_and_attacks_attain_them(norm, kind):
    for seed in range(16):
        model, X, lower, upper, mask = random_case(seed)
        y, eps = model.predict(X), 1 if norm is isk.L0 else 0.35
        threat = norm(eps, bounds=(lower, upper), mask=mask)
        certificate = isk.certify(model, kind(X), y, threat)
        weights, bias = model.coef_, model.intercept_
        if len(weights) == 1:
            weights, bias = np.r_[0 * weights, weights], np.r_[0, bias]
        for row, own, radius in zip(X, y, certificate.radius, strict=True):
            down, up = np.where(mask, lower - row, 0), np.where(mask, upper - row, 0)
            rivals = [(weights[own] - weights[c], bias[own] - bias[c]) for c in range(len(bias)) if c != own]
            assert radius == pytest.approx(
                min(solved_radius(norm, w, w @ row + b, down, up) for w, b in rivals), rel=1e-5
            )

        attack = isk.attack(model, kind(X), y, threat)
        moved = attack.X.toarray() if scipy.sparse.issparse(attack.X) else attack.X
        assert type(attack.X) is type(kind(X))
        assert certificate.exact
        assert np.array_equal(model.predict(moved) != y, ~certificate.robust)
        assert np.array_equal(attack.success, ~certificate.robust)
        np.testing.assert_allclose(attack.distance, np.linalg.norm(moved - X, ORDERS[norm], axis=1))
        assert (attack.distance <= eps * (1 + 1e-12)).all()
        assert ((lower <= moved) & (moved <= upper) & (mask | (moved == X))).all()


@pytest.mark.parametrize("norm", NORMS)
def test_moves_on_a_grid_equal_brute_force(norm):
    grid = np.array(list(itertools.product(range(5), repeat=3))) * 0.1
    for seed in range(10):
        rng = np.random.default_rng(seed)
        model, X = linear_model(rng.normal(size=3), rng.normal() * 0.1), grid[rng.choice(len(grid), 12)]
        y, eps = model.predict(X), 1 if norm is isk.L0 else [0.3, 0.15][seed % 2]
        threat = norm(eps, bounds=(0, 0.4), step=0.1)
        reachable = np.linalg.norm((grid - X[:, None]).round(9), ORDERS[norm], axis=2) <= eps + 1e-9
        truly_robust = ~(reachable & (model.predict(grid) != y[:, None])).any(axis=1)
        certificate, attack = isk.certify(model, X, y, threat), isk.attack(model, X, y, threat)
        assert certificate.exact == (norm is not isk.L2)
        assert not (certificate.robust & ~truly_robust).any()
        np.testing.assert_allclose(attack.X * 10, np.round(attack.X * 10), atol=1e-9)
        assert not (attack.success & truly_robust).any()
        if certificate.exact:
            assert np.array_equal(certificate.robust, truly_robust)
            assert np.array_equal(attack.success, ~truly_robust)


@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize("factor", [1e-150, 100, 1e150])
def test_scaling_the_model_changes_nothing(norm, factor):
    model, X, *_ = random_case(2)
    y, threat = model.predict(X), norm(1, bounds=(0, 1))
    scaled = linear_model(model.coef_ * factor, model.intercept_ * factor)
    np.testing.assert_allclose(isk.certify(scaled, X, y, threat).radius, isk.certify(model, X, y, threat).radius)


def test_a_tie_and_a_wrong_row_are_not_robust():
    certificate = isk.certify(linear_model([1, 1], -1), [[1, 1], [0, 0], [0, 0]], [1, 0, 1], isk.Linf(0.5))
    assert not certificate.robust.any()
    assert certificate.radius == pytest.approx([0.5, 0.5, 0])
    assert certificate.curve([0, 0.49, 0.5]) == pytest.approx([2 / 3, 2 / 3, 0])


def test_l1_spends_elsewhere_when_the_best_feature_is_at_its_bound():
    attack = isk.attack(linear_model([5, 1], -0.2), [[0, 0.5]], [1], isk.L1(0.4, bounds=(0, 1)))
    assert attack.X[0] == pytest.approx([0, 0.1])
    assert attack.success.all()


@pytest.mark.parametrize("dtype", [np.uint8, np.int64, np.float32])
def test_a_grid_is_never_inferred_from_the_type(dtype):
    model, X = linear_model([1], -10.2), np.array([[10]], dtype)
    assert isk.certify(model, X, [0], isk.Linf(0.4, step=1)).robust.all()
    assert not isk.certify(model, X, [0], isk.Linf(0.4)).robust.any()
    assert isk.attack(model, X, [0], isk.Linf(0.4)).success.all()


def test_float32_rows_never_overspend(digits):
    X, y, X_test, y_test = digits
    model, threat = isk.WMSketch(size=64, random_state=0).fit(X, y), isk.Linf(0.03, bounds=(0, 1))
    attack = isk.attack(model, X_test, y_test, threat)
    assert attack.X.dtype == np.float32
    assert np.abs(attack.X.astype(float) - X_test).max() <= 0.03
    assert np.array_equal(attack.success, ~isk.certify(model, X_test, y_test, threat).robust)


def test_a_repeated_id_means_the_sum():
    repeated = scipy.sparse.csr_array(([0.25, 0.25, 0.5], [0, 0, 1], [0, 3]), shape=(1, 2))
    model, threat = linear_model([3, 1], -0.5), isk.L2(1, bounds=(0, 1))
    assert isk.certify(model, repeated, [1], threat).radius == pytest.approx(
        isk.certify(model, [[0.5, 0.5]], [1], threat).radius
    )


def test_only_the_attackers_move():
    model, X = linear_model([1], 0), np.array([[-0.1], [0.1]])
    threat = isk.Linf(1, attackers=[1])
    assert isk.certify(model, X, [0, 1], threat).recall == {0: 1, 1: 0}
    assert isk.attack(model, X, [0, 1], threat).X[:, 0] == pytest.approx([-0.1, -0.9])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: isk.Linf(0.1, bounds=(0, 0.5)), "outside the bounds"),
        (lambda: isk.Linf(0.1, bounds=(1, 0)), "lower <= upper"),
        (lambda: isk.Linf(0.1, bounds=([0, 0, 0], 1)), "3 entries"),
        (lambda: isk.Linf(0.1, mask=[5]), "no feature 5"),
        (lambda: isk.Linf(0.1, attackers=["spam"]), "not one of the classes"),
        (lambda: isk.Linf(np.nan), "at least 0"),
        (lambda: isk.L0(1.5), "whole number"),
        (lambda: isk.Words(add=1), "reads none"),
        (lambda: "linf:0.1", "A threat is an object"),
    ],
)
def test_refusals(make, message):
    with pytest.raises(isk.InputError, match=message):
        isk.certify(linear_model([1, 1], 0), np.eye(2), [0, 1], make())


@pytest.mark.parametrize("norm", [isk.L2, isk.Linf])
@pytest.mark.parametrize("light", [0.3, 1e-2, 1e-7, 1.7e-8, 1.5e-16])
def test_a_light_absent_feature_beside_a_heavy_one_at_its_bound(norm, light):
    model = linear_model([[1, light]], [-1.5])
    radius = isk.certify(model, scipy.sparse.csr_array([[1.0, 0]]), [0], norm(1, bounds=(0, [1, np.inf]))).radius[0]
    assert 0.5 / light * (1 - 1e-9) < radius <= 0.5 / light


@pytest.mark.parametrize("bounds", [None, (0, 1)])
@pytest.mark.parametrize("norm", [isk.Linf, isk.L2, isk.L1, isk.L0])
def test_ruling_out_rivals_equals_trying_every_pair(norm, bounds):
    rng = np.random.default_rng(0)
    model, X = linear_model(rng.normal(size=(9, 12)), rng.normal(size=9)), rng.random((150, 12))
    X[X < 0.6] = 0
    y, threat = model.predict(X), norm(1 if norm is isk.L0 else 0.1, bounds=bounds)
    every_pair = LinearSolver.radii(user_problem(model, X, y, threat).solver, np.ones(len(y), bool))
    for rows in (X, scipy.sparse.csr_array(X)):
        np.testing.assert_allclose(isk.certify(model, rows, y, threat).radius, every_pair, rtol=1e-8)
        np.testing.assert_array_equal(isk.attack(model, rows, y, threat).success, every_pair <= threat.eps)
