"""An audit's result in words."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from ironsketch.auditing.detection import FEWEST_ROWS, KEPT_SHARE, Detection
from ironsketch.threats.threat import Threat

_MOST_LISTED = 8


def listed(names: Iterable[object]) -> str:
    words = list(map(str, names))
    if len(words) > _MOST_LISTED + 1:
        words[_MOST_LISTED:] = [f"{len(words) - _MOST_LISTED:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def headline(found: Detection) -> str:
    """The one sentence that a reader must not miss."""
    return {"holds": _holds, "weak": _weak, "useless": _useless, "unproved": _unproved}[found.status](found)


def detail(found: Detection, threat: Threat) -> str:
    """The threat, and what it does to the attacking classes."""
    tally, names = found.tally, np.array(found.labels.spellings)
    least, most = ("" if tally.exact else "at least ", "up to") if found.is_proved else ("", "at least")
    verb = "aims at" if threat.changes_training else "controls"
    who = "" if found.attacking.all() else f" who {verb} the rows labelled {listed(names[found.attacking])}"
    sentences = [f"An attacker{who} may {threat.describe()}."]
    if found.sampled is not None:
        is_sampled = (found.sampled < tally.rows)[found.attacking].any()
        basis = ", estimated from a sample" * bool(is_sampled)
        sentences.append(f"These figures are what the attacks left{basis}; a better attack may leave less.")
    for group in found.groups:
        clean, certified = (group.recall(right, tally.rows) for right in (tally.correct, tally.robust))
        sentences.append(f"Recall of {group.name} goes from {clean:.1%} to {least}{certified:.1%}.")
    if len(found.groups) < len(found.attackers):
        weakest = found.attackers[0]
        clean, certified = found.clean_recall[weakest], found.certified_recall[weakest]
        sentences.append(f"The weakest, {names[weakest]}, goes from {clean:.1%} to {least}{certified:.1%}.")
    if found.status == "weak" and len(found.harmed):
        sentences.append(f"A model that holds keeps {KEPT_SHARE:.0%} of each class's right answers.")
    if alarms := found.false_alarms:
        worst = f", and {most} {alarms.worst / alarms.rows:.1%} under attack" * (alarms.worst > alarms.clean)
        flagged = f"{alarms.clean / alarms.rows:.1%} of other rows are taken for {listed(names[found.alarms])}"
        sentences.append(f"False alarms: {flagged}{worst}.")
    if found.attacking.all():
        clean, certified = tally.correct.sum() / tally.total, tally.robust.sum() / tally.total
        sentences.append(f"Accuracy goes from {clean:.1%} to {least}{certified:.1%}.")
    if (absent := tally.rows == 0).any():
        sentences.append(f"No row is labelled {listed(names[absent])}, so errors on such rows were not measured.")
    if tally.unseen:
        sentences.append(
            f"The model has no class {listed(map(repr, tally.unseen))}, so rows with such a label count as errors: "
            f"{tally.unseen.total():,} of {tally.total:,}."
        )
    return " ".join(sentences)


def _holds(found: Detection) -> str:
    kept = f"{'' if found.tally.exact else 'at least '}{_share_of(found, found.certified_recall, found.attackers[0])}"
    if alarms := found.false_alarms:
        cost = f", with {alarms.worst / alarms.rows:.1%} false alarms"
        if alarms.clean > (right := found.tally.correct[found.alarms].sum()):  # a low rate can still swamp a rare class
            cost += f", so {alarms.clean / (alarms.clean + right):.0%} of its alarms are false"
    else:
        cost = ", its weakest class"
    return f"The model holds up: under attack it still recognises {kept}{cost}."


def _unproved(found: Detection) -> str:
    kept = _share_of(found, found.certified_recall, found.attackers[0])
    few = f", and with under {FEWEST_ROWS} rows of a label that says little" * bool(len(found.unmeasured))
    return f"The model is not proved to hold up: the attacks tried leave it {kept}{few}."


def too_few(found: Detection) -> str:
    """Which rows are too few, and what they leave unknown."""
    rows, names = found.tally.rows[found.unmeasured].sum(), np.array(found.labels.spellings)[found.unmeasured]
    count = f"only {rows} of the rows {'is' if rows == 1 else 'are'}" if rows else "no row is"
    is_quiet = len(found.alarms) and found.unmeasured[0] not in found.alarms
    lacking = "false alarms were" if is_quiet else "recall was"
    return f"{count} labelled {listed(names)}, so {lacking} not measured"


def noise(found: Detection) -> str:
    """What is wrong with a model that raises too many false alarms."""
    assert found.false_alarms
    wrong, right = found.false_alarms.clean, found.tally.correct[found.alarms].sum()
    rate, share = wrong / found.false_alarms.rows, wrong / (wrong + right)
    return f"it flags {rate:.1%} of the other rows, so {share:.0%} of its alarms are false"


def _unseen(found: Detection) -> str:
    unseen = found.tally.unseen
    share = f"{unseen.total() / found.tally.total:.1%} of the rows are labelled {listed(map(repr, unseen))}"
    return f"{share}, which it never predicts"


def _weak(found: Detection) -> str:
    if not found.has_fault:
        return f"The model is not shown to hold up: {_unseen(found) if found.lacks_labels else too_few(found)}."
    if len(found.harmed):
        # The weakest class comes first, even where it is another that the attack harms.
        groups = [group for group in found.groups if group is found.groups[0] or found.harmed[0] in group.classes]
        kept = " and ".join(
            f"{group.recall(found.tally.robust, found.tally.rows):.1%} of "
            + (f"the rows labelled {group.name}" if len(group.classes) == 1 else f"{group.name}'s rows")
            for group in groups
        )
        if found.tally.exact or not found.is_proved:
            return f"The model is weak against this threat: under attack it recognises {kept}."
        return f"The model is not proved to hold up against this threat: the proof covers {kept}."
    if poor := [*found.missed, *found.undetected]:
        fault = _fault(found, min(poor, key=lambda code: found.certified_recall[code]))
    else:
        fault = noise(found)
    return f"The model is weak, though the attack costs it little: {fault}."


def _useless(found: Detection) -> str:
    code = min(found.undetected, key=lambda code: found.clean_recall[code])
    return f"The model is useless before any attack: {_fault(found, code)}."


def _fault(found: Detection, code: int) -> str:
    """What is wrong with a class's untouched rows."""
    share, mistaken = _share_of(found, found.clean_recall, code), found.mistaken_for[code]
    if found.clean_recall[code] < 0.1:
        return f"it catches almost nothing, {share}"
    if code in found.undetected:
        return f"it recognises {share}, but gives that label to {mistaken:.1%} of the others too"
    return f"it recognises only {share}"


def _share_of(found: Detection, recall: np.ndarray, code: int) -> str:
    return f"{recall[code]:.1%} of the rows labelled {found.labels.spellings[code]}"
