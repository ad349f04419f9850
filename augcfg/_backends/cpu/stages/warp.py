"""Interpolating warps.

A value is its nearest-below tap plus the weighted differences of the others from it, so a flat area stays exactly flat.
Differences of infinities are NaN, so a value that is not finite is computed again as a plain weighted sum.
"""

from typing import Any

import numpy as np

from augcfg._backends.cpu.pointwise.nonfinite import add_tap, all_finite, has_floats, is_finite
from augcfg._backends.cpu.pointwise.planes import PITCH, RUN, plane_bytes
from augcfg._backends.cpu.sampling import bicubic, bilinear, coordinates, trilinear, upright
from augcfg._backends.cpu.sampling.borders import fold
from augcfg._backends.cpu.sampling.coordinates import blend, coverage, link_at, link_count, point_bytes
from augcfg._backends.cpu.sampling.formats import read_each
from augcfg._backends.cpu.sampling.runs import SLACK, aligned, finish, finish_margin, prefetch_dest
from augcfg._backends.cpu.sampling.table_row import makes_pixels, parameters
from augcfg._backends.tables import CUBIC, LINK_FILL, LINK_POLICY, NEAREST, PAD
from augcfg._ir.geometry import LEAST_SHARE, NEAREST_BIAS
from augcfg._jit.linking import compiled, inlined
from augcfg._jit.memory import address_of, ahead, allocate, load, pointer, release, store
from augcfg._jit.simd import LANES, Pointer, Vector, absolute, convert, floor, fma, lane_bits, select, splat

# For each axis and tap: a vector of byte offsets, one of weights, and one that is 1 inside the input.
_WEIGHTS, _INSIDE, _TAP = LANES, 2 * LANES, 3 * LANES
_TAP_BYTES = max(3 * CUBIC * _TAP * 8, bilinear.BILINEAR_BYTES, upright.UPRIGHT_BYTES)


@compiled
def kernel(stage: Any, real: Any) -> bool:
    scratch = allocate(plane_bytes(stage, real) + point_bytes(stage) + _TAP_BYTES + SLACK)
    if not scratch:
        return False
    planes = pointer(aligned(scratch), real)
    points = pointer(aligned(scratch) + plane_bytes(stage, real), np.float64)
    taps = ahead(points, point_bytes(stage) // 8)
    if not upright.applies(stage):
        _run(stage, points, taps, planes)
    elif makes_pixels(stage):
        upright.run(stage, points, address_of(taps), planes)
    finish_margin(stage, planes)
    release(scratch)
    return True


@inlined
def _run(stage: Any, points: Pointer, taps: Pointer, planes: Pointer) -> None:
    for z in range(stage.valid_low_z, stage.valid_high_z):
        for y in range(stage.valid_low_y, stage.valid_high_y):
            for x in range(stage.valid_low_x, stage.valid_high_x, RUN):
                count = min(RUN, stage.valid_high_x - x)
                prefetch_dest(stage, count, z, y, x)
                coordinates.map_points(stage, points, count, z, y, x)
                if bilinear.applies(stage):
                    bilinear.sample(stage, points, address_of(taps), planes, count)
                elif bicubic.applies(stage):
                    bicubic.sample(stage, points, address_of(taps), planes, count)
                else:
                    _sample_run(stage, points, taps, planes, count)
                for link in range(link_count(stage) - 2, -1, -1):
                    shares, fill = coverage(points, link), ahead(link_at(stage, link), LINK_FILL)
                    for i in range(0, count, LANES):
                        blend(ahead(planes, i), stage.source_channels, convert(load(shares, i), planes), fill)
                finish(stage, planes, count, z, y, x)


@compiled
def _sample_run(stage: Any, points: Pointer, taps: Pointer, planes: Pointer, count: int) -> None:
    is_linear, is_volume, later = trilinear.applies(stage), stage.ndim == 3, coordinates.bytes_ahead(stage)
    for i in range(0, count, LANES):
        if not (is_linear and trilinear.sample(stage, ahead(points, i), ahead(planes, i), later, is_volume)):
            _sample_any(stage, ahead(points, i), taps, ahead(planes, i))


@inlined
def _find_taps(at: Vector, kind: int, extent: int, stride: int, policy: int, out: Pointer, like: Pointer) -> bool:
    """Fills in one axis's taps, in the order 0, 1, -1, 2, and returns whether any of them reads the input."""
    at = at + NEAREST_BIAS if kind == NEAREST else at - 0.5
    first, reads = floor(at), False
    fraction = convert(at - first, like)
    for tap in range(kind):
        offset = tap if tap < 2 else 3 * tap - 7
        index, slot = first + offset, ahead(out, tap * _TAP)
        folded = fold(index, extent, policy)
        inside = (folded == index) | (splat(policy, index) > PAD)
        weight = bicubic.cubic(fraction - offset) if kind == CUBIC else fraction if tap else 1 - fraction
        store(slot, 0, folded * stride)
        store(_part(slot, _WEIGHTS, like), 0, weight)
        store(_part(slot, _INSIDE, like), 0, select(inside, splat(1, like), 0))
        reads |= lane_bits(inside) != 0
    return reads


@inlined
def _part(slot: Pointer, index: int, like: Pointer) -> Pointer:
    return pointer(address_of(ahead(slot, index)), like)


@compiled
def _sample_any(stage: Any, point: Pointer, taps: Pointer, planes: Pointer) -> None:
    """Samples one vector of pixels, for any dtype, layout, filter and border policy."""
    link, kind, channels = link_at(stage, link_count(stage) - 1), int(parameters(stage)[0]), stage.source_channels
    policy, fill, deep = int(link[LINK_POLICY]), ahead(link, LINK_FILL), stage.ndim == 3
    along, down, through = taps, ahead(taps, CUBIC * _TAP), ahead(taps, 2 * CUBIC * _TAP)
    reads = _find_taps(load(point, 0) - stage.skipped_x, kind, stage.width, stage.source_x, policy, along, planes)
    if reads:
        y = load(point, PITCH) - stage.skipped_y
        reads = _find_taps(y, kind, stage.height, stage.source_y, policy, down, planes)
    if reads and deep:
        z = load(point, 2 * PITCH) - stage.skipped_z
        reads = _find_taps(z, kind, stage.depth, stage.source_z, policy, through, planes)
    if not reads:
        for c in range(channels):
            store(planes, c * PITCH, splat(fill[c], planes))
        return
    spare = ahead(planes, stage.most_channels * PITCH)
    _add_taps(stage, taps, fill, planes, spare, False)
    if has_floats(stage) and kind != NEAREST:
        total = load(planes, 0)
        for c in range(1, channels):
            total += load(planes, c * PITCH)
        if not all_finite(total):
            _redo_nonfinite(stage, taps, fill, planes, spare)


@compiled
def _redo_nonfinite(stage: Any, taps: Pointer, fill: Pointer, planes: Pointer, spare: Pointer) -> None:
    for c in range(stage.source_channels):
        store(spare, c * PITCH, splat(0, spare))
    _add_taps(stage, taps, fill, spare, spare, True)
    for c in range(stage.source_channels):
        first = load(planes, c * PITCH)
        store(planes, c * PITCH, select(is_finite(first), first, load(spare, c * PITCH)))


@inlined
def _add_taps(stage: Any, taps: Pointer, fill: Pointer, planes: Pointer, bases: Pointer, plain: bool) -> None:
    """Sums the taps into `planes`: as differences from the first, which `bases` keeps, or if `plain` as they are."""
    kind, channels, deep = int(parameters(stage)[0]), stage.source_channels, stage.ndim == 3
    along, down, through = taps, ahead(taps, CUBIC * _TAP), ahead(taps, 2 * CUBIC * _TAP)
    code, gap = stage.source_type, stage.source_c
    for j in range(kind if deep else 1):
        for k in range(kind):
            row, row_weight, row_inside = _tap(down, k, planes)
            if deep:
                layer, layer_weight, layer_inside = _tap(through, j, planes)
                row, row_weight, row_inside = row + layer, row_weight * layer_weight, row_inside * layer_inside
            for m in range(kind):
                column, weight, inside = _tap(along, m, planes)
                at = coordinates.to_addresses(row + column + stage.source)
                weight, exists = row_weight * weight, row_inside * inside > 0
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
