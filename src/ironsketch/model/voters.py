"""The score of a spectral classifier whose nearest training rows vote."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from ironsketch.model.names import Names
from ironsketch.model.votes import VoteScore, count_votes
from ironsketch.readers.rows import Rows
from ironsketch.spectral.voters import Voters

_BLOCK_VOTES = 2**22


@dataclass(frozen=True, eq=False)
class VoterScore(VoteScore):
    voters: Voters
    names: Names = field(default_factory=Names)

    @property
    def voter_count(self) -> int:
        return self.voters.count

    def votes(self, rows: Rows) -> np.ndarray:
        return np.concatenate([count_votes(self.voters.codes[part], len(self.labels)) for part in self.nearest(rows)])

    def nearest(self, rows: Rows) -> Iterator[np.ndarray]:
        """Each row's voters, for one block of rows after another."""
        directions = self.voters.directions(self.voters.extension.space.columns(rows, self.features))
        blocks = len(directions) * self.voter_count // _BLOCK_VOTES + 1
        return map(self.voters.nearest, np.array_split(directions, blocks))
