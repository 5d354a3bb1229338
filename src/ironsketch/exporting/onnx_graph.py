"""A linear model or scorecard of numbers and categories as an ONNX graph.

The graph has opset 17. It takes the numbers as `x`, of the input type, and the enum values as `categories`, of type
int32. Both are by row and column, with the columns in their training order. The file's metadata lists them as JSON,
under `numbers` and `categories`.

A scorecard sums in int32 and a linear model in float64, with the same units and missing cells as in C. The outputs are:

- `label`: each row's label.
- `position`: its position in `classes_`.
- `scores`: `decision_function`, by row and class; one column for two classes.
"""

from __future__ import annotations

from functools import singledispatch
from typing import Any

import numpy as np

from ironsketch.errors import UnsupportedError
from ironsketch.exporting.codes import Codes
from ironsketch.exporting.convention import Convention
from ironsketch.exporting.integers import plan_integers
from ironsketch.exporting.onnx_nodes import Graph
from ironsketch.exporting.summary import Exported
from ironsketch.exporting.tables import fills_of, tables_of
from ironsketch.features.labels import Labels
from ironsketch.model.linear import MOST_LISTED_WEIGHTS
from ironsketch.model.model import Model
from ironsketch.model.points import Points


def onnx_model(model: Model, convention: Convention, codes: Codes | None) -> tuple[bytes, Exported]:
    graph, features, outputs = Graph(), model.features, model.labels.outputs
    ranked, arithmetic = _add_scores(model.predictor, graph, model, convention, codes)
    if outputs == 1:  # the first class scores 0
        ranked = graph.node("Pad", [ranked, np.array([0, 1, 0, 0])])
    position = graph.node("ArgMax", [ranked], "position", axis=1, keepdims=0)  # a tie goes to the earlier class
    labels = _label_values(model.labels)
    graph.node("Gather", [labels, position], "label")

    inputs = [graph.port("x", convention.dtype, convention.count)] if convention.count else []
    inputs += [graph.port("categories", np.dtype(np.int32), len(features.categories))] if codes else []
    results = [
        graph.port("label", labels.dtype),
        graph.port("position", np.dtype(np.int64)),
        graph.port("scores", np.dtype(np.float64), outputs),
    ]
    summary = Exported(
        call=f"{', '.join(port.name for port in inputs)} -> label, position, scores",
        input=convention.describe_row(len(features.categories), coded=True),
        arithmetic=arithmetic,
        table_bytes=graph.nbytes,
        categories=codes.by_column if codes else {},
    )
    metadata = {"numbers": features.numbers, "categories": summary.categories} if features.types else {}
    return graph.serialized(inputs, results, summary.input, metadata), summary


@singledispatch
def _add_scores(
    weights: Any, graph: Graph, model: Model, convention: Convention, codes: Codes | None
) -> tuple[str, str]:
    """Add the node "scores", here of any `Weights`. Return the node that ranks the classes, and its arithmetic."""
    if convention.count * model.labels.outputs > MOST_LISTED_WEIGHTS:
        raise UnsupportedError("This model has too many features to list in an ONNX file. Export to a .h file.")
    terms = [_categories(graph, weights.weights(codes.ids), np.float64)] if codes else []
    if convention.count:
        listed = weights.weights(np.arange(convention.count, dtype=np.uint64))
        used = np.flatnonzero(listed.any(axis=0)) if listed.any() else np.zeros(1, np.int64)
        values = _numbers(graph, convention, used)
        if model.features.types and not convention.whole:
            stored, fills = fills_of(model.features), np.zeros(convention.count)
            fills[stored.keys] = stored.rows
            values = graph.node("Where", [graph.node("IsNaN", [values]), fills[used], values])
        terms.append(graph.node("MatMul", [values, listed[:, used].T]))
    return graph.node("Add", [_total(graph, terms), weights.intercept], "scores"), "float64"


@_add_scores.register
def _add_points(
    points: Points, graph: Graph, model: Model, convention: Convention, codes: Codes | None
) -> tuple[str, str]:
    terms = []
    if codes:
        terms.append(_categories(graph, points.key_levels[:, np.isin(points.keys, codes.ids)], np.int32))
    if convention.count:
        terms += _steps(graph, points, convention)
    sums = _total(graph, terms)
    shifted = graph.node("Add", [graph.cast(sums, np.float64), points.bias.astype(np.float64)])
    graph.node("Mul", [shifted, np.array(points.scale, np.float64)], "scores")
    plan = plan_integers(tables_of(points, bool(codes), convention.count), model.features, convention)
    whole = np.dtype(f"int{plan.bits}")
    sums = graph.node("Mul", [graph.cast(sums, whole.type), np.array(plan.ranks, whole)])
    return graph.node("Add", [sums, np.array(plan.intercept, whole)]), whole.name


def _steps(graph: Graph, points: Points, convention: Convention) -> list[str]:
    """Each edge that a number is above adds the rise from one step to the next. NaN is above none, and adds its own."""
    levels, steps = points.step_levels.astype(np.int16), points.steps
    before_edges = np.flatnonzero(np.isfinite(steps.uppers))
    # One more edge and column, worth nothing, keep the arrays from being empty.
    rises = np.pad(levels[:, before_edges + 1] - levels[:, before_edges], ((0, 0), (0, 1)))
    gaps = np.pad(levels[:, steps.gaps], ((0, 0), (0, 1))).astype(np.int8)
    columns = np.append(points.columns.astype(np.int64), 0)
    places = np.repeat(np.arange(len(columns), dtype=np.int32), np.append(points.edge_counts, 1))

    values = _numbers(graph, convention, columns, np.float32)
    edges = np.append(points.edges, np.float32(0))
    tests = [(graph.node("Greater", [graph.node("Gather", [values, places], axis=1), edges]), rises)]
    if not convention.whole:
        tests.append((graph.node("IsNaN", [values]), gaps))
    return [graph.node("MatMul", [graph.cast(test, np.int32), graph.cast(worth.T, np.int32)]) for test, worth in tests]


def _categories(graph: Graph, weights: np.ndarray, dtype: type) -> str:
    # ONNX reads -1, which is pandas' code for an unknown category, as the last row.
    by_code = graph.cast(np.pad(weights.T, ((1, 1), (0, 0))), dtype)
    return graph.node("ReduceSum", [graph.node("Gather", [by_code, "categories"]), np.array([1])], keepdims=0)


def _total(graph: Graph, terms: list[str]) -> str:
    return terms[0] if len(terms) == 1 else graph.node("Add", [terms[0], _total(graph, terms[1:])])


def _numbers(graph: Graph, convention: Convention, used: np.ndarray, dtype: type = np.float64) -> str:
    """The used columns as Python sees them."""
    is_all = np.array_equal(used, np.arange(convention.count))
    values = "x" if is_all else graph.node("Gather", ["x", used.astype(np.int32)], axis=1)
    if convention.scale != 1:
        values = graph.node("Div", [graph.cast(values, np.float64), np.array(float(convention.scale))])
    if convention.through_float32:
        values = graph.cast(values, np.float32)
    return graph.cast(values, dtype)


def _label_values(labels: Labels) -> np.ndarray:
    """The labels as booleans, int64 or float64 where one of those holds them exactly, and else as strings."""
    listed = labels.values.tolist()  # numbers may have come in an object array
    values = np.array(listed)
    is_exact = values.dtype.kind in "bif" and values.tolist() == listed
    return values if is_exact else np.array(labels.spellings, object)
