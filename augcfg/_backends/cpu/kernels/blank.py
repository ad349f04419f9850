"""Writes constants over the holes and the dropped pixels of a target that is already made.

The rest is never read, so a sparse dropout costs little more than a copy, and any label comes through exactly.
"""

from typing import Any

import numpy as np

from augcfg._backends import programs
from augcfg._backends.cpu.kernels.finishing import target_of
from augcfg._backends.cpu.kernels.holes import Edges, hole_at, hole_count
from augcfg._backends.cpu.kernels.linking import compiled, inlined
from augcfg._backends.cpu.kernels.memory import ahead, allocate, copy_bytes, parameters, pointer, release
from augcfg._backends.cpu.kernels.noise import HIT_RUN, find_hits
from augcfg._backends.cpu.kernels.raw import FILL_PIXELS, copy_run, encode_pixel
from augcfg._backends.cpu.kernels.simd import Pointer, lowest_bit
from augcfg._backends.programs import FILL_VALUES, NOISE_LENGTH


@compiled
def kernel(job: Any, real: Any) -> bool:
    """The target's channels lie together, or there is only one."""
    channels, code, at = job.target_channels, parameters(job), job.program_at
    size = channels * job.target_item
    scratch = allocate(FILL_PIXELS * size + 4 * HIT_RUN)
    if not scratch:
        return False
    while at < job.program_end:
        opcode, values = int(code[at]), ahead(code, at + 2)
        at += int(code[at + 1])
        if opcode == programs.OP_SALT_AND_PEPPER:
            encode_pixel(job, scratch, ahead(values, NOISE_LENGTH + 2))
            encode_pixel(job, scratch + size, ahead(values, NOISE_LENGTH + 2 + channels))
            _sprinkle(job, values, pointer(scratch + FILL_PIXELS * size, np.int32), scratch, size)
            continue
        encode_pixel(job, scratch, ahead(values, FILL_VALUES))
        copy_run(scratch + size, size, scratch, 0, FILL_PIXELS - 1, size)
        shape, is_grid = ahead(values, FILL_VALUES + channels), opcode == programs.OP_GRID
        for number in range(hole_count(shape, is_grid)):
            _fill_box(job, hole_at(shape, is_grid, number), scratch, size)
    release(scratch)
    return True


@inlined
def _fill_box(job: Any, box: Edges, copies: int, size: int) -> None:
    end = min(box[5], job.high_x)
    source, step = (copies, size) if job.target_x > 0 else (copies + (FILL_PIXELS - 1) * size, -size)
    for z in range(max(box[0], job.low_z), min(box[3], job.high_z)):
        for y in range(max(box[1], job.low_y), min(box[4], job.high_y)):
            for x in range(max(box[2], job.low_x), end, FILL_PIXELS):
                copy_run(target_of(job, z, y, x), job.target_x, source, step, min(FILL_PIXELS, end - x), size)


@compiled
def _sprinkle(job: Any, values: Pointer, hashes: Pointer, salt: int, size: int) -> None:
    """Pepper follows the salt."""
    for z in range(job.low_z, job.high_z):
        for y in range(job.low_y, job.high_y):
            for x in range(job.low_x, job.high_x, HIT_RUN):
                hits = find_hits(values, hashes, job.high_x - x, z, y, x)
                while hits:
                    i, hits = lowest_bit(hits), hits & hits - 1
                    _put(target_of(job, z, y, x + i), salt + size * (hashes[i] >= values[NOISE_LENGTH]), size)


@inlined
def _put(target: int, source: int, size: int) -> None:
    if size == 3:  # A constant size saves a call.
        copy_bytes(target, source, 3)
    else:
        copy_bytes(target, source, size)
