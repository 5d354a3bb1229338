"""An audit's figures as JSON values."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from ironsketch.auditing.certificate import flipping_budgets
from ironsketch.auditing.detection import Detection
from ironsketch.studies.audit.challenges import Challenges
from ironsketch.studies.audit.evidence import Evidence
from ironsketch.threats.text.words import Words


def certified_figures(found: Detection) -> dict[str, Any]:
    """The figures that cover every row."""
    tally, names = found.tally, found.labels.spellings
    attacking = {
        group.name: {
            "labels": [names[code] for code in sorted(group.classes)],
            "rows": int(tally.rows[group.classes].sum()),
            "clean_recall": float(group.recall(tally.correct, tally.rows)),
            "certified_recall": float(group.recall(tally.robust, tally.rows)),
        }
        for group in found.groups
    }
    classes = {
        names[code]: {"rows": int(tally.rows[code]), "attacks": bool(found.attacking[code])}
        | _share("clean_recall", tally.correct[code], tally.rows[code])
        | _share("certified_recall", tally.robust[code], tally.rows[code])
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
        | _share("certified_accuracy", tally.robust.sum(), tally.total)
        | {"classes": classes, "unseen": {str(label): rows for label, rows in tally.unseen.items()}, "curve": curve}
    )


def attack_figures(found: Detection, challenges: Challenges) -> dict[str, Any]:
    """The figures that come from the sample."""
    sample, threat = challenges.sample, challenges.sample.threat
    # Attacking rows were sampled apart from the others, so each stands for its own share of the data.
    attackers = found.tally.rows[found.attacking].sum()
    in_data = np.array([found.tally.total - attackers, attackers])
    weights = (in_data / np.bincount(sample.attacking, minlength=2).clip(1))[sample.attacking.astype(int)]

    def accuracy(right: np.ndarray) -> float:
        return float(np.average(right, weights=weights))

    def recall(right: np.ndarray) -> dict[str, float | None]:
        return {group.name: group.recall_among(sample.codes, right) for group in found.groups}

    robust, attacks = challenges.radius > threat.budget, {}
    for name, strategy in challenges.strategies.items():
        right, knows = challenges.survivors(name, threat.budget), challenges.knows[name]
        attacks[name] = {
            "recall": recall(right),
            "accuracy": accuracy(right),
            "queries": strategy.queries,
            "knows": knows,
        }
    figures: dict[str, Any] = {
        "sample": {"rows": len(robust), "certified_recall": recall(robust), "certified_accuracy": accuracy(robust)},
        "attacks": attacks,
        "gap": min(accuracy(challenges.survivors(name, threat.budget)) for name in attacks) - accuracy(robust),
    }
    if isinstance(threat, Words) and threat.add and threat.remove:
        halves = {"adding_only": replace(threat, remove=0), "removing_only": replace(threat, add=0)}
        kept = {name: flipping_budgets(replace(sample, threat=half))[0] > half.budget for name, half in halves.items()}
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


def _share(name: str, count: int, total: int) -> dict[str, Any]:
    """A share and its 95% Wilson interval."""
    share, pull = count / total, 1.959964**2 / total
    middle, reach = (share + pull / 2) / (1 + pull), math.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return {name: float(share), f"{name}_interval": [float(max(middle - reach, 0)), float(min(middle + reach, 1))]}
