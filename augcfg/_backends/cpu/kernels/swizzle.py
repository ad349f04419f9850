"""The stage that only reorders or replaces three channels of bytes."""

from typing import Any

import numpy as np

from augcfg._backends.cpu.kernels.copy import source_row
from augcfg._backends.cpu.kernels.finishing import target_of
from augcfg._backends.cpu.kernels.linking import compiled, inlined
from augcfg._backends.cpu.kernels.memory import ahead, parameters
from augcfg._backends.cpu.kernels.planes import read_byte_pixels, write_byte_pixels
from augcfg._backends.cpu.kernels.simd import LANES, Pointer, Vector, splat
from augcfg._backends.tables import EDGE


@inlined
def _route(values: Pointer, c: int) -> tuple[Vector, Vector, int]:
    """For an output channel: the shift that brings its input down, what to keep of that, and its fill in place."""
    index = int(values[c])
    return (
        splat(8 * max(index, 0), np.int32),
        splat(255 * (index >= 0), np.int32),
        int(values[3 + c]) * (index < 0) << 8 * c,
    )


@compiled
def kernel(job: Any, real: Any) -> bool:
    """Both sides' rows are contiguous, and at least a vector wide."""
    values, width = ahead(parameters(job), job.program_at + 3), job.high_x - job.low_x
    first, second, third = _route(values, 0), _route(values, 1), _route(values, 2)
    fill = first[2] | second[2] | third[2]
    for z in range(job.low_z, job.high_z):
        for y in range(job.low_y, job.high_y):
            source = source_row(job, z, y, EDGE) + 3 * (job.low_x - job.skipped_x)
            target = target_of(job, z, y, job.low_x)
            for x in range(0, width, LANES):
                at = 3 * min(x, width - LANES)
                pixels = read_byte_pixels(source + at)
                upper = (pixels >> second[0] & second[1]) << 8 | (pixels >> third[0] & third[1]) << 16
                write_byte_pixels(target + at, pixels >> first[0] & first[1] | upper | fill)
    return True
