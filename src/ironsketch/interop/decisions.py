"""The decision that a fitted classifier deploys, as a linear score of what its steps put out."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from sklearn.exceptions import NotFittedError
from sklearn.preprocessing import Binarizer
from sklearn.utils.validation import check_is_fitted

from ironsketch.errors import InputError
from ironsketch.interop.affine import Affine, name_of, refuse, replaced_methods, why_unknown
from ironsketch.interop.running import Steps, flat_steps, run
from ironsketch.model.model import own_model

_LINEAR = {
    "LogisticRegression",
    "LogisticRegressionCV",
    "SGDClassifier",
    "LinearSVC",
    "RidgeClassifier",
    "RidgeClassifierCV",
    "Perceptron",
    "PassiveAggressiveClassifier",
    "LinearDiscriminantAnalysis",
}
_BAYES = ("MultinomialNB", "ComplementNB", "BernoulliNB")
_THRESHOLDS = ("FixedThresholdClassifier", "TunedThresholdClassifierCV")
_MOST_MAGNIFIED = 1e6  # how much larger a probability's rounding may be as a score
_MOST_DENSE_PROBE = 2**16


class Decision(NamedTuple):
    """The class is the one with the highest score. The parts' scores add up to it."""

    parts: list[tuple[Steps, Affine]]
    values: Callable[[Any], np.ndarray]  # the same score, from the estimator's own methods
    classifier: Any

    @property
    def fills_gaps(self) -> bool:
        """Whether the classifier takes NaN, as ours do if they were fitted on a frame."""
        members = [_core(one, 0).classifier for one in getattr(self.classifier, "estimators_", [self.classifier])]
        return any(ours and ours.features.types for ours in map(own_model, members))

    def takes(self, X: Any) -> bool:
        try:
            self.values(X)
        except InputError:
            return False
        return True


class _Core(NamedTuple):
    """An estimator taken apart."""

    steps: Steps
    wrappers: list[Any]  # from the outside in; copies that read what the steps put out
    classifier: Any
    calibrators: int = 1

    @property
    def outermost(self) -> Any:
        return [*self.wrappers, self.classifier][0]


def decisions_of(estimator: Any) -> list[Decision]:
    """One, or one for each member of a calibrated ensemble. The ensemble says what its members all say."""
    first = _core(estimator, 0)
    cores = [first, *(_core(estimator, member) for member in range(1, first.calibrators))]
    with warnings.catch_warnings(action="ignore"):  # about the probes' missing column names
        return list(map(_decision, cores))


def _core(estimator: Any, member: int) -> _Core:
    *steps, last = flat_steps(estimator) or [estimator]
    _check_fitted(last)
    name, own = name_of(last), copy.copy(last)
    if name in _THRESHOLDS:
        inner = _core(getattr(last, "estimator_", last.estimator), member)
        own.estimator = own.estimator_ = inner.outermost
    elif name == "CalibratedClassifierCV":
        count = len(last.calibrated_classifiers_)
        own.calibrated_classifiers_ = [copy.copy(last.calibrated_classifiers_[member % count])]
        inner = _core(own.calibrated_classifiers_[0].estimator, 0)
        if inner.calibrators > 1:
            refuse(last, "it calibrates an ensemble that is calibrated already")
        own.calibrated_classifiers_[0].estimator = inner.outermost
        inner = inner._replace(calibrators=count)
    elif name == "OneVsRestClassifier" and len(last.estimators_) == 1:
        inner = _core(last.estimators_[0], member)
        own.estimators_ = [inner.outermost]
    elif name == "BernoulliNB" and last.binarize is not None:
        own.binarize = None
        return _Core((*steps, Binarizer(threshold=last.binarize)), [], own)
    else:
        return _Core(tuple(steps), [], last)
    return inner._replace(steps=(*steps, *inner.steps), wrappers=[own, *inner.wrappers])


def _check_fitted(classifier: Any) -> None:
    is_ours = type(classifier).__module__.startswith("ironsketch.") and not replaced_methods(classifier)
    if not name_of(classifier) and not is_ours:
        refuse(classifier, why_unknown(classifier, "classifiers"))
    if not hasattr(classifier, "predict"):
        refuse(classifier, "it is not a classifier")
    try:
        check_is_fitted(classifier.estimator if _is_prefit(classifier) else classifier)
    except NotFittedError:
        raise InputError(f"This {type(classifier).__name__} is not fitted yet.") from None


def _is_prefit(classifier: Any) -> bool:
    return name_of(classifier) == "FixedThresholdClassifier" and not hasattr(classifier, "estimator_")


def _decision(core: _Core) -> Decision:
    steps, wrappers, classifier, _ = core
    is_one_vs_rest = name_of(classifier) == "OneVsRestClassifier"
    parts = _one_vs_rest(classifier) if is_one_vs_rest else [((), _linear(classifier))]
    sign, cut = 1.0, 0.0
    if wrappers and len(classifier.classes_) == 2:
        score, sign, cut = _at_the_cut(core, parts[0][1])
        parts = [((), score)]
    elif wrappers and not all(getattr(wrapper, "method", "") == "temperature" for wrapper in wrappers):
        refuse(wrappers[0], "with more than two classes, each has a calibrator of its own, which bends the boundary")
    elif wrappers and not hasattr(classifier, "decision_function"):
        refuse(wrappers[0], "with more than two classes, it needs a classifier with a decision_function")

    def values(X: Any) -> np.ndarray:
        features = run(steps, X)
        try:
            return sign * (_scores(classifier, features) - cut)
        except ValueError as error:
            raise InputError(f"The {type(classifier).__name__} fails on these rows: {error}") from None

    return Decision([((*steps, *own), score) for own, score in parts], values, classifier)


def _scores(classifier: Any, X: Any) -> np.ndarray:
    with warnings.catch_warnings(action="ignore"):
        if name_of(classifier) not in _BAYES:
            scores = np.asarray(classifier.decision_function(X), float)
            return scores.reshape(len(scores), -1)
        scores = classifier.predict_joint_log_proba(X)
    return np.diff(scores, axis=1) if scores.shape[1] == 2 else scores


def _linear(classifier: Any) -> Affine:
    name = name_of(classifier)
    if name in ("SVC", "NuSVC") and classifier.kernel != "linear":
        refuse(classifier, f"with kernel={classifier.kernel!r} its score is not linear")
    if name in ("SVC", "NuSVC") and len(classifier.classes_) > 2:
        refuse(classifier, "with more than two classes it counts votes; wrap it in OneVsRestClassifier")
    if not (name in (*_LINEAR, *_BAYES, "SVC", "NuSVC") or (not name and hasattr(classifier, "coef_"))):
        refuse(classifier, "it is not a linear classifier")
    score = _naive_bayes(classifier) if name in _BAYES else _coefficients(classifier)
    if len(score.bias) != (1 if len(classifier.classes_) == 2 else len(classifier.classes_)):
        refuse(classifier, "it does not have one score a class")
    if not (np.isfinite(score.weights).all() and np.isfinite(score.bias).all()):
        refuse(classifier, "its weights are not finite")
    return score


def _coefficients(classifier: Any) -> Affine:
    coef = classifier.coef_
    weights = np.atleast_2d(np.asarray(coef.toarray() if scipy.sparse.issparse(coef) else coef, float))
    bias = np.broadcast_to(np.asarray(classifier.intercept_, float).ravel(), len(weights)).copy()
    if not hasattr(classifier, "support_vectors_"):
        return Affine(weights, bias, np.abs(weights), np.abs(bias), 4, coef.dtype == np.float32)
    # libsvm adds up one product for each support vector, and those cancel.
    sizes = scipy.sparse.csr_array(abs(classifier.dual_coef_) @ abs(classifier.support_vectors_)).toarray()
    return Affine(weights, bias, sizes, np.abs(bias), 4 + classifier.support_vectors_.shape[0], False)


def _naive_bayes(classifier: Any) -> Affine:
    """Read off the log likelihoods of an empty row, and of each feature alone."""
    width = classifier.n_features_in_
    alone = classifier.predict_joint_log_proba(scipy.sparse.eye(width + 1, width, format="csr")).T
    weights, bias = alone[:, :-1] - alone[:, -1:], alone[:, -1]
    sizes = np.abs(weights) + 2.0**-10 * np.abs(bias)[:, None]  # the subtraction rounds, though only in float64
    if len(bias) > 2:
        return Affine(weights, bias, sizes, np.abs(bias), 4, False)
    return Affine(np.diff(weights, axis=0), np.diff(bias), sizes.sum(axis=0)[None], np.abs(bias).sum()[None], 4, False)


def _one_vs_rest(classifier: Any) -> list[tuple[Steps, Affine]]:
    if classifier.multilabel_:
        refuse(classifier, "it gives a row several labels")
    cores = [_core(estimator, 0) for estimator in classifier.estimators_]
    if any(core.wrappers or not hasattr(core.classifier, "decision_function") for core in cores):
        refuse(classifier, "it compares probabilities, which round to ties; give it a classifier with linear scores")
    scores = [_linear(core.classifier) for core in cores]
    if not any(core.steps for core in cores):
        return [((), Affine.stacked(scores))]
    alone = [[score if at == own else score.nothing() for at in range(len(cores))] for own, score in enumerate(scores)]
    return [(core.steps, Affine.stacked(rows)) for core, rows in zip(cores, alone, strict=True)]


def _at_the_cut(core: _Core, score: Affine) -> tuple[Affine, float, float]:
    """Thresholds and calibrators are monotone, so their own predictions show the score at which the class changes."""
    width, feature = score.weights.shape[1], int(np.abs(score.weights[0]).argmax())
    weight, outermost = score.weights[0, feature] or 1.0, core.outermost
    scores, sign = np.sinh(np.linspace(-22, 22, 33)), 0.0
    for _ in range(18):  # each round narrows the cut 32 times
        cells = (
            (scores - score.bias[0]) / weight,
            np.full(len(scores), feature, np.int32),
            np.arange(len(scores) + 1, dtype=np.int32),
        )
        probes = scipy.sparse.csr_matrix(cells, (len(scores), width))
        predicted = outermost.predict(probes.toarray() if width <= _MOST_DENSE_PROBE else probes)
        is_second = predicted == outermost.classes_[1]
        changes = np.flatnonzero(np.diff(is_second))
        if not sign and len(changes) != 1:
            refuse(outermost, "it predicts one class for every row")
        sign = sign or (1.0 if is_second[-1] else -1.0)
        scores = np.linspace(scores[changes[0]], scores[changes[0] + 1], len(scores)) if len(changes) else scores
    cut, magnified = float(scores[0]), _magnification(core, float(scores[0]))
    probe_size = score.weight_sizes[0, feature] * abs((cut - score.bias[0]) / weight)
    factor = magnified if name_of(core.classifier) in _BAYES else 1.0  # its probabilities round as its sums do
    moved = score._replace(
        weights=sign * score.weights,
        bias=sign * (score.bias - cut),
        weight_sizes=factor * score.weight_sizes,
        bias_sizes=factor * (score.bias_sizes + probe_size + abs(cut)) + magnified,
    )
    return moved, sign, cut


def _magnification(core: _Core, cut: float) -> float:
    """How far the score moves, near the cut, for a change in the probabilities that are compared."""
    odds, is_isotonic, spread = 4.0, False, 1.0
    if name_of(core.classifier) in _BAYES:
        odds = 2 + 2 * np.cosh(np.clip(cut, -50, 50))
    for wrapper in reversed(core.wrappers):
        if name_of(wrapper) == "CalibratedClassifierCV":
            is_isotonic = wrapper.method == "isotonic"
            spread = max(1 / abs(getattr(wrapper.calibrated_classifiers_[0].calibrators[0], "a_", 1.0)), 1.0)
        elif getattr(wrapper, "response_method", "") in ("auto", "predict_proba") and hasattr(wrapper, "predict_proba"):
            if getattr(core.classifier, "probability", False) is True:
                refuse(wrapper, 'the probabilities of an SVC are not monotone; use response_method="decision_function"')
            level = wrapper.best_threshold_ if hasattr(wrapper, "best_threshold_") else wrapper.threshold
            if level != "auto" and not is_isotonic:
                odds = max(odds, 1 / max(level * (1 - level), 1e-300))
    if odds > _MOST_MAGNIFIED:
        refuse(core.outermost, "it decides where probabilities are so near 0 or 1 that rounding picks the class")
    return float(odds * spread)
