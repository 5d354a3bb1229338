"""A scikit-learn classifier of numbers, with its affine steps folded in, as a model of our own."""

import warnings
from typing import Any

import numpy as np

from ironsketch.errors import UnsupportedError
from ironsketch.features.inputs import check_inputs
from ironsketch.interop.columns import flat_steps, reads_columns
from ironsketch.interop.score import foreign_score
from ironsketch.model.model import Model
from ironsketch.sgd.learner import Learner, fresh_state
from ironsketch.sgd.loop import SGDConfig
from ironsketch.sgd.losses import LOGISTIC
from ironsketch.sgd.scaling import Scaler
from ironsketch.sgd.vector import Vector


def folded_model(estimator: Any) -> Model:
    if not hasattr(estimator, "n_features_in_") or reads_columns(flat_steps(estimator)):
        raise UnsupportedError(
            f"This {type(estimator).__name__} cannot be exported. Of scikit-learn's models, export takes a fitted "
            "linear classifier of plain numbers, alone or after affine steps."
        )
    probes = np.random.default_rng(0).normal(size=(8, estimator.n_features_in_))
    with warnings.catch_warnings(action="ignore"):  # about the probes' missing column names
        score = foreign_score(estimator, probes, check_inputs(probes))
    state = fresh_state(score.labels.outputs)._replace(intercept=score.intercept)
    learner = Learner(Vector(score.coef), state, SGDConfig(LOGISTIC, 1.0, True, 0.0, True), Scaler())
    return Model("linear", score.features, score.labels, learner, {})
