"""A shuffle that is its stage's only geometry, so that each row of each cell is one block to copy."""

from typing import Any

from augcfg._backends.cpu.sampling.coordinates import link_at, link_count
from augcfg._backends.cpu.sampling.raw_pixels import copy_run, pixel_parts
from augcfg._backends.cpu.sampling.table_row import dest_of, source_at
from augcfg._backends.tables import DISTORTION_VALUES, LINK_SIZE, SHUFFLE, SHUFFLE_SHIFTS
from augcfg._jit.linking import compiled, inlined
from augcfg._jit.memory import ahead
from augcfg._jit.simd import Pointer


@inlined
def applies(stage: Any) -> Any:
    """Whether it is a shuffle of the whole of each slice, with no matrix, as the merge pass leaves every one."""
    link = link_at(stage, 0)
    if link_count(stage) > 1 or link_at(stage, 1)[0] != SHUFFLE:
        return False
    is_same = link[0] == link[5] == 1 and link[1] == link[3] == link[4] == link[7] == 0
    return is_same and stage.width == link[LINK_SIZE] and stage.height == link[LINK_SIZE + 1]


@inlined
def _span(axis: Pointer, cell: int, low: int, high: int) -> tuple[int, int]:
    """The part of a cell that lies from `low` up to `high`."""
    length, larger = int(axis[1]), int(axis[2])
    return max(cell * length + min(cell, larger), low), min((cell + 1) * length + min(cell + 1, larger), high)


@compiled
def copy(stage: Any) -> None:
    values, (parts, size) = ahead(link_at(stage, 1), DISTORTION_VALUES), pixel_parts(stage)
    columns = int(values[0])
    for z in range(stage.valid_low_z, stage.valid_high_z):
        for row in range(int(values[3])):
            top, bottom = _span(ahead(values, 3), row, stage.valid_low_y, stage.valid_high_y)
            for y in range(top, bottom):
                for column in range(columns):
                    left, right = _span(values, column, stage.valid_low_x, stage.valid_high_x)
                    shift = ahead(values, SHUFFLE_SHIFTS + 2 * (row * columns + column))
                    dest, at = dest_of(stage, z, y, left), source_at(stage, z, y + int(shift[1]), left + int(shift[0]))
                    for part in range(parts if left < right else 0):
                        to, source = dest + part * stage.dest_c, at + part * stage.source_c
                        copy_run(to, stage.dest_x, source, stage.source_x, right - left, size)
