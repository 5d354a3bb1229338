import numpy as np
import pytest

import ironsketch as isk

SETTINGS = {"learning_rate": 0.1, "fit_intercept": False, "epochs": 1, "shuffle": False}


@pytest.mark.parametrize("clip", [False, True])
def test_the_vote_is_that_of_real_sketches_on_really_moved_rows(clip):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=300)
    X = (rng.random((300, 12)) + np.outer(y, np.arange(12) % 2) + np.outer(1 - y, np.arange(12) % 3 == 0)) / 2
    grid = {"sizes": [4, 16], "depths": [1], "deltas": [0.05], "n_seeds": 10, "random_state": 1, "clip": clip}
    vote = isk.reproduce(train=(X, y), test=(X, y), **grid).vote
    order, seeds = np.random.default_rng(1).permutation(300), np.random.default_rng([1, 4, 1]).integers(2**63, size=10)
    sketches = [isk.WMSketch(size=4, random_state=int(seed), **SETTINGS).fit(X[order], y[order]) for seed in seeds]
    found = []
    for first in range(0, 10, 2):
        members = (sketches * 2)[first : first + 4]
        moved = X - 0.05 * np.outer(2 * y - 1, np.sign(sum(member.coef_[0] for member in members)))
        scores = np.array([member.decision_function(moved.clip(0, 1) if clip else moved) for member in members])
        ayes = (scores > 0).sum(axis=0)
        found.append(np.mean(((ayes > 2) | ((ayes == 2) & (scores.sum(axis=0) > 0))) == y))
    assert (vote.members, vote.size) == (4, 4)
    assert vote.accuracy["white-box"][1] == pytest.approx(np.mean(found), abs=0.002)
    assert vote.accuracy["white-box"][1] < vote.accuracy["white-box"][0] - 0.01
