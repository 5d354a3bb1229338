"""Fitting the two classifiers that share the RBF score."""

from __future__ import annotations

import warnings
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from ironsketch.errors import DataWarning, InputError, UnsupportedError
from ironsketch.features.inputs import Inputs
from ironsketch.features.labelled import LabelledRows
from ironsketch.model.model import Model
from ironsketch.model.names import Names
from ironsketch.model.privacy import as_saved
from ironsketch.rbf.model import RBFModel
from ironsketch.spectral.settings import GraphSettings
from ironsketch.spectral.voters import Voters
from ironsketch.threats.norms.threat import L2, Linf, ball_of
from ironsketch.threats.threat import Threat
from ironsketch.training.points import Placed, place
from ironsketch.training.settings import plain_settings
from ironsketch.validation import check_count

N_PROTOTYPES, PROTOTYPE_EPOCHS = 500, 15
_COMPONENTS, _TABLE_COMPONENTS = 20, 50
_PROTOTYPE_SCALARS = 32  # bytes


@dataclass(frozen=True, kw_only=True)
class SpectralSettings(GraphSettings):
    random_state: int
    n_components: int | None = None
    n_landmarks: int | None = None
    n_voters: int | None = None
    scale_columns: bool | str = "auto"
    unlabelled: Inputs | None = None  # more rows for the graph


@dataclass(frozen=True, kw_only=True)
class PrototypeSettings:
    n_prototypes: int = N_PROTOTYPES
    threat: Threat | None = None
    epochs: int = PROTOTYPE_EPOCHS
    scale_columns: bool | str = "auto"
    random_state: int


def fit_spectral_model(settings: SpectralSettings, data: LabelledRows) -> Model:
    from ironsketch.spectral.classifier import fit_extension, fit_spectral  # SciPy would slow every kind's start

    graph, seed, count = GraphSettings.of(settings), settings.random_state, len(data.codes)
    placed = place(data.inputs, graph.scaling(settings.scale_columns), settings.unlabelled)
    rows, is_table = placed.space.scaled(placed.X), placed.space.is_scaled
    usual = _TABLE_COMPONENTS if is_table else _COMPONENTS
    sizes: dict[str, Any] = {
        "n_components": usual if settings.n_components is None else settings.n_components,
        "n_landmarks": settings.n_landmarks,
    }
    saved = asdict(graph) | sizes | {"scale_columns": settings.scale_columns, "random_state": seed}
    if (voters := settings.n_voters) is not None:
        _check_voters(settings, data)
        extension = fit_extension(rows, graph, sizes["n_components"], seed, is_table=is_table)
        codes = data.codes.astype(np.min_scalar_type(len(data.labels)))
        predictor = Voters(replace(extension, space=placed.space), codes, int(voters))
        return _model("spectral", placed, data, predictor, saved | {"n_voters": voters})
    X, others = rows[:count], rows[count:] if len(rows) > count else None
    rbf = fit_spectral(
        X, data.codes, len(data.labels), X_unlabelled=others, graph=graph, seed=seed, is_table=is_table, **sizes
    )
    return _model("spectral", placed, data, replace(rbf, space=placed.space), saved)


def _check_voters(settings: SpectralSettings, data: LabelledRows) -> None:
    voters, counts = settings.n_voters or 0, np.bincount(data.codes)
    check_count("n_voters", settings.n_voters, 1, len(data.codes))
    if settings.n_landmarks is not None:
        raise InputError("n_voters needs every labelled row, so it does not go with n_landmarks.")
    if counts.min() < voters / 2:
        rare = f"Only {counts.min():,} rows have the label {data.labels.spellings[counts.argmin()]!r}"
        warnings.warn(f"{rare}, which is too few for a majority of {voters:,} voters.", DataWarning, stacklevel=2)


def _model(kind: str, placed: Placed, data: LabelledRows, rbf: RBFModel | Voters, saved: dict[str, Any]) -> Model:
    names = Names().with_rows(placed.features, data.inputs)
    return as_saved(Model(kind, placed.features, data.labels, rbf, saved, names, training={"rows": len(data.codes)}))


def spectral_options(given: dict[str, Any]) -> dict[str, Any]:
    """A threat only picks the graph's default metric."""
    metric = {"Linf": "linf", "L1": "l1"}.get(type(given.get("threat")).__name__, "l2")
    return {"metric": metric} | {name: value for name, value in given.items() if name != "threat"}


def fit_prototype_model(settings: PrototypeSettings, data: LabelledRows) -> Model:
    return _prototype_model(settings, place(data.inputs, settings.scale_columns), data)


def _prototype_model(settings: PrototypeSettings, placed: Placed, data: LabelledRows) -> Model:
    from ironsketch.rbf.prototypes import fit_prototypes  # SciPy, as above

    (X, features, space), threat = placed, settings.threat
    if not isinstance(threat, L2 | Linf | None):
        raise UnsupportedError(
            f"Prototypes train against L2 or Linf, not {type(threat).__name__}; try a compact model."
        )
    ball = None if threat is None else ball_of(threat, features, space.ids(features))
    count, seed, epochs = settings.n_prototypes, settings.random_state, settings.epochs
    rbf = fit_prototypes(
        X, data.codes, len(data.labels), n_prototypes=count, ball=ball, seed=seed, epochs=epochs, space=space
    )
    return _model("prototypes", placed, data, rbf, plain_settings(settings))


def fit_prototypes_within(given: dict[str, Any], data: LabelledRows) -> Model:
    """As many prototypes as `given["budget"]` holds."""
    budget, threat = given["budget"], given["threat"]
    if not isinstance(threat, L2 | Linf) or threat.step:
        raise UnsupportedError("Prototypes have a proof for L2 and Linf only, with no grid.")
    X, features, space = placed = place(data.inputs)
    each = X.shape[1] + 5  # a byte a column, a coefficient and a class
    count = min((budget - features.nbytes - space.nbytes - _PROTOTYPE_SCALARS) // each, N_PROTOTYPES)
    while count >= len(data.labels):
        settings = PrototypeSettings(n_prototypes=count, threat=threat, random_state=given["random_state"])
        if (model := _prototype_model(settings, placed, data)).nbytes <= budget:
            return model
        # Only a fit shows whether the columns need offsets, or more than a byte.
        count = count * budget // model.nbytes
    raise InputError("The budget does not hold one prototype of each class.")
