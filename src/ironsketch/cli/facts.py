"""What `train` and `inspect` say about a model."""

import shlex
from typing import TYPE_CHECKING, Any

from ironsketch.cli.output import table

if TYPE_CHECKING:
    from ironsketch.model.model import Model

_LISTED = 12
_POOR_RECALL = 0.6


def describe(model: "Model") -> dict[str, Any]:
    from ironsketch.features.featurizer import Tabular
    from ironsketch.training.recall import class_figures

    features, training = model.features, model.training
    facts: dict[str, Any] = {"model": model.kind, "classes": list(model.labels.spellings)}
    if isinstance(features, Tabular):
        facts |= {"numbers": features.numbers, "categories": features.categories, "text": list(features.texts)}
        facts["left_out"] = list(features.left_out)
    else:
        facts["features"] = features.width or "open-ended ids"
    facts |= model.predictor.facts(model.settings)
    if model.settings.get("threat"):
        from ironsketch.threats.catalogue import threat_from_dict

        facts["hardened_against"] = threat_from_dict(model.settings["threat"]).describe()  # type: ignore[union-attr]
    if model.settings.get("max_false_alarms") is not None:
        facts |= {"positive": str(model.settings["positive"]), "max_false_alarms": model.settings["max_false_alarms"]}
    facts |= {"nbytes": model.nbytes, "names_nbytes": model.names.nbytes, "rows": training.get("rows")}
    if training.get("rows_in_data", facts["rows"]) != facts["rows"]:
        facts["sampled_from"] = training["rows_in_data"]
    if "mistakes" in training:
        facts |= {"epochs": training.get("epochs"), "progressive_error": training["mistakes"] / training["rows"]}
    if figures := class_figures(model):
        is_progressive = "mistakes" in training and model.settings.get("max_false_alarms") is None
        facts["measured_on"] = "rows just before they were learned" if is_progressive else "held-out rows"
        facts["by_class"] = {label: each._asdict() for label, each in figures.items()}
    return facts | {"seed": model.settings["random_state"]}


def facts_table(facts: dict[str, Any]) -> str:
    stated = {name: value for name, value in facts.items() if value or name in ("seed", "progressive_error")}
    by_class, measured_on = stated.pop("by_class", None), stated.pop("measured_on", None)
    listed = table([(name.replace("_", " "), _shown(name, value)) for name, value in stated.items()])
    return f"{listed}\n\n{_class_table(by_class, measured_on, facts.get('positive'))}" if by_class else listed


def training_warnings(model: "Model") -> list[str]:
    """Say which classes the model almost never predicts, and what would change that."""
    from ironsketch.training.recall import seldom_predicted

    seldom = seldom_predicted(model)
    if not seldom:
        return _attackers_warning(model)
    label, (predicted, occurred) = max(seldom.items(), key=lambda entry: entry[1][1])
    others = f" The same goes for {_shown('', [name for name in seldom if name != label])}." * (len(seldom) > 1)
    found = f"It gave that label to {predicted:,} rows where {occurred:,} had it, so it catches almost nothing."
    return [f"The model almost never predicts {label!r}. {found}{others} {_remedy(model, label)}"]


def _attackers_warning(model: "Model") -> list[str]:
    """Hardening two classes against each other costs much of the recall, even where both are still predicted."""
    from ironsketch.training.recall import class_figures

    figures = class_figures(model)
    if (
        not figures
        or not _both_attack(model)
        or all(each.recall is None or each.recall >= _POOR_RECALL for each in figures.values())
    ):
        return []
    worst = min(figures, key=lambda label: 1.0 if (recall := figures[label].recall) is None else recall)
    rarer = min(figures, key=lambda label: figures[label].rows)
    return [f"The model recognises only {figures[worst].recall:.0%} of the {worst!r} rows. {_remedy(model, rarer)}"]


def _both_attack(model: "Model") -> bool:
    threat = model.settings.get("threat")
    return threat is not None and threat.get("attackers") is None and len(model.labels) == 2


def _remedy(model: "Model", label: str) -> str:
    threat, typed = model.settings.get("threat"), shlex.quote(label)
    if _both_attack(model):
        return f"It was hardened as if every class attacks; if only {label!r} does, add --attackers {typed}."
    if len(model.labels) > 2:
        room = "a smaller threat, a larger --budget or " if threat else ""
        return f"Try {room}--class-weight balanced."
    if model.settings.get("max_false_alarms") is not None:
        return f"Allow more with --max-false-alarms{', or train against a smaller threat' if threat else ''}."
    return f"To catch more at a false-alarm rate of your choice, add --positive {typed} --max-false-alarms 0.05."


def _class_table(by_class: dict[str, dict[str, Any]], measured_on: str | None, positive: str | None) -> str:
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
