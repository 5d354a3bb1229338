"""How each of the input's columns is read: as a number, a curve, a category or text, or left to the pipeline."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ironsketch.errors import InputError, UnsupportedError
from ironsketch.features.featurizer import number_matrix
from ironsketch.features.inputs import Inputs, Matrix, input_count, is_mixed, matrix_table
from ironsketch.interop.affine import Affine
from ironsketch.interop.branches import Branch, Unwinder
from ironsketch.interop.categories import CategoryProber
from ironsketch.interop.curves import CurveProber
from ironsketch.interop.features import PipelineFeatures
from ironsketch.interop.frozen import Frozen
from ironsketch.interop.running import Native, Select
from ironsketch.interop.tfidf import vocabulary_of
from ironsketch.interop.tracing import Output, Shape
from ironsketch.model.curved import Curves
from ironsketch.model.names import Names
from ironsketch.readers.batch import ColumnType
from ironsketch.readers.faults import RowError
from ironsketch.readers.frames import convert, declared_type
from ironsketch.readers.rows import DenseRows
from ironsketch.threats.threat import Threat

_MOST_CELLS = 2**27  # of sparse rows that are made dense
_CHECKED_ROWS = 256
_NARROW = (pa.float32(), pa.int16(), pa.uint16())  # from which NumPy computes in float32
_BYTES = (pa.int8(), pa.uint8(), pa.bool_())  # which become float32 beside it, and float64 by themselves


class Reduction(NamedTuple):
    features: PipelineFeatures
    score: Affine  # by id
    names: Names
    curves: tuple[Curves, ...]


class ColumnReader:
    """Only the columns that the threat can move need a reading. The pipeline itself scores the others."""

    def __init__(self, pipeline: Unwinder, native: Native, inputs: Inputs) -> None:
        self.pipeline, self.tracer, self.native, self.inputs = pipeline, pipeline.tracer, native, inputs
        self.columns = self.tracer.columns if isinstance(inputs, Matrix) else inputs.column_names
        self.uses: dict[str, list[tuple[Branch, Output]]] = defaultdict(list)
        for branch in pipeline.branches:
            for output in branch.weighted:
                for column in output.columns:
                    self.uses[column].append((branch, output))
        self.unreadable: list[str] = []
        self.types = {column: self._type(at, column) for at, column in enumerate(self.columns)}

    def reduction(self, threat: Threat) -> Reduction:
        free = self._free(threat)
        for column in free:
            self._check(column)
        numbers = [column for column, kind in self.types.items() if kind != "string" and self.uses[column]]
        linear = [column for column in numbers if self._is_linear(column)]
        curved = [column for column in numbers if column in free]
        curved = [] if set(curved) <= set(linear) else curved
        linear = [] if curved else linear  # curves keep their gaps, so no other number is filled in here
        strings = [column for column in self.columns if column in free and self.types[column] == "string"]
        texts = [column for column in strings if Shape.TEXT in self._shapes(column)]
        frozen = self._frozen({*linear, *curved, *strings}, self._is_narrow() and not set(numbers).isdisjoint(free))

        every = [column for column, kind in self.types.items() if kind != "string"]
        outputs, is_linear = len(self.pipeline.constant.bias), set(linear)
        shares = [self._share(column) if column in is_linear else np.zeros((2, outputs, 1)) for column in every]
        shares += [np.eye(2 * outputs).reshape(2, outputs, -1)] if frozen else []
        encoders, vocabularies = {}, {}
        for column in strings:
            first = sum(share.shape[2] for share in shares)
            if column in texts:
                ((branch, _),) = self.uses[column]
                steps = [step for step in branch.steps if not isinstance(step, Select)]
                words = vocabularies[column] = vocabulary_of(steps, first)
                by_id = (
                    words.by_id(branch.score.weights, sizes=False),
                    words.by_id(branch.score.weight_sizes, sizes=True),
                )
                shares.append(np.array(by_id))
            elif column in self.tracer.encodings:
                prober = self._category_prober(column)
                encoders[column] = prober.reading(first)
                shares.append(np.stack(prober.shares, axis=2))
        fills = {column: fill for column in linear if (fill := self.uses[column][0][1].fill) is not None}
        fills |= {column: 0.0 for column in every if not self.uses[column]}  # so that a rule may blank them
        curves, score = tuple[Curves, ...](), self.pipeline.constant
        if curved:
            curves, reads_gaps, sizes = self._curves(curved, np.flatnonzero(np.isin(every, curved)))
            fills |= {column: np.nan for column, reads in zip(curved, reads_gaps, strict=True) if reads}
            score = score._replace(bias_sizes=score.bias_sizes + sizes)
        features = PipelineFeatures(
            self.types,
            tuple(texts),
            {column: float(fill) for column, fill in fills.items()},
            word_counts=_counts_words(vocabularies.values()),
            keeps_gaps=bool(curved),
            encoders=encoders,
            vocabularies=vocabularies,
            frozen=frozen,
            unreadable=tuple(self.unreadable),
        )
        weights, sizes = np.concatenate([np.zeros((2, outputs, 0)), *shares], axis=2)
        score = score._replace(weights=weights, weight_sizes=sizes, is_single=score.is_single or self._is_narrow())
        return Reduction(features, score, _names(features, self._table), curves)

    @cached_property
    def _table(self) -> pa.Table:
        if not isinstance(self.inputs, Matrix):
            return self.inputs
        if not isinstance(self.inputs.rows, DenseRows) and input_count(self.inputs) * len(self.columns) > _MOST_CELLS:
            raise UnsupportedError(
                f"Steps that are not affine are proved on dense rows, and X would have more than {_MOST_CELLS:,} "
                "cells. Certify fewer rows at a time."
            )
        return matrix_table(self.inputs)

    def _shapes(self, column: str) -> set[Shape]:
        return {output.shape for _, output in self.uses[column]}

    def _type(self, at: int, column: str) -> ColumnType:
        is_category = column in self.tracer.encodings and self._shapes(column) <= {Shape.CATEGORY, Shape.GAP}
        if is_category or column in self.tracer.vectorized:
            kind: ColumnType = "string"
        elif isinstance(self.inputs, Matrix) or self._shapes(column) - {Shape.UNKNOWN, Shape.GAP, Shape.CATEGORY}:
            return "number"
        elif pa.types.is_nested(self.inputs.field(at).type) or isinstance(self.inputs[at].type, pa.BaseExtensionType):
            kind = "string"
        else:
            kind = declared_type(self.inputs.field(at))
        try:
            if not isinstance(self.inputs, Matrix):
                convert(self.inputs[at], column, kind)
        except (RowError, InputError):
            self.unreadable.append(column)
        return kind

    def _free(self, threat: Threat) -> Collection[str]:
        """The columns that the threat may move, at any budget."""
        strings = [column for column, kind in self.types.items() if kind == "string" and self.uses[column]]
        # A step that is not known may be a vectorizer too, so only a string that is encoded is surely not text.
        texts = [column for column in strings if self._shapes(column) - {Shape.CATEGORY, Shape.GAP}]
        threat = threat if threat.budget >= 1 else threat.with_budget(1)
        free = threat.free_columns(PipelineFeatures(self.types, tuple(texts), {}))
        return dict.fromkeys(self.columns if free is None else free)

    def _check(self, column: str) -> None:
        faults, shapes = [output.fault for _, output in self.uses[column] if output.fault], self._shapes(column)
        is_text, is_category = Shape.TEXT in shapes, column in self.tracer.encodings
        if (is_text and len(self.uses[column]) > 1) or (is_category and shapes - {Shape.CATEGORY, Shape.GAP}):
            faults.append("The pipeline has no proof: it reads one column twice, in ways that do not add up.")
        elif self.types[column] != "number" and shapes and not is_text and not is_category:
            faults.append("The pipeline has no proof: it reads only whether a string or date is missing.")
        elif column in self.unreadable and shapes:
            faults.append(
                f"The pipeline has no proof: no rule can name {self._table[column].type} values; use strings."
            )
        if faults:
            raise UnsupportedError(
                f"{faults[0]} The threat can change {column!r}, which goes through it. If an attacker cannot, name "
                "the other columns in the threat."
            )

    def _is_linear(self, column: str) -> bool:
        kinds = {output for _, output in self.uses[column]}
        return len(kinds) == 1 and all(output.shape is Shape.SAME and not output.fault for output in kinds)

    def _share(self, column: str) -> np.ndarray:
        """A linear column's weights and their sizes, by output."""
        parts = [(branch.score, branch.weighted[output]) for branch, output in self.uses[column]]
        by_place = [(score.weights[:, at], score.weight_sizes[:, at]) for score, at in parts]
        return np.concatenate(by_place, axis=2).sum(axis=2, keepdims=True)

    def _category_prober(self, column: str) -> CategoryProber:
        at, like = self.columns.index(column), self.native.like
        cells = (
            getattr(like, "iloc", like)[:, at] if (hasattr(like, "iloc") and like.ndim == 2) or is_mixed(like) else None
        )
        return CategoryProber(self.pipeline, self._table.field(at), cells, self._table[at].null_count > 0)

    def _is_narrow(self) -> bool:
        return any(field.type in _NARROW and self.uses[field.name] for field in self._table.schema)

    def _comes_in_singles(self, field: pa.Field) -> bool:
        return field.type in _NARROW or (field.type in _BYTES and field.name in self.tracer.singles)

    def _frozen(self, read: Collection[str], may_widen: bool) -> Frozen | None:
        others = {column for column in self.columns if column not in read}
        places = [(branch, at) for branch in self.pipeline.branches if len(at := branch.reading(others))]
        return Frozen(places, self.native, self.pipeline.constant.terms, may_widen) if places else None

    def _curves(self, columns: list[str], ids: np.ndarray) -> tuple[tuple[Curves, ...], np.ndarray, np.ndarray]:
        """In each precision; which columns take a gap; and what the step functions add to the size of the score."""
        table = self._table.select(columns)
        cells = number_matrix(pa.table({name: convert(table[name], name, "number") for name in columns}), columns)
        first = np.nan_to_num(cells[np.isnan(cells).argmin(axis=0), np.arange(len(columns))], nan=1.0)
        is_single = np.array([self._comes_in_singles(field) for field in table.schema])
        precisions = [is_single] * bool(is_single.any()) + [np.zeros(len(columns), bool)]
        usual = dict(zip(columns, first.tolist(), strict=True))
        probers = [CurveProber(self.pipeline, self.native, self.inputs, usual, single) for single in precisions]
        curves = tuple(prober.curves(ids) for prober in probers)
        for one in curves:
            _check_monotone(one, np.where(np.isnan(cells), first, cells), columns)
        sizes = probers[0].stepped_sizes + np.abs(curves[0].points).sum(axis=1)
        return curves[-1:] if _agree(curves[0], curves[-1]) else curves, probers[0].reads_gaps, sizes


def _check_monotone(curves: Curves, cells: np.ndarray, columns: list[str]) -> None:
    """A check on what is known of the steps, at some of the rows' own numbers and around them."""
    if not len(curves.owners):
        return
    some = cells[:_CHECKED_ROWS]
    tried = np.sort(np.clip(np.vstack([some, some * 0.999, 2 * some + 1, some / 2 - 1]), *curves.domain), axis=0)
    terms = curves.terms(tried)
    rises, least = np.diff(terms, axis=0), 1e-4 * (np.abs(terms[1:]) + 1)
    if (turns := (rises > least).any(axis=0) & (rises < -least).any(axis=0)).any():
        column = columns[curves.owners[turns.argmax()]]
        raise UnsupportedError(f"The pipeline has no proof: its steps on {column!r} turn out not to be monotone.")


def _agree(single: Curves, double: Curves) -> bool:
    """Whether both are step functions that put every float32 on the same step."""
    if len(single.owners) or not np.array_equal(single.steps.starts, double.steps.starts):
        return False
    last = single.steps.uppers.astype(np.float32)
    is_cut = np.isfinite(last)
    cuts, last = double.steps.uppers[is_cut], last[is_cut]
    return bool(((last <= cuts) & (cuts < np.nextafter(last, np.float32(np.inf)))).all())


def _counts_words(vocabularies: Collection[Any]) -> bool:
    binary = {bool(words.vectorizer.binary) for words in vocabularies if words.is_sum_of_words}
    if len(binary) > 1:
        raise UnsupportedError("The threat changes text under vectorizers with and without binary=True; name one.")
    return False in binary


def _names(features: PipelineFeatures, table: pa.Table) -> Names:
    words, ids, columns = [], [np.zeros(0, np.uint64)], []
    for position, (column, vocabulary) in enumerate(features.vocabularies.items()):
        known = vocabulary.known_words(table[column][:2000].to_pylist())
        words += known
        ids.append(vocabulary.ids(known))
        columns += [position] * len(known)
    categories = {column: tuple(encoder.trained) for column, encoder in features.encoders.items()}
    return Names(
        np.concatenate(ids), np.ones(len(words), np.uint32), np.array(columns, np.uint16), tuple(words), categories
    )
