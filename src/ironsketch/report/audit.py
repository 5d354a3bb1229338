"""The audit report."""

from __future__ import annotations

from typing import TYPE_CHECKING

from markupsafe import Markup
from matplotlib.axes import Axes

from ironsketch.auditing.certificate import certify_scene
from ironsketch.model.linear import LinearScore
from ironsketch.report.charts import COLOURS, INK, as_shares, chart
from ironsketch.report.evidence import Evidence
from ironsketch.report.page import render
from ironsketch.sizes import format_bytes

if TYPE_CHECKING:
    from ironsketch.studies.auditing import Audit


def audit_page(audit: Audit) -> str:
    scene = audit.sample
    model, is_linear = scene.target.model, isinstance(scene.score, LinearScore)
    return render(
        "audit",
        summary=audit.to_dict(),
        is_weak=audit.is_weak,
        is_linear=is_linear,
        model=f"{model.kind} model of {format_bytes(model.nbytes)}" if model else "scikit-learn model",
        knows={challenge.name: challenge.knows for challenge in audit.challenges},
        has_training_rows=audit.train is not None,
        curve=_curve(audit, steps=8 if is_linear else 4),
        evidence=Evidence(scene, audit.challenges[0].strategy),
    )


def _curve(audit: Audit, steps: int) -> Markup:
    threat, tally = audit.sample.threat, audit.tally
    budgets = threat.budgets(steps)

    def draw(panels: list[Axes]) -> None:
        (panel,) = panels
        certified = tally.curve / tally.rows.sum()
        if len(audit.sample.codes) < tally.rows.sum():
            panel.plot(tally.budgets, certified, "--", color=INK, linewidth=1, label="certified, all rows")
            certified = certify_scene(audit.sample).curve(tally.budgets)
        panel.fill_between(tally.budgets, certified, color=INK, alpha=0.06, linewidth=0)
        panel.plot(tally.budgets, certified, color=INK, linewidth=2.2, label="certified")
        for challenge, colour, marker in zip(audit.challenges, COLOURS, "ox^sDv", strict=False):
            accuracies = [audit.accuracy_under(challenge, budget) for budget in budgets.tolist()]
            panel.plot(
                budgets, accuracies, color=colour, marker=marker, markersize=5, linewidth=1, label=challenge.name
            )
        panel.axvline(threat.budget, color="#777777", linestyle=":")
        panel.set_xlabel(f"Budget: {threat.unit}")
        as_shares(panel, "accuracy")

    return chart(draw, height=4)
