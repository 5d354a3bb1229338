"""What to do about an audit's result.

The advised command trains a compact model on the threat. It keeps the model's way of reading columns and those of its
settings that a compact model takes. Its budget is the model's own, or else room for 2,048 features within the model's
size. With one attacking class it sets a limit on false alarms: the gate's, the model's, or a round one that you should
review. No command is given for a model already trained on the threat.
"""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields, replace
from typing import Any, NamedTuple

import numpy as np

from ironsketch.auditing.detection import FEWEST_ROWS, LEAST_RECALL, Detection
from ironsketch.features.labels import meaning
from ironsketch.kinds.flags import flag
from ironsketch.kinds.table import KINDS, Kind, choose_kind
from ironsketch.model.model import Model
from ironsketch.model.weights import Shiftable
from ironsketch.sizes import parse_bytes
from ironsketch.studies.audit.poisoning import vote_advice
from ironsketch.threats.catalogue import threat_from_dict
from ironsketch.threats.parsing import threat_options
from ironsketch.threats.text.words import Words
from ironsketch.threats.threat import Threat
from ironsketch.training.operating_point import round_limit

_FEATURES = 2048  # that the advised budget has room for
_KEY_BYTES = 3
_FULL = 0.8  # of its budget: a smaller model would not use more
_RARE = 1 / 3  # of the rows


class Invocation(NamedTuple):
    """What a user typed that neither the model nor the threat records."""

    train: str | None = None  # the training file
    reading: Mapping[str, Any] = {}  # options for reading it, by name
    threat: Mapping[str, Any] = {}  # the options that spelled the threat
    max_false_alarms: float | None = None
    columns: tuple[str, ...] = ()  # of the audited file, if the model is another library's
    dropped: Sequence[str] = ()  # the columns that such a model takes and does not use


class Advice(NamedTuple):
    text: str = ""
    command: str | None = None  # that trains a better model
    python: str | None = None


def advise(found: Detection, model: Model, threat: Threat, typed: Invocation) -> Advice:
    """Training keeps the model's own settings, and is never advised if it would give the same model again."""
    if found.status == "holds":
        return Advice()
    if not found.is_proved and model.kind in KINDS:  # training it again would give no proof either
        return Advice("For a guarantee, use a threat for which this model has a proof, or another kind of model.")
    if found.lacks_labels:
        return Advice("Check how the labels are spelled, or train on rows that have them all.")
    if not found.has_fault and found.is_proved:
        return Advice(f"Audit again with at least {FEWEST_ROWS} rows of each label.")
    if threat.changes_training:
        return Advice(vote_advice(found, model, threat))
    attacker = _likely_attacker(found, threat)
    trained_on = threat_from_dict(model.settings.get("threat"))
    kind = KINDS[KINDS[model.kind].hardened_as if model.kind in KINDS else _replacement(found, model)]
    settings = _recipe(found, model, kind, attacker, typed.max_false_alarms)
    limit = settings.get("max_false_alarms")
    is_new_limit = limit != model.settings.get("max_false_alarms")

    if attacker is not None:
        option = shlex.join(_options({"attackers": attacker}))
        if _covers(trained_on, replace(threat, attackers=[attacker]), found):
            return Advice(f"This threat lets every class attack. Training let only {attacker}: audit with {option}.")
        text = f"This threat lets every class attack. If only {attacker} does, train and audit with {option}."
    elif not found.is_proved:
        text = "For a guarantee, train a model that has a proof on this threat's worst case, and audit that."
    elif trained_on and trained_on.attacking(found.labels).all() and not found.attacking.all():
        text = "It was trained as if every class attacked. Train with --attackers, then audit again."
    elif found.status == "useless" and is_new_limit:
        text = "Train for recall at a limit on false alarms, and on this threat's worst case. Then audit again."
    elif _covers(trained_on, threat, found):
        return Advice(
            f"It was trained on this threat already, so hardening would not help. {_other_ways(found, model)}"
        )
    elif found.status == "weak" and not len(found.harmed):
        return Advice(f"The attack costs little, so hardening would not help. {_other_ways(found, model)}")
    else:
        text = "Train on this threat's worst case, then audit again."
    if "n_members" in model.settings:
        text += " That model is no vote, so it has no guarantee against poisoning."
    if limit:
        text += f" The advised command accepts {100 * limit:g}% false alarms; a higher limit catches more."

    words = ["ironsketch", "train", typed.train or "TRAIN_DATA", *_options(_reading(model, typed))]
    words += _options(typed.threat) if typed.threat else shlex.split(threat_options(threat) or "--threat RULES.toml")
    named = None if choose_kind("auto", {"threat", *settings}) is kind else kind.name
    words += _options({"attackers": attacker, "model": named} | settings | {"category": None})
    spelled = "threat" if attacker is None else f"dataclasses.replace(threat, attackers=[{attacker!r}])"
    arguments = "".join(f", {name}={value!r}" for name, value in settings.items())
    python = f"isk.{kind.estimator}(threat={spelled}{arguments}).fit(X_train, y_train)"
    return Advice(text, shlex.join([*words, "-o", "hardened.isk"]), python)


def _replacement(found: Detection, model: Model) -> str:
    """The kind to train in place of another library's model. On a table, a scorecard comes nearest to trees."""
    return "scorecard" if not found.is_proved and model.features.types and not model.features.texts else "compact"


def _recipe(found: Detection, model: Model, kind: Kind, attacker: str | None, limit: float | None) -> dict[str, Any]:
    """The settings to train with, besides the threat. A kind that takes no budget keeps its defaults."""
    if "budget" not in kind.takes:
        return {}
    settings: dict[str, Any] = _kept_settings(model, kind) | {"budget": _budget(model)}
    if len(found.alarms) == 1 and (attacker is not None or not found.attacking.all()):
        limit = limit or settings.get("max_false_alarms") or _round_limit(found, model, attacker)
        if limit and limit < 1:
            settings = {"positive": found.labels.values.tolist()[found.alarms[0]]} | settings
            settings["max_false_alarms"] = limit
    return settings


def _other_ways(found: Detection, model: Model) -> str:
    """Only those that are open to this model."""
    ways, budget = [], model.settings.get("budget")
    if len(found.alarms) == 1:
        way = "limit the" if found.is_noisy else "accept more"
        is_ours = model.kind in KINDS
        if not is_ours or isinstance(model.predictor, Shiftable):
            ways.append(f"{way} false alarms ({'ironsketch threshold' if is_ours else 'move its threshold'})")
    if budget and model.nbytes >= _FULL * parse_bytes(budget):
        ways.append("try a larger budget")
    others = f"{', '.join(ways)}, or " if ways else ""
    return f"To do better, {others}add rows or features that an attacker cannot change."


def _likely_attacker(found: Detection, threat: Threat) -> str | None:
    """The rare class of two, where letting both attack is the likely cause of the trouble."""
    if not found.attacking.all() or len(found.labels) > 2:
        return None
    (code,), rows = found.alarms, found.tally.rows
    # Words that resist one class's additions are the other's weapon, so no model resists both.
    adds_text = threat.changes_characters or (isinstance(threat, Words) and threat.add > 0)
    is_cause = found.clean_recall[code] < LEAST_RECALL or adds_text
    return found.labels.spellings[code] if is_cause and rows[code] < _RARE * rows.sum() else None


def _covers(trained: Threat | None, threat: Threat, found: Detection) -> bool:
    """Whether training was on this threat, at this size or a greater one."""
    if trained is None or trained.budget < threat.budget:
        return False
    is_alike = replace(trained.with_budget(threat.budget), attackers=None) == replace(threat, attackers=None)
    return is_alike and np.array_equal(trained.attacking(found.labels), threat.attacking(found.labels))


def _kept_settings(model: Model, kind: Kind) -> dict[str, Any]:
    """The model's settings that this kind takes too, where they are not the default."""
    recorded = model.settings
    return {
        field.name: recorded[field.name]
        for field in fields(kind.record)
        if field.name in kind.takes - {"threat", "budget", "random_state"}
        and recorded.get(field.name) not in (None, [], field.default)
    }


def _budget(model: Model) -> int | str:
    """The user's own budget; else room for enough features of every class, within the model's present size."""
    nbytes = _FEATURES * (model.labels.outputs + _KEY_BYTES)
    if model.settings.get("budget"):
        nbytes = parse_bytes(model.settings["budget"])
    elif model.nbytes:
        nbytes = min(nbytes, model.nbytes)
    return nbytes if nbytes % 1024 else f"{nbytes // 1024}KB"


def _round_limit(found: Detection, model: Model, attacker: str | None) -> float:
    """A limit on false alarms that training has enough rows to hold; 1 if none."""
    if (alarms := found.false_alarms) is None:
        return 1
    trained_on = model.training.get("rows")
    negatives = alarms.rows * (trained_on or found.tally.total) / found.tally.total
    is_explained = attacker is not None and bool(model.settings.get("threat"))
    is_telling = (found.status != "useless" or is_explained) and not found.is_noisy
    return round_limit(negatives, alarms.clean / alarms.rows if is_telling else None)


def _reading(model: Model, typed: Invocation) -> dict[str, Any]:
    """The options that make `train` read its file as it did for this model."""
    options = {name: value for name, value in typed.reading.items() if name in ("label", "format", "encoding")}
    if model.kind not in KINDS:
        options |= _foreign_reading(model, typed)
    if layout := model.layout:
        named = layout.label if str(layout.label).casefold() != "label" else None
        options |= {"label": options.get("label") or named, "ignore": layout.ignored, "no_header": not layout.header}
    if model.features.types:
        named_before = model.settings.get("category") or ()
        options["category"] = [
            one for one in model.features.categories if one in named_before or _needs_naming(model, one)
        ]
    return options


def _foreign_reading(model: Model, typed: Invocation) -> dict[str, Any]:
    """A column that the pipeline does without may give the label away, so its replacement does without it too."""
    text, header = typed.reading.get("text", ()), typed.reading.get("header")
    read = {name.casefold() for name in (*text, *model.features.types)} - set(map(str.casefold, typed.dropped))
    unread = [name for name in typed.columns if name.casefold() not in read]
    unread *= len(unread) < len(typed.columns)  # a model that takes its columns by position names none
    return {"text": text, "ignore": [*typed.reading.get("ignore", ()), *unread], "no_header": header is False}


def _needs_naming(model: Model, column: str) -> bool:
    """Whether a column of categories could be taken for numbers or identifiers."""
    if model.features.has_vocabulary and column not in model.names.categories:  # the pipeline alone reads it
        return False
    values = (value for value in model.names.categories.get(column, ()) if value)
    return column in model.names.unlisted or not any(isinstance(meaning(value), str) for value in values)


def _options(settings: Mapping[str, Any]) -> Iterator[str]:
    """Settings as the command line spells them."""
    for name, value in settings.items():
        option = flag(name)
        if isinstance(value, Mapping):
            yield from (option, ",".join(f"{label}={weight:g}" for label, weight in value.items()))
        elif isinstance(value, list | tuple):
            yield from (word for entry in value for word in (option, str(entry)))
        elif isinstance(value, bool) and name != "positive":
            yield from [option] if value else [flag(name, False)] * (name == "char_ngrams")
        elif value is not None:
            yield from (option, str(value))
