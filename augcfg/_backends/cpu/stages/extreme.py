"""Dilation and erosion. The common types of image stay as they are, with their channels interleaved."""

from typing import Any

import numpy as np

from augcfg._backends.cpu.medians.networks import WIDE, load_as, store_at
from augcfg._backends.cpu.pointwise.planes import PITCH, RUN, plane_bytes
from augcfg._backends.cpu.sampling.borders import load_run
from augcfg._backends.cpu.sampling.byte_rows import finish_row, load_row, row_bytes, row_to_fill
from augcfg._backends.cpu.sampling.runs import SLACK, aligned, finish, finish_margin
from augcfg._backends.cpu.sampling.table_row import makes_pixels, parameters
from augcfg._backends.tables import EDGE, EXTREME_RUNS, F32, U8, U16
from augcfg._jit.linking import compiled, inlined
from augcfg._jit.memory import address_of, ahead, allocate, item_size, pointer, release
from augcfg._jit.simd import Pointer, Vector, maximum, minimum, select

_BLOCK = 4 * WIDE
_STORED_TYPES = 1 << U8 | 1 << U16 | 1 << F32


@compiled
def kernel(stage: Any, real: Any) -> bool:
    down, across = int(parameters(stage)[1]), int(parameters(stage)[2])
    as_stored = stage.ndim == 2 and _STORED_TYPES >> stage.source_type & 1 != 0
    pitch = row_bytes(stage, across) + _BLOCK if as_stored else stage.source_channels * PITCH * item_size(real)
    lines = 2 * down + 1
    scratch = allocate(plane_bytes(stage, real) + (lines + 3) * pitch + 8 * (2 * lines + 2 * across + 1) + SLACK)
    if not scratch:
        return False
    # After the planes lie three spare rows, the window's rows, the addresses of those from the top, and a list of taps.
    planes, spare = pointer(aligned(scratch), real), aligned(scratch) + plane_bytes(stage, real)
    rows = pointer(spare + (lines + 3) * pitch, np.int64)
    for line in range(lines):
        rows[line] = spare + (3 + line) * pitch
    if makes_pixels(stage):
        if as_stored:
            _on_rows(stage, planes, rows, spare, pitch)
        else:
            _on_planes(stage, planes, rows, spare, pitch, real)
    finish_margin(stage, planes)
    release(scratch)
    return True


@inlined
def _advance(rows: Pointer, lines: int) -> Any:
    """Moves the window down a row, and returns where the new one goes."""
    oldest = rows[0]
    for line in range(lines - 1):
        rows[line] = rows[line + 1]
    rows[lines - 1] = oldest
    return oldest


@inlined
def _on_rows(stage: Any, planes: Pointer, rows: Pointer, spare: int, pitch: int) -> None:
    down, across, width = int(parameters(stage)[1]), int(parameters(stage)[2]), stage.valid_high_x - stage.valid_low_x
    step, own = stage.source_channels * stage.source_item, spare + 2 * pitch
    for y in range(stage.valid_low_y - 2 * down, stage.valid_high_y):
        load_row(stage, _advance(rows, 2 * down + 1), y + down, across, EDGE)
        if y >= stage.valid_low_y:
            out = row_to_fill(stage, y, own, _BLOCK)
            if stage.source_type == U8:
                _filter(stage, rows, 0, step, width, spare, pitch, out, np.uint8(0))
            elif stage.source_type == U16:
                _filter(stage, rows, 0, step, width, spare, pitch, out, np.uint16(0))
            else:
                _filter(stage, rows, 0, step, width, spare, pitch, out, np.float32(0))
            if out == own:
                finish_row(stage, out, planes, y)


@inlined
def _on_planes(stage: Any, planes: Pointer, rows: Pointer, spare: int, pitch: int, real: Any) -> None:
    down, across, item = int(parameters(stage)[1]), int(parameters(stage)[2]), item_size(real)
    for z in range(stage.valid_low_z, stage.valid_high_z):
        for x in range(stage.valid_low_x, stage.valid_high_x, RUN - 2 * across):
            width = min(RUN - 2 * across, stage.valid_high_x - x)
            for y in range(stage.valid_low_y - 2 * down, stage.valid_high_y):
                line = pointer(_advance(rows, 2 * down + 1), real)
                load_run(stage, line, width + 2 * across, z, y + down, x - across, EDGE)
                if y >= stage.valid_low_y:
                    for at in range(0, pitch, PITCH * item):
                        _filter(stage, rows, at, item, width, spare, pitch, address_of(planes) + at, real)
                    finish(stage, planes, width, z, y, x)


@compiled
def _filter(
    stage: Any, rows: Pointer, at: int, step: int, width: int, spare: int, pitch: int, out: int, like: Any
) -> None:
    """Makes one row, from the values that start `at` bytes into each of the window's.

    The widest runs are taken together first, and widened by as much as they exceed the next, which then join them. So
    the work grows with the shape's height and width, and not with its area.
    """
    values, count, other = parameters(stage), 0, spare + pitch
    greatest, down, origin, runs = values[0] != 0, int(values[1]), int(values[2]) * step, int(values[3])
    taps, left, right = ahead(rows, 2 * down + 1), int(values[EXTREME_RUNS + 1]), int(values[EXTREME_RUNS + 2])
    for index in range(runs + 1):
        run = ahead(values, EXTREME_RUNS + 3 * index)
        first, last = (int(run[1]), int(run[2])) if index < runs else (0, 0)
        if first != left or last != right:
            joined = taps[0]
            if count > 1:
                joined, spare, other = spare + origin, other, spare
                _span(taps, count, left * step, joined + left * step, (width + right - left) * step, greatest, like)
            count = first - left + right - last + 1
            for tap in range(count):
                taps[tap] = joined + (left - first + tap) * step
            left, right = first, last
        if index < runs:
            taps[count] = rows[down + int(run[0])] + at + origin
            count += 1
    _span(taps, count, 0, out, width * step, greatest, like)


@compiled
def _span(taps: Pointer, count: int, offset: int, out: int, size: int, greatest: bool, like: Any) -> None:
    """Makes `size` bytes, or a block if that is more."""
    if greatest:  # A constant leaves no choice in the loop.
        _blocks(taps, count, offset, out, max(size, _BLOCK), True, like)
    else:
        _blocks(taps, count, offset, out, max(size, _BLOCK), False, like)


@inlined
def _blocks(taps: Pointer, count: int, offset: int, out: int, size: int, greatest: bool, like: Any) -> None:
    for start in range(0, size, _BLOCK):
        i = min(start, size - _BLOCK)
        a, b, c, d = _block_at(taps[0] + offset + i, like)
        for tap in range(1, count):
            e, f, g, h = _block_at(taps[tap] + offset + i, like)
            a, b = _beyond(a, e, greatest), _beyond(b, f, greatest)
            c, d = _beyond(c, g, greatest), _beyond(d, h, greatest)
        for part, values in enumerate((a, b, c, d)):
            store_at(out + i + part * WIDE, values)


@inlined
def _block_at(at: int, like: Any) -> tuple[Vector, Vector, Vector, Vector]:
    return load_as(at, like), load_as(at + WIDE, like), load_as(at + 2 * WIDE, like), load_as(at + 3 * WIDE, like)


@inlined
def _beyond(best: Vector, values: Vector, greatest: bool) -> Vector:
    """NaN in either is kept."""
    return select(values == values, maximum(values, best) if greatest else minimum(values, best), values)
