"""Ruling rivals out gives what solving every pair of classes gives, for less work."""

import numpy as np
import pandas as pd
import pytest

import ironsketch as isk
from ironsketch.auditing.problem import user_problem
from ironsketch.threats.solver import LinearSolver
from ironsketch.threats.text.word_solver import WordSolver

RULES = {
    "a": isk.Rule(down=1, up="20%", min=-3, blank=True),
    "b": isk.Rule(up=0.5, step=0.25),
    "shop": isk.Rule(to={"s0": ["s1", "s2"], "s1": "s3"}),
    "via": isk.Rule(to="any"),
}


def texts(classes, rows):
    rng, y = np.random.default_rng(0), np.arange(rows) % classes
    words = np.c_[rng.zipf(1.5, (rows, 5)) % 20 + 12 * y[:, None], -rng.integers(150, size=(rows, 3))]
    return [" ".join(f"w{word}".replace("-", "x") for word in row[: 1 + at % 11]) for at, row in enumerate(words)], y


def table(classes, rows):
    rng, y = np.random.default_rng(0), np.arange(rows) % classes
    X = pd.DataFrame(3 * rng.normal(size=(classes, 3))[y] + rng.normal(size=(rows, 3)), columns=["a", "b", "c"])
    X.loc[:20, "a"] = np.nan
    return X.assign(shop=[f"s{label % 4}" for label in y], web=1.0 * (y % 3 == 0), phone=1.0 * (y % 3 == 1)), y


def answers(problem):
    radii = problem.solver.radii(problem.predicted == problem.codes)
    plans = problem.solver.plans(problem.attacking)
    return radii.tolist(), [(plan.pair.own, plan.pair.rival, plan.rows.tolist()) for plan in plans]


@pytest.mark.parametrize(
    ("make", "model", "threat"),
    [
        (texts, isk.OnlineLinear(), isk.Words(add=2)),
        (texts, isk.OnlineLinear(), isk.Words(remove=2)),
        (texts, isk.OnlineLinear(word_counts=True), isk.Words(add=1, remove=3)),
        (texts, isk.OnlineLinear(word_pairs=True), isk.Words(add=2)),
        (texts, isk.WMSketch(size=512), isk.Words(add=3, remove=1)),
        (table, isk.OnlineLinear(), isk.Columns(RULES, groups={"via": ["web", "phone"]}, at_most=2)),
    ],
)
def test_the_nearest_rival_is_that_of_every_pair(make, model, threat, monkeypatch):
    X, y = make(7, 280)
    problem = user_problem(model.set_params(random_state=0).fit(X, y), X, y, threat)
    found, solver = answers(problem), type(problem.solver)
    nearest = solver.nearest

    def of_every_pair(self, contest):
        return (nearest if len(contest.rivals) == 1 else LinearSolver.nearest)(self, contest)

    monkeypatch.setattr(solver, "nearest", of_every_pair)
    assert found == answers(problem)
    assert len(set(found[0])) > 1


def test_the_pairs_that_words_solves_do_not_grow_with_the_square_of_the_classes(monkeypatch):
    X, y = texts(50, 1000)
    model, pair_radii, solved = isk.OnlineLinear(random_state=0).fit(X, y), WordSolver.pair_radii, []
    monkeypatch.setattr(WordSolver, "pair_radii", lambda *given: solved.append(1) or pair_radii(*given))
    assert isk.certify(model, X[:200], y[:200], isk.Words(add=2, remove=1)).clean_accuracy > 0.8
    assert len(solved) <= 2 * 200  # of 2,450 pairs
