"""Pulling a linear classifier's weights back through affine steps, towards the input."""

from __future__ import annotations

from typing import Any, NamedTuple, NoReturn

import numpy as np
import scipy.sparse

from ironsketch.errors import UnsupportedError

_CLASSIFIERS = {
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


class Affine(NamedTuple):
    """Weights by output and feature, and a bias. The sizes add up every term's magnitude, and so bound rounding."""

    weights: np.ndarray
    bias: np.ndarray
    weight_sizes: np.ndarray
    bias_sizes: np.ndarray
    terms: int  # in the longest chain of sums after the input's own

    def shifted(self, centre: Any) -> Affine:
        """The same score of x, where it was given for `x - centre`."""
        centre = np.broadcast_to(np.asarray(0 if centre is None else centre, float).ravel(), self.weights.shape[1])
        return self._replace(
            bias=self.bias - self.weights @ centre, bias_sizes=self.bias_sizes + self.weight_sizes @ np.abs(centre)
        )

    def scaled(self, factors: Any) -> Affine:
        factors = np.asarray(factors, float)
        return self._replace(
            weights=self.weights * factors, weight_sizes=self.weight_sizes * np.abs(factors), terms=self.terms + 4
        )

    def projected(self, components: Any) -> Affine:
        components = components.astype(np.float64)
        weights, sizes = self.weights @ components, self.weight_sizes @ abs(components)
        return self._replace(
            weights=np.asarray(weights), weight_sizes=np.asarray(sizes), terms=self.terms + components.shape[0]
        )

    def part(self, columns: slice) -> Affine:
        """Some of the features, with no bias."""
        nothing = np.zeros_like(self.bias)
        return Affine(self.weights[:, columns], nothing, self.weight_sizes[:, columns], nothing, self.terms)


def name_of(step: Any) -> str:
    """The class name of one of scikit-learn's own estimators. A subclass could behave in any way, so it has none."""
    return type(step).__name__ if type(step).__module__.startswith("sklearn.") else ""


def refuse(step: Any, reason: str = "it is not a linear classifier or an affine step") -> NoReturn:
    raise UnsupportedError(
        f"{type(step).__name__} is refused: {reason}. Audits cover linear classifiers, alone or after affine "
        "scalers, PCA, random projections, one-hot encoding, or a vectorizer of words."
    )


def of_classifier(classifier: Any) -> Affine:
    name = name_of(classifier)
    is_linear_svm = name in ("SVC", "NuSVC") and classifier.kernel == "linear" and len(classifier.classes_) == 2
    is_ours = type(classifier).__module__.startswith("ironsketch.") and hasattr(classifier, "coef_")
    if not (name in _CLASSIFIERS or is_linear_svm or is_ours):
        refuse(classifier)
    coef = classifier.coef_.toarray() if scipy.sparse.issparse(classifier.coef_) else classifier.coef_
    weights = np.atleast_2d(np.asarray(coef, float))
    bias = np.broadcast_to(np.asarray(classifier.intercept_, float).ravel(), len(weights)).copy()
    if len(weights) != (1 if len(classifier.classes_) == 2 else len(classifier.classes_)):
        refuse(classifier, "it does not have one score a class")
    if not (np.isfinite(weights).all() and np.isfinite(bias).all()):
        refuse(classifier, "its weights are not finite")
    return Affine(weights, bias, np.abs(weights), np.abs(bias), 4)


def pull_back(score: Affine, step: Any) -> Affine:
    """The score as a function of the step's input."""
    name = name_of(step)
    if getattr(step, "clip", False):
        refuse(step, "clip=True makes it nonlinear")
    match name:
        case "StandardScaler":
            return score.scaled(1 / step.scale_ if step.with_std else 1).shifted(step.mean_ if step.with_mean else None)
        case "RobustScaler":
            return score.scaled(1 / step.scale_ if step.with_scaling else 1).shifted(step.center_)
        case "MinMaxScaler":
            return score.shifted(-step.min_).scaled(step.scale_)
        case "MaxAbsScaler":
            return score.scaled(1 / step.scale_)
        case "PCA" | "IncrementalPCA":
            if step.whiten:
                spreads = np.sqrt(step.explained_variance_)
                score = score.scaled(1 / np.maximum(spreads, np.finfo(spreads.dtype).eps))
            return score.projected(step.components_).shifted(step.mean_)
        case "TruncatedSVD" | "GaussianRandomProjection" | "SparseRandomProjection":
            return score.projected(step.components_)
        case "FunctionTransformer" if step.func is None:
            return score
        case "TfidfTransformer" | "Normalizer":
            refuse(step, "it normalises each row, which is covered only straight after a vectorizer of words")
    refuse(step)
