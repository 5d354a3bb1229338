"""A linear model of numbers as an ONNX graph."""

from __future__ import annotations

from typing import Any

import numpy as np

from ironsketch import __version__
from ironsketch.errors import UnsupportedError
from ironsketch.exporting.convention import Convention
from ironsketch.exporting.summary import Exported
from ironsketch.exporting.tables import fills_of
from ironsketch.features.labels import Labels
from ironsketch.model.linear import MOST_LISTED_WEIGHTS, LinearScore

_OPSET, _IR_VERSION = 17, 8  # old enough for most runtimes


def onnx_model(score: LinearScore, convention: Convention) -> tuple[bytes, Exported]:
    if score.features.strings:
        raise UnsupportedError(
            f"ONNX takes numbers only, and the column {score.features.strings[0]!r} holds strings: "
            "ONNX has no operator for this model's hash. Export to a .h file."
        )
    if convention.count * score.labels.outputs > MOST_LISTED_WEIGHTS:
        raise UnsupportedError("This model has too many features to list in an ONNX file. Export to a .h file.")
    weights = score.weights.weights(np.arange(convention.count, dtype=np.uint64))
    used = np.flatnonzero(weights.any(axis=0)) if weights.any() else np.zeros(1, np.int64)

    graph = _Graph()
    values = _read_numbers(graph, score, convention, used)
    sums = graph.node("MatMul", [values, weights[:, used].T])
    scores = graph.node("Add", [sums, score.intercept], "scores")
    if score.labels.outputs == 1:  # the first class scores 0
        scores = graph.node("Pad", [scores, np.array([0, 1, 0, 0])])
    position = graph.node("ArgMax", [scores], "position", axis=1, keepdims=0)  # a tie goes to the earlier class
    labels = _label_values(score.labels)
    graph.node("Gather", [labels, position], "label")

    inputs = [graph.port("x", convention.dtype, convention.count)]
    outputs = [
        graph.port("label", labels.dtype),
        graph.port("position", np.dtype(np.int64)),
        graph.port("scores", np.dtype(np.float64), score.labels.outputs),
    ]
    summary = Exported("x -> label, position, scores", convention.describe(), "float64", graph.nbytes)
    return graph.serialized(inputs, outputs, summary.input), summary


def _read_numbers(graph: _Graph, score: LinearScore, convention: Convention, used: np.ndarray) -> str:
    """The used columns as Python sees them, in float64."""
    values = "x" if len(used) == convention.count else graph.node("Gather", ["x", used.astype(np.int32)], axis=1)
    values = graph.cast(values, np.float64)
    if convention.scale != 1:
        values = graph.node("Div", [values, np.array(float(convention.scale))])
    if convention.through_float32:
        values = graph.cast(graph.cast(values, np.float32), np.float64)
    if score.features.types and not convention.whole:
        listed, fills = fills_of(score.features), np.zeros(convention.count)
        fills[listed.keys] = listed.rows
        values = graph.node("Where", [graph.node("IsNaN", [values]), fills[used], values])
    return values


def _label_values(labels: Labels) -> np.ndarray:
    """The labels as booleans, int64 or float64 where one of those holds them exactly, and else as strings."""
    listed = labels.values.tolist()  # numbers may have come in an object array
    values = np.array(listed)
    is_exact = values.dtype.kind in "bif" and values.tolist() == listed
    return values if is_exact else np.array(labels.spellings, object)


class _Graph:
    """Nodes and constants, as they are added."""

    def __init__(self) -> None:
        try:
            from onnx import helper, numpy_helper
        except ImportError:
            raise UnsupportedError("Export to ONNX needs the onnx package: pip install 'ironsketch[onnx]'") from None
        self.helper, self.tensor = helper, numpy_helper.from_array
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.nbytes = 0

    def node(self, operator: str, inputs: list[str | np.ndarray], output: str = "", **attributes: Any) -> str:
        output = output or f"{operator.lower()}_{len(self.nodes)}"
        names = [source if isinstance(source, str) else self._constant(source) for source in inputs]
        self.nodes.append(self.helper.make_node(operator, names, [output], **attributes))
        return output

    def cast(self, source: str, dtype: type) -> str:
        return self.node("Cast", [source], to=self.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def port(self, name: str, dtype: np.dtype, *shape: int) -> Any:
        return self.helper.make_tensor_value_info(name, self.helper.np_dtype_to_tensor_dtype(dtype), ["rows", *shape])

    def serialized(self, inputs: list[Any], outputs: list[Any], description: str) -> bytes:
        model = self.helper.make_model(
            self.helper.make_graph(self.nodes, "ironsketch", inputs, outputs, self.constants),
            opset_imports=[self.helper.make_opsetid("", _OPSET)],
            ir_version=_IR_VERSION,
            producer_name="ironsketch",
            producer_version=__version__,
            doc_string=f"Each row of x: {description}.",
        )
        return model.SerializeToString()

    def _constant(self, values: np.ndarray) -> str:
        self.constants.append(self.tensor(values, f"constant_{len(self.constants)}"))
        self.nbytes += len(self.constants[-1].raw_data) + sum(map(len, self.constants[-1].string_data))
        return self.constants[-1].name
