"""Decimal numbers read in kernels, eight digits at a time and correctly rounded. Positions are unsigned."""

import numpy as np
from numpy import uint64

from ironsketch.jit import inline
from ironsketch.readers.formats.bits import high_product, leading_zeros, trailing_zeros, word_at

_0, _1, _8 = uint64(0), uint64(1), uint64(8)
_PLUS, _MINUS, _POINT, _ZERO, _E = b"+-.0e"
MAX_DIGITS = uint64(19)  # as many as always fit in 64 bits
_MAX_EXPONENT = 200
TENS = np.array([10**power for power in range(20)], np.uint64)
_EXACT_TENS = np.array([float(10**power) for power in range(23)])


def _wide_tens() -> tuple[np.ndarray, np.ndarray]:
    """Each power of ten as its leading 64 bits, rounded down, and the scale that `_to_float` applies."""
    leading, scales = [], []
    for power in range(-_MAX_EXPONENT, _MAX_EXPONENT + 1):
        scaled = (10 ** max(power, 0) << 1024) // 10 ** max(-power, 0)
        dropped = scaled.bit_length() - 64
        leading.append(scaled >> dropped)
        scales.append(2.0 ** (dropped - 1024 + 65))
    return np.array(leading, np.uint64), np.array(scales)


_LEADING_BITS, _SCALES = _wide_tens()


@inline()
def padded_digits(text: np.ndarray, start: uint64, count: uint64) -> uint64:
    """One to eight digits as the last bytes of a word."""
    return word_at(text, start) << (uint64(64) - _8 * count)


@inline()
def short_integer_at(text: np.ndarray, start: uint64, count: uint64) -> uint64:
    """The value of one to eight digits: neighbours are joined in pairs, then fours, then all."""
    word = padded_digits(text, start, count)
    word = (word & uint64(0x0F0F0F0F0F0F0F0F)) * uint64(10 << 8 | 1) >> _8
    word = (word & uint64(0x00FF00FF00FF00FF)) * uint64(100 << 16 | 1) >> uint64(16)
    return (word & uint64(0x0000FFFF0000FFFF)) * uint64(10000 << 32 | 1) >> uint64(32)


@inline()
def integer_at(text: np.ndarray, start: uint64, count: uint64) -> uint64:
    if count - _1 < _8:
        return short_integer_at(text, start, count)
    value, end = _0, start + count
    while start < end:
        step = ((end - start - _1) & uint64(7)) + _1
        value = value * uint64(10**8) + short_integer_at(text, start, step)
        start += step
    return value


@inline()
def _to_float(digits: uint64, exponent: np.int64) -> float:
    """`digits * 10**exponent`, correctly rounded, or NaN where that takes more precision."""
    if digits <= uint64(1 << 53) and -22 <= exponent <= 0:  # both operands are exact, so there is one rounding
        return np.int64(digits) / _EXACT_TENS[uint64(-exponent)]
    if digits == _0:
        return 0.0
    if abs(exponent) > _MAX_EXPONENT:
        return np.nan
    # After Eisel and Lemire: the true product lies in [low, low + 2), so it rounds as both ends do if they agree.
    shift, index = leading_zeros(digits), uint64(exponent + _MAX_EXPONENT)
    low = np.int64(high_product(digits << shift, _LEADING_BITS[index]) >> _1)
    return float(low) * _SCALES[index] / float(_1 << shift) if float(low) == float(low + 2) else np.nan


@inline()
def value_at(text: np.ndarray, token: uint64, start: uint64, end: uint64, marks: uint64) -> float:
    """The number in `text[token + start : token + end]`, or NaN. `marks` has a bit for each non-digit from `start`."""
    first = text[token + start]
    signed = uint64((first == _MINUS) | (first == _PLUS))
    marks &= marks - signed
    start += signed
    stop = trailing_zeros(marks)
    count, exponent = stop - start, np.int64(0)
    digits = uint64(text[token + start] & 15) if count == _1 else integer_at(text, token + start, count)
    if text[token + stop] == _POINT:
        marks &= marks - _1
        start, stop = stop + _1, trailing_zeros(marks)
        places = stop - start
        exponent = -np.int64(places)
        if count + places > MAX_DIGITS and count == _1 and digits == _0:  # leading zeros take no room
            count = _0
            while places > _1 and text[token + stop - places] == _ZERO:
                places -= _1
        count += places
        digits = digits * TENS[min(places, MAX_DIGITS)] + integer_at(text, token + stop - places, places)
    if stop != end:
        sign = text[token + stop + _1]
        signed = uint64((sign == _MINUS) | (sign == _PLUS))
        marks &= marks - _1
        start = stop + _1 + signed
        if text[token + stop] | 32 != _E or trailing_zeros(marks & (marks - signed)) != end or end - start - _1 >= _8:
            return np.nan
        power = np.int64(short_integer_at(text, token + start, end - start))
        exponent += -power if sign == _MINUS else power
    if count - _1 >= MAX_DIGITS:
        return np.nan
    return _to_float(digits, exponent) * (1 - 2 * (first == _MINUS))
