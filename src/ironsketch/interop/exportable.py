"""A scikit-learn classifier of numbers, with its affine steps folded in, as a model of our own."""

from typing import Any

import numpy as np

from ironsketch.errors import UnsupportedError
from ironsketch.features.inputs import check_inputs
from ironsketch.interop.branches import affine_tail
from ironsketch.interop.decisions import decisions_of
from ironsketch.interop.score import foreign_model
from ironsketch.model.linear import LinearScore
from ironsketch.model.model import Model
from ironsketch.sgd.learner import Learner, fresh_state
from ironsketch.sgd.loop import SGDConfig
from ironsketch.sgd.losses import LOGISTIC
from ironsketch.sgd.scaling import Scaler
from ironsketch.sgd.vector import Vector
from ironsketch.threats.norms.threat import Linf


def folded_model(estimator: Any) -> Model:
    refusal = UnsupportedError(
        f"This {type(estimator).__name__} cannot be exported. Of scikit-learn's models, export takes a fitted "
        "linear classifier of plain numbers, alone or after affine steps."
    )
    try:
        decision, *others = decisions_of(estimator)
    except UnsupportedError as no_proof:
        raise refusal from no_proof
    if others or len(decision.parts) > 1 or affine_tail(*decision.parts[0])[0]:
        raise refusal
    probes = np.random.default_rng(0).normal(size=(8, affine_tail(*decision.parts[0])[1].weights.shape[1]))
    score = foreign_model(estimator, probes, check_inputs(probes), Linf(0)).score
    assert isinstance(score, LinearScore)
    state = fresh_state(score.labels.outputs)._replace(intercept=score.intercept)
    learner = Learner(Vector(score.coef), state, SGDConfig(LOGISTIC, 1.0, True, 0.0, True), Scaler())
    return Model("linear", score.features, score.labels, learner, {})
