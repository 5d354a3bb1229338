"""The sweep report."""

from __future__ import annotations

from itertools import cycle
from typing import Any

from markupsafe import Markup
from matplotlib.axes import Axes

from ironsketch.report.charts import COLOURS, INK, as_shares, chart
from ironsketch.report.page import render
from ironsketch.sizes import format_bytes

_MOST_TICKS = 5
_TITLES = {"clean_recall": "Clean recall", "certified_recall": "Certified recall", "false_alarms": "False alarms"}


def sweep_page(summary: dict[str, Any]) -> str:
    skipped: dict[tuple[str, str], list[str]] = {}
    for skip in summary["skipped"]:
        skipped.setdefault((skip["model"], skip["reason"]), []).append(format_bytes(skip["budget"]))
    return render(__package__, summary=summary, skipped=skipped, curves=_curves(summary))


def _curves(summary: dict[str, Any]) -> Markup:
    results, limit = summary["results"], summary["settings"]["max_false_alarms"]
    budgets = sorted({result["budget"] for result in results})
    ticks = budgets[:: -(-len(budgets) // _MOST_TICKS)]
    measures = [measure for measure in _TITLES if summary["best"][measure] is not None]
    chosen = next(result for result in results if result["chosen"])

    def draw(panels: list[Axes]) -> None:
        for panel, measure in zip(panels, measures, strict=True):
            _draw_kinds(panel, results, measure)
            best = chosen["nbytes"], chosen[measure]
            panel.plot(*best, "o", color=INK, markerfacecolor="none", markersize=15, clip_on=False, label="best")
            panel.set_xscale("log", base=2)
            panel.set_xticks(ticks, [format_bytes(tick) for tick in ticks])
            panel.minorticks_off()
            panel.set(title=_TITLES[measure], xlabel="Model size")
            as_shares(panel, "on held-out rows" if panel is panels[0] else None)
            if measure == "false_alarms":
                highest = max(limit or 0, 0.01, *(result[measure] for result in results))
                panel.set_ylim(-0.02 * highest, 1.1 * highest)
                if limit:
                    panel.axhline(limit, color="#777777", linestyle=":", label="limit")
        frontier = sorted((result["nbytes"], result["certified_recall"]) for result in results if result["frontier"])
        line = {"color": INK, "alpha": 0.16, "linewidth": 7, "marker": "o", "markersize": 12, "markeredgewidth": 0}
        panels[1].step(*zip(*frontier, strict=True), where="post", zorder=1.8, label="frontier", **line)  # type: ignore[arg-type]

    return chart(draw, panels=len(measures), height=3.8, share=False)


def _draw_kinds(panel: Axes, results: list[dict[str, Any]], measure: str) -> None:
    kinds = dict.fromkeys(result["model"] for result in results)
    for kind, colour, marker in zip(kinds, cycle(COLOURS), cycle("os^DvPX"), strict=False):
        points = [(one["nbytes"], one[measure], one.get(f"{measure}_sd", 0)) for one in results if one["model"] == kind]
        sizes, means, spreads = zip(*points, strict=True)
        panel.errorbar(sizes, means, spreads, fmt="none", ecolor=colour, elinewidth=1)
        panel.plot(sizes, means, color=colour, marker=marker, markersize=5, linewidth=1.2, label=kind)
