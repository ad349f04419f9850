"""The median of 3×3. Once a square's rows and then its columns are sorted, it is the median of the antidiagonal.

That is so little work that a copy would show. So rows are read where they lie if they can be, six to make four.
"""

from typing import Any

import numpy as np

from augcfg._backends.cpu.medians.networks import (
    WIDE,
    float_bits,
    float_key,
    load_as,
    ordered,
    same,
    sort_3,
    store_at,
)
from augcfg._backends.cpu.pointwise.planes import plane_bytes
from augcfg._backends.cpu.sampling.borders import source_row
from augcfg._backends.cpu.sampling.byte_rows import finish_row, load_row, row_bytes, row_to_fill
from augcfg._backends.cpu.sampling.runs import SLACK, aligned, finish_margin
from augcfg._backends.cpu.sampling.table_row import makes_pixels
from augcfg._backends.tables import EDGE
from augcfg._jit.linking import Function, compiled, inlined
from augcfg._jit.memory import ahead, allocate, pointer, release
from augcfg._jit.simd import Pointer, Vector, lane_bits, maximum, minimum, reinterpret

_ROWS = 4


def _span(kind: type, encode: Function, decode: Function) -> Function:
    """Makes the loop for one type. It sorts numbers of this `kind`, which `encode` makes of the values' bits."""

    @inlined
    def triple(at: int, before: int, after: int) -> Any:
        left, middle, right = load_as(at - before, kind(0)), load_as(at, kind(0)), load_as(at + after, kind(0))
        return sort_3(encode(left), encode(middle), encode(right))

    @compiled
    def span(rows: Pointer, outs: Pointer, first: int, end: int, before: int, after: int) -> Any:
        """Makes at least `WIDE` bytes, from neighbours `before` and `after` away. True if any is infinite."""
        r0, r1, r2, r3, r4, r5 = rows[0], rows[1], rows[2], rows[3], rows[4], rows[5]
        out0, out1, out2, out3, top = outs[0], outs[1], outs[2], outs[3], encode(load_as(r0 + first, kind(0)))
        for start in range(first, end, WIDE):
            i = min(start, end - WIDE)
            c, d = triple(r2 + i, before, after), triple(r3 + i, before, after)
            one, two = _medians(triple(r0 + i, before, after), triple(r1 + i, before, after), c, d)
            store_at(out0 + i, decode(one))
            store_at(out1 + i, decode(two))
            three, four = _medians(c, d, triple(r4 + i, before, after), triple(r5 + i, before, after))
            store_at(out2 + i, decode(three))
            store_at(out3 + i, decode(four))
            top = maximum(maximum(maximum(one, two), maximum(three, four)), top)
        return is_float and lane_bits(reinterpret(top, np.float32) == np.inf) != 0

    is_float = kind is np.float32
    return span


@inlined
def _medians(a: Any, b: Any, c: Any, d: Any) -> tuple[Vector, Vector]:
    """The medians of the first three of these sorted triples, and of the last three."""
    low, (under, over), high = maximum(b[0], c[0]), ordered(b[1], c[1]), minimum(b[2], c[2])
    upper = sort_3(maximum(a[0], low), maximum(under, minimum(over, a[1])), minimum(a[2], high))
    lower = sort_3(maximum(d[0], low), maximum(under, minimum(over, d[1])), minimum(d[2], high))
    return upper[1], lower[1]


@inlined
def _nan_as_infinity(values: Vector) -> Vector:
    return minimum(values, np.inf)


_as_floats, _as_keys = _span(np.float32, _nan_as_infinity, same), _span(np.int32, float_key, float_bits)


@inlined
def _floats(rows: Pointer, outs: Pointer, first: int, end: int, before: int, after: int) -> None:
    """Keys cost more, so they are made only where a median may be NaN."""
    if _as_floats(rows, outs, first, end, before, after):
        _as_keys(rows, outs, first, end, before, after)


def _kernel(span: Function) -> Function:
    @compiled
    def run(stage: Any, real: Any) -> bool:
        step, pitch = stage.source_channels * stage.source_item, row_bytes(stage, 1) | 64
        scratch = allocate(plane_bytes(stage, real) + (2 * _ROWS + 2) * (pitch + 8) + SLACK)
        if not scratch:
            return False
        planes, spare = pointer(aligned(scratch), real), aligned(scratch) + plane_bytes(stage, real)
        ring, size = spare + _ROWS * pitch, (stage.valid_high_x - stage.valid_low_x) * step
        rows = pointer(ring + (_ROWS + 2) * pitch, np.int64)
        outs = ahead(rows, _ROWS + 2)
        low, high, edge = stage.valid_low_x - stage.skipped_x, stage.valid_high_x - stage.skipped_x, max(step, WIDE)
        dense = stage.source_x == step and (stage.source_c == stage.source_item or stage.source_channels == 1)
        in_place = dense and low >= 0 and high <= stage.width and size >= edge + 2 * step
        for y in range(stage.valid_low_y, stage.valid_high_y, _ROWS) if makes_pixels(stage) else range(0):
            _find_rows(stage, rows, y, 0 if in_place else ring, pitch)
            made = min(_ROWS, stage.valid_high_y - y)
            for i in range(_ROWS):
                outs[i] = row_to_fill(stage, y + i, spare + i * pitch, WIDE) if i < made else spare + i * pitch
            if in_place:
                # At the source's edge, a pixel is its own neighbour. The last call mends the lanes beside those pixels.
                span(rows, outs, 0, edge, step if low > 0 else 0, step)
                span(rows, outs, size - edge, size, step, step if high < stage.width else 0)
                span(rows, outs, step, size - step, step, step)
            else:
                span(rows, outs, 0, max(size, WIDE), step, step)
            for i in range(made if outs[0] == spare else 0):
                finish_row(stage, outs[i], planes, y + i)
        finish_margin(stage, planes)
        release(scratch)
        return True

    return run


@compiled
def _find_rows(stage: Any, rows: Pointer, y: int, ring: int, pitch: int) -> None:
    """Points at the rows from the one above `y`: in the source or, given a ring, in copies with a border."""
    for i in range(_ROWS + 2):
        if ring:
            copy = ring + (y + i) % (_ROWS + 2) * pitch
            if i >= 2 or y == stage.valid_low_y:
                load_row(stage, copy, y + i - 1, 1, EDGE)
            rows[i] = copy + stage.source_channels * stage.source_item
        else:
            rows[i] = source_row(stage, 0, y + i - 1, EDGE) + (stage.valid_low_x - stage.skipped_x) * stage.source_x


of_uint8, of_uint16, of_int16 = (_kernel(_span(kind, same, same)) for kind in (np.uint8, np.uint16, np.int16))
of_float32 = _kernel(_floats)
