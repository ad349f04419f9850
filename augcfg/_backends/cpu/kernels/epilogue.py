"""What every stage does with a run of pixels once its core has made them."""

from typing import Any

import numpy as np

from augcfg._backends.cpu.kernels.finishing import target_of
from augcfg._backends.cpu.kernels.histograms import count_run
from augcfg._backends.cpu.kernels.linking import compiled, inlined
from augcfg._backends.cpu.kernels.memory import ahead, load, parameters, pointer
from augcfg._backends.cpu.kernels.planes import PITCH, store_planes
from augcfg._backends.cpu.kernels.program import run_program
from augcfg._backends.cpu.kernels.simd import LANES, Pointer, lane_numbers, lane_sum, select, splat
from augcfg._backends.tables import COUNTS, SUMS


@compiled
def kernel(job: Any, planes: Pointer, count: int, z: int, y: int, x: int) -> None:
    """Runs the program on a run, then writes it or adds it to the sums or the counts."""
    if job.program_at < job.program_end:
        run_program(job, planes, count, z, y, x)
    if job.measures == COUNTS:
        count_run(pointer(job.target, np.uint32), ahead(parameters(job), job.program_end), planes, count, y, x)
    elif job.measures == SUMS:
        _add_to_sums(pointer(job.target, np.float64), planes, count, job.target_channels)
    else:
        at = target_of(job, z, y, x)
        store_planes(
            planes, count, at, job.target_type, job.target_item, job.target_channels, job.target_x, job.target_c
        )


@inlined
def _add_to_sums(sums: Pointer, planes: Pointer, count: int, channels: int) -> None:
    whole = count - count % (4 * LANES)
    for c in range(channels):
        plane, total = ahead(planes, c * PITCH), splat(0, planes)
        for i in range(0, whole, 4 * LANES):  # Four at a time, so that each addition does not wait for the last.
            total += (load(plane, i) + load(plane, i + LANES)) + (
                load(plane, i + 2 * LANES) + load(plane, i + 3 * LANES)
            )
        for i in range(whole, count, LANES):
            total += select(lane_numbers(planes) < count - i, load(plane, i), 0)
        sums[c] += lane_sum(total)
