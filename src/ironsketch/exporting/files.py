"""Writing a model to a file that runs without Python."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

from ironsketch.atomic import HEADER, ONNX, FileKind, check_output, write_atomically
from ironsketch.errors import InputError, UnsupportedError
from ironsketch.exporting.convention import choose_convention
from ironsketch.exporting.header import c_header
from ironsketch.exporting.onnx_graph import onnx_model
from ironsketch.exporting.summary import Exported
from ironsketch.model.linear import LinearScore
from ironsketch.model.model import Model, own_model


def _write_linear(model: Any, kind: FileKind, stem: str, *inputs: Any) -> tuple[str | bytes, Exported]:
    convention = choose_convention(model.score, *inputs)
    return c_header(model, convention, stem) if kind is HEADER else onnx_model(model.score, convention)


WRITERS: dict[type, Callable[..., tuple[str | bytes, Exported]]] = {LinearScore: _write_linear}  # by score


def export(
    model: Any, path: str | Path, *, input: str = "double", scale: int = 1, features: int | None = None
) -> Exported:
    """Write a linear model as a C99 header (`NAME.h`) or an ONNX graph (`NAME.onnx`) that predicts as it does.

    Args:
        model: a fitted `OnlineLinear`, `WMSketch`, `AWMSketch` or `CompactClassifier`; or a scikit-learn linear
            classifier, alone or after affine steps, which are folded into its weights.
        path: the file to write. Its suffix chooses the format.
        input: the type of the input numbers: double, float, uint8, int8, uint16, int16, uint32 or int32.
            In C, a compact model on integers or text uses integer arithmetic only.
        scale: the integer input that stands for 1, such as 255 for a model trained on pixels / 255.
        features: the length of the input, for a model trained on LIBSVM ids. By default it ends at the largest id
            seen in training.

    Raises:
        UnsupportedError: the exported code could not match this model's predictions.

    Examples:
        >>> export(model, "spam.h").arithmetic
        'float64'
    """
    path, ours = Path(path), _model_of(model)
    check_output(path, kind := _kind_of(path))
    if type(ours.score) not in WRITERS:
        raise UnsupportedError(
            f"Only linear models can be exported. A {ours.kind} model compares each row with stored points."
        )
    content, summary = WRITERS[type(ours.score)](ours, kind, path.stem, input, scale, features)
    write_atomically(path, content, kind)
    return summary


def _kind_of(path: Path) -> FileKind:
    if path.suffix.lower() not in (".h", ".onnx"):
        raise InputError(f"Cannot tell what to write from the name {path.name!r}: end it in .h or .onnx.")
    return HEADER if path.suffix.lower() == ".h" else ONNX


def _model_of(model: Any) -> Model:
    if ours := own_model(model):
        return ours
    from ironsketch.interop.exportable import (
        folded_model,  # it imports scikit-learn, which the command line never needs
    )

    return folded_model(model)
