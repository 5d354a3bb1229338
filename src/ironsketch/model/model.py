"""A trained model."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Protocol

import numpy as np

from ironsketch.errors import InputError
from ironsketch.features.featurizer import Featurizer
from ironsketch.features.labels import Labels
from ironsketch.model.additive import AdditiveScore
from ironsketch.model.calibration import Calibration
from ironsketch.model.linear import LinearScore
from ironsketch.model.members import EnsembleScore, Members
from ironsketch.model.names import Names
from ironsketch.model.points import Points
from ironsketch.model.rbf import RBFScore
from ironsketch.model.score import Score
from ironsketch.model.voters import VoterScore
from ironsketch.model.weights import Quantised
from ironsketch.rbf.model import RBFModel
from ironsketch.readers.batch import Layout
from ironsketch.sgd.learner import Learner, all_finite
from ironsketch.sizes import format_bytes
from ironsketch.spectral.voters import Voters

# Each kind of predictor, and the score that is made of it from (features, labels, predictor, names).
SCORES: dict[type, Callable[..., Score]] = {
    Learner: LinearScore,
    Quantised: LinearScore,
    Points: AdditiveScore.of_points,
    RBFModel: RBFScore,
    Members: EnsembleScore,
    Voters: VoterScore,
}


class Predictor(Protocol):
    """The numbers that training leaves. A new kind is listed in `SCORES` and in `records.py`."""

    learns_on: ClassVar[bool]  # it can be trained further

    @property
    def nbytes(self) -> int: ...

    def is_consistent(self, outputs: int, width: int | None) -> bool:
        """Whether its arrays fit each other, the classes and the featurizer's width."""

    def facts(self, settings: dict[str, Any]) -> dict[str, Any]:
        """What `inspect` says of it, besides its size."""


@dataclass(frozen=True, eq=False)
class Model:
    """Plain data. Training that goes on makes a new Model, so that `score` never goes stale."""

    kind: str  # its name in `kinds/table.py`
    features: Featurizer
    labels: Labels
    predictor: Predictor
    settings: dict[str, Any]  # the estimator's, as JSON values, with the seed that was used
    names: Names = field(default_factory=Names)
    layout: Layout | None = None  # of the table file that it was trained on
    training: dict[str, Any] = field(default_factory=dict)  # figures from training, such as the progressive error
    calibration: Calibration | None = field(default_factory=Calibration)  # None: the scores give no probabilities

    @property
    def nbytes(self) -> int:
        return self.predictor.nbytes + self.features.nbytes

    @property
    def description(self) -> str:
        return f"{self.kind} model of {format_bytes(self.nbytes)}"

    @property
    def other_members(self) -> tuple[Model, ...]:
        """Of an ensemble, whose first member gives the `score`. A row is safe while all of them have it right."""
        return ()

    @property
    def is_bounded_only(self) -> bool:
        """Whether its certificates are lower bounds, whatever the solver."""
        return False

    @property
    def file_layout(self) -> Layout | None:
        """How to read table files for this model, also if it was trained in memory."""
        return self.features.file_layout(self.layout)

    def check_consistent(self) -> None:
        """Kernels check no bounds, so the parts of a model must fit together before it is saved or used."""
        if not all_finite(self.predictor):
            raise InputError("the model holds numbers that are not finite")
        outputs, usage, calibration = self.labels.outputs, self.names.usage, self.calibration or Calibration()
        if not (
            len(usage.ids) == len(usage.means) == len(usage.spreads)
            and len(calibration.offsets) in (0, outputs)
            and np.isfinite([calibration.slope, *calibration.offsets]).all()
            and self.predictor.is_consistent(outputs, self.features.width)
        ):
            raise InputError("the model's parts do not fit together")

    @cached_property
    def score(self) -> Score:
        return SCORES[type(self.predictor)](self.features, self.labels, self.predictor, self.names)

    @property
    def has_probabilities(self) -> bool:
        return self.calibration is not None and self.score.is_log_odds

    def probabilities(self, scores: np.ndarray) -> np.ndarray | None:
        """By row and class, given scores by row and output. None if the model has no calibrated probabilities."""
        return self.calibration.probabilities(scores) if self.calibration and self.has_probabilities else None


def own_model(estimator: Any) -> Model | None:
    """The model in one of our classifiers; None for anyone else's, or one that predicts by someone else's code."""
    methods = (getattr(estimator, name) for name in ("predict", "decision_function") if hasattr(estimator, name))
    if not all(str(getattr(method, "__module__", "")).startswith("ironsketch.") for method in methods):
        return None
    model = getattr(estimator, "model_", estimator)
    if isinstance(model, Model):
        return model
    if type(estimator).__module__.startswith("ironsketch.estimators"):
        raise InputError(f"This {type(estimator).__name__} is not a fitted classifier.")
    return None
