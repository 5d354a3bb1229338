"""Inputs with their encoding, which is made only if it is asked for."""

from __future__ import annotations

from ironsketch.features.featurizer import Featurizer
from ironsketch.features.inputs import Inputs
from ironsketch.readers.rows import Rows


class Encoded:
    """A scorecard's certificate reads a table by column, and encoding its rows would take longer than the proof."""

    def __init__(self, features: Featurizer, inputs: Inputs, rows: Rows | None = None) -> None:
        self._features, self.inputs, self._rows = features, inputs, rows

    @property
    def rows(self) -> Rows:
        if self._rows is None:
            self._rows = self._features.encode(self.inputs)
        return self._rows
