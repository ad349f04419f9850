"""The hash that gives each pixel its noise on every backend. Released configs depend on it, so it may not change."""

import numpy as np

from augcfg._ir.numbers import Array, Key, concrete

PIXEL_MULTIPLIERS = 0x9E3779B1, 0x7FEB352D, 0x846CA68B
STREAM_STEPS = 0x9E3779B9, 0x85EBCA6B


def pixel_hash(key: Key, stream: int, place: Array) -> Array:
    """32 random bits for each `uint32` pixel position. Each `stream`, such as one a channel, gives other bits."""
    low = (concrete(key) + stream * STREAM_STEPS[0]) % 2**32
    high = (concrete(key >> 32) + stream * STREAM_STEPS[1]) % 2**32
    first, second, third = PIXEL_MULTIPLIERS
    x = place * np.uint32(first) + np.uint32(low)
    x = (x ^ x >> 16) * np.uint32(second) + np.uint32(high)
    x = (x ^ x >> 15) * np.uint32(third)
    return np.asarray(x ^ x >> 16)
