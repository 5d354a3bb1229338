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

_CLASS_COLOURS = (*COLOURS, "#000000", "#8C564B", "#B5CF6B", "#6A3D9A")


def geometry_page(found: Geometry, classes: tuple[str, ...], summary: dict[str, Any]) -> str:
    return render(
        __package__,
        found=found,
        summary=summary,
        classes=list(zip(classes, _CLASS_COLOURS, strict=False)),
        graph=_graph(found),
        spectrum=_spectrum(found),
        bounds=_bounds(found),
        floor=_floor(found) if found.floors else None,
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


def _bounds(found: Geometry) -> Markup:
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
        _mark_budget(panel, found)

    return chart(draw)


def _floor(found: Geometry) -> Markup:
    def draw(panels: list[Axes]) -> None:
        (panel,) = panels
        panel.plot(found.floor_budgets, [floor.rate for floor in found.floors], "o-", color=COLOURS[5], markersize=3)
        panel.set_ylabel("unavoidable errors")
        panel.yaxis.set_major_formatter(PercentFormatter(1))
        _mark_budget(panel, found)

    return chart(draw, height=2.8)


def _mark_budget(panel: Axes, found: Geometry) -> None:
    panel.set_xlabel(f"{found.norm} budget")
    if found.eps:
        panel.axvline(found.eps, color="#777777", linestyle=":")
