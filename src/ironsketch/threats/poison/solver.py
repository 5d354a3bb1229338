"""How much poison a vote withstands, where each poisoned row or label can change one vote."""

from __future__ import annotations

import numpy as np

from ironsketch.errors import UnsupportedError
from ironsketch.features.inputs import Inputs
from ironsketch.model.votes import VoteScore, votes_to_flip
from ironsketch.threats.poison.threat import Poison
from ironsketch.threats.solver import Solver


class PoisonSolver(Solver[VoteScore, Poison]):
    """It supposes that one row can turn a member's vote any way, so its radii are lower bounds."""

    @property
    def exact(self) -> bool:
        return False

    def radii(self, chosen: np.ndarray) -> np.ndarray:
        return votes_to_flip(self.scores[chosen], self.codes[chosen])[0]

    def worst_case(self, chosen: np.ndarray) -> Inputs:
        raise UnsupportedError("Poison changes the training data, and not the rows that are predicted.")
