"""Interpolating warps.

A value is its nearest-below tap plus the weighted differences of the others from it, so a flat area stays exactly flat.
Differences of infinities are NaN, so a value that is not finite is made again as a plain weighted sum.
"""

from typing import Any

import numpy as np

from augcfg._backends.cpu.kernels import bilinear
from augcfg._backends.cpu.kernels.borders import fold
from augcfg._backends.cpu.kernels.coordinates import (
    blend,
    coverage,
    link_at,
    link_count,
    point_bytes,
    to_addresses,
    trace,
)
from augcfg._backends.cpu.kernels.finishing import SLACK, aligned, finish, finish_margin, prefetch_target
from augcfg._backends.cpu.kernels.formats import read_each
from augcfg._backends.cpu.kernels.linking import compiled, inlined
from augcfg._backends.cpu.kernels.memory import (
    address_of,
    ahead,
    allocate,
    load,
    parameters,
    pointer,
    release,
    store,
)
from augcfg._backends.cpu.kernels.nonfinite import add_tap, all_finite, has_floats, is_finite
from augcfg._backends.cpu.kernels.planes import PITCH, RUN, plane_bytes
from augcfg._backends.cpu.kernels.simd import (
    LANES,
    Pointer,
    Vector,
    absolute,
    convert,
    floor,
    fma,
    lane_bits,
    select,
    splat,
)
from augcfg._backends.tables import CUBIC, LINK_FILL, LINK_POLICY, NEAREST, PAD
from augcfg._core.geometry import LEAST_SHARE, NEAREST_BIAS

# For each axis and tap: a vector of byte offsets, one of weights, and one that is 1 inside the input.
_WEIGHTS, _INSIDE, _TAP = LANES, 2 * LANES, 3 * LANES
_TAP_BYTES = max(3 * CUBIC * _TAP * 8, bilinear.BILINEAR_BYTES)


@compiled
def kernel(job: Any, real: Any) -> bool:
    scratch = allocate(plane_bytes(job, real) + point_bytes(job) + _TAP_BYTES + SLACK)
    if not scratch:
        return False
    planes = pointer(aligned(scratch), real)
    points = pointer(aligned(scratch) + plane_bytes(job, real), np.float64)
    taps = ahead(points, point_bytes(job) // 8)
    for z in range(job.valid_low_z, job.valid_high_z):
        for y in range(job.valid_low_y, job.valid_high_y):
            for x in range(job.valid_low_x, job.valid_high_x, RUN):
                count = min(RUN, job.valid_high_x - x)
                prefetch_target(job, count, z, y, x)
                trace(job, points, count, z, y, x)
                if bilinear.takes(job):
                    bilinear.sample(job, points, address_of(taps), planes, count)
                else:
                    for i in range(0, count, LANES):
                        _sample_any(job, ahead(points, i), taps, ahead(planes, i))
                for link in range(link_count(job) - 2, -1, -1):
                    shares, fill = coverage(points, link), ahead(link_at(job, link), LINK_FILL)
                    for i in range(0, count, LANES):
                        blend(ahead(planes, i), job.source_channels, convert(load(shares, i), planes), fill)
                finish(job, planes, count, z, y, x)
    finish_margin(job, planes)
    release(scratch)
    return True


@inlined
def _cubic(distance: Vector) -> Vector:
    """In factors, so that a weight near 0 is not lost in rounding."""
    x = absolute(distance)
    return (1 - x) * select(x < 1, fma(fma(x, -1.5, 1), x, 1), (x - 2) * fma(x, 0.5, -1))


@inlined
def _find_taps(at: Vector, kind: int, extent: int, stride: int, policy: int, out: Pointer, like: Pointer) -> bool:
    """Fills in one axis's taps, in the order 0, 1, -1, 2, and says whether any of them reads the input."""
    at = at + NEAREST_BIAS if kind == NEAREST else at - 0.5
    first, reads = floor(at), False
    fraction = convert(at - first, like)
    for tap in range(kind):
        offset = tap if tap < 2 else 3 * tap - 7
        index, slot = first + offset, ahead(out, tap * _TAP)
        folded = fold(index, extent, policy)
        inside = (folded == index) | (splat(policy, index) > PAD)
        weight = _cubic(fraction - offset) if kind == CUBIC else fraction if tap else 1 - fraction
        store(slot, 0, folded * stride)
        store(_part(slot, _WEIGHTS, like), 0, weight)
        store(_part(slot, _INSIDE, like), 0, select(inside, splat(1, like), 0))
        reads |= lane_bits(inside) != 0
    return reads


@inlined
def _part(slot: Pointer, index: int, like: Pointer) -> Pointer:
    return pointer(address_of(ahead(slot, index)), like)


@compiled
def _sample_any(job: Any, point: Pointer, taps: Pointer, planes: Pointer) -> None:
    """One vector of pixels, of any type, layout, filter and policy."""
    link, kind, channels = link_at(job, link_count(job) - 1), int(parameters(job)[0]), job.source_channels
    policy, fill, deep = int(link[LINK_POLICY]), ahead(link, LINK_FILL), job.ndim == 3
    along, down, through = taps, ahead(taps, CUBIC * _TAP), ahead(taps, 2 * CUBIC * _TAP)
    reads = _find_taps(load(point, 0) - job.skipped_x, kind, job.width, job.source_x, policy, along, planes)
    reads = reads and _find_taps(
        load(point, PITCH) - job.skipped_y, kind, job.height, job.source_y, policy, down, planes
    )
    if reads and deep:
        reads = _find_taps(
            load(point, 2 * PITCH) - job.skipped_z, kind, job.depth, job.source_z, policy, through, planes
        )
    if not reads:
        for c in range(channels):
            store(planes, c * PITCH, splat(fill[c], planes))
        return
    spare = ahead(planes, job.most_channels * PITCH)
    _add_taps(job, taps, fill, planes, spare, False)
    if has_floats(job) and kind != NEAREST:
        total = load(planes, 0)
        for c in range(1, channels):
            total += load(planes, c * PITCH)
        if not all_finite(total):
            _mend(job, taps, fill, planes, spare)


@compiled
def _mend(job: Any, taps: Pointer, fill: Pointer, planes: Pointer, spare: Pointer) -> None:
    for c in range(job.source_channels):
        store(spare, c * PITCH, splat(0, spare))
    _add_taps(job, taps, fill, spare, spare, True)
    for c in range(job.source_channels):
        first = load(planes, c * PITCH)
        store(planes, c * PITCH, select(is_finite(first), first, load(spare, c * PITCH)))


@inlined
def _add_taps(job: Any, taps: Pointer, fill: Pointer, planes: Pointer, bases: Pointer, plain: bool) -> None:
    kind, channels, deep = int(parameters(job)[0]), job.source_channels, job.ndim == 3
    along, down, through = taps, ahead(taps, CUBIC * _TAP), ahead(taps, 2 * CUBIC * _TAP)
    code, gap = job.source_type, job.source_c
    for j in range(kind if deep else 1):
        for k in range(kind):
            row, row_weight, row_inside = _tap(down, k, planes)
            if deep:
                layer, layer_weight, layer_inside = _tap(through, j, planes)
                row, row_weight, row_inside = row + layer, row_weight * layer_weight, row_inside * layer_inside
            for m in range(kind):
                column, weight, inside = _tap(along, m, planes)
                at, weight, exists = (
                    to_addresses(row + column + job.source),
                    row_weight * weight,
                    row_inside * inside > 0,
                )
                for c in range(channels):
                    value = select(exists, read_each(at, c * gap, code, planes), fill[c])
                    if plain:
                        total = load(planes, c * PITCH)
                        counts = is_finite(value) | (absolute(weight) > LEAST_SHARE)
                        value = select(counts, add_tap(value, weight, total), total)
                    elif j + k + m == 0:
                        store(bases, c * PITCH, value)
                    else:
                        total = load(planes, c * PITCH)
                        value = select(weight == 0, total, fma(value - load(bases, c * PITCH), weight, total))
                    store(planes, c * PITCH, value)


@inlined
def _tap(axis: Pointer, tap: int, like: Pointer) -> tuple[Vector, Vector, Vector]:
    slot = ahead(axis, tap * _TAP)
    return load(slot, 0), load(_part(slot, _WEIGHTS, like), 0), load(_part(slot, _INSIDE, like), 0)
