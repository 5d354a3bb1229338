"""The linear score of a fitted scikit-learn classifier or pipeline."""

from __future__ import annotations

import copy
import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from ironsketch.errors import InputError, UnsupportedError
from ironsketch.features.featurizer import Featurizer, Positional
from ironsketch.features.inputs import Inputs, Matrix, is_frame, restore_kind
from ironsketch.features.labels import Labels
from ironsketch.features.matrices import row_lengths, to_dense
from ironsketch.interop.affine import name_of, of_classifier, pull_back, refuse
from ironsketch.interop.columns import Unwinder, flat_steps, reads_columns
from ironsketch.model.linear import LinearScore
from ironsketch.model.model import Model
from ironsketch.model.names import Names
from ironsketch.model.score import Score
from ironsketch.model.weights import Listed
from ironsketch.readers.inference import intended_types
from ironsketch.readers.rows import Rows


@dataclass(frozen=True, eq=False, kw_only=True)
class ForeignScore(LinearScore):
    """Predictions still come from the estimator itself."""

    estimator: Any
    like: Any  # an example of the kind of input that it takes
    sizes: LinearScore
    terms: int
    roundoff: float

    def predict(self, inputs: Inputs, values: np.ndarray | None = None) -> np.ndarray:
        return self.labels.codes(self.estimator.predict(self._native(inputs)))

    def rounding(self, rows: Rows) -> tuple[np.ndarray, float]:
        # An attack can lengthen a sparse row, and our own float64 sums round too.
        longest = min(int(row_lengths(rows).max(initial=0)) + 1024, len(self.weights.own_ids))
        return self.sizes.rounding(rows)[0], self.roundoff * (longest + self.terms) + 2.0**-40

    def weight_sizes(self, ids: np.ndarray) -> np.ndarray:
        return self.sizes.weight_sizes(ids)

    def verify(self, inputs: Inputs) -> None:
        """Refuse unless this score is the estimator's own on these rows."""
        rows = self.features.encode(inputs)
        ours, (sizes, share) = self.values(rows), self.rounding(rows)
        theirs = np.asarray(self.estimator.decision_function(self._native(inputs))).reshape(len(ours), -1)
        if theirs.shape != ours.shape or not (np.abs(theirs - ours) <= share * sizes).all():
            raise UnsupportedError(
                f"This {type(self.estimator).__name__}'s scores are not the linear function that its steps describe, "
                "so no certificate would hold."
            )

    def _native(self, inputs: Inputs) -> Any:
        if isinstance(inputs, Matrix):
            inputs = copy.deepcopy(inputs)  # a step with copy=False would overwrite the rows, and SVC sorts them
        if isinstance(inputs, Matrix) and is_frame(self.like):
            inputs = _as_table(inputs)
        if isinstance(inputs, Matrix) or not is_frame(self.like):
            return restore_kind(inputs, self.like if isinstance(inputs, Matrix) else [])
        if not hasattr(self.like, "iloc"):
            inputs = inputs.rename_columns(getattr(self.like, "column_names", self.like.columns))
        frame = restore_kind(inputs, self.like)
        fitted = [str(name) for name in getattr(self.estimator, "feature_names_in_", ())]
        return frame if not fitted else frame.select(fitted) if isinstance(frame, pa.Table) else frame[fitted]


@dataclass(frozen=True, eq=False, kw_only=True)
class ForeignModel(Model):
    """A scikit-learn model, as audits see it. Its settings and size are not known."""

    foreign: Score
    nbytes = 0
    description = "scikit-learn model"

    @property
    def score(self) -> Score:
        return self.foreign


def foreign_model(estimator: Any, X: Any, inputs: Inputs) -> ForeignModel:
    score = foreign_score(estimator, X, inputs)
    return ForeignModel("scikit-learn", score.features, score.labels, estimator, {}, score.names, foreign=score)


def foreign_score(estimator: Any, X: Any, inputs: Inputs) -> ForeignScore:
    *steps, classifier = flat_steps(estimator) or [estimator]
    if not hasattr(classifier, "fit"):
        refuse(classifier)
    try:
        check_is_fitted(classifier)
    except (NotFittedError, TypeError, AttributeError):
        if not name_of(classifier):
            refuse(classifier)
        raise InputError(f"This {type(classifier).__name__} is not fitted yet.") from None
    score, names = of_classifier(classifier), Names()
    if steps and _holds_halves(X, inputs):
        raise UnsupportedError(
            "X holds float16, in which a pipeline's steps round too coarsely for a certificate. Convert X to float32, "
            "both here and wherever the model predicts."
        )
    if not isinstance(inputs, Matrix) and not reads_columns(steps) and _needs_vectorizer(steps, inputs):
        raise InputError(
            f"X holds text, but this {type(estimator).__name__} reads numbers. Pass the whole pipeline, with its "
            "vectorizer or encoder: make_pipeline(vectorizer, classifier)."
        )
    features: Featurizer
    if isinstance(inputs, Matrix) and not reads_columns(steps):
        score = functools.reduce(pull_back, reversed(steps), score)
        features = Positional(score.weights.shape[1])
        is_single = inputs.rows.values.dtype == np.float32
    else:
        table = inputs if not isinstance(inputs, Matrix) else _as_table(inputs)
        columns, unwinder = table.column_names, Unwinder(score)
        fitted = [str(name) for name in getattr(estimator, "feature_names_in_", columns)]
        if missing := [name for name in fitted if name not in columns and not isinstance(inputs, Matrix)]:
            raise InputError(f"X has no column {missing[0]!r}, which the model reads.")
        unwinder.unwind(steps, columns if isinstance(inputs, Matrix) else fitted, score)
        features, score, names = unwinder.finish(table, columns, X)
        is_single = pa.float32() in table.schema.types
        is_single |= any(np.dtype(steps[0].dtype) == np.float32 for steps, _ in unwinder.texts.values())
    coef_is_single = np.dtype(classifier.coef_.dtype) == np.float32
    roundoff = 2.0**-24 if (is_single and (bool(steps) or coef_is_single)) or (steps and coef_is_single) else 2.0**-53
    ids, labels = np.arange(score.weights.shape[1], dtype=np.uint64), Labels.of_values(np.asarray(classifier.classes_))
    sizes = LinearScore(features, labels, Listed(ids, score.weight_sizes, score.bias_sizes))
    result = ForeignScore(
        features,
        labels,
        Listed(ids, score.weights, score.bias),
        names,
        estimator=estimator,
        like=X,
        sizes=sizes,
        terms=score.terms,
        roundoff=roundoff,
    )
    result.verify(inputs)
    return result


def _needs_vectorizer(steps: list[Any], table: pa.Table) -> bool:
    has_vectorizer = bool(steps) and type(steps[0]).__name__.endswith("Vectorizer")
    return not has_vectorizer and "string" in intended_types(table, ())[0].values()


def _holds_halves(X: Any, inputs: Inputs) -> bool:
    if isinstance(inputs, Matrix):  # which has widened them
        return getattr(X, "dtype", None) == np.float16
    return pa.float16() in inputs.schema.types


def _as_table(inputs: Matrix) -> pa.Table:
    dense = to_dense(inputs.rows, inputs.width or 0)
    return pa.table(list(dense.T), names=[str(at) for at in range(dense.shape[1])])
