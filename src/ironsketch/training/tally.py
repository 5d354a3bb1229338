"""What training counts as it goes: each row's class against the class predicted just before the row was learned."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ironsketch.model.model import Model


def confusion_of(codes: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
    """The rows by true class and predicted class."""
    return np.bincount(codes.astype(np.intp) * classes + predicted, minlength=classes**2).reshape(classes, classes)


def with_tally(model: Model, confusion: np.ndarray, **figures: Any) -> Model:
    """The model, with the counts of rows that it met for the first time added to its own."""
    training = {name: value for name, value in model.training.items() if name != "last_pass"}
    rows = int(confusion.sum())
    counts = {
        "rows": training.get("rows", 0) + rows,
        "mistakes": training.get("mistakes", 0) + rows - int(confusion.trace()),
        "confusion": (confusion + training.get("confusion", 0)).tolist(),
    }
    return replace(model, training=training | counts | figures)


def with_last_pass(model: Model, confusion: np.ndarray) -> Model:
    """Note how often each class occurred and was predicted in a later pass, when the model was nearly finished."""
    totals = {"occurred": confusion.sum(axis=1).tolist(), "predicted": confusion.sum(axis=0).tolist()}
    return replace(model, training=model.training | {"last_pass": totals})


def rows_by_class(model: Model) -> np.ndarray:
    """How many rows of each class the model has counted."""
    return np.sum(model.training.get("confusion", [[0]] * len(model.labels)), axis=1)


def may_have_learned(model: Model, rows: int) -> bool:
    """A model does best on its own training rows. It keeps only their number, which is enough to suspect them."""
    return rows in map(model.training.get, ("rows", "rows_in_data", "rows_read"))
