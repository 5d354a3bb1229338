"""The score of a fitted scikit-learn classifier or pipeline, in the terms of the columns that a threat can move.

The values come from running your own steps, and the resulting score is checked against the classifier's on the audited
rows. Dropped columns may be of any type. `Words` can change every string column that is not encoded as a category,
unless it names a `column`. Only a rule with `to` or `blank` changes an encoded column, even one of numbers.

The curves include scalers with `clip=True`, and `FunctionTransformer` of NumPy's `log`, `log1p`, `log2`, `log10`,
`sqrt`, `cbrt`, `exp`, `expm1`, `tanh`, `arcsinh`, `arctan`, `negative`, `float32` or `clip`, or SciPy's `expit`.
`BernoulliNB` counts as binning.

Certificates are exact, except in these cases:

- Splines, or a number that is read twice beside a curve or bins: a lower bound, which takes each part at its own worst.
- A calibrated ensemble, as `CalibratedClassifierCV` fits by default: a lower bound: every member must keep the row
  right. `ensemble=False` is exact.
- `L1` or `L2`, if a number that moves is binned or has a missing indicator: a lower bound. It is refused if another
  number that moves is only scaled, or goes through a curve.
- A step that gives float32 and float64 rows different values, as at a quantile's tie: a lower bound that covers both.

A number on which the pipeline fails, such as 0 before a logarithm, gets no prediction and so is not counted as an
attack. An imputer after a logarithm or a root would fill such numbers in, and is refused: impute first. So is one
of our classifiers there, if it was fitted on a frame.

These cases have rules of their own:

- Encoded numbers, booleans or dates: a rule names them by value, as the encoder does: `1`, `1.0` and `True` are one
  category, and so are `"2020-01-03"` and its midnight. If it knows the strings `"1"` and `"1.0"`, a rule for either
  covers both.
- An array of objects with strings and numbers: it is a table, whose columns are named by position from 0.
- Encoded times, durations or intervals: no rule can name them. Use strings, as from `pd.cut(..., labels=...)`.
- `None`, NaN or `""` in a rule: `None` and NaN name a missing cell, and `""` a blank one. Naming a blank where the
  pipeline knows missing cells, or the reverse, is refused.
- Gaps that the pipeline tells apart: a rule for a missing cell covers both `None` and NaN, and attacks write the worse.
  Among numbers held as objects they write only one, and the certificate is a bound. A rule for a column that holds both
  is refused.
- An encoder given `categories=[...]` that accepts unknown values: it does not record what else training saw, so
  `to="any"` also allows a value outside the list.
- A vectorizer that counts words: needs a `dtype` of at least 32 bits, since smaller counts overflow.
- A capital sigma beside a full stop or apostrophe: Python lower-cases it by the next word. If that can change a
  feature, the text is not certified against any edit.
- float16 rows, or a NumPy function of 8-bit integers: refused, since steps then compute in float16. Convert them to
  float32, also when predicting.
- Text that is read twice, or a column read as both number and category: refused if the threat can change it.
- A threshold within a millionth of probability 0 or 1: refused, since rounding then picks the class.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from ironsketch.errors import InputError, UnsupportedError
from ironsketch.features.featurizer import Featurizer, Positional
from ironsketch.features.inputs import Inputs, Matrix, check_finite
from ironsketch.features.labels import Labels
from ironsketch.features.matrices import row_lengths
from ironsketch.interop.affine import Affine
from ironsketch.interop.branches import Unwinder, affine_tail
from ironsketch.interop.columns import ColumnReader
from ironsketch.interop.decisions import Decision, decisions_of
from ironsketch.interop.running import Native
from ironsketch.interop.tracing import Tracer
from ironsketch.model.curved import CurvedScore
from ironsketch.model.linear import LinearScore
from ironsketch.model.model import Model
from ironsketch.model.names import Names
from ironsketch.model.score import Score
from ironsketch.model.weights import Listed
from ironsketch.readers.inference import intended_types
from ironsketch.readers.rows import Rows
from ironsketch.threats.threat import Threat

_SAMPLE_ROWS = 2


@dataclass(frozen=True, eq=False, kw_only=True)
class ForeignScore(LinearScore):
    """Predictions still come from the estimator itself."""

    estimator: Any
    native: Native
    sizes: LinearScore
    terms: int
    roundoff: float

    def predict(self, inputs: Inputs, values: np.ndarray | None = None) -> np.ndarray:
        return self.labels.codes(self.estimator.predict(self.native(inputs)))

    def rounding(self, rows: Rows) -> tuple[np.ndarray, float]:
        # An attack can lengthen a sparse row, and our own float64 sums round too.
        longest = min(int(row_lengths(rows).max(initial=0)) + 1024, len(self.weights.own_ids))
        return self.sizes.rounding(rows)[0], self.roundoff * (longest + self.terms) + 2.0**-40

    def weight_sizes(self, ids: np.ndarray) -> np.ndarray:
        return self.sizes.weight_sizes(ids)


@dataclass(frozen=True, eq=False, kw_only=True)
class ForeignModel(Model):
    """A scikit-learn model, as audits see it. Its settings and size are not known."""

    foreign: Score
    others: tuple[Model, ...] = ()
    has_jumps: bool = False  # a row's score depends on whether it comes in float32
    nbytes = 0
    description = "scikit-learn model"

    @property
    def score(self) -> Score:
        return self.foreign

    @property
    def other_members(self) -> tuple[Model, ...]:
        return self.others

    @property
    def is_bounded_only(self) -> bool:
        return bool(self.others) or self.has_jumps


def foreign_model(estimator: Any, X: Any, inputs: Inputs, threat: Threat) -> ForeignModel:
    """It serves this threat alone, at any budget. Raises UnsupportedError if there is no proof."""
    decisions = decisions_of(estimator)
    first = (*decisions[0].parts[0][0], decisions[0].classifier)[0]
    fitted = getattr(estimator, "feature_names_in_", getattr(first, "feature_names_in_", ()))
    native = Native(X, list(map(str, fitted)))
    scores = [_verified(_score(estimator, one, native, inputs, threat), one, native, inputs) for one in decisions]
    categories: dict[str, tuple[str, ...]] = {}  # each member of an ensemble saw only some of the rows
    for score in scores:
        for column, known in score.names.categories.items():
            categories[column] = tuple(dict.fromkeys((*categories.get(column, ()), *known)))
    scores = [replace(score, names=replace(score.names, categories=categories)) for score in scores]
    model, *others = (
        ForeignModel("scikit-learn", score.features, score.labels, estimator, {}, score.names, foreign=score)
        for score in scores
    )
    frozen = getattr(model.features, "frozen", None)
    return replace(model, others=tuple(others), has_jumps=frozen is not None and frozen.jumps(inputs))


def _score(
    estimator: Any, decision: Decision, native: Native, inputs: Inputs, threat: Threat
) -> ForeignScore | CurvedScore:
    steps = decision.parts[0][0]
    if steps and _holds_halves(native.like, inputs):
        raise UnsupportedError(
            "X holds float16, in which a pipeline's steps round too coarsely for a certificate. Convert X to float32, "
            "both here and wherever the model predicts."
        )
    labels = Labels.of_values(np.asarray(getattr(estimator, "classes_", decision.classifier.classes_)))
    others, plain = affine_tail(*decision.parts[0])
    is_plain = not others and len(decision.parts) == 1
    if is_plain and isinstance(inputs, Matrix):
        check_finite(inputs.rows.values)
        is_narrow = inputs.rows.values.dtype == np.float32
        plain = plain._replace(is_single=plain.is_single or is_narrow if steps else plain.is_single and is_narrow)
        return _linear(estimator, native, Positional(plain.weights.shape[1]), labels, plain, Names())
    if is_plain and "string" in intended_types(inputs, ())[0].values():
        raise InputError(
            f"X holds text, but this {type(estimator).__name__} reads numbers. Pass the whole pipeline, with its "
            "vectorizer or encoder: make_pipeline(vectorizer, classifier)."
        )
    columns = _columns(native, inputs, (*steps, decision.classifier)[0])
    pipeline = Unwinder(decision, Tracer(columns, native.given(inputs, slice(_SAMPLE_ROWS))))
    features, score, names, curves = ColumnReader(pipeline, native, inputs).reduction(threat)
    score = score._replace(is_single=score.is_single and (bool(steps) or decision.parts[0][1].is_single))
    if features.frozen is not None:
        features.frozen.check_row_by_row(inputs)
    rest = _linear(estimator, native, features, labels, score, names)
    if not curves:
        return rest
    return CurvedScore(features, labels, *curves[0][:2], rest.weights, names, curves=curves, rest=rest)


def _linear(
    estimator: Any, native: Native, features: Featurizer, labels: Labels, score: Affine, names: Names
) -> ForeignScore:
    ids = np.arange(score.weights.shape[1], dtype=np.uint64)
    return ForeignScore(
        features,
        labels,
        Listed(ids, score.weights, score.bias),
        names,
        estimator=estimator,
        native=native,
        sizes=LinearScore(features, labels, Listed(ids, score.weight_sizes, score.bias_sizes)),
        terms=score.terms,
        roundoff=2.0**-24 if score.is_single else 2.0**-53,
    )


def _columns(native: Native, inputs: Inputs, first_step: Any) -> list[str]:
    """The names of the columns, in the order in which the estimator gets them."""
    if isinstance(inputs, Matrix):
        columns = list(map(str, range(inputs.width or 0)))
    elif missing := [name for name in native.fitted if name not in inputs.column_names]:
        raise InputError(f"X has no column {missing[0]!r}, which the model reads.")
    else:
        columns = native.fitted or inputs.column_names
    if len(columns) != (expected := getattr(first_step, "n_features_in_", len(columns))):
        raise InputError(f"X has {len(columns)} features, but the model expects {expected}.")
    return columns


def _verified(score: Any, decision: Decision, native: Native, inputs: Inputs) -> Any:
    """Refuse unless this score is the estimator's own on these rows."""
    rows = score.features.encode(inputs)
    theirs = decision.values(native.given(inputs))
    ours, (sizes, share) = score.values(rows), score.rounding(rows)
    if theirs.shape != ours.shape or not (np.abs(theirs - ours) <= share * sizes).all():
        raise UnsupportedError(
            f"This {type(decision.classifier).__name__}'s scores are not the function that its steps describe, so no "
            "certificate would hold."
        )
    return score


def _holds_halves(X: Any, inputs: Inputs) -> bool:
    if isinstance(inputs, Matrix):  # which has widened them
        return getattr(X, "dtype", None) == np.float16
    return pa.float16() in inputs.schema.types
