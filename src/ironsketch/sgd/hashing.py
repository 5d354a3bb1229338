"""The hash that sends a feature to a cell and a sign. It uses 32-bit arithmetic, so that loops over it vectorise."""

import hashlib

import numpy as np

from ironsketch.jit import inline


def row_keys(seed: int, depth: int) -> np.ndarray:
    """Two 32-bit keys for each row of a sketch."""
    stream = hashlib.shake_128(seed.to_bytes(8, "little")).digest(8 * depth)
    return np.frombuffer(stream, "<u4").astype(np.uint32).reshape(depth, 2)


@inline()
def _stir(bits: np.uint32, multiplier: int) -> np.uint32:
    return np.uint32(np.uint32(bits ^ (bits >> np.uint32(16))) * np.uint64(multiplier))


@inline()
def cell_and_sign(
    key: np.uint64, first: np.uint32, second: np.uint32, width: np.uint32
) -> tuple[np.uint32, np.float32]:
    """Hash a 64-bit id with one row's two keys."""
    high = _stir(_stir(np.uint32(np.uint32(key >> np.uint64(32)) ^ first), 0x9E3779B1), 0x85EBCA6B)
    bits = _stir(np.uint32(np.uint32(key) ^ high), 0x7FEB352D)
    bits = _stir(_stir(np.uint32(bits + second), 0x846CA68B), 0xC2B2AE35)
    cell = np.uint32((np.uint64(bits) * np.uint64(width)) >> np.uint64(32))
    return cell, np.float32(-1) if bits & np.uint32(1) else np.float32(1)
