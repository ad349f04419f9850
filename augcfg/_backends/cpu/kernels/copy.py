"""The stage with no resampling: it reads pixels as they are, for a program or a change of type or layout."""

from typing import Any

from augcfg._backends.cpu.kernels.borders import fold_run
from augcfg._backends.cpu.kernels.finishing import (
    SLACK,
    aligned,
    finish,
    finish_margin,
    prefetch_source,
    prefetch_target,
    source_at,
)
from augcfg._backends.cpu.kernels.linking import compiled, inlined
from augcfg._backends.cpu.kernels.memory import ahead, allocate, parameters, pointer, prefetch, release
from augcfg._backends.cpu.kernels.planes import RUN, load_planes, plane_bytes
from augcfg._backends.cpu.kernels.simd import Pointer
from augcfg._backends.programs import FIRST_PLACED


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


@inlined
def _rows_in_a_run(job: Any) -> int:
    """Short rows share a run if they adjoin in the target, and no instruction asks where a pixel is."""
    width, code, at = job.valid_high_x - job.valid_low_x, parameters(job), job.program_at
    while at < job.program_end and code[at] < FIRST_PLACED:
        at += int(code[at + 1])
    adjoin = width > 0 and abs(job.target_y) == width * abs(job.target_x) and not job.measures
    return max(RUN // width, 1) if adjoin and at >= job.program_end else 1


@inlined
def _finish_rows(job: Any, planes: Pointer, z: int, y: int, rows: int, policy: int) -> None:
    width, downwards = job.valid_high_x - job.valid_low_x, (job.target_y > 0) == (job.target_x > 0)
    first, step = (y, 1) if downwards else (y + rows - 1, -1)
    prefetch_target(job, rows * width, z, first, job.valid_low_x)
    for row in range(rows):
        later = source_at(job, z, y + rows + row, job.valid_low_x)
        prefetch(later)
        prefetch(later + (width - 1) * job.source_x)
        load_run(job, ahead(planes, row * width), width, z, first + row * step, job.valid_low_x, policy)
    finish(job, planes, rows * width, z, first, job.valid_low_x)


@compiled
def kernel(job: Any, real: Any) -> bool:
    scratch = allocate(plane_bytes(job, real) + SLACK)
    if not scratch:
        return False
    planes, policy = pointer(aligned(scratch), real), int(parameters(job)[0])
    together = _rows_in_a_run(job)
    for z in range(job.valid_low_z, job.valid_high_z):
        for y in range(job.valid_low_y, job.valid_high_y, together):
            if together > 1:
                _finish_rows(job, planes, z, y, min(together, job.valid_high_y - y), policy)
                continue
            for x in range(job.valid_low_x, job.valid_high_x, RUN):
                count = min(RUN, job.valid_high_x - x)
                load_run(job, planes, count, z, y, x, policy)
                prefetch_target(job, count, z, y, x)
                prefetch_source(job, count, z, y + 1, x)
                finish(job, planes, count, z, y, x)
    finish_margin(job, planes)
    release(scratch)
    return True
