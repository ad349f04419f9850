"""Bicubic sampling of interleaved 8-bit RGB, away from the border.

A row's four taps are twelve adjacent bytes, so they take three loads and not twelve. The arithmetic is that of the
general sampler in `stages/warp.py`, in the same order, so which of the two takes a pixel does not show.
"""

from typing import Any

import numpy as np

from augcfg._backends.cpu.pointwise.planes import PITCH
from augcfg._backends.cpu.sampling.table_row import parameters
from augcfg._backends.tables import CUBIC, U8
from augcfg._jit.linking import compiled, inlined
from augcfg._jit.memory import gather_at, load, pointer, store
from augcfg._jit.simd import Pointer, Vector, absolute, all_lanes, convert, floor, fma, select, splat

Color = tuple[Vector, Vector, Vector]


@inlined
def cubic(distance: Vector) -> Vector:
    """Keys' kernel with a = -0.5. It is factored, so that a weight near 0 is not lost in rounding."""
    x = absolute(distance)
    return (1 - x) * select(x < 1, fma(fma(x, -1.5, 1), x, 1), (x - 2) * fma(x, 0.5, -1))


@inlined
def applies(stage: Any) -> Any:
    packed = stage.source_channels == 3 and stage.source_x == 3 and stage.source_c == 1
    small = abs(stage.source_y) * stage.height + 3 * stage.width < 2**31
    return parameters(stage)[0] == CUBIC and stage.ndim == 2 and stage.source_type == U8 and packed and small


@compiled
def sample_inside(stage: Any, point: Pointer, scratch: int, planes: Pointer) -> bool:
    """Samples one vector of pixels if all their taps are in the source, and returns whether they were."""
    x, y = load(point, 0) - stage.skipped_x - 0.5, load(point, PITCH) - stage.skipped_y - 0.5
    if not all_lanes((x >= 1) & (x < stage.width - 2) & (y >= 1) & (y < stage.height - 2)):
        return False
    column, row, offsets = floor(x), floor(y), pointer(scratch, np.int32)
    store(offsets, 0, convert(fma(row, stage.source_y, 3 * column - 3), np.int32))
    right, down = convert(x - column, planes), convert(y - row, planes)
    across = cubic(right), cubic(right - 1), cubic(right + 1), cubic(right - 2)
    zero = splat(0, planes)
    base, total = (zero, zero, zero), (zero, zero, zero)
    for tap in range(4):
        step = tap if tap < 2 else 3 * tap - 7
        weight = cubic(down - step)
        if tap and all_lanes(weight == 0):  # As in a shear or a shift along `x`.
            continue
        before, at, after, last = _row(stage.source + step * stage.source_y, offsets, planes)
        if tap:
            total = _add(total, at, base, weight * across[0])
        else:
            base = total = at
        total = _add(total, after, base, weight * across[1])
        total = _add(total, before, base, weight * across[2])
        total = _add(total, last, base, weight * across[3])
    store(planes, 0, total[0])
    store(planes, PITCH, total[1])
    store(planes, 2 * PITCH, total[2])
    return True


@inlined
def _row(origin: int, offsets: Pointer, like: Pointer) -> tuple[Color, Color, Color, Color]:
    """Four adjacent pixels at each offset."""
    a, b = gather_at(origin, offsets, np.int32), gather_at(origin + 4, offsets, np.int32)
    c = gather_at(origin + 8, offsets, np.int32)
    return (
        (_byte(a, 0, like), _byte(a, 1, like), _byte(a, 2, like)),
        (_byte(a, 3, like), _byte(b, 0, like), _byte(b, 1, like)),
        (_byte(b, 2, like), _byte(b, 3, like), _byte(c, 0, like)),
        (_byte(c, 1, like), _byte(c, 2, like), _byte(c, 3, like)),
    )


@inlined
def _byte(words: Vector, index: int, like: Pointer) -> Vector:
    return convert(words >> 8 * index & 255, like)


@inlined
def _add(total: Color, tap: Color, base: Color, weight: Vector) -> Color:
    red, green = fma(tap[0] - base[0], weight, total[0]), fma(tap[1] - base[1], weight, total[1])
    return red, green, fma(tap[2] - base[2], weight, total[2])
