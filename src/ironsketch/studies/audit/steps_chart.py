"""A picture of what each column of an additive model adds to the score."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes

from ironsketch.model.points_table import ColumnPoints
from ironsketch.report.charts import COLOURS, INK, chart

_MOST_COLUMNS, _MOST_CLASSES = 24, len(COLOURS)
_MOST_CATEGORIES, _MOST_TICKS, _LONGEST_LABEL = 8, 6, 20


def steps_figure(columns: Sequence[ColumnPoints], classes: Sequence[str]) -> dict[str, Any]:
    """A chart of the numbers and one of the categories, and what their captions need."""
    shown = columns[:_MOST_COLUMNS]
    return {
        "numbers": _chart([each for each in shown if each.edges is not None], classes, _draw_steps),
        "categories": _chart([each for each in shown if each.edges is None], classes, _draw_categories),
        "columns_left_out": len(columns[_MOST_COLUMNS:]),
        "classes_left_out": len(classes[_MOST_CLASSES:]),
        "most_categories": _MOST_CATEGORIES,
    }


def _chart(columns: Sequence[ColumnPoints], classes: Sequence[str], draw_one: Callable[..., None]) -> Markup | None:
    """One panel a column, all on one scale."""
    if not columns:
        return None
    reach = 1.1 * max(np.abs(column.centred).max() for column in columns)
    labels = [None] if len(classes) == 2 else [f" {_short(label)}" for label in classes[:_MOST_CLASSES]]

    def draw(panels: list[Axes]) -> None:
        for panel, column in zip(panels, columns, strict=True):
            draw_one(panel, column, labels, reach)
            panel.set_title(_short(column.name, 22))
            panel.tick_params(labelsize=8)

    return chart(draw, panels=len(columns), height=2.1, share=False, across=3)


def _draw_steps(panel: Axes, column: ColumnPoints, labels: Sequence[str | None], reach: float) -> None:
    """Steps are drawn equally wide, since a heavy tail would leave no room for the others."""
    edges = [edge.partition("T")[0] for edge in column.edges or ()]  # a date without its time
    count = len(edges) + 1
    gap = count * 1.2
    for values, label, colour in zip(column.centred, labels, COLOURS, strict=False):
        panel.stairs(values[:-1], np.arange(count + 1), baseline=None, color=colour, linewidth=1.4, label=label)
        panel.plot(gap, values[-1], "o", color=colour, markersize=4)
    ticks = np.unique(np.linspace(1, len(edges), min(len(edges), _MOST_TICKS)).round().astype(int))
    panel.set_xticks([*ticks, gap], [*(edges[tick - 1] for tick in ticks), "missing"], rotation=45, ha="right")
    panel.axhline(0, color=INK, linewidth=0.6)
    panel.set(xlim=(0, count * 1.3), ylim=(-reach, reach))


def _draw_categories(panel: Axes, column: ColumnPoints, labels: Sequence[str | None], reach: float) -> None:
    worth = np.abs(column.centred).max(axis=0) * np.sqrt(column.shares + 1e-4)
    shown = np.sort(np.argsort(-worth, kind="stable")[:_MOST_CATEGORIES])
    places = np.arange(len(shown))
    for values, label, colour in zip(column.centred[:, shown], labels, COLOURS, strict=False):
        panel.plot(values, places, "o", color=colour, markersize=4, label=label)
    panel.set_yticks(places, [_short(column.cells[at]) for at in shown])
    panel.axvline(0, color=INK, linewidth=0.6)
    panel.set(xlim=(-reach, reach), ylim=(len(shown) - 0.5, -0.5))


def _short(text: str, longest: int = _LONGEST_LABEL) -> str:
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    return text if len(text) <= longest else text[: longest - 1] + "…"
