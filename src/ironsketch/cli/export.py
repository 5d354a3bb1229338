"""ironsketch export"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from ironsketch.cli.options import Json, ModelPath
from ironsketch.cli.output import show, table


def export(
    model: ModelPath,
    /,
    *,
    output: Annotated[Path, Parameter(name=("--output", "-o"))],
    input: str = "double",
    scale: int = 1,
    features: int | None = None,
    categories: str | None = None,
    json: Json = False,
) -> None:
    """Write a linear model or scorecard as a C header or an ONNX graph.

    Args:
        output: NAME.h or NAME.onnx.
        input: The type of the input numbers: double, float, uint8, int8, uint16, int16, uint32 or int32.
        scale: The integer input that stands for 1, such as 255 for a model trained on pixels / 255.
        features: The length of the input, for a model trained on LIBSVM ids.
        categories: How categories are passed: strings (the default in C) or enum, which needs no tokenizer.
    """
    from ironsketch.exporting import files
    from ironsketch.model.file import load_model

    loaded = load_model(model)
    written = files.export(loaded, output, input=input, scale=scale, features=features, categories=categories)
    facts = {"output": str(output)} | written.to_dict()
    listed = {name: fact for name, fact in facts.items() if name != "categories"}  # the file lists those
    rows = [(name.replace("_", " "), f"{fact:,}" if isinstance(fact, int) else fact) for name, fact in listed.items()]
    is_avoidable = written.tokenizer_bytes and not loaded.features.texts
    show(facts, json, table(rows), "With --categories enum, the header needs no tokenizer." if is_avoidable else "")
