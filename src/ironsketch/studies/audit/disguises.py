"""What a text model still gets right when the attacking rows wear the usual disguises."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from ironsketch.auditing.detection import Group
from ironsketch.auditing.problem import AuditProblem
from ironsketch.features.edits import with_strings
from ironsketch.threats.text.disguises import PADDING, PASTED_TEXTS, RESPELLINGS, padded, pasted

UNTOUCHED, PADDED, PASTED = "none", "padding", "pasted ordinary text"
DESCRIPTIONS = {
    UNTOUCHED: "",
    **{name: respell.__doc__ for name, respell in RESPELLINGS.items()},
    PADDED: f"{PADDING:,} dots after the text.",
    PASTED: f"{PASTED_TEXTS} texts of another class, after the text.",
}
Recalls = dict[str, dict[str, float | None]]  # by disguise and group
_Cells = dict[str, dict[int, str]]  # by column and row


def disguised_recalls(sample: AuditProblem, groups: Sequence[Group]) -> Recalls:
    """The recall on the sample with no disguise, and then with each alone. Empty if the model reads no text."""
    features = sample.score.features
    if not features.texts:
        return {}
    right = {UNTOUCHED: sample.predicted == sample.codes}
    for name, cells in _disguised(sample):
        right[name] = sample.score.predict(with_strings(features, sample.inputs, cells)) == sample.codes
    return {name: {group.name: group.recall_among(sample.codes, right[name]) for group in groups} for name in right}


def _disguised(sample: AuditProblem) -> Iterator[tuple[str, _Cells]]:
    """The attacking rows' new texts: in the text columns that the threat frees, or in all if it frees none."""
    features, rows = sample.score.features, np.flatnonzero(sample.attacking).tolist()
    free, table = sample.threat.free_columns(features) or (), features.table(sample.inputs)
    columns = [column for column in features.texts if column in free] or features.texts
    texts = {column: [cell or "" for cell in table[column].to_pylist()] for column in columns}
    for name, disguise in (*RESPELLINGS.items(), (PADDED, padded)):
        yield name, {column: {row: disguise(texts[column][row]) for row in rows} for column in columns}
    if any((longer := {column: _with_pasted(sample, texts[column]) for column in columns}).values()):
        yield PASTED, longer


def _with_pasted(sample: AuditProblem, texts: list[str]) -> dict[int, str]:
    """Ordinary texts are those of the rows that do not attack or, if all do, of the other classes."""
    changed: dict[int, str] = {}
    for code in np.unique(sample.codes[sample.attacking]):
        is_own = sample.codes == code
        rows, ordinary = (
            np.flatnonzero(is_own),
            np.flatnonzero(~is_own if sample.attacking.all() else ~sample.attacking),
        )
        if len(ordinary):
            longer = pasted([texts[row] for row in rows], [texts[row] for row in ordinary])
            changed |= zip(rows.tolist(), longer, strict=True)
    return changed
