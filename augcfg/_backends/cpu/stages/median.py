"""The median filter for any window and dtype. Each lane bisects for its median, counting the values up to a pivot."""

from typing import Any

import numpy as np

from augcfg._backends.cpu.medians import five_by_five, three_by_three
from augcfg._backends.cpu.pointwise.planes import PITCH, RUN, plane_bytes
from augcfg._backends.cpu.sampling.borders import load_run
from augcfg._backends.cpu.sampling.runs import SLACK, aligned, finish, finish_margin
from augcfg._backends.cpu.sampling.table_row import parameters
from augcfg._backends.tables import EDGE, F32, I16, U16
from augcfg._jit.linking import compiled, inlined
from augcfg._jit.memory import ahead, allocate, item_size, load, pointer, release, store
from augcfg._jit.simd import LANES, Pointer, Vector, lane_bits, maximum, minimum, select, splat

_HUGE = 1e38


@compiled
def kernel(stage: Any, real: Any) -> Any:
    values = parameters(stage)
    deep, down, across = int(values[1]), int(values[2]), int(values[3])
    if stage.ndim == 2 and down == across and 1 <= across <= 2:
        if stage.source_type == U16:
            return three_by_three.of_uint16(stage, real) if across == 1 else five_by_five.of_uint16(stage, real)
        if stage.source_type == I16:
            return three_by_three.of_int16(stage, real) if across == 1 else five_by_five.of_int16(stage, real)
        if stage.source_type == F32:
            return three_by_three.of_float32(stage, real) if across == 1 else five_by_five.of_float32(stage, real)
    lines, pitch = (2 * deep + 1) * (2 * down + 1), stage.source_channels * PITCH
    scratch = allocate(plane_bytes(stage, real) + lines * pitch * item_size(real) + SLACK)
    if not scratch:
        return False
    planes, window = pointer(aligned(scratch), real), pointer(aligned(scratch) + plane_bytes(stage, real), real)
    run = RUN - 2 * across
    for z in range(stage.valid_low_z, stage.valid_high_z):
        for x in range(stage.valid_low_x, stage.valid_high_x, run):
            count = min(run, stage.valid_high_x - x)
            for y in range(stage.valid_low_y - 2 * down, stage.valid_high_y):
                # Order does not matter to a median, so each new row takes the place of the oldest.
                for layer in range(2 * deep + 1):
                    line = ahead(window, (layer + (2 * deep + 1) * (y % (2 * down + 1))) * pitch)
                    load_run(stage, line, count + 2 * across, z + layer - deep, y + down, x - across, EDGE)
                if y >= stage.valid_low_y:
                    for c in range(stage.source_channels):
                        for i in range(c * PITCH, c * PITCH + count, LANES):
                            store(planes, i, _median(ahead(window, i), lines, pitch, 2 * across + 1))
                    finish(stage, planes, count, z, y, x)
    finish_margin(stage, planes)
    release(scratch)
    return True


@inlined
def _median(window: Pointer, lines: int, pitch: int, width: int) -> Vector:
    """`low` and `high` are values of the window that enclose the median. Every pass rules out one or more."""
    rank, infinity = lines * width // 2, splat(np.inf, window)
    numbers, high, _ = _split(window, lines, pitch, width, infinity)
    lowest, _, low = _split(window, lines, pitch, width, 0 - infinity)
    low = select(lowest > 0, 0 - infinity, low)
    while lane_bits(low < high):
        middle = maximum(low, -_HUGE) * 0.5 + minimum(high, _HUGE) * 0.5
        count, below, above = _split(window, lines, pitch, width, select((middle > low) & (middle < high), middle, low))
        low, high = select(count > rank, low, minimum(above, high)), select(count > rank, below, high)
    return select(numbers > rank, high, np.nan)


@inlined
def _split(window: Pointer, lines: int, pitch: int, width: int, pivot: Vector) -> tuple[Vector, Vector, Vector]:
    """How many values are at most the pivot, the greatest of those, and the least that is over it. NaN is neither."""
    count, below, above = splat(0, window), splat(-np.inf, window), splat(np.inf, window)
    for line in range(lines):
        for i in range(line * pitch, line * pitch + width):
            value = load(window, i)
            under = value <= pivot
            count += select(under, splat(1, window), 0)
            below, above = maximum(select(under, value, -np.inf), below), minimum(select(under, np.inf, value), above)
    return count, below, above
