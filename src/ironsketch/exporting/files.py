"""Writing a model to a file that runs without Python."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

from ironsketch.atomic import HEADER, ONNX, FileKind, check_output, write_atomically
from ironsketch.errors import InputError, UnsupportedError
from ironsketch.exporting.codes import codes_of
from ironsketch.exporting.convention import choose_convention
from ironsketch.exporting.header import c_header
from ironsketch.exporting.onnx_graph import onnx_model
from ironsketch.exporting.summary import Exported
from ironsketch.model.additive import AdditiveScore
from ironsketch.model.linear import LinearScore
from ironsketch.model.model import Model, own_model
from ironsketch.model.terms import terms_of
from ironsketch.validation import check_choice


def _write_sum(
    model: Model, kind: FileKind, stem: str, categories: str | None, *numbers: Any
) -> tuple[str | bytes, Exported]:
    linear = terms_of(model.score).linear
    convention = choose_convention(linear, *numbers)
    if kind is ONNX and categories == "strings":
        raise UnsupportedError("ONNX cannot read the spellings of a category as Python does, so it takes enum values.")
    codes = codes_of(linear) if model.features.strings and (kind is ONNX or categories == "enum") else None
    return c_header(model, convention, codes, stem) if kind is HEADER else onnx_model(model, convention, codes)


# By score.
WRITERS: dict[type, Callable[..., tuple[str | bytes, Exported]]] = {LinearScore: _write_sum, AdditiveScore: _write_sum}


def export(
    model: Any,
    path: str | Path,
    *,
    input: str = "double",
    scale: int = 1,
    features: int | None = None,
    categories: str | None = None,
) -> Exported:
    """Write a linear model or scorecard as a C99 header (`NAME.h`) or ONNX graph (`NAME.onnx`) that predicts alike.

    Args:
        model: a fitted `OnlineLinear`, `WMSketch`, `AWMSketch`, `CompactClassifier` or `Scorecard`; or a
            scikit-learn linear classifier, alone or after affine steps, which are folded into its weights.
        path: the file to write. Its suffix chooses the format.
        input: the type of the input numbers: double, float, uint8, int8, uint16, int16, uint32 or int32.
            In C, a compact model or scorecard needs no floating-point arithmetic unless this is double.
        scale: the integer input that stands for 1, such as 255 for a model trained on pixels / 255.
        features: the length of the input, for a model trained on LIBSVM ids. By default it ends at the largest id
            seen in training.
        categories: how categories are passed: "strings", the default in C, or "enum", as whole numbers that the file
            lists, which needs no tokenizer. ONNX takes enum values only.

    Raises:
        UnsupportedError: the exported code could not match this model's predictions.

    Examples:
        >>> export(model, "spam.h").arithmetic
        'float64'
    """
    if categories is not None:
        check_choice("categories", categories, ("strings", "enum"))
    path, ours = Path(path), _model_of(model)
    check_output(path, kind := _kind_of(path))
    if type(ours.score) not in WRITERS:
        raise UnsupportedError(f"Only linear models and scorecards can be exported, and not this {ours.description}.")
    content, summary = WRITERS[type(ours.score)](ours, kind, path.stem, categories, input, scale, features)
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
