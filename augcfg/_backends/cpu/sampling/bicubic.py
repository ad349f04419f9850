"""Bicubic sampling of interleaved 8-bit RGB.

Away from the border, a row's four taps are twelve adjacent bytes, so they take one load and not twelve. The
arithmetic is that of the general sampler in `stages/warp.py`, in the same order, so the layout does not show.
"""

from typing import Any

import numpy as np

from augcfg._backends.cpu.pointwise.planes import PITCH
from augcfg._backends.cpu.sampling.borders import fold
from augcfg._backends.cpu.sampling.coordinates import link_at, link_count
from augcfg._backends.cpu.sampling.table_row import parameters
from augcfg._backends.tables import CUBIC, LINK_FILL, LINK_POLICY, PAD, U8
from augcfg._jit.linking import compiled, inlined
from augcfg._jit.memory import ahead, bytes_loader, gather_at, load, pointer, store
from augcfg._jit.simd import (
    LANES,
    Pointer,
    Vector,
    absolute,
    all_lanes,
    convert,
    floor,
    fma,
    lane_bits,
    minimum,
    permutation,
    reinterpret,
    select,
    splat,
)

Color = tuple[Vector, Vector, Vector]
_load_16, _joined = bytes_loader(16), permutation(range(8))
# These transpose 4×4 words within each half of a vector.
_low_words, _high_words = permutation([0, 8, 1, 9, 4, 12, 5, 13]), permutation([2, 10, 3, 11, 6, 14, 7, 15])
_low_pairs, _high_pairs = permutation([0, 1, 8, 9, 4, 5, 12, 13]), permutation([2, 3, 10, 11, 6, 7, 14, 15])


@inlined
def cubic(distance: Vector) -> Vector:
    """Keys' kernel with a = -0.5. It is factored, so that a weight near 0 is not lost in rounding."""
    x = absolute(distance)
    return (1 - x) * select(x < 1, fma(fma(x, -1.5, 1), x, 1), (x - 2) * fma(x, 0.5, -1))


@inlined
def applies(stage: Any) -> Any:
    packed = stage.source_channels == 3 and stage.source_x == 3 and stage.source_c == 1 and stage.width > 1
    small = abs(stage.source_y) * stage.height + 3 * stage.width < 2**31
    return parameters(stage)[0] == CUBIC and stage.ndim == 2 and stage.source_type == U8 and packed and small


@compiled
def sample(stage: Any, points: Pointer, scratch: int, planes: Pointer, count: int) -> None:
    """Interpolates the source at a run of points, into `planes`."""
    offsets, width, height = pointer(scratch, np.int32), stage.width, stage.height
    origin, pitch = stage.source, stage.source_y
    for i in range(0, count, LANES):
        x, y = _point(stage, ahead(points, i))
        # A load of 16 bytes reaches into the two pixels after the last tap.
        if not all_lanes((x >= 1) & (x < width - 4) & (y >= 1) & (y < height - 2)):
            _sample_at_border(stage, ahead(points, i), offsets, ahead(planes, i))
            continue
        column, row = floor(x), floor(y)
        store(offsets, 0, convert(fma(row, pitch, 3 * column - 3), np.int32))
        across, down = _weights(convert(x - column, planes)), convert(y - row, planes)
        taps = _row(origin, offsets, planes)
        base = taps[1]
        total = _add_row(base, taps, base, cubic(down), across)
        if not all_lanes(down == 0):  # It is 0 in a shear or a shift along `x`.
            total = _add_row(total, _row(origin + pitch, offsets, planes), base, cubic(down - 1), across)
            total = _add_row(total, _row(origin - pitch, offsets, planes), base, cubic(down + 1), across)
            total = _add_row(total, _row(origin + 2 * pitch, offsets, planes), base, cubic(down - 2), across)
        _write(ahead(planes, i), total)


@compiled
def _sample_at_border(stage: Any, point: Pointer, offsets: Pointer, planes: Pointer) -> None:
    """Samples one vector of pixels, a tap at a time."""
    (x, y), link = _point(stage, point), link_at(stage, link_count(stage) - 1)
    policy, values = int(link[LINK_POLICY]), ahead(link, LINK_FILL)
    base = total = fill = splat(values[0], planes), splat(values[1], planes), splat(values[2], planes)
    if policy != PAD or lane_bits((x >= -2) & (x < stage.width + 1) & (y >= -2) & (y < stage.height + 1)):
        column, row = floor(x), floor(y)
        across, down = _weights(convert(x - column, planes)), convert(y - row, planes)
        for tap in range(1 if all_lanes(down == 0) else 4):
            step = tap if tap < 2 else 3 * tap - 7
            taps = (
                _pixel(stage, column - 1, row + step, policy, fill, offsets, planes),
                _pixel(stage, column, row + step, policy, fill, offsets, planes),
                _pixel(stage, column + 1, row + step, policy, fill, offsets, planes),
                _pixel(stage, column + 2, row + step, policy, fill, offsets, planes),
            )
            if not tap:
                base = total = taps[1]
            total = _add_row(total, taps, base, cubic(down - step), across)
    _write(planes, total)


@inlined
def _point(stage: Any, point: Pointer) -> tuple[Vector, Vector]:
    return load(point, 0) - stage.skipped_x - 0.5, load(point, PITCH) - stage.skipped_y - 0.5


@inlined
def _weights(fraction: Vector) -> tuple[Vector, Vector, Vector, Vector]:
    return cubic(fraction + 1), cubic(fraction), cubic(fraction - 1), cubic(fraction - 2)


@inlined
def _write(planes: Pointer, color: Color) -> None:
    store(planes, 0, color[0])
    store(planes, PITCH, color[1])
    store(planes, 2 * PITCH, color[2])


@inlined
def _add_row(total: Color, taps: Any, base: Color, weight: Vector, across: Any) -> Any:
    """Adds each tap's difference from `base`."""
    total = _add(_add(total, taps[1], base, weight * across[1]), taps[2], base, weight * across[2])
    return _add(_add(total, taps[0], base, weight * across[0]), taps[3], base, weight * across[3])


@inlined
def _pixel(stage: Any, x: Vector, y: Vector, policy: int, fill: Color, offsets: Pointer, like: Pointer) -> Color:
    """One tap under the border policy. Its spare fourth byte comes before it, but after a row's first pixel."""
    column, row = fold(x, stage.width, policy), fold(y, stage.height, policy)
    early = minimum(column, 1)
    store(offsets, 0, convert(fma(row, stage.source_y, 3 * column - early), np.int32))
    words = gather_at(stage.source, offsets, np.int32) >> 8 * convert(early, np.int32)
    red, green, blue = _byte(words, 0, like), _byte(words, 1, like), _byte(words, 2, like)
    exists = ((column == x) & (row == y)) | (splat(policy, x) > PAD)
    return select(exists, red, fill[0]), select(exists, green, fill[1]), select(exists, blue, fill[2])


@inlined
def _row(origin: int, offsets: Pointer, like: Pointer) -> tuple[Color, Color, Color, Color]:
    """Four adjacent pixels at each offset."""
    p, q = _two_lanes(origin, offsets, 0), _two_lanes(origin, offsets, 1)
    r, s = _two_lanes(origin, offsets, 2), _two_lanes(origin, offsets, 3)
    first, second = _low_words(p, q), _low_words(r, s)
    a, b, c = _low_pairs(first, second), _high_pairs(first, second), _low_pairs(_high_words(p, q), _high_words(r, s))
    return (
        (_byte(a, 0, like), _byte(a, 1, like), _byte(a, 2, like)),
        (_byte(a, 3, like), _byte(b, 0, like), _byte(b, 1, like)),
        (_byte(b, 2, like), _byte(b, 3, like), _byte(c, 0, like)),
        (_byte(c, 1, like), _byte(c, 2, like), _byte(c, 3, like)),
    )


@inlined
def _two_lanes(origin: int, offsets: Pointer, lane: int) -> Vector:
    """Four words for this lane, and four for the same one in the vector's upper half."""
    low, high = _load_16(origin + offsets[lane]), _load_16(origin + offsets[lane + 4])
    return _joined(reinterpret(low, np.int32), reinterpret(high, np.int32))


@inlined
def _byte(words: Vector, index: int, like: Pointer) -> Vector:
    return convert(words >> 8 * index & 255, like)


@inlined
def _add(total: Color, tap: Color, base: Color, weight: Vector) -> Color:
    red, green = fma(tap[0] - base[0], weight, total[0]), fma(tap[1] - base[1], weight, total[1])
    return red, green, fma(tap[2] - base[2], weight, total[2])
