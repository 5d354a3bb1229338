"""The sweep report."""

from __future__ import annotations

from typing import TYPE_CHECKING

from markupsafe import Markup
from matplotlib.axes import Axes

from ironsketch.report.charts import COLOURS, INK, as_shares, chart
from ironsketch.report.page import render
from ironsketch.sizes import format_bytes

if TYPE_CHECKING:
    from ironsketch.studies.sweep import Result, Sweep

_MOST_TICKS = 7


def sweep_page(sweep: Sweep) -> str:
    skipped: dict[tuple[str, str], list[str]] = {}
    for model, budget, reason in sweep.skipped:
        skipped.setdefault((model, reason), []).append(format_bytes(budget))
    return render("sweep", summary=sweep.to_dict(), skipped=skipped, curves=_curves(sweep))


def _curves(sweep: Sweep) -> Markup:
    budgets = sorted({result.budget for result in sweep.results})
    ticks = budgets[:: -(-len(budgets) // _MOST_TICKS)]

    def draw(panels: list[Axes]) -> None:
        for panel, measure in zip(panels, ("clean", "certified"), strict=True):
            lowest = _draw_kinds(panel, sweep.results, f"{measure}_accuracy")
            panel.set_xscale("log", base=2)
            panel.set_xticks(ticks, [format_bytes(tick) for tick in ticks])
            panel.minorticks_off()
            panel.set(title=f"{measure.capitalize()} accuracy", xlabel="Model size")
            as_shares(panel, "on held-out rows" if panel is panels[0] else None)
            margin = max(1 - lowest, 0.05) / 12
            panel.set_ylim(lowest - margin, 1 + margin / 2)
        frontier = sorted((result.nbytes, result.certified_accuracy) for result in sweep.results if result.frontier)
        line = {"color": INK, "alpha": 0.16, "linewidth": 7, "marker": "o", "markersize": 12, "markeredgewidth": 0}
        panels[1].step(*zip(*frontier, strict=True), where="post", zorder=1.8, label="frontier", **line)  # type: ignore[arg-type]
        best = sweep.chosen.nbytes, sweep.chosen.certified_accuracy
        panels[1].plot(*best, "o", color=INK, markerfacecolor="none", markersize=15, clip_on=False, label="best")

    return chart(draw, panels=2, height=4.2, share=False)


def _draw_kinds(panel: Axes, results: list[Result], measure: str) -> float:
    """Draw a line for each kind, and return the lowest accuracy."""
    for kind, colour, marker in zip(dict.fromkeys(result.model for result in results), COLOURS, "os^Dv", strict=False):
        points = [
            (one.nbytes, getattr(one, measure), getattr(one, f"{measure}_sd")) for one in results if one.model == kind
        ]
        sizes, means, spreads = zip(*points, strict=True)
        panel.errorbar(sizes, means, spreads, fmt="none", ecolor=colour, elinewidth=1)
        panel.plot(sizes, means, color=colour, marker=marker, markersize=5, linewidth=1.2, label=kind)
    return min(getattr(result, measure) for result in results)
