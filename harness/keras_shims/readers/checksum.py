"""The checksum that TensorFlow stores with each array: CRC-32C, which the standard library lacks.

A CRC is linear, so neighbouring words can be folded together pairwise, which NumPy does for a whole array
at once: the first of each pair is advanced past the second and added to it.
"""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

_POLYNOMIAL = 0x82F63B78
_PRESET = bytes.fromhex("54641f64")  # takes the register from zero to all ones, where a CRC starts
_ONES = 0xFFFFFFFF


def masked_crc32c(data: bytes) -> int:
    """TensorFlow rotates and offsets a checksum before it stores it."""
    crc = crc32c(data)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & _ONES


def crc32c(data: bytes) -> int:
    # Leading zeros leave an empty register empty.
    words, level = np.frombuffer(bytes(-len(data) % 4) + _PRESET + data, "<u4"), 0
    while len(words) > 1:
        odd = len(words) % 2
        folded = _advance(words[odd::2], level) ^ words[odd + 1 :: 2]
        words, level = np.concatenate([words[:odd], folded]), level + 1
    return int(_advance(words, 0)[0]) ^ _ONES


def _advance(registers: Any, level: int) -> Any:
    """The registers after 2 ** level words of zeros."""
    parts = np.ascontiguousarray(registers, "<u4").view(np.uint8).reshape(-1, 4)
    return functools.reduce(np.bitwise_xor, map(np.take, _tables(level), parts.T))


@functools.lru_cache(maxsize=None)
def _tables(level: int) -> Any:
    """What each value of each of a register's four bytes advances to."""
    if level:
        return _advance(_tables(level - 1).ravel(), level - 1).reshape(4, 256)
    table = np.array([[byte << shift for byte in range(256)] for shift in (0, 8, 16, 24)], np.uint32)
    for _ in range(32):
        table = table >> 1 ^ (table & 1) * np.uint32(_POLYNOMIAL)
    return table.astype(np.uint32)
