"""The stage that only crops, pads, flips and turns."""

from typing import Any

from augcfg._backends.cpu.kernels.borders import fold_run
from augcfg._backends.cpu.kernels.copy import source_row
from augcfg._backends.cpu.kernels.finishing import makes_pixels, target_of
from augcfg._backends.cpu.kernels.linking import compiled
from augcfg._backends.cpu.kernels.memory import allocate, parameters, release
from augcfg._backends.cpu.kernels.raw import FILL_PIXELS, copy_run, fill_margin, units

_BAND = 32
"""Rows taken together when the target is turned, so that its writes are contiguous and its reads stay cached."""


@compiled
def kernel(job: Any, real: Any) -> bool:
    scratch = allocate((FILL_PIXELS + 1) * job.source_channels * job.source_item)
    if not scratch:
        return False
    if makes_pixels(job):
        policy, (parts, size) = int(parameters(job)[0]), units(job)
        for part in range(parts):
            for z in range(job.valid_low_z, job.valid_high_z):
                if abs(job.target_y) < abs(job.target_x):
                    _move_columns(job, z, policy, part, size)
                else:
                    _move_rows(job, z, policy, part, size)
    fill_margin(job, scratch)
    release(scratch)
    return True


@compiled
def _move_rows(job: Any, z: int, policy: int, part: int, size: int) -> None:
    for y in range(job.valid_low_y, job.valid_high_y):
        row, x = source_row(job, z, y, policy) + part * job.source_c, job.valid_low_x
        while x < job.valid_high_x:
            column, direction, length = fold_run(x - job.skipped_x, job.width, policy)
            length, at = min(length, job.valid_high_x - x), target_of(job, z, y, x) + part * job.target_c
            copy_run(at, job.target_x, row + column * job.source_x, direction * job.source_x, length, size)
            x += length


@compiled
def _move_columns(job: Any, z: int, policy: int, part: int, size: int) -> None:
    y = job.valid_low_y
    while y < job.valid_high_y:
        _, direction, length = fold_run(y - job.skipped_y, job.height, policy)
        length, row = min(length, job.valid_high_y - y, _BAND), source_row(job, z, y, policy) + part * job.source_c
        for x in range(job.valid_low_x, job.valid_high_x):
            source = row + fold_run(x - job.skipped_x, job.width, policy)[0] * job.source_x
            copy_run(
                target_of(job, z, y, x) + part * job.target_c,
                job.target_y,
                source,
                direction * job.source_y,
                length,
                size,
            )
        y += length
