"""An audit's figures as JSON values."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from ironsketch.auditing.certificate import flipping_budgets
from ironsketch.auditing.detection import Detection
from ironsketch.auditing.sampling import strata_of
from ironsketch.studies.audit.challenges import Challenges
from ironsketch.studies.audit.evidence import Evidence
from ironsketch.threats.text.words import Words


def certified_figures(found: Detection) -> dict[str, Any]:
    """The figures that cover every row. With no proof, those under attack are estimated from the sample."""
    tally, names = found.tally, found.labels.spellings
    tried = tally.rows if found.sampled is None else np.where(found.attacking, found.sampled, tally.rows)
    # As many rows, drawn from all classes alike, would tell as much as this sample does.
    in_effect = tally.total**2 / ((tally.rows**2 / tried.clip(1)).sum() + tally.unseen.total())
    attacking = {
        group.name: {
            "labels": [names[code] for code in sorted(group.classes)],
            "rows": int(tally.rows[group.classes].sum()),
            "clean_recall": float(group.recall(tally.correct, tally.rows)),
        }
        | _kept(found, {"recall": float(group.recall(tally.robust, tally.rows))})
        for group in found.groups
    }
    classes = {
        names[code]: {"rows": int(tally.rows[code]), "attacks": bool(found.attacking[code])}
        | _share("clean_recall", tally.correct[code], tally.rows[code])
        | _kept(found, _share("recall", tally.robust[code], tally.rows[code], tried[code]))
        for code in np.flatnonzero(tally.rows)
    }
    curve = {
        "budget": tally.budgets.tolist(),
        "certified_accuracy": (tally.curve.sum(axis=0) / tally.total).tolist(),
        "certified_recall": {group.name: group.recall(tally.curve, tally.rows).tolist() for group in found.groups},
    }
    return (
        {"attacking": attacking, "false_alarms": _false_alarms(found), "rows": tally.total, "exact": tally.exact}
        | _share("clean_accuracy", tally.correct.sum(), tally.total)
        | _kept(found, _share("accuracy", tally.robust.sum(), tally.total, in_effect))
        | {"classes": classes, "unseen": {str(label): rows for label, rows in tally.unseen.items()}}
        | {"curve": curve if found.is_proved else None}
    )


def attack_figures(found: Detection, challenges: Challenges) -> dict[str, Any]:
    """The figures that come from the sample."""
    sample, threat = challenges.sample, challenges.sample.threat
    # Each stratum was sampled by itself, so its rows stand for its own share of the data.
    strata = strata_of(sample)
    in_data = np.bincount(strata, np.append(found.tally.rows, found.tally.unseen.total()))
    weights = (in_data / np.bincount(strata[sample.codes], minlength=len(in_data)).clip(1))[strata[sample.codes]]

    def accuracy(right: np.ndarray) -> float:
        return float(np.average(right, weights=weights))

    def recall(right: np.ndarray) -> dict[str, float | None]:
        return {group.name: group.recall_among(sample.codes, right) for group in found.groups}

    robust, attacks = challenges.kept, dict[str, Any]()
    for name, queries in challenges.queries.items():
        right, knows = challenges.survivors(name, threat.budget), challenges.knows[name]
        attacks[name] = {
            "recall": recall(right),
            "accuracy": accuracy(right),
            "queries": queries,
            "knows": knows,
        }
    figures: dict[str, Any] = {
        "sample": {"rows": len(robust)} | _kept(found, {"recall": recall(robust), "accuracy": accuracy(robust)}),
        "attacks": attacks,
        "gap": min(one["accuracy"] for one in attacks.values()) - accuracy(robust) if found.is_proved else None,
    }
    if found.is_proved and isinstance(threat, Words) and threat.add and threat.remove:
        halves = {"adding_only": replace(threat, remove=0), "removing_only": replace(threat, add=0)}
        kept = {name: flipping_budgets(sample.under(half))[0] > half.budget for name, half in halves.items()}
        figures["apart"] = {name: accuracy(right) for name, right in kept.items()}
        figures["recall_apart"] = {name: recall(right) for name, right in kept.items()}
    return figures


def evidence_figures(evidence: Evidence) -> dict[str, Any]:
    """An example gives only what changed, since these values end up in logs."""
    return {
        "examples": [example._asdict() | {"change": example.change.describe()} for example in evidence.examples],
        "leans_on": [lean._asdict() for lean in evidence.leaned_on],
    }


def _false_alarms(found: Detection) -> dict[str, Any] | None:
    if (alarms := found.false_alarms) is None:
        return None
    record = {"labels": [found.labels.spellings[code] for code in found.alarms], "rows": alarms.rows}
    record["noisy"] = found.is_noisy
    return record | _share("rate", alarms.clean, alarms.rows) | {"rate_under_attack": alarms.worst / alarms.rows}


def _kept(found: Detection, figures: dict[str, Any]) -> dict[str, Any]:
    """Figures under attack, named `certified_...`. With no proof those are None, and the figures are `attacked_...`."""
    named = {f"certified_{name}": value if found.is_proved else None for name, value in figures.items()}
    return named if found.is_proved else named | {f"attacked_{name}": value for name, value in figures.items()}


def _share(name: str, count: float, total: int, tried: float | None = None) -> dict[str, Any]:
    """A share and its 95% Wilson interval, which is wider if only some of the rows were `tried`."""
    share, pull = count / total, 1.959964**2 / (tried or total)
    middle, reach = (share + pull / 2) / (1 + pull), math.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return {name: float(share), f"{name}_interval": [float(max(middle - reach, 0)), float(min(middle + reach, 1))]}
