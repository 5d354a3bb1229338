"""What each value of an encoded column adds to the score, found by putting it through the pipeline."""

from __future__ import annotations

import datetime
import re
from collections.abc import Iterator
from decimal import Decimal
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
from sklearn.utils import _safe_indexing

from ironsketch.errors import InputError
from ironsketch.features.labels import as_number
from ironsketch.interop.affine import refuse
from ironsketch.interop.branches import Unwinder
from ironsketch.interop.features import EncodedCategory, as_day
from ironsketch.readers.frames import convert, declared_type
from ironsketch.readers.memory import GAP_CELLS, is_gap

_UNSEEN = "\x00unseen"
_NUMBERS = (int, float, np.number, np.bool_)


class CategoryProber:
    def __init__(self, pipeline: Unwinder, field: pa.Field, cells: Any, has_gaps: bool) -> None:
        """`cells` is the column as pandas or an array of objects holds it, or None: no other has two kinds of gap."""
        self.pipeline, self.column, self.cells = pipeline, field.name, cells
        self.has_gaps = has_gaps
        self.kind = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
        self.encodings = list(pipeline.tracer.encodings[self.column].values())
        self.shares: list[np.ndarray] = []  # by id: what it adds to each output, and the size of that

    def reading(self, first: int) -> EncodedCategory:
        """The column's reading, with ids from `first` on. Fills `shares`."""
        values, plain, seen_gaps = self._known()
        spelled = _spelled(plain, self.column)
        ids = {cell: key for cell, key in zip(spelled, self._ids(values, first), strict=True) if key is not None}
        if len(set(spelled)) < len(spelled) or ("" in ids and (seen_gaps or self.has_gaps)):
            refuse(self.encodings[0].encoder, f"it tells blank from missing cells in {self.column!r}")
        is_dated = any(isinstance(value, datetime.date) for value in plain)
        # NumPy prints a float32 by its shortest spelling, which is how a rule writes it.
        by_value = {
            as_day(cell) if is_dated else as_number(value): ids[cell]
            for cell, value in zip(spelled, values, strict=True)
            if cell in ids and (is_dated or isinstance(value, _NUMBERS))
        }
        (unknown,) = self._ids([_UNSEEN if any(isinstance(value, str) for value in values) else -123456789], first)
        found = EncodedCategory(self.column, ids, unknown, by_value, as_day if is_dated else as_number, "" not in ids)
        if any(not isinstance(encoder.categories, str) for encoder, _ in self.encodings) and unknown is not None:
            # The categories were a setting, so training may have seen others. One stands for them all under to="any".
            strangers = (cell for cell in _distinct_cells(self.kind, len(ids) + 1) if found.find(cell) == unknown)
            ids |= dict.fromkeys(islice(strangers, 1), unknown)
        found.trained = list(ids)
        if "" not in ids:
            self._add_gaps(found, seen_gaps, first)
        lacks_some = not ids.keys() >= set(spelled) or bool(seen_gaps and found.gap is None)
        if lacks_some and self.pipeline.decision.fills_gaps:
            reason = f"it fills in the NaN that a category of {self.column!r} becomes; impute it in the pipeline"
            refuse(self.pipeline.decision.classifier, reason)
        return found

    def _known(self) -> tuple[list[Any], list[Any], set[str]]:
        """The values that some step names, as it holds them and as Python's own; and the kinds of gap among them."""
        named = [_objects(self.pipeline.tracer.missing_values[self.column])] + [known for _, known in self.encodings]
        values, gaps = dict[Any, Any](), set()
        for known in named[::-1]:
            for value, plain in zip(known, _plain(known), strict=True):
                if is_gap(plain):
                    gaps.add(_gap_kind(value))
                elif not isinstance(plain, (str, bytes, Decimal, datetime.date, *_NUMBERS)):
                    reason = f"no rule can name the {type(plain).__name__} values of {self.column!r}; use strings"
                    refuse(self.encodings[0].encoder, reason)
                # scikit-learn turns pandas' categorical and nullable booleans into floats.
                elif self.kind == pa.bool_() and plain in (0, 1):
                    values[bool(plain)] = value
                elif self._holds(plain):
                    values[plain] = value
        return list(values.values()), list(values), gaps

    def _holds(self, value: Any) -> bool:
        """An imputer may fill a column of numbers with a word, which only a gap can then reach."""
        return not isinstance(value, str) or _is_string(self.kind) or self.kind == pa.null()

    def _add_gaps(self, found: EncodedCategory, seen: set[str], first: int) -> None:
        """The empty cell is the gap as the rows hold it. pandas has a second kind, which a pipeline may tell apart."""
        is_object = self.cells is not None and self.cells.dtype == object
        holds_strings = _is_string(self.kind)
        held = set(map(_gap_kind, filter(is_gap, self.cells))) if is_object else set()
        own = "None" if held == {"None"} or (self.cells is None and holds_strings) else "NaN"
        kinds = ["NaN", "None"] if is_object or (self.cells is not None and holds_strings) else [own]
        ids = {kind: self._ids([self._gap(kind)], first)[0] for kind in kinds}
        alike = len({None if key is None else self.shares[key - first].tobytes() for key in ids.values()}) == 1
        if len(held) > 1 and not alike:
            raise InputError(
                f"The column {self.column!r} holds both None and NaN, which this pipeline tells apart. Make them "
                "alike, both here and wherever the model predicts."
            )
        found.gap, found.holds_marks = ids[own], holds_strings
        if not alike:
            found.marked_gaps = {GAP_CELLS[kind]: key for kind, key in ids.items() if key is not None}
            found.trained_gaps = [key for kind, key in ids.items() if kind in seen and key is not None]
        if not alike and holds_strings:
            found.trained += [cell for cell, key in found.marked_gaps.items() if key in found.trained_gaps]
        elif seen and found.gap is not None:
            found.trained.append("")

    def _gap(self, kind: str) -> Any:
        if kind == "None":
            return None
        gaps = [value for _, known in self.encodings for value in known if is_gap(value) and value is not None]
        if self.cells is not None and str(self.cells.dtype).startswith("string"):
            return self.cells.dtype.na_value
        return gaps[0] if gaps else np.nan

    def _ids(self, values: list[Any], first: int) -> list[int | None]:
        """A new id for each value, or None for one on which the pipeline fails."""
        if not values:
            return []
        try:
            shares = self._added(values)
        except InputError:
            halves = values[: len(values) // 2], values[len(values) // 2 :]
            return [None] if len(values) == 1 else [key for half in halves for key in self._ids(half, first)]
        ids: list[int | None] = []
        for share in shares:
            ids.append(first + len(self.shares) if np.isfinite(share).all() else None)
            self.shares += [share] * (ids[-1] is not None)
        return ids

    def _added(self, values: list[Any]) -> np.ndarray:
        """By value: what it adds to each output, and the size of that."""
        tracer = self.pipeline.tracer
        at, first_row = tracer.columns.index(self.column), np.zeros(len(values), int)
        if hasattr(tracer.sample, "iloc"):
            probes = _safe_indexing(tracer.sample, first_row).reset_index(drop=True)
            probes.isetitem(at, type(probes.iloc[:, at])(_objects(values), dtype=object))
        else:
            probes = np.asarray(tracer.sample).astype(object)[first_row]
            probes[:, at] = _objects(values)
        total = np.zeros((2, len(values), len(self.pipeline.constant.bias)))
        for branch in self.pipeline.branches:
            if any(output.columns == (self.column,) for output in branch.places):  # even at no weight, it may fail
                total += branch.adds(probes, branch.reading([self.column]))
        return total.swapaxes(0, 1)


def _plain(categories: np.ndarray) -> list[Any]:
    """As Python's own values. NumPy would turn times in nanoseconds into integers."""
    kind = categories.dtype.kind
    is_fine = kind in "mM" and "ns" in categories.dtype.name
    return list((categories.astype(f"{kind}8[us]") if is_fine else categories).tolist())


def _objects(values: list[Any]) -> np.ndarray:
    return np.fromiter(values, object, len(values))


def _is_string(kind: pa.DataType) -> bool:
    return declared_type(pa.field("", kind)) == "string"


def _gap_kind(gap: Any) -> str:
    return "None" if gap is None else "NaN"


def _distinct_cells(kind: pa.DataType, count: int) -> Iterator[str]:
    """Up to `count` values that a column of this type can hold."""
    if kind == pa.bool_():
        return iter(("false", "true"))
    if pa.types.is_temporal(kind):
        suffix = " 00:00:00Z" if getattr(kind, "tz", None) else ""
        return (f"{np.datetime64(day, 'D')}{suffix}" for day in range(count))
    prefix = "unlisted " if _is_string(kind) else ""
    return (f"{prefix}{number}" for number in range(count))


def _spelled(values: list[Any], column: str) -> list[str]:
    """Categories as a column of them reads once it is turned to strings."""
    cells = convert(pa.chunked_array([pa.array(values, from_pandas=True)]), column, "string")
    spelled = [cell or "" for cell in cells.to_pylist()]
    if any(isinstance(value, datetime.datetime) for value in values):  # a column of whole seconds takes no fraction
        return [re.sub(r"\.0+(?!\d)", "", cell) for cell in spelled]
    return spelled
