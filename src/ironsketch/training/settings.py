"""What the settings of all kinds of model share, and those of an online learner, checked."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from ironsketch.errors import InputError
from ironsketch.features.featurizer import Featurizer
from ironsketch.features.labels import Labels
from ironsketch.model.calibration import Calibration
from ironsketch.sgd.loop import SGDConfig
from ironsketch.sgd.losses import LOSSES
from ironsketch.threats.catalogue import threat_from_dict, threat_to_dict
from ironsketch.threats.threat import Threat
from ironsketch.training.class_weights import ClassWeight, class_weights, plain_class_weight
from ironsketch.training.columns import column_names
from ironsketch.training.operating_point import check_rate
from ironsketch.validation import check_amount, check_choice, check_count

MOST_CELLS = 2**30
_AUTO_STEPS = 60_000
_MOST_AUTO_EPOCHS = 100
DEFAULT_SIZES = {"linear": 0, "wm": 2**18, "awm": 2048}
DEFAULT_ACTIVE = 1024


_PLAIN: dict[str, Callable[[Any], Any]] = {
    "class_weight": plain_class_weight,
    "threat": threat_to_dict,
    "text": column_names,
    "category": column_names,
}


def plain_settings(settings: Any) -> dict[str, Any]:
    """A record of settings as a model file holds it."""
    plain = {field.name: getattr(settings, field.name) for field in fields(settings)}
    return plain | {name: convert(plain[name]) for name, convert in _PLAIN.items() if name in plain}


@dataclass(frozen=True, kw_only=True)
class OnlineSettings:
    kind: str  # linear, wm or awm; or auto, until the first rows decide
    random_state: int
    size: int | None = None
    depth: int = 1
    mode: str = "projection"
    active: int | None = None
    budget: int | str | None = None
    threat: Threat | None = None
    loss: str = "logistic"
    learning_rate: float | str = "auto"
    l2: float = 1e-6
    fit_intercept: bool = True
    epochs: int | str = "auto"
    shuffle: bool = True
    class_weight: ClassWeight = None
    positive: Any = None
    max_false_alarms: float | None = None
    text: str | Sequence[str] = ()
    category: str | Sequence[str] = ()
    word_pairs: bool = False
    word_counts: bool = False
    char_ngrams: bool | str = "auto"

    def __post_init__(self) -> None:
        check_choice("loss", self.loss, LOSSES)
        check_choice("mode", self.mode, ("projection", "recovery"))
        check_count("depth", self.depth, 1, 1024)
        if self.active is not None:
            check_count("active", self.active, 1, MOST_CELLS // 4)
        if self.size is not None and self.budget is None:
            check_count("size", self.size, 0 if self.kind == "awm" else 1, MOST_CELLS)
            if self.size % self.depth:
                raise InputError(f"depth {self.depth} must divide size {self.size}.")
        if self.epochs != "auto":
            check_count('epochs, unless "auto",', self.epochs, 1)
        check_amount("l2", self.l2)
        if self.max_false_alarms is not None:
            check_rate(self.max_false_alarms)
        if self.learning_rate != "auto":
            check_amount('learning_rate, unless "auto",', self.learning_rate, zero=False)
            if float(self.learning_rate) * self.l2 >= 1:
                raise InputError("Training would diverge: learning_rate * l2 must be below 1.")

    @property
    def config(self) -> SGDConfig:
        automatic = self.learning_rate == "auto"
        # Under a threat, longer steps shake weak features out of the active set sooner.
        rate = (1.0 if self.threat is None else 2.0) if automatic else float(self.learning_rate)
        return SGDConfig(LOSSES[self.loss], rate, automatic, float(self.l2), bool(self.fit_intercept))

    def config_for(self, features: Featurizer, labels: Labels) -> SGDConfig:
        """Most n-grams of a row are common to all classes, so telling many classes apart takes longer steps."""
        config = self.config
        is_slow = features.characters and labels.outputs > 1 and config.automatic and self.learns_log_odds
        return config._replace(rate=3 * config.rate) if is_slow else config

    def epochs_for(self, rows: int) -> int:
        if isinstance(self.epochs, str):
            return min(-(-_AUTO_STEPS // rows), _MOST_AUTO_EPOCHS)
        return int(self.epochs)

    def holds_words(self, classes: int = 2) -> bool:
        """Whether words are likely to get weights of their own. "auto" tends to give them those beyond two classes."""
        return classes > 2 if self.kind == "auto" else self.kind != "wm"

    @property
    def effective_class_weight(self) -> ClassWeight:
        """Against an attacker, giving up on a rare class is the cheapest way to a low loss; so classes count alike."""
        return "balanced" if self.class_weight is None and self.threat is not None else self.class_weight

    def class_weights(self, labels: Labels, counts: np.ndarray) -> np.ndarray:
        """A weight for each class, given how many rows each has."""
        return class_weights(self.effective_class_weight, labels, counts)

    @property
    def learns_log_odds(self) -> bool:
        """Other losses do not, and under a threat the odds are those of attacked rows."""
        return self.loss == "logistic" and self.threat is None

    def calibration(self, by_class: np.ndarray) -> Calibration | None:
        """Weighting a class multiplies its odds by that weight, which this takes out again."""
        if not self.learns_log_odds or not by_class.all():
            return None
        if self.class_weight is None:
            return Calibration()
        offsets = -np.log(by_class)
        return Calibration(1.0, tuple((np.diff(offsets) if len(offsets) == 2 else offsets).tolist()))

    @staticmethod
    def from_dict(plain: dict[str, Any]) -> OnlineSettings:
        plain = plain | {"threat": threat_from_dict(plain["threat"])}
        return OnlineSettings(**plain)
