"""Linear sampling where the taps are all inside the source, or all padding. It gives the bits of `_sample_any`."""

from typing import Any

import numpy as np

from augcfg._backends.cpu.pointwise.nonfinite import all_finite
from augcfg._backends.cpu.pointwise.planes import PITCH
from augcfg._backends.cpu.sampling.coordinates import interior_taps, link_at, link_count
from augcfg._backends.cpu.sampling.formats import read_each
from augcfg._backends.cpu.sampling.table_row import parameters
from augcfg._backends.tables import F32, LINEAR, LINK_FILL, LINK_POLICY, PAD
from augcfg._jit.linking import inlined
from augcfg._jit.memory import gather, prefetch, store
from augcfg._jit.simd import (
    LANES,
    Pointer,
    Vector,
    all_lanes,
    convert,
    first_lane,
    fma,
    permutation,
    reinterpret,
    splat,
)

_firsts, _seconds = (permutation(range(first, 2 * LANES, 2)) for first in (0, 1))


@inlined
def applies(stage: Any) -> Any:
    return parameters(stage)[0] == LINEAR


@inlined
def _pair(stage: Any, at: Vector, offset: int, like: Pointer) -> tuple[Vector, Vector]:
    """The two taps along a row. Adjacent `float32` values take one load."""
    if stage.source_type == F32 and stage.source_x == 4:
        both = reinterpret(gather(at, offset, np.uint64), np.float32)
        return convert(_firsts(both, both), like), convert(_seconds(both, both), like)
    return read_each(at, offset, stage.source_type, like), read_each(
        at, offset + stage.source_x, stage.source_type, like
    )


@inlined
def _pad(stage: Any, planes: Pointer) -> Any:
    """Gives a vector of pixels the fill, and returns whether that is the policy."""
    link = link_at(stage, link_count(stage) - 1)
    for c in range(stage.source_channels):
        store(planes, c * PITCH, splat(link[LINK_FILL + c], planes))
    return link[LINK_POLICY] == PAD


@inlined
def sample(stage: Any, point: Pointer, planes: Pointer, later: int, is_volume: bool) -> bool:
    """Samples one vector of pixels, unless it meets the border or a sum is not finite. It prefetches `later`."""
    at, room, x, y, z = interior_taps(stage, point)
    if not all_lanes(room >= 0):
        return all_lanes(room < -1) and _pad(stage, planes)  # type: ignore[no-any-return]
    prefetch(first_lane(at) + later)
    right, down, deep = convert(x, planes), convert(y, planes), convert(z, planes)
    left, up, near = 1 - right, 1 - down, 1 - deep
    for c in range(stage.source_channels):
        first = c * stage.source_c
        base, other = _pair(stage, at, first, planes)
        total = fma(other - base, up * near * right, base)
        one, other = _pair(stage, at, first + stage.source_y, planes)
        total = fma(other - base, down * near * right, fma(one - base, down * near * left, total))
        if is_volume:
            for offset, weight in ((stage.source_z, up * deep), (stage.source_z + stage.source_y, down * deep)):
                one, other = _pair(stage, at, first + offset, planes)
                total = fma(other - base, weight * right, fma(one - base, weight * left, total))
        if not all_finite(total):
            return False
        store(planes, c * PITCH, total)
    return True
