"""The median of 5×5. Once a square's columns and then its rows are sorted, it is on three middle antidiagonals."""

from typing import Any

import numpy as np

from augcfg._backends.cpu.medians.networks import (
    WIDE,
    float_bits,
    float_key,
    load_as,
    same,
    sort_3,
    sort_5,
    store_at,
)
from augcfg._backends.cpu.pointwise.planes import plane_bytes
from augcfg._backends.cpu.sampling.borders import source_row
from augcfg._backends.cpu.sampling.byte_rows import finish_row, load_row, row_bytes, row_to_fill
from augcfg._backends.cpu.sampling.runs import SLACK, aligned, finish_margin
from augcfg._backends.cpu.sampling.table_row import makes_pixels
from augcfg._backends.tables import EDGE
from augcfg._jit.linking import Function, compiled, inlined
from augcfg._jit.memory import allocate, pointer, prefetch, release
from augcfg._jit.simd import Vector, maximum, minimum


def _kernel(kind: type, encode: Function, decode: Function) -> Function:
    """Makes the filter for one type. It sorts numbers of this `kind`, which `encode` makes of the values' bits."""

    @compiled
    def run(stage: Any, real: Any) -> bool:
        step, pitch, like = stage.source_channels * stage.source_item, row_bytes(stage, 2) | 64, kind(0)
        scratch = allocate(plane_bytes(stage, real) + 11 * pitch + SLACK)
        if not scratch:
            return False
        planes, spare = pointer(aligned(scratch), real), aligned(scratch) + plane_bytes(stage, real)
        ring, ranks, size = spare + pitch, spare + 6 * pitch, (stage.valid_high_x - stage.valid_low_x) * step
        for y in range(stage.valid_low_y - 4, stage.valid_high_y) if makes_pixels(stage) else range(0):
            # Order does not matter to a median, so each new row takes the place of the oldest.
            new = ring + y % 5 * pitch
            load_row(stage, new, y + 2, 2, EDGE)
            for i in range(0, size + 4 * step, WIDE):  # A column is sorted once for five windows.
                store_at(new + i, encode(load_as(new + i, like)))
                for rank, values in enumerate(_sorted(ring + i, pitch, like)):
                    store_at(ranks + rank * pitch + i, values)
            if y >= stage.valid_low_y:
                out = row_to_fill(stage, y, spare, WIDE)
                coming = source_row(stage, 0, y + 3, EDGE) + (stage.valid_low_x - stage.skipped_x) * stage.source_x
                for start in range(0, size, WIDE):
                    i = min(start, max(size - WIDE, 0))
                    prefetch(coming + i)
                    store_at(out + i, decode(_median(ranks + i, pitch, step, like)))
                if out == spare:
                    finish_row(stage, out, planes, y)
        finish_margin(stage, planes)
        release(scratch)
        return True

    return run


@inlined
def _sorted(at: int, step: int, like: Any) -> Any:
    a, b, c = load_as(at, like), load_as(at + step, like), load_as(at + 2 * step, like)
    return sort_5(a, b, c, load_as(at + 3 * step, like), load_as(at + 4 * step, like))


@inlined
def _median(at: int, pitch: int, step: int, like: Any) -> Vector:
    a, b, c = _sorted(at, step, like), _sorted(at + pitch, step, like), _sorted(at + 2 * pitch, step, like)
    d, e = _sorted(at + 3 * pitch, step, like), _sorted(at + 4 * pitch, step, like)
    low, high = maximum(maximum(a[3], b[2]), maximum(c[1], d[0])), minimum(minimum(b[4], c[3]), minimum(d[2], e[1]))
    return sort_3(low, sort_5(a[4], b[3], c[2], d[1], e[0])[2], high)[1]


of_uint8, of_uint16, of_int16 = (_kernel(kind, same, same) for kind in (np.uint8, np.uint16, np.int16))
of_float32 = _kernel(np.int32, float_key, float_bits)
