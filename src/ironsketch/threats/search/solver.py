"""The solver of a model that has no proof. It can only search."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from ironsketch.errors import UnsupportedError
from ironsketch.features.inputs import Inputs
from ironsketch.model.linear import weightless_score
from ironsketch.model.names import Names
from ironsketch.model.opaque import OpaqueScore
from ironsketch.threats.columns.threat import Columns
from ironsketch.threats.encoded import Encoded
from ironsketch.threats.norms.solver import NormSolver
from ironsketch.threats.norms.threat import L0, L1, L2, Linf, Norm
from ironsketch.threats.search.cell_moves import MOST_CELLS, ColumnMoves, NormMoves, movable_ids
from ironsketch.threats.search.moves import Moves
from ironsketch.threats.search.typo_moves import TypoMoves
from ironsketch.threats.search.word_moves import WordMoves
from ironsketch.threats.solver import Solver
from ironsketch.threats.text.typos import Typos
from ironsketch.threats.text.words import Words
from ironsketch.threats.threat import Threat, listed_for

_FEWEST_ROWS, _MOST_ROWS = 100, 500  # of an audit's sample
_SAMPLE_ENTRIES = 2**14
MOVES: dict[type[Threat], Callable[[Solver[Any, Any], Names], Moves]] = {
    **dict.fromkeys((Linf, L2, L1, L0), NormMoves),
    Columns: ColumnMoves,
    Words: WordMoves,
    Typos: TypoMoves,
}


def moves_of(solver: Solver, names: Names) -> Moves:
    """The legal moves of any solver's rows."""
    if (moves := listed_for(solver.threat, MOVES)) is None:
        raise UnsupportedError(f"There is no search for the moves of {type(solver.threat).__name__}.")
    return moves(solver, names)


class OpaqueSolver(Solver[OpaqueScore, Threat]):
    exact = False

    def __init__(self, score: OpaqueScore, threat: Threat, encoded: Encoded, codes: np.ndarray) -> None:
        super().__init__(score, threat, encoded, codes)
        self.no_proof = score.no_proof
        threat.free_columns(score.features)  # a threat that does not fit the rows is refused before any work
        self._movable, self._norm = 1, None
        if isinstance(threat, Norm):
            self._movable = len(movable_ids(threat, score.features))
            self._norm = NormSolver(weightless_score(score), threat, encoded, codes)

    def radii(self, chosen: np.ndarray) -> np.ndarray:
        raise UnsupportedError(self.score.no_proof)

    def worst_case(self, chosen: np.ndarray) -> Inputs:
        raise UnsupportedError(f"{self.score.no_proof} So its worst case is not known either. Try ScoreQuery.")

    def distances(self, attacked: Inputs) -> np.ndarray | None:
        return None if self._norm is None else self._norm.distances(attacked)

    @property
    def sample_rows(self) -> int:
        by_length = np.clip(
            _SAMPLE_ENTRIES * len(self.codes) // max(self.rows.values.size, 1), _FEWEST_ROWS, _MOST_ROWS
        )
        return max(min(int(by_length), MOST_CELLS // 4 // max(self._movable, 1)), 1)

    @cached_property
    def scores(self) -> np.ndarray:
        return self.score.of_inputs(self.inputs)
