"""Sums of separable filters, a whole row at a time, with channels left interleaved through both passes.

A volume's one term is first summed through its depth, a slice at a time, and that slice is then filtered as an image.
"""

from typing import Any

import numpy as np

from augcfg._backends.cpu.pointwise.nonfinite import add_tap, has_floats
from augcfg._backends.cpu.pointwise.planes import RUN, load_planes, plane_bytes, store_planes
from augcfg._backends.cpu.sampling.borders import fold_run
from augcfg._backends.cpu.sampling.columns import is_packed, redo_sums, sum_layout, sum_rows, whole_vectors
from augcfg._backends.cpu.sampling.runs import SLACK, aligned, finish, finish_margin, prefetch_dest, prefetch_source
from augcfg._backends.cpu.sampling.table_row import dest_of, header_at, makes_pixels, parameters
from augcfg._backends.tables import F32, F64, HEADER, REFLECT_101
from augcfg._jit.linking import compiled, inlined
from augcfg._jit.memory import address_of, ahead, allocate, copy_bytes, item_size, load, pointer, release, store
from augcfg._jit.simd import LANES, Pointer, fma, splat

_BLOCK = 8 * LANES
_HEADER_BYTES = HEADER.itemsize


@compiled
def kernel(stage: Any, real: Any) -> bool:
    values, size, channels = parameters(stage), item_size(real), stage.source_channels
    reach, most_rows = int(values[3]), (2 * int(values[1]) + 1) * (2 * int(values[2]) + 1)
    room = whole_vectors(stage.width + 2 * reach) + LANES
    row_bytes = aligned(((room + reach) * channels + 2 * _BLOCK) * size)
    sums_at = plane_bytes(stage, real)
    taps_at = sums_at + 2 * row_bytes
    copy_at = taps_at + 16 * max(most_rows, 2 * reach + 1)
    guarded = has_floats(stage) and _has_negative_weight(stage)
    by_slice = values[0] == 1 and values[1] > 0 and values[2] > 0 and not guarded
    slice_at, pitch = aligned(copy_at + _HEADER_BYTES + 8 * stage.program_end), room * channels * size
    scratch = allocate((slice_at + stage.height * pitch if by_slice else copy_at) + SLACK)
    if not scratch:
        return False
    base = aligned(scratch)
    planes, totals = pointer(base, real), pointer(base + sums_at + row_bytes, real)
    # `sums` takes the vertical pass, with room on either side for the reflected border, and `totals` the horizontal.
    sums = pointer(base + sums_at + whole_vectors(reach * channels) * size, real)
    offsets = pointer(base + taps_at, np.int64)
    weights = pointer(base + taps_at + 8 * max(most_rows, 2 * reach + 1), real)
    whole, later_z, later_y = stage, int(values[1]) + 1 if by_slice else 0, 0 if by_slice else int(values[2]) + 1
    if by_slice:
        stage = _on_slice(whole, base + copy_at, base + slice_at, room, size)
    if makes_pixels(stage):
        for z in range(stage.valid_low_z, stage.valid_high_z):
            if by_slice:
                _sum_deep(whole, z - whole.skipped_z, offsets, weights, pointer(base + slice_at, real), room)
            for y in range(stage.valid_low_y, stage.valid_high_y):
                prefetch_dest(stage, stage.valid_high_x - stage.valid_low_x, z, y, stage.valid_low_x)
                prefetch_source(whole, stage.width, z + later_z, y + later_y, stage.skipped_x)
                term = ahead(parameters(stage), 4)
                for index in range(int(values[0])):
                    window, taps = _list_rows(stage, term, z - stage.skipped_z, y - stage.skipped_y, offsets, weights)
                    term = ahead(window, 2 * int(window[0]) + 2)
                    if index and not taps:
                        continue
                    sum_rows(stage, offsets, weights, taps, 0, stage.width, sums, LANES, room)
                    nonfinite = guarded and redo_sums(stage, offsets, weights, taps, 0, stage.width, sums, LANES, room)
                    _sum_across(stage, window, offsets, weights, sums, totals, room, index == 0, nonfinite)
                _finish_row(stage, planes, totals, room, z, y)
    finish_margin(stage, planes)
    release(scratch)
    return True


@inlined
def _on_slice(stage: Any, copy: int, sums: int, room: int, size: int) -> Any:
    """A copy of the stage, at `copy`, that reads the sums of `_sum_deep` and does not filter in depth."""
    copy_bytes(copy, address_of(parameters(stage)) - _HEADER_BYTES, _HEADER_BYTES + 8 * stage.program_end)
    flat, (first, along, across) = header_at(copy), sum_layout(stage, stage.width, room)
    flat.source, flat.source_type, flat.source_item = sums + first * size, F32 if size == 4 else F64, size
    flat.source_z, flat.source_y = 0, room * stage.source_channels * size
    flat.source_x, flat.source_c = along * size, across * size
    deep = ahead(parameters(flat), 4)
    for j in range(2 * int(deep[0]) + 1):
        deep[1 + j] = 1.0 if j == int(deep[0]) else 0.0
    return flat


@compiled
def _sum_deep(stage: Any, z: int, layers: Pointer, weights: Pointer, sums: Pointer, room: int) -> None:
    """Filters in depth those rows of one slice that the other two windows will read."""
    deep, reach, taps = ahead(parameters(stage), 4), int(parameters(stage)[2]), 0
    low = max(stage.valid_low_y - stage.skipped_y - reach, 0)
    for j in range(2 * int(deep[0]) + 1):
        if deep[1 + j]:
            layer = fold_run(z + j - int(deep[0]), stage.depth, REFLECT_101)[0]
            layers[taps], weights[taps] = stage.source + layer * stage.source_z + low * stage.source_y, deep[1 + j]
            taps += 1
    for y in range(low, min(stage.valid_high_y - stage.skipped_y + reach, stage.height)):
        out = ahead(sums, y * room * stage.source_channels)
        sum_rows(stage, layers, weights, taps, 0, stage.width, out, LANES, room)
        for tap in range(taps):
            layers[tap] += stage.source_y


@inlined
def _has_negative_weight(stage: Any) -> bool:
    least = 0.0
    for i in range(stage.margin_at):
        least = min(least, parameters(stage)[i])
    return least < 0


@compiled
def _list_rows(stage: Any, deep: Pointer, z: int, y: int, rows: Pointer, weights: Pointer) -> tuple[Pointer, int]:
    """Lists the source rows and weights of a term's z and y windows. Returns its x window, and the number of rows."""
    down, taps = ahead(deep, 2 * int(deep[0]) + 2), 0
    for j in range(2 * int(deep[0]) + 1):
        if not deep[1 + j]:
            continue
        layer = stage.source + fold_run(z + j - int(deep[0]), stage.depth, REFLECT_101)[0] * stage.source_z
        for k in range(2 * int(down[0]) + 1):
            weight = deep[1 + j] * down[1 + k]
            if weight:
                rows[taps] = layer + fold_run(y + k - int(down[0]), stage.height, REFLECT_101)[0] * stage.source_y
                weights[taps] = weight
                taps += 1
    return ahead(down, 2 * int(down[0]) + 2), taps


@compiled
def _sum_across(
    stage: Any,
    window: Pointer,
    offsets: Pointer,
    weights: Pointer,
    sums: Pointer,
    totals: Pointer,
    room: int,
    fresh: bool,
    nonfinite: bool,
) -> None:
    """The horizontal pass of one term. It is added to `totals`, or if `fresh` replaces them."""
    radius, channels, taps = int(window[0]), stage.source_channels, 0
    first, along, across = sum_layout(stage, stage.width, room)
    for distance in range(1, radius + 1):
        for x in (-distance, stage.width - 1 + distance):
            mirrored = fold_run(x, stage.width, REFLECT_101)[0]
            for c in range(channels):
                sums[first + x * along + c * across] = sums[first + mirrored * along + c * across]
    for k in range(2 * radius + 1):
        if window[1 + k]:
            offsets[taps], weights[taps] = (k - radius) * along, window[1 + k]
            taps += 1
    end = stage.width * channels if is_packed(stage) else room * channels
    if nonfinite:
        for i in range(0, end, LANES):
            total = splat(0, sums) if fresh else load(totals, i)
            for tap in range(taps):
                total = add_tap(load(sums, i + offsets[tap]), weights[tap], total)
            store(totals, i, total)
        return
    for i in range(0, end, _BLOCK):
        _sum_block(ahead(sums, i), offsets, weights, taps, ahead(totals, i), fresh)


@inlined
def _sum_block(sums: Pointer, offsets: Pointer, weights: Pointer, taps: int, totals: Pointer, fresh: bool) -> None:
    """Eight vectors at once hide the latency of each one's chain of multiply-adds."""
    if fresh:
        a = b = c = d = e = f = g = h = splat(0, sums)
    else:
        a, b, c, d = load(totals, 0), load(totals, 8), load(totals, 16), load(totals, 24)
        e, f, g, h = load(totals, 32), load(totals, 40), load(totals, 48), load(totals, 56)
    for tap in range(taps):
        at, w = ahead(sums, offsets[tap]), weights[tap]
        a, b, c, d = fma(load(at, 0), w, a), fma(load(at, 8), w, b), fma(load(at, 16), w, c), fma(load(at, 24), w, d)
        e, f, g, h = fma(load(at, 32), w, e), fma(load(at, 40), w, f), fma(load(at, 48), w, g), fma(load(at, 56), w, h)
    for i, total in enumerate((a, b, c, d, e, f, g, h)):
        store(totals, i * LANES, total)


@compiled
def _finish_row(stage: Any, planes: Pointer, totals: Pointer, room: int, z: int, y: int) -> None:
    size, channels, item = item_size(planes), stage.source_channels, stage.dest_item
    first, along, across = sum_layout(stage, stage.width, room)
    totals = ahead(totals, first + (stage.valid_low_x - stage.skipped_x) * along)
    width = stage.valid_high_x - stage.valid_low_x
    as_stored = along == channels and across == 1 and stage.dest_x == channels * item and stage.dest_c == item
    if as_stored and stage.program_at == stage.program_end:
        count, dest = width * channels, dest_of(stage, z, y, stage.valid_low_x)
        store_planes(totals, count, dest, stage.dest_type, item, 1, item, item)
        return
    for x in range(0, width, RUN):
        count, at = min(RUN, width - x), address_of(ahead(totals, x * along))
        load_planes(planes, count, at, F32 if size == 4 else F64, size, channels, along * size, across * size)
        finish(stage, planes, count, z, y, stage.valid_low_x + x)
