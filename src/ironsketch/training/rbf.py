"""Fitting the two classifiers that share the RBF score."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any

from ironsketch.errors import InputError, UnsupportedError
from ironsketch.features.inputs import Inputs
from ironsketch.features.labelled import LabelledRows
from ironsketch.model.model import Model
from ironsketch.spectral.settings import GraphSettings
from ironsketch.threats.norms.threat import L2, Linf, ball_of
from ironsketch.threats.threat import Threat
from ironsketch.training.points import points
from ironsketch.training.settings import plain_settings

N_COMPONENTS, N_PROTOTYPES, PROTOTYPE_EPOCHS = 20, 500, 15
_PROTOTYPE_SCALARS = 32  # bytes


@dataclass(frozen=True, kw_only=True)
class SpectralSettings(GraphSettings):
    random_state: int
    n_components: int = N_COMPONENTS
    n_landmarks: int | None = None
    unlabelled: Inputs | None = None  # more rows for the graph


@dataclass(frozen=True, kw_only=True)
class PrototypeSettings:
    n_prototypes: int = N_PROTOTYPES
    threat: Threat | None = None
    epochs: int = PROTOTYPE_EPOCHS
    random_state: int


def fit_spectral_model(settings: SpectralSettings, data: LabelledRows) -> Model:
    from ironsketch.spectral.classifier import fit_spectral  # SciPy would slow the start of every kind's training

    (X, features), graph, seed = points(data.inputs), GraphSettings.of(settings), settings.random_state
    others = None if settings.unlabelled is None else points(settings.unlabelled, features)[0]
    sizes: dict[str, Any] = {"n_components": settings.n_components, "n_landmarks": settings.n_landmarks}
    rbf = fit_spectral(X, data.codes, len(data.labels), X_unlabelled=others, graph=graph, seed=seed, **sizes)
    saved = asdict(graph) | sizes | {"random_state": seed}
    return Model("spectral", features, data.labels, rbf, saved, training={"rows": len(X)})


def spectral_options(given: dict[str, Any]) -> dict[str, Any]:
    """A threat only picks the graph's default metric."""
    metric = {"Linf": "linf", "L1": "l1"}.get(type(given.get("threat")).__name__, "l2")
    return {"metric": metric} | {name: value for name, value in given.items() if name != "threat"}


def fit_prototype_model(settings: PrototypeSettings, data: LabelledRows) -> Model:
    from ironsketch.rbf.prototypes import fit_prototypes  # SciPy, as above

    (X, features), threat, saved = points(data.inputs), settings.threat, plain_settings(settings)
    if not isinstance(threat, L2 | Linf | None):
        raise UnsupportedError(
            f"Prototypes train against L2 or Linf, not {type(threat).__name__}; try a compact model."
        )
    ball = None if threat is None else ball_of(threat, features)
    count, seed, epochs = settings.n_prototypes, settings.random_state, settings.epochs
    rbf = fit_prototypes(X, data.codes, len(data.labels), n_prototypes=count, ball=ball, seed=seed, epochs=epochs)
    return Model("prototypes", features, data.labels, rbf, saved, training={"rows": len(X)})


def fit_prototypes_within(given: dict[str, Any], data: LabelledRows) -> Model:
    """As many prototypes as `given["budget"]` holds."""
    budget, threat = given["budget"], given["threat"]
    if not isinstance(threat, L2 | Linf) or threat.step:
        raise UnsupportedError("Prototypes have a proof for L2 and Linf only, with no grid.")
    X, features = points(data.inputs)
    each = X.shape[1] + 5  # a byte a column, a coefficient and a class
    count = min((budget - features.nbytes - _PROTOTYPE_SCALARS) // each, N_PROTOTYPES)
    while count >= len(data.labels):
        settings = PrototypeSettings(n_prototypes=count, threat=threat, random_state=given["random_state"])
        if (model := fit_prototype_model(settings, data)).nbytes <= budget:
            return model
        # Only a fit shows whether the columns need offsets, or more than a byte.
        count = count * budget // model.nbytes
    raise InputError("The budget does not hold one prototype of each class.")
