"""The out-of-bounds policies on indices."""

from augcfg._backends.tables import EDGE, REFLECT, REFLECT_101, WRAP
from augcfg._jit.linking import inlined
from augcfg._jit.simd import Vector, absolute, floor, fma, maximum, minimum

_ENDLESS = 2**40


@inlined
def fold_run(index: int, extent: int, policy: int) -> tuple[int, int, int]:
    """The pixel that an index reads, the direction in which the next indices go on from it, and for how many."""
    if 0 <= index < extent:
        return index, 1, extent - index
    if policy <= EDGE or extent == 1:
        return (0, 0, -index) if index < 0 else (extent - 1, 0, _ENDLESS)
    if policy == WRAP:
        return index % extent, 1, extent - index % extent
    skipped = int(policy == REFLECT_101)
    period = 2 * (extent - skipped)
    phase = index % period
    if phase < extent:
        return phase, 1, extent - phase
    return period - phase - 1 + skipped, -1, period - phase


@inlined
def fold(indices: Vector, extent: int, policy: int) -> Vector:
    """The pixel that each index reads, both as `float64`. Under `pad` it is the nearest one."""
    if policy > EDGE and extent > 1:
        period = extent if policy == WRAP else 2 * extent if policy == REFLECT else 2 * extent - 2
        indices = fma(floor((indices + 0.5) * (1 / period)), -period, indices)
        if policy != WRAP:
            turn = extent - 0.5 if policy == REFLECT else extent - 1.0
            indices = turn - absolute(indices - turn)
    return minimum(maximum(indices, 0), extent - 1)
