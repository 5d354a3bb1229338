"""What an export reports."""

from dataclasses import asdict, dataclass, field
from typing import Any


@dataclass(frozen=True)
class Exported:
    """What was written.

    Attributes:
        call: the C function's signature, or the ONNX graph's input and outputs.
        input: how to pass a row.
        arithmetic: int32, int64 or float64; or "exact fixed point", which adds up floats in integers.
        table_bytes: the model's constant data.
        tokenizer_bytes: the Unicode table of a model that reads strings, which `table_bytes` leaves out.
        categories: where categories are passed as enum values, the value of each, by column. Any other is 0.

    Examples:
        >>> export(model, "spam.h").tokenizer_bytes
        0
    """

    call: str
    input: str
    arithmetic: str
    table_bytes: int
    tokenizer_bytes: int = 0
    categories: dict[str, dict[str, int]] = field(default_factory=dict)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)
