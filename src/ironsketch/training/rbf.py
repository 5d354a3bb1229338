"""Fitting the two classifiers that share the RBF score."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

import numpy as np

from ironsketch.errors import UnsupportedError
from ironsketch.features.inputs import Inputs
from ironsketch.features.labels import Labels
from ironsketch.model.model import Model
from ironsketch.rbf.prototypes import fit_prototypes
from ironsketch.spectral.classifier import fit_spectral
from ironsketch.spectral.settings import GraphSettings
from ironsketch.threats.catalogue import threat_to_dict
from ironsketch.threats.norms.threat import L2, Linf, ball_of
from ironsketch.threats.threat import Threat
from ironsketch.training.points import points

N_COMPONENTS, N_PROTOTYPES, PROTOTYPE_EPOCHS = 20, 500, 15


def fit_spectral_model(
    inputs: Inputs,
    labels: Labels,
    codes: np.ndarray,
    *,
    graph: GraphSettings,
    n_components: int = N_COMPONENTS,
    n_landmarks: int | None = None,
    seed: int,
    unlabelled: Inputs | None = None,
) -> Model:
    X, features = points(inputs)
    others = None if unlabelled is None else points(unlabelled, features)[0]
    rbf = fit_spectral(
        X,
        codes,
        len(labels),
        X_unlabelled=others,
        graph=graph,
        n_components=n_components,
        n_landmarks=n_landmarks,
        seed=seed,
    )
    settings = asdict(graph) | {"n_components": n_components, "n_landmarks": n_landmarks, "random_state": seed}
    return Model("spectral", features, labels, rbf, settings, training={"rows": len(X)})


def fit_prototype_model(
    inputs: Inputs,
    labels: Labels,
    codes: np.ndarray,
    *,
    n_prototypes: int = N_PROTOTYPES,
    threat: Threat | None,
    epochs: int = PROTOTYPE_EPOCHS,
    seed: int,
) -> Model:
    X, features = points(inputs)
    settings: dict[str, Any] = {
        "n_prototypes": n_prototypes,
        "threat": threat_to_dict(threat),
        "epochs": epochs,
        "random_state": seed,
    }
    if not isinstance(threat, L2 | Linf | None):
        raise UnsupportedError(
            f"Prototypes train against L2 or Linf, not {type(threat).__name__}; try a compact model."
        )
    ball = None if threat is None else ball_of(threat, features)
    rbf = fit_prototypes(X, codes, len(labels), n_prototypes=n_prototypes, ball=ball, seed=seed, epochs=epochs)
    return Model("prototypes", features, labels, rbf, settings, training={"rows": len(X)})
