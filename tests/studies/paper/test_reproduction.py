import numpy as np
import pytest

import ironsketch as isk
from ironsketch.studies.paper.claims import judge_claims
from ironsketch.studies.paper.curves import Curves
from tests.samples import PAPER, blobs

# Ranges over eight shuffles from an independent NumPy implementation, for k = 8, 16, 32, 64.
INDEPENDENT = {
    ("white-box", 0.0): [(0.73, 0.81), (0.85, 0.90), (0.92, 0.95), (0.96, 0.97)],
    ("white-box", 0.05): [(0, 0), (0, 0), (0, 0.01), (0, 0.03)],
    ("grey-box", 0.2): [(0.67, 0.72), (0.74, 0.78), (0.77, 0.80), (0.73, 0.76)],
    ("black-box", 0.2): [(0.51, 0.58), (0.46, 0.57), (0.31, 0.44), (0.14, 0.22)],
}


@pytest.fixture(scope="module")
def run():
    return isk.reproduce()


def test_the_grid_agrees_with_an_independent_implementation(run):
    curves = Curves(run.results)
    for (adversary, delta), ranges in INDEPENDENT.items():
        low, high = np.transpose(ranges)
        found = curves.at(adversary, curves.deltas.tolist().index(delta))
        assert ((low - 0.01 <= found) & (found <= high + 0.01)).all(), (adversary, delta, found)
    assert 0.70 <= curves.of(None, "white-box")[1] <= 0.81


def test_any_thread_count_gives_the_same_results(run):
    assert isk.reproduce(threads=1).results == isk.reproduce(threads=5).results == run.results


@pytest.mark.parametrize("bounds", [None, (-6, 6)])
def test_the_shortcut_equals_attacking_real_rows(bounds):
    X, y = blobs(900, 30, seed=2)
    X, test = (X[:400] / 4).clip(-6, 6), (X[400:].clip(-6, 6), y[400:])
    run = isk.reproduce(
        train=(X, y[:400]),
        test=test,
        sizes=[6],
        depths=[2],
        deltas=[0.3],
        n_seeds=3,
        random_state=4,
        clip=bounds or False,
    )
    history = np.random.default_rng(4).permutation(400)
    train, threat = (X[history], y[history]), isk.Linf(0.3, bounds=bounds)
    seeds = np.random.default_rng([4, 6, 2]).integers(2**63, size=3).tolist()
    sketches = [isk.WMSketch(size=6, depth=2, random_state=seed, **PAPER).fit(*train) for seed in seeds]
    adversaries = {
        "white-box": isk.WhiteBox(),
        "black-box": isk.LearnerTransfer(*train),
        "class-means": isk.MeanTransfer(*train),
        "label-query": isk.LabelQuery(),
    }
    said = {
        name: [model.predict(isk.attack(model, *test, threat, adversary).X) for model in sketches]
        for name, adversary in adversaries.items()
    }
    said["grey-box"] = [
        target.predict(isk.attack(other, *test, threat).X)
        for target in sketches
        for other in sketches
        if other is not target
    ]
    for result in run.results:
        if result.depth and result.delta and result.adversary in said:
            predictions = np.array(said[result.adversary])
            accuracy, f1 = (
                (predictions == test[1]).mean(axis=1),
                2 * (predictions & test[1]).sum(axis=1) / (predictions + test[1]).sum(axis=1),
            )
            assert result[4:] == pytest.approx((accuracy.mean(), accuracy.std(), f1.mean(), f1.std())), result.adversary


def test_claims_follow_the_results(run):
    assert all(claim.holds for claim in run.claims if claim.in_paper)
    assert not run.claims[-1].holds
    upside_down = Curves([result._replace(accuracy=1 - result.accuracy) for result in run.results])
    assert not any(claim.holds for claim in judge_claims(upside_down) if claim.in_paper)
