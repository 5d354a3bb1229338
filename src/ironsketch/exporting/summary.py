"""What an export reports."""

from dataclasses import asdict, dataclass
from typing import Any


@dataclass(frozen=True)
class Exported:
    """What was written.

    Attributes:
        call: the C function's signature, or the ONNX graph's input and outputs.
        input: how to pass a row.
        arithmetic: int32, int64 or float64.
        table_bytes: the model's constant data.
        tokenizer_bytes: the Unicode table of a model that reads strings, which `table_bytes` leaves out.

    Examples:
        >>> export(model, "spam.h").tokenizer_bytes
        0
    """

    call: str
    input: str
    arithmetic: str
    table_bytes: int
    tokenizer_bytes: int = 0

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)
