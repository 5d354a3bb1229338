"""The facts of a model, as `train` and `inspect` print them."""

from typing import Any

from ironsketch.cli.output import table

_LISTED = 12


def facts_table(facts: dict[str, Any]) -> str:
    stated = {name: value for name, value in facts.items() if value or name in ("seed", "progressive_error")}
    by_class, measured_on = stated.pop("by_class", None), stated.pop("measured_on", None)
    listed = table([(name.replace("_", " "), _shown(name, value)) for name, value in stated.items()])
    return (
        f"{listed}\n\n{_class_table(by_class, f'{measured_on}, with no attacker', facts.get('positive'))}"
        if by_class
        else listed
    )


def _class_table(by_class: dict[str, dict[str, Any]], measured_on: str, positive: str | None) -> str:
    shown = list(by_class)
    if len(shown) > _LISTED:
        shown = sorted(shown, key=lambda label: by_class[label]["recall"] or 0)[:_LISTED]
    which = f", the {_LISTED} classes of {len(by_class):,} with the lowest recall" * (len(shown) < len(by_class))
    if len(shown) == 2:  # the other class's false alarms would only repeat the misses of the one that raises alarms
        alarm = positive if positive in by_class else min(shown, key=lambda label: by_class[label]["rows"])
        by_class = {
            label: each if label == alarm else each | {"false_alarms": None} for label, each in by_class.items()
        }
    rows = [(label, *(_shown(*figure) for figure in by_class[label].items())) for label in shown]
    return f"On {measured_on}{which}:\n" + table([("class", "rows", "recall", "false alarms"), *rows])


def _shown(name: str, value: Any) -> str:
    if value is None:
        return "-"
    if isinstance(value, list):
        return ", ".join(value[:_LISTED]) + (f", ... ({len(value):,} in all)" if len(value) > _LISTED else "")
    if isinstance(value, float):
        return f"{value:.2%}"
    return f"{value:,}" if isinstance(value, int) and name != "seed" else str(value)
