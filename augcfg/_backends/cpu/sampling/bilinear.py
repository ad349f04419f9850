"""Bilinear sampling of 8-bit images of up to four channels, with points rounded to 2^-14 of a pixel.

In that fixed point a row's two taps take one integer multiply-add, and the result is the exact value rounded once. So
it does not depend on the source's layout in memory, or on which part of it was decoded.
"""

from typing import Any

import numpy as np

from augcfg._backends.cpu.pointwise.planes import PITCH
from augcfg._backends.cpu.sampling.coordinates import blend, bytes_ahead, link_at, link_count
from augcfg._backends.cpu.sampling.table_row import parameters
from augcfg._backends.tables import EDGE, LINEAR, LINK_FILL, LINK_POLICY, PAD, REFLECT, REFLECT_101, U8, WRAP
from augcfg._jit import simd
from augcfg._jit.linking import compiled, inlined
from augcfg._jit.memory import ahead, gather, gather_at, load, pointer, prefetch, store
from augcfg._jit.simd import LANES, Pointer, Vector, convert, fma, low_words, maximum, minimum, permutation, reinterpret

_BITS = 14
ONE = 1 << _BITS
TO_FIXED = 1.5 * 2.0 ** (52 - _BITS)
"""Added to a point, it leaves that point in the low bits, in fixed point."""

# Planes of 32-bit scratch. The last two list the vectors that `_read_packed` takes, and those to blend with the fill.
_OFFSETS, _COLUMNS, _ROWS, _ACROSS, _DOWN, _SHARES, _QUICK, _EDGES = (plane * PITCH for plane in range(8))
BILINEAR_BYTES = 8 * PITCH * 4

# From two adjacent RGB pixels in each 64 bits: R0 G0 R1 G1 in the low word, and B0 0 B1 0 in the high one.
_paired = permutation([64 if byte < 0 else 8 * lane + byte for lane in range(8) for byte in (0, 1, 3, 4, 2, -1, 5, -1)])
_high_words = permutation([1, 3, 9, 11, 5, 7, 13, 15])


@inlined
def applies(stage: Any) -> Any:
    return parameters(stage)[0] == LINEAR and stage.ndim == 2 and stage.source_type == U8 and stage.source_channels <= 4


@compiled
def sample(stage: Any, points: Pointer, scratch: int, planes: Pointer, count: int) -> None:
    """Interpolates the source at a run of points, into `planes`."""
    words, reals, channels = pointer(scratch, np.int32), pointer(scratch, np.float32), stage.source_channels
    link = link_at(stage, link_count(stage) - 1)
    quick, edges = _locate(stage, points, words, reals, planes, count)
    if channels == 3:
        _read_packed(stage, words, reals, planes, quick, 3, 3)  # A constant count unrolls the channels.
    elif abs(stage.source_x) == channels:
        _read_packed(stage, words, reals, planes, quick, channels, channels)
    else:  # One channel of an interleaved image.
        _read_packed(stage, words, reals, planes, quick, 1, abs(stage.source_x))
    for n in range(edges):
        i = words[_EDGES + n]
        blend(ahead(planes, i), channels, convert(load(reals, _SHARES + i), planes), ahead(link, LINK_FILL))


@inlined
def whole(at: Vector) -> Vector:
    return low_words(reinterpret(at, np.uint64) >> _BITS)


@inlined
def fraction(at: Vector, first: Vector) -> Vector:
    return simd.crossed(low_words(at) - (first << _BITS))


@inlined
def _all_below(column: Vector, columns: int, row: Vector, rows: int) -> Any:
    """Whether all indices are in range. The comparison is unsigned, so it also rules out negative ones."""
    return simd.all_lanes((reinterpret(column, np.uint32) < columns) & (reinterpret(row, np.uint32) < rows))


@inlined
def _locate(stage: Any, points: Pointer, words: Pointer, reals: Pointer, out: Pointer, count: int) -> tuple[int, int]:
    """Finds taps and weights, and samples what `_read_packed` cannot. Returns the lengths of `_QUICK` and `_EDGES`."""
    width, height, step, pitch = stage.width, stage.height, stage.source_x, stage.source_y
    channels, link = stage.source_channels, link_at(stage, link_count(stage) - 1)
    policy = int(link[LINK_POLICY])
    shift_x, shift_y = TO_FIXED - 0.5 - stage.skipped_x, TO_FIXED - 0.5 - stage.skipped_y
    packed = abs(step) <= 4 if channels == 1 else abs(step) == channels and stage.source_c == 1
    packed = packed and abs(pitch) * height + abs(step) * width < 2**31
    # `_read_packed` loads eight bytes from each of two rows. This is the last offset at which they are in the array.
    last = max(pitch, 0) * (height - 2) + max(step, 0) * (width - 1) - min(step, 0) + channels - 8
    last, quick, edges = last if packed else -(2**31), 0, 0
    for i in range(0, count, LANES):
        x, y = load(points, i) + shift_x, load(points, PITCH + i) + shift_y
        column, row = whole(x), whole(y)
        adjacent = _all_below(column, width - 1, row, height - 1)
        if not adjacent:
            x, y = x - TO_FIXED, y - TO_FIXED
            if policy == PAD:
                share = covered(x, width) * covered(y, height)
                store(reals, _SHARES + i, share)
                words[_EDGES + edges], edges = i, edges + 1
                if not simd.lane_bits(share > 0):
                    continue
            x, y = fold(x, width, policy) + TO_FIXED, fold(y, height, policy) + TO_FIXED
            column, row = whole(x), whole(y)
            if policy != WRAP:
                column, row = minimum(column, max(width - 2, 0)), minimum(row, max(height - 2, 0))
            adjacent = _all_below(column, width - 1, row, height - 1)
        right = fraction(x, column)
        store(words, _ACROSS + i, (right << 16) - right + ONE)
        store(reals, _DOWN + i, convert(fraction(y, row), np.float32) * (1 / ONE))
        offsets = row * pitch + column * step
        if adjacent and packed and not simd.lane_bits(offsets > last):
            store(words, _OFFSETS + i, offsets)
            words[_QUICK + quick], quick = i, quick + 1
        else:
            store(words, _COLUMNS + i, simd.crossed(column))
            store(words, _ROWS + i, simd.crossed(row))
            _read_bytes(stage, ahead(words, i), ahead(reals, i), ahead(out, i))
    return quick, edges


@inlined
def covered(at: Vector, extent: int) -> Vector:
    """The weight of the taps that lie inside the source on this axis."""
    return convert(minimum(maximum(minimum(at + 1, extent - at), 0), 1), np.float32)


@inlined
def fold(at: Vector, extent: int, policy: int) -> Vector:
    """Applies the border policy to a coordinate. Only under `wrap` can the result lie past the last pixel's centre."""
    if policy > EDGE and extent > 1:
        period = extent if policy == WRAP else 2 * extent if policy == REFLECT else 2 * extent - 2
        at = fma(simd.floor((at + 0.5 / ONE) / period), -period, at)
        if policy == WRAP:
            return minimum(maximum(at, 0), extent - 1 / ONE)
        turn = extent - 1.0 if policy == REFLECT_101 else extent - 0.5
        at = turn - simd.absolute(at - turn)
    return minimum(maximum(at, 0), extent - 1)


@inlined
def _interpolate(upper: Vector, lower: Vector, across: Vector, down: Vector, like: Pointer) -> Vector:
    """`upper` and `lower` hold a row's two taps in the halves of each word, and `across` their weights."""
    top = simd.pair_sums(upper, across)
    rise = convert(simd.pair_sums(lower, across) - top, like)
    return fma(rise, convert(down, like), convert(top, like)) * (1 / ONE)


@inlined
def taps_of(pixels: Vector, c: int, channels: int) -> Vector:
    """Channel `c` of two adjacent pixels, in the halves of each word."""
    if channels == 3:
        zeros = reinterpret(simd.splat(0, pixels), np.uint8)
        paired = reinterpret(_paired(reinterpret(pixels, np.uint8), zeros), np.int32)
        return _high_words(paired, paired) if c == 2 else low_words(paired) >> 8 * c & 0xFF00FF
    return (low_words(pixels) >> 8 * c & 255) | (low_words(pixels >> 8 * channels) >> 8 * c & 255) << 16


@inlined
def _read_packed(
    stage: Any, words: Pointer, reals: Pointer, planes: Pointer, quick: int, channels: int, step: int
) -> None:
    """Samples the vectors in `_QUICK`. A 64-bit load holds both of a row's taps, which are `step` bytes apart."""
    mirrored, pitch = stage.source_x < 0, stage.source_y
    origin, later = stage.source + min(stage.source_x, 0), stage.source + bytes_ahead(stage)
    for n in range(quick):
        i = words[_QUICK + n]
        offsets = ahead(words, _OFFSETS + i)
        upper, lower = gather_at(origin, offsets, np.uint64), gather_at(origin + pitch, offsets, np.uint64)
        prefetch(later + offsets[0])
        across, down = load(words, _ACROSS + i), load(reals, _DOWN + i)
        if mirrored:
            across = (ONE << 16 | ONE) - across
        for c in range(channels):
            value = _interpolate(taps_of(upper, c, step), taps_of(lower, c, step), across, down, planes)
            store(planes, c * PITCH + i, value)


@inlined
def _offsets(index: Vector, extent: int, stride: int) -> tuple[Vector, Vector]:
    """The byte offsets of an axis's two taps."""
    return convert(index, np.int64) * stride, convert(simd.select(index + 1 < extent, index + 1, 0), np.int64) * stride


@inlined
def _byte_pair(first: Vector, second: Vector, base: int) -> Vector:
    return convert(gather(first, base, np.uint8), np.int32) | convert(gather(second, base, np.uint8), np.int32) << 16


@compiled
def _read_bytes(stage: Any, words: Pointer, reals: Pointer, planes: Pointer) -> None:
    """Samples one vector of points, a byte at a time, from a source with any strides."""
    left, right = _offsets(load(words, _COLUMNS), stage.width, stage.source_x)
    top, bottom = _offsets(load(words, _ROWS), stage.height, stage.source_y)
    for c in range(stage.source_channels):
        base = stage.source + c * stage.source_c
        upper, lower = _byte_pair(top + left, top + right, base), _byte_pair(bottom + left, bottom + right, base)
        store(planes, c * PITCH, _interpolate(upper, lower, load(words, _ACROSS), load(reals, _DOWN), planes))
