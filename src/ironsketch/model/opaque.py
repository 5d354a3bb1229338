"""A model of which audits use only the answers, since nothing can be proved about it."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from ironsketch.features.featurizer import Tabular
from ironsketch.features.inputs import Inputs, Matrix
from ironsketch.model.model import Model
from ironsketch.model.score import Score
from ironsketch.readers.rows import Rows


class Answers(Protocol):
    def of_inputs(self, inputs: Inputs) -> np.ndarray: ...

    def predict(self, inputs: Inputs) -> np.ndarray: ...


@dataclass(frozen=True, eq=False)
class OpaqueScore(Score):
    """Its features are how the attacker reads the rows. How the model reads them is not known."""

    answers: Answers
    no_proof: str  # the reason, as a sentence
    is_log_odds = False

    def values(self, rows: Rows) -> np.ndarray:
        return self.of_inputs(Matrix(rows, self.features.width))

    def of_inputs(self, inputs: Inputs) -> np.ndarray:
        return self.answers.of_inputs(inputs)

    def predict(self, inputs: Inputs, values: np.ndarray | None = None) -> np.ndarray:
        return self.answers.predict(inputs)


@dataclass(frozen=True, eq=False, kw_only=True)
class OpaqueModel(Model):
    answers: Answers
    no_proof: str
    title: str
    nbytes = 0

    @property
    def description(self) -> str:
        return self.title

    @cached_property
    def score(self) -> Score:
        return OpaqueScore(self.features, self.labels, self.answers, self.no_proof)

    @classmethod
    def hiding(cls, model: Model, no_proof: str) -> OpaqueModel:
        """One of our own models, under a threat for which it has no solver."""
        features = model.features
        if isinstance(features, Tabular):  # the attacker thinks in words, however the model reads them
            features = replace(features, characters=())
        parts = {field.name: getattr(model, field.name) for field in fields(Model) if field.name != "features"}
        return cls(**parts, features=features, answers=model.score, no_proof=no_proof, title=model.description)
