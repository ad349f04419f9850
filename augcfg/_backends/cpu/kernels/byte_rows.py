"""Rows of an 8-bit image kept as bytes, with channels interleaved, for filters that need no floating point."""

from typing import Any

from augcfg._backends.cpu.kernels.borders import fold_run
from augcfg._backends.cpu.kernels.copy import source_row
from augcfg._backends.cpu.kernels.finishing import SLACK, aligned, finish, target_of
from augcfg._backends.cpu.kernels.linking import compiled, inlined
from augcfg._backends.cpu.kernels.planes import RUN, load_planes
from augcfg._backends.cpu.kernels.raw import copy_run
from augcfg._backends.cpu.kernels.simd import Pointer
from augcfg._backends.tables import U8


@inlined
def row_bytes(job: Any, radius: int) -> int:
    """The room for a row of the output with `radius` more pixels on each side. Loops may run on by 64 bytes."""
    return aligned((job.valid_high_x - job.valid_low_x + 2 * radius) * job.source_channels + SLACK)  # type: ignore[no-any-return]


@compiled
def load_row(job: Any, out: int, y: int, radius: int, policy: int) -> None:
    channels, row = job.source_channels, source_row(job, 0, y, policy)
    parts, size = (1, channels) if job.source_c == 1 else (channels, 1)
    x, end = job.valid_low_x - radius, job.valid_high_x + radius
    while x < end:
        column, direction, length = fold_run(x - job.skipped_x, job.width, policy)
        length, at = min(length, end - x), row + column * job.source_x
        for part in range(parts):
            copy_run(out + part, channels, at + part * job.source_c, direction * job.source_x, length, size)
        x, out = x + length, out + length * channels


@compiled
def finish_row(job: Any, row: int, planes: Pointer, y: int) -> None:
    channels, width = job.source_channels, job.valid_high_x - job.valid_low_x
    if job.program_at == job.program_end and job.target_type == U8 and job.target_c == 1:
        copy_run(target_of(job, 0, y, job.valid_low_x), job.target_x, row, channels, width, channels)
        return
    for x in range(0, width, RUN):
        count = min(RUN, width - x)
        load_planes(planes, count, row + x * channels, U8, 1, channels, channels, 1)
        finish(job, planes, count, 0, y, job.valid_low_x + x)
