"""How much poison a vote withstands, where each poisoned row or label can change one vote."""

from __future__ import annotations

import itertools
from typing import Any, NamedTuple

import numpy as np

from ironsketch.errors import UnsupportedError
from ironsketch.features.inputs import Inputs
from ironsketch.model.voters import VoterScore
from ironsketch.model.votes import VoteScore, votes_to_flip
from ironsketch.threats.poison.threat import NEEDS_A_VOTE, Poison
from ironsketch.threats.solver import Solver


class Relabelling(NamedTuple):
    rows: np.ndarray  # positions among the training rows
    label: Any  # what each is changed to


class PoisonSolver(Solver[VoteScore, Poison]):
    """It supposes that one row can turn a member's vote any way, so its radii are lower bounds."""

    @property
    def exact(self) -> bool:
        return False

    def radii(self, chosen: np.ndarray) -> np.ndarray:
        return votes_to_flip(self.scores[chosen], self.codes[chosen])[0]

    def worst_case(self, chosen: np.ndarray) -> Inputs:
        raise UnsupportedError("Poison changes the training data, and not the rows that are predicted.")

    def relabellings(self, chosen: np.ndarray) -> tuple[list[Relabelling | None], np.ndarray]:
        """For each row, the changes that flip it if it is chosen and some do; and the class that it then gets."""
        raise UnsupportedError("Poisoning an ensemble has a proof, but no attack. Use certify or audit.")


class VoterSolver(PoisonSolver):
    """A changed label is exactly one changed vote."""

    score: VoterScore

    def __init__(self, *problem: Any) -> None:
        super().__init__(*problem)
        if self.threat.labels is None:
            raise UnsupportedError(f"An added or removed row changes the whole graph. {NEEDS_A_VOTE}")

    @property
    def exact(self) -> bool:
        return True

    def relabellings(self, chosen: np.ndarray) -> tuple[list[Relabelling | None], np.ndarray]:
        labels, found, predicted = self.score.labels, list[Relabelling | None](), []
        for row, voters in enumerate(itertools.chain.from_iterable(self.score.nearest(self.rows))):
            choices, code, change = self.score.voters.codes[voters], self.codes[row], None
            votes = np.bincount(choices, minlength=len(labels))
            if chosen[row] and votes.argmax() == code:
                (needed,), (rival,) = votes_to_flip(votes[None].astype(float), self.codes[row : row + 1])
                if needed <= self.threat.budget:
                    turned = np.flatnonzero(choices == code)[: int(needed)]
                    choices[turned], change = rival, Relabelling(voters[turned], labels.values.tolist()[rival])
            found.append(change)
            predicted.append(np.bincount(choices).argmax())
        return found, np.array(predicted)
