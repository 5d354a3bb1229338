"""What an audit says of poisoned training data: how far a vote is certified, and what voting cost."""

from __future__ import annotations

import warnings
from typing import Any, cast

import numpy as np

from ironsketch.auditing.detection import Detection
from ironsketch.auditing.problem import AuditProblem
from ironsketch.errors import DataWarning
from ironsketch.features.inputs import check_inputs
from ironsketch.features.labelled import LabelledRows
from ironsketch.kinds.table import KINDS
from ironsketch.model.model import Model
from ironsketch.model.votes import VoteScore
from ironsketch.studies.audit.verdict import listed
from ironsketch.threats.threat import Threat

NOT_COVERED = "Changes to the predicted rows themselves are not covered."
_OF_MEMBERS = (
    "The model is trained with the same seed and settings.",
    "A replaced or relabelled row counts as two: one removed and one added.",
    "Rows count as they are read. The attacker cannot change a file's format, header or encoding, or its columns.",
    "If the model learned on, its first training ended at a date. A row that poison pushes out of it is poisoned too.",
    "The majority decides, and not another threshold on the votes.",
)
_OF_VOTERS = (
    "Only labels change. A row that is added, removed or edited moves the whole graph.",
    "A label changes only to one of the classes.",
)


def vote_figures(found: Detection, sample: AuditProblem, train: tuple[Any, Any] | None) -> dict[str, Any]:
    """The keys of any audit, with no attacks; and `vote`, whose cost needs the training rows."""
    cost = None if train is None else _cost(found, sample, train)
    vote: dict[str, Any] = {"voters": _voters(sample.model), "most": _voters(sample.model) // 2, "cost": cost}
    vote["assumes"] = _assumptions(found, sample.model)
    no_attacks: dict[str, Any] = {"attacks": {}, "gap": None, "disguises": {}, "examples": [], "leans_on": []}
    return {"sample": {"rows": len(sample.codes)}, "vote": vote} | no_attacks


def vote_advice(found: Detection, model: Model, threat: Threat) -> str:
    has_members, voters = _has_members(model), _voters(model)
    option = "--members" if has_members else "--n-voters"
    if threat.budget > voters // 2:
        limit = f"A vote of {voters:,} can never be certified against more than {voters // 2:,}"
        return f"{limit}. Raise {option} to well over {2 * threat.budget:,}."
    if len(found.undetected) or len(found.missed) or not len(found.harmed):
        weights = " or other --class-weight" * has_members
        return f"The vote errs too often before any poisoning. Try a lower {option}{weights}, or train on more rows."
    return f"Many votes are close. A higher {option} widens them but costs clean recall; more training rows help both."


def _assumptions(found: Detection, model: Model) -> list[str]:
    assumed: list[str] = list(_OF_MEMBERS if _has_members(model) else _OF_VOTERS)
    if not found.attacking.all():
        others = listed(np.array(found.labels.spellings)[~found.attacking])
        assumed.append(f"Rows labelled {others} are no target. To cover false alarms too, name no attackers.")
    return assumed


def _has_members(model: Model) -> bool:
    return "n_members" in model.settings


def _voters(model: Model) -> int:
    return cast(VoteScore, model.score).voter_count


def _cost(found: Detection, sample: AuditProblem, train: tuple[Any, Any]) -> dict[str, Any]:
    """Each class's clean recall on the sample, with the vote and with one model that learned from all rows."""
    single = _without_vote(sample.model, train).score.predict(sample.inputs)
    return {
        label: {
            "rows": int(rows.sum()),
            "single": float(np.mean(single[rows] == code)),
            "vote": float(np.mean(sample.predicted[rows] == code)),
        }
        for code, label in enumerate(found.labels.spellings)
        if (rows := sample.codes == code).any()
    }


def _without_vote(model: Model, train: tuple[Any, Any]) -> Model:
    kind = KINDS[model.settings.get("member", model.kind)]
    inputs = check_inputs(train[0], gaps=model.features.keeps_gaps)
    rows = LabelledRows(inputs, model.labels, model.labels.codes(train[1]))
    given = model.settings | {"n_voters": None}
    if "member" in given:  # with the members' class weights, or their gain in recall would hide the vote's cost
        given["class_weight"] = KINDS[model.kind].settings(model.settings).effective_class_weight
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        return kind.fit(kind.settings(given), rows)
