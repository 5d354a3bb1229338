"""Threats by name, and as plain data in a model file."""

from __future__ import annotations

import dataclasses
from typing import Any

from ironsketch.threats.columns.threat import Columns, Rule
from ironsketch.threats.norms.threat import L0, L1, L2, Linf, Norm
from ironsketch.threats.poison.threat import Poison
from ironsketch.threats.text.typos import Typos
from ironsketch.threats.text.words import Words
from ironsketch.threats.threat import Threat, check_threat

NORMS: dict[str, type[Norm]] = {"linf": Linf, "l2": L2, "l1": L1, "l0": L0}
THREATS: dict[str, type[Threat]] = {**NORMS, "words": Words, "typos": Typos, "columns": Columns, "poison": Poison}


def threat_to_dict(threat: Threat | None) -> dict[str, Any] | None:
    if threat is not None:
        check_threat(threat)
    return None if threat is None else {"kind": type(threat).__name__.lower()} | dataclasses.asdict(threat)


def threat_from_dict(plain: dict[str, Any] | None) -> Threat | None:
    if plain is None:
        return None
    settings = {name: value for name, value in plain.items() if name != "kind"}
    if "rules" in settings:
        settings["rules"] = {column: Rule(**rule) for column, rule in settings["rules"].items()}
    return THREATS[plain["kind"]](**settings)
