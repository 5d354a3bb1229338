"""The classifiers that score by distance to centres."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.utils import Tags

from ironsketch.estimators.base import Classifier, check_training
from ironsketch.features.inputs import check_inputs
from ironsketch.threats.threat import Threat
from ironsketch.training.rbf import N_PROTOTYPES, PROTOTYPE_EPOCHS


class _RBFClassifier(Classifier):
    def predict(self, X: Any) -> np.ndarray:
        """The label of each row."""
        return self._model.labels.values[self._model.score.predict(self._inputs(X))]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


@dataclass(kw_only=True, eq=False, repr=False)
class SpectralClassifier(_RBFClassifier):
    """A linear head on spectral features, which also learns from unlabelled rows.

    Args:
        n_components: how many eigenvectors. None for 20, or 50 if the columns are scaled.
        n_landmarks: keep this many means of the rows, in place of all rows.
        n_voters: predict by a vote of this many labelled rows, the nearest in spectral features, in place of the
            head. Such a model can be certified against `Poison(labels=n)`, for n up to half of them.
        graph: "knn", "gaussian", "threshold", or "mutual": as "knn", but an edge counts little unless each of its rows
            is a neighbour of the other.
        laplacian: "normalized" or "unnormalized".
        n_neighbors: for "knn" and "mutual"; a row counts as its own first neighbour.
        threshold: for "threshold", the largest distance that is joined. None picks one from the data.
        gamma: for "gaussian", whose weights are `exp(-gamma * distance^2)`.
        extension_gamma: the same for the weights that extend the features to new rows.
        metric: "l2", "linf" or "l1"; choose the one to be robust in.
        scale_columns: give each number a spread of 1 before distances are taken. "auto" does so if their ranges are
            unlike, or there are categories, unless a threshold or a gamma is given.
        random_state: the seed. None draws a fresh one, kept in `seed_`.

    Fitted attributes: `classes_`, `n_features_in_`, `feature_names_in_`, `nbytes_`, `seed_`.

    Examples:
        >>> model = SpectralClassifier(n_components=2).fit([[x] for x in range(30)], ["ham"] * 15 + ["spam"] * 15)
        >>> model.predict([[25]]).tolist()
        ['spam']
    """

    kind = "spectral"

    n_components: int | None = None
    n_landmarks: int | None = None
    n_voters: int | None = None
    graph: str = "knn"
    laplacian: str = "normalized"
    n_neighbors: int = 10
    threshold: float | None = None
    gamma: float | str = "auto"
    extension_gamma: float | str = "auto"
    metric: str = "l2"
    scale_columns: bool | str = "auto"
    random_state: int | None = None

    def fit(self, X: Any, y: Any, X_unlabelled: Any = None) -> Self:
        """Build the graph on `X` and `X_unlabelled`, and fit the head on the labelled rows."""
        unlabelled = None if X_unlabelled is None else check_inputs(X_unlabelled, gaps=True)
        return self._fit(check_training(X, y, gaps=True), unlabelled=unlabelled)


@dataclass(kw_only=True, eq=False, repr=False)
class PrototypeClassifier(_RBFClassifier):
    """Prototypes of each class, trained so that as many rows as possible are certified.

    A batch is an eighth of the rows, from 64 to 512, and there are at least 200 steps. Centres take a byte a cell
    unless that is too coarse for `gamma`; the stored model is the one certified.

    Args:
        n_prototypes: how many, over all classes. Each takes a byte a column.
        threat: an `L2` or `Linf` threat to withstand. None trains for clean accuracy.
        epochs: passes over the rows; small data sets get more.
        scale_columns: give each number a spread of 1 before distances are taken. "auto" does so if their ranges are
            unlike, or there are categories. The threat stays in the units of the input.
        random_state: the seed. None draws a fresh one, kept in `seed_`.

    Fitted attributes: `classes_`, `n_features_in_`, `feature_names_in_`, `nbytes_`, `seed_`.

    Examples:
        >>> PrototypeClassifier(n_prototypes=2).fit([[0.0], [1.0]] * 20, ["ham", "spam"] * 20).predict([[0.9]]).tolist()
        ['spam']
    """

    kind = "prototypes"

    n_prototypes: int = N_PROTOTYPES
    threat: Threat | None = None
    epochs: int = PROTOTYPE_EPOCHS
    scale_columns: bool | str = "auto"
    random_state: int | None = None

    def fit(self, X: Any, y: Any) -> Self:
        """Train from scratch."""
        return self._fit(check_training(X, y, gaps=True))
