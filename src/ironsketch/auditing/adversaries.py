"""Adversaries: what the attacker knows. Each yields a direction, and the threat makes the move."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ironsketch.auditing.problem import AuditProblem
from ironsketch.errors import UnsupportedError
from ironsketch.features.index import select_features
from ironsketch.features.inputs import Inputs, check_inputs, input_count
from ironsketch.features.labelled import check_label_count
from ironsketch.features.matrices import row_lengths
from ironsketch.model.linear import MOST_LISTED_WEIGHTS, LinearScore
from ironsketch.model.names import Names
from ironsketch.model.weights import Listed
from ironsketch.readers.rows import DenseRows, Rows
from ironsketch.sgd.learner import Learner
from ironsketch.sgd.loop import Examples
from ironsketch.threads import ordered_map
from ironsketch.threats.solver import Plan
from ironsketch.training.naming import names_from
from ironsketch.training.online import learner_of, run_epochs
from ironsketch.training.settings import OnlineSettings
from ironsketch.training.start import start_model
from ironsketch.validation import check_count


class Strategy(NamedTuple):
    """What an adversary has worked out. It serves the same rows at any budget."""

    move: Callable[[AuditProblem], Inputs]
    queries: int = 0
    plans: tuple[Plan, ...] = ()


def following(plans: list[Plan], queries: int = 0) -> Strategy:
    return Strategy(lambda problem: problem.linear_solver.attacked(plans), queries, tuple(plans))


class Adversary(ABC):
    """What an attacker knows, and how it attacks: the base of the adversaries that `attack` takes.

    Attributes:
        name: what reports call it.
        knows: what it knows, in words.

    Examples:
        >>> WhiteBox().knows
        'the whole model'
    """

    name: ClassVar[str]
    knows: ClassVar[str]

    @abstractmethod
    def strategy(self, problem: AuditProblem) -> Strategy:
        """Raises UnsupportedError where this adversary has nothing to work with."""


@dataclass(frozen=True)
class WhiteBox(Adversary):
    """Knows the model. Against a linear one, this is the worst case itself.

    Examples:
        >>> attack(model, X, y, Linf(1), WhiteBox()).accuracy
        0.0
    """

    name, knows = "white-box", "the whole model"

    def strategy(self, problem: AuditProblem) -> Strategy:
        if plans := problem.solver.plans(problem.attacking):
            return following(plans)
        return Strategy(lambda problem: problem.solver.worst_case(problem.attacking))


class _Surrogate(LinearScore):
    def values(self, rows: Rows) -> np.ndarray:
        return super().values(_with_gaps_filled(rows) if self.features.keeps_gaps else rows)


def _with_gaps_filled(rows: Rows) -> Rows:
    """The rows with 0 in each gap, which a linear surrogate could not read."""
    return rows._replace(values=np.nan_to_num(rows.values))


@dataclass(frozen=True, eq=False)
class Transfer(Adversary):
    """Knows the training rows, and attacks a surrogate made from them."""

    X_train: Any = field(repr=False)
    y_train: Any = field(repr=False)

    def strategy(self, problem: AuditProblem) -> Strategy:
        score, inputs = problem.score, check_inputs(self.X_train, gaps=problem.score.features.keeps_gaps)
        rows, codes = score.features.encode(inputs), score.labels.codes(self.y_train)
        check_label_count(input_count(inputs), codes, "_train")
        rows = _with_gaps_filled(rows) if score.features.keeps_gaps else rows
        width = rows.values.shape[1] if isinstance(rows, DenseRows) else score.features.width
        is_listable = width is not None and width * score.labels.outputs <= MOST_LISTED_WEIGHTS // 8
        ids = np.arange(width or 0, dtype=np.uint64) if is_listable else np.unique(getattr(rows, "ids", ()))
        weights = self.surrogate(problem, rows, codes, ids.astype(np.uint64))
        # A pipeline's vocabulary is a list of the training rows' words, which this attacker holds.
        if score.features.has_vocabulary:
            names = problem.model.names
        else:
            names = names_from(Names(), score.features, weights, inputs)
        belief = _Surrogate(score.features, score.labels, weights, names)
        return following(problem.linear_solver.plans(problem.attacking, belief))

    @abstractmethod
    def surrogate(self, problem: AuditProblem, rows: Rows, codes: np.ndarray, ids: np.ndarray) -> Listed: ...


class LearnerTransfer(Transfer):
    """The paper's black box: attacks an uncompressed learner trained on the same rows.

    Args:
        X_train: the rows that the model learned from.
        y_train: their labels.

    Examples:
        >>> attack(model, X, y, Linf(1), LearnerTransfer(X, y)).accuracy
        0.0
    """

    name, knows = "black-box", "the training rows; it trains an uncompressed learner"

    def surrogate(self, problem: AuditProblem, rows: Rows, codes: np.ndarray, ids: np.ndarray) -> Listed:
        settings = _online_settings(problem) or OnlineSettings(kind="linear", random_state=0)
        return _trained(
            problem, replace(settings, kind="linear", size=None, budget=None, threat=None), rows, codes, ids
        )


@dataclass(frozen=True, eq=False)
class SketchTransfer(Transfer):
    """The paper's grey box: attacks a sketch with the target's settings and other hashes, or the mean of several.

    Args:
        X_train: the rows that the model learned from.
        y_train: their labels.
        n_surrogates: how many sketches to average.
        random_state: decides their hashes.

    Examples:
        >>> attack(model, X, y, Linf(1), SketchTransfer(X, y)).accuracy
        0.0
    """

    n_surrogates: int = 1
    _: KW_ONLY
    random_state: int = 0
    name, knows = "grey-box", "the training rows and the settings, but not the hashes"

    def __post_init__(self) -> None:
        check_count("n_surrogates", self.n_surrogates, 1)

    def surrogate(self, problem: AuditProblem, rows: Rows, codes: np.ndarray, ids: np.ndarray) -> Listed:
        settings = _online_settings(problem)
        if settings is None or settings.kind == "linear":
            raise UnsupportedError("SketchTransfer imitates a sketch, and this model is not one. Try LearnerTransfer.")
        seeds = np.random.default_rng([self.random_state, settings.random_state]).integers(
            2**63, size=self.n_surrogates
        )
        outputs = problem.score.labels.outputs
        values, intercept = np.zeros((outputs, len(ids))), np.zeros(outputs)
        for one in ordered_map(
            lambda seed: _trained(problem, replace(settings, random_state=seed), rows, codes, ids), seeds.tolist()
        ):
            length = np.linalg.norm(one.values) or 1.0
            values, intercept = values + one.values / length, intercept + one.intercept / length
        return Listed(ids, values, intercept)


class MeanTransfer(Transfer):
    """Moves each row along the difference of the class means, with no training at all.

    Args:
        X_train: the rows that the model learned from.
        y_train: their labels.

    Examples:
        >>> attack(model, X, y, Linf(1), MeanTransfer(X, y)).accuracy
        0.0
    """

    name, knows = "class-means", "the mean of each class"

    def surrogate(self, problem: AuditProblem, rows: Rows, codes: np.ndarray, ids: np.ndarray) -> Listed:
        means = class_means(select_features(rows, ids), codes, len(problem.score.labels), len(ids))
        intercept = -(means**2).sum(axis=1) / 2
        return (
            Listed(ids, means[1:] - means[:1], np.diff(intercept)) if len(means) == 2 else Listed(ids, means, intercept)
        )


def class_means(rows: Rows, codes: np.ndarray, classes: int, width: int) -> np.ndarray:
    if isinstance(rows, DenseRows):
        sums = np.array([rows.values[codes == code].sum(axis=0, dtype=float) for code in range(classes)])
    else:
        cells = np.repeat(codes.astype(np.int64), row_lengths(rows)) * width + rows.ids.astype(np.int64)
        sums = np.bincount(cells, rows.values, classes * width).reshape(classes, width)
    return sums / np.maximum(np.bincount(codes, minlength=classes), 1)[:, None]


def _online_settings(problem: AuditProblem) -> OnlineSettings | None:
    model = problem.model
    return OnlineSettings.from_dict(model.settings) if isinstance(model.predictor, Learner) else None


def _trained(problem: AuditProblem, settings: OnlineSettings, rows: Rows, codes: np.ndarray, ids: np.ndarray) -> Listed:
    labels = problem.score.labels
    model = start_model(settings, problem.score.features, labels, rows)
    weights = settings.class_weights(labels, np.bincount(codes, minlength=len(labels)))[codes]
    learner = learner_of(run_epochs(model, settings, Examples(rows, codes, weights)))
    return Listed(ids, learner.weights(ids), learner.intercept)
