"""Vector forms of the pixel hash and of a few elementary functions, good to `float32` precision."""

import math

import numpy as np

from augcfg._backends.cpu.kernels.linking import inlined
from augcfg._backends.cpu.kernels.simd import Vector, absolute, convert, fma, maximum, minimum, reinterpret
from augcfg._core.keys import PIXEL_MULTIPLIERS, STREAM_STEPS

_SQRT_HALF_BITS = 0x3F3504F3
_LN_2 = math.log(2)


@inlined
def clamp(values: Vector, low: float, high: float) -> Vector:
    """NaN stays NaN."""
    return minimum(high, maximum(low, values))


@inlined
def pixel_hash(key_low: int, key_high: int, stream: int, place: Vector) -> Vector:
    """As `keys.pixel_hash`."""
    x = place * PIXEL_MULTIPLIERS[0] + (key_low + stream * STREAM_STEPS[0])
    x = (x ^ x >> 16) * PIXEL_MULTIPLIERS[1] + (key_high + stream * STREAM_STEPS[1])
    x = (x ^ x >> 15) * PIXEL_MULTIPLIERS[2]
    return x ^ x >> 16


@inlined
def hash_to_unit(bits: Vector) -> Vector:
    """A `float32` strictly between 0 and 1."""
    return (convert(reinterpret(bits >> 9, np.int32), np.float32) + 0.5) * 2.0**-23


@inlined
def log(values: Vector) -> Vector:
    """Of positive, normal `float32` values: the exponent, plus the series of 2 atanh for the mantissa."""
    bits = reinterpret(values, np.int32)
    exponent = (bits - _SQRT_HALF_BITS) >> 23
    mantissa = reinterpret(bits - (exponent << 23), np.float32)
    s = (mantissa - 1) / (mantissa + 1)
    square = s * s
    series = fma(fma(fma(fma(square, 2 / 9, 2 / 7), square, 2 / 5), square, 2 / 3), square, 2)
    return fma(convert(exponent, np.float32), _LN_2, s * series)


@inlined
def cos_turns(turns: Vector) -> Vector:
    """The cosine of 0 to 1 turns, as the sine series of an angle within a quarter turn."""
    x = (absolute(turns - 0.5) - 0.25) * (2 * math.pi)
    square = x * x
    series = fma(fma(fma(square, -1 / 39916800, 1 / 362880), square, -1 / 5040), square, 1 / 120)
    return x * fma(fma(series, square, -1 / 6), square, 1)
