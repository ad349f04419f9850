"""NaN and infinities in vectors. Only float sources hold them, so kernels skip these tests unless `has_floats`."""

from typing import Any

import numpy as np

from augcfg._backends.tables import FLOAT_TYPES
from augcfg._jit.linking import inlined
from augcfg._jit.memory import ahead, load
from augcfg._jit.simd import LANES, Pointer, Vector, absolute, all_lanes, fma, select, splat


@inlined
def has_floats(stage: Any) -> bool:
    return FLOAT_TYPES >> stage.source_type & 1 != 0  # type: ignore[no-any-return]


@inlined
def is_finite(values: Vector) -> Vector:
    return absolute(values) < np.inf


@inlined
def all_finite(values: Vector) -> bool:
    return all_lanes(is_finite(values))  # type: ignore[no-any-return]


@inlined
def looks_finite(values: Pointer, count: int, spacing: int) -> bool:
    """One quick test for `count` values, in vectors `spacing` apart. It adds them, so huge ones may fail it too."""
    total, vectors = splat(0, values), (count + LANES - 1) // LANES
    for _ in range(vectors // 4):
        total += (load(values, 0) + load(values, spacing)) + (load(values, 2 * spacing) + load(values, 3 * spacing))
        values = ahead(values, 4 * spacing)
    for i in range(vectors % 4):
        total += load(values, i * spacing)
    return all_finite(total)  # type: ignore[no-any-return]


@inlined
def add_tap(values: Vector, weight: Any, total: Vector) -> Vector:
    """`fma`, but an infinity keeps its sign, so that a negative weight cannot make `inf - inf`."""
    return select(is_finite(values), fma(values, weight, total), total + values)
