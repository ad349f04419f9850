"""Sorting networks on whole vectors of an image's own type, and integer keys for floats in which NaN is last."""

from typing import Any

import numpy as np

from augcfg._jit.linking import inlined
from augcfg._jit.memory import bytes_loader, pointer, store
from augcfg._jit.simd import Vector, maximum, minimum, reinterpret

WIDE = 32
"""The bytes in a vector."""
_load = bytes_loader(WIDE)


@inlined
def load_as(address: int, like: Any) -> Vector:
    return reinterpret(_load(address), like)


@inlined
def store_at(address: int, values: Vector) -> None:
    store(pointer(address, np.uint8), 0, reinterpret(values, np.uint8))


@inlined
def same(values: Vector) -> Vector:
    return values


@inlined
def _flip(bits: Vector) -> Vector:
    """Reverses the order of negative floats, so that their bits sort as they do."""
    return bits ^ ((bits >> 31) & 0x7FFFFFFF)


_NEGATIVE_NANS = 0x7FFFFF
"""How many there are. They would sort first, so keys are lowered by this, which wraps them round to the top."""


@inlined
def float_key(bits: Vector) -> Vector:
    return _flip(bits) - _NEGATIVE_NANS


@inlined
def float_bits(key: Vector) -> Vector:
    return _flip(key + _NEGATIVE_NANS)


@inlined
def ordered(a: Vector, b: Vector) -> tuple[Vector, Vector]:
    return minimum(a, b), maximum(a, b)


@inlined
def sort_3(a: Vector, b: Vector, c: Vector) -> tuple[Vector, ...]:
    a, b = ordered(a, b)
    return minimum(a, c), maximum(a, minimum(b, c)), maximum(b, c)


@inlined
def sort_5(a: Vector, b: Vector, c: Vector, d: Vector, e: Vector) -> tuple[Vector, ...]:
    (a, b), (c, d, e) = ordered(a, b), sort_3(c, d, e)
    (a, d), (b, e) = ordered(a, d), ordered(b, e)
    (a, c), (b, d) = ordered(a, c), ordered(b, d)
    b, c = ordered(b, c)
    return a, b, c, d, e
