"""The page for the paper's experiment."""

from typing import Any

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes

from ironsketch.report.charts import COLOURS, INK, as_shares, chart, picture
from ironsketch.report.page import render
from ironsketch.studies.paper.curves import Curves
from ironsketch.studies.paper.vote import Vote


def reproduction_page(
    results: list[Any], claims: list[Any], illustrations: list[Any], settings: dict[str, Any], vote: Vote | None
) -> str:
    curves = Curves(results)
    low, high = min(shown.row.min() for shown in illustrations), max(shown.row.max() for shown in illustrations)
    middle = curves.nearest(0.2) if len(curves.deltas) > 1 else 0
    adversaries = list(dict.fromkeys(result.adversary for result in results))
    by_size = {f"k = {size}": {name: curves.of(size, name) for name in adversaries} for size in curves.sizes}
    return render(
        __package__,
        claims=claims,
        settings=settings,
        pictures=[(shown, picture(shown.row, low, high)) for shown in illustrations],
        white_and_grey={
            measure: _by_depth(results, measure, {"white-box": "--", "grey-box": "-"}) for measure in ("accuracy", "f1")
        },
        black={measure: _by_depth(results, measure, {"black-box": "-"}) for measure in ("accuracy", "f1")},
        stronger=_by_adversary(curves.deltas, by_size),
        vote=vote and _vote_beside(vote, [*by_size.values()][-1], curves.deltas, middle),
        sizes=curves.sizes,
        delta=curves.deltas[middle],
        table={"no attack": curves.at("white-box", 0)} | {name: curves.at(name, middle) for name in adversaries},
    )


def _by_depth(results: list[Any], measure: str, styles: dict[str, str]) -> Markup:
    depths = sorted({result.depth for result in results} - {0})
    sizes = sorted({result.size for result in results if result.depth})

    def line(panel: Axes, size: int | None, depth: int, adversary: str, colour: str) -> None:
        chosen = [r for r in results if (r.depth, r.adversary) == (depth, adversary) and size in (None, r.size)]
        deltas, mean, spread = (
            np.array([getattr(r, name) for r in chosen]) for name in ("delta", measure, f"{measure}_sd")
        )
        label = None if styles[adversary] != "-" else f"k = {size}" if size else f"uncompressed (k = {chosen[0].size})"
        panel.plot(deltas, mean, styles[adversary], color=colour, label=label)
        panel.fill_between(deltas, mean - spread, mean + spread, color=colour, alpha=0.13, linewidth=0)

    def draw(panels: list[Axes]) -> None:
        for panel, depth in zip(panels, depths, strict=True):
            for at, size in enumerate(sizes):
                for adversary in styles:
                    line(panel, size, depth, adversary, COLOURS[at % len(COLOURS)])
            if "black-box" in styles:
                line(panel, None, 0, "black-box", INK)
            panel.set(title=f"depth s = {depth}", xlabel="δ")
        as_shares(panels[0], "F1" if measure == "f1" else measure)

    return chart(draw, panels=len(depths))


def _vote_beside(vote: Vote, single: dict[str, Any], deltas: Any, at: int) -> dict[str, Any]:
    both = {
        f"one sketch, k = {vote.members * vote.size}": single,
        f"{vote.members} sketches, k = {vote.size}": {name: vote.accuracy[name] for name in single},
    }
    table = {"no attack": [each["white-box"][0] for each in both.values()]}
    table |= {name: [each[name][at] for each in both.values()] for name in single}
    return {"members": vote.members, "titles": list(both), "table": table, "chart": _by_adversary(deltas, both)}


def _by_adversary(deltas: Any, accuracies: dict[str, dict[str, Any]]) -> Markup:
    """A panel for each title, and a line for each adversary."""

    def draw(panels: list[Axes]) -> None:
        for panel, (title, lines) in zip(panels, accuracies.items(), strict=True):
            for (adversary, line), colour in zip(lines.items(), (INK, *COLOURS), strict=False):
                style = {"white-box": "--", "label-query": ":"}.get(adversary, "-")
                panel.plot(deltas, line, style, color=colour, label=adversary, linewidth=3 if style == ":" else 1.5)
            panel.set(title=title, xlabel="δ")
        as_shares(panels[0], "accuracy")

    return chart(draw, panels=len(accuracies))
