"""What a trained model is, and what its user should be warned of."""

import shlex
from dataclasses import replace
from typing import Any

import numpy as np

from ironsketch.auditing.noise import is_noisy
from ironsketch.errors import InputError
from ironsketch.model.model import Model
from ironsketch.model.positive import positive_class
from ironsketch.threats.catalogue import threat_from_dict
from ironsketch.training.files import drifted_classes
from ironsketch.training.operating_point import round_limit
from ironsketch.training.recall import class_figures, seldom_predicted
from ironsketch.training.tally import may_have_learned, rows_by_class

_POOR_RECALL = 0.6
_MOST_NAMED = 12


def describe(model: Model, base: Model | None = None) -> dict[str, Any]:
    """If it learned on from `base`, its errors are those on the new rows alone."""
    features, training = model.features, model.training
    facts: dict[str, Any] = {"model": model.kind, "classes": list(model.labels.spellings)}
    if features.types:
        facts |= {"numbers": features.numbers, "categories": features.categories, "text": list(features.texts)}
        facts["char_ngrams"] = list(features.characters)
        facts["left_out"] = list(features.left_out)
    else:
        facts["features"] = features.width or "open-ended ids"
    facts |= model.predictor.facts(model.settings)
    if model.settings.get("threat"):
        facts["hardened_against"] = threat_from_dict(model.settings["threat"]).describe()  # type: ignore[union-attr]
    if (positive := positive_class(model)) is not None:
        facts["positive"] = model.labels.spellings[positive]
    if _is_limited(model):
        facts["max_false_alarms"] = model.settings["max_false_alarms"]
    facts |= {"nbytes": model.nbytes, "names_nbytes": model.names.nbytes, "rows": training.get("rows")}
    if training.get("rows_in_data", facts["rows"]) != facts["rows"]:
        facts["sampled_from"] = training["rows_in_data"]
    latest = _since(model, base) if base else model
    if base:
        facts["new_rows"] = latest.training["rows"]
    if "mistakes" in training:
        error = latest.training["mistakes"] / latest.training["rows"]
        facts |= {"epochs": training.get("epochs"), "progressive_error": error}
    if figures := class_figures(latest):
        facts["measured_on"] = _measured_on(model, "new rows" if base else "rows")
        facts["by_class"] = {label: each._asdict() for label, each in figures.items()}
    return facts | {"seed": model.settings["random_state"]}


def _measured_on(model: Model, rows: str) -> str:
    if _is_limited(model):
        return f"the held-out {rows} that set the threshold"
    return f"{rows} just before they were learned" if "mistakes" in model.training else f"held-out {rows}"


def _is_limited(model: Model) -> bool:
    return model.settings.get("max_false_alarms") is not None


def _since(model: Model, base: Model) -> Model:
    """The model, with only what it counted after `base`."""
    now, before = model.training, base.training
    counts: dict[str, Any] = {name: now[name] - before.get(name, 0) for name in ("rows", "mistakes") if name in now}
    if "confusion" in now and not _is_limited(model):  # setting a threshold counts afresh
        counts["confusion"] = np.subtract(now["confusion"], before.get("confusion", 0)).tolist()
    return replace(model, training=now | counts)


def check_not_one_sided(model: Model, base: Model) -> None:
    """Rows of one label teach a model to give every row that label, unless chance can explain them."""
    if (drift := _drift(model, base)) and np.count_nonzero(rows_by_class(_since(model, base))) == 1:
        raise InputError(
            f"{drift} Learning from one label alone pushes every row towards it. Add rows of the others in their true "
            "mix, as a second file if you like."
        )


def reuse_warnings(model: Model | None, rows: int) -> list[str]:
    if model is None or not may_have_learned(model, rows):
        return []
    return [f"The model learned from {rows:,} rows too. If these are the same rows, the figures overstate it."]


def training_warnings(model: Model, base: Model | None = None) -> list[str]:
    """What makes the model a poor detector, and what would change that. `base` is the model that it learned on from."""
    return (base and _drift_warning(model, base)) or _noise_warning(model) or _seldom_warning(model)


def _drift_warning(model: Model, base: Model) -> list[str]:
    advice = "Learn on from rows in their true mix, or set it again with ironsketch threshold."
    return [f"{drift} That moves the threshold. {advice}"] if (drift := _drift(model, base)) else []


def _drift(model: Model, base: Model) -> str | None:
    """Rows picked by their label, such as confirmed frauds alone, move the threshold unless it is set again."""
    before, added = rows_by_class(base), rows_by_class(_since(model, base))
    if _is_limited(model) or not before.any() or not (drifted := drifted_classes(before, added)).any():
        return None
    code = int(np.argmax(drifted * (1 + added / added.sum() - before / before.sum())))
    return (
        f"{model.labels.spellings[code]!r} is {added[code] / added.sum():.1%} of these rows, and was "
        f"{before[code] / before.sum():.1%} of the earlier ones."
    )


def _noise_warning(model: Model) -> list[str]:
    """Classes that count alike make for many false alarms where one is rare."""
    figures = class_figures(model)
    if len(figures) != 2 or _is_limited(model) or _both_attack(model):
        return []
    (label, rarer), (_, other) = sorted(figures.items(), key=lambda entry: entry[1].rows)
    wrong, right = (rarer.false_alarms or 0) * other.rows, (rarer.recall or 0) * rarer.rows
    if not is_noisy(wrong, other.rows, right):
        return []
    return [
        f"The model takes {rarer.false_alarms:.0%} of the other rows for {label!r}, so {wrong / (wrong + right):.0%} "
        f"of its alarms are false. To raise fewer, {_limit_options(model, label)}."
    ]


def _seldom_warning(model: Model) -> list[str]:
    """Say which classes the model almost never predicts, and what would change that."""
    seldom = seldom_predicted(model)
    if not seldom:
        return _attackers_warning(model)
    label, (predicted, occurred) = max(seldom.items(), key=lambda entry: entry[1][1])
    rest = [name for name in seldom if name != label]
    named = ", ".join(rest[:_MOST_NAMED]) + f", ... ({len(rest):,} in all)" * (len(rest) > _MOST_NAMED)
    others = f" The same goes for {named}." * bool(rest)
    found = f"It gave that label to {predicted:,} rows where {occurred:,} had it, so it catches almost nothing."
    return [f"The model almost never predicts {label!r}. {found}{others} {_remedy(model, label)}"]


def _attackers_warning(model: Model) -> list[str]:
    """Hardening two classes against each other costs much of the recall, even where both are still predicted."""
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


def _both_attack(model: Model) -> bool:
    threat = model.settings.get("threat")
    return threat is not None and threat.get("attackers") is None and len(model.labels) == 2


def _remedy(model: Model, label: str) -> str:
    threat, typed = model.settings.get("threat"), shlex.quote(label)
    is_limited = _is_limited(model)
    if is_limited and len(model.labels) == 2 and positive_class(model, label) != positive_class(model):
        return "Lower --max-false-alarms."
    if _both_attack(model):
        return f"It was hardened as if every class attacks; if only {label!r} does, add --attackers {typed}."
    if len(model.labels) > 2:
        room = "a smaller threat, a larger --budget or " if threat else ""
        return f"Try {room}--class-weight balanced."
    if is_limited:
        return f"Allow more with --max-false-alarms{', or train against a smaller threat' if threat else ''}."
    return f"To catch more at a false-alarm rate of your choice, {_limit_options(model, label)}."


def _limit_options(model: Model, label: str) -> str:
    rows = rows_by_class(model)
    limit = round_limit(model.training["rows"] * (1 - rows[model.labels.spellings.index(label)] / rows.sum()))
    return f"add --positive {shlex.quote(label)} --max-false-alarms {limit:g}" if limit < 1 else "add more rows"
