"""An L2 or Linf threat against an RBF score: a proof from below, and gradient descent from above."""

import numpy as np

from ironsketch.errors import UnsupportedError
from ironsketch.features.index import select_features
from ironsketch.features.inputs import Inputs
from ironsketch.model.linear import weightless_score
from ironsketch.model.rbf import RBFScore
from ironsketch.readers.rows import DenseRows
from ironsketch.threats.encoded import Encoded
from ironsketch.threats.norms.solver import NormSolver
from ironsketch.threats.norms.threat import Norm, ball_of
from ironsketch.threats.solver import Solver


class RBFSolver(Solver[RBFScore, Norm]):
    exact = False
    sample_rows = 500  # its attack is a search

    def __init__(self, score: RBFScore, threat: Norm, encoded: Encoded, codes: np.ndarray) -> None:
        super().__init__(score, threat, encoded, codes)
        if threat.step:
            raise UnsupportedError(
                "A spectral or prototype classifier has no proof for moves on a grid; leave out step."
            )
        self._moves = NormSolver(weightless_score(score), threat, encoded, codes)
        self._ball = ball_of(threat, score.features, score.rbf.space.ids(score.features))

    def radii(self, chosen: np.ndarray) -> np.ndarray:
        from ironsketch.rbf.certificate import certified_radius

        X = self._columns()[chosen]
        return certified_radius(self.score.rbf, X, self.codes[chosen], self._ball) if len(X) else np.zeros(0)

    def worst_case(self, chosen: np.ndarray) -> Inputs:
        from ironsketch.rbf.descent import attack_rows

        X = self._columns().astype(np.float64)  # rounding to float32 could leave the ball
        if chosen.any():
            X[chosen] = attack_rows(self.score.rbf, X[chosen], self.codes[chosen], self._ball, 0)
        return self._moves.with_movable(select_features(DenseRows(X), self._moves.region.ids))

    def _columns(self) -> np.ndarray:
        return self.score.rbf.space.columns(self.rows, self.score.features)

    def distances(self, attacked: Inputs) -> np.ndarray:
        return self._moves.distances(attacked)
