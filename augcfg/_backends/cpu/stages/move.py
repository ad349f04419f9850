"""The stage that only crops, pads, flips and turns."""

from typing import Any

from augcfg._backends.cpu.sampling.borders import fold_run, source_row
from augcfg._backends.cpu.sampling.raw_pixels import FILL_PIXELS, copy_run, fill_margin, pixel_parts
from augcfg._backends.cpu.sampling.table_row import dest_of, makes_pixels, parameters
from augcfg._jit.linking import compiled
from augcfg._jit.memory import allocate, release

_BAND = 32
"""Rows copied together when the destination is transposed, so that writes are contiguous and reads stay cached."""


@compiled
def kernel(stage: Any, real: Any) -> bool:
    scratch = allocate((FILL_PIXELS + 1) * stage.source_channels * stage.source_item)
    if not scratch:
        return False
    if makes_pixels(stage):
        policy, (parts, size) = int(parameters(stage)[0]), pixel_parts(stage)
        for part in range(parts):
            for z in range(stage.valid_low_z, stage.valid_high_z):
                if abs(stage.dest_y) < abs(stage.dest_x):
                    _move_columns(stage, z, policy, part, size)
                else:
                    _move_rows(stage, z, policy, part, size)
    fill_margin(stage, scratch)
    release(scratch)
    return True


@compiled
def _move_rows(stage: Any, z: int, policy: int, part: int, size: int) -> None:
    for y in range(stage.valid_low_y, stage.valid_high_y):
        row, x = source_row(stage, z, y, policy) + part * stage.source_c, stage.valid_low_x
        while x < stage.valid_high_x:
            column, direction, length = fold_run(x - stage.skipped_x, stage.width, policy)
            length, at = min(length, stage.valid_high_x - x), dest_of(stage, z, y, x) + part * stage.dest_c
            copy_run(at, stage.dest_x, row + column * stage.source_x, direction * stage.source_x, length, size)
            x += length


@compiled
def _move_columns(stage: Any, z: int, policy: int, part: int, size: int) -> None:
    y = stage.valid_low_y
    while y < stage.valid_high_y:
        _, direction, length = fold_run(y - stage.skipped_y, stage.height, policy)
        length = min(length, stage.valid_high_y - y, _BAND)
        row = source_row(stage, z, y, policy) + part * stage.source_c
        for x in range(stage.valid_low_x, stage.valid_high_x):
            source = row + fold_run(x - stage.skipped_x, stage.width, policy)[0] * stage.source_x
            dest = dest_of(stage, z, y, x) + part * stage.dest_c
            copy_run(dest, stage.dest_y, source, direction * stage.source_y, length, size)
        y += length
