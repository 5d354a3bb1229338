"""Additive scores against brute force. Cells and cuts are quarters, so many rows and moves end on an edge."""

import itertools

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import ironsketch as isk
from ironsketch.auditing.attacks import replay
from ironsketch.auditing.certificate import certify_problem
from ironsketch.auditing.problem import audit_problem
from ironsketch.features.featurizer import Positional
from ironsketch.features.inputs import check_inputs
from ironsketch.features.labels import Labels
from ironsketch.interop.score import ForeignModel
from ironsketch.model.additive import AdditiveScore
from ironsketch.model.score import decide
from ironsketch.model.steps import Steps
from ironsketch.model.weights import Listed
from ironsketch.readers.rows import DenseRows
from tests.samples import payments

WIDTH, ROWS = 4, 30
QUARTERS = np.arange(-8, 9) / 4
BOUNDS = (-2, 2)
RULES = {
    0: isk.Rule(down=0.5, up=1, min=-1, max=1.5),
    1: isk.Rule(down="50%", up="25%", blank=True),
    2: isk.Rule(up=None, step=0.75, max=2),
    3: isk.Rule(blank=True),
}


def random_case(seed, classes):
    rng, outputs = np.random.default_rng(seed), 1 if classes == 2 else classes
    cuts = [np.sort(rng.choice(QUARTERS, rng.integers(6), replace=False)) for _ in range(WIDTH)]
    steps = Steps.of(np.arange(WIDTH), cuts)
    nothing = Listed(np.zeros(0, np.uint64), np.zeros((outputs, 0)), rng.normal(size=outputs))
    points = rng.normal(size=(outputs, len(steps.uppers)))
    score = AdditiveScore(Positional(WIDTH, True), Labels.of_values(np.arange(classes)), steps, points, nothing)
    X = np.where(rng.random((ROWS, WIDTH)) < 0.1, np.nan, rng.choice(QUARTERS, (ROWS, WIDTH)))
    return score, X.astype(np.float32 if seed % 2 else float), predict(score, X)


def predict(score, X):
    sums = score.intercept + np.zeros((len(X), 1))
    for column, cells in enumerate(np.asarray(X, float).T):
        steps = score.steps.starts[column] + (cells[:, None] > score.steps.cuts(column)).sum(axis=1)
        sums = sums + score.points.T[np.where(np.isnan(cells), score.steps.gaps[column], steps)]
    return decide(sums)


def solved(score, X, y, threat):
    model = ForeignModel("steps", score.features, score.labels, None, {}, score.names, foreign=score)
    problem = audit_problem(model, check_inputs(X, gaps=True), y, threat)
    moved = replay(problem, isk.WhiteBox().strategy(problem))[0].rows
    assert isinstance(moved, DenseRows)
    return certify_problem(problem), moved.values


def is_allowed(threat, column, old, new):
    """Whether one cell may take each new value."""
    same, move = (new == old) | (np.isnan(new) & np.isnan(old)), new - old
    if isinstance(threat, isk.Columns):
        rule, jumps = threat.rules[column], threat.scale >= 1
        down, up = (
            (np.inf if jumps else 0) if size == np.inf else size * threat.scale * (abs(old) if is_share else 1)
            for size, is_share in zip(rule.reach, rule.is_share, strict=True)
        )
        (low, high), step, blanks = rule.limits, rule.step, rule.blank and jumps
        fills = jumps and rule.reach != (0, 0)
    else:
        if threat.mask is not None and column not in threat.mask:
            return same
        fills, blanks, step, (low, high) = isinstance(threat, isk.L0), False, threat.step, threat.bounds or (-99, 99)
        down = up = np.inf if fills else threat.eps
    if np.isnan(old):
        return same | (fills & (new >= low) & (new <= high))
    is_inside = (move >= -down) & (move <= up) & (new >= min(low, old)) & (new <= max(high, old))
    return same | (is_inside & (move % step == 0 if step else True)) | (blanks & np.isnan(new))


def is_within_budget(threat, old, new):
    move, changed = np.nan_to_num(np.abs(new - old)), ((new != old) & ~(np.isnan(new) & np.isnan(old))).sum(axis=-1)
    if isinstance(threat, isk.L1 | isk.L2):
        return np.linalg.norm(move, 1 if isinstance(threat, isk.L1) else 2, axis=-1) <= threat.eps + 1e-15
    return changed <= (threat.eps if isinstance(threat, isk.L0) else getattr(threat, "at_most", None) or WIDTH)


def brute_force(score, X, y, threat):
    """Each cell tries the nearest allowed value on every step."""
    values, robust = np.r_[np.arange(-12, 13) / 4, np.nextafter(QUARTERS, 9), np.nan], []
    for row, label in zip(X.astype(float), y, strict=True):
        choices = []
        for column, old in enumerate(row):
            tried = np.r_[old, values[np.argsort(np.abs(values - old))]]
            # A move to just past a cut is measured as a little longer than one to the cut.
            measured = np.where(np.isin(tried, np.nextafter(QUARTERS, 9)), tried + 1e-9, tried)
            allowed = measured[is_allowed(threat, column, old, measured)]
            choices.append(allowed[np.unique(score.steps.find_in(column, allowed), return_index=True)[1]])
        rows = np.array(list(itertools.product(*choices)))
        robust.append((predict(score, rows[is_within_budget(threat, row, rows)]) == label).all())
    return np.array(robust)


EXACT = [
    isk.Linf(0.5),
    isk.Linf(0.75, bounds=BOUNDS, mask=[0, 1, 3]),
    isk.Linf(1.5, bounds=BOUNDS, step=0.75),
    isk.L0(1),
    isk.L0(2, bounds=BOUNDS, step=1.25, mask=[0, 2, 3]),
    isk.Columns(RULES),
    isk.Columns(RULES, at_most=1),
    isk.Columns(RULES, at_most=2),
]
BOUNDED = [isk.L1(0.75), isk.L1(1, step=0.5, bounds=BOUNDS), isk.L2(0.6, mask=[1, 2, 3]), isk.L2(0.75, bounds=BOUNDS)]


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("threat", EXACT + BOUNDED, ids=lambda threat: type(threat).__name__)
def test_certificates_and_attacks_against_brute_force(threat, classes):
    truths, proved, survived = [], [], []
    for seed in range(4):
        score, X, y = random_case(seed, classes)
        (certificate, moved), truth = solved(score, X, y, threat), brute_force(score, X, y, threat)
        assert certificate.exact == (threat in EXACT)
        assert is_within_budget(threat, X, moved).all()
        for (row, column), old in np.ndenumerate(X):
            assert is_allowed(threat, column, float(old), moved[row, column])
        other = threat.with_budget(
            threat.budget + 1 if isinstance(threat, isk.L0) else threat.budget * [0.5, 2][seed % 2]
        )
        assert not ((certificate.radius > other.budget) & ~brute_force(score, X, y, other)).any()
        if certificate.exact:
            assert np.allclose(certificate.radius, solved(score, X, y, other)[0].radius)
        truths, proved = [*truths, *truth], [*proved, *certificate.robust]
        survived += list(predict(score, moved) == y)
    truths, proved, survived = map(np.array, (truths, proved, survived))
    assert 0 < truths.mean() < 1
    assert (proved <= truths).all()
    assert (truths <= survived).all()
    assert survived.sum() - truths.sum() <= (0 if threat in EXACT else 2)
    assert proved.sum() >= truths.sum() * (1 if threat in EXACT else 0.5)


@pytest.mark.parametrize("threat", [isk.Linf(1), isk.Columns(RULES), isk.Columns(RULES, at_most=2)])
def test_a_budget_just_past_the_radius_flips_the_row(threat):
    score, X, y = random_case(5, 3)
    radii = solved(score, X, y, threat)[0].radius
    assert np.isfinite(radii).sum() > 10
    for row in np.flatnonzero(np.isfinite(radii)):
        moved = solved(score, X, y, threat.with_budget(radii[row] + 1e-7))[1]
        assert predict(score, moved)[row] != y[row]


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("threat", [EXACT[0], EXACT[3], EXACT[5], EXACT[7], BOUNDED[3]], ids=lambda t: type(t).__name__)
def test_a_radius_does_not_depend_on_the_rows_worked_beside_it(threat, classes, monkeypatch):
    score, X, y = random_case(1, classes)
    alone, picks = solved(score, X, y, threat)[0].radius, np.random.default_rng(0).integers(ROWS, size=1500)
    monkeypatch.setattr("ironsketch.threats.additive.solver._BLOCK", 8 * 400)
    assert np.array_equal(solved(score, X[picks], y[picks], threat)[0].radius, alone[picks])


def test_float32_pixels_on_a_grid_may_land_on_either_side_of_an_edge():
    levels = np.float32(np.arange(256) / 255)
    for edge in range(5, 250, 7):
        steps, nothing = Steps.of([0], [levels[[edge]]]), Listed(np.zeros(0, np.uint64), np.zeros((1, 0)), np.zeros(1))
        score = AdditiveScore(Positional(1), Labels.of_values(np.arange(2)), steps, np.array([[-1.0, 1, 0]]), nothing)
        threat = isk.Linf(2 / 255, step=1 / 255, bounds=(0, 1))
        robust = solved(score, levels[:, None], (np.arange(256) > edge).astype(int), threat)[0].robust
        assert not robust[edge - 1 : edge + 3].any()
        assert robust.sum() >= 251


@pytest.fixture(scope="module")
def table():
    frame, y = payments(gaps=True)
    return isk.Scorecard(random_state=0).fit(frame, y), frame, y


@pytest.mark.filterwarnings("ignore:In all 80 rows")
def test_a_table_with_categories_equals_brute_force(table):
    model, frame, y = table
    frame, y = frame[:80], y[:80]
    rules = {"amount": isk.Rule(blank=True), "logins": isk.Rule(up=2, down=2, step=1), "channel": isk.Rule(to="any")}
    for at_most in (1, 2, None):
        threat, robust = isk.Columns(rules, at_most=at_most), np.ones(len(y), bool)
        for blank, more, channel in itertools.product([0, 1], range(-2, 3), [None, "web", "shop", "phone"]):
            if blank + bool(more) + bool(channel) <= (at_most or 3):
                amount = np.nan if blank else frame.amount
                moved = frame.assign(amount=amount, logins=frame.logins + more, channel=channel or frame.channel)
                robust &= model.predict(moved) == y
        assert 0 < robust.mean() < model.score(frame, y)
        assert np.array_equal(isk.certify(model, frame, y, threat).robust, robust)
        assert np.array_equal(model.predict(isk.attack(model, frame, y, threat).X) == y, robust)


@pytest.mark.parametrize(
    "threat",
    [isk.Linf(1), isk.L2(2), isk.L0(1, mask=["logins"]), isk.Columns({"amount": isk.Rule(down="20%", blank=True)})],
    ids=lambda threat: type(threat).__name__,
)
def test_the_whole_audit_runs_and_no_adversary_beats_the_certificate(table, threat, tmp_path):
    model, frame, y = table
    robust = isk.certify(model, frame, y, threat).robust
    for adversary in (isk.WhiteBox(), isk.LearnerTransfer(frame, y), isk.MeanTransfer(frame, y)):
        attack = isk.attack(model, frame, y, threat, adversary)
        assert not (attack.success & robust).any()
        assert attack.distance is None or 0 < attack.distance.max() <= threat.budget * (1 + 1e-9)
        assert isinstance(threat, isk.Columns) or attack.X.amount.isna().equals(frame.amount.isna())
    audit = isk.audit(model, frame, y, threat, train=(frame, y))
    audit.to_html(tmp_path / "audit.html")
    assert {"white-box", "black-box", "class-means"} <= set(audit.to_dict()["attacks"])
    assert sum(lean["share"] for lean in audit.to_dict()["leans_on"]) == pytest.approx(1)


def test_arrays_sparse_rows_and_frames_agree():
    rng = np.random.default_rng(0)
    X = np.float32(rng.random((300, 5)) * (rng.random((300, 5)) < 0.6))
    y, threat = np.digitize(X[:, 0] + X[:, 1], [0.3, 0.9]), isk.Linf(0.1, bounds=(0, 1))
    model = isk.Scorecard(random_state=0).fit(X, y)
    robust = isk.certify(model, X, y, threat).robust
    assert 0 < robust.mean() < model.score(X, y)
    for rows in (X, scipy.sparse.csr_array(X), pd.DataFrame(X)):
        assert np.array_equal(isk.certify(model, rows, y, threat).robust, robust)
        assert np.array_equal(model.predict(isk.attack(model, rows, y, threat).X) == y, robust)
    assert np.array_equal(model.predict(np.float32(isk.attack(model, X, y, threat).X)) == y, robust)
    X[::7, 2] = np.nan
    assert "class-means" in isk.audit(model, X, y, threat, train=(X, y)).to_dict()["attacks"]
    with pytest.raises(isk.InputError, match="outside the bounds"):
        isk.certify(model, X + 1, y, threat)
