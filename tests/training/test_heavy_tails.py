"""A few huge values in a column spoil neither the probabilities nor the recall at a limit on false alarms."""

import numpy as np
import pytest
import scipy.sparse
from sklearn.metrics import average_precision_score

import ironsketch as isk
from ironsketch.model.calibration import fit_calibration


def transfers(rows, seed):
    """The last column tells a little, but is huge in one harmless row in 80."""
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=rows)
    X = rng.normal(np.outer(y, [2.5, 2.5, 0, 1.5]))
    X[(y == 0) & (rng.random(rows) < 1 / 80), -1] = 5000
    return X, y


def test_a_few_huge_wrong_scores_leave_the_calibration_alone():
    rng = np.random.default_rng(0)
    scores = rng.normal(0, 4, (5000, 1))
    codes = (rng.random(5000) < 1 / (1 + np.exp(-scores[:, 0]))).astype(int)
    scores[np.flatnonzero(codes == 0)[:5]] = 1e4
    assert 0.85 < fit_calibration(scores, codes).slope < 1.1


def test_a_tail_does_not_use_up_a_compact_models_false_alarms():
    model = isk.CompactClassifier(budget=64, positive=1, max_false_alarms=0.01, random_state=0).fit(*transfers(4000, 0))
    found = isk.evaluate(model, *transfers(20_000, 1), positive=1)
    assert found.recall[1] > 0.7 and found.recall[0] > 0.99


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("is_rare", [False, True])
def test_a_tail_of_harmless_rows_does_not_head_the_ranking(form, is_rare):
    def rows(seed):
        X, y = transfers(8000, seed)
        if is_rare:  # too seldom filled to be scaled for its own sake
            X[:, -1] = np.where(np.arange(len(y)) % 150, 0, np.where(y, 1, 5000 * (np.arange(len(y)) % 900 == 0)))
        return form(X), y

    model, (X, y) = isk.OnlineLinear(random_state=0).fit(*rows(0)), rows(1)
    scores = model.decision_function(X)
    assert average_precision_score(y, scores) > 0.99 and y[np.argsort(-scores)[:20]].all()
