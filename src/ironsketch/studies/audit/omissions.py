"""What a threat leaves out, so that nobody takes a certificate to cover it."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ironsketch.auditing.certificate import flipping_budgets
from ironsketch.auditing.detection import Group
from ironsketch.auditing.problem import AuditProblem
from ironsketch.features.edits import with_strings
from ironsketch.studies.audit.verdict import listed
from ironsketch.threats.text.words import Words

_TRIED_WORDS = 3


class Omission(NamedTuple):
    kind: str  # frozen, additions, removals or misspellings
    text: str
    columns: tuple[str, ...] = ()
    recall: float | None = None  # what is left when the attacker does this too


def omissions(sample: AuditProblem, group: Group) -> list[Omission]:
    """The figures are the recall of `group` on the sample."""
    found = _frozen(sample)
    if isinstance(sample.threat, Words):
        found += [*_other_edits(sample, sample.threat, group), _misspellings(sample, group)]
    return found


def _frozen(sample: AuditProblem) -> list[Omission]:
    features = sample.score.features
    if (free := sample.threat.free_columns(features)) is None:
        return []
    if not features.types:
        if len(free) == features.width:
            return []
        return [Omission("frozen", f"Every feature but {listed(free) if free else 'none'} stays frozen.")]
    frozen = tuple(name for name in features.types if name not in free)
    text = f"Frozen, and so not covered: {len(frozen):,} of the {len(features.types):,} columns"
    return [Omission("frozen", f"{text} ({listed(frozen)}).", frozen)] if frozen else []


def _other_edits(sample: AuditProblem, threat: Words, group: Group) -> list[Omission]:
    if threat.add and threat.remove:
        return []
    kind, verb, wider = (
        ("removals", "Removing", replace(threat, remove=_TRIED_WORDS))
        if threat.add
        else ("additions", "Adding", replace(threat, add=_TRIED_WORDS))
    )
    recall = group.recall_among(sample.codes, flipping_budgets(replace(sample, threat=wider))[0] > wider.budget)
    figure = _figure(f"{verb.lower()} {_TRIED_WORDS} as well leaves a certified recall of", recall, group)
    return [Omission(kind, f"{verb} words is not covered{figure}.", recall=recall)]


def _misspellings(sample: AuditProblem, group: Group) -> Omission:
    features = sample.score.features
    (column,) = sample.threat.free_columns(features) or ()
    texts = features.table(sample.inputs)[column].to_pylist()
    doubled = {row: re.sub(r"\b(\w)", r"\1\1", texts[row] or "") for row in np.flatnonzero(sample.attacking).tolist()}
    predicted = sample.score.predict(with_strings(features, sample.inputs, {column: doubled}))
    recall = group.recall_among(sample.codes, predicted == sample.codes)
    figure = _figure("doubling each word's first letter, with no other change, leaves a recall of", recall, group)
    return Omission("misspellings", f"Misspelling is not covered{figure}.", recall=recall)


def _figure(words: str, recall: float | None, group: Group) -> str:
    return "" if recall is None else f": {words} {recall:.1%} for {group.name}"
