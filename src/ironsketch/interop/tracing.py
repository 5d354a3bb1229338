"""Which of the input's columns each output of some steps depends on, and in what way.

Only that structure is stated here. The values always come from running the steps.
"""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np
import scipy.special

from ironsketch.interop.affine import is_selector, name_of, refusal, why_unknown
from ironsketch.interop.running import HALVES, ROUTERS, Select, Steps, holds, routes, run, width_of
from ironsketch.interop.tfidf import VECTORIZERS
from ironsketch.readers.memory import is_gap

_SCALERS = ("StandardScaler", "RobustScaler", "MinMaxScaler", "MaxAbsScaler", "PowerTransformer", "QuantileTransformer")
_ENCODERS = ("OneHotEncoder", "OrdinalEncoder", "TargetEncoder")
_GAP_READERS = ("SimpleImputer", "MissingIndicator")
_MIXERS = ("PCA", "IncrementalPCA", "TruncatedSVD", "GaussianRandomProjection", "SparseRandomProjection")
_MONOTONE = (np.cbrt, np.exp, np.expm1, np.tanh, np.arcsinh, np.arctan, np.negative, np.float32, scipy.special.expit)
_PARTIAL = (np.log, np.log1p, np.log2, np.log10, np.sqrt)  # monotone, and NaN below some number


class Shape(Enum):
    """How an output depends on its column."""

    SAME = auto()  # it is the cell, or what an imputer fills in
    GAP = auto()  # only on whether the cell is missing
    MONOTONE = auto()
    STEPPED = auto()  # it changes only where a step in `Tracer.binnings` does
    SPLINE = auto()  # one of a column's basis functions, whose running sums are monotone
    CATEGORY = auto()
    TEXT = auto()  # through `text_steps` and nothing else
    UNKNOWN = auto()


class Output(NamedTuple):
    columns: tuple[str, ...]  # one, unless the shape is unknown
    shape: Shape = Shape.SAME
    fault: str = ""  # why no proof covers a change to them
    fill: Any = None
    can_be_nan: bool = False  # for a cell that is a number


class Binning(NamedTuple):
    """The `outputs` of the last of the `steps` tell a column's bins apart."""

    steps: Steps
    outputs: dict[str, range]


class Encoding(NamedTuple):
    encoder: Any
    known: np.ndarray


class Tracer:
    def __init__(self, columns: list[str], sample: Any) -> None:
        """`sample` is a few rows as the pipeline takes them."""
        self.columns, self.sample = columns, sample
        self.binnings: list[Binning] = []
        self.encodings: dict[str, dict[tuple[int, int], Encoding]] = defaultdict(dict)
        self.missing_values: dict[str, list[Any]] = defaultdict(list)  # what imputers take for a gap
        self.vectorized: set[str] = set()
        self.singles: set[str] = set()  # columns that some step takes straight to float32

    def outputs(self, steps: Steps) -> list[Output]:
        self._last = next((step for step in steps[::-1] if not isinstance(step, Select)), None)
        return self._through((), steps, [Output((column,)) for column in self.columns], self.sample)

    def _through(self, before: Steps, steps: Steps, outputs: list[Output], given: Any) -> list[Output]:
        for at, step in enumerate(steps):
            result = run((step,), given)
            inputs, outputs = outputs, self._step((*before, *steps[: at + 1]), outputs, given, width_of(result))
            if len(outputs) != width_of(result):
                outputs = _unknown(inputs, step, "its outputs are not laid out as expected", width_of(result))
            if holds(result, "float32") and not holds(given, "float64"):
                self.singles.update(column for one in set(outputs) for column in one.columns)
            if holds(result, "float16"):
                outputs = _unknown(inputs, step, HALVES, width_of(result))
            given = result
        return outputs

    def _step(self, path: Steps, inputs: list[Output], given: Any, width: int) -> list[Output]:
        step, name = path[-1], name_of(path[-1])
        if not isinstance(step, Select) and getattr(step, "n_features_in_", len(inputs)) != len(inputs):
            return _unknown(inputs, step, "its inputs are not laid out as expected", width)
        if any(one.shape in (Shape.SPLINE, Shape.TEXT) for one in set(inputs)):
            inputs = _after_many(inputs, self._last)
        if isinstance(step, Select) or is_selector(step):
            places = step.places if isinstance(step, Select) else step.get_support(indices=True)
            return [inputs[at] for at in np.atleast_1d(places)]
        if name in ROUTERS:
            return [
                one if factor == 1 else _monotone(one)
                for steps, _, factor in routes(step, given)
                for one in self._through(path[:-1], steps, inputs, given)
            ]
        if name in VECTORIZERS:
            self.vectorized.update(column for one in inputs for column in one.columns)
            if len(inputs) == 1 and inputs[0] == Output(inputs[0].columns):
                return [Output(inputs[0].columns, Shape.TEXT)] * width
            return _unknown(inputs, step, "an earlier step changes its text", width)
        if reason := _fault(step, given):
            return _unknown(inputs, step, reason, width)
        if name in (*_GAP_READERS, *_ENCODERS) or getattr(step, "handle_missing", "error") != "error":
            inputs = read_with_gaps(inputs, step)
        if name in _GAP_READERS:
            return self._gaps(step, inputs)
        if name in _ENCODERS:
            encoded = [self._encoded(step, at, one) for at, one in enumerate(inputs)]
            return _repeated(encoded, _encoder_widths(step, width))
        if name in ("KBinsDiscretizer", "Binarizer"):
            is_hot = name == "KBinsDiscretizer" and step.encode != "ordinal"
            return self._binned(path, inputs, step.n_bins_.tolist() if is_hot else [1] * len(inputs))
        if name == "SplineTransformer":
            return _repeated([_as(one, Shape.SPLINE) for one in inputs], [width // len(inputs)] * len(inputs))
        if name == "FunctionTransformer" and step.func is None:
            return inputs
        function = getattr(step, "func", None)
        return [_monotone(one, partial=getattr(function, "func", function) in _PARTIAL) for one in inputs]

    def _gaps(self, step: Any, inputs: list[Output]) -> list[Output]:
        gap = step.missing_values
        for one in inputs:
            self.missing_values[one.columns[0]] += [gap] if one.shape is Shape.SAME else []
        if not is_gap(gap):  # an encoder may still follow, and then the column is one of categories
            fault = refusal(step, f"with missing_values={gap!r} it replaces a number, and not only a gap")
            inputs = [one._replace(fault=one.fault or fault) if _is_number(one) else one for one in inputs]
        is_imputer = name_of(step) == "SimpleImputer"
        indicator = step.indicator_ if is_imputer else step
        flags = [_as(inputs[at], Shape.GAP) for at in (indicator.features_ if indicator is not None else ())]
        fills = zip(inputs, step.statistics_, strict=True) if is_imputer else ()
        filled = [
            one._replace(fill=fill if one.fill is None else one.fill)
            for one, fill in fills
            if not is_gap(fill) or step.keep_empty_features
        ]
        return filled + flags

    def _encoded(self, step: Any, at: int, one: Output) -> Output:
        if one.shape is Shape.SAME:
            self.encodings[one.columns[0]][id(step), at] = Encoding(step, step.categories_[at])
            return Output(one.columns, Shape.CATEGORY)
        if one.shape is Shape.MONOTONE:
            return _unknown([one], step, "it encodes numbers that an earlier step has changed", 1)[0]
        is_bin = one.shape is Shape.STEPPED and getattr(step, "handle_unknown", "") == "error"
        if is_bin and (np.diff(step.categories_[at]) != 1).any():
            return _unknown([one], step, 'it fails on some bins between others; set handle_unknown="ignore"', 1)[0]
        return one

    def _binned(self, path: Steps, inputs: list[Output], widths: list[int]) -> list[Output]:
        firsts, layers = np.cumsum([0, *widths]).tolist(), [dict[str, range]()]
        for at, one in enumerate(inputs):
            if _is_number(one):
                layers += [{}] if one.columns[0] in layers[-1] else []  # a column may come more than once
                layers[-1][one.columns[0]] = range(firsts[at], firsts[at + 1])
        self.binnings += [Binning(path, layer) for layer in layers]
        return _repeated([_as(one, Shape.STEPPED) for one in inputs], widths)


def read_with_gaps(inputs: list[Output], step: Any) -> list[Output]:
    """The inputs of a step that takes NaN for a missing cell, where others fail on it."""
    reason = "it reads the NaN that a logarithm or a root makes of a negative number"
    return [_unknown([one], step, reason, 1)[0] if one.can_be_nan else one for one in inputs]


def _fault(step: Any, given: Any) -> str:
    """Why a step cannot be followed one column at a time, if it cannot."""
    name = name_of(step)
    if not name:
        return why_unknown(step, "steps")
    if name == "FunctionTransformer" and not _is_monotone(step.func, step.kw_args or {}):
        return f"its function {getattr(step.func, '__name__', step.func)} is not one that is known to be monotone"
    if name == "QuantileTransformer" and hasattr(given, "tocsr"):
        return "on sparse rows it leaves zeros as they are, and so is not monotone"
    if name == "SplineTransformer" and (step.extrapolation not in ("constant", "error") or not step.degree):
        return f'it has extrapolation={step.extrapolation!r} and degree={step.degree}; "constant" and 1 up are covered'
    if name in _MIXERS:
        return "it mixes columns before a step that is not affine, or that picks among them"
    if name in ("Normalizer", "TfidfTransformer"):
        return "it normalises each row, which is covered only straight after a vectorizer of words"
    if name in ("PolynomialFeatures", "KNNImputer", "IterativeImputer"):
        return "each of its outputs may depend on several columns"
    others = ("FunctionTransformer", "KBinsDiscretizer", "Binarizer", "SplineTransformer")
    return (
        "" if name in (*_SCALERS, *_ENCODERS, *_GAP_READERS, *others) else "it is not affine, nor a step on one column"
    )


def _is_monotone(function: Any, arguments: dict[str, Any]) -> bool:
    if isinstance(function, functools.partial) and not function.args:
        function, arguments = function.func, function.keywords | arguments
    if function is np.clip:
        return arguments.keys() <= {"a_min", "a_max", "min", "max"} and all(np.ndim(v) < 2 for v in arguments.values())
    return function is None or (not arguments and any(function is known for known in (*_MONOTONE, *_PARTIAL)))


def _is_number(one: Output) -> bool:
    return one.shape in (Shape.SAME, Shape.MONOTONE)


def _as(one: Output, shape: Shape) -> Output:
    """A function of a category, a bin or a flag is still one of that category, bin or flag."""
    return one._replace(shape=shape, fill=None, can_be_nan=False) if _is_number(one) else one


def _monotone(one: Output, *, partial: bool = False) -> Output:
    return _as(one, Shape.MONOTONE)._replace(can_be_nan=one.can_be_nan or partial) if _is_number(one) else one


def _unknown(inputs: Sequence[Output], step: Any, reason: str, width: int) -> list[Output]:
    """Outputs that may each depend on all the inputs. The first step at fault keeps the blame."""
    distinct = dict.fromkeys(inputs)
    columns = tuple(dict.fromkeys(column for one in distinct for column in one.columns))
    faults = [one.fault for one in distinct]
    return [Output(columns, Shape.UNKNOWN, faults[0] if faults and all(faults) else refusal(step, reason))] * width


def _after_many(inputs: list[Output], step: Any) -> list[Output]:
    reason = "it comes after a vectorizer or a spline, where only affine steps and selectors can"
    many = {one: _unknown([one], step, reason, 1)[0] for one in set(inputs) if one.shape in (Shape.SPLINE, Shape.TEXT)}
    return [many.get(one, one) for one in inputs]


def _repeated(outputs: list[Output], widths: Sequence[int]) -> list[Output]:
    return [one for one, width in zip(outputs, widths, strict=True) for _ in range(width)]


def _encoder_widths(encoder: Any, total: int) -> list[int]:
    count = len(encoder.categories_)
    if name_of(encoder) != "OneHotEncoder":
        return [total // count] * count
    rare = getattr(encoder, "infrequent_categories_", [None] * count)
    dropped = [None] * count if encoder.drop_idx_ is None else encoder.drop_idx_
    return [
        len(known) - (0 if merged is None else len(merged) - 1) - (drop is not None)
        for known, merged, drop in zip(encoder.categories_, rare, dropped, strict=True)
    ]
