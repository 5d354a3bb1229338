"""The class that a model is meant to detect, toward which points and explanations are signed."""

from typing import Any

from ironsketch.features.labels import Labels
from ironsketch.model.model import Model


def positive_class(model: Model, label: Any = None) -> int | None:
    """The class of `label`; else the one that training was given as positive, or as the only attacker of two."""
    if label is None:
        label = model.settings.get("positive")
    attackers = (model.settings.get("threat") or {}).get("attackers") or []
    if label is None and len(attackers) == 1 and len(model.labels) == 2:
        label = attackers[0]
    return None if label is None else int(model.labels.codes_of([label])[0])


def sign_toward(labels: Labels, positive: int | None) -> int:
    """The factor that turns a score toward this class. Two classes share one score, which is the second's."""
    return -1 if len(labels) == 2 and positive == 0 else 1


def favoured(labels: Labels, positive: int | None) -> str | None:
    """The label that such a turned score stands for. None if each class has its own."""
    return labels.spellings[positive != 0] if len(labels) == 2 else None
