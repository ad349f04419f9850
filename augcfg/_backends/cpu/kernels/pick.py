"""Nearest-neighbour warps that only move pixels, as masks need: any type comes through exactly."""

from typing import Any

import numpy as np

from augcfg._backends.cpu.kernels.borders import fold
from augcfg._backends.cpu.kernels.coordinates import (
    bytes_ahead,
    coverage,
    link_at,
    link_count,
    point_bytes,
    to_addresses,
    trace,
)
from augcfg._backends.cpu.kernels.finishing import SLACK, aligned, makes_pixels, prefetch_target, target_of
from augcfg._backends.cpu.kernels.linking import compiled, inlined
from augcfg._backends.cpu.kernels.memory import (
    address_of,
    ahead,
    allocate,
    copy_bytes,
    gather_at,
    load,
    pointer,
    prefetch,
    prefetch_run,
    release,
    store,
)
from augcfg._backends.cpu.kernels.planes import PITCH, RUN
from augcfg._backends.cpu.kernels.raw import FILL_PIXELS, copy_run, encode_pixel, fill_margin, units, with_known_size
from augcfg._backends.cpu.kernels.simd import LANES, Pointer, Vector, floor, fma, minimum, reverse, select, splat
from augcfg._backends.tables import EDGE, LINK_FILL, LINK_POLICY, NO_BEND, PAD
from augcfg._core.geometry import NEAREST_BIAS


@compiled
def kernel(job: Any, real: Any) -> bool:
    (parts, size), links = units(job), link_count(job)
    pixel, scales = parts * size, _only_scales(job)
    room = job.valid_high_x - job.valid_low_x + LANES if scales else PITCH
    scratch = allocate(point_bytes(job) + 8 * room + (links + FILL_PIXELS + 1) * pixel + SLACK)
    if not scratch:
        return False
    points, found = pointer(aligned(scratch), np.float64), pointer(aligned(scratch) + point_bytes(job), np.int64)
    fills = address_of(ahead(found, room))
    for link in range(links):
        encode_pixel(job, fills + link * pixel, ahead(link_at(job, link), LINK_FILL))
    if scales:
        _pick_scaled(job, points, found)
    else:
        _pick_any(job, points, found, fills)
    fill_margin(job, fills + links * pixel)
    release(scratch)
    return True


@inlined
def _pick_any(job: Any, points: Pointer, found: Pointer, fills: int) -> None:
    (parts, size), later = units(job), bytes_ahead(job)
    for z in range(job.valid_low_z, job.valid_high_z):
        for y in range(job.valid_low_y, job.valid_high_y):
            for x in range(job.valid_low_x, job.valid_high_x, RUN):
                count = min(RUN, job.valid_high_x - x)
                prefetch_target(job, count, z, y, x)
                trace(job, points, count, z, y, x)
                for part in range(parts):
                    _find(
                        job, points, found, count, job.source + part * job.source_c, fills + part * size, parts * size
                    )
                    for i in range(0, count, LANES):
                        prefetch(found[i] + later)
                    _fetch(target_of(job, z, y, x) + part * job.target_c, job.target_x, found, 0, count, size)


@inlined
def _only_scales(job: Any) -> bool:
    """Whether it is an image's resize: every row reads the same columns, of one source row."""
    link = link_at(job, 0)
    plain = job.ndim == 2 and link_count(job) == 1 and link_at(job, 1)[0] == NO_BEND
    return plain and link[LINK_POLICY] == EDGE and link[1] == 0 and link[4] == 0 and makes_pixels(job)  # type: ignore[no-any-return]


@inlined
def _scaled_row(job: Any, y: int) -> int:
    link = link_at(job, 0)
    return int(min(max(link[5] * (y + 0.5) + link[7] + (NEAREST_BIAS - job.skipped_y), 0.0), job.height - 1.0))


@inlined
def _pick_scaled(job: Any, points: Pointer, found: Pointer) -> None:
    """Finds the columns once, and copies a row that repeats from the one before."""
    (parts, size), step, width = units(job), job.target_x, job.valid_high_x - job.valid_low_x
    for x in range(0, width, RUN):
        trace(job, points, min(RUN, width - x), 0, job.valid_low_y, job.valid_low_x + x)
        _find(job, points, ahead(found, x), min(RUN, width - x), job.source, 0, 0)
    first, previous = _scaled_row(job, job.valid_low_y), -1
    spacing = (found[width - 1] - found[0]) // width + 1
    for y in range(job.valid_low_y, job.valid_high_y):
        row = _scaled_row(job, y)
        prefetch_target(job, width, 0, y + 1, job.valid_low_x)
        prefetch_run(found[0] + (_scaled_row(job, y + 2) - first) * job.source_y, spacing, 0, 1, width)
        for part in range(parts):
            at = target_of(job, 0, y, job.valid_low_x) + part * job.target_c
            if row == previous:
                copy_run(at, step, at - job.target_y, step, width, size)
            else:
                _fetch(at, step, found, (row - first) * job.source_y + part * job.source_c, width, size)
        previous = row


@inlined
def _step(at: Vector, skipped: int, extent: int, stride: int, policy: int, address: Vector) -> tuple[Vector, Vector]:
    """The addresses moved along one axis, and how far inside each point is on it; negative if outside."""
    index = floor(at + (NEAREST_BIAS - skipped))
    if policy == PAD:
        return fma(index, stride, address), minimum(index, extent - 1 - index)
    return fma(fold(index, extent, policy), stride, address), splat(0, index)


@compiled
def _find(job: Any, points: Pointer, found: Pointer, count: int, source: int, fills: int, pixel: int) -> None:
    """Each pixel's address: in the source, or of the fill of the last step that it falls outside."""
    last, deep = link_count(job) - 1, job.ndim == 3
    policy, outside = int(link_at(job, last)[LINK_POLICY]), fills + last * pixel
    x, y = (job.skipped_x, job.width, job.source_x), (job.skipped_y, job.height, job.source_y)
    for i in range(0, count, LANES):
        at, inside_x = _step(load(points, i), x[0], x[1], x[2], policy, splat(source, points))
        at, inside = _step(load(points, PITCH + i), y[0], y[1], y[2], policy, at)
        if deep:
            at, inside_z = _step(load(points, 2 * PITCH + i), job.skipped_z, job.depth, job.source_z, policy, at)
            inside = minimum(inside, inside_z)
        at = select(minimum(inside, inside_x) >= 0, at, outside)
        for link in range(last - 1, -1, -1):
            at = select(load(coverage(points, link), i) > 0, at, fills + link * pixel)
        store(found, i, to_addresses(at))


@with_known_size
@inlined
def _fetch(target: int, step: int, found: Pointer, shift: int, count: int, size: int) -> None:
    whole = count & -LANES if size == 1 and abs(step) == 1 else 0
    for i in range(0, whole, LANES):
        values = gather_at(shift, ahead(found, i), np.uint8)
        store(pointer(target, np.uint8), i if step > 0 else 1 - LANES - i, values if step > 0 else reverse(values))
    for i in range(whole, count):
        copy_bytes(target + i * step, found[i] + shift, size)
