"""The stage with no resampling: it reads pixels as they are, for a program or a change of type or layout."""

from typing import Any

from augcfg._backends.cpu.kernels.borders import fold_run
from augcfg._backends.cpu.kernels.finishing import SLACK, aligned, finish, finish_margin, prefetch_target
from augcfg._backends.cpu.kernels.linking import compiled, inlined
from augcfg._backends.cpu.kernels.memory import ahead, allocate, parameters, pointer, prefetch_run, release
from augcfg._backends.cpu.kernels.planes import RUN, load_planes, plane_bytes
from augcfg._backends.cpu.kernels.simd import Pointer


@inlined
def source_row(job: Any, z: int, y: int, policy: int) -> int:
    depth = fold_run(z - job.skipped_z, job.depth, policy)[0]
    return job.source + depth * job.source_z + fold_run(y - job.skipped_y, job.height, policy)[0] * job.source_y  # type: ignore[no-any-return]


@inlined
def load_run(job: Any, planes: Pointer, count: int, z: int, y: int, x: int, policy: int) -> None:
    """Reads a run of the source, wherever it lies."""
    code, item, channels = job.source_type, job.source_item, job.source_channels
    row, done = source_row(job, z, y, policy), 0
    while done < count:
        column, direction, length = fold_run(x + done - job.skipped_x, job.width, policy)
        length, at = min(length, count - done), row + column * job.source_x
        load_planes(ahead(planes, done), length, at, code, item, channels, direction * job.source_x, job.source_c)
        done += length


@compiled
def kernel(job: Any, real: Any) -> bool:
    scratch = allocate(plane_bytes(job, real) + SLACK)
    if not scratch:
        return False
    planes, policy = pointer(aligned(scratch), real), int(parameters(job)[0])
    for z in range(job.valid_low_z, job.valid_high_z):
        for y in range(job.valid_low_y, job.valid_high_y):
            for x in range(job.valid_low_x, job.valid_high_x, RUN):
                count = min(RUN, job.valid_high_x - x)
                load_run(job, planes, count, z, y, x, policy)
                prefetch_target(job, count, z, y, x)
                next_run = job.source + (y + 1 - job.skipped_y) * job.source_y + (x - job.skipped_x) * job.source_x
                next_run += (z - job.skipped_z) * job.source_z
                prefetch_run(next_run, job.source_x, job.source_c, job.source_channels, count)
                finish(job, planes, count, z, y, x)
    finish_margin(job, planes)
    release(scratch)
    return True
