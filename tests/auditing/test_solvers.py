import pytest

import ironsketch as isk
from ironsketch.auditing.solvers import SOLVERS
from ironsketch.model.linear import LinearScore
from tests.samples import blobs


def test_a_score_with_no_solver_is_refused_a_proof_and_still_attacked(monkeypatch):
    monkeypatch.delitem(SOLVERS, LinearScore)
    X, y = blobs(40)
    model, threat = isk.OnlineLinear(random_state=0).fit(X, y), isk.Linf(10)
    with pytest.raises(isk.UnsupportedError, match="no threat"):
        isk.certify(model, X, y, threat)
    assert isk.attack(model, X, y, threat, isk.ScoreQuery(max_queries=50)).accuracy < model.score(X, y)
