"""Sums each channel of 8-bit pixels in integers. The program is empty, or is one gain and then a clamp from 0."""

from typing import Any

import numpy as np

from augcfg._backends.cpu.sampling.borders import source_row
from augcfg._backends.cpu.sampling.raw_pixels import copy_run
from augcfg._backends.cpu.sampling.table_row import parameters
from augcfg._backends.tables import EDGE
from augcfg._jit import memory
from augcfg._jit.linking import compiled, inlined
from augcfg._jit.memory import address_of, ahead, allocate, load, pointer, prefetch, release, store
from augcfg._jit.simd import LANES, Pointer, reinterpret, select, splat

_BLOCK, _WORDS = 96, 24
"""A block's size in bytes and in words. It holds whole vectors, and whole pixels of one to four channels."""
_MOST_BLOCKS = 255
# Tallies for each place in a block: 16-bit sums of the even and the odd places' bytes, and 8-bit counts of the bytes
# that are clamped instead. They are flushed into a sum and a count for each channel before they can overflow.
_EVEN, _ODD, _CLAMPED, _LAST_BLOCK, _END = range(0, 5 * _WORDS, _WORDS)
_TOTALS_BYTES = 8 * 2 * 4
_load_32 = memory.bytes_loader(32)


@compiled
def kernel(stage: Any, real: Any) -> bool:
    channels, program = stage.source_channels, ahead(parameters(stage), stage.program_at)
    scratch = allocate(_TOTALS_BYTES + 4 * _END + stage.high_x - stage.low_x)
    if not scratch:
        return False
    gain, top = (program[2], program[2 * channels + 5]) if stage.program_at < stage.program_end else (1.0, 255.0)
    limit = int(top / gain) if top < 255 * gain else 255
    totals, tallies = pointer(scratch, np.int64), pointer(scratch + _TOTALS_BYTES, np.int32)
    together = channels if abs(stage.source_x) == channels and stage.source_c == 1 else 1
    for c in range(0, channels, together):
        _add_channels(stage, c, together, limit, tallies, ahead(totals, 2 * c))
    for c in range(channels):
        pointer(stage.dest, np.float64)[c] = totals[2 * c] * gain + totals[2 * c + 1] * top
    release(scratch)
    return True


@inlined
def _add_channels(stage: Any, first: int, together: int, limit: int, tallies: Pointer, totals: Pointer) -> None:
    width, step, blocks = stage.high_x - stage.low_x, stage.source_x, 0
    last_block, spare = address_of(ahead(tallies, _LAST_BLOCK)), address_of(ahead(tallies, _END))
    for z in range(stage.low_z, stage.high_z):
        for y in range(stage.low_y, stage.high_y):
            row = source_row(stage, z, y, EDGE) + first * stage.source_c + (stage.low_x - stage.skipped_x) * step
            if abs(step) == together:
                row += min(step, 0) * (width - 1)
            else:
                copy_run(spare, 1, row, step, width, 1)
                row = spare
            end = row + width * together
            for at in range(row, end, _BLOCK):
                if end - at < _BLOCK:  # Every row's last block has the same length, so the copy's tail stays 0.
                    memory.copy_bytes(last_block, at, end - at)
                prefetch(at + 2 * stage.source_y)
                prefetch(at + 2 * stage.source_y + _BLOCK // 2)
                _add_block(tallies, last_block if end - at < _BLOCK else at, limit)
                blocks = (blocks + 1) * (blocks + 1 < _MOST_BLOCKS)  # Counts up, and wraps to 0.
                if not blocks:
                    _flush_tallies(tallies, totals, together)
    _flush_tallies(tallies, totals, together)


@inlined
def _add_block(tallies: Pointer, block: int, limit: int) -> None:
    for i in range(0, _WORDS, LANES):
        values = _load_32(block + 4 * i)
        kept, clamped = select(values > limit, 0, values), select(values > limit, values & 0 | 1, 0)
        store(tallies, _EVEN + i, load(tallies, _EVEN + i) + (reinterpret(kept, np.int32) & 0xFF00FF))
        store(tallies, _ODD + i, load(tallies, _ODD + i) + (reinterpret(kept, np.int32) >> 8 & 0xFF00FF))
        store(tallies, _CLAMPED + i, load(tallies, _CLAMPED + i) + reinterpret(clamped, np.int32))


@compiled
def _flush_tallies(tallies: Pointer, totals: Pointer, channels: int) -> None:
    for c in range(channels):
        for place in range(c, _BLOCK, channels):
            word = place >> 2
            totals[2 * c] += tallies[_ODD * (place & 1) + word] >> 8 * (place & 2) & 0xFFFF
            totals[2 * c + 1] += tallies[_CLAMPED + word] >> 8 * (place & 3) & 0xFF
    for i in range(0, _LAST_BLOCK, LANES):
        store(tallies, i, splat(0, tallies))
