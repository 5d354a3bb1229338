"""Threats as people write them: on the command line, and as TOML files."""

from __future__ import annotations

import dataclasses
import re
import shlex
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ironsketch.errors import InputError
from ironsketch.threats.catalogue import NORMS
from ironsketch.threats.columns.threat import Columns, Rule
from ironsketch.threats.norms.threat import Norm
from ironsketch.threats.poison.threat import Poison
from ironsketch.threats.text.typos import Typos
from ironsketch.threats.text.words import Words
from ironsketch.threats.threat import Threat

_EXAMPLES = "linf:0.1, l2:1.58, l1:5, l0:3, words:add=10,remove=0, typos:5, poison:rows=20 or a TOML file of rules"
_MOST_MASKED = 2**24


def parse_threat(
    text: str,
    *,
    bounds: str | None = None,
    mask: str | None = None,
    step: str | None = None,
    attackers: Sequence[str] = (),
) -> Threat:
    """A threat from the command line's words."""
    kind, _, rest = (part.strip() for part in text.partition(":"))
    kind = kind.lower()
    if kind in NORMS and rest:
        limits = None if bounds is None else [_number(side) if side.strip() else None for side in bounds.split(",")]
        grid = None if step is None else _number(step)
        return NORMS[kind](_number(rest), bounds=limits, mask=_mask(mask), step=grid, attackers=attackers or None)
    if bounds is not None or mask is not None or step is not None:
        raise InputError("--bounds, --mask and --step go with a norm threat, such as linf:0.1.")
    if kind == "words" and rest:
        parts = [(name.strip().lower(), value) for name, _, value in (part.partition("=") for part in rest.split(","))]
        given, columns = dict(parts), [value for name, value in parts if name == "column"]
        if not set(given) <= {"add", "remove", "column"}:
            raise InputError(f"Cannot read the threat {text!r}. Write it as words:add=10,remove=0.")
        counts: list[Any] = [_number(given.get(name, "0")) for name in ("add", "remove")]
        return Words(*counts, column=columns or None, attackers=attackers or None)
    if kind == "typos" and rest:
        edits, *columns = re.split(r",\s*column\s*=", rest, flags=re.IGNORECASE)
        return Typos(_number(edits), column=columns or None, attackers=attackers or None)  # type: ignore[arg-type]
    if kind == "poison":
        counted, _, count = (part.strip().lower() for part in rest.partition("="))
        if counted not in ("rows", "labels"):
            raise InputError(f"Cannot read the threat {text!r}. Write it as poison:rows=20 or poison:labels=20.")
        return Poison(**{counted: _number(count)}, attackers=attackers or None)  # type: ignore[arg-type]
    if not Path(text).is_file():
        raise InputError(f"Cannot read the threat {text!r}. A threat is {_EXAMPLES}.")
    threat = read_rules(text)
    return dataclasses.replace(threat, attackers=attackers) if attackers else threat


def read_rules(path: str | Path) -> Columns:
    """Read `Columns` from a TOML file: a table for each column, and optionally `attackers`, `at_most` and `groups`.

    Args:
        path: the file. A table's keys are the parameters of `Rule`.

    Examples:
        >>> _ = Path("rules.toml").write_text("amount = { down = 50 }")
        >>> read_rules("rules.toml").rules["amount"].down
        50
    """
    try:
        document = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not TOML in UTF-8: {error}") from None
    attackers = None if isinstance(document.get("attackers"), dict) else document.pop("attackers", None)
    at_most = None if isinstance(document.get("at_most"), dict) else document.pop("at_most", None)
    known, rules = [field.name for field in dataclasses.fields(Rule)], {}
    # A column may be called "groups" too.
    is_rule = isinstance(document.get("groups"), dict) and {key.lower() for key in document["groups"]} <= set(known)
    groups = None if is_rule and document["groups"] else document.pop("groups", None)
    nested = document.get("columns")
    if len(document) == 1 and isinstance(nested, dict) and all(isinstance(rule, dict) for rule in nested.values()):
        document = nested
    try:
        for column, rule in document.items():
            if not isinstance(rule, dict) or not {key.lower() for key in rule} <= set(known):
                raise InputError(f"The rule for {column!r} must be a table with some of the keys {', '.join(known)}.")
            rules[column] = Rule(**{key.lower(): value for key, value in rule.items()})
        return Columns(rules, at_most=at_most, groups=groups, attackers=attackers)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def threat_options(threat: Threat) -> str | None:
    """The command line options that spell a threat, if any can."""
    if isinstance(threat, Words):
        words = ["--threat", ",column=".join([f"words:add={threat.add},remove={threat.remove}", *threat.named_columns])]
    elif isinstance(threat, Typos):
        words = ["--threat", ",column=".join([f"typos:{threat.edits}", *threat.named_columns])]
    elif isinstance(threat, Poison):
        words = ["--threat", f"poison:{threat.counted}={threat.budget}"]
    elif isinstance(threat, Norm):
        words = ["--threat", f"{type(threat).__name__.lower()}:{threat.eps!r}"]
        if threat.bounds is not None:
            if isinstance(threat.bounds, dict) or any(isinstance(side, tuple) for side in threat.bounds):
                return None
            words += ["--bounds={:.15g},{:.15g}".format(*threat.bounds)]
        if threat.mask is not None:
            is_flags = all(isinstance(entry, bool) for entry in threat.mask)
            words += [
                "--mask",
                ",".join(map(str, [at for at, free in enumerate(threat.mask) if free] if is_flags else threat.mask)),
            ]
        words += ["--step", repr(threat.step)] if threat.step else []
    else:
        return None
    return shlex.join(words + [f"--attackers={label}" for label in threat.attackers or ()])


def _number(text: str) -> float:
    """A number, or a fraction such as 8/255."""
    top, slash, bottom = text.partition("/")
    try:
        return float(top) / float(bottom) if slash else float(top)
    except (ValueError, ZeroDivisionError):
        raise InputError(f"{text!r} is not a number. A threat is {_EXAMPLES}.") from None


def _mask(text: str | None) -> list[str | int] | None:
    """Names, ids and ranges of ids, such as "amount,age" or "1-100"."""
    if text is None:
        return None
    entries: list[str | int] = []
    for entry in text.split(","):
        span = re.fullmatch(r"\s*(\d+)-(\d+)\s*", entry)
        if span and not 0 <= int(span[2]) - int(span[1]) < _MOST_MASKED:
            raise InputError(f"The range {entry} must rise, and hold at most {_MOST_MASKED:,} ids.")
        entries += range(int(span[1]), int(span[2]) + 1) if span else [entry.strip()]
    return entries
