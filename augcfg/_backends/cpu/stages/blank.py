"""Writes constants over the holes and the dropped pixels of a destination that has already been written.

The rest is never read, so a sparse dropout costs little more than a copy, and any label comes through exactly.
"""

from typing import Any

import numpy as np

from augcfg._backends import programs
from augcfg._backends.cpu.pointwise.holes import Edges, hole_at, hole_count
from augcfg._backends.cpu.pointwise.noise import HIT_RUN, find_hits
from augcfg._backends.cpu.sampling.raw_pixels import FILL_PIXELS, copy_run, encode_pixel
from augcfg._backends.cpu.sampling.table_row import dest_of, parameters
from augcfg._backends.programs import FILL_VALUES, NOISE_LENGTH
from augcfg._jit.linking import compiled, inlined
from augcfg._jit.memory import ahead, allocate, copy_bytes, pointer, release
from augcfg._jit.simd import Pointer, lowest_bit


@compiled
def kernel(stage: Any, real: Any) -> bool:
    """The destination must have adjacent channels, or only one."""
    channels, code, at = stage.dest_channels, parameters(stage), stage.program_at
    size = channels * stage.dest_item
    scratch = allocate(FILL_PIXELS * size + 4 * HIT_RUN)
    if not scratch:
        return False
    while at < stage.program_end:
        opcode, values = int(code[at]), ahead(code, at + 2)
        at += int(code[at + 1])
        if opcode == programs.OP_SALT_AND_PEPPER:
            encode_pixel(stage, scratch, ahead(values, NOISE_LENGTH + 2))
            encode_pixel(stage, scratch + size, ahead(values, NOISE_LENGTH + 2 + channels))
            _salt_and_pepper(stage, values, pointer(scratch + FILL_PIXELS * size, np.int32), scratch, size)
            continue
        encode_pixel(stage, scratch, ahead(values, FILL_VALUES))
        copy_run(scratch + size, size, scratch, 0, FILL_PIXELS - 1, size)
        shape, is_grid = ahead(values, FILL_VALUES + channels), opcode == programs.OP_GRID
        for number in range(hole_count(shape, is_grid)):
            _fill_box(stage, hole_at(shape, is_grid, number), scratch, size)
    release(scratch)
    return True


@inlined
def _fill_box(stage: Any, box: Edges, copies: int, size: int) -> None:
    end = min(box[5], stage.high_x)
    source, step = (copies, size) if stage.dest_x > 0 else (copies + (FILL_PIXELS - 1) * size, -size)
    for z in range(max(box[0], stage.low_z), min(box[3], stage.high_z)):
        for y in range(max(box[1], stage.low_y), min(box[4], stage.high_y)):
            for x in range(max(box[2], stage.low_x), end, FILL_PIXELS):
                copy_run(dest_of(stage, z, y, x), stage.dest_x, source, step, min(FILL_PIXELS, end - x), size)


@compiled
def _salt_and_pepper(stage: Any, values: Pointer, hashes: Pointer, salt: int, size: int) -> None:
    """`salt` is the address of the salt's pixel, which the pepper's follows."""
    for z in range(stage.low_z, stage.high_z):
        for y in range(stage.low_y, stage.high_y):
            for x in range(stage.low_x, stage.high_x, HIT_RUN):
                hits = find_hits(values, hashes, stage.high_x - x, z, y, x)
                while hits:
                    i, hits = lowest_bit(hits), hits & hits - 1
                    _copy_pixel(dest_of(stage, z, y, x + i), salt + size * (hashes[i] >= values[NOISE_LENGTH]), size)


@inlined
def _copy_pixel(dest: int, source: int, size: int) -> None:
    if size == 3:  # A constant size saves a call.
        copy_bytes(dest, source, 3)
    else:
        copy_bytes(dest, source, size)
