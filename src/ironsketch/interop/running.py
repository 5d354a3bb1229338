"""Calling a pipeline's own steps, on rows of the kind that it takes."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
from sklearn.utils import _safe_indexing, check_array

from ironsketch.errors import InputError
from ironsketch.features.inputs import Inputs, Matrix, is_frame, matrix_table, restore_kind, take_inputs
from ironsketch.interop.affine import name_of, refuse

Steps: TypeAlias = tuple[Any, ...]
HALVES = "it computes in float16, which rounds too coarsely; give it float32, both here and wherever it predicts"
ROUTERS = ("ColumnTransformer", "FeatureUnion")


class Select(NamedTuple):
    """The step by which a ColumnTransformer hands some columns to a branch."""

    places: list[int] | int

    def transform(self, X: Any) -> Any:
        return _safe_indexing(X, self.places, axis=1)


class Native(NamedTuple):
    """Turns checked inputs into what an estimator takes."""

    like: Any  # an example of that
    fitted: list[str]  # the columns that it was fitted on, if it knows them

    def __call__(self, inputs: Inputs) -> Any:
        like = self.like
        if isinstance(inputs, Matrix):
            inputs = copy.deepcopy(inputs)  # a step with copy=False would overwrite the rows, and SVC sorts them
        if isinstance(inputs, Matrix) and is_frame(like):
            inputs = matrix_table(inputs)
        if isinstance(inputs, Matrix) or not is_frame(like):
            is_kept = isinstance(inputs, Matrix) or isinstance(like, list) or getattr(like, "ndim", 1) == 2
            return restore_kind(inputs, like if is_kept else [])
        if not hasattr(like, "iloc"):
            inputs = inputs.rename_columns(getattr(like, "column_names", like.columns))
        frame = restore_kind(inputs, like)
        if not self.fitted:
            return frame
        return frame.select(self.fitted) if isinstance(frame, pa.Table) else frame[self.fitted]

    def given(self, inputs: Inputs, rows: slice | np.ndarray = slice(None)) -> Any:
        """Rows of `like`, of which `inputs` is the checked form. Arrays and pandas frames keep their own types."""
        if isinstance(self.like, np.ndarray) and self.like.ndim == 2:
            return np.asarray(self.like)[rows]
        if hasattr(self.like, "iloc") and is_frame(self.like):
            return (self.like[self.fitted] if self.fitted else self.like).iloc[rows]
        return self(take_inputs(inputs, rows))


def flat_steps(estimator: Any) -> list[Any]:
    if estimator is None or (isinstance(estimator, str) and estimator == "passthrough"):
        return []
    if name_of(estimator) == "Pipeline":
        return [inner for _, step in estimator.steps for inner in flat_steps(step)]
    if name_of(estimator).endswith("SearchCV") and hasattr(estimator, "best_estimator_"):
        return flat_steps(estimator.best_estimator_)
    return flat_steps(estimator.estimator) if name_of(estimator) == "FrozenEstimator" else [estimator]


def run(steps: Steps, X: Any) -> Any:
    """What the steps put out. X stays as it is, even if one of them works in place."""
    if steps and not isinstance(steps[0], Select) and not isinstance(X, list):
        X = copy.deepcopy(X)
    with warnings.catch_warnings(action="ignore"):  # about unknown categories, column names and overflow
        for step in steps:
            try:
                X = step.transform(X)
            except Exception as error:  # a user's step can fail in any way
                if name_of(step) in ("", "FunctionTransformer") or not isinstance(error, ValueError | TypeError):
                    refuse(step, f"it could behave in any way, and fails on the rows that it is given ({error!r})")
                raise InputError(f"The pipeline's {type(step).__name__} fails on these rows: {error}") from None
    return X


def numbers(steps: Steps, X: Any) -> Any:
    """The same as floats, in an array or a CSR matrix."""
    out = run(steps, X)
    if steps and holds(out, "float16"):
        refuse(steps[-1], HALVES)
    try:
        return check_array(out, accept_sparse="csr", dtype=[np.float64, np.float32], ensure_all_finite=False)
    except (ValueError, TypeError) as error:
        raise InputError(f"The pipeline does not turn these rows into numbers: {error}") from None


def holds(X: Any, dtype: str) -> bool:
    kinds = list(X.dtypes) if is_frame(X) and hasattr(X, "dtypes") else [getattr(X, "dtype", None)]
    return any(str(kind).lower() == dtype for kind in kinds)


def dense_columns(matrix: Any, places: Any) -> np.ndarray:
    part = matrix[:, places]
    return np.asarray(part.toarray() if hasattr(part, "toarray") else part, np.float64)


def width_of(out: Any) -> int:
    return int(out.shape[1]) if len(getattr(out, "shape", ())) == 2 else 1


def routes(router: Any, given: Any) -> Iterator[tuple[Steps, slice, float]]:
    """Each branch of a router: its steps, the place of its outputs, and their factor. `given` is a sample input."""
    factors = router.transformer_weights or {}
    if name_of(router) == "ColumnTransformer":
        for name, branch, selection in router.transformers_:
            outputs = router.output_indices_[name]
            if outputs.start < outputs.stop:
                yield (Select(_places(router, selection)), *flat_steps(branch)), outputs, factors.get(name, 1)
        return
    first = 0
    for name, branch in router.transformer_list:
        if not (isinstance(branch, str) and branch == "drop"):
            steps = tuple(flat_steps(branch))
            outputs = slice(first, first := first + width_of(run(steps, given)))
            yield steps, outputs, factors.get(name, 1)


def _places(router: Any, selection: Any) -> list[int] | int:
    names, every = list(getattr(router, "feature_names_in_", ())), np.arange(router.n_features_in_)
    if isinstance(selection, slice) and isinstance(selection.start or selection.stop, str):
        stop = None if selection.stop is None else names.index(selection.stop) + 1
        selection = slice(names.index(selection.start or names[0]), stop)
    elif not isinstance(selection, slice):
        with warnings.catch_warnings(action="ignore"):  # scikit-learn 1.6 warns when the remainder is read
            selection = np.asarray(selection)
        if selection.dtype.kind in "OUT":
            by_name = {name: at for at, name in enumerate(names)}
            selection = np.vectorize(by_name.__getitem__, otypes=[int])(selection)
    places: list[int] | int = every[selection].tolist()
    return places
