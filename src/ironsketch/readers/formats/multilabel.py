"""Rows that have several labels. A model here gives one class a row, so they are refused."""

import re
from collections.abc import Set

from ironsketch.readers.faults import quoted

MULTI_LABEL = "multi-label data is not supported: keep one label a row, or train a model for each label"
_ITEM = r"""(?:"[^"]*"|'[^']*'|\d+)"""
_LIST = re.compile(rf"\[{_ITEM}(?:(?:, ?| ){_ITEM})+\]|[({{]['\"].*['\"], ?['\"].*['\"][)}}]")
_SEPARATOR = re.compile(r"\s*[,;|]\s*")


def several_labels(labels: str) -> str:
    return f"the row has several labels, {quoted(labels)}; {MULTI_LABEL}"


def find_several(known: Set[str]) -> str | None:
    """A label that is a list, or that joins labels which other rows have alone."""
    has_intervals = any(re.fullmatch(r"\(.*\]|\[.*\)", label) for label in known)  # among which [0, 9] is one more
    return next(
        (label for label in sorted(known) if (_LIST.fullmatch(label) and not has_intervals) or _joins(label, known)),
        None,
    )


def _joins(label: str, known: Set[str]) -> bool:
    parts = _SEPARATOR.split(label)
    return len(parts) > 1 and all(part in known for part in parts)
