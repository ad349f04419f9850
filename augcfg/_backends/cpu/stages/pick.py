"""Nearest-neighbour warps that copy pixels as bytes, so that masks of any dtype keep their exact values."""

from typing import Any

import numpy as np

from augcfg._backends.cpu.pointwise.planes import PITCH, RUN
from augcfg._backends.cpu.sampling import cells, coordinates, raw_pixels
from augcfg._backends.cpu.sampling.borders import fold
from augcfg._backends.cpu.sampling.coordinates import link_at, link_count, map_points, point_bytes
from augcfg._backends.cpu.sampling.raw_pixels import FILL_PIXELS, copy_run, encode_pixel, pixel_parts
from augcfg._backends.cpu.sampling.runs import SLACK, aligned, prefetch_dest
from augcfg._backends.cpu.sampling.table_row import dest_of, makes_pixels
from augcfg._backends.tables import EDGE, LINK_FILL, LINK_POLICY, NO_DISTORTION, PAD
from augcfg._ir.geometry import NEAREST_BIAS
from augcfg._jit import memory
from augcfg._jit.linking import compiled, inlined
from augcfg._jit.memory import address_of, ahead, allocate, load, pointer, prefetch, prefetch_run, release, store
from augcfg._jit.simd import LANES, Pointer, Vector, floor, fma, minimum, reverse, select, splat


@compiled
def kernel(stage: Any, real: Any) -> bool:
    (parts, size), links = pixel_parts(stage), link_count(stage)
    pixel, scales = parts * size, _only_scales(stage)
    room = stage.valid_high_x - stage.valid_low_x + LANES if scales else PITCH
    scratch = allocate(point_bytes(stage) + 8 * room + (links + FILL_PIXELS + 1) * pixel + SLACK)
    if not scratch:
        return False
    points, found = pointer(aligned(scratch), np.float64), pointer(aligned(scratch) + point_bytes(stage), np.int64)
    fills = address_of(ahead(found, room))
    for link in range(links):
        encode_pixel(stage, fills + link * pixel, ahead(link_at(stage, link), LINK_FILL))
    if scales:
        _pick_scaled(stage, points, found)
    elif cells.applies(stage):
        cells.copy(stage)
    else:
        _pick_any(stage, points, found, fills)
    raw_pixels.fill_margin(stage, fills + links * pixel)
    release(scratch)
    return True


@inlined
def _pick_any(stage: Any, points: Pointer, found: Pointer, fills: int) -> None:
    (parts, size), later = pixel_parts(stage), coordinates.bytes_ahead(stage)
    for z in range(stage.valid_low_z, stage.valid_high_z):
        for y in range(stage.valid_low_y, stage.valid_high_y):
            for x in range(stage.valid_low_x, stage.valid_high_x, RUN):
                count = min(RUN, stage.valid_high_x - x)
                prefetch_dest(stage, count, z, y, x)
                map_points(stage, points, count, z, y, x)
                for part in range(parts):
                    source = stage.source + part * stage.source_c
                    _find(stage, points, found, count, source, fills + part * size, parts * size)
                    for i in range(0, count, LANES):
                        prefetch(found[i] + later)
                    _fetch(dest_of(stage, z, y, x) + part * stage.dest_c, stage.dest_x, found, 0, count, size)


@inlined
def _only_scales(stage: Any) -> bool:
    """Whether the warp only resizes an image, so that every output row reads the same columns of one source row."""
    link = link_at(stage, 0)
    plain = stage.ndim == 2 and link_count(stage) == 1 and link_at(stage, 1)[0] == NO_DISTORTION
    return plain and link[LINK_POLICY] == EDGE and link[1] == 0 and link[4] == 0 and makes_pixels(stage)  # type: ignore[no-any-return]


@inlined
def _scaled_row(stage: Any, y: int) -> int:
    link = link_at(stage, 0)
    return int(min(max(link[5] * (y + 0.5) + link[7] + (NEAREST_BIAS - stage.skipped_y), 0.0), stage.height - 1.0))


@inlined
def _pick_scaled(stage: Any, points: Pointer, found: Pointer) -> None:
    """Finds the columns only once. An output row that reads the same source row as the last is copied from that."""
    (parts, size), step, width = pixel_parts(stage), stage.dest_x, stage.valid_high_x - stage.valid_low_x
    for x in range(0, width, RUN):
        map_points(stage, points, min(RUN, width - x), 0, stage.valid_low_y, stage.valid_low_x + x)
        _find(stage, points, ahead(found, x), min(RUN, width - x), stage.source, 0, 0)
    first, previous = _scaled_row(stage, stage.valid_low_y), -1
    spacing = (found[width - 1] - found[0]) // width + 1
    for y in range(stage.valid_low_y, stage.valid_high_y):
        row = _scaled_row(stage, y)
        prefetch_dest(stage, width, 0, y + 1, stage.valid_low_x)
        prefetch_run(found[0] + (_scaled_row(stage, y + 2) - first) * stage.source_y, spacing, 0, 1, width)
        for part in range(parts):
            at = dest_of(stage, 0, y, stage.valid_low_x) + part * stage.dest_c
            if row == previous:
                copy_run(at, step, at - stage.dest_y, step, width, size)
            else:
                _fetch(at, step, found, (row - first) * stage.source_y + part * stage.source_c, width, size)
        previous = row


@inlined
def _step(at: Vector, skipped: int, extent: int, stride: int, policy: int, address: Vector) -> tuple[Vector, Vector]:
    """Adds one axis's offset to the addresses. Also returns a value that is negative for points in the padding."""
    index = floor(at + (NEAREST_BIAS - skipped))
    if policy == PAD:
        return fma(index, stride, address), minimum(index, extent - 1 - index)
    return fma(fold(index, extent, policy), stride, address), splat(0, index)


@compiled
def _find(stage: Any, points: Pointer, found: Pointer, count: int, source: int, fills: int, pixel: int) -> None:
    """Finds the address to copy each pixel from: in the source, or the fill of the last step that it falls outside."""
    last, deep = link_count(stage) - 1, stage.ndim == 3
    policy, outside = int(link_at(stage, last)[LINK_POLICY]), fills + last * pixel
    x, y = (stage.skipped_x, stage.width, stage.source_x), (stage.skipped_y, stage.height, stage.source_y)
    for i in range(0, count, LANES):
        at, inside_x = _step(load(points, i), x[0], x[1], x[2], policy, splat(source, points))
        at, inside = _step(load(points, PITCH + i), y[0], y[1], y[2], policy, at)
        if deep:
            at, inside_z = _step(load(points, 2 * PITCH + i), stage.skipped_z, stage.depth, stage.source_z, policy, at)
            inside = minimum(inside, inside_z)
        at = select(minimum(inside, inside_x) >= 0, at, outside)
        for link in range(last - 1, -1, -1):
            at = select(load(coordinates.coverage(points, link), i) > 0, at, fills + link * pixel)
        store(found, i, coordinates.to_addresses(at))


@raw_pixels.with_known_size
@inlined
def _fetch(dest: int, step: int, found: Pointer, shift: int, count: int, size: int) -> None:
    whole = count & -LANES if size == 1 and abs(step) == 1 else 0
    for i in range(0, whole, LANES):
        values = memory.gather_at(shift, ahead(found, i), np.uint8)
        store(pointer(dest, np.uint8), i if step > 0 else 1 - LANES - i, values if step > 0 else reverse(values))
    for i in range(whole, count):
        memory.copy_bytes(dest + i * step, found[i] + shift, size)
