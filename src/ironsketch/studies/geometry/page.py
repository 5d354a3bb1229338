"""The page on a data set's geometry."""

from typing import Any

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator, PercentFormatter

from ironsketch.report.charts import COLOURS, INK, chart
from ironsketch.report.page import render
from ironsketch.spectral.geometry import Geometry
from ironsketch.studies.geometry.floor import FloorCurve

_CLASS_COLOURS = (*COLOURS, "#000000", "#8C564B", "#B5CF6B", "#6A3D9A")


def geometry_page(
    found: Geometry, floor: FloorCurve, classes: tuple[str, ...], attacker: str, summary: dict[str, Any]
) -> str:
    return render(
        __package__,
        found=found,
        summary=summary,
        classes=list(zip(classes, _CLASS_COLOURS, strict=False)),
        graph=_graph(found),
        spectrum=_spectrum(found),
        bounds=_bounds(found, summary["scaled"]),
        attacker=attacker,
        floor=_floor(floor) if any(each.errors for each in floor.floors.values()) and len(floor.floors) > 1 else None,
    )


def _graph(found: Geometry) -> Markup:
    x, y = found.layout.T
    edges, reach = list(found.layout[found.edges]), np.quantile(np.abs(found.second_eigenvector), 0.98)

    def draw(panels: list[Axes]) -> None:
        for panel in panels:
            panel.add_collection(LineCollection(edges, colors="#c9ced6", linewidths=0.3, rasterized=True))
            panel.set_axis_off()
        panels[0].scatter(x, y, c=found.second_eigenvector, cmap="coolwarm", vmin=-reach, vmax=reach, s=12, zorder=2)
        panels[0].set_title("by second eigenvector (blue low, red high)")
        if found.sample_codes is not None:
            panels[1].scatter(x, y, c=np.take(_CLASS_COLOURS, found.sample_codes, mode="wrap"), s=12, zorder=2)
            panels[1].set_title("by class")

    return chart(draw, panels=1 if found.sample_codes is None else 2, height=4.4, share=False)


def _spectrum(found: Geometry) -> Markup:
    def draw(panels: list[Axes]) -> None:
        (panel,) = panels
        panel.bar(np.arange(len(found.eigenvalues)) + 2, found.eigenvalues, color=COLOURS[0])
        panel.set(xlabel="index", ylabel="eigenvalue")
        panel.xaxis.set_major_locator(MaxNLocator(integer=True))

    return chart(draw, height=2.4)


def _bounds(found: Geometry, is_scaled: bool) -> Markup:
    listed, vacuous = [bound for bound in found.bounds if bound.eps > 0], np.sqrt(2)
    budgets = [bound.eps for bound in listed]
    upper, lower = [min(bound.upper.value, vacuous) for bound in listed], [bound.lower.value for bound in listed]

    def draw(panels: list[Axes]) -> None:
        (panel,) = panels
        panel.plot(budgets, upper, "o-", color=COLOURS[0], label="the spectral feature moves at most")
        panel.plot(budgets, lower, "s-", color=COLOURS[5], label="some move shifts any feature at least")
        panel.axhline(vacuous, color=INK, linestyle="--", linewidth=1, label="vacuous")
        panel.set(xscale="log", ylabel="change in a unit feature")
        panel.xaxis.set_major_formatter("{x:g}")
        _mark_budget(panel, f"{found.norm} budget" + ", in spreads of the columns" * is_scaled, found.eps)

    return chart(draw)


def _floor(curve: FloorCurve) -> Markup:
    rates = [floor.rate for floor in curve.floors.values()]

    def draw(panels: list[Axes]) -> None:
        (panel,) = panels
        panel.plot(list(curve.floors), rates, "o-", color=COLOURS[5], markersize=3)
        panel.set(ylabel="unavoidable errors", ylim=(0, 1.1 * max(rates)))
        panel.yaxis.set_major_formatter(PercentFormatter(1))
        _mark_budget(panel, f"budget: {curve.unit}", curve.budget)

    return chart(draw, height=2.8)


def _mark_budget(panel: Axes, label: str, budget: float | None) -> None:
    panel.set_xlabel(label)
    if budget:
        panel.axvline(budget, color="#777777", linestyle=":")
