"""Rows of an 8-bit image kept as bytes, with channels interleaved, for filters that need no floating point."""

from typing import Any

from augcfg._backends.cpu.pointwise.planes import RUN, load_planes
from augcfg._backends.cpu.sampling.borders import fold_run, source_row
from augcfg._backends.cpu.sampling.raw_pixels import copy_run
from augcfg._backends.cpu.sampling.runs import SLACK, aligned, finish
from augcfg._backends.cpu.sampling.table_row import dest_of
from augcfg._backends.tables import U8
from augcfg._jit.linking import compiled, inlined
from augcfg._jit.simd import Pointer


@inlined
def row_bytes(stage: Any, radius: int) -> int:
    """The bytes of an output row with `radius` more pixels on each side, and 64 more that loops may overrun into."""
    return aligned((stage.valid_high_x - stage.valid_low_x + 2 * radius) * stage.source_channels + SLACK)  # type: ignore[no-any-return]


@compiled
def load_row(stage: Any, out: int, y: int, radius: int, policy: int) -> None:
    """Copies a source row to `out`, with `radius` more pixels on each side."""
    channels, row = stage.source_channels, source_row(stage, 0, y, policy)
    parts, size = (1, channels) if stage.source_c == 1 else (channels, 1)
    x, end = stage.valid_low_x - radius, stage.valid_high_x + radius
    while x < end:
        column, direction, length = fold_run(x - stage.skipped_x, stage.width, policy)
        length, at = min(length, end - x), row + column * stage.source_x
        for part in range(parts):
            copy_run(out + part, channels, at + part * stage.source_c, direction * stage.source_x, length, size)
        x, out = x + length, out + length * channels


@compiled
def finish_row(stage: Any, row: int, planes: Pointer, y: int) -> None:
    channels, width = stage.source_channels, stage.valid_high_x - stage.valid_low_x
    if stage.program_at == stage.program_end and stage.dest_type == U8 and stage.dest_c == 1:
        copy_run(dest_of(stage, 0, y, stage.valid_low_x), stage.dest_x, row, channels, width, channels)
        return
    for x in range(0, width, RUN):
        count = min(RUN, width - x)
        load_planes(planes, count, row + x * channels, U8, 1, channels, channels, 1)
        finish(stage, planes, count, 0, y, stage.valid_low_x + x)
