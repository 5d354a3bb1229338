"""What a threat leaves out, so that nobody takes a certificate to cover it."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from ironsketch.auditing.certificate import flipping_budgets
from ironsketch.auditing.detection import KEPT_SHARE, Detection, Group
from ironsketch.auditing.problem import AuditProblem
from ironsketch.studies.audit.disguises import UNTOUCHED, Recalls
from ironsketch.studies.audit.verdict import listed
from ironsketch.threats.text.disguises import RESPELLINGS
from ironsketch.threats.text.words import Words

_TRIED_WORDS = 3
_DEFEATED_BELOW = 0.5  # of the clean recall


class Omission(NamedTuple):
    kind: str  # frozen, additions, removals, disguises or prediction
    text: str
    columns: tuple[str, ...] = ()
    recall: float | None = None  # what is left when the attacker does this too


def omissions(sample: AuditProblem, group: Group, disguised: Recalls) -> list[Omission]:
    """The figures are the recall of `group` on the sample."""
    found = _frozen(sample)
    if isinstance(sample.threat, Words):
        found += _other_edits(sample, sample.threat, group)
    return [*found, _disguises(sample, disguised, group)] if disguised else found


def defeat(left_out: list[Omission], found: Detection) -> str:
    """A warning for the headline, if a disguise beats a model that withstands the threat itself."""
    group = found.groups[0]
    clean = group.recall(found.tally.correct, found.tally.rows)
    for omission in left_out:
        if omission.kind == "disguises" and omission.recall is not None and omission.recall < _DEFEATED_BELOW * clean:
            return f"But a disguise outside this threat leaves it only {omission.recall:.1%} of {group.name}."
    return ""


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
    if sample.no_proof:
        return [Omission(kind, f"{verb} words is not covered.")]
    recall = group.recall_among(sample.codes, flipping_budgets(sample.under(wider))[0] > wider.budget)
    figure = _figure(f"{verb.lower()} {_TRIED_WORDS} as well leaves a certified recall of", recall, group)
    return [Omission(kind, f"{verb} words is not covered{figure}.", recall=recall)]


def _disguises(sample: AuditProblem, disguised: Recalls, group: Group) -> Omission:
    tried = {name: recall for name, by in disguised.items() if (recall := by[group.name]) is not None}
    if not tried:
        return Omission("disguises", "Disguises are not covered.")
    worst = min(tried, key=tried.__getitem__)  # among equals, no disguise comes first
    if worst == UNTOUCHED:
        figure = f", though none of those tried lowers the recall for {group.name}"
    else:
        figure = _figure(f"the worst of those tried, {worst}, leaves a recall of", tried[worst], group)
    is_respelled = worst in RESPELLINGS and tried[worst] < KEPT_SHARE * tried[UNTOUCHED]
    hint = " A model trained against typos (--threat typos:5) resists respelling better."
    hint *= is_respelled and not sample.score.features.characters
    return Omission("disguises", f"Disguises are not covered{figure}.{hint}", recall=tried[worst])


def _figure(words: str, recall: float | None, group: Group) -> str:
    return "" if recall is None else f": {words} {recall:.1%} for {group.name}"
