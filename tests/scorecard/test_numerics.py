import itertools

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import logsumexp

from ironsketch.model.steps import Steps, last_rounding_to
from ironsketch.scorecard.backfitting import _fused_lasso
from ironsketch.scorecard.bins import category_column, step_starts
from ironsketch.scorecard.edges import candidate_edges
from ironsketch.scorecard.moving import Moves, moving_column
from ironsketch.scorecard.worst_case import add_gradient, empty_tables, numbered_states


def test_a_float64_is_on_the_step_of_its_float32():
    edges = np.array([-1e30, -0.1, 0, 0.1, 1, 2**24 + 2, 1e30], np.float32)
    cuts = last_rounding_to(edges)
    values = np.r_[edges, cuts, np.nextafter(cuts, np.inf), np.nextafter(cuts, -np.inf), 0.1, -0.1, -0.0]
    steps = Steps.of([0], [cuts])
    assert (steps.find_in(0, values) == (values.astype(np.float32)[:, None] > edges).sum(axis=1)).all()
    assert steps.find_in(0, np.array([np.nan, -1e300, 1e300])).tolist() == [8, 0, 7]


def test_a_frequent_value_gets_a_step_to_itself():
    values = np.r_[np.random.default_rng(0).normal(size=1000), np.full(5000, 0.25)]
    edges = candidate_edges(values, 20)
    counts = np.bincount(np.searchsorted(edges, values.astype(np.float32)))
    assert len(edges) <= 20 and counts.max() == 5000 and np.sort(counts)[-2] < 150


def test_some_edge_lies_between_two_clusters():
    values = np.random.default_rng(0).normal(size=2000) + 10 * (np.arange(2000) < 700)
    assert (np.abs(candidate_edges(values, 16) - 5) < 1.5).any()


def test_edges_are_short_and_part_neighbouring_floats():
    assert list(map(str, candidate_edges(np.array([1, 2, 130, 1e6]), 9))) == ["1.5", "70.0", "500000.0"]
    assert candidate_edges(np.array([1, 1 + 2**-23]), 9).tolist() == [1]


@pytest.mark.parametrize("seed", range(5))
def test_the_fused_lasso_matches_its_dual(seed):
    rng = np.random.default_rng(seed)
    pulls, masses, costs, found = rng.normal(size=9) * 3, rng.uniform(0.5, 4, 9), rng.uniform(0, 2, 9), np.empty(9)
    _fused_lasso(pulls, masses, costs, found)

    def values(dual):
        return (pulls + np.diff(np.r_[0, dual, 0])) / masses

    bounds = [(-cost, cost) for cost in costs[:-1]]
    dual = minimize(lambda dual: masses @ values(dual) ** 2, np.zeros(8), bounds=bounds, tol=1e-14).x
    assert found == pytest.approx(values(dual), abs=1e-4)


@pytest.mark.parametrize("at_most", [0, 1, 2])
def test_the_gradient_is_that_of_the_loss_over_every_attack(at_most):
    rng = np.random.default_rng(at_most)
    codes, weights, attacking = rng.integers(3, size=12), rng.uniform(0.5, 2, 12), np.array([True, False, True])
    columns = [category_column(np.arange(3, dtype=np.uint64), rng.integers(3, size=12), {None: np.array([1])})]
    for key, values in enumerate(rng.random((2, 12))):
        moves = Moves(values - 0.2, values + 0.1, can_blank=key == 0)
        columns.append(moving_column(key, values, moves, attacking[codes], 3, always=False))
    starts = step_starts(columns)
    points = rng.normal(size=(starts[-1] + 1, 3)) / 4

    def loss(points):
        total = 0
        for row, code in enumerate(codes):
            states = [
                start + np.array(each.states[each.codes[row]]) for each, start in zip(columns, starts[:-1], strict=True)
            ]
            attacks = np.array(list(itertools.product(*states)))
            attacks = attacks[(attacks != attacks[0]).sum(axis=1) <= (at_most or 3) * attacking[code]]
            scores = points[attacks].sum(axis=1) + points[-1]
            total += weights[row] * logsumexp((scores - scores[:, [code]]).max(axis=0))
        return total

    states, rows = numbered_states(columns, codes, weights, attacking, at_most, 0.0)
    gradient = np.zeros(points.shape, np.float32)
    add_gradient(states, rows, np.arange(12), points.astype(np.float32), 0.0, empty_tables(states), gradient)
    for way in rng.normal(size=(3, *points.shape)):
        slope = (loss(points + 1e-6 * way) - loss(points - 1e-6 * way)) / 2e-6
        assert np.sum(gradient * way) == pytest.approx(slope, abs=1e-3)
