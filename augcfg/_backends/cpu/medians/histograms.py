"""Medians of bytes in a time that does not grow with the window, after Perreault and Hébert (2007).

Each column keeps a histogram of its part of the window, and the window's own slides along by adding one column and
taking away another. There are two levels of sixteen bins: the coarse one counts a value's high four bits, and each of
its bins has a fine one for the low four. Bins are cumulative, so the median's bin is found by one comparison.

A channel's histograms are `_LEVELS` rows, `pitch` bytes apart, of `_BINS` bytes a column. The last is the coarse one.
"""

from typing import Any

import numpy as np

from augcfg._backends.cpu.pointwise.planes import plane_bytes
from augcfg._backends.cpu.sampling.byte_rows import finish_row, load_row, row_bytes
from augcfg._backends.cpu.sampling.runs import SLACK, aligned, finish_margin
from augcfg._backends.cpu.sampling.table_row import makes_pixels
from augcfg._backends.tables import EDGE
from augcfg._jit.linking import compiled, inlined
from augcfg._jit.memory import allocate, bytes_loader, pointer, release, store
from augcfg._jit.simd import Vector, convert, lane_bits, lowest_bit, reinterpret

_BINS = 16
_LEVELS = _BINS + 1
_SUMS = 2 * _BINS
_WORK_BYTES = 2 * _BINS + (_BINS + 2) * _SUMS + 8 * _BINS
"""A step from zeros to ones; the window's fine histograms; a zero and its coarse one; the column of each fine one."""

_load_bins, _load_sums = bytes_loader(_BINS), bytes_loader(_SUMS)


@compiled
def run(stage: Any, down: int, across: int, real: Any) -> bool:
    channels, count = stage.source_channels, stage.valid_high_x - stage.valid_low_x
    pitch, lines, width = row_bytes(stage, across), 2 * down + 1, 2 * across + 1
    level = aligned((count + width) * _BINS) | 64  # An odd number of cache lines spreads levels over the cache.
    rows, each = (lines + 2) * pitch, _LEVELS * level
    scratch = allocate(plane_bytes(stage, real) + rows + channels * each + _WORK_BYTES + SLACK)
    if not scratch:
        return False
    planes, out = pointer(aligned(scratch), real), aligned(scratch) + plane_bytes(stage, real)
    ring, work, first = out + pitch, out + rows + channels * each, stage.valid_low_y - 2 * down
    for i in range(_BINS, 2 * _BINS):
        pointer(work, np.uint8)[i] = 1
    for y in range(first, stage.valid_high_y) if makes_pixels(stage) else range(0):
        new, old = ring + y % (lines + 1) * pitch, ring + (y + 1) % (lines + 1) * pitch
        load_row(stage, new, y + down, across, EDGE)
        for c in range(channels):
            counts = out + rows + c * each
            _exchange(work, counts, level, count + width - 1, old + c, new + c, channels, y - first >= lines)
            if y >= stage.valid_low_y:
                _slide(work, counts, level, count, width, lines * width // 2, out + c, channels)
        if y >= stage.valid_low_y:
            finish_row(stage, out, planes, y)
    finish_margin(stage, planes)
    release(scratch)
    return True


@inlined
def _one(work: int, first: int) -> Vector:
    """A count of one, in every bin from `first` on."""
    return _load_bins(work + _BINS - first)


@inlined
def _add(at: int, counts: Vector) -> None:
    store(pointer(at, np.uint8), 0, _load_bins(at) + counts)


@compiled
def _exchange(work: int, counts: int, pitch: int, columns: int, old: int, new: int, step: int, full: bool) -> None:
    """Counts the row at `new` into the columns' histograms and, if they are `full`, takes out the row at `old`."""
    for x in range(columns):
        at, value = counts + x * _BINS, np.int64(pointer(new, np.uint8)[x * step])
        coarse = _one(work, value >> 4)
        _add(at + (value >> 4) * pitch, _one(work, value & 15))
        if full:
            value = np.int64(pointer(old, np.uint8)[x * step])
            coarse -= _one(work, value >> 4)
            _add(at + (value >> 4) * pitch, 0 - _one(work, value & 15))
        _add(at + _BINS * pitch, coarse)


@inlined
def _column(row: int, x: int) -> Vector:
    return convert(_load_bins(row + x * _BINS), np.int16)


@inlined
def _total(row: int, x: int, width: int) -> Vector:
    total = _column(row, x)
    for i in range(x + 1, x + width):
        total += _column(row, i)
    return total


@compiled
def _slide(work: int, counts: int, pitch: int, count: int, width: int, rank: int, out: int, step: int) -> None:
    """Writes a row's medians. A fine histogram is brought up to date only when the median is in it."""
    kept, places = work + 2 * _BINS, pointer(work + _WORK_BYTES - 8 * _BINS, np.int64)
    below, coarse_row = pointer(kept + (_BINS + 1) * _SUMS, np.int16), counts + _BINS * pitch
    for high in range(_BINS):
        places[high] = -width
    coarse = _total(coarse_row, 0, width)
    x = 0
    while x < count:
        high = lowest_bit(lane_bits(coarse > rank))
        row, at = counts + high * pitch, kept + high * _SUMS
        if 2 * (x - places[high]) >= width:
            fine = _total(row, x, width)
        else:
            fine = reinterpret(_load_sums(at), np.int16)
            for i in range(places[high], x):
                fine += _column(row, i + width) - _column(row, i)
        while x < count and lowest_bit(lane_bits(coarse > rank)) == high:
            store(below, 0, coarse)
            pointer(out, np.uint8)[x * step] = high * _BINS + lowest_bit(lane_bits(fine > rank - below[high - 1]))
            # At the end of a row, this reads one spare column.
            coarse += _column(coarse_row, x + width) - _column(coarse_row, x)
            fine += _column(row, x + width) - _column(row, x)
            x += 1
        store(pointer(at, np.int16), 0, fine)
        places[high] = x
