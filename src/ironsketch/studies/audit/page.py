"""The audit report."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes

from ironsketch.model.points_table import ColumnPoints
from ironsketch.report.charts import COLOURS, INK, as_shares, chart, picture
from ironsketch.report.page import render
from ironsketch.studies.audit.challenges import Line, RecallCurves
from ironsketch.studies.audit.disguises import DESCRIPTIONS
from ironsketch.studies.audit.evidence import Evidence
from ironsketch.studies.audit.steps_chart import steps_figure

_ALARM = "#b3261e"


def audit_page(
    summary: dict[str, Any],
    curves: RecallCurves,
    evidence: Evidence,
    columns: Sequence[ColumnPoints],
    *,
    model: str,
    classes: Sequence[str],
    favoured: str | None,
) -> str:
    harm = evidence.harm_by_pixel
    return render(
        __package__,
        summary=summary,
        model=model,
        disguises=DESCRIPTIONS,
        harm_is_score=evidence.harm_is_score,
        chart=_recall_chart(summary, curves),
        steps=columns and steps_figure(columns, classes),
        favoured=favoured,
        examples=[(example, _pictures(*example.change.images)) for example in evidence.examples],
        harm_picture=None if harm is None else picture(harm, 0, harm.max(), "magma"),
    )


def poisoning_page(summary: dict[str, Any], *, model: str, unit: str, budget: float) -> str:
    """The same page with no attacks, where the certified curve is that of all rows."""
    certified = Line(summary["curve"]["budget"], summary["curve"]["certified_recall"])
    drawn = _recall_chart(summary | {"curve": None}, RecallCurves(unit, budget, certified, {}))
    return render(__package__, summary=summary, model=model, chart=drawn)


def _pictures(before: np.ndarray | None = None, after: np.ndarray | None = None) -> dict[str, str]:
    if before is None or after is None:
        return {}
    low, high, reach = min(before.min(), after.min()), max(before.max(), after.max()), np.abs(after - before).max()
    change = picture(after - before, -reach, reach, "RdBu_r")
    return {"before": picture(before, low, high), "change": change, "after": picture(after, low, high)}


def _recall_chart(summary: dict[str, Any], curves: RecallCurves) -> Markup:
    of_all_rows, alarms = summary["curve"], summary["false_alarms"]
    budgets = (curves.certified or next(iter(curves.attacks.values()))).budgets

    def draw(panels: list[Axes]) -> None:
        for panel, (group, record) in zip(panels, summary["attacking"].items(), strict=True):
            if of_all_rows and summary["sample"]["rows"] < summary["rows"]:
                line = of_all_rows["budget"], of_all_rows["certified_recall"][group]
                panel.plot(*line, "--", color=INK, linewidth=1, label="certified, all rows")
            if curves.certified:
                certified = curves.certified.budgets, np.array(curves.certified.recall[group], float)
                panel.fill_between(*certified, color=INK, alpha=0.06, linewidth=0)
                panel.plot(*certified, color=INK, linewidth=2.2, label="certified")
            for (name, attack), colour, marker in zip(curves.attacks.items(), COLOURS, "ox^sDv", strict=False):
                recall = np.array(attack.recall[group], float)
                # A line between the marks could dip below the certified one, as if the proof were broken.
                style = "none" if curves.certified else "-"
                panel.plot(attack.budgets, recall, color=colour, marker=marker, ms=6, lw=1, ls=style, label=name)
            if alarms and set(record["labels"]) <= set(alarms["labels"]):
                panel.axhline(alarms["rate"], color=_ALARM, linestyle="-.", linewidth=1, label="false alarms")
            panel.axvline(curves.budget, color="#777777", linestyle=":")
            panel.set(title=f"Recall of {group[:40]}", xlabel=f"Budget: {curves.unit}")
            panel.locator_params(axis="x", integer=all(budget % 1 == 0 for budget in budgets))
            as_shares(panel, None)

    return chart(draw, panels=len(summary["attacking"]), height=3.3)
