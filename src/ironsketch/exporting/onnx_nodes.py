"""Building an ONNX graph node by node."""

from __future__ import annotations

import json
from typing import Any

import numpy as np

from ironsketch import __version__
from ironsketch.errors import UnsupportedError

_OPSET, _IR_VERSION = 17, 8  # old enough for most runtimes


class Graph:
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

    def cast(self, source: str | np.ndarray, dtype: type) -> str:
        return self.node("Cast", [source], to=self.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def port(self, name: str, dtype: np.dtype, *shape: int) -> Any:
        return self.helper.make_tensor_value_info(name, self.helper.np_dtype_to_tensor_dtype(dtype), ["rows", *shape])

    def serialized(self, inputs: list[Any], outputs: list[Any], description: str, metadata: dict[str, Any]) -> bytes:
        model = self.helper.make_model(
            self.helper.make_graph(self.nodes, "ironsketch", inputs, outputs, self.constants),
            opset_imports=[self.helper.make_opsetid("", _OPSET)],
            ir_version=_IR_VERSION,
            producer_name="ironsketch",
            producer_version=__version__,
            doc_string=f"Each row: {description}.",
        )
        self.helper.set_model_props(model, {key: json.dumps(value) for key, value in metadata.items()})
        return model.SerializeToString()

    def _constant(self, values: np.ndarray) -> str:
        self.constants.append(self.tensor(values, f"constant_{len(self.constants)}"))
        self.nbytes += len(self.constants[-1].raw_data) + sum(map(len, self.constants[-1].string_data))
        return self.constants[-1].name
