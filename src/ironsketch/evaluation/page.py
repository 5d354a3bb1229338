"""The evaluation's page, from its figures."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from ironsketch.evaluation.findings import MOST_LISTED, Summary, class_table, confusion_table, failings, threshold_table
from ironsketch.report.charts import COLOURS, INK, as_shares, chart
from ironsketch.report.page import render

_GUIDE: dict[str, Any] = {"color": COLOURS[-1], "linewidth": 1}


def evaluation_page(summary: Summary, curve: dict[str, list[float]] | None) -> str:
    def draw(panels: list[Axes]) -> None:
        _draw_precision_and_recall(panels[0], summary, curve)
        if summary["calibration"]:
            _draw_calibration(panels[1], summary)

    return render(
        __package__,
        summary=summary,
        fails=bool(failings(summary)),
        plots=chart(draw, panels=2 if summary["calibration"] else 1, height=3.9, share=False),
        classes=class_table(summary),
        confusion=confusion_table(summary),
        thresholds=threshold_table(summary),
        most_listed=MOST_LISTED,
    )


def _draw_precision_and_recall(panel: Axes, summary: Summary, curve: dict[str, list[float]] | None) -> None:
    if summary["positive"] is None:
        points = [(record["recall"], record["precision"]) for record in summary["classes"].values() if record["rows"]]
        panel.plot(*zip(*points, strict=True), "o", color=COLOURS[0], alpha=0.55, clip_on=False, label="a class")
    else:
        record = summary["classes"][summary["positive"]]
        if curve:
            steps = [0, *curve["recall"]], curve["precision"][:1] + curve["precision"]
            panel.step(*steps, where="pre", color=COLOURS[0], label="other thresholds")
        panel.axhline(record["rows"] / summary["rows"], label="guessing", linestyle=":", **_GUIDE)
        if record["predicted"] and record["rows"]:
            panel.plot(record["recall"], record["precision"], "o", color=INK, clip_on=False, label="the model as it is")
    as_shares(panel, "Precision")
    panel.set(title="Precision and recall", xlabel="Recall", xlim=(-0.02, 1.02))
    panel.xaxis.set_major_formatter(PercentFormatter(1))


def _draw_calibration(panel: Axes, summary: Summary) -> None:
    bins = summary["calibration"]["bins"]
    said, true, rows = (np.array([part[name] for part in bins]) for name in ("mean_probability", "true_rate", "rows"))
    # Where the true rate would fall 19 times in 20 if the probability were right.
    margins = 1.96 * np.sqrt(said * (1 - said) / rows)
    panel.vlines(
        said, *np.clip([said - margins, said + margins], 0, 1), color="#d5d9e0", linewidth=6, label="range of chance"
    )
    panel.plot([0, 1], [0, 1], label="calibrated", linestyle="--", **_GUIDE)
    sizes = 14 + 130 * np.sqrt(rows / rows.max())
    panel.scatter(said, true, sizes, color=COLOURS[1], edgecolor=INK, linewidth=0.5, zorder=3, label="a bin of rows")
    as_shares(panel, "True rate" if summary["positive"] is not None else "Share that is right")
    top = min(max(said.max(), true.max()) * 1.25 + 0.02, 1.0)  # a rare class's probabilities may all be small
    span = (-0.03 * top, 1.03 * top)
    panel.set(title="Calibration", xlabel="Predicted probability", xlim=span, ylim=span)
    panel.xaxis.set_major_formatter(PercentFormatter(1))
