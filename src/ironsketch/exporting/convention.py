"""How exported code takes its numbers, and what Python sees for the same input.

With `--scale s`, the input `k` stands for `float32(k / s)` if the model was trained on arrays, as in
`pixels / np.float32(255)`, and for `float64(k / s)` if it was trained on a table. For integer arithmetic, export tries
to prove that rounding to float32 changes the class of no input. If it can, the code multiplies `k` by the weights
directly, and also matches `k / s` in float64. If not, the code first rounds each input as float32 does, in int64. The
header's opening comment says which.

A change of `j` in an input is a change of `j / s` for the model. Rounding to float32, before and after the change, adds
at most 2^-23 of the value. So a row certified at Linf 0.1 on pixels / 255 withstands 25 grey levels and may fall to 26.
At 0.2, which is exactly 51 levels, it is sure to withstand 50. For an L1 or L2 budget, allow that rounding in each
changed input. L0 and word budgets carry over as they are.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from numbers import Real

import numpy as np

from ironsketch.errors import InputError, UnsupportedError
from ironsketch.model.linear import LinearScore

INPUT_TYPES = ("double", "float", "uint8", "int8", "uint16", "int16", "uint32", "int32")
MOST_IDS = 2**20  # open-ended ids that an input array may span
_MOST_SCALE = 2**24  # float32 holds every whole number up to here


@dataclass(frozen=True)
class Convention:
    """An input `k` stands for `k / scale` in the model's units."""

    dtype: np.dtype
    scale: int
    count: int  # of the numbers in a row
    through_float32: bool  # Python sees float32(k / scale)

    @property
    def whole(self) -> bool:
        return self.dtype.kind in "iu"

    @property
    def largest(self) -> int:
        """The largest size of a whole input."""
        limits = np.iinfo(self.dtype)
        return max(-int(limits.min), int(limits.max))

    @property
    def drift(self) -> float:
        """How far, in input steps, rounding to float32 can move a value."""
        if not self.through_float32:
            return 0.0
        if self.dtype.itemsize > 2:
            return self.largest * 2.0**-24
        steps = np.arange(self.largest + 1)
        return float(np.abs((steps / self.scale).astype(np.float32).astype(np.float64) * self.scale - steps).max())

    def steps_within(self, eps: float) -> int:
        """The largest change in a whole input that Python is sure to see as at most `eps`."""
        return max(math.floor(eps * self.scale - 2 * self.drift), 0)

    def describe_row(self, strings: int, *, coded: bool) -> str:
        one, several = (
            ("category as an enum value", "categories as enum values") if coded else ("UTF-8 string", "UTF-8 strings")
        )
        others = f"{strings:,} {one if strings == 1 else several}"
        return "; ".join([self.describe()] * bool(self.count) + [others] * bool(strings))

    def describe(self) -> str:
        numbers = f"{self.count:,} numbers of type {self.dtype}"
        if self.scale == 1:
            return f"{numbers}, in the model's units"
        return f"{numbers}, where k stands for float{32 if self.through_float32 else 64}(k / {self.scale})"


def choose_convention(score: LinearScore, input: str, scale: float, features: int | None) -> Convention:
    if input not in INPUT_TYPES:
        raise InputError(f"input must be one of {', '.join(INPUT_TYPES)}, not {input!r}.")
    if not isinstance(scale, Real) or not 1 <= scale <= _MOST_SCALE or scale % 1:
        raise InputError(
            f"scale is the input that stands for 1, such as 255: a whole number from 1 to {_MOST_SCALE:,}, "
            f"not {scale!r}."
        )
    dtype, count = np.dtype("float32" if input == "float" else input), _input_count(score, features)
    if not count and (input != "double" or scale != 1):
        raise InputError("This model reads no numbers, so input and scale do not apply.")
    if dtype.kind == "f" and scale != 1:
        raise InputError("scale goes with an integer input, such as uint8.")
    # Python reads a table's numbers as float64.
    return Convention(dtype, int(scale), count, scale != 1 and not score.features.types)


def _input_count(score: LinearScore, asked: int | None) -> int:
    fixed = score.features.number_count
    if fixed is not None:
        if asked not in (None, fixed):
            raise InputError(f"This model reads {fixed:,} numbers; features is for models trained on LIBSVM ids.")
        return fixed
    needed = max([int(score.named_ids().max(initial=0)), *score.names.id_range]) + 1
    if needed > MOST_IDS:
        raise UnsupportedError(
            f"This model has the feature id {needed - 1:,}, too large to index an input array. "
            f"Number the features below {MOST_IDS:,} and train again."
        )
    if asked is not None and not (isinstance(asked, int | np.integer) and needed <= asked <= MOST_IDS):
        raise InputError(f"features must be a whole number from {needed:,} to {MOST_IDS:,}, not {asked!r}.")
    return int(asked or needed)
