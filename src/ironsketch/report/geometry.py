"""The page on a data set's geometry."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator, PercentFormatter

from ironsketch.report.charts import COLOURS, INK, chart
from ironsketch.report.page import render

if TYPE_CHECKING:
    from ironsketch.studies.geometry import GeometryStudy

_CLASS_COLOURS = (*COLOURS, "#000000", "#8C564B", "#B5CF6B", "#6A3D9A")


def geometry_page(study: GeometryStudy) -> str:
    found = study.geometry
    x, y = found.layout.T

    def graph(panels: list[Axes]) -> None:
        reach = np.quantile(np.abs(found.second_eigenvector), 0.98)
        for panel in panels:
            panel.add_collection(
                LineCollection(list(found.layout[found.edges]), colors="#c9ced6", linewidths=0.3, rasterized=True)
            )
            panel.set_axis_off()
        panels[0].scatter(x, y, c=found.second_eigenvector, cmap="coolwarm", vmin=-reach, vmax=reach, s=12, zorder=2)
        panels[0].set_title("by second eigenvector (blue low, red high)")
        if found.sample_codes is not None:
            panels[1].scatter(x, y, c=np.take(_CLASS_COLOURS, found.sample_codes, mode="wrap"), s=12, zorder=2)
            panels[1].set_title("by class")

    def spectrum(panels: list[Axes]) -> None:
        panels[0].bar(np.arange(len(found.eigenvalues)) + 2, found.eigenvalues, color=COLOURS[0])
        panels[0].set(xlabel="index", ylabel="eigenvalue")
        panels[0].xaxis.set_major_locator(MaxNLocator(integer=True))

    def bounds(panels: list[Axes]) -> None:
        listed = [bound for bound in found.bounds if bound.eps > 0]
        budgets, top = [bound.eps for bound in listed], np.sqrt(2)
        panels[0].plot(
            budgets,
            [min(bound.upper.value, top) for bound in listed],
            "o-",
            color=COLOURS[0],
            label="the spectral feature moves at most",
        )
        panels[0].plot(
            budgets,
            [bound.lower.value for bound in listed],
            "s-",
            color=COLOURS[5],
            label="some move shifts any feature at least",
        )
        panels[0].axhline(top, color=INK, linestyle="--", linewidth=1, label="vacuous")
        panels[0].set(xscale="log", xlabel=f"{found.norm} budget", ylabel="change in a unit feature")
        panels[0].xaxis.set_major_formatter("{x:g}")
        mark_budget(panels[0])

    def floor(panels: list[Axes]) -> None:
        panels[0].plot(
            found.floor_budgets, [floor.rate for floor in found.floors], "o-", color=COLOURS[5], markersize=3
        )
        panels[0].set(xlabel=f"{found.norm} budget", ylabel="unavoidable errors")
        panels[0].yaxis.set_major_formatter(PercentFormatter(1))
        mark_budget(panels[0])

    def mark_budget(panel: Axes) -> None:
        if found.eps:
            panel.axvline(found.eps, color="#777777", linestyle=":")

    return render(
        "geometry",
        found=found,
        summary=study.to_dict(),
        classes=[
            (name, _CLASS_COLOURS[code % len(_CLASS_COLOURS)])
            for code, name in enumerate(study.classes[: len(_CLASS_COLOURS)])
        ],
        graph=chart(graph, panels=1 if found.sample_codes is None else 2, height=4.4, share=False),
        spectrum=chart(spectrum, height=2.4),
        bounds=chart(bounds),
        floor=chart(floor, height=2.8) if found.floors else None,
    )
