"""Medians of bytes by counting, for windows of up to 255 pixels. It makes 64 bytes at a time."""

from typing import Any

import numpy as np

from augcfg._backends.cpu.pointwise.planes import plane_bytes
from augcfg._backends.cpu.sampling.byte_rows import finish_row, load_row, row_bytes
from augcfg._backends.cpu.sampling.runs import SLACK, aligned, finish_margin
from augcfg._backends.cpu.sampling.table_row import makes_pixels
from augcfg._backends.tables import EDGE
from augcfg._jit.linking import compiled, inlined
from augcfg._jit.memory import allocate, bytes_loader, pointer, release, store
from augcfg._jit.simd import Pointer, Vector, reinterpret, select

_WIDE = 32
_load = bytes_loader(_WIDE)


@compiled
def run(stage: Any, down: int, across: int, real: Any) -> bool:
    channels, pitch, lines, columns = stage.source_channels, row_bytes(stage, across), 2 * down + 1, 2 * across + 1
    scratch = allocate(plane_bytes(stage, real) + (lines + 1) * pitch + 8 * lines * columns + SLACK)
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
            _make_signed(ring, y, stage.valid_low_y, lines, pitch)
            _bit_by_bit(taps, lines * columns, pointer(out, np.int8), count)
            finish_row(stage, out, planes, y)
    finish_margin(stage, planes)
    release(scratch)
    return True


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
