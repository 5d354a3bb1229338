"""The error floor against the reachable sets of small tables, listed in full."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linear_sum_assignment

import ironsketch as isk
from ironsketch import Rule

GAP = None
# Each rule, and what it lets a cell become. Numbers are whole, from 0 to 5, so these lists hold every meeting place.
NUMBER_RULES = [
    (Rule(), lambda cell: set()),
    (Rule(up=1, down=1), lambda cell: set(range(6)) if cell is GAP else {cell - 1, cell + 1}),
    (Rule(up=2, step=2), lambda cell: set(range(8)) if cell is GAP else {cell + 2}),
    (Rule(down=None, min=2), lambda cell: set(range(2, 6)) if cell is GAP else set(range(2, cell))),
    (Rule(blank=True), lambda cell: {GAP}),
]
CATEGORY_RULES = [
    (Rule(), lambda cell: set()),
    (Rule(to="any"), lambda cell: set("abc")),
    (Rule(to=["z"]), lambda cell: {"z"}),
    (Rule(to={"a": ["b"], "c": ["b"]}), lambda cell: {"b"}),
    (Rule(to={"a": ["c"]}, blank=True), lambda cell: {GAP, "c"} if cell == "a" else {GAP}),
]


def matching(collide):
    return int(collide[linear_sum_assignment(collide, maximize=True)].sum())


@pytest.mark.parametrize("seed", range(60))
def test_rules_force_a_maximum_matching_of_rows_whose_reachable_sets_meet(seed):
    rng, y = np.random.default_rng(seed), np.arange(16) // 8
    numbers = [[GAP if rng.random() < 0.1 else int(rng.integers(6)) for _ in y] for _ in range(2)]
    cells = [*numbers, [*"abc", *rng.choice([*"abc"], 13).tolist()]]
    rules, moves = zip(*(kind[rng.integers(5)] for kind in (NUMBER_RULES, NUMBER_RULES, CATEGORY_RULES)), strict=True)
    at_most, attackers = [None, 1, 2][seed % 3], [None, [1]][seed % 2]

    def reachable(row, label):
        most = 0 if attackers and label not in attackers else at_most or 3
        every = product(*({cell} | move(cell) for cell, move in zip(row, moves, strict=True)))
        return {new for new in every if sum(a != b for a, b in zip(new, row, strict=True)) <= most}

    sets = [reachable(row, label) for row, label in zip(zip(*cells, strict=True), y, strict=True)]
    expected = matching(np.array([[bool(one & other) for other in sets[8:]] for one in sets[:8]]))
    frame = pd.DataFrame(dict(zip("pqr", cells, strict=True)))
    threat = isk.Columns(dict(zip("pqr", rules, strict=True)), at_most=at_most, attackers=attackers)
    assert isk.error_floor(frame, y, threat) == (expected, expected / 16)


@pytest.mark.parametrize(("norm", "order"), [(isk.Linf, np.inf), (isk.L2, 2), (isk.L1, 1)])
@pytest.mark.parametrize("attackers", [None, [1]])
@pytest.mark.parametrize("width", [2, 20])
def test_norms_move_only_attackers_and_only_their_free_numbers(norm, order, attackers, width):
    rng, y = np.random.default_rng(0), np.arange(80) // 40
    X, frozen, kind = rng.normal(size=(80, width)), rng.integers(2, size=80), rng.choice(["a", "b"], 80)
    X[::9, 0] = np.nan
    distances = np.linalg.norm(np.nan_to_num(X[:40, None] - X[40:]), order, axis=2)
    alike = np.all([key[:40, None] == key[40:] for key in (frozen, kind, np.isnan(X[:, 0]))], axis=0)
    eps, frame = np.quantile(distances, 0.04), pd.DataFrame(X).add_prefix("x")
    threat = norm(eps, mask=list(frame), attackers=attackers)
    expected = matching(alike & (distances <= eps * (1 if attackers else 2)))
    assert 0 < isk.error_floor(frame.assign(frozen=frozen, kind=kind), y, threat).errors == expected < 40


def test_classes_that_do_not_attack_collide_only_as_copies():
    threat = isk.L2(1, attackers=["c"])
    assert [isk.error_floor([[0], [gap], [9]], [*"abc"], threat).errors for gap in (0, 1e-6)] == [1, 0]


def test_dummy_columns_change_as_one_and_only_from_scale_one():
    X, rules = [[1, 0], [0, 1]], {"via": Rule(to="any")}
    floors = [isk.error_floor(X, [0, 1], isk.Columns(rules, groups={"via": [0, 1]}, scale=scale)) for scale in (0.5, 1)]
    assert [floor.errors for floor in floors] == [0, 1]


def test_geometry_of_a_table_under_rules(cli, tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"age": rng.integers(20, 60, 300), "shop": rng.choice(["web", "store"], 300)})
    frame.assign(label=(y := (frame.age > 40).astype(int))).to_csv("rows.csv", index=False)
    (tmp_path / "rules.toml").write_text('attackers = ["1"]\n[age]\ndown = 3\nstep = 1\n[shop]\nto = "any"\n')
    summary = cli("geometry", "rows.csv", "--threat", "rules.toml", "--report", "g.html", "--json").json
    curve = {each["eps"]: each["errors"] for each in summary["error_floor"]}
    threat = isk.Columns({"age": Rule(down=3, step=1), "shop": Rule(to="any")}, attackers=[1])
    assert 0 == curve[0] < curve[1] == isk.error_floor(frame, y, threat).errors < curve[2]
    assert f"at least {curve[1]} of 300 rows" in (tmp_path / "g.html").read_text()


def test_geometry_leaves_an_identifier_out_of_the_floor_too(cli):
    rows = pd.DataFrame({"id": [f"T{row}" for row in range(60)], "amount": np.arange(60) // 2, "label": [0, 1] * 30})
    rows.to_csv("rows.csv", index=False)
    found = cli("geometry", "rows.csv", "--threat", "linf:0.1", "--json").json
    assert found["error_floor"][0]["errors"] == 30
