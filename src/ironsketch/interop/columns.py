"""Following a pipeline back to the input's columns: numbers, one-hot categories and vectorised text."""

from __future__ import annotations

import datetime
import re
import warnings
from collections import Counter
from collections.abc import Iterator
from decimal import Decimal
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ironsketch.errors import InputError, UnsupportedError
from ironsketch.interop.affine import Affine, name_of, pull_back, refuse
from ironsketch.interop.features import EncodedCategory, PipelineFeatures, as_day, as_number
from ironsketch.interop.tfidf import text_steps, vocabulary_of
from ironsketch.model.names import Names
from ironsketch.readers.batch import ColumnType
from ironsketch.readers.frames import convert, declared_type
from ironsketch.readers.memory import is_gap

_UNSEEN = "\x00unseen"
_NUMBERS = (int, float, np.number, np.bool_)


def flat_steps(estimator: Any) -> list[Any]:
    if estimator is None or (isinstance(estimator, str) and estimator == "passthrough"):
        return []
    if name_of(estimator) == "Pipeline":
        return [inner for _, step in estimator.steps for inner in flat_steps(step)]
    if name_of(estimator) in ("GridSearchCV", "RandomizedSearchCV") and hasattr(estimator, "best_estimator_"):
        return flat_steps(estimator.best_estimator_)
    return flat_steps(estimator.estimator) if name_of(estimator) == "FrozenEstimator" else [estimator]


def reads_columns(steps: list[Any]) -> bool:
    """Whether the first step treats some columns as more than plain numbers."""
    return bool(steps) and name_of(steps[0]) in ("ColumnTransformer", "OneHotEncoder", "SimpleImputer")


class _OneHot(NamedTuple):
    """One column of an encoder."""

    known: np.ndarray
    imputed: bool
    gaps: set[str]  # the kinds of missing cell that it knows or fills in
    takes_unknown: bool
    is_given: bool  # the categories were a setting, so training may have seen others
    share: Affine  # for the known values, then a missing cell if it is imputed, then any unknown value

    def categories(self, field: pa.Field, first: int, held: set[str]) -> EncodedCategory:
        """The ids from `first` on, with the values spelled as cells of `field` are. Its gaps are `held`."""
        if held & self.gaps and held - self.gaps:
            raise InputError(
                f"The column {field.name!r} holds both None and NaN, which this pipeline tells apart. Make them alike, "
                "both here and wherever the model predicts."
            )
        values = _plain(self.known)
        kind = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
        # scikit-learn turns pandas' categorical and nullable booleans into floats.
        if kind == pa.bool_() and all(value in (0, 1) or value != value for value in values):
            values = [bool(value) if value == value else None for value in values]
        ids = {cell: key for key, cell in enumerate(_spelled(values, field.name) + [""] * self.imputed, first)}
        # NumPy prints a float32 by its shortest spelling, which is how a rule writes it.
        numbers = {as_number(value): key for key, value in enumerate(self.known, first) if isinstance(value, _NUMBERS)}
        dated = any(isinstance(value, datetime.date) for value in values)
        by_value = {as_day(cell): key for cell, key in ids.items()} if dated else numbers
        unknown = first + len(ids) if self.takes_unknown else None
        found = EncodedCategory(field.name, ids, unknown, by_value, as_day if dated else as_number, "" not in values)
        found.gap_is_unknown = bool(self.gaps and held - self.gaps)
        if self.is_given and unknown is not None:  # one stranger stands for them all under to="any"
            strangers = (cell for cell in _distinct_cells(kind, len(ids) + 1) if found.find(cell) == unknown)
            ids |= dict.fromkeys(islice(strangers, 1), unknown)
        return found


class Unwinder:
    """Collects each column's share of the score."""

    def __init__(self, score: Affine) -> None:
        self.bias, self.bias_sizes, self.terms = np.zeros_like(score.bias), np.zeros_like(score.bias), 0
        self.numbers: dict[str, Affine] = {}
        self.categories: dict[str, _OneHot] = {}
        self.texts: dict[str, tuple[list[Any], Affine]] = {}
        self.fills: dict[str, float] = {}

    def unwind(self, steps: list[Any], columns: list[str], score: Affine) -> None:
        names = [name_of(step) for step in steps]
        entry = len(text_steps(steps)) or int(reads_columns(steps))  # how many steps are not affine
        entry += names[:2] == ["SimpleImputer", "OneHotEncoder"]
        for step in reversed(steps[entry:]):
            score = pull_back(score, step)
        self.bias, self.bias_sizes = self.bias + score.bias, self.bias_sizes + score.bias_sizes
        self.terms = max(self.terms, score.terms)
        first = names[entry - 1] if entry else ""
        if first == "ColumnTransformer":
            self._branches(steps[0], columns, score)
            return
        readings = Counter([*self.numbers, *self.categories, *self.texts, *columns])
        if twice := [column for column in columns if readings[column] > 1]:
            raise UnsupportedError(f"The pipeline reads the column {twice[0]!r} twice, which audits do not cover.")
        if names[:1] == ["SimpleImputer"]:
            _check_imputer(steps[0])
        if first == "OneHotEncoder":
            self._one_hot(steps[entry - 1], steps[0] if entry == 2 else None, columns, score)
        elif text_steps(steps):
            self.texts[columns[0]] = steps[:entry], score
        elif score.weights.shape[1] != len(columns):
            raise InputError(f"X has {len(columns)} features, but the model expects {score.weights.shape[1]}.")
        else:
            self.numbers |= {column: score.part(slice(at, at + 1)) for at, column in enumerate(columns)}
            if first == "SimpleImputer":
                self.fills |= dict(zip(columns, map(float, steps[0].statistics_), strict=True))

    def finish(self, table: pa.Table, columns: list[str], X: Any) -> tuple[PipelineFeatures, Affine, Names]:
        """The featurizer, the weights by id, and the names. Columns that the pipeline drops weigh nothing."""
        types: dict[str, ColumnType] = {
            column: "number"
            if column in self.numbers
            else "string"
            if column in self.categories | self.texts
            else declared_type(field)
            for column, field in zip(columns, table.schema, strict=True)
        }
        nothing = np.zeros((len(self.bias), 1))
        parts = [
            self.numbers.get(column, Affine(nothing, self.bias, nothing, self.bias, 0))
            for column in columns
            if types[column] != "string"
        ]
        encoders, vocabularies, first = {}, {}, len(parts)
        for column, one_hot in self.categories.items():
            at = columns.index(column)
            encoders[column] = one_hot.categories(table.field(at).with_name(column), first, _gaps_in(X, at))
            parts.append(one_hot.share)
            first += one_hot.share.weights.shape[1]
        for column, (steps, part) in self.texts.items():
            words = vocabularies[column] = vocabulary_of(steps, first)
            parts.append(
                part._replace(
                    weights=words.by_id(part.weights, sizes=False),
                    weight_sizes=words.by_id(part.weight_sizes, sizes=True),
                )
            )
            first += parts[-1].weights.shape[1]
        binary = {bool(words.vectorizer.binary) for words in vocabularies.values() if words.is_sum_of_words}
        if len(binary) > 1:
            raise UnsupportedError(
                "The pipeline has vectorizers with and without binary=True, which audits do not cover."
            )
        features = PipelineFeatures(
            types,
            tuple(self.texts),
            self.fills,
            word_counts=False in binary,
            encoders=encoders,
            vocabularies=vocabularies,
        )
        weights, sizes = np.hstack([part.weights for part in parts]), np.hstack([part.weight_sizes for part in parts])
        return (
            features,
            Affine(weights, self.bias, sizes, self.bias_sizes, self.terms),
            _names(features, table.rename_columns(columns)),
        )

    def _branches(self, transformer: Any, columns: list[str], score: Affine) -> None:
        for name, branch, selection in transformer.transformers_:
            outputs = transformer.output_indices_[name]
            if outputs.start < outputs.stop:
                share = score.part(outputs).scaled((transformer.transformer_weights or {}).get(name, 1))
                self.unwind(flat_steps(branch), _selected(columns, selection), share)

    def _one_hot(self, encoder: Any, imputer: Any, columns: list[str], score: Affine) -> None:
        """Ask the encoder itself, so that dropped and infrequent categories come out as it treats them."""
        base = _objects([values[0] for values in encoder.categories_])[None]
        takes_unknown = encoder.handle_unknown != "error"

        def encoded(rows: np.ndarray) -> Any:
            with warnings.catch_warnings(action="ignore"):  # about unknown categories and missing column names
                hot = encoder.transform(rows)
            return hot if hasattr(hot, "tocsr") else np.asarray(hot)

        at_base = score.projected(encoded(base).T)
        self.bias, self.bias_sizes = self.bias + at_base.weights[:, 0], self.bias_sizes + at_base.weight_sizes[:, 0]
        for position, (column, known) in enumerate(zip(columns, encoder.categories_, strict=True)):
            if others := [value for value in _plain(known) if not _can_be_named(value)]:
                refuse(encoder, f"no rule can name the {type(others[0]).__name__} values of {column!r}; use strings")
            values, spelled = (
                list(known) if known.dtype.kind == "M" else known.tolist(),
                _spelled(_plain(known), column),
            )
            if imputer is not None:
                values, spelled = [*values, imputer.statistics_[position]], [*spelled, ""]
                if values[-1] not in values[:-1]:
                    refuse(imputer, "it fills in a category that the encoder does not know")
            if len(set(spelled)) < len(spelled):
                refuse(encoder, f"it tells blank from missing cells in {column!r}")
            if takes_unknown:
                values.append(_UNSEEN if any(isinstance(value, str) for value in values) else -123456789)
            probes = np.repeat(base, len(values), axis=0)
            probes[:, position] = _objects(values)
            part = score.projected(encoded(probes).T)
            share = part._replace(weights=part.weights - at_base.weights)
            is_given = not isinstance(encoder.categories, str)
            gaps = _gaps_known(known, imputer)
            self.categories[column] = _OneHot(known, imputer is not None, gaps, takes_unknown, is_given, share)


def _plain(categories: np.ndarray) -> list[Any]:
    """As Python's own values. NumPy would turn times in nanoseconds into integers."""
    kind = categories.dtype.kind
    return (
        categories.astype(f"{kind}8[us]") if kind in "mM" and "ns" in categories.dtype.name else categories
    ).tolist()


def _objects(values: list[Any]) -> np.ndarray:
    return np.fromiter(values, object, len(values))


def _gap_kind(gap: Any) -> str:
    return "None" if gap is None else "NaN"


def _gaps_known(categories: np.ndarray, imputer: Any) -> set[str]:
    if imputer is None:
        return {_gap_kind(value) for value in categories if is_gap(value)}
    takes_both = str(imputer.missing_values) == "<NA>" or imputer.statistics_.dtype != object
    return {"None", "NaN"} if takes_both else {_gap_kind(imputer.missing_values)}


def _gaps_in(X: Any, position: int) -> set[str]:
    """The kinds of missing cell in a column of a pandas frame. Other frames have only one."""
    if not hasattr(X, "iloc") or X.ndim != 2:
        return set()
    cells = X.iloc[:, position]
    return set(map(_gap_kind, cells[cells.isna()]))


def _check_imputer(imputer: Any) -> None:
    gap = imputer.missing_values
    is_nan = not isinstance(gap, str) and str(gap) in ("None", "nan", "<NA>")
    if imputer.add_indicator or not is_nan or any(value != value for value in imputer.statistics_):
        refuse(imputer, "it adds or drops columns, or replaces a value other than NaN")


def _can_be_named(category: Any) -> bool:
    is_missing = str(category) in ("None", "<NA>", "NaT")
    return is_missing or isinstance(category, (str, bytes, Decimal, datetime.date, *_NUMBERS))


def _distinct_cells(kind: pa.DataType, count: int) -> Iterator[str]:
    """Up to `count` values that a column of this type can hold."""
    if kind == pa.bool_():
        return iter(("false", "true"))
    if pa.types.is_temporal(kind):
        suffix = " 00:00:00Z" if getattr(kind, "tz", None) else ""
        return (f"{np.datetime64(day, 'D')}{suffix}" for day in range(count))
    prefix = "unlisted " if declared_type(pa.field("", kind)) == "string" else ""
    return (f"{prefix}{number}" for number in range(count))


def _selected(columns: list[str], selection: Any) -> list[str]:
    if isinstance(selection, slice):
        if isinstance(selection.start or selection.stop, str):
            stop = None if selection.stop is None else columns.index(selection.stop) + 1
            return columns[columns.index(selection.start or columns[0]) : stop]
        return columns[selection]
    chosen = np.atleast_1d(np.asarray(selection))
    return chosen.tolist() if chosen.dtype.kind in "OUT" else np.array(columns, object)[chosen].tolist()


def _spelled(values: list[Any], column: str) -> list[str]:
    """Categories as a column of them reads once it is turned to strings."""
    cells = convert(pa.chunked_array([pa.array(values, from_pandas=True)]), column, "string")
    spelled = [cell or "" for cell in cells.to_pylist()]
    if any(isinstance(value, datetime.datetime) for value in values):  # a column of whole seconds takes no fraction
        return [re.sub(r"\.0+(?!\d)", "", cell) for cell in spelled]
    return spelled


def _names(features: PipelineFeatures, table: pa.Table) -> Names:
    words, ids, columns = [], [np.zeros(0, np.uint64)], []
    for position, (column, vocabulary) in enumerate(features.vocabularies.items()):
        known = vocabulary.known_words(table[column][:2000].to_pylist())
        words += known
        ids.append(vocabulary.ids(known))
        columns += [position] * len(known)
    categories = {column: tuple(encoder.known) for column, encoder in features.encoders.items()}
    return Names(
        np.concatenate(ids), np.ones(len(words), np.uint32), np.array(columns, np.uint16), tuple(words), categories
    )
