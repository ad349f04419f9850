"""The stage that only turns three channels of bytes to one grey in all three. It never leaves the registers."""

from typing import Any

import numpy as np

from augcfg._backends.cpu.kernels.copy import source_row
from augcfg._backends.cpu.kernels.finishing import target_of
from augcfg._backends.cpu.kernels.linking import compiled
from augcfg._backends.cpu.kernels.memory import ahead, parameters, pointer, store
from augcfg._backends.cpu.kernels.planes import read_byte_triples, to_byte
from augcfg._backends.cpu.kernels.simd import LANES, fma, permutation, reinterpret
from augcfg._backends.tables import EDGE

_tripled = permutation([4 * (i // 3) for i in range(3 * LANES)])


@compiled
def kernel(job: Any, real: Any) -> bool:
    """Both sides' rows are contiguous, and at least a vector wide."""
    row, width = ahead(parameters(job), job.program_at + 3), job.high_x - job.low_x
    red, green, blue, offset = row[0], row[1], row[2], row[3]
    for z in range(job.low_z, job.high_z):
        for y in range(job.low_y, job.high_y):
            source, target = (
                source_row(job, z, y, EDGE) + 3 * (job.low_x - job.skipped_x),
                target_of(job, z, y, job.low_x),
            )
            for first in range(0, width, LANES):
                at = 3 * min(first, width - LANES)
                r, g, b = read_byte_triples(source + at, real)
                grey = reinterpret(to_byte(fma(b, blue, fma(g, green, fma(r, red, offset)))), np.uint8)
                store(pointer(target + at, np.uint8), 0, _tripled(grey, grey))
    return True
