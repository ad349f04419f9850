"""What every stage does with a run of pixels once its core has made them."""

from typing import Any

import numpy as np

from augcfg._backends.cpu.kernels.finishing import target_of
from augcfg._backends.cpu.kernels.histograms import count_run
from augcfg._backends.cpu.kernels.linking import compiled, inlined
from augcfg._backends.cpu.kernels.memory import ahead, load, parameters, pointer, store
from augcfg._backends.cpu.kernels.planes import PITCH, store_planes
from augcfg._backends.cpu.kernels.program import run_program
from augcfg._backends.cpu.kernels.simd import (
    LANES,
    Pointer,
    convert,
    fma,
    lane_numbers,
    lane_sum,
    reverse,
    select,
    splat,
)
from augcfg._backends.tables import COUNTS, F32, SUMS


@compiled
def kernel(job: Any, planes: Pointer, count: int, z: int, y: int, x: int) -> None:
    """Runs the program on a run, then writes it or adds it to the sums or the counts."""
    to_planes = not job.measures and job.target_type == F32 and abs(job.target_x) == 4 and count >= LANES
    linear = run_program(job, planes, count, z, y, x, to_planes) if job.program_at < job.program_end else 0
    if linear:
        values, channels = ahead(parameters(job), linear), job.target_channels
        for c in range(channels):
            at = target_of(job, z, y, x) + c * job.target_c
            _store_linear(at, job.target_x < 0, ahead(planes, c * PITCH), count, values[c], values[channels + c])
    elif job.measures == COUNTS:
        count_run(pointer(job.target, np.uint32), ahead(parameters(job), job.program_end), planes, count, y, x)
    elif job.measures == SUMS:
        _add_to_sums(pointer(job.target, np.float64), planes, count, job.target_channels)
    else:
        at = target_of(job, z, y, x)
        store_planes(
            planes, count, at, job.target_type, job.target_item, job.target_channels, job.target_x, job.target_c
        )


@inlined
def _store_linear(address: int, backwards: bool, plane: Pointer, count: int, gain: float, bias: float) -> None:
    """Normalises on the way to a planar `float32` target, as most pipelines end."""
    out, last = pointer(address, np.float32), count - LANES
    if backwards:
        for i in range(0, last, LANES):
            store(out, 1 - LANES - i, reverse(convert(fma(load(plane, i), gain, bias), out)))
        store(out, 1 - count, reverse(convert(fma(load(plane, last), gain, bias), out)))
    else:
        for i in range(0, last, LANES):
            store(out, i, convert(fma(load(plane, i), gain, bias), out))
        store(out, last, convert(fma(load(plane, last), gain, bias), out))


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
