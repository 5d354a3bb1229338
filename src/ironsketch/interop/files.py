"""Reading labelled files into the form that someone else's classifier was fitted on.

For a classifier that was fitted on:

- Texts: the file's one column besides the label, or the one named by `--text`.
- An array or a sparse matrix: the columns in file order, or a LIBSVM file's ids as they are.
- A data frame: its columns by name, typed as `pandas.read_csv` would, so dates are strings. Text columns stay text, and
  a category that an encoder knows as a string stays one, such as `007` or `NA`. One that it knows as a number,
  a boolean or a date is given as that, however the file writes it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ironsketch.errors import InputError
from ironsketch.features.categories import plain_spellings
from ironsketch.features.featurizer import ID_ADVICE, number_matrix
from ironsketch.features.labels import as_number
from ironsketch.features.matrices import stack
from ironsketch.interop.saved import INSTALL
from ironsketch.readers.batch import Layout
from ironsketch.readers.column_names import NameIndex
from ironsketch.readers.dataset import Dataset
from ironsketch.readers.options import ReadOptions
from ironsketch.readers.rows import SparseRows

# What pandas.read_csv, and so most likely the model's training, takes for a missing string.
_MISSING = {"", "NA", "N/A", "n/a", "NaN", "nan", "-NaN", "-nan", "NULL", "null", "None", "<NA>", "#N/A", "#NA"}


def read_labelled(
    classifier: Any, paths: Sequence[Path], reading: ReadOptions, on_rows: Callable[[int], None] = lambda _: None
) -> tuple[Any, np.ndarray]:
    """All the rows, as texts, an array, a sparse matrix or a pandas frame, and their labels as the files spell them."""
    parts, labels = [], []
    for batch in _dataset(classifier, paths, reading).batches():
        assert batch.labels
        parts.append(batch.X)
        labels.append(np.array(batch.labels.spellings)[batch.labels.codes])
        on_rows(len(labels[-1]))
    X = _joined(classifier, parts)
    try:
        classifier.predict(X.copy())
    except Exception as error:  # the user's own steps may fail in any way
        raise InputError(f"The model cannot predict the rows of {paths[0]}: {type(error).__name__}: {error}") from None
    return X, np.concatenate(labels)


def _dataset(classifier: Any, paths: Sequence[Path], reading: ReadOptions) -> Dataset:
    """Columns that the model knows as strings are read as strings, whatever they look like, and so are dates."""
    names, texts = _names(classifier), _text_columns(classifier)
    if not names and any(hasattr(step, "build_analyzer") for step in _steps_in(classifier)):
        return Dataset(paths, replace(reading, layout=Layout({"text": "string"}, None, header=True), training=False))
    spelled = [name for name, known in _categories(classifier).items() if not all(map(_fits_a_float, known))]
    reading = replace(reading, category=(*reading.category, *spelled, *texts))
    dataset = Dataset(paths, reading)
    types = dataset.layout.inputs if dataset.layout else {}
    dates = [name for name, kind in types.items() if kind == "date"]
    if dates and not dataset.rereadable:
        raise InputError(f"Rows from a pipe need --category {dates[0]}, since the model gets dates as written.")
    return Dataset(paths, replace(reading, category=(*reading.category, *dates))) if dates else dataset


def _fits_a_float(value: Any) -> bool:
    return isinstance(value, float | np.float64) or (type(value) in (int, np.int64) and abs(value) < 2**53)


def _joined(classifier: Any, parts: list[Any]) -> Any:
    if isinstance(parts[0], np.ndarray):
        return np.concatenate(parts)
    if isinstance(parts[0], SparseRows):
        return _sparse(stack(parts), getattr(classifier, "n_features_in_", None))
    table, names = pa.concat_tables(parts), _names(classifier)
    if names:
        return _frame(classifier, table.select(NameIndex(table.column_names).require(names)).rename_columns(names))
    is_number = [pa.types.is_floating(kind) for kind in table.schema.types]
    if is_number == [False]:
        return [text or "" for text in table[0].to_pylist()]
    is_array = all(is_number) and hasattr(classifier, "n_features_in_")
    return number_matrix(table, table.column_names) if is_array else _frame(classifier, table)


def _sparse(rows: Any, width: int | None) -> Any:
    import scipy.sparse

    needed = int(rows.ids.max(initial=0)) + 1
    if width is not None and needed > width:
        raise InputError(f"The rows have the feature id {needed - 1}, but the model's end at {width - 1}. {ID_ADVICE}")
    shape = len(rows.indptr) - 1, width or needed
    return scipy.sparse.csr_matrix((rows.values.astype(np.float64), rows.ids.astype(np.int64), rows.indptr), shape)


def _frame(classifier: Any, table: pa.Table) -> Any:
    try:
        import pandas as pd
    except ImportError:
        raise InputError(f"This model reads a data frame, which needs pandas: {INSTALL}") from None
    texts, categories, columns = _text_columns(classifier), _categories(classifier), {}
    for name, cells in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_floating(cells.type):
            numbers = cells.to_numpy()
            is_whole = ((numbers == numbers.round()) & (np.abs(numbers) < 2**53)).all()
            columns[name] = numbers.astype(np.int64) if is_whole else numbers
            continue
        written = [cell or "" for cell in cells.to_pylist()]
        meant = {} if name in texts else _meanings(set(written), categories.get(name, []))
        columns[name] = pd.Series([meant.get(cell, cell) for cell in written], dtype=object).infer_objects()
    return pd.DataFrame(columns)


def _meanings(cells: set[str], known: list[Any]) -> dict[str, Any]:
    """The cells that stand for a missing value or for another value, unless the model knows them as written."""
    gap = None if any(value is None for value in known) else np.nan
    strings = {value for value in known if isinstance(value, str)}
    unknown = cells - strings
    meant: dict[str, Any] = dict.fromkeys(unknown & _MISSING, gap)
    others = sorted(unknown - meant.keys())
    if known and not strings:
        by_value = dict(zip(_values(known), known, strict=True))
        return meant | {cell: by_value.get(value, value) for cell, value in zip(others, _values(others), strict=True)}
    if unknown != cells:
        return meant
    if all(cell.lower() in ("true", "false") for cell in others):
        meant |= {cell: cell.lower() == "true" for cell in others}
    # Some readers of CSV skip the spaces after a separator, and some keep them.
    unspaced = {value.lstrip(" "): value for value in strings}
    return meant | {cell: unspaced[cell.lstrip(" ")] for cell in others if cell.lstrip(" ") in unspaced}


def _values(cells: Sequence[Any]) -> list[float | str]:
    """Equal for all spellings of a number, a boolean or a date."""
    return list(map(as_number, plain_spellings(list(map(str, cells)))))


def dropped_columns(classifier: Any) -> list[str]:
    """Those that a pipeline is given, and that no branch of a ColumnTransformer turns into features."""
    names, used = _names(classifier), set[int]()
    routers = [step for step in _steps_in(classifier) if hasattr(step, "transformers_") and _names(step) == names]
    for router in routers:
        for branch, outputs in router.output_indices_.items():
            if outputs.start < outputs.stop:
                used.update(router._transformer_to_input_indices[branch])
    return [name for at, name in enumerate(names) if at not in used] if routers else []


def _names(step: Any) -> list[str]:
    return [str(name) for name in getattr(step, "feature_names_in_", ())]


def _text_columns(classifier: Any) -> list[str]:
    """Those that a branch takes as a sequence of strings, and not as a table."""
    names = _names(classifier)
    chosen = (columns for step in _steps_in(classifier) for *_, columns in getattr(step, "transformers_", ()))
    found = (names[one] if names and isinstance(one, int) else one for one in chosen)
    return [name for name in found if isinstance(name, str) and name in names]


def _categories(classifier: Any) -> dict[str, list[Any]]:
    """By column, the values that an encoder knows. One behind an imputer gets its columns' names from the pipeline."""
    found: dict[str, list[Any]] = {}
    for step in _steps_in(classifier):
        members = (member for _, member in getattr(step, "steps", [("", step)]))
        encoder = next((member for member in members if type(member).__name__ != "SimpleImputer"), None)
        if len(known := getattr(encoder, "categories_", ())) == len(_names(step)):
            for name, values in zip(_names(step), known, strict=True):
                found.setdefault(name, list(values))
    return {name: found[name] for name in _names(classifier) if name in found}


def _steps_in(value: Any, seen: set[int] | None = None) -> Iterator[Any]:
    """Every estimator within one, however it is wrapped, outermost first."""
    seen = set() if seen is None else seen
    is_step = hasattr(value, "fit") and hasattr(value, "__dict__") and not isinstance(value, type)
    if (is_step or isinstance(value, list | tuple)) and id(value) not in seen:
        seen.add(id(value))
        if is_step:
            yield value
        for member in vars(value).values() if is_step else value:
            yield from _steps_in(member, seen)
