"""What a model's counts from training say about each class."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ironsketch.model.model import Model

_SELDOM = 0.2  # predictions for each row of the class
_FEWEST_ROWS = 10


class ClassFigures(NamedTuple):
    rows: int
    recall: float | None  # the share of its rows that were given its label; None without rows
    false_alarms: float | None  # the share of all other rows that were


def class_figures(model: Model) -> dict[str, ClassFigures]:
    """By label, from rows that the model had not yet learned. Empty if it kept no counts."""
    if "confusion" not in model.training:
        return {}
    confusion = np.array(model.training["confusion"])
    rows, hits = confusion.sum(axis=1), confusion.diagonal()
    alarms, others = confusion.sum(axis=0) - hits, rows.sum() - rows
    return {
        label: ClassFigures(int(rows[code]), _share(hits[code], rows[code]), _share(alarms[code], others[code]))
        for code, label in enumerate(model.labels.spellings)
    }


def seldom_predicted(model: Model) -> dict[str, tuple[int, int]]:
    """The labels that the model almost never gives, each with how often it was predicted and how often it occurred."""
    if "confusion" not in model.training:
        return {}
    confusion = np.array(model.training["confusion"])
    # A first pass over a few rows is slow to find a rare class, which later passes may well learn.
    totals = model.training.get("last_pass") or {"predicted": confusion.sum(axis=0), "occurred": confusion.sum(axis=1)}
    return {
        label: (int(predicted), int(occurred))
        for label, predicted, occurred in zip(
            model.labels.spellings, totals["predicted"], totals["occurred"], strict=True
        )
        if occurred >= _FEWEST_ROWS and predicted < _SELDOM * occurred
    }


def _share(part: int, whole: int) -> float | None:
    return float(part / whole) if whole else None
