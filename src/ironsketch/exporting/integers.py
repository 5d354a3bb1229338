"""Integer arithmetic that ranks the classes of a compact model or scorecard as Python does, without overflow."""

from __future__ import annotations

import math
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise

import numpy as np

from ironsketch.errors import UnsupportedError
from ironsketch.exporting.convention import MOST_IDS, Convention
from ironsketch.exporting.tables import Tables
from ironsketch.features.featurizer import Featurizer

LONGEST_COUNTED_TEXT = 2**31 - 1  # bytes; sums of word counts have no bound unless the text has one
_MOST_IDS_A_BYTE = 32  # three bytes can fold to 18 characters, each with four n-grams and a length
_FLOAT64_ROUNDING = 2.0**-36  # of a sum, as a share of its terms: ample for a compact model's few terms
_FLOAT_PLACES, _PRODUCT_BITS = 253, 31  # how far a float's 24 bits can move, and those bits times a weight


@dataclass(frozen=True)
class IntegerPlan:
    """A class scores `sum * ranks + intercept`, where the sum is over weights times values in units of `1 / one`."""

    one: int
    ranks: int  # room below the sum for the order of the intercepts' fractions
    intercept: list[int]
    largest: int  # no sum or score is larger in size
    float32_bits: int  # if not 0, inputs become float32(k / scale) in fixed point with this many fraction bits
    offsets: list[float]  # Python's score is `(score + offset) * unit`
    unit: float

    @property
    def bits(self) -> int:
        return 32 if self.largest < 2**31 else 64


def fixed_point_limbs(tables: Tables) -> int:
    """How many 32-bit words hold any sum of floats times weights exactly, in units of the least float."""
    return -(-(_FLOAT_PLACES + _PRODUCT_BITS + int(tables.shifts.max(initial=0)) + MOST_IDS.bit_length() + 1) // 32)


def plan_integers(tables: Tables, features: Featurizer, convention: Convention) -> IntegerPlan:
    sizes = np.maximum(np.abs(tables.weights.rows.astype(np.int64)).max(axis=1), 1).astype(object)
    if len(tables.shifts):
        sizes <<= tables.shifts.astype(object)
    is_number = tables.weights.keys < convention.count
    number_weight, string_weight = int(sizes[is_number].sum()), _string_weight(sizes[~is_number], features)
    biases = [Fraction(bias) for bias in tables.intercept.tolist()]
    one, float32_bits, largest_value = convention.scale, 0, convention.largest if convention.whole else 0

    if tables.steps is not None:  # the comparisons have dealt with the input's units
        one, largest_value, number_weight = 1, 1, 128 * len(tables.columns)
    elif convention.drift:
        error = number_weight * (convention.drift + largest_value * _FLOAT64_ROUNDING)
        if _least_margin([bias * one for bias in biases]) <= error * min(len(biases), 2):
            # Python's rounding of k / scale could tip some input, so the C code must round in the same way.
            float32_bits = 23 + (convention.scale - 1).bit_length()
            one = 2**float32_bits
            largest_value = largest_value * one // convention.scale
            largest_value += (largest_value >> 23) + 1

    ranks, intercept = _whole_intercept([bias * one for bias in biases])
    largest = (number_weight * largest_value + string_weight * one) * ranks + max(map(abs, intercept))
    if largest >= 2**63 or (float32_bits and convention.largest << float32_bits >= 2**63):
        raise UnsupportedError(
            f"With {convention.dtype} input, this model's sums could overflow 64-bit integers. "
            "Choose a narrower input type, or float or double."
        )
    offsets = [float(bias * one * ranks - whole) for bias, whole in zip(biases, intercept, strict=True)]
    return IntegerPlan(one, ranks, intercept, largest, float32_bits, offsets, tables.scale / (one * ranks))


def _string_weight(sizes: np.ndarray, features: Featurizer) -> int:
    """A bound on what words and categories add. Ids from different columns may meet in one key."""
    if not features.strings or not len(sizes):
        return 0
    text = sizes.max() * LONGEST_COUNTED_TEXT * _MOST_IDS_A_BYTE if features.word_counts else sizes.sum()
    return int(text * len(features.texts) + sizes.max() * len(features.categories))


def _least_margin(biases: list[Fraction]) -> Fraction:
    """How close two classes' scores can come, when all but the biases are whole numbers."""
    fractions = sorted(bias % 1 for bias in (biases if len(biases) > 1 else [Fraction(0), *biases]))
    return min(above - below for below, above in pairwise([*fractions, fractions[0] + 1]))


def _whole_intercept(biases: list[Fraction]) -> tuple[int, list[int]]:
    if len(biases) == 1:  # a whole sum plus b is above 0 just when the sum plus ceil(b) is
        return 1, [math.ceil(biases[0])]
    ranks = {fraction: rank for rank, fraction in enumerate(sorted({bias % 1 for bias in biases}))}
    return len(ranks), [math.floor(bias) * len(ranks) + ranks[bias % 1] for bias in biases]
