"""Checking the numbers and names that users give as settings."""

import math
import numbers
import secrets
from collections.abc import Collection
from typing import Any

import numpy as np

from ironsketch.errors import InputError


def check_count(name: str, value: Any, least: int, most: int = 2**63 - 1) -> None:
    if not isinstance(value, numbers.Integral) or isinstance(value, bool) or not least <= int(value) <= most:
        limit = "" if most == 2**63 - 1 else f" and at most {most:,}"
        raise InputError(f"{name} must be a whole number of at least {least}{limit}, not {value!r}.")


def check_amount(name: str, value: Any, *, whole: bool = False, infinite: bool = False, zero: bool = True) -> float:
    """A size that is never negative, as a Python number. It is finite unless `infinite`, and may be 0 if `zero`."""
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    is_in_range = is_number and (value > 0 or (zero and value == 0)) and (infinite or math.isfinite(value))
    if not is_in_range or (whole and value != int(value)):
        wanted = f"{'whole ' * whole}number {'of at least' if zero else 'above'} 0"
        raise InputError(f"{name} must be a {wanted}, not {value!r}.")
    return int(value) if whole else float(value)


def check_choice(name: str, value: Any, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}.")


def draw_seed(random_state: Any) -> int:
    """The seed that a model keeps: the given one, or a fresh one."""
    if random_state is None:
        return secrets.randbits(63)
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        return int.from_bytes(random_state.bytes(7))
    check_count("The seed", random_state, 0)
    return int(random_state)
