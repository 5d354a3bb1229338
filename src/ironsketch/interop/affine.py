"""Pulling a linear classifier's weights back through affine steps, towards the input."""

from __future__ import annotations

from typing import Any, NamedTuple, NoReturn

import numpy as np
from sklearn.feature_selection import SelectorMixin

from ironsketch.errors import UnsupportedError


class Affine(NamedTuple):
    """Weights by output and feature, and a bias. The sizes add up every term's magnitude, and so bound rounding."""

    weights: np.ndarray
    bias: np.ndarray
    weight_sizes: np.ndarray
    bias_sizes: np.ndarray
    terms: int  # in the longest chain of sums after the input's own
    is_single: bool  # something on the way may be computed in float32

    @classmethod
    def stacked(cls, scores: list[Affine]) -> Affine:
        """The outputs of several scores of the same features."""
        weights, bias, weight_sizes, bias_sizes = (np.concatenate([score[at] for score in scores]) for at in range(4))
        terms, is_single = max(score.terms for score in scores), any(score.is_single for score in scores)
        return cls(weights, bias, weight_sizes, bias_sizes, terms, is_single)

    def nothing(self) -> Affine:
        return self.part(slice(None)).scaled(0)

    def plus_weights(self, other: Affine) -> Affine:
        return self._replace(weights=self.weights + other.weights, weight_sizes=self.weight_sizes + other.weight_sizes)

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
        return Affine(self.weights[:, columns], nothing, self.weight_sizes[:, columns], nothing, *self[4:])

    def spread(self, kept: np.ndarray) -> Affine:
        """The same score of more features, where it was given for those that are `kept`."""
        weights, sizes = np.zeros((2, len(self.bias), len(kept)))
        weights[:, kept], sizes[:, kept] = self.weights, self.weight_sizes
        return self._replace(weights=weights, weight_sizes=sizes)


def name_of(step: Any) -> str:
    """The class name of one of scikit-learn's own estimators.

    A subclass could behave in any way, so it has none. Nor has an estimator with a replaced method.
    """
    return type(step).__name__ if type(step).__module__.startswith("sklearn.") and not replaced_methods(step) else ""


def replaced_methods(step: Any) -> list[str]:
    """Those that were set on the object itself, as by `model.predict = ...`."""
    return [name for name in getattr(step, "__dict__", ()) if callable(getattr(type(step), name, None))]


def why_unknown(step: Any, role: str) -> str:
    replaced = replaced_methods(step)
    cause = f"its {replaced[0]} has been replaced" if replaced else f"it is not one of scikit-learn's own {role}"
    return f"{cause}, so it could behave in any way"


def refusal(step: Any, reason: str) -> str:
    return f"{type(step).__name__} has no proof: {reason}."


def refuse(step: Any, reason: str) -> NoReturn:
    raise UnsupportedError(refusal(step, reason))


def is_selector(step: Any) -> bool:
    return bool(name_of(step)) and isinstance(step, SelectorMixin)


def pull_back(score: Affine, step: Any) -> Affine | None:
    """The score as a function of the step's input, or None if the step is not affine."""
    if is_selector(step):
        return score.spread(step.get_support())
    if getattr(step, "clip", False):
        return None
    fitted = (getattr(step, name, None) for name in ("scale_", "center_", "components_"))
    score = score._replace(is_single=score.is_single or any(getattr(part, "dtype", 0) == "f4" for part in fitted))
    match name_of(step):
        case "StandardScaler":
            score = score.scaled(_inverse(step.scale_) if step.with_std else 1)
            return score.shifted(step.mean_ if step.with_mean else None)
        case "RobustScaler":
            return score.scaled(_inverse(step.scale_) if step.with_scaling else 1).shifted(step.center_)
        case "MinMaxScaler":
            return score.shifted(-step.min_).scaled(step.scale_)
        case "MaxAbsScaler":
            return score.scaled(_inverse(step.scale_))
        case "PCA" | "IncrementalPCA":
            if step.whiten:
                spreads = np.sqrt(step.explained_variance_)
                score = score.scaled(_inverse(np.maximum(spreads, np.finfo(spreads.dtype).eps)))
            return score.projected(step.components_).shifted(step.mean_)
        case "TruncatedSVD" | "GaussianRandomProjection" | "SparseRandomProjection":
            return score.projected(step.components_)
        case "FunctionTransformer" if step.func is None:
            return score
        case "FunctionTransformer" if step.func is np.float32:
            return score._replace(is_single=True)
    return None


def _inverse(scales: Any) -> np.ndarray:
    return 1 / np.asarray(scales, float)
