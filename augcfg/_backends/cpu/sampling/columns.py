"""The vertical pass of the separable stages: a weighted sum of source rows, with their channels left interleaved."""

from typing import Any

from augcfg._backends.cpu.pointwise.nonfinite import add_tap, all_finite, looks_finite
from augcfg._backends.cpu.pointwise.planes import strided
from augcfg._backends.cpu.sampling.formats import read, read_each
from augcfg._backends.tables import F32, U8
from augcfg._jit.linking import compiled, inlined, with_short_loops
from augcfg._jit.memory import ahead, load, store
from augcfg._jit.simd import LANES, Pointer, fma, splat


@inlined
def whole_vectors(count: int) -> int:
    """Rounds up to a multiple of `LANES`."""
    return (count + LANES - 1) & -LANES


@inlined
def is_packed(stage: Any) -> bool:
    """Whether a source row is one unbroken run of values, in either direction."""
    channels_adjoin = stage.source_channels == 1 or abs(stage.source_c) == stage.source_item
    return channels_adjoin and abs(stage.source_x) == stage.source_channels * stage.source_item  # type: ignore[no-any-return]


@inlined
def sum_layout(stage: Any, count: int, room: int) -> tuple[int, int, int]:
    """Where `sum_rows` puts value `c` of pixel `i`: at `first + i * along + c * across`."""
    if not is_packed(stage):
        return 0, 1, room
    along, across = stage.source_x // stage.source_item, 1 if stage.source_c > 0 else -1
    return max(-along, 0) * (count - 1) + max(-across, 0) * (stage.source_channels - 1), along, across


@compiled
def sum_rows(
    stage: Any, rows: Pointer, weights: Pointer, taps: int, x: int, count: int, out: Pointer, spacing: int, room: int
) -> None:
    """Sums the rows at these addresses, for `count` pixels from `x` on. Vectors of sums are stored `spacing` apart.

    Unless the rows are packed, each channel takes `room` values, a whole number of vectors.
    """
    offset, channels, code, item = x * stage.source_x, stage.source_channels, stage.source_type, stage.source_item
    if is_packed(stage):
        lowest = offset - sum_layout(stage, count, room)[0] * item
        _sum_values(rows, weights, taps, lowest, item, count * channels, code, item, out, spacing)
    else:
        for c in range(channels):
            plane, first = ahead(out, c * room // LANES * spacing), offset + c * stage.source_c
            _sum_values(rows, weights, taps, first, stage.source_x, count, code, item, plane, spacing)


@compiled
def redo_sums(
    stage: Any, rows: Pointer, weights: Pointer, taps: int, x: int, count: int, out: Pointer, spacing: int, room: int
) -> bool:
    """Redoes with `add_tap` the results of `sum_rows` that are not finite, and returns whether there were any."""
    offset, step, planes, found = x * stage.source_x, stage.source_x, stage.source_channels, False
    if is_packed(stage):
        offset -= sum_layout(stage, count, room)[0] * stage.source_item
        step, planes, count = stage.source_item, 1, count * stage.source_channels
    for c in range(planes):
        sums = ahead(out, c * room // LANES * spacing)
        if looks_finite(sums, count, spacing):
            continue
        for i in range(0, count, LANES):
            if not all_finite(load(sums, 0)):
                lanes = strided(offset + c * stage.source_c + i * step, step, count - i)
                total, found = splat(0, out), True
                for tap in range(taps):
                    total = add_tap(read_each(lanes, rows[tap], stage.source_type, out), weights[tap], total)
                store(sums, 0, total)
            sums = ahead(sums, spacing)
    return found


@inlined
def _sum_blocks(
    rows: Pointer, weights: Pointer, taps: int, offset: int, end: int, code: int, item: int, out: Pointer, spacing: int
) -> None:
    for i in range(0, end, 4 * LANES):
        a = b = c = d = splat(0, out)
        for tap in range(taps):
            at, weight = rows[tap] + offset + i * item, weights[tap]
            a = fma(read(at, code, out), weight, a)
            b = fma(read(at + LANES * item, code, out), weight, b)
            c = fma(read(at + 2 * LANES * item, code, out), weight, c)
            d = fma(read(at + 3 * LANES * item, code, out), weight, d)
        store(out, 0, a)
        store(out, spacing, b)
        store(out, 2 * spacing, c)
        store(out, 3 * spacing, d)
        out = ahead(out, 4 * spacing)


@with_short_loops
def _sum_values(
    rows: Pointer,
    weights: Pointer,
    taps: int,
    offset: int,
    step: int,
    count: int,
    code: int,
    item: int,
    out: Pointer,
    spacing: int,
) -> None:
    blocks = count - count % (4 * LANES) if step == item else 0
    # A constant type leaves no switch in the loop.
    if code == U8 and taps == 2:
        _sum_blocks(rows, weights, 2, offset, blocks, U8, 1, out, spacing)
    elif code == U8:
        _sum_blocks(rows, weights, taps, offset, blocks, U8, 1, out, spacing)
    elif code == F32:
        _sum_blocks(rows, weights, taps, offset, blocks, F32, 4, out, spacing)
    else:
        _sum_blocks(rows, weights, taps, offset, blocks, code, item, out, spacing)
    for i in range(blocks, count, LANES):
        total = splat(0, out)
        if step == item and i + LANES <= count:
            for tap in range(taps):
                total = fma(read(rows[tap] + offset + i * item, code, out), weights[tap], total)
        else:
            lanes = strided(offset + i * step, step, count - i)
            for tap in range(taps):
                total = fma(read_each(lanes, rows[tap], code, out), weights[tap], total)
        store(out, i // LANES * spacing, total)
