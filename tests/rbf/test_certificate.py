"""The score, its certificate and its attack, against brute force and closed forms."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import softmax

from ironsketch.errors import InputError, UnsupportedError
from ironsketch.rbf.ball import Ball, furthest_move
from ironsketch.rbf.certificate import certified, certified_radius
from ironsketch.rbf.descent import attack_rows
from ironsketch.rbf.model import RBFModel

NORMS = {"l2": 2, "linf": np.inf}


def ball_of(norm, eps, width=2, lower=-np.inf, upper=np.inf, movable=None):
    return Ball(norm, eps, np.full(width, float(lower)), np.full(width, float(upper)), movable)


def random_machine(rng, width=2):
    count, n_classes = rng.choice([4, 12, 40, 300]), int(rng.integers(2, 5))
    centres, gamma = rng.random((count, width)), float(rng.choice([1, 10, 100]))
    if rng.random() < 0.5:
        return RBFModel(centres, rng.normal(size=(count, n_classes)), gamma, n_classes)
    return RBFModel(centres, rng.random(count) + 0.1, gamma, n_classes, rng.integers(n_classes, size=count))


def bisector(offset=0.0):
    return RBFModel(np.array([[0.0, 0], [2, 0]]) + offset, np.eye(2), 1.0, 2)


def survives_search(rbf, x, code, ball, eps):
    steps = np.linspace(-1, 1, 21)
    moves = np.array(np.meshgrid(steps, steps)).reshape(2, -1).T
    moves /= np.maximum(np.linalg.norm(moves, NORMS[ball.norm], axis=1, keepdims=True), 1)
    points = np.clip(x + eps * moves * ball.free, ball.lower, ball.upper)
    return (rbf.scores(points).argmax(axis=1) == code).all()


def test_scores_are_weighted_means_and_never_underflow():
    rng = np.random.default_rng(0)
    stored, votes = rng.integers(256, size=(30, 5), dtype=np.uint8), rng.normal(size=(30, 3))
    rbf = RBFModel(stored, votes, 3.0, 3, scale=0.01, offset=np.arange(5.0))
    X = np.r_[rng.normal(size=(20, 5)), 1e4 * rng.normal(size=(5, 5))]
    expected = softmax(-3 * cdist(X, stored * 0.01 + np.arange(5), "sqeuclidean"), axis=1) @ votes
    np.testing.assert_allclose(rbf.scores(X), expected, atol=1e-9)


@pytest.mark.parametrize("norm", NORMS)
def test_dense_search_breaks_no_certified_point_or_radius(norm):
    rng = np.random.default_rng(1)
    proven = robust = attacked = 0
    for trial in range(30):
        rbf, X = random_machine(rng), rng.random((25, 2))
        box = {"lower": 0, "upper": 1} if trial % 2 else {}
        movable = np.array([True, False]) if trial % 5 == 0 else None
        ball = ball_of(norm, rng.choice([0.02, 0.1, 0.3]), movable=movable, **box)
        codes = rbf.scores(X).argmax(axis=1)
        holds, radii = certified(rbf, X, codes, ball), certified_radius(rbf, X, codes, ball)
        survives = np.array([survives_search(rbf, x, c, ball, ball.eps) for x, c in zip(X, codes, strict=True)])
        unbroken = rbf.scores(attack_rows(rbf, X, codes, ball, trial)).argmax(axis=1) == codes
        assert np.array_equal(radii > ball.eps, holds)
        assert survives[holds].all() and unbroken[holds].all()
        assert all(survives_search(rbf, x, c, ball, min(r, 9)) for x, c, r in zip(X, codes, radii, strict=True))
        proven, robust, attacked = proven + holds.sum(), robust + survives.sum(), attacked + unbroken.sum()
    assert proven > 0.7 * robust  # many random votes that nearly cancel are the proof's worst case
    assert attacked < 1.03 * robust


@pytest.mark.parametrize("norm", NORMS)
def test_one_centre_a_class_matches_the_linear_closed_form(norm):
    rng = np.random.default_rng(2)
    centres, X = rng.normal(size=(3, 30)), rng.normal(size=(200, 30))
    rbf, squares = RBFModel(centres, np.ones(3), 0.7, 3, np.arange(3)), cdist(X, centres, "sqeuclidean")
    codes = squares.argmin(axis=1)
    duals = cdist(centres, centres, "euclidean" if norm == "l2" else "cityblock")[codes]
    exact = np.nanmin((squares - squares.min(axis=1, keepdims=True)) / np.where(duals > 0, 2 * duals, np.nan), axis=1)
    ball = ball_of(norm, float(np.median(exact)), 30)
    radii = certified_radius(rbf, X, codes, ball)
    assert np.array_equal(certified(rbf, X, codes, ball), exact > ball.eps)
    assert (radii <= exact).all() and (radii > 0.98 * exact).all()
    moved = attack_rows(rbf, X, codes, ball, 0)
    assert np.array_equal(rbf.scores(moved).argmax(axis=1) == codes, exact > ball.eps)


@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize("offset", [0, 1e9])
def test_reaching_a_tie_is_not_certified(norm, offset):
    rbf, X, codes = bisector(offset), np.array([[0.5, 0], [1, 0], [1.5, 0]]) + offset, np.zeros(3, int)
    assert certified(rbf, X, codes, ball_of(norm, 0.5)).tolist() == [False, False, False]
    assert certified(rbf, X, codes, ball_of(norm, 0.499999)).tolist() == [True, False, False]
    radii = certified_radius(rbf, X, codes, ball_of(norm, 0))
    assert 0.49 < radii[0] < 0.5 and radii[1:].tolist() == [0, 0]


def test_a_lead_that_the_predictor_rounds_away_is_not_certified():
    rbf = RBFModel(np.array([[0.0, 0], [8, 0]]), np.array([[1.0, 1], [0, 1]]), 1.0, 2)
    X = np.zeros((1, 2))
    assert rbf.scores(X).argmax() == 0  # though class 1 margins by exp(-64)
    assert not certified(rbf, X, np.array([1]), ball_of("l2", 0)).any()


@pytest.mark.parametrize("limits", [{"lower": 0, "upper": 0.9}, {"movable": np.zeros(2, bool)}])
def test_radius_is_infinite_where_no_move_can_flip(limits):
    assert certified_radius(bisector(), np.zeros((1, 2)), np.array([0]), ball_of("l2", 0.1, **limits)) == np.inf


def test_furthest_move_brackets_the_optimum():
    rng = np.random.default_rng(3)
    for eps in np.geomspace(0.01, 10, 40):
        direction, move = rng.standard_cauchy(50), np.empty(50)
        down, up = -rng.random(50) * rng.integers(2, size=50), rng.random(50)
        bound = furthest_move(direction, down, up, eps, True, move)
        path = np.clip(np.geomspace(1e-7, 1e5, 3000)[:, None] * direction, down, up)
        best = (path[np.linalg.norm(path, axis=1) <= eps] @ direction).max()
        assert best * (1 - 1e-12) <= bound <= 1.02 * best
        assert np.linalg.norm(move) <= eps * (1 + 1e-12) and (down <= move).all() and (move <= up).all()


@pytest.mark.parametrize("norm", NORMS)
def test_attacks_are_legal_despite_a_large_offset(norm):
    rng = np.random.default_rng(4)
    rbf, X = replace(random_machine(rng, 6), offset=np.array([1e10])), rng.random((60, 6)) + 1e10
    ball = ball_of(norm, 0.3, 6, 1e10, 1e10 + 1, np.arange(6) > 1)
    moved = attack_rows(rbf, X, rbf.scores(X).argmax(axis=1), ball, 0)
    assert 0.29 < np.linalg.norm(moved - X, NORMS[norm], axis=1).max() <= 0.3
    assert (moved >= 1e10).all() and (moved <= 1e10 + 1).all() and np.array_equal(moved[:, :2], X[:, :2])


def test_bad_input_is_refused():
    X, codes, ball = np.zeros((1, 2)), np.array([0]), ball_of("l2", 0.1, lower=0, upper=1)
    for rows, labels, reason in [(X + 2, codes, "outside"), (X + np.nan, codes, "NaN"), (X, codes + 2, "Class codes")]:
        with pytest.raises(InputError, match=reason):
            certified(bisector(), rows, labels, ball)
    with pytest.raises(UnsupportedError, match="l2 and linf"):
        ball_of("l1", 1)
    with pytest.raises(InputError, match="fit together"):
        replace(bisector(), n_classes=3)
    assert certified(bisector(), X[:0], codes[:0], ball).shape == (0,)


@pytest.mark.parametrize(("unit", "offset"), [(1, 0), (1, 1e6), (1e-60, 0), (1e60, 0)])
def test_predictions_follow_the_scores_on_boundaries_and_far_away(unit, offset):
    rng = np.random.default_rng(0)
    for width in (2, 50, 50, 300):
        rbf = random_machine(rng, width)
        rbf = replace(rbf, centres=rbf.centres * unit + offset, gamma=rbf.gamma / unit**2)
        near, far = rng.random((2, 40, width)) * unit + offset
        rows = [near * 1e25, near * 1e45]
        for _ in range(26):  # bisection ends within float32's rounding of a boundary
            rows.append(middle := (near + far) / 2)
            same = (rbf.scores(middle).argmax(axis=1) == rbf.scores(near).argmax(axis=1))[:, None]
            near, far = np.where(same, middle, near), np.where(same, far, middle)
        X = np.concatenate(rows)
        assert np.array_equal(rbf.predict(X), rbf.scores(X).argmax(axis=1))
    assert rbf.predict(X[:0]).shape == (0,)
