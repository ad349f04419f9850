"""Rows of an image kept in its own type, with channels interleaved, for filters that need no floating point."""

from typing import Any

from augcfg._backends.cpu.pointwise.planes import RUN, load_planes
from augcfg._backends.cpu.sampling.borders import fold_run, source_row
from augcfg._backends.cpu.sampling.raw_pixels import copy_run
from augcfg._backends.cpu.sampling.runs import SLACK, aligned, finish
from augcfg._backends.cpu.sampling.table_row import dest_of
from augcfg._jit.linking import compiled, inlined
from augcfg._jit.simd import Pointer


@inlined
def row_bytes(stage: Any, radius: int) -> int:
    """The bytes of an output row with `radius` more pixels on each side, and 64 more that loops may overrun into."""
    width = stage.valid_high_x - stage.valid_low_x + 2 * radius
    return aligned(width * stage.source_channels * stage.source_item + SLACK)  # type: ignore[no-any-return]


@compiled
def load_row(stage: Any, out: int, y: int, radius: int, policy: int) -> None:
    """Copies a source row to `out`, with `radius` more pixels on each side."""
    channels, item, row = stage.source_channels, stage.source_item, source_row(stage, 0, y, policy)
    step = channels * item
    parts, size = (1, step) if stage.source_c == item else (channels, item)
    x, end = stage.valid_low_x - radius, stage.valid_high_x + radius
    while x < end:
        column, direction, length = fold_run(x - stage.skipped_x, stage.width, policy)
        length, at = min(length, end - x), row + column * stage.source_x
        for part in range(parts):
            copy_run(out + part * item, step, at + part * stage.source_c, direction * stage.source_x, length, size)
        x, out = x + length, out + length * step


@inlined
def _only_copies(stage: Any) -> Any:
    adjoin = stage.dest_c == stage.source_item or stage.source_channels == 1
    return adjoin and stage.dest_type == stage.source_type and stage.program_at == stage.program_end


@inlined
def row_to_fill(stage: Any, y: int, spare: int, least_bytes: int) -> Any:
    """The output's own row, if `finish_row` would only copy a block of at least this size to it. Otherwise `spare`."""
    step = stage.source_channels * stage.source_item
    direct = stage.dest_x == step and (stage.valid_high_x - stage.valid_low_x) * step >= least_bytes
    return dest_of(stage, 0, y, stage.valid_low_x) if direct and _only_copies(stage) else spare


@compiled
def finish_row(stage: Any, row: int, planes: Pointer, y: int) -> None:
    channels, item, width = stage.source_channels, stage.source_item, stage.valid_high_x - stage.valid_low_x
    step = channels * item
    if _only_copies(stage):
        copy_run(dest_of(stage, 0, y, stage.valid_low_x), stage.dest_x, row, step, width, step)
        return
    for x in range(0, width, RUN):
        count = min(RUN, width - x)
        load_planes(planes, count, row + x * step, stage.source_type, item, channels, step, item)
        finish(stage, planes, count, 0, y, stage.valid_low_x + x)
