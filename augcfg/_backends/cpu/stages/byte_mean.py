"""The box blur of an 8-bit image, from running 16-bit sums of its columns. It takes a `Convolve`'s parameters."""

from typing import Any

import numpy as np

from augcfg._backends.cpu.pointwise.planes import plane_bytes
from augcfg._backends.cpu.sampling.byte_rows import finish_row, load_row, row_bytes
from augcfg._backends.cpu.sampling.runs import SLACK, aligned, finish_margin
from augcfg._backends.cpu.sampling.table_row import makes_pixels, parameters
from augcfg._backends.tables import REFLECT_101
from augcfg._jit.linking import compiled, inlined
from augcfg._jit.memory import allocate, bytes_loader, pointer, release, store
from augcfg._jit.simd import Vector, convert, fma, reinterpret

_WIDE = 32
_MOST_ADDED = 257  # The most bytes whose sum always fits 16 bits.
_load_32, _load_64 = bytes_loader(32), bytes_loader(64)


@compiled
def kernel(stage: Any, real: Any) -> bool:
    down, across = int(parameters(stage)[2]), int(parameters(stage)[3])
    pitch, lines = row_bytes(stage, across), 2 * down + 1
    scratch = allocate(plane_bytes(stage, real) + (lines + 4) * pitch + SLACK)
    if not scratch:
        return False
    planes, out = pointer(aligned(scratch), real), aligned(scratch) + plane_bytes(stage, real)
    sums, ring, count = out + pitch, out + 3 * pitch, (stage.valid_high_x - stage.valid_low_x) * stage.source_channels
    # The ring buffer starts as zeros. It holds the window's rows, and the one that has just left the window.
    for step in range(stage.valid_high_y - stage.valid_low_y + 2 * down if makes_pixels(stage) else 0):
        y, newest = stage.valid_low_y + step - 2 * down, ring + step % (lines + 1) * pitch
        load_row(stage, newest, y + down, across, REFLECT_101)
        _slide(sums, newest, ring + (step + 1) % (lines + 1) * pitch, pitch - SLACK)
        if y >= stage.valid_low_y:
            _average(sums, out, count, stage.source_channels, 2 * across + 1, lines)
            finish_row(stage, out, planes, y)
    finish_margin(stage, planes)
    release(scratch)
    return True


@inlined
def _sums_at(sums: int, i: int) -> Vector:
    return reinterpret(_load_64(sums + 2 * i), np.uint16)


@inlined
def _slide(sums: int, entering: int, leaving: int, count: int) -> None:
    for i in range(0, count, _WIDE):
        change = convert(_load_32(entering + i), np.uint16) - convert(_load_32(leaving + i), np.uint16)
        store(pointer(sums, np.uint16), i, _sums_at(sums, i) + change)


@inlined
def _square_means(sums: int, out: int, count: int, channels: int, side: int) -> None:
    for i in range(0, count, _WIDE):
        total = _sums_at(sums, i) + side * side // 2
        for column in range(1, side):
            total += _sums_at(sums, i + column * channels)
        store(pointer(out, np.uint8), i, convert(total // (side * side), np.uint8))


@inlined
def _any_means(sums: int, out: int, count: int, channels: int, columns: int, lines: int) -> None:
    """Adds as many columns in 16 bits as cannot overflow, and those partial sums in 32."""
    together, share = _MOST_ADDED // lines, 1 / (columns * lines)
    for i in range(0, count, _WIDE):
        total = convert(_sums_at(sums, i), np.int32) & 0
        for first in range(0, columns, together):
            part = _sums_at(sums, i + first * channels)
            for column in range(first + 1, min(first + together, columns)):
                part += _sums_at(sums, i + column * channels)
            total += convert(part, np.int32)
        mean = convert(fma(convert(total, np.float32), share, 0.5), np.int32)
        store(pointer(out, np.uint8), i, convert(mean, np.uint8))


@compiled
def _average(sums: int, out: int, count: int, channels: int, columns: int, lines: int) -> None:
    # A constant side unrolls the columns, and turns the division into a product.
    side = columns if columns == lines else 0
    if side == 3:
        _square_means(sums, out, count, channels, 3)
    elif side == 5:
        _square_means(sums, out, count, channels, 5)
    elif side == 7:
        _square_means(sums, out, count, channels, 7)
    elif side == 9:
        _square_means(sums, out, count, channels, 9)
    else:
        _any_means(sums, out, count, channels, columns, lines)
