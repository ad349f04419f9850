"""The median filter of an 8-bit image, for windows of up to 255 pixels. It makes 32 bytes at a time."""

from typing import Any

import numpy as np

from augcfg._backends.cpu.pointwise.planes import plane_bytes
from augcfg._backends.cpu.sampling.byte_rows import finish_row, load_row, row_bytes
from augcfg._backends.cpu.sampling.runs import SLACK, aligned, finish_margin
from augcfg._backends.cpu.sampling.table_row import makes_pixels, parameters
from augcfg._backends.tables import EDGE
from augcfg._jit.linking import compiled, inlined
from augcfg._jit.memory import address_of, allocate, bytes_loader, pointer, release, store
from augcfg._jit.simd import Pointer, Vector, maximum, minimum, reinterpret, select

_WIDE = 32
_load = bytes_loader(_WIDE)


@compiled
def kernel(stage: Any, real: Any) -> bool:
    down, across, channels = int(parameters(stage)[2]), int(parameters(stage)[3]), stage.source_channels
    pitch, lines, columns = row_bytes(stage, across), 2 * down + 1, 2 * across + 1
    scratch = allocate(plane_bytes(stage, real) + (lines + 1) * pitch + max(8 * lines * columns, 5 * pitch) + SLACK)
    if not scratch:
        return False
    planes, out = pointer(aligned(scratch), real), aligned(scratch) + plane_bytes(stage, real)
    ring, count = out + pitch, (stage.valid_high_x - stage.valid_low_x) * channels
    taps = pointer(ring + lines * pitch, np.int64)
    for tap in range(lines * columns):
        taps[tap] = ring + tap // columns * pitch + tap % columns * channels
    for y in range(stage.valid_low_y - 2 * down, stage.valid_high_y) if makes_pixels(stage) else range(0):
        # Order does not matter to a median, so each new row takes the place of the oldest.
        load_row(stage, ring + y % lines * pitch, y + down, across, EDGE)
        if y >= stage.valid_low_y:
            if lines == columns == 3:
                _of_3_by_3(ring, pitch, channels, pointer(out, np.uint8), count)
            elif lines == columns == 5:
                _of_5_by_5(ring, address_of(taps), pitch, channels, pointer(out, np.uint8), count)
            else:
                _make_signed(ring, y, stage.valid_low_y, lines, pitch)
                _bit_by_bit(taps, lines * columns, pointer(out, np.int8), count)
            finish_row(stage, out, planes, y)
    finish_margin(stage, planes)
    release(scratch)
    return True


@inlined
def _ordered(a: Vector, b: Vector) -> tuple[Vector, Vector]:
    return minimum(a, b), maximum(a, b)


@inlined
def _sort_3(a: Vector, b: Vector, c: Vector) -> tuple[Vector, ...]:
    a, b = _ordered(a, b)
    return minimum(a, c), maximum(a, minimum(b, c)), maximum(b, c)


@inlined
def _sort_5(a: Vector, b: Vector, c: Vector, d: Vector, e: Vector) -> tuple[Vector, ...]:
    (a, b), (c, d, e) = _ordered(a, b), _sort_3(c, d, e)
    (a, d), (b, e) = _ordered(a, d), _ordered(b, e)
    (a, c), (b, d) = _ordered(a, c), _ordered(b, d)
    b, c = _ordered(b, c)
    return a, b, c, d, e


@inlined
def _sorted_3(at: int, step: int) -> tuple[Vector, ...]:
    return _sort_3(_load(at), _load(at + step), _load(at + 2 * step))  # type: ignore[no-any-return]


@inlined
def _sorted_5(at: int, step: int) -> tuple[Vector, ...]:
    a, b, c = _load(at), _load(at + step), _load(at + 2 * step)
    return _sort_5(a, b, c, _load(at + 3 * step), _load(at + 4 * step))  # type: ignore[no-any-return]


@compiled
def _of_3_by_3(ring: int, pitch: int, step: int, out: Pointer, count: int) -> None:
    """Once a square's rows and then its columns are sorted, its median is that of its antidiagonal."""
    for i in range(0, count, _WIDE):
        a, b, c = _sorted_3(ring + i, step), _sorted_3(ring + pitch + i, step), _sorted_3(ring + 2 * pitch + i, step)
        low, middle, high = _sort_3(a[0], b[0], c[0]), _sort_3(a[1], b[1], c[1]), _sort_3(a[2], b[2], c[2])
        store(out, i, _sort_3(low[2], middle[1], high[0])[1])


@compiled
def _of_5_by_5(ring: int, ranks: int, pitch: int, step: int, out: Pointer, count: int) -> None:
    """As for 3×3, but the median is on one of three middle antidiagonals. A column is sorted once for five windows."""
    for i in range(0, count + 4 * step, _WIDE):
        for rank, values in enumerate(_sorted_5(ring + i, pitch)):
            store(pointer(ranks, np.uint8), rank * pitch + i, values)
    for i in range(0, count, _WIDE):
        at = ranks + i
        a, b, c = _sorted_5(at, step), _sorted_5(at + pitch, step), _sorted_5(at + 2 * pitch, step)
        d, e = _sorted_5(at + 3 * pitch, step), _sorted_5(at + 4 * pitch, step)
        low, high = maximum(maximum(a[3], b[2]), maximum(c[1], d[0])), minimum(minimum(b[4], c[3]), minimum(d[2], e[1]))
        store(out, i, _sort_3(low, _sort_5(a[4], b[3], c[2], d[1], e[0])[2], high)[1])


@inlined
def _make_signed(ring: int, y: int, first_y: int, lines: int, pitch: int) -> None:
    """Subtracts 128 from the newly loaded rows, as processors compare signed bytes more quickly."""
    start, count = (ring, lines * pitch) if y == first_y else (ring + y % lines * pitch, pitch)
    for i in range(0, count, _WIDE):
        store(pointer(start, np.uint8), i, _load(start + i) ^ 128)


@inlined
def _signed(at: int) -> Vector:
    return reinterpret(_load(at), np.int8)


@compiled
def _bit_by_bit(taps: Pointer, values: int, out: Pointer, count: int) -> None:
    """Finds, from its top bit down, the greatest number with at most half of the values under it: the median."""
    for i in range(0, count, 2 * _WIDE):
        zero = _signed(taps[0]) & 0  # Two vectors, left and right, share each loop.
        left = right = zero - 128
        for bit in range(7, -1, -1):
            left_trial, right_trial = left + (1 << bit), right + (1 << bit)
            left_under = right_under = zero - 128  # So that a count over 127 keeps its order.
            for tap in range(values):
                left_under -= select(_signed(taps[tap] + i) < left_trial, zero - 1, 0)
                right_under -= select(_signed(taps[tap] + i + _WIDE) < right_trial, zero - 1, 0)
            left = select(left_under <= values // 2 - 128, left_trial, left)
            right = select(right_under <= values // 2 - 128, right_trial, right)
        store(out, i, left ^ -128)
        store(out, i + _WIDE, right ^ -128)
