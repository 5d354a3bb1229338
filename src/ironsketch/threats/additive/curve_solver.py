"""Threats against an additive score with monotone terms."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from ironsketch.errors import UnsupportedError
from ironsketch.model.curved import CurvedScore
from ironsketch.threats.additive.curve_columns import CurveColumns
from ironsketch.threats.additive.solver import AdditiveColumnSolver, AdditiveNormSolver, AdditiveSolver
from ironsketch.threats.encoded import Encoded
from ironsketch.threats.moves import L1, L2
from ironsketch.threats.norms.threat import Norm

_JUMP = 1000  # times the rounding


class CurveSolver(AdditiveSolver[Any]):
    score: CurvedScore

    @cached_property
    def columns(self) -> Any:
        if self.score.is_stepped:
            return super().columns
        return CurveColumns(self.score, self.rules, self.norm, self.rows, self.scores)

    @cached_property
    def slack(self) -> np.ndarray:
        return self._rounding + self._by_precision

    @property
    def exact(self) -> bool:
        is_steady = bool((self._by_precision <= _JUMP * self._rounding).all())
        return super().exact and self.score.curves[0].is_attained and is_steady

    @cached_property
    def _rounding(self) -> np.ndarray:
        sizes, share = self.score.rounding(self.rows)
        return share * np.sort(sizes + np.abs(self.scores), axis=1)[:, -2:].sum(axis=1)

    @cached_property
    def _by_precision(self) -> np.ndarray:
        """How far a margin moves if its row arrives in float64."""
        moved, (first, *others) = np.zeros(len(self.codes)), self.score.curves
        cells = self.score.numbers(self.rows)
        for curves in others:
            for output in np.eye(self.score.labels.outputs):
                moved += np.abs(curves.added(output, cells) - first.added(output, cells)).sum(axis=1)
        return moved


class CurveColumnSolver(CurveSolver, AdditiveColumnSolver):
    pass


class CurveNormSolver(CurveSolver, AdditiveNormSolver):
    def __init__(self, score: CurvedScore, threat: Norm, encoded: Encoded, codes: np.ndarray) -> None:
        if threat.code in (L1, L2) and not score.is_stepped:
            raise UnsupportedError(
                f"{type(threat).__name__} has no proof here: it shares one budget among columns, and some go through "
                "a step that is neither affine nor bins. Linf, L0 and Columns have one."
            )
        super().__init__(score, threat, encoded, codes)
